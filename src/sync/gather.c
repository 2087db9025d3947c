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
    enum gather_kind kind;
    bool is_scanning;
    bool has_ended; /* the last gather has been requested */
    bool is_cancelled;
    struct archiver *archiver; /* from the worker, if there are changes */
    struct sender *sender;

    /* The receiving end, in slot 0. */
    struct merge *merge; /* NULL unless a gather is under way */
    bool is_for_step;
    enum offer *offers; /* by slot */
    int slot;           /* whose turn it is */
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

/* A file that another step is still writing waits for that step's end.  A file
 * that fails to arrive fails the step, and is not sent again until it changes.
 */
void gather_list_changes(const struct file_sync *sync, bool is_last,
                         struct manifest *changes, struct file_errors *errors)
{
    struct tracker *tracker = sync->tracker;
    struct strv open_files = {0};

    if (!tracker) {
        file_sync_scan_changes(sync, &sync->snapshot, changes, errors);
        return;
    }
    tracker_refresh(tracker, is_last, errors);
    tracker_list_changes(tracker, (int[]){0}, 1, changes);
    if (!is_last)
        tracker_take_open_files(tracker, changes, &open_files);
    tracker_note_sent(tracker, 0, &open_files);
    strv_release(&open_files);
}

/* If this launcher were killed while it sends, HTCondor would start to return
 * its files, and might cut them short.  They are therefore first put out of its
 * sight, unless the loss of a slot may yet lead to a restart. */
static void scan_cb(void *arg)
{
    struct gather *gather = arg;
    const struct file_sync *sync = gather->sync;
    const struct transfer *transfer = sync->slot->transfer;
    struct file_errors errors = {0};
    struct manifest changes = {0};

    if (gather->kind == GATHER_LEFTOVERS)
        manifest_copy(&changes, &sync->leftovers);
    else
        gather_list_changes(sync, gather->has_ended, &changes, &errors);
    if (changes.count > 0 || errors.count > 0) {
        char *moved = transfer_is_whole_job(transfer) &&
                              gather->kind == GATHER_AT_END &&
                              !slot_can_return(sync->slot) &&
                              !transfer_waits_for_all(transfer)
                          ? transfer_withdraw(transfer, false)
                          : NULL;

        gather->archiver =
            archiver_create(file_source_create_local(moved ? moved : sync->home,
                                                     sync->home, LINKS_KEEP),
                            &changes, &errors);
        if (gather->kind == GATHER_AFTER_STEP)
            archiver_allow_changes(gather->archiver);
        free(moved);
    }
    manifest_release(&changes);
}

static void chunk_read_cb(struct message *chunk, bool is_last, void *arg)
{
    struct gather *gather = arg;

    mesh_send(gather->sync->mesh, 0, chunk);
    if (is_last) {
        sender_destroy(gather->sender);
        gather->sender = NULL;
    }
}

static void scanned_cb(void *arg)
{
    struct gather *gather = arg;
    struct file_sync *sync = gather->sync;

    gather->is_scanning = false;
    if (gather->is_cancelled)
        return;
    if (gather->archiver)
        gather->sender =
            sender_create(sync->reader, gather->archiver, FILES_GATHER_CHUNK,
                          chunk_read_cb, gather);
    gather->archiver = NULL;
    sync->is_delivered = gather->has_ended && !gather->sender;
    struct message *offer =
        files_message_create(FILES_OFFER, LANE_URGENT, gather->sender != NULL);
    /* After a step, only the step's slots are asked. */
    if (gather->kind == GATHER_AFTER_STEP)
        mesh_send(sync->mesh, 0, offer);
    else
        mesh_reply(sync->mesh, (int)gather->kind, offer);
}

/* A slot that has stopped before its snapshot has started no rank. */
static int gather_on_request(struct gather *gather, enum gather_kind kind)
{
    struct file_sync *sync = gather->sync;

    if (gather->has_ended || gather->is_scanning || gather->sender)
        return -1;
    gather->kind = kind;
    gather->is_scanning = true;
    gather->has_ended = kind != GATHER_AFTER_STEP && kind != GATHER_LEFTOVERS;
    sync->is_checkpoint = kind == GATHER_AT_CHECKPOINT;
    if (sync->update)
        update_stop_receiving(sync->update);
    if (file_sync_is_gathered(sync) &&
        (sync->has_snapshot || kind == GATHER_LEFTOVERS))
        worker_submit(sync->tracker ? sync->writer : sync->reader, scan_cb,
                      scanned_cb, gather);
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
    if (!receipt->error.status && !gather->is_for_step)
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

static void gather_request(const struct gather *gather, int to,
                           enum gather_kind kind)
{
    mesh_send(gather->sync->mesh, to,
              files_message_create(FILES_GATHER, LANE_BULK, (int)kind));
}

void gather_start(struct gather *gather, enum gather_kind kind,
                  struct merge *merge, const bool *slots)
{
    const struct file_sync *sync = gather->sync;

    gather->merge = merge;
    gather->is_for_step = slots != NULL;
    gather->slot = 0;
    free(gather->offers);
    gather->offers = xcalloc((size_t)sync->slot->count, sizeof(enum offer));
    if (!slots) {
        gather_request(gather, MESSAGE_TO_ALL, kind);
        return;
    }
    for (int slot = 0; slot < sync->slot->count; slot++) {
        if (slots[slot] && sync->is_peer[slot])
            gather_request(gather, slot, kind);
        else
            gather->offers[slot] = OFFER_NOTHING;
    }
    gather_advance(gather);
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
        return number > GATHER_AFTER_STEP
                   ? -1
                   : gather_on_request(gather, (enum gather_kind)number);
    case FILES_CREDIT:
        if (gather->sender)
            sender_add_credit(gather->sender, number);
        return 0;
    case FILES_DELIVERED:
        gather->sync->is_delivered = gather->has_ended;
        manifest_release(&gather->sync->leftovers);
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
