/* Reads the host lists and host files of mpirun, Hydra and srun into entries of
 * the form NAME or NAME:COUNT.  An entry without a count takes as many ranks as
 * its host has room for. */
#ifndef PCL_LAUNCHER_STEP_HOST_LIST_H
#define PCL_LAUNCHER_STEP_HOST_LIST_H

#include "step_line.h"

/* Append to HOSTS the entries of a LIST such as "a:2,n[1-3]", or of the file
 * PATH.  An entry that has no count gets DEFAULT_COUNT, unless that is 0. */
void host_list_parse(struct step_line *line, const char *list,
                     int default_count, struct strv *hosts);
void host_list_read(struct step_line *line, const char *path, int default_count,
                    struct strv *hosts);

/* Add up each host's entries at the place of its first.  A repeated entry
 * without a count counts as one. */
void host_list_merge(struct strv *hosts);

/* Give the count 1 to the entries that have none, or remove all counts. */
void host_list_add_counts(struct strv *hosts);
void host_list_remove_counts(const struct strv *hosts);

#endif
