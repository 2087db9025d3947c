#include "sync/sync_private.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "sync/outbox.h"

enum { STALL_PEER_TIMEOUTS = 5, WORKER_EXIT_SECONDS = 5 };

/* The launchers' own session directories, if TMPDIR is among the job's files.
 */
#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define SESSION_DIR_PATTERN "pcl." HEX4 HEX4 HEX4 "?(.shm)"

/* A request to find out whether this slot shares slot 0's directory. */
struct probe {
    struct file_sync *sync;
    struct rpc_id id;
    char *marker;
    bool is_found;
};

struct message *files_message_create(enum files_kind kind, enum lane lane,
                                     int number)
{
    struct message *message = message_create(CHANNEL_FILES, (int)kind, lane);

    buf_pack_int(&message->body, number);
    return message;
}

void files_report_pack(bool flag, const struct error *error, struct buf *out)
{
    buf_pack_int(out, flag);
    buf_pack_string(out, error->text);
    buf_pack_string(out, error->hint);
}

struct message *files_report_create(enum files_kind kind, bool flag,
                                    const struct error *error)
{
    struct message *message =
        message_create(CHANNEL_FILES, (int)kind, LANE_URGENT);

    files_report_pack(flag, error, &message->body);
    return message;
}

bool files_report_read(struct reader *reader, struct error *error)
{
    bool flag = reader_bool(reader);
    const char *text = reader_string(reader, ERROR_TEXT_MAX);
    const char *hint = reader_string(reader, ERROR_HINT_MAX);

    *error = (struct error){0};
    if (text[0]) {
        error_set(error, "%s", text);
        error_set_hint(error, "%s", hint);
    }
    return flag;
}

int files_report_unpack(const struct message *message, bool *flag,
                        struct error *error)
{
    struct reader reader = message_reader(message);

    *flag = files_report_read(&reader, error);
    return reader_finished(&reader) ? 0 : -1;
}

bool file_sync_excludes_cb(const char *path, const void *arg)
{
    const struct file_sync *sync = arg;
    const char *name = basename(path);

    return text_starts_with(name, SYNC_TEMPORARY_PREFIX) ||
           (name[0] == 'p' &&
            fnmatch(SESSION_DIR_PATTERN, name, FNM_EXTMATCH) == 0) ||
           (sync->is_in_scratch && transfer_owns(sync->slot->transfer, path)) ||
           sync_options_exclude(&sync->options, path);
}

bool file_sync_scan(const struct file_sync *sync, struct manifest *manifest,
                    struct file_errors *errors)
{
    struct file_source *source =
        file_source_create_local(sync->home, sync->home, LINKS_KEEP);
    bool is_whole = manifest_scan(
        manifest,
        &(struct manifest_query){source, NULL, file_sync_excludes_cb, sync,
                                 MANIFEST_ENTRIES_MAX},
        errors);

    file_source_destroy(source);
    return is_whole;
}

/* A file that could not be listed must not be taken for a removed one. */
void file_sync_scan_changes(const struct file_sync *sync,
                            const struct manifest *base,
                            struct manifest *changes,
                            struct file_errors *errors)
{
    file_sync_scan(sync, changes, errors);
    manifest_subtract(changes, base, errors->count == 0);
}

/* The removal of one link can leave another without its target. */
void file_sync_drop_links(const struct file_sync *sync,
                          const struct manifest *changes, struct strv *dropped)
{
    size_t count = 0;

    do {
        count = dropped->count;
        for (size_t i = 0; i < changes->count; i++) {
            const struct manifest_entry *entry = &changes->entries[i];

            if (S_ISLNK(entry->mode) && !entry->is_removed &&
                transfer_drop_link(sync->slot->transfer, entry->path))
                strv_append(dropped, entry->path);
        }
    } while (dropped->count > count);
}

/* A slot that shares slot 0's directory may be on another host, whose writes
 * inotify would miss. */
static int file_sync_track(struct file_sync *sync, struct error *error)
{
    struct tracker_config config = {.home = sync->home,
                                    .excludes = file_sync_excludes_cb,
                                    .arg = sync,
                                    .own_slot = sync->slot->index,
                                    .slot_count = sync->slot->count,
                                    .is_peer = sync->is_peer,
                                    .uses_inotify = true};

    for (int slot = 1; sync->slot->index == 0 && slot < config.slot_count;
         slot++)
        config.uses_inotify &= sync->is_peer[slot];
    sync->tracker = tracker_create(&config, error);
    return sync->tracker ? 0 : -1;
}

int file_sync_snapshot(struct file_sync *sync, struct error *error)
{
    struct file_errors errors = {0};

    if (!sync->reader || !(sync->is_in_scratch ||
                           (sync->is_private && sync->options.mode == SYNC_ON)))
        return 0;
    if (!file_sync_scan(sync, &sync->snapshot, &errors)) {
        *error = errors.first;
        return error_reword(error, "cannot sync %s: %s", sync->home,
                            error->text);
    }
    manifest_await_clock(&sync->snapshot);
    if (sync->update && sync->is_private && file_sync_track(sync, error) < 0)
        return -1;
    sync->has_snapshot = true;
    return 0;
}

bool file_sync_is_gathered(const struct file_sync *sync)
{
    return sync->options.mode == SYNC_ON && sync->is_private &&
           sync->slot->index != 0 &&
           (sync->options.has_steps ||
            !transfer_is_separate(sync->slot->transfer));
}

bool file_sync_rejoins(const struct file_sync *sync)
{
    const struct transfer *transfer = sync->slot->transfer;

    return file_sync_is_gathered(sync) && transfer_is_whole_job(transfer) &&
           !transfer_has_own_checkpoint(transfer);
}

static void probe_cb(void *arg)
{
    struct probe *probe = arg;

    probe->is_found = access(probe->marker, F_OK) == 0;
}

static void probed_cb(void *arg)
{
    struct probe *probe = arg;

    probe->sync->is_private = !probe->is_found;
    rpc_reply_combined(probe->sync->rpc, probe->id, probe->sync->is_private);
    free(probe->marker);
    free(probe);
}

/* The request holds slot 0's directory and the name of a new file in it.  If
 * slot 0 could not make one, only the paths can be compared. */
static int probe_request_cb(struct rpc_id id, struct reader *request, void *arg)
{
    struct file_sync *sync = arg;
    const char *home = reader_string(request, PATH_MAX);
    const char *name = reader_string(request, NAME_MAX);

    if (!reader_finished(request))
        return -1;
    struct probe *probe = xcalloc(1, sizeof(*probe));
    *probe = (struct probe){sync, id, path_resolve(sync->home, name),
                            strcmp(home, sync->home) == 0};
    if (name[0])
        worker_submit(sync->reader, probe_cb, probed_cb, probe);
    else
        probed_cb(probe);
    return 0;
}

static int receive_cb(struct message *message, void *arg)
{
    const struct file_sync *sync = arg;

    switch (message->kind) {
    case FILES_SCATTER:
    case FILES_SCATTER_CHUNK:
    case FILES_WRITTEN:
        return scatter_receive(sync->scatter, message);
    case FILES_COPY:
    case FILES_COPIED:
        return host_copy_receive(sync->host_copy, message);
    case FILES_UPDATE:
    case FILES_UPDATE_CHUNK:
    case FILES_UPDATED:
        return update_receive(sync->update, message);
    default:
        return gather_receive(sync->gather, message);
    }
}

struct file_sync *file_sync_create(struct event_base *loop, struct mesh *mesh,
                                   struct rpc *rpc, const struct slot *slot)
{
    struct file_sync *sync = xcalloc(1, sizeof(*sync));

    *sync = (struct file_sync){
        .loop = loop, .mesh = mesh, .rpc = rpc, .slot = slot};
    sync->gather = gather_create(sync);
    sync->scatter = scatter_create(sync);
    if (slot->index == 0) {
        sync->is_lost = xcalloc((size_t)slot->count, sizeof(bool));
        sync->stage = stage_create(sync);
    }
    return sync;
}

/* A probe may yet find that a slot shares slot 0's directory. */
static void file_sync_prepare_steps(struct file_sync *sync)
{
    const struct slot *slot = sync->slot;

    sync->update = update_create(sync);
    sync->is_peer = xcalloc((size_t)slot->count, sizeof(bool));
    for (int other = 0; other < slot->count; other++)
        sync->is_peer[other] = (other == 0) != (slot->index == 0);
    if (slot->index == 0)
        sync->steps = step_sync_create(sync);
}

int file_sync_configure(struct file_sync *sync,
                        const struct sync_options *options, double peer_timeout,
                        struct error *error)
{
    const struct slot *slot = sync->slot;

    if (sync->is_configured)
        return 0;
    sync->is_configured = true;
    sync->options.mode = options->mode;
    sync->options.has_steps = options->has_steps;
    sync->options.is_restart = options->is_restart;
    strv_extend(&sync->options.excludes, options->excludes.items);
    strv_extend(&sync->options.broadcasts, options->broadcasts.items);
    sync->stall_seconds = STALL_PEER_TIMEOUTS * peer_timeout;
    if (options->mode != SYNC_ON && options->broadcasts.count == 0)
        return 0;
    sync->home = getcwd(NULL, 0);
    if (!sync->home)
        return error_set_errno(error, "cannot find the working directory");
    sync->is_in_scratch = transfer_contains(slot->transfer, sync->home);
    sync->is_private =
        slot->count > 1 && (sync->is_in_scratch ||
                            (slot->is_simulated && options->mode == SYNC_ON));
    sync->writer = worker_create(sync->loop, error);
    sync->reader = sync->writer ? worker_create(sync->loop, error) : NULL;
    if (!sync->reader)
        return -1;
    sync->host_copy = host_copy_create(sync);
    if (options->has_steps && options->mode == SYNC_ON)
        file_sync_prepare_steps(sync);
    mesh_subscribe(sync->mesh, CHANNEL_FILES, receive_cb, sync);
    rpc_register(sync->rpc, RPC_DIRECTORY_PROBE, probe_request_cb, sync);
    return 0;
}

void file_sync_note_loss(struct file_sync *sync, const bool *is_lost)
{
    for (int slot = 0; slot < sync->slot->count; slot++)
        sync->is_lost[slot] |= is_lost[slot];
    gather_note_loss(sync->gather);
    scatter_note_loss(sync->scatter);
    update_note_loss(sync->update);
}

bool file_sync_close(struct file_sync *sync)
{
    if (!sync)
        return true;
    mesh_subscribe(sync->mesh, CHANNEL_FILES, NULL, NULL);
    rpc_register(sync->rpc, RPC_DIRECTORY_PROBE, NULL, NULL);
    if (sync->stage)
        file_sync_cancel(sync);
    gather_cancel(sync->gather);
    scatter_cancel(sync->scatter);
    host_copy_cancel(sync->host_copy);
    update_cancel(sync->update);
    return worker_destroy(sync->writer, WORKER_EXIT_SECONDS) &&
           worker_destroy(sync->reader, WORKER_EXIT_SECONDS);
}

/* SYNC is NULL if nothing is known of what the ranks have done. */
static bool broadcast_is_output(const struct file_sync *sync, const char *path,
                                const struct stat *info)
{
    return sync && !sync_options_exclude(&sync->options, path) &&
           (strv_contains(&sync->changed_inputs, path) ||
            !manifest_find_unchanged(file_sync_origin(sync), path, info));
}

/* Without a list of outputs, HTCondor would take these for new files, and write
 * them over the originals. */
static void broadcasts_remove(const struct sync_options *options,
                              const struct file_sync *sync)
{
    for (size_t i = 0; i < options->broadcasts.count; i++) {
        const char *path = broadcast_destination(options->broadcasts.items[i]);
        struct stat info;

        if (!strchr(path, '/') && lstat(path, &info) == 0 &&
            !broadcast_is_output(sync, path, &info))
            unlink(path);
    }
}

/* If HTCondor waits for every slot, it can still return the files that have not
 * reached slot 0.  Otherwise it might cut them short.  With a script or after a
 * restart, it never may, as they include old copies of slot 0's.  After a
 * checkpoint it opens the same stdout and stderr files again, so those get no
 * stand-ins. */
void file_sync_finish(const struct file_sync *sync, const struct slot *slot,
                      const struct sync_options *options, bool is_checkpoint)
{
    const struct transfer *transfer = slot->transfer;
    bool has_snapshot =
        sync && ((sync->has_snapshot && sync->is_in_scratch) ||
                 (sync->has_origin && transfer_is_whole_job(transfer)));

    if (sync && sync->is_configured)
        options = &sync->options;
    if ((has_snapshot || transfer_is_whole_job(transfer)) &&
        !transfer_list(transfer, is_checkpoint))
        broadcasts_remove(options, has_snapshot ? sync : NULL);
    if (has_snapshot && slot->index == 0 && !is_checkpoint &&
        transfer_has_outbox(transfer))
        outbox_fill(sync);
    if (is_checkpoint)
        transfer_mark_streams(transfer);
    else
        transfer_settle_streams(transfer);
    if (is_checkpoint && slot->gang)
        transfer_mark_checkpoint(transfer);
    if (!is_checkpoint)
        transfer_settle_gang(transfer, sync && sync->is_configured);
    if (options->mode != SYNC_ON || !transfer_is_whole_job(transfer))
        return;
    if (slot->index != 0 && !is_checkpoint &&
        (options->has_steps ||
         (!transfer_is_separate(transfer) &&
          ((sync && sync->is_delivered) || options->is_restart ||
           !transfer_waits_for_all(transfer)))))
        free(transfer_withdraw(transfer, true));
    transfer_fill_missing(transfer);
}

void file_sync_destroy(struct file_sync *sync)
{
    if (!sync)
        return;
    stage_destroy(sync->stage);
    gather_destroy(sync->gather);
    scatter_destroy(sync->scatter);
    host_copy_destroy(sync->host_copy);
    update_destroy(sync->update);
    step_sync_destroy(sync->steps);
    tracker_destroy(sync->tracker);
    free(sync->is_peer);
    manifest_release(&sync->snapshot);
    manifest_release(&sync->origin);
    manifest_release(&sync->base);
    manifest_release(&sync->leftovers);
    strv_release(&sync->changed_inputs);
    sync_options_release(&sync->options);
    free(sync->is_lost);
    free(sync->home);
    free(sync);
}
