/* Makes the working directories of a job's slots behave as one, where they are
 * separate.  Before the ranks start, slot 0 stages the inputs in to the other
 * slots.  After the ranks have ended, it stages their files out to its own
 * directory.  Every slot has this object, and serves slot 0's requests with it.
 * In a job with a script, files also move before and after each step. */
#ifndef PCL_SYNC_FILE_SYNC_H
#define PCL_SYNC_FILE_SYNC_H

#include "batch/slot.h"
#include "exchange/rpc.h"
#include "plan/inventory.h"
#include "sync/sync_options.h"

struct file_sync;

/* The arguments must outlive the result. */
struct file_sync *file_sync_create(struct event_base *loop, struct mesh *mesh,
                                   struct rpc *rpc, const struct slot *slot);

/* Take a copy of slot 0's OPTIONS, whose mode is not SYNC_AUTO, and start the
 * worker threads if they are needed.  Only the first call has an effect. Return
 * 0, or -1 with ERROR set. */
int file_sync_configure(struct file_sync *sync,
                        const struct sync_options *options, double peer_timeout,
                        struct error *error);

/* Record the directory's state just before the ranks start.  This blocks, and
 * is for a worker thread.  Return 0, or -1 with ERROR set. */
int file_sync_snapshot(struct file_sync *sync, struct error *error);

/* Return whether this slot's new files are to go to slot 0. */
bool file_sync_is_gathered(const struct file_sync *sync);

/* Return whether slot 0's checkpoint holds all that this slot needs, so that
 * this launcher is to start again instead of exiting. */
bool file_sync_rejoins(const struct file_sync *sync);

/* Stop all transfers, once the loop has ended.  Return false if a worker is
 * stuck in a blocking call; the process must then exit without destroying SYNC.
 */
bool file_sync_close(struct file_sync *sync);

/* Arrange the directory for HTCondor's output transfer, which follows the
 * launcher's exit.  SYNC is NULL if the launcher has died, or could not start.
 * OPTIONS, this slot's own, apply if slot 0's have not arrived.  With
 * IS_CHECKPOINT, the launcher will start again in this directory. */
void file_sync_finish(const struct file_sync *sync, const struct slot *slot,
                      const struct sync_options *options, bool is_checkpoint);

/* Call this instead if the launcher is to start again for a restart.  It
 * appends to OUT the STATE that the next launcher passes to the second
 * function, before any other.  An empty STATE is that of a first attempt. */
void file_sync_hand_over(const struct file_sync *sync, struct buf *out);
void file_sync_take_over(struct file_sync *sync, const struct buf *state);

void file_sync_destroy(struct file_sync *sync);

/* The remaining functions are for slot 0, which runs one stage at a time. */

/* The pointers are borrowed. */
struct stage_result {
    struct error error;  /* its status is 0 if every file has arrived */
    struct strv notices; /* on conflicts, and on files that will not return */
};

/* This is called once, from the event loop. */
typedef void (*stage_f)(const struct stage_result *result, void *arg);

/* Record whether a slot that has joined HAS_CHECKPOINT, the files of the last
 * one. HTCondor gives those only to proc 0 of a gang, so if another proc is
 * new, the stage-in sends all of slot 0's directory. */
void file_sync_note_join(struct file_sync *sync, bool has_checkpoint);

/* Send the slots their inputs, and the files of any earlier attempts.
 * INVENTORIES are borrowed, for the hosts' names.  Return false, and do not
 * call DONE, if there is nothing to do. */
bool file_sync_stage_in(struct file_sync *sync,
                        const struct inventory *inventories, stage_f done,
                        void *arg);

enum stage_purpose { STAGE_FOR_END, STAGE_FOR_CHECKPOINT, STAGE_FOR_RESTART };

/* Gather the slots' files, with the same result.  At a checkpoint, all slots
 * then get the merged files, since they will run again in the same directories.
 */
bool file_sync_stage_out(struct file_sync *sync, enum stage_purpose purpose,
                         stage_f done, void *arg);

/* Before a step of a job script, give the SLOTS that are marked what has
 * changed in slot 0's directory.  After it, gather their changes.  SLOTS is
 * copied. Return false, and do not call DONE, if there is nothing to do. */
bool file_sync_before_step(struct file_sync *sync, const bool *slots,
                           stage_f done, void *arg);
bool file_sync_after_step(struct file_sync *sync, const bool *slots,
                          stage_f done, void *arg);

/* Do not call the DONE of those two calls that were made with ARG.  The files
 * of a step that has run are still gathered, and the notices on them come with
 * the result of file_sync_stage_out(). */
void file_sync_forget(struct file_sync *sync, const void *arg);

/* Record that the slots for which IS_LOST is true cannot be reached. */
void file_sync_note_loss(struct file_sync *sync, const bool *is_lost);

/* End the current stage, if there is one, and do not call its DONE. */
void file_sync_cancel(struct file_sync *sync);

#endif
