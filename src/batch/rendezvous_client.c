#include "batch/rendezvous_client.h"

#include <stdlib.h>
#include <string.h>

#include "base/exit_status.h"
#include "base/text.h"
#include "base/timer.h"
#include "base/worker.h"
#include "batch/failure_notes.h"
#include "batch/launch_order.h"

/* This line of the record holds slot 0's key. */
#define KEY_LINE "\nlaunch "
#define RECORD_END "\nend\n"

enum { EXIT_WAIT_SECONDS = 5 };

/* Listing is dearer than reading the record, so it is done less often. */
static const double list_interval_seconds = 0.5;

struct rendezvous_client {
    struct worker *worker;
    struct rendezvous *rendezvous; /* NULL in a job of one slot */
    struct transfer *transfer;
    int slot;
    int slot_count;
    int command;
    double join_timeout;
    const char *scratch;
    rendezvous_reply_f replied;
    void *arg;
    bool is_closed;

    /* The rest belong to the worker's thread. */
    struct launch_order *order;
    bool is_published;
    /* This launcher must post no failure, because it has read one or could not
     * write the record. */
    bool is_refused;
    bool is_queued; /* slot 0 has put its RENDEZVOUS_QUEUED note */
    double next_list_time;
    double next_queued_time;
};

struct request {
    struct rendezvous_client *client;
    rendezvous_reply_f replied; /* or NULL */
    const char *name;           /* of the note to post */
    bool wants_proxies;
    struct buf text;
    struct failure failure;
    struct rendezvous_reply reply;
};

/* IS_MISSING may be NULL, for all slots but slot 0. */
static struct request *request_create(struct rendezvous_client *client,
                                      const bool *is_missing)
{
    struct request *request = xcalloc(1, sizeof(*request));

    request->client = client;
    request->replied = client->replied;
    request->failure.slot_count = client->slot_count;
    for (int i = 1; i < client->slot_count; i++)
        request->failure.is_missing[i] = !is_missing || is_missing[i];
    return request;
}

static void request_destroy_cb(void *arg)
{
    struct request *request = arg;

    buf_wipe(&request->text);
    buf_wipe(&request->reply.note);
    buf_release(&request->reply.proxies);
    free(request);
}

static void request_reply_cb(void *arg)
{
    struct request *request = arg;
    const struct rendezvous_client *client = request->client;

    if (!client->is_closed && request->replied)
        request->replied(&request->reply, client->arg);
    request_destroy_cb(request);
}

static struct launch_key record_key(const struct buf *record)
{
    char *next = strstr(buf_text(record), KEY_LINE);
    struct launch_key key = {0};

    if (!next)
        return key;
    key.command =
        (int)(strtoul(next + strlen(KEY_LINE), &next, 16) & DIGEST_MAX);
    key.context = (int)(strtoul(next, &next, 16) & DIGEST_MAX);
    unsigned long overlap = strtoul(next, NULL, 16);
    key.overlap = overlap < OVERLAP_LIKELY ? (enum launch_overlap)overlap
                                           : OVERLAP_LIKELY;
    return key;
}

/* Return whether this slot's launch has failed, and if so set FAILURE. */
static bool client_find_failure(struct rendezvous_client *client,
                                const struct buf *record,
                                struct failure *failure)
{
    struct strv names = {0};
    bool is_found = false;

    if (record->length == 0 && timer_now() < client->next_list_time)
        return false;
    failure_notes_list(client->rendezvous, &names);
    client->next_list_time = timer_now() + list_interval_seconds;
    for (size_t i = 0; i < names.count && !is_found; i++)
        is_found = failure_notes_read(client->rendezvous, &names, i,
                                      client->slot, failure) &&
                   failure->slot_count == client->slot_count;
    strv_release(&names);
    return is_found;
}

/* The caller frees the result. */
static char *queued_note_name(int digest)
{
    return xasprintf(RENDEZVOUS_QUEUED "%x", (unsigned)digest);
}

static bool queued_note_exists(struct rendezvous *rendezvous, int digest)
{
    char *name = queued_note_name(digest);
    struct buf text = {0};
    struct error ignored;

    if (digest != DIGEST_UNKNOWN && rendezvous->identity)
        rendezvous_get(rendezvous, name, &text, &ignored);
    bool exists = text.length > 0;
    buf_release(&text);
    free(name);
    return exists;
}

/* A note that exists is not put again, because it is empty while it is being
 * written. */
static void queued_note_set(struct rendezvous *rendezvous, int digest,
                            bool is_queued)
{
    char *name = queued_note_name(digest);
    struct buf text = {0};
    struct error ignored;

    buf_printf(&text, "queued\n");
    if (digest != DIGEST_UNKNOWN && !is_queued)
        rendezvous_withdraw(rendezvous, name);
    else if (digest != DIGEST_UNKNOWN &&
             !queued_note_exists(rendezvous, digest))
        rendezvous_put(rendezvous, name, &text, &ignored);
    buf_release(&text);
    free(name);
}

/* At slot 0: tell the other slots whether this launch waits for its turn.  The
 * notes are renewed, since another launch may clear the rendezvous. */
static void client_set_queued(struct rendezvous_client *client, bool is_queued)
{
    struct launch_key key = launch_order_key(client->order);

    if (is_queued ? timer_now() >= client->next_queued_time
                  : client->is_queued) {
        queued_note_set(client->rendezvous, key.command, is_queued);
        queued_note_set(client->rendezvous, key.context, is_queued);
        client->next_queued_time = timer_now() + list_interval_seconds;
    }
    client->is_queued = is_queued;
}

/* Ask for the turn to join the launch whose slot 0 has the key WANTED.  The
 * slots of one launch may have different keys, but a launcher belongs to a
 * later launch if slot 0 has queued one that is a better match. */
static enum launch_turn client_take_turn(const struct rendezvous_client *client,
                                         struct launch_key wanted)
{
    struct launch_key key = launch_order_key(client->order);
    enum launch_match match = launch_key_match(key, wanted);

    if ((match != MATCH_CONTEXT &&
         queued_note_exists(client->rendezvous, key.context)) ||
        (match == MATCH_NONE &&
         queued_note_exists(client->rendezvous, key.command))) {
        launch_order_give_way(client->order);
        return TURN_WAIT;
    }
    return launch_order_take_turn(client->order, wanted);
}

/* Fail a launcher whose place another has taken, and tell slot 0. */
static void client_refuse_displaced(struct rendezvous_client *client,
                                    struct request *request)
{
    struct error *error = &request->failure.error;

    error_set(error,
              "slot %d started two launches in another order than slot 0, and "
              "the first has joined slot 0's world of the second; discard that "
              "world's results, and start the launches in the same order in "
              "every slot, or use --script",
              client->slot);
    request->reply.error = *error;
    client->is_refused = true;
    if (client->rendezvous->list)
        failure_notes_post(client->rendezvous, &request->failure, client->slot);
}

/* The record is read before the failures, because slot 0 posts the failure of
 * one launch before the record of the next. */
static void fetch_cb(void *arg)
{
    struct request *request = arg;
    struct rendezvous_client *client = request->client;
    struct rendezvous_reply *reply = &request->reply;
    struct failure failure;

    if (rendezvous_get(client->rendezvous, RENDEZVOUS_RECORD, &reply->note,
                       &reply->error) < 0)
        return;
    int sign = rendezvous_watch(client->rendezvous, &reply->error);
    reply->has_job_succeeded = sign == RENDEZVOUS_JOB_SUCCEEDED;
    if (sign != 0)
        return;
    if (!strstr(buf_text(&reply->note), RECORD_END))
        buf_wipe(&reply->note);
    if (!client_find_failure(client, &reply->note, &failure)) {
        enum launch_turn turn =
            reply->note.length > 0
                ? client_take_turn(client, record_key(&reply->note))
                : TURN_WAIT;

        if (turn != TURN_TAKEN)
            buf_wipe(&reply->note);
        else if (request->wants_proxies)
            rendezvous_get(client->rendezvous, RENDEZVOUS_PROXIES,
                           &reply->proxies, &failure.error);
        if (turn == TURN_LOST)
            client_refuse_displaced(client, request);
        return;
    }
    buf_wipe(&reply->note);
    if (client_take_turn(client, failure.key) == TURN_WAIT)
        return;
    failure_notes_acknowledge(client->rendezvous, &failure, client->slot);
    client->is_refused = true;
    error_set_status(
        &reply->error, failure.error.status,
        "the job failed before slot %d had joined it: %.900s", client->slot,
        failure.error.text[0] ? failure.error.text : "see slot 0's messages");
}

static void client_put_record(struct rendezvous_client *client,
                              const struct buf *record, struct error *error)
{
    struct launch_key key = launch_order_key(client->order);
    int title = (int)strcspn(buf_text(record), "\n");
    struct buf text = {0};

    buf_printf(&text, "%.*s" KEY_LINE "%x %x %d%s", title, buf_text(record),
               (unsigned)key.command, (unsigned)key.context, (int)key.overlap,
               buf_text(record) + title);
    client->is_published |=
        rendezvous_put(client->rendezvous, RENDEZVOUS_RECORD, &text, error) ==
        0;
    client->is_refused = !client->is_published;
    buf_wipe(&text);
}

/* A slot that removes an earlier launch's record may remove this launch's
 * instead.  The record also seems lost while the access point is away, so a
 * failure to put it again is no error.  NAMES are the notes, if the rendezvous
 * can list them. */
static bool record_is_lost(struct rendezvous *rendezvous,
                           const struct strv *names)
{
    struct buf record = {0};
    struct error ignored;

    if (!rendezvous->may_lose_record)
        return false;
    if (rendezvous->list)
        return !strv_contains(names, RENDEZVOUS_RECORD);
    rendezvous_get(rendezvous, RENDEZVOUS_RECORD, &record, &ignored);
    bool is_lost = record.length == 0;
    buf_wipe(&record);
    return is_lost;
}

static void publish_cb(void *arg)
{
    struct request *request = arg;
    struct rendezvous_client *client = request->client;
    struct rendezvous *rendezvous = client->rendezvous;
    struct rendezvous_reply *reply = &request->reply;
    struct strv names = {0};
    struct error ignored;

    client_set_queued(
        client, launch_order_take_turn(client->order, (struct launch_key){0}) !=
                    TURN_TAKEN);
    if (client->is_queued)
        return;
    if (client->is_published)
        rendezvous_get(rendezvous, RENDEZVOUS_CONNECT_ERROR, &reply->note,
                       &ignored);
    failure_notes_list(rendezvous, &names);
    if (failure_notes_find_quit(rendezvous, &names, &request->failure))
        reply->error = request->failure.error;
    else if (rendezvous_watch(rendezvous, &reply->error) == 0 &&
             (!client->is_published || record_is_lost(rendezvous, &names)))
        client_put_record(client, &request->text,
                          client->is_published ? &ignored : &reply->error);
    reply->is_published = client->is_published;
    strv_release(&names);
}

static void post_cb(void *arg)
{
    struct request *request = arg;

    rendezvous_put(request->client->rendezvous, request->name, &request->text,
                   &request->reply.error);
}

static void client_post_failure(const struct rendezvous_client *client,
                                struct failure *failure)
{
    struct rendezvous *rendezvous = client->rendezvous;

    failure->key = launch_order_key(client->order);
    if (client->slot == 0)
        rendezvous->failed_status = failure->error.status;
    if (client->is_published) {
        rendezvous_withdraw(rendezvous, RENDEZVOUS_RECORD);
        rendezvous_withdraw(rendezvous, RENDEZVOUS_PROXIES);
        rendezvous_withdraw(rendezvous, RENDEZVOUS_CONNECT_ERROR);
    }
    if (rendezvous->list && !client->is_refused)
        failure_notes_post(rendezvous, failure, client->slot);
}

static void close_cb(void *arg)
{
    struct request *request = arg;
    struct rendezvous_client *client = request->client;

    client_set_queued(client, false);
    if (request->failure.error.status)
        client_post_failure(client, &request->failure);
    else if (client->is_published)
        rendezvous_clear(client->rendezvous);
    if (client->rendezvous)
        rendezvous_disconnect(client->rendezvous);
    launch_order_leave(client->order);
}

static void open_cb(void *arg)
{
    struct rendezvous_client *client = arg;
    int queue = DIGEST_UNKNOWN;

    if (client->rendezvous && client->rendezvous->identity)
        queue = digest_extend(client->slot << 8, client->rendezvous->identity);
    client->order = launch_order_create(queue, client->command, client->scratch,
                                        client->join_timeout);
    transfer_query_slot_0(client->transfer);
}

struct rendezvous_client *
rendezvous_client_create(struct event_base *loop, const struct slot *slot,
                         int command, double join_timeout,
                         rendezvous_reply_f replied, void *arg,
                         struct error *error)
{
    struct worker *worker = worker_create(loop, error);

    if (!worker)
        return NULL;
    struct rendezvous_client *client = xcalloc(1, sizeof(*client));
    *client = (struct rendezvous_client){
        .worker = worker,
        .rendezvous = slot->count > 1 ? slot->rendezvous : NULL,
        .transfer = slot->transfer,
        .slot = slot->index,
        .slot_count = slot->count,
        .command = command,
        .join_timeout = join_timeout,
        .scratch = slot->scratch,
        .replied = replied,
        .arg = arg,
    };
    /* The thread's name is this launcher's mark; see launch_order.h.  Slot 0's
     * stands for all the slots of --slots, which may be thousands. */
    if (!slot->is_simulated || slot->index == 0)
        worker_keep_thread(worker);
    worker_submit(worker, open_cb, NULL, client);
    return client;
}

void rendezvous_client_destroy(struct rendezvous_client *client)
{
    if (!client)
        return;
    client->is_closed = true;
    if (!worker_destroy(client->worker, EXIT_WAIT_SECONDS)) {
        if (client->rendezvous)
            client->rendezvous->is_stuck = true;
        return;
    }
    launch_order_destroy(client->order);
    free(client);
}

void rendezvous_client_fetch(struct rendezvous_client *client,
                             bool wants_proxies)
{
    if (client->is_closed)
        return;
    struct request *request = request_create(client, NULL);
    request->wants_proxies = wants_proxies;
    worker_submit(client->worker, fetch_cb, request_reply_cb, request);
}

void rendezvous_client_publish(struct rendezvous_client *client,
                               const struct buf *record, const bool *is_missing)
{
    struct request *request = request_create(client, is_missing);

    buf_append(&request->text, record->data, record->length);
    worker_submit(client->worker, publish_cb, request_reply_cb, request);
}

void rendezvous_client_post(struct rendezvous_client *client, const char *name,
                            const char *text, rendezvous_reply_f posted)
{
    if (client->is_closed)
        return;
    struct request *request = request_create(client, NULL);
    request->name = name;
    request->replied = posted;
    buf_printf(&request->text, "%s", text);
    worker_submit(client->worker, post_cb, request_reply_cb, request);
}

bool rendezvous_client_uses_stdio(const struct rendezvous_client *client)
{
    return client->rendezvous->uses_stdio;
}

void rendezvous_client_close(struct rendezvous_client *client,
                             const struct error *failure,
                             const bool *is_missing)
{
    if (client->is_closed)
        return;
    client->is_closed = true;
    struct request *request = request_create(client, is_missing);
    if (failure && client->rendezvous) {
        request->failure.error = *failure;
        if (!failure->status)
            request->failure.error.status = STATUS_SLOT_LOST;
    }
    worker_submit(client->worker, close_cb, request_destroy_cb, request);
}
