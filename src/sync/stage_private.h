/* What stage.c, which runs slot 0's stages, shares with the files that define
 * them: stage_in.c and stage_out.c. */
#ifndef PCL_SYNC_STAGE_PRIVATE_H
#define PCL_SYNC_STAGE_PRIVATE_H

#include "sync/sync_private.h"

typedef bool (*step_f)(struct stage *stage);

struct stage {
    struct file_sync *sync;
    const step_f *next; /* NULL unless a stage is running */
    struct timer *step_timer;
    struct timer *deadline;
    stage_f done;
    void *arg;
    struct stage_result result;
    bool *has_failed;  /* by slot */
    const bool *slots; /* of a script's step, or NULL for the job's stages */

    /* These belong to a worker while it runs a step. */
    char marker[sizeof(SYNC_TEMPORARY_PREFIX) + 12];
    size_t broadcast_count; /* that have been started */
    enum scatter_kind kind;
    struct archiver *archiver;
    struct file_errors errors;
    struct merge *merge;
    struct strv notices;
    struct strv listed_copies; /* of listed outputs, from all conflicts */

    bool has_private_slot;
    enum gather_kind gather_kind; /* of the next gather */
    int to; /* of the next scatter: MESSAGE_TO_ALL or MESSAGE_TO_HOSTS */
};

/* STEPS ends with NULL. */
void stage_start(struct stage *stage, const step_f *steps, stage_f done,
                 void *arg);

/* These follow a worker's part of a step.  The second scatters the archiver. */
void stage_worked_cb(void *stage);
void stage_scanned_cb(void *arg);

/* The step that words the notices, which runs even after an error. */
bool stage_review(struct stage *stage);

/* The steps that gather files into the stage's merge, and that send slot 0's
 * changes as KIND. */
bool stage_gather(struct stage *stage);
bool stage_scatter_changes(struct stage *stage, enum scatter_kind kind);

#endif
