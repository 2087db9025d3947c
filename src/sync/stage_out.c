/* The stages that gather the slots' files, and those of a script's steps. */
#include "sync/stage_private.h"

#include "sync/sync_notices.h"

static bool step_gather(struct stage *stage)
{
    if (stage->sync->is_private)
        gather_start(stage->sync->gather, stage->merge, stage->slots);
    return stage->sync->is_private;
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
    if (stage->slots)
        return;
    file_sync_scan_changes(sync, &changes, &ignored);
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
    if (stage->slots) {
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
    const char *home = stage->sync->home;
    struct manifest changes = {0};

    file_sync_scan_changes(stage->sync, &changes, &stage->errors);
    stage->archiver =
        archiver_create(file_source_create_local(home, home, LINKS_KEEP),
                        &changes, &stage->errors);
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
    if (stage->sync->tracker)
        return step_update(stage);
    stage->kind = SCATTER_CHANGES;
    worker_submit(stage->sync->reader, scan_changes_cb, stage_scanned_cb,
                  stage);
    return true;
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
    static const step_f steps[] = {step_gather, stage_review, NULL};
    const struct file_sync *sync = stage->sync;

    stage->slots = slots;
    stage->merge =
        merge_create_tracked(MERGE_KEEP_BOTH, sync->home, sync->tracker);
    stage_start(stage, steps, done, arg);
}

void stage_start_out(struct stage *stage, bool is_checkpoint, stage_f done,
                     void *arg)
{
    static const step_f steps[] = {step_gather, stage_review,
                                   step_share_checkpoint, NULL};
    struct file_sync *sync = stage->sync;

    sync->is_checkpoint = is_checkpoint;
    stage->slots = NULL;
    stage->merge =
        sync->tracker
            ? merge_create_tracked(MERGE_KEEP_BOTH, sync->home, sync->tracker)
            : merge_create(MERGE_KEEP_BOTH, sync->home, &sync->snapshot);
    stage_start(stage, steps, done, arg);
}

bool file_sync_stage_out(struct file_sync *sync, bool is_checkpoint,
                         stage_f done, void *arg)
{
    if (sync->options.mode != SYNC_ON || !sync->has_snapshot)
        return false;
    if (sync->steps)
        step_sync_stage_out(sync->steps, is_checkpoint, done, arg);
    else
        stage_start_out(sync->stage, is_checkpoint, done, arg);
    return true;
}
