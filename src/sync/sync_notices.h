/* Words the notices that slot 0 prints once the slots' files are gathered. */
#ifndef PCL_SYNC_SYNC_NOTICES_H
#define PCL_SYNC_SYNC_NOTICES_H

#include "batch/condor_transfer.h"
#include "sync/merge.h"

/* Append a notice to NOTICES if MERGE has kept several files of one name. */
void sync_notices_add_conflicts(const struct merge *merge,
                                struct strv *notices);

/* Add to COPIES the names that MERGE has given to copies of listed outputs. */
void sync_notices_list_copies(const struct transfer *transfer,
                              const struct merge *merge, struct strv *copies);

/* Append a notice on those of slot 0's CHANGES that HTCondor will leave behind,
 * at the job's end or at a checkpoint, and one on the listed outputs that are
 * missing.  COPIES are those of listed outputs.  This blocks. */
void sync_notices_add_transfer(const struct transfer *transfer,
                               const struct manifest *changes,
                               const struct strv *copies, bool is_checkpoint,
                               struct strv *notices);

/* Name the LINKS, if there are any, that were removed for HTCondor's sake. */
void sync_notices_add_links(const struct strv *links, struct strv *notices);

#endif
