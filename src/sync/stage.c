/* Runs slot 0's stages.  A stage is a series of steps, each of which starts
 * some work and is followed by stage_note_done(), or returns false to be
 * skipped. */
#include "sync/stage_private.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/text.h"

void stage_note_progress(struct stage *stage)
{
    if (stage->next)
        timer_start(stage->deadline, stage->sync->stall_seconds);
}

void stage_note_done(struct stage *stage)
{
    if (stage->next)
        timer_start(stage->step_timer, 0);
}

void stage_note_error(struct stage *stage, int slot, const struct error *error)
{
    struct error *first = &stage->result.error;

    stage->has_failed[slot] = true;
    if (first->status)
        return;
    *first = *error;
    error_reword(first, "slot %d on %s%s%s", slot,
                 stage->sync->inventories[slot].host,
                 error->status == STATUS_SLOT_LOST ? " " : ": ", error->text);
}

void stage_note_loss(struct stage *stage, int slot)
{
    struct error error;

    error_set_status(&error, STATUS_SLOT_LOST,
                     "was lost before its files had been transferred");
    stage_note_error(stage, slot, &error);
}

void stage_worked_cb(void *stage)
{
    stage_note_done(stage);
}

void stage_scanned_cb(void *arg)
{
    struct stage *stage = arg;
    const struct file_sync *sync = stage->sync;

    if (!stage->next)
        return;
    if (stage->errors.count > 0)
        stage->result.error = file_errors_summarize(&stage->errors);
    if (stage->errors.count == 0 &&
        (sync->is_private || stage->kind == SCATTER_INPUTS)) {
        scatter_start(sync->scatter, stage->kind, stage->to, stage->archiver);
    } else {
        archiver_destroy(stage->archiver);
        stage_note_done(stage);
    }
    stage->archiver = NULL;
}

static void stage_stop(struct stage *stage)
{
    stage->next = NULL;
    timer_stop(stage->step_timer);
    timer_stop(stage->deadline);
}

static void stage_cancel(struct stage *stage)
{
    struct file_sync *sync = stage->sync;

    if (stage->next && (stage->slots || stage->merge)) {
        gather_cancel(sync->gather);
        update_cancel(sync->update);
    }
    stage_stop(stage);
    rpc_cancel(sync->rpc, stage);
    scatter_cancel(sync->scatter);
}

static void stage_finish(struct stage *stage)
{
    struct error *error = &stage->result.error;
    int count = stage->sync->slot->count;
    int failed_count = 0;

    for (int slot = 0; slot < count; slot++)
        failed_count += stage->has_failed[slot];
    if (failed_count > 1) {
        char *slots = text_ranges(stage->has_failed, count);

        error_reword(error, "%s (the transfer failed in slots %s)", error->text,
                     slots);
        free(slots);
    }
    stage_stop(stage);
    stage->done(&stage->result, stage->arg);
}

/* After an error, only the notices are still worth having. */
static void step_cb(void *arg)
{
    struct stage *stage = arg;

    stage_note_progress(stage);
    while (*stage->next) {
        step_f step = *stage->next++;

        if ((!stage->result.error.status || step == stage_review) &&
            step(stage))
            return;
    }
    stage_finish(stage);
}

/* A step's transfer is left to go on, so that its late messages cannot be taken
 * for those of the next. */
static void deadline_cb(void *arg)
{
    struct stage *stage = arg;
    struct error error;

    error_set(&error, "the transfer of files made no progress for %g s",
              stage->sync->stall_seconds);
    error_set_hint(&error, "check the hosts' disks, or raise --peer-timeout");
    if (stage->slots) {
        stage_note_progress(stage);
        step_sync_fail_waiting(stage->sync->steps, &error);
        return;
    }
    stage->result.error = error;
    stage_cancel(stage);
    stage_finish(stage);
}

void stage_start(struct stage *stage, const step_f *steps, stage_f done,
                 void *arg)
{
    strv_release(&stage->result.notices);
    stage->result.error = (struct error){0};
    memset(stage->has_failed, 0,
           (size_t)stage->sync->slot->count * sizeof(bool));
    stage->next = steps;
    stage->to = MESSAGE_TO_ALL;
    stage->done = done;
    stage->arg = arg;
    stage_note_done(stage);
}

void file_sync_cancel(struct file_sync *sync)
{
    stage_cancel(sync->stage);
    step_sync_cancel(sync->steps);
}

struct stage *stage_create(struct file_sync *sync)
{
    struct stage *stage = xcalloc(1, sizeof(*stage));

    stage->sync = sync;
    stage->step_timer = timer_create_oneshot(sync->loop, step_cb, stage);
    stage->deadline = timer_create_oneshot(sync->loop, deadline_cb, stage);
    stage->has_failed = xcalloc((size_t)sync->slot->count, sizeof(bool));
    return stage;
}

void stage_destroy(struct stage *stage)
{
    if (!stage)
        return;
    if (stage->marker[0])
        unlink(stage->marker);
    archiver_destroy(stage->archiver);
    merge_destroy(stage->merge);
    strv_release(&stage->notices);
    strv_release(&stage->listed_copies);
    strv_release(&stage->result.notices);
    timer_destroy(stage->step_timer);
    timer_destroy(stage->deadline);
    free(stage->has_failed);
    free(stage);
}
