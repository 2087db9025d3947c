/* The stage that gives the slots their inputs, and after a restart the files of
 * the earlier attempts. */
#include "sync/stage_private.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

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
        worker_submit(stage->sync->writer, make_marker_cb, stage_worked_cb,
                      stage);
    return stage_needs_probe(stage);
}

static int slot_probed_cb(int slot, int status, struct reader *reply, void *arg)
{
    struct stage *stage = arg;

    stage->has_private_slot |= status == 1;
    if (stage->sync->is_peer)
        stage->sync->is_peer[slot] = status == 1;
    return 0;
}

static void probed_cb(int status, struct reader *reply, void *arg)
{
    struct stage *stage = arg;

    stage->sync->is_private = stage->has_private_slot;
    if (status == 0)
        worker_submit(stage->sync->writer, remove_marker_cb, stage_worked_cb,
                      stage);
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

static bool step_gather_leftovers(struct stage *stage)
{
    struct file_sync *sync = stage->sync;

    if (!file_sync_restores(sync))
        return false;
    stage->gather_kind = GATHER_LEFTOVERS;
    stage->merge = merge_create(MERGE_KEEP_BOTH, sync->home, &sync->base);
    merge_keep_copies(stage->merge);
    return stage_gather(stage);
}

static bool step_review_leftovers(struct stage *stage)
{
    return stage->merge && stage_review(stage);
}

static bool step_restore(struct stage *stage)
{
    return file_sync_restores(stage->sync) &&
           stage_scatter_changes(stage, SCATTER_RESTORE);
}

/* List QUERY's files for a scatter.  This takes over its source. */
static void stage_scan(struct stage *stage, struct manifest_query query)
{
    struct manifest manifest = {0};

    query.entries_max = MANIFEST_ENTRIES_MAX;
    manifest_scan(&manifest, &query, &stage->errors);
    stage->archiver = archiver_create(query.source, &manifest, &stage->errors);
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

/* With --slots, and for a script outside HTCondor's scratch directories, this
 * stands for HTCondor's transfer of the input files. */
static bool step_copy_directory(struct stage *stage)
{
    const struct file_sync *sync = stage->sync;

    if (!sync->is_private ||
        !(sync->slot->is_simulated || (sync->steps && !sync->is_in_scratch)))
        return false;
    stage->kind = SCATTER_OWN_FILES;
    worker_submit(stage->sync->reader, scan_directory_cb, stage_scanned_cb,
                  stage);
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
    worker_submit(stage->sync->reader, scan_broadcast_cb, stage_scanned_cb,
                  stage);
    return true;
}

static bool step_copy_on_hosts(struct stage *stage)
{
    if (stage->to == MESSAGE_TO_HOSTS)
        host_copy_start(stage->sync->host_copy);
    return stage->to == MESSAGE_TO_HOSTS;
}

bool file_sync_stage_in(struct file_sync *sync,
                        const struct inventory *inventories, stage_f done,
                        void *arg)
{
    static const step_f steps[] = {step_make_marker,      step_probe,
                                   step_gather_leftovers, step_review_leftovers,
                                   step_copy_directory,   step_probe_hosts,
                                   step_broadcast,        step_copy_on_hosts,
                                   step_restore,          NULL};

    sync->inventories = inventories;
    if (!sync->reader ||
        (sync->is_in_scratch && sync->options.broadcasts.count == 0 &&
         !file_sync_restores(sync)))
        return false;
    stage_start(sync->stage, steps, done, arg);
    return true;
}
