/* Gives slots what they lack of slot 0's directory, in a job with a script.
 *
 * Each of a few slots gets an archive of its own.  Many slots share one, which
 * is broadcast, and each is first told which of its entries to skip.  A slot
 * keeps the files that it has changed itself, and names them in its last reply.
 */
#include "sync/sync_private.h"

#include <stdlib.h>

/* Slot 0 has at most so many links, so a broadcast saves nothing for fewer
 * slots.  Those share the memory of one window. */
enum { SEPARATE_ARCHIVES_MAX = 8 };

/* One archive on its way. */
struct delivery {
    struct update *update;
    int to; /* a slot, or MESSAGE_TO_ALL */
    int slot_count;
    struct archiver *archiver; /* until the sender takes it over */
    struct sender *sender;
    long sent_count;
    long finished_count;        /* chunks that every slot has written */
    int replies[STREAM_WINDOW]; /* by chunk, modulo the window */
    bool has_sent_last;
};

struct recipient {
    struct delivery *delivery; /* NULL if the slot gets nothing */
    struct strv skipped;
    long written_count;
};

struct update {
    struct file_sync *sync;

    /* The sending end, in slot 0.  It belongs to the writer at first. */
    int *slots;
    int slot_count;
    struct recipient *recipients; /* by slot */
    struct delivery deliveries[SEPARATE_ARCHIVES_MAX];
    int delivery_count;
    struct file_errors errors;

    int running_count; /* of the deliveries */
    bool is_stopped;
    bool is_cancelled;

    /* The receiving end. */
    struct merge *merge;
    struct receiver *receiver;
};

/* A slot's last reply, on its way to the tracker. */
struct confirmation {
    struct tracker *tracker;
    int slot;
    struct strv kept;
};

struct update *update_create(struct file_sync *sync)
{
    struct update *update = xcalloc(1, sizeof(*update));
    size_t count = (size_t)sync->slot->count;

    update->sync = sync;
    if (sync->slot->index == 0) {
        update->slots = xcalloc(count, sizeof(int));
        update->recipients = xcalloc(count, sizeof(struct recipient));
    }
    return update;
}

static void update_reset(struct update *update)
{
    for (int i = 0; i < update->slot_count; i++) {
        struct recipient *recipient = &update->recipients[update->slots[i]];

        strv_release(&recipient->skipped);
        *recipient = (struct recipient){0};
    }
    for (int i = 0; i < update->delivery_count; i++)
        archiver_destroy(update->deliveries[i].archiver);
    update->slot_count = 0;
    update->delivery_count = 0;
    update->errors.count = 0;
    update->is_stopped = false;
}

void update_destroy(struct update *update)
{
    if (!update)
        return;
    update_reset(update);
    free(update->recipients);
    free(update->slots);
    free(update);
}

static void close_merge_cb(void *merge)
{
    merge_destroy(merge);
}

void update_stop_receiving(struct update *update)
{
    receiver_destroy(update->receiver);
    if (update->merge)
        worker_submit(update->sync->writer, close_merge_cb, NULL,
                      update->merge);
    update->receiver = NULL;
    update->merge = NULL;
}

void update_stop(struct update *update)
{
    update->is_stopped = true;
    for (int i = 0; update->running_count && i < update->delivery_count; i++)
        sender_stop(update->deliveries[i].sender);
}

void update_cancel(struct update *update)
{
    if (!update)
        return;
    update->is_cancelled = true;
    for (int i = 0; update->running_count && i < update->delivery_count; i++) {
        sender_destroy(update->deliveries[i].sender);
        update->deliveries[i].sender = NULL;
    }
    update->running_count = 0;
    update_stop_receiving(update);
}

/* The reply is a report, and then the paths that the slot has kept. */
static void chunk_written_cb(const struct receipt *receipt, void *arg)
{
    struct update *update = arg;
    bool is_senders = !receipt->error.status;
    struct message *reply =
        message_create(CHANNEL_FILES, FILES_UPDATED, LANE_BULK);

    files_report_pack(is_senders,
                      is_senders ? &receipt->sender_error : &receipt->error,
                      &reply->body);
    strv_pack(receipt->is_last ? merge_conflicts(update->merge)
                               : &(struct strv){0},
              &reply->body);
    mesh_send(update->sync->mesh, 0, reply);
    if (receipt->is_last)
        update_stop_receiving(update);
}

static int update_on_begin(struct update *update, struct reader *reader)
{
    const struct file_sync *sync = update->sync;
    struct strv skipped = {0};

    strv_unpack(&skipped, reader, MANIFEST_PATH_MAX);
    if (!reader_finished(reader) || !sync->tracker || update->receiver) {
        strv_release(&skipped);
        return -1;
    }
    update->merge =
        merge_create_tracked(MERGE_KEEP_OLD, sync->home, sync->tracker);
    merge_skip(update->merge, &skipped);
    update->receiver = receiver_create(sync->writer, sync->home, update->merge,
                                       0, chunk_written_cb, update);
    return 0;
}

/* This takes over the contents of CHANGES. */
static struct delivery *update_add_delivery(struct update *update, int to,
                                            struct manifest *changes)
{
    const struct file_sync *sync = update->sync;
    struct delivery *delivery = &update->deliveries[update->delivery_count++];
    const struct file_errors none = {0};
    struct file_source *source = file_source_create_local(
        sync->home, sync->home,
        sync->is_in_scratch ? LINKS_KEEP : LINKS_ANCHOR);

    *delivery = (struct delivery){.update = update, .to = to};
    delivery->archiver = archiver_create(source, changes, &none);
    archiver_allow_changes(delivery->archiver);
    return delivery;
}

static void update_plan_separate(struct update *update, int slot)
{
    struct tracker *tracker = update->sync->tracker;
    struct manifest changes = {0};

    tracker_list_changes(tracker, &slot, 1, &changes);
    if (changes.count == 0) {
        tracker_note_sent(tracker, slot, &(struct strv){0});
        return;
    }
    update->recipients[slot].delivery =
        update_add_delivery(update, slot, &changes);
    update->recipients[slot].delivery->slot_count = 1;
}

static void update_plan_shared(struct update *update)
{
    struct tracker *tracker = update->sync->tracker;
    struct manifest changes = {0};
    int count = 0;

    tracker_list_changes(tracker, update->slots, update->slot_count, &changes);
    for (int i = 0; i < update->slot_count; i++) {
        struct recipient *recipient = &update->recipients[update->slots[i]];

        tracker_list_unneeded(tracker, update->slots[i], &changes,
                              &recipient->skipped);
        if (recipient->skipped.count < changes.count) {
            recipient->delivery = &update->deliveries[0];
            count++;
        }
    }
    for (int i = 0; i < update->slot_count; i++) {
        if (!update->recipients[update->slots[i]].delivery)
            tracker_note_sent(tracker, update->slots[i], &(struct strv){0});
    }
    if (count > 0)
        update_add_delivery(update, MESSAGE_TO_ALL, &changes)->slot_count =
            count;
}

static void plan_cb(void *arg)
{
    struct update *update = arg;
    const struct file_sync *sync = update->sync;

    tracker_refresh(sync->tracker, sync->is_checkpoint, &update->errors);
    if (update->slot_count > SEPARATE_ARCHIVES_MAX) {
        update_plan_shared(update);
        return;
    }
    for (int i = 0; i < update->slot_count; i++)
        update_plan_separate(update, update->slots[i]);
}

static void chunk_read_cb(struct message *chunk, bool is_last, void *arg)
{
    struct delivery *delivery = arg;

    delivery->replies[delivery->sent_count++ % STREAM_WINDOW] = 0;
    delivery->has_sent_last = is_last;
    mesh_send(delivery->update->sync->mesh, delivery->to, chunk);
}

static void update_announce(const struct update *update, int slot)
{
    struct message *message =
        message_create(CHANNEL_FILES, FILES_UPDATE, LANE_FILES);

    strv_pack(&update->recipients[slot].skipped, &message->body);
    mesh_send(update->sync->mesh, slot, message);
}

static void planned_cb(void *arg)
{
    struct update *update = arg;
    const struct file_sync *sync = update->sync;

    if (update->is_cancelled)
        return;
    if (update->errors.count > 0) {
        const struct error error = file_errors_summarize(&update->errors);

        stage_note_error(sync->stage, 0, &error);
    }
    if (update->delivery_count == 0 || update->is_stopped) {
        stage_note_done(sync->stage);
        return;
    }
    for (int i = 0; i < update->slot_count; i++) {
        if (update->recipients[update->slots[i]].delivery)
            update_announce(update, update->slots[i]);
    }
    update->running_count = update->delivery_count;
    for (int i = 0; i < update->delivery_count; i++) {
        struct delivery *delivery = &update->deliveries[i];

        delivery->sender =
            sender_create(sync->reader, delivery->archiver, FILES_UPDATE_CHUNK,
                          chunk_read_cb, delivery);
        delivery->archiver = NULL;
        sender_add_credit(delivery->sender,
                          STREAM_WINDOW / update->delivery_count);
    }
    update_note_loss(update);
}

void update_start(struct update *update, const bool *slots)
{
    const struct file_sync *sync = update->sync;

    update_reset(update);
    for (int slot = 0; slot < sync->slot->count; slot++) {
        if (sync->is_peer[slot] && (!slots || slots[slot]))
            update->slots[update->slot_count++] = slot;
    }
    worker_submit(sync->writer, plan_cb, planned_cb, update);
}

static void delivery_finish(struct delivery *delivery)
{
    sender_destroy(delivery->sender);
    delivery->sender = NULL;
    if (--delivery->update->running_count == 0)
        stage_note_done(delivery->update->sync->stage);
}

void update_note_loss(struct update *update)
{
    for (int i = 0; update && update->running_count && i < update->slot_count;
         i++) {
        int slot = update->slots[i];
        struct delivery *delivery = update->recipients[slot].delivery;

        if (update->sync->is_lost[slot] && delivery && delivery->sender) {
            stage_note_loss(update->sync->stage, slot);
            delivery_finish(delivery);
        }
    }
}

static void confirm_cb(void *arg)
{
    struct confirmation *confirmation = arg;

    tracker_note_sent(confirmation->tracker, confirmation->slot,
                      &confirmation->kept);
    strv_release(&confirmation->kept);
    free(confirmation);
}

/* This takes over the contents of KEPT. */
static void update_confirm(const struct update *update, int slot,
                           struct strv *kept)
{
    struct confirmation *confirmation = xcalloc(1, sizeof(*confirmation));

    *confirmation = (struct confirmation){update->sync->tracker, slot, *kept};
    *kept = (struct strv){0};
    worker_submit(update->sync->writer, confirm_cb, NULL, confirmation);
}

static void delivery_count_reply(struct delivery *delivery, long chunk)
{
    if (++delivery->replies[chunk % STREAM_WINDOW] < delivery->slot_count)
        return;
    stage_note_progress(delivery->update->sync->stage);
    if (++delivery->finished_count == delivery->sent_count &&
        delivery->has_sent_last)
        delivery_finish(delivery);
    else if (!delivery->has_sent_last)
        sender_add_credit(delivery->sender, 1);
}

/* What a slot could not write is sent again for its next step.  What slot 0
 * could not read is not, or no later step could run. */
static int update_on_reply(struct update *update, int slot,
                           struct reader *reader)
{
    struct recipient *recipient = &update->recipients[slot];
    struct delivery *delivery = recipient->delivery;
    struct strv kept = {0};
    struct error error;

    if (!delivery || !delivery->sender)
        return 0;
    bool is_senders = files_report_read(reader, &error);
    strv_unpack(&kept, reader, MANIFEST_PATH_MAX);
    if (!reader_finished(reader) ||
        recipient->written_count == delivery->sent_count) {
        strv_release(&kept);
        return -1;
    }
    if (error.status)
        stage_note_error(update->sync->stage, is_senders ? 0 : slot, &error);
    if (++recipient->written_count == delivery->sent_count &&
        delivery->has_sent_last && is_senders && !update->is_stopped)
        update_confirm(update, slot, &kept);
    strv_release(&kept);
    delivery_count_reply(delivery, recipient->written_count - 1);
    return 0;
}

int update_receive(struct update *update, struct message *message)
{
    struct reader reader = message_reader(message);

    if (!update)
        return -1;
    if (message->kind == FILES_UPDATE)
        return update_on_begin(update, &reader);
    if (message->kind == FILES_UPDATE_CHUNK)
        return update->receiver ? receiver_put(update->receiver, message) : 0;
    return update->running_count
               ? update_on_reply(update, message->from, &reader)
               : 0;
}
