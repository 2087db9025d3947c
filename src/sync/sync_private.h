/* What the files behind file_sync.h share:
 *
 *     file_sync.c  one slot's directory and its snapshot
 *     gather.c     moves the other slots' changes to slot 0
 *     scatter.c    moves files from slot 0 to the other slots
 *     host_copy.c  copies a broadcast between the slots of a host
 *     update.c     gives the slots of a script's step what they lack
 *     restart.c    takes the directory from one attempt to the next
 *     stage*.c     slot 0's series of those, and its notices
 *     step_sync.c  the queue of a script's stages */
#ifndef PCL_SYNC_SYNC_PRIVATE_H
#define PCL_SYNC_SYNC_PRIVATE_H

#include "base/timer.h"
#include "sync/file_sync.h"
#include "sync/stream.h"

/* The messages on CHANNEL_FILES. */
enum files_kind {
    FILES_GATHER,        /* to all, or to a step's: an enum gather_kind */
    FILES_OFFER,         /* to slot 0: whether the slot has changes */
    FILES_CREDIT,        /* to a slot: a number of chunks */
    FILES_GATHER_CHUNK,  /* to slot 0 */
    FILES_DELIVERED,     /* to a slot: slot 0 has all that it sent */
    FILES_SCATTER,       /* a broadcast: an enum scatter_kind */
    FILES_SCATTER_CHUNK, /* a broadcast */
    FILES_WRITTEN,      /* a report on each chunk: is the error the sender's? */
    FILES_COPY,         /* to all */
    FILES_COPIED,       /* a report of progress: is it the last? */
    FILES_UPDATE,       /* to a slot: the paths to skip */
    FILES_UPDATE_CHUNK, /* to a slot, or a broadcast */
    FILES_UPDATED, /* a report on each chunk, and the paths that were kept */
};

enum gather_kind {
    GATHER_AT_END,
    GATHER_AT_CHECKPOINT,
    GATHER_BEFORE_RESTART,
    GATHER_LEFTOVERS, /* what the last attempt did not deliver */
    GATHER_AFTER_STEP,
};

enum scatter_kind {
    SCATTER_OWN_FILES, /* of slot 0's directory */
    SCATTER_INPUTS,    /* from elsewhere, and so for slot 0 as well */
    SCATTER_CHANGES,   /* they do not replace a slot's own changes */
    SCATTER_RESTORE,   /* all that the earlier attempts have changed */
};

struct file_sync {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    const struct slot *slot;

    struct sync_options options;
    double
        stall_seconds; /* a stage fails if it makes no progress for so long */
    char *home;        /* the working directory */
    bool is_configured;
    bool is_in_scratch; /* HTCondor has given the slot that directory */
    bool is_private;    /* it is not slot 0's; in slot 0, some slot's is not */
    struct worker *reader; /* NULL if no file is to move */
    struct worker *writer;

    /* The broadcast files of which the ranks had made another version before a
     * checkpoint.  This belongs to the writer. */
    struct strv changed_inputs;

    bool has_snapshot;
    struct manifest snapshot;

    /* These are from the earlier attempts, with --restarts. */
    struct manifest origin;    /* the directory before any rank had run */
    struct manifest base;      /* in slot 0: the last attempt's snapshot */
    struct manifest leftovers; /* elsewhere: the changes that slot 0 lacks */
    bool has_origin;

    bool is_checkpoint; /* the last gather was for one */
    bool is_delivered;  /* slot 0 has all that this slot could read */
    struct gather *gather;
    struct scatter *scatter;
    struct host_copy *host_copy; /* NULL if no file is to move */

    /* Only in a job with a script.  The tracker belongs to the writer, and is
     * NULL unless this slot has a peer: a slot with which it exchanges files.
     */
    struct tracker *tracker;
    struct update *update;
    bool *is_peer; /* by slot */

    /* Only in slot 0. */
    struct step_sync *steps; /* NULL without a script */
    struct stage *stage;
    int checkpoint_count; /* of the slots that have the last checkpoint */
    const struct inventory *inventories;
    bool *is_lost;
};

/* file_sync.c */

struct message *files_message_create(enum files_kind kind, enum lane lane,
                                     int number);

/* A report to slot 0 has a flag and an error, whose status may be 0.  The
 * second function returns -1 if MESSAGE is malformed. */
struct message *files_report_create(enum files_kind kind, bool flag,
                                    const struct error *error);
int files_report_unpack(const struct message *message, bool *flag,
                        struct error *error);

/* These are for a report that is part of a message.  The result is the flag. */
void files_report_pack(bool flag, const struct error *error, struct buf *out);
bool files_report_read(struct reader *reader, struct error *error);

/* Return whether PATH stays in its slot.  SYNC is a struct file_sync. */
bool file_sync_excludes_cb(const char *path, const void *sync);

/* List the directory.  Return false if it is too large.  This blocks. */
bool file_sync_scan(const struct file_sync *sync, struct manifest *manifest,
                    struct file_errors *errors);

/* Fill in CHANGES with what has changed since BASE.  This blocks. */
void file_sync_scan_changes(const struct file_sync *sync,
                            const struct manifest *base,
                            struct manifest *changes,
                            struct file_errors *errors);

/* Remove the links among CHANGES on which HTCondor's output transfer would
 * fail, and append their paths to DROPPED.  This blocks. */
void file_sync_drop_links(const struct file_sync *sync,
                          const struct manifest *changes, struct strv *dropped);

/* restart.c */

/* Return the state of the directory before any attempt's ranks had run. */
const struct manifest *file_sync_origin(const struct file_sync *sync);

/* In slot 0: return whether the stage-in must restore the slots' directories,
 * and fill in CHANGES with what it sends for that.  The second blocks. */
bool file_sync_restores(const struct file_sync *sync);
void file_sync_list_restored(const struct file_sync *sync,
                             struct manifest *changes,
                             struct file_errors *errors);

/* Prepare the directory for a SCATTER_RESTORE.  This is for the writer, and ARG
 * is a struct file_sync. */
void file_sync_reset_cb(void *arg);

/* stage.c.  The other files report to the current stage with these. */
struct stage *stage_create(struct file_sync *sync);
void stage_destroy(struct stage *stage);
void stage_note_progress(struct stage *stage);
void stage_note_done(struct stage *stage);

/* Record that SLOT's files have not all arrived, because of ERROR. */
void stage_note_error(struct stage *stage, int slot, const struct error *error);
void stage_note_loss(struct stage *stage, int slot);

/* stage_out.c.  SLOTS, by slot, must last until DONE is called. */
void stage_start_update(struct stage *stage, const bool *slots, stage_f done,
                        void *arg);
void stage_start_gather(struct stage *stage, const bool *slots, stage_f done,
                        void *arg);
void stage_start_out(struct stage *stage, enum stage_purpose purpose,
                     stage_f done, void *arg);

/* step_sync.c */
struct step_sync *step_sync_create(struct file_sync *sync);
void step_sync_destroy(struct step_sync *steps);
void step_sync_stage_out(struct step_sync *steps, enum stage_purpose purpose,
                         stage_f done, void *arg);
void step_sync_cancel(struct step_sync *steps);

/* Give ERROR to all who wait, and let the current stage go on without them. */
void step_sync_fail_waiting(struct step_sync *steps, const struct error *error);

/* The other files.  The destroy functions are for after the workers have
 * ended, and the receive functions return -1 for a malformed message. */
struct gather *gather_create(struct file_sync *sync);
void gather_destroy(struct gather *gather);
int gather_receive(struct gather *gather, struct message *message);
/* SLOTS marks those of a step, and is NULL for any other KIND. */
void gather_start(struct gather *gather, enum gather_kind kind,
                  struct merge *merge, const bool *slots);
/* Fill in CHANGES with what slot 0 lacks.  This blocks. */
void gather_list_changes(const struct file_sync *sync, bool is_last,
                         struct manifest *changes, struct file_errors *errors);
void gather_note_loss(struct gather *gather);
void gather_cancel(struct gather *gather);

struct scatter *scatter_create(struct file_sync *sync);
void scatter_destroy(struct scatter *scatter);
int scatter_receive(struct scatter *scatter, struct message *message);
/* TO is MESSAGE_TO_ALL or MESSAGE_TO_HOSTS.  This takes over ARCHIVER. */
void scatter_start(struct scatter *scatter, enum scatter_kind kind, int to,
                   struct archiver *archiver);
void scatter_note_loss(struct scatter *scatter);
void scatter_cancel(struct scatter *scatter);
struct merge *scatter_create_merge(struct file_sync *sync,
                                   enum scatter_kind kind);
/* Record MERGE's conflicts as changed inputs, and destroy it.  This is for the
 * writer. */
void scatter_close_merge(struct file_sync *sync, struct merge *merge);

struct host_copy *host_copy_create(struct file_sync *sync);
void host_copy_destroy(struct host_copy *copy);
int host_copy_receive(struct host_copy *copy, struct message *message);
void host_copy_start(struct host_copy *copy);
void host_copy_cancel(struct host_copy *copy);

struct update *update_create(struct file_sync *sync);
void update_destroy(struct update *update);
int update_receive(struct update *update, struct message *message);
/* SLOTS marks those of a step, and is NULL for all. */
void update_start(struct update *update, const bool *slots);
/* End the current update soon, with the slots still lacking its files. */
void update_stop(struct update *update);
void update_stop_receiving(struct update *update);
void update_note_loss(struct update *update);
void update_cancel(struct update *update);

#endif
