/* Moves files from slot 0 to every slot that has a directory of its own.  Each
 * chunk is broadcast down the mesh's tree once, and slot 0 reads the next when
 * the slowest slot has written an earlier one. */
#include "sync/sync_private.h"

#include <stdlib.h>

#include "base/text.h"

struct scatter {
    struct file_sync *sync;

    /* The sending end, in slot 0. */
    struct sender *sender; /* NULL unless a scatter is under way */
    int to;
    int slot_count; /* that the chunks go to */
    long sent_count;
    long finished_count;        /* chunks that every slot has written */
    long *written_counts;       /* by slot */
    int replies[STREAM_WINDOW]; /* by chunk, modulo the window */
    bool has_sent_last;

    /* The receiving end.  These are NULL in a slot that only forwards. */
    enum scatter_kind kind;
    struct merge *merge;
    struct receiver *receiver;
};

/* A merge on its way to the writer, which may still be using it. */
struct closing {
    struct file_sync *sync;
    struct merge *merge;
};

struct scatter *scatter_create(struct file_sync *sync)
{
    struct scatter *scatter = xcalloc(1, sizeof(*scatter));

    scatter->sync = sync;
    return scatter;
}

void scatter_destroy(struct scatter *scatter)
{
    free(scatter->written_counts);
    free(scatter);
}

void scatter_close_merge(struct file_sync *sync, struct merge *merge)
{
    if (merge)
        strv_extend(&sync->changed_inputs, merge_conflicts(merge)->items);
    merge_destroy(merge);
}

static void close_merge_cb(void *arg)
{
    const struct closing *closing = arg;

    scatter_close_merge(closing->sync, closing->merge);
}

static void scatter_stop_receiving(struct scatter *scatter)
{
    receiver_destroy(scatter->receiver);
    if (scatter->merge) {
        struct closing *closing = xcalloc(1, sizeof(*closing));

        *closing = (struct closing){scatter->sync, scatter->merge};
        worker_submit(scatter->sync->writer, close_merge_cb, free, closing);
    }
    scatter->receiver = NULL;
    scatter->merge = NULL;
}

void scatter_cancel(struct scatter *scatter)
{
    sender_destroy(scatter->sender);
    scatter->sender = NULL;
    scatter_stop_receiving(scatter);
}

static void scatter_reply(const struct scatter *scatter, bool is_senders,
                          const struct error *error)
{
    mesh_send(scatter->sync->mesh, 0,
              files_report_create(FILES_WRITTEN, is_senders, error));
}

/* An input does not replace one of the user's files in slot 0.  After a
 * checkpoint or a restart, though, a different file is the ranks' newer version
 * of it. */
static struct error scatter_check_conflicts(const struct scatter *scatter)
{
    const struct strv *conflicts = merge_conflicts(scatter->merge);
    struct error error = {0};

    if (conflicts->count == 0 || scatter->kind == SCATTER_CHANGES ||
        scatter->sync->slot->checkpoint_status ||
        scatter->sync->options.is_restart)
        return error;
    char *name = text_printable(conflicts->items[0]);
    error_set(&error, "--broadcast would replace a different file '%.300s'",
              name);
    error_set_hint(&error, "remove or rename one of the two");
    free(name);
    return error;
}

static void chunk_written_cb(const struct receipt *receipt, void *arg)
{
    struct scatter *scatter = arg;
    bool is_senders = receipt->sender_error.status != 0;
    struct error error = is_senders ? receipt->sender_error : receipt->error;

    if (receipt->is_last && !error.status)
        error = scatter_check_conflicts(scatter);
    scatter_reply(scatter, is_senders, &error);
    if (receipt->is_last)
        scatter_stop_receiving(scatter);
}

/* A slot whose files are not gathered has the only copy of them. */
struct merge *scatter_create_merge(struct file_sync *sync,
                                   enum scatter_kind kind)
{
    const struct slot *slot = sync->slot;
    bool keeps_old = kind == SCATTER_CHANGES || slot->index == 0 ||
                     slot->checkpoint_status ||
                     (kind == SCATTER_INPUTS && sync->options.is_restart);

    if (kind == SCATTER_RESTORE)
        return merge_create(file_sync_is_gathered(sync) ? MERGE_REPLACE
                                                        : MERGE_KEEP_OLD,
                            sync->home, &sync->origin);
    return merge_create(keeps_old ? MERGE_KEEP_OLD : MERGE_REPLACE, sync->home,
                        kind == SCATTER_CHANGES ? &sync->snapshot : NULL);
}

static void scatter_on_begin(struct scatter *scatter, enum scatter_kind kind)
{
    struct file_sync *sync = scatter->sync;

    scatter_stop_receiving(scatter);
    if (sync->slot->index == 0 ? kind != SCATTER_INPUTS : !sync->is_private)
        return;
    scatter->kind = kind;
    if (kind == SCATTER_RESTORE)
        worker_submit(sync->writer, file_sync_reset_cb, NULL, sync);
    scatter->merge = scatter_create_merge(sync, kind);
    scatter->receiver = receiver_create(
        sync->writer, sync->home, scatter->merge, 0, chunk_written_cb, scatter);
}

static void chunk_read_cb(struct message *chunk, bool is_last, void *arg)
{
    struct scatter *scatter = arg;

    scatter->replies[scatter->sent_count++ % STREAM_WINDOW] = 0;
    scatter->has_sent_last = is_last;
    mesh_send(scatter->sync->mesh, scatter->to, chunk);
}

static void scatter_finish(struct scatter *scatter)
{
    sender_destroy(scatter->sender);
    scatter->sender = NULL;
    stage_note_done(scatter->sync->stage);
}

static int scatter_on_written(struct scatter *scatter,
                              const struct message *message)
{
    struct stage *stage = scatter->sync->stage;
    int slot = message->from;
    bool is_senders = false;
    struct error error;

    if (!scatter->sender)
        return 0;
    if (files_report_unpack(message, &is_senders, &error) < 0 ||
        scatter->written_counts[slot] == scatter->sent_count)
        return -1;
    if (error.status)
        stage_note_error(stage, is_senders ? 0 : slot, &error);
    if (++scatter->replies[scatter->written_counts[slot]++ % STREAM_WINDOW] <
        scatter->slot_count)
        return 0;
    stage_note_progress(stage);
    if (++scatter->finished_count == scatter->sent_count &&
        scatter->has_sent_last)
        scatter_finish(scatter);
    else
        sender_add_credit(scatter->sender, 1);
    return 0;
}

void scatter_start(struct scatter *scatter, enum scatter_kind kind, int to,
                   struct archiver *archiver)
{
    const struct file_sync *sync = scatter->sync;

    scatter->to = to;
    scatter->slot_count = 0;
    for (int slot = 0; slot < sync->slot->count; slot++)
        scatter->slot_count += to == MESSAGE_TO_ALL ||
                               mesh_first_on_host(sync->mesh, slot) == slot;
    free(scatter->written_counts);
    scatter->written_counts = xcalloc((size_t)sync->slot->count, sizeof(long));
    scatter->sent_count = 0;
    scatter->finished_count = 0;
    scatter->has_sent_last = false;
    scatter->sender = sender_create(sync->reader, archiver, FILES_SCATTER_CHUNK,
                                    chunk_read_cb, scatter);
    mesh_send(sync->mesh, to,
              files_message_create(FILES_SCATTER, LANE_FILES, (int)kind));
    sender_add_credit(scatter->sender, STREAM_WINDOW);
    scatter_note_loss(scatter);
}

void scatter_note_loss(struct scatter *scatter)
{
    const struct file_sync *sync = scatter->sync;

    for (int slot = 0; slot < sync->slot->count && scatter->sender; slot++) {
        if (sync->is_lost[slot]) {
            stage_note_loss(sync->stage, slot);
            scatter_finish(scatter);
        }
    }
}

int scatter_receive(struct scatter *scatter, struct message *message)
{
    struct reader reader = message_reader(message);

    if (message->kind == FILES_WRITTEN)
        return scatter_on_written(scatter, message);
    if (message->kind == FILES_SCATTER_CHUNK && scatter->receiver)
        return receiver_put(scatter->receiver, message);
    if (message->kind == FILES_SCATTER_CHUNK) {
        scatter_reply(scatter, false, &(struct error){0});
        return 0;
    }
    int kind = reader_int(&reader, SCATTER_OWN_FILES, SCATTER_RESTORE);
    if (!reader_finished(&reader))
        return -1;
    scatter_on_begin(scatter, (enum scatter_kind)kind);
    return 0;
}
