/* Runs slot 0's stages.  A stage is a series of steps, each of which starts
 * some work and is followed by stage_note_done(), or returns false to be
 * skipped. */
#include "sync/sync_private.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/text.h"
#include "sync/sync_notices.h"

typedef bool (*step_f)(struct stage *stage);

struct stage {
    struct file_sync *sync;
    const step_f *next; /* NULL unless a stage is running */
    struct timer *step_timer;
    struct timer *deadline;
    stage_f done;
    void *arg;
    struct stage_result result;
    bool *has_failed; /* by slot */

    /* These belong to a worker while it runs a step. */
    char marker[sizeof(SYNC_TEMPORARY_PREFIX) + 12];
    size_t broadcast_count; /* that have been started */
    enum scatter_kind kind;
    struct archiver *archiver;
    struct file_errors errors;
    struct merge *merge;
    struct strv notices;

    bool has_private_slot;
    int to; /* of the next scatter: MESSAGE_TO_ALL or MESSAGE_TO_HOSTS */
};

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

static void worked_cb(void *stage)
{
    stage_note_done(stage);
}

static void make_marker_cb(void *arg)
{
    struct stage *stage = arg;
    size_t length = strlen(SYNC_TEMPORARY_PREFIX);

    memcpy(stage->marker, SYNC_TEMPORARY_PREFIX, length + 1);
    text_randomize(stage->marker + length, sizeof(stage->marker) - length);
    if (file_create(stage->marker, &(struct buf){0}) < 0)
        stage->marker[0] = '\0';
}

static void remove_marker_cb(void *arg)
{
    unlink(((struct stage *)arg)->marker);
}

/* Neither a path nor an inode number shows that two hosts share a directory, so
 * the slots look for a file that slot 0 has just made. */
static bool stage_needs_probe(const struct stage *stage)
{
    const struct file_sync *sync = stage->sync;

    return sync->slot->count > 1 && !sync->is_in_scratch &&
           !sync->slot->is_simulated;
}

static bool step_make_marker(struct stage *stage)
{
    if (stage_needs_probe(stage))
        worker_submit(stage->sync->writer, make_marker_cb, worked_cb, stage);
    return stage_needs_probe(stage);
}

static int slot_probed_cb(int slot, int status, struct reader *reply,
                          void *stage)
{
    ((struct stage *)stage)->has_private_slot |= status == 1;
    return 0;
}

static void probed_cb(int status, struct reader *reply, void *arg)
{
    struct stage *stage = arg;

    stage->sync->is_private = stage->has_private_slot;
    if (status == 0)
        worker_submit(stage->sync->writer, remove_marker_cb, worked_cb, stage);
}

/* If a slot does not reply, the stage's own deadline comes first. */
static bool step_probe(struct stage *stage)
{
    struct buf request = {0};

    if (!stage_needs_probe(stage))
        return false;
    buf_pack_string(&request, stage->sync->home);
    buf_pack_string(&request, stage->marker);
    rpc_gather(stage->sync->rpc, &(struct rpc_gather_config){
                                     MESSAGE_TO_ALL, RPC_DIRECTORY_PROBE,
                                     &request, 2 * stage->sync->stall_seconds,
                                     slot_probed_cb, probed_cb, stage});
    buf_release(&request);
    return true;
}

/* List QUERY's files for a scatter.  This takes over its source. */
static void stage_scan(struct stage *stage, struct manifest_query query)
{
    struct manifest manifest = {0};

    query.entries_max = MANIFEST_ENTRIES_MAX;
    manifest_scan(&manifest, &query, &stage->errors);
    stage->archiver = archiver_create(query.source, &manifest, &stage->errors);
}

static void scanned_cb(void *arg)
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

static bool stays_or_is_broadcast_cb(const char *path, const void *arg)
{
    const struct file_sync *sync = arg;

    return file_sync_excludes_cb(path, sync) ||
           strv_contains(&sync->options.broadcasts, path);
}

static void scan_directory_cb(void *arg)
{
    struct stage *stage = arg;
    const char *home = stage->sync->home;
    struct error *error = &stage->errors.first;

    stage_scan(stage,
               (struct manifest_query){
                   .source = file_source_create_local(home, home, LINKS_ANCHOR),
                   .excludes = stays_or_is_broadcast_cb,
                   .arg = stage->sync});
    if (stage->errors.count > 0) {
        error_reword(error, "cannot copy %.300s to the slots: %s", home,
                     error->text);
        error_set_hint(error, "leave such files out with --sync-exclude");
    }
}

/* With --slots, this stands for HTCondor's transfer of the input files. */
static bool step_copy_directory(struct stage *stage)
{
    if (!stage->sync->slot->is_simulated || !stage->sync->is_private)
        return false;
    stage->kind = SCATTER_OWN_FILES;
    worker_submit(stage->sync->reader, scan_directory_cb, scanned_cb, stage);
    return true;
}

static int host_probed_cb(int slot, int status, struct reader *reply, void *arg)
{
    if (status != 0)
        ((struct stage *)arg)->to = MESSAGE_TO_ALL;
    return 0;
}

static void hosts_probed_cb(int status, struct reader *reply, void *stage)
{
    if (status == 0)
        stage_note_done(stage);
}

static bool step_probe_hosts(struct stage *stage)
{
    const struct file_sync *sync = stage->sync;

    if (!sync->is_private || sync->options.broadcasts.count == 0)
        return false;
    stage->to = MESSAGE_TO_HOSTS;
    rpc_gather(sync->rpc, &(struct rpc_gather_config){
                              MESSAGE_TO_ALL, RPC_HOST_COPY_PROBE, NULL,
                              2 * sync->stall_seconds, host_probed_cb,
                              hosts_probed_cb, stage});
    return true;
}

static void scan_broadcast_cb(void *arg)
{
    struct stage *stage = arg;
    const struct file_sync *sync = stage->sync;
    const char *path =
        sync->options.broadcasts.items[stage->broadcast_count - 1];
    const char *destination = broadcast_destination(path);
    char *directory = xasprintf("%.*s.", (int)(destination - path), path);
    struct error *error = &stage->errors.first;
    struct file_source *source =
        sync->is_in_scratch
            ? file_source_create_chirp(directory, error)
            : file_source_create_local(directory, directory, LINKS_FOLLOW);

    stage->kind = sync->is_in_scratch || destination != path
                      ? SCATTER_INPUTS
                      : SCATTER_OWN_FILES;
    if (source)
        stage_scan(stage, (struct manifest_query){.source = source,
                                                  .path = destination});
    stage->errors.count += !source;
    if (stage->errors.count > 0) {
        char *name = text_printable(path);

        error_reword(error, "--broadcast %.300s: %s", name, error->text);
        if (!error->hint[0])
            error_set_hint(error,
                           "give one path to each --broadcast, relative to "
                           "the submit directory");
        free(name);
    }
    free(directory);
}

static bool step_broadcast(struct stage *stage)
{
    if (stage->broadcast_count == stage->sync->options.broadcasts.count)
        return false;
    stage->broadcast_count++;
    stage->next--;
    worker_submit(stage->sync->reader, scan_broadcast_cb, scanned_cb, stage);
    return true;
}

static bool step_copy_on_hosts(struct stage *stage)
{
    if (stage->to == MESSAGE_TO_HOSTS)
        host_copy_start(stage->sync->host_copy);
    return stage->to == MESSAGE_TO_HOSTS;
}

static bool step_gather(struct stage *stage)
{
    if (stage->sync->is_private)
        gather_start(stage->sync->gather, stage->merge);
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
    file_sync_scan_changes(sync, &changes, &ignored);
    sync_notices_add_transfer(sync->slot->transfer, &changes, stage->merge,
                              sync->is_checkpoint, &stage->notices);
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
    stage_note_done(stage);
}

static bool step_review(struct stage *stage)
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

static bool step_share_checkpoint(struct stage *stage)
{
    if (!stage->sync->is_checkpoint || !stage->sync->is_private)
        return false;
    stage->kind = SCATTER_CHANGES;
    worker_submit(stage->sync->reader, scan_changes_cb, scanned_cb, stage);
    return true;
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
    file_sync_cancel(stage->sync);
    stage->done(&stage->result, stage->arg);
}

/* After an error, only the notices are still worth having. */
static void step_cb(void *arg)
{
    struct stage *stage = arg;

    stage_note_progress(stage);
    while (*stage->next) {
        step_f step = *stage->next++;

        if ((!stage->result.error.status || step == step_review) && step(stage))
            return;
    }
    stage_finish(stage);
}

static void deadline_cb(void *arg)
{
    struct stage *stage = arg;

    error_set(&stage->result.error,
              "the transfer of files made no progress for %g s",
              stage->sync->stall_seconds);
    error_set_hint(&stage->result.error,
                   "check the hosts' disks, or raise --peer-timeout");
    stage_finish(stage);
}

static bool stage_start(struct stage *stage, const step_f *steps, stage_f done,
                        void *arg)
{
    stage->next = steps;
    stage->to = MESSAGE_TO_ALL;
    stage->done = done;
    stage->arg = arg;
    stage_note_done(stage);
    return true;
}

bool file_sync_stage_in(struct file_sync *sync,
                        const struct inventory *inventories, stage_f done,
                        void *arg)
{
    static const step_f steps[] = {step_make_marker,
                                   step_probe,
                                   step_copy_directory,
                                   step_probe_hosts,
                                   step_broadcast,
                                   step_copy_on_hosts,
                                   NULL};

    sync->inventories = inventories;
    if (!sync->reader ||
        (sync->is_in_scratch && sync->options.broadcasts.count == 0))
        return false;
    return stage_start(sync->stage, steps, done, arg);
}

bool file_sync_stage_out(struct file_sync *sync, bool is_checkpoint,
                         stage_f done, void *arg)
{
    static const step_f steps[] = {step_gather, step_review,
                                   step_share_checkpoint, NULL};

    if (sync->options.mode != SYNC_ON || !sync->has_snapshot)
        return false;
    sync->is_checkpoint = is_checkpoint;
    sync->stage->merge =
        merge_create(MERGE_KEEP_BOTH, sync->home, &sync->snapshot);
    return stage_start(sync->stage, steps, done, arg);
}

void file_sync_cancel(struct file_sync *sync)
{
    struct stage *stage = sync->stage;
    bool is_gathering = stage->next && stage->merge;

    stage->next = NULL;
    timer_stop(stage->step_timer);
    timer_stop(stage->deadline);
    rpc_cancel(sync->rpc, stage);
    scatter_cancel(sync->scatter);
    if (is_gathering)
        gather_cancel(sync->gather);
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
    strv_release(&stage->result.notices);
    timer_destroy(stage->step_timer);
    timer_destroy(stage->deadline);
    free(stage->has_failed);
    free(stage);
}
