/* Will HTCondor bring this slot's results home?  Two things can go wrong in
 * a parallel job, in any slot but slot 0.
 *
 * Unless the job waits for all nodes, HTCondor cuts the others' transfers
 * short once slot 0's is done, and a job cannot see how far they have come.
 *
 * If all slots have one name for stdout or stderr, the last to arrive wins,
 * and ours is empty.  That one we can often hold back. */
#ifndef PCL_BATCH_CONDOR_TRANSFER_H
#define PCL_BATCH_CONDOR_TRANSFER_H

#include "batch/condor_classad.h"

struct transfer;

/* Copies what it needs.  NULL if the job transfers no files. */
struct transfer *transfer_create(const struct classad *job_ad,
                                 const char *scratch);
void transfer_destroy(struct transfer *transfer);

/* These take a NULL transfer too.  Each returns a name, which the caller
 * frees, or NULL: of a file that may be cut short, and of a shared stdout or
 * stderr that this slot will overwrite. */
char *transfer_file_at_risk(const struct transfer *transfer);
char *transfer_clashing_stream(const struct transfer *transfer);

/* Hold back what would overwrite slot 0's output.  Call it last of all. */
void transfer_remove_empty_streams(const struct transfer *transfer);

#endif
