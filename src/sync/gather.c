/* Moves every slot's new and changed files to slot 0.  All slots list their
 * changes at once, and slot 0 then takes them from one slot at a time.  That
 * order gives a contested name to the lowest slot, and bounds slot 0's memory.
 */
#include "sync/sync_private.h"

#include <stdlib.h>

enum offer { OFFER_AWAITED, OFFER_NOTHING, OFFER_CHANGES };

struct gather {
    struct file_sync *sync;

    /* The sending end. */
    bool is_requested;
    bool is_cancelled;
    struct archiver *archiver; /* from the worker, if there are changes */
    struct sender *sender;

    /* The receiving end, in slot 0. */
    struct merge *merge; /* NULL unless a gather is under way */
    enum offer *offers;  /* by slot */
    int slot;            /* whose turn it is */
    struct receiver *receiver;
};

struct gather *gather_create(struct file_sync *sync)
{
    struct gather *gather = xcalloc(1, sizeof(*gather));

    gather->sync = sync;
    return gather;
}

void gather_destroy(struct gather *gather)
{
    archiver_destroy(gather->archiver);
    free(gather->offers);
    free(gather);
}

void gather_cancel(struct gather *gather)
{
    gather->is_cancelled = true;
    gather->merge = NULL;
    sender_destroy(gather->sender);
    gather->sender = NULL;
    receiver_destroy(gather->receiver);
    gather->receiver = NULL;
}

/* If this launcher were killed while it sends, HTCondor would start to return
 * its files, and might cut them short.  They are therefore first put out of its
 * sight. */
static void scan_cb(void *arg)
{
    struct gather *gather = arg;
    const struct file_sync *sync = gather->sync;
    const struct transfer *transfer = sync->slot->transfer;
    struct file_errors errors = {0};
    struct manifest changes = {0};

    file_sync_scan_changes(sync, &changes, &errors);
    if (changes.count > 0 || errors.count > 0) {
        char *moved = transfer_is_whole_job(transfer) && !sync->is_checkpoint &&
                              !transfer_waits_for_all(transfer)
                          ? transfer_withdraw(transfer, false)
                          : NULL;

        gather->archiver =
            archiver_create(file_source_create_local(moved ? moved : sync->home,
                                                     sync->home, LINKS_KEEP),
                            &changes, &errors);
        free(moved);
    }
    manifest_release(&changes);
}

static void chunk_read_cb(struct message *chunk, bool is_last, void *arg)
{
    mesh_send(((struct gather *)arg)->sync->mesh, 0, chunk);
}

static void scanned_cb(void *arg)
{
    struct gather *gather = arg;
    struct file_sync *sync = gather->sync;

    if (gather->is_cancelled)
        return;
    if (gather->archiver)
        gather->sender =
            sender_create(sync->reader, gather->archiver, FILES_GATHER_CHUNK,
                          chunk_read_cb, gather);
    gather->archiver = NULL;
    sync->is_delivered = !gather->sender;
    mesh_send(
        sync->mesh, 0,
        files_message_create(FILES_OFFER, LANE_URGENT, !sync->is_delivered));
}

/* A slot that has stopped before its snapshot has started no rank. */
static int gather_on_request(struct gather *gather, bool is_checkpoint)
{
    struct file_sync *sync = gather->sync;

    if (gather->is_requested)
        return -1;
    gather->is_requested = true;
    sync->is_checkpoint = is_checkpoint;
    if (file_sync_is_gathered(sync) && sync->has_snapshot)
        worker_submit(sync->reader, scan_cb, scanned_cb, gather);
    else
        scanned_cb(gather);
    return 0;
}

static void gather_send(const struct gather *gather, enum files_kind kind,
                        int number)
{
    mesh_send(gather->sync->mesh, gather->slot,
              files_message_create(kind, LANE_URGENT, number));
}

static void gather_next_slot(struct gather *gather)
{
    receiver_destroy(gather->receiver);
    gather->receiver = NULL;
    gather->slot++;
}

static void gather_advance(struct gather *gather);

static void chunk_written_cb(const struct receipt *receipt, void *arg)
{
    struct gather *gather = arg;
    struct stage *stage = gather->sync->stage;

    stage_note_progress(stage);
    if (!receipt->is_last) {
        gather_send(gather, FILES_CREDIT, 1);
        return;
    }
    if (receipt->sender_error.status)
        stage_note_error(stage, gather->slot, &receipt->sender_error);
    if (receipt->error.status)
        stage_note_error(stage, 0, &receipt->error);
    /* HTCondor would fail on a file that the slot could not read, and run the
     * job again without end. */
    if (!receipt->error.status)
        gather_send(gather, FILES_DELIVERED, 0);
    gather_next_slot(gather);
    gather_advance(gather);
}

/* Go on to the first slot that has yet to offer or to deliver its changes. */
static void gather_advance(struct gather *gather)
{
    const struct file_sync *sync = gather->sync;

    for (; gather->slot < sync->slot->count; gather_next_slot(gather)) {
        enum offer offer = gather->offers[gather->slot];

        if (offer == OFFER_NOTHING)
            continue;
        if (sync->is_lost[gather->slot]) {
            stage_note_loss(sync->stage, gather->slot);
            continue;
        }
        if (offer == OFFER_CHANGES && !gather->receiver) {
            gather->receiver =
                receiver_create(sync->writer, sync->home, gather->merge,
                                gather->slot, chunk_written_cb, gather);
            gather_send(gather, FILES_CREDIT, STREAM_WINDOW);
        }
        return;
    }
    gather->merge = NULL;
    stage_note_done(sync->stage);
}

void gather_start(struct gather *gather, struct merge *merge)
{
    const struct file_sync *sync = gather->sync;

    gather->merge = merge;
    gather->offers = xcalloc((size_t)sync->slot->count, sizeof(enum offer));
    mesh_send(
        sync->mesh, MESSAGE_TO_ALL,
        files_message_create(FILES_GATHER, LANE_BULK, sync->is_checkpoint));
}

void gather_note_loss(struct gather *gather)
{
    if (gather->merge)
        gather_advance(gather);
}

/* A message may still arrive for a gather that has been cancelled. */
int gather_receive(struct gather *gather, struct message *message)
{
    struct reader reader = message_reader(message);

    if (message->kind == FILES_GATHER_CHUNK)
        return gather->receiver && message->from == gather->slot
                   ? receiver_put(gather->receiver, message)
                   : 0;
    int number = reader_int(&reader, 0, STREAM_WINDOW);
    if (!reader_finished(&reader))
        return -1;
    switch (message->kind) {
    case FILES_GATHER:
        return gather_on_request(gather, number);
    case FILES_CREDIT:
        if (gather->sender)
            sender_add_credit(gather->sender, number);
        return 0;
    case FILES_DELIVERED:
        gather->sync->is_delivered = true;
        return 0;
    case FILES_OFFER:
        if (gather->merge) {
            gather->offers[message->from] =
                number ? OFFER_CHANGES : OFFER_NOTHING;
            gather_advance(gather);
        }
        return 0;
    default:
        return -1;
    }
}
