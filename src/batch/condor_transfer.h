/* What HTCondor's file transfer will do with this slot's scratch directory once
 * the launcher has exited, and how to keep it from doing harm in a parallel
 * job.
 *
 * Each slot has a transfer of its own into one submit directory, where the last
 * file of a name wins.  Unless the job waits for all nodes, HTCondor cuts the
 * other slots' transfers short when slot 0's is done.  If a slot other than 0
 * lacks a listed output, HTCondor runs the job again without end.
 *
 * In a gang, every transfer is completed, in any order, and a job that lacks a
 * listed output is held.
 *
 * HTCondor skips sockets, so a socket can stand in for a file that is listed
 * but must not be sent.  TRANSFER may be NULL wherever a function returns bool.
 */
#ifndef PCL_BATCH_CONDOR_TRANSFER_H
#define PCL_BATCH_CONDOR_TRANSFER_H

#include "base/buf.h"
#include "batch/condor_chirp.h"
#include "batch/condor_classad.h"

/* HTCondor by itself returns either only the top-level files, or a list that is
 * fixed at submission.  A job that lists this directory alone, and remaps it to
 * ".", gets whatever slot 0 puts there; see sync/outbox.h. */
#define TRANSFER_OUTBOX "." PACKAGE_NAME "-outbox"

struct transfer;

/* Record the transfer settings of JOB_AD, for slot INDEX of COUNT.  Return NULL
 * if the job transfers no files.  The arguments are not kept. */
struct transfer *transfer_create(const struct classad *job_ad,
                                 const char *scratch, int index, int count,
                                 bool is_gang);
void transfer_destroy(struct transfer *transfer);

/* Ask the shadow how slot 0's settings differ from this slot's.  This blocks,
 * and may be called on any thread.  TRANSFER may be NULL. */
void transfer_query_slot_0(struct transfer *transfer);

/* In a gang, the shadow knows only its own job.  Slot 0 therefore appends its
 * settings to OUT, as one array of bytes, and the other slots learn them from
 * that array's CONTENTS.  TRANSFER may be NULL. */
void transfer_pack_settings(const struct transfer *transfer, struct buf *out);
void transfer_learn_slot_0(struct transfer *transfer, struct reader contents);

/* Return whether the launcher is the job's executable or, in a gang, has
 * replaced that script, so that no script runs after it. */
bool transfer_is_whole_job(const struct transfer *transfer);

bool transfer_waits_for_all(const struct transfer *transfer);

/* Return whether slot 0's transfer cannot stand in for this slot's, because
 * that has another destination or no list. */
bool transfer_is_separate(const struct transfer *transfer);

/* Return whether a checkpoint has files that only this slot can save, as with
 * $(Node). */
bool transfer_has_own_checkpoint(const struct transfer *transfer);

/* Return whether the absolute PATH is the scratch directory, or is inside it.
 */
bool transfer_contains(const struct transfer *transfer, const char *path);

/* Return whether PATH, within the scratch directory, is one of HTCondor's own
 * files, or an output that only this slot can return, as with $(Node). */
bool transfer_owns(const struct transfer *transfer, const char *path);

/* Return what HTCondor sends at the job's end or at a checkpoint, or NULL if
 * that is every new or changed top-level file.  The result is borrowed. */
const struct strv *transfer_list(const struct transfer *transfer,
                                 bool is_checkpoint);

/* Return whether the job's only listed output is TRANSFER_OUTBOX. */
bool transfer_has_outbox(const struct transfer *transfer);

/* Return whether LIST has PATH, something in it, or a directory above it. */
bool transfer_list_mentions(const struct strv *list, const char *path);

/* Append the listed outputs that this slot is to return and does not have. */
void transfer_list_missing(const struct transfer *transfer,
                           struct strv *missing);

/* Move everything that is not owned, in the above sense, into a directory that
 * HTCondor does not return, and fill in the missing outputs.  Return its path,
 * which the caller frees, or NULL if it cannot be made.  With MAY_REMOVE the
 * files are no longer needed. */
char *transfer_withdraw(const struct transfer *transfer, bool may_remove);

/* Make a stand-in for each listed file that is missing, in a parallel job.  For
 * any other job HTCondor reports the file itself. */
void transfer_fill_missing(const struct transfer *transfer);

/* Arrange the directory of a job that starts no rank, as after an early error,
 * so that HTCondor neither runs the job again nor cuts the copy of a listed
 * input short.  TRANSFER may be NULL. */
void transfer_abandon(const struct transfer *transfer);

/* In a gang, keep HTCondor from holding a job other than slot 0 for a missing
 * output.  Unless the job HAS_JOINED, also keep it from returning its copies of
 * the inputs over slot 0's results.  TRANSFER may be NULL. */
void transfer_settle_gang(const struct transfer *transfer, bool has_joined);

/* Remove the link at PATH if HTCondor would try to send it and fail, as it does
 * for a link to a directory or to nothing.  Return whether it was removed. */
bool transfer_drop_link(const struct transfer *transfer, const char *path);

/* Keep this slot's stdout and stderr files from overwriting slot 0's, if it has
 * written nothing to them.  TRANSFER may be NULL. */
void transfer_settle_streams(const struct transfer *transfer);

/* In a gang, save what this slot has written to such a file as NAME.slotN on
 * the access point.  Unless HAS_SLOT_0_RUN, the text may be the job's only
 * message, and keeps its name.  This blocks.  TRANSFER may be NULL. */
void transfer_divert_streams(const struct transfer *transfer,
                             struct chirp *chirp, bool has_slot_0_run);

/* Record, for the launcher that starts here after a checkpoint, which of those
 * files this slot has written to.  TRANSFER may be NULL. */
void transfer_mark_streams(const struct transfer *transfer);

/* Record, and return whether it has been recorded, that this directory has had
 * the files of a checkpoint of its gang.  So has one that HTCondor has restored
 * after an eviction.  TRANSFER may be NULL. */
void transfer_mark_checkpoint(const struct transfer *transfer);
bool transfer_has_checkpoint(const struct transfer *transfer);

/* These return a file's name, which the caller frees, or NULL.  TRANSFER may be
 * NULL.  The first finds an output whose transfer may be cut short, where
 * IS_GATHERED says that the files which are not owned go to slot 0.  The second
 * finds a stdout or stderr file of slot 0 that this slot will overwrite. */
char *transfer_file_at_risk(const struct transfer *transfer, bool is_gathered);
char *transfer_clashing_stream(const struct transfer *transfer);

#endif
