/* The stages that gather the slots' files, and those of a script's steps. */
#include "sync/stage_private.h"

#include "sync/sync_notices.h"

bool stage_gather(struct stage *stage)
{
    if (stage->sync->is_private)
        gather_start(stage->sync->gather, stage->gather_kind, stage->merge,
                     stage->slots);
    return stage->sync->is_private;
}

/* Return whether HTCondor's output transfer is to follow the current gather. */
static bool stage_is_last(const struct stage *stage)
{
    return stage->gather_kind == GATHER_AT_END ||
           stage->gather_kind == GATHER_AT_CHECKPOINT;
}

static void review_cb(void *arg)
{
    struct stage *stage = arg;
    const struct file_sync *sync = stage->sync;
    struct manifest changes = {0};
    struct file_errors ignored = {0};
    struct strv links = {0};

    sync_notices_add_conflicts(stage->merge, &stage->notices);
    if (!transfer_is_whole_job(sync->slot->transfer))
        return;
    sync_notices_list_copies(sync->slot->transfer, stage->merge,
                             &stage->listed_copies);
    if (!stage_is_last(stage))
        return;
    file_sync_scan_changes(sync, file_sync_origin(sync), &changes, &ignored);
    sync_notices_add_transfer(sync->slot->transfer, &changes,
                              &stage->listed_copies, sync->is_checkpoint,
                              &stage->notices);
    if (!sync->is_checkpoint)
        file_sync_drop_links(sync, &changes, &links);
    sync_notices_add_links(&links, &stage->notices);
    strv_release(&links);
    manifest_release(&changes);
}

static void reviewed_cb(void *arg)
{
    struct stage *stage = arg;

    strv_extend(&stage->result.notices, stage->notices.items);
    strv_release(&stage->notices);
    if (stage->slots || stage->gather_kind == GATHER_LEFTOVERS) {
        merge_destroy(stage->merge);
        stage->merge = NULL;
    }
    stage_note_done(stage);
}

bool stage_review(struct stage *stage)
{
    worker_submit(stage->sync->writer, review_cb, reviewed_cb, stage);
    return true;
}

static void scan_changes_cb(void *arg)
{
    struct stage *stage = arg;
    const struct file_sync *sync = stage->sync;
    const char *home = sync->home;
    struct manifest changes = {0};

    if (stage->kind == SCATTER_RESTORE)
        file_sync_list_restored(sync, &changes, &stage->errors);
    else
        file_sync_scan_changes(sync, &sync->snapshot, &changes, &stage->errors);
    stage->archiver =
        archiver_create(file_source_create_local(home, home, LINKS_KEEP),
                        &changes, &stage->errors);
}

bool stage_scatter_changes(struct stage *stage, enum scatter_kind kind)
{
    stage->kind = kind;
    stage->to = MESSAGE_TO_ALL;
    worker_submit(stage->sync->reader, scan_changes_cb, stage_scanned_cb,
                  stage);
    return true;
}

static bool step_update(struct stage *stage)
{
    update_start(stage->sync->update, stage->slots);
    return true;
}

static bool step_share_checkpoint(struct stage *stage)
{
    if (!stage->sync->is_checkpoint || !stage->sync->is_private)
        return false;
    return stage->sync->tracker ? step_update(stage)
                                : stage_scatter_changes(stage, SCATTER_CHANGES);
}

void stage_start_update(struct stage *stage, const bool *slots, stage_f done,
                        void *arg)
{
    static const step_f steps[] = {step_update, NULL};

    stage->slots = slots;
    stage_start(stage, steps, done, arg);
}

void stage_start_gather(struct stage *stage, const bool *slots, stage_f done,
                        void *arg)
{
    static const step_f steps[] = {stage_gather, stage_review, NULL};
    const struct file_sync *sync = stage->sync;

    stage->slots = slots;
    stage->gather_kind = GATHER_AFTER_STEP;
    stage->merge =
        merge_create_tracked(MERGE_KEEP_BOTH, sync->home, sync->tracker);
    stage_start(stage, steps, done, arg);
}

void stage_start_out(struct stage *stage, enum stage_purpose purpose,
                     stage_f done, void *arg)
{
    static const step_f steps[] = {stage_gather, stage_review,
                                   step_share_checkpoint, NULL};
    static const enum gather_kind kinds[] = {
        [STAGE_FOR_END] = GATHER_AT_END,
        [STAGE_FOR_CHECKPOINT] = GATHER_AT_CHECKPOINT,
        [STAGE_FOR_RESTART] = GATHER_BEFORE_RESTART,
    };
    struct file_sync *sync = stage->sync;

    sync->is_checkpoint = purpose == STAGE_FOR_CHECKPOINT;
    stage->gather_kind = kinds[purpose];
    stage->slots = NULL;
    stage->merge =
        sync->tracker
            ? merge_create_tracked(MERGE_KEEP_BOTH, sync->home, sync->tracker)
            : merge_create(MERGE_KEEP_BOTH, sync->home, &sync->snapshot);
    if (sync->options.is_restart)
        merge_keep_copies(stage->merge);
    stage_start(stage, steps, done, arg);
}

bool file_sync_stage_out(struct file_sync *sync, enum stage_purpose purpose,
                         stage_f done, void *arg)
{
    if (sync->options.mode != SYNC_ON || !sync->has_snapshot)
        return false;
    if (sync->steps)
        step_sync_stage_out(sync->steps, purpose, done, arg);
    else
        stage_start_out(sync->stage, purpose, done, arg);
    return true;
}
