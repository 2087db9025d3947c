/* Detects output that HTCondor's file transfer may lose in a parallel job.  Two
 * things can go wrong, in any slot but slot 0.
 *
 * Unless the job waits for all nodes, HTCondor aborts the other slots'
 * transfers when slot 0's is done, and a job cannot see how far they have got.
 *
 * If all slots use the same name for stdout or stderr, the last file to arrive
 * overwrites the others, and this slot's is normally empty.  Removing the empty
 * file often prevents that. */
#ifndef PCL_BATCH_CONDOR_TRANSFER_H
#define PCL_BATCH_CONDOR_TRANSFER_H

#include "batch/condor_classad.h"

struct transfer;

/* Record the transfer settings of JOB_AD.  Return NULL if the job transfers no
 * files.  The arguments are not kept, and the caller destroys the result. */
struct transfer *transfer_create(const struct classad *job_ad,
                                 const char *scratch);
void transfer_destroy(struct transfer *transfer);

/* Ask the shadow which file names this slot shares with slot 0.  This blocks,
 * and may be called on any thread.  TRANSFER may be NULL. */
void transfer_query_streams(struct transfer *transfer);

/* Return the name of an output file whose transfer may be aborted, or NULL.
 * TRANSFER may be NULL.  The caller frees the result. */
char *transfer_file_at_risk(const struct transfer *transfer);

/* Return the name of a stdout or stderr file of slot 0 that this slot will
 * overwrite, or NULL.  TRANSFER may be NULL.  The caller frees the result. */
char *transfer_clashing_stream(const struct transfer *transfer);

/* Remove the empty stdout and stderr files that would overwrite slot 0's, where
 * that is safe.  Call this just before exiting.  TRANSFER may be NULL. */
void transfer_remove_empty_streams(const struct transfer *transfer);

#endif
