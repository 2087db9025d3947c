/* Lets a broadcast be sent only to the first slot of each host.  The host's
 * other slots then copy it from that slot's directory, which costs less than
 * receiving it, and which they can all do at once.  Slot 0 first asks whether
 * they can read that directory, as slots of other users or containers cannot.
 */
#include "sync/sync_private.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"

/* A slot reports its progress after so many chunks, or one copy by the kernel.
 */
enum { CHUNKS_IN_A_TURN = 64 };

struct host_copy {
    struct file_sync *sync;
    bool is_cancelled;
    int awaited_count; /* in slot 0: the slots that are still copying */

    /* These belong to the writer while it has work. */
    struct rpc_id probe;
    char *source; /* the first slot's directory, or NULL to copy nothing */
    char *source_identity;
    bool is_readable;
    size_t path_count; /* of the broadcast paths that have been begun */
    struct archiver *archiver;
    const struct file_source *files; /* the archiver's */
    struct merge *merge;
    struct extractor *extractor;
    struct error error;
    bool is_done;
};

/* A request for the identity of this slot's directory. */
struct identity_request {
    const struct file_sync *sync;
    struct rpc_id id;
    char *identity;
};

/* Return a text that is equal only for the same directory of the same host, or
 * NULL if PATH cannot be read.  The caller frees it.  This blocks. */
static char *directory_identify(const char *path)
{
    struct utsname names;
    struct stat info;

    if (uname(&names) < 0 || stat(path, &info) < 0 ||
        access(path, R_OK | X_OK) < 0)
        return NULL;
    return xasprintf("%s %ju %ju", names.nodename, (uintmax_t)info.st_dev,
                     (uintmax_t)info.st_ino);
}

static bool directory_has_identity(const char *path, const char *expected)
{
    char *identity = directory_identify(path);
    bool is_equal = identity && strcmp(identity, expected) == 0;

    free(identity);
    return is_equal;
}

static void identify_cb(void *arg)
{
    struct identity_request *request = arg;

    request->identity = directory_identify(request->sync->home);
}

static void identified_cb(void *arg)
{
    struct identity_request *request = arg;
    struct buf reply = {0};

    buf_pack_string(&reply, request->sync->home);
    buf_pack_string(&reply, request->identity ? request->identity : "");
    rpc_reply(request->sync->rpc, request->id, 0, &reply);
    buf_release(&reply);
    free(request->identity);
    free(request);
}

static int identity_request_cb(struct rpc_id id, struct reader *body, void *arg)
{
    const struct host_copy *copy = arg;
    struct identity_request *request = xcalloc(1, sizeof(*request));

    *request = (struct identity_request){.sync = copy->sync, .id = id};
    worker_submit(copy->sync->writer, identify_cb, identified_cb, request);
    return 0;
}

static void probe_cb(void *arg)
{
    struct host_copy *copy = arg;

    copy->is_readable =
        directory_has_identity(copy->source, copy->source_identity);
    if (directory_has_identity(copy->sync->home, copy->source_identity)) {
        free(copy->source);
        copy->source = NULL;
    }
}

static void probed_cb(void *arg)
{
    const struct host_copy *copy = arg;

    rpc_reply_combined(copy->sync->rpc, copy->probe, !copy->is_readable);
}

static void identity_reply_cb(int status, struct reader *reply, void *arg)
{
    struct host_copy *copy = arg;

    if (copy->is_cancelled)
        return;
    copy->source = xstrdup(reader_string(reply, PATH_MAX));
    copy->source_identity = xstrdup(reader_string(reply, PATH_MAX));
    worker_submit(copy->sync->writer, probe_cb, probed_cb, copy);
}

/* The reply's status is 0 if this slot need not be sent a broadcast. */
static int probe_request_cb(struct rpc_id id, struct reader *body, void *arg)
{
    struct host_copy *copy = arg;
    const struct file_sync *sync = copy->sync;
    int first = mesh_first_on_host(sync->mesh, sync->slot->index);

    copy->probe = id;
    if (first == sync->slot->index || !sync->is_private)
        rpc_reply_combined(sync->rpc, id, 0);
    else
        rpc_call(sync->rpc, first, RPC_DIRECTORY_IDENTITY, NULL,
                 identity_reply_cb, copy);
    return 0;
}

static void host_copy_begin_path(struct host_copy *copy)
{
    struct file_sync *sync = copy->sync;
    const struct manifest_query query = {
        .source =
            file_source_create_local(copy->source, copy->source, LINKS_FOLLOW),
        .path = broadcast_destination(
            sync->options.broadcasts.items[copy->path_count++]),
        .entries_max = MANIFEST_ENTRIES_MAX};
    struct manifest manifest = {0};
    struct file_errors errors = {0};

    manifest_scan(&manifest, &query, &errors);
    copy->files = query.source;
    copy->archiver = archiver_create(query.source, &manifest, &errors);
    copy->merge = scatter_create_merge(sync, SCATTER_INPUTS);
    copy->extractor = extractor_create(sync->home, copy->merge, 0);
}

static void host_copy_release_path(struct host_copy *copy)
{
    extractor_destroy(copy->extractor);
    scatter_close_merge(copy->sync, copy->merge);
    archiver_destroy(copy->archiver);
    copy->extractor = NULL;
    copy->merge = NULL;
    copy->archiver = NULL;
}

static void host_copy_chunk(struct host_copy *copy, struct buf *chunk)
{
    chunk->length = 0;
    bool is_last = archiver_write(copy->archiver, chunk);
    struct reader reader = reader_of(chunk->data, chunk->length);

    extractor_read(copy->extractor, &reader);
    if (!is_last)
        return;
    copy->error = extractor_sender_error(copy->extractor);
    if (!copy->error.status)
        copy->error = extractor_error(copy->extractor);
    host_copy_release_path(copy);
}

/* After a checkpoint, the merge compares files by their checksums. */
static bool host_copy_in_kernel(const struct host_copy *copy)
{
    return copy->archiver && !copy->sync->slot->checkpoint_status &&
           extractor_copy(copy->extractor, file_source_local_fd(copy->files));
}

static void turn_cb(void *arg)
{
    struct host_copy *copy = arg;
    struct buf chunk = {0};

    for (int i = 0; i < CHUNKS_IN_A_TURN && !copy->is_done; i++) {
        if (host_copy_in_kernel(copy))
            break;
        if (copy->archiver)
            host_copy_chunk(copy, &chunk);
        else if (copy->source && !copy->error.status &&
                 copy->path_count < copy->sync->options.broadcasts.count)
            host_copy_begin_path(copy);
        else
            copy->is_done = true;
    }
    buf_release(&chunk);
}

static void turn_done_cb(void *arg)
{
    struct host_copy *copy = arg;

    if (copy->is_cancelled)
        return;
    mesh_send(copy->sync->mesh, 0,
              files_report_create(FILES_COPIED, copy->is_done, &copy->error));
    if (!copy->is_done)
        worker_submit(copy->sync->writer, turn_cb, turn_done_cb, copy);
}

void host_copy_start(struct host_copy *copy)
{
    copy->awaited_count = copy->sync->slot->count;
    mesh_send(copy->sync->mesh, MESSAGE_TO_ALL,
              files_message_create(FILES_COPY, LANE_BULK, 0));
}

int host_copy_receive(struct host_copy *copy, struct message *message)
{
    struct stage *stage = copy->sync->stage;
    struct error error;
    bool is_done = false;

    if (message->kind == FILES_COPY) {
        worker_submit(copy->sync->writer, turn_cb, turn_done_cb, copy);
        return 0;
    }
    if (!copy->awaited_count ||
        files_report_unpack(message, &is_done, &error) < 0)
        return -1;
    if (is_done && error.status)
        stage_note_error(stage, message->from, &error);
    stage_note_progress(stage);
    if (is_done && --copy->awaited_count == 0)
        stage_note_done(stage);
    return 0;
}

struct host_copy *host_copy_create(struct file_sync *sync)
{
    struct host_copy *copy = xcalloc(1, sizeof(*copy));

    copy->sync = sync;
    rpc_register(sync->rpc, RPC_DIRECTORY_IDENTITY, identity_request_cb, copy);
    rpc_register(sync->rpc, RPC_HOST_COPY_PROBE, probe_request_cb, copy);
    return copy;
}

void host_copy_cancel(struct host_copy *copy)
{
    if (!copy)
        return;
    copy->is_cancelled = true;
    rpc_register(copy->sync->rpc, RPC_DIRECTORY_IDENTITY, NULL, NULL);
    rpc_register(copy->sync->rpc, RPC_HOST_COPY_PROBE, NULL, NULL);
    rpc_cancel(copy->sync->rpc, copy);
}

void host_copy_destroy(struct host_copy *copy)
{
    if (!copy)
        return;
    host_copy_release_path(copy);
    free(copy->source);
    free(copy->source_identity);
    free(copy);
}
