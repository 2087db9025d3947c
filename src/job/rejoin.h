/* At a checkpoint, HTCondor saves the files of each slot that exits into one
 * spool directory, and starts that slot again.  So that only slot 0's files are
 * saved, the other launchers do not exit, but start again by themselves and
 * wait for slot 0. */
#ifndef PCL_JOB_REJOIN_H
#define PCL_JOB_REJOIN_H

/* Execute this launcher again, with ARGUMENTS and the environment that it was
 * started with.  If that fails, print why and return an exit status. */
int rejoin_exec(char *const *arguments);

#endif
