#include "job/leader/quorum.h"

#include <string.h>

#include "base/exit_status.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "batch/launch_key.h"
#include "batch/rendezvous_client.h"

enum {
    NOTICE_SECONDS = 60,
    LOCAL_SLOTS_SECONDS = 20, /* plus one second for each slot */
};

/* The pauses between polls of the rendezvous: until the record is published,
 * which may have to wait for another launch, and afterwards. */
static const double publish_pause_seconds = 0.01;
static const double poll_pause_seconds = 0.5;

/* A job of one slot needs the client only for its thread, which tells a
 * script's other launchers not to wait for this one.  That must not slow the
 * start-up. */
static const double lone_client_seconds = 0.1;

struct quorum {
    struct event_base *loop;
    const struct slot *slot;
    const struct config *config;
    struct mesh *mesh;
    struct rendezvous_client *client; /* at first NULL in a job of one slot */
    struct timer *lone_client;
    struct timer *poll;
    struct inventory *inventories;
    int missing;
    bool is_published;
    bool has_failed;               /* the job will not run */
    bool is_stdio_busy;            /* with the list of proxies */
    struct message *deferred_join; /* or NULL */
    quorum_join_f resume;
    double timeout_seconds;
    double deadline;
    struct timer *timeout;
    struct timer *notice;
    char *connect_error; /* the last that another slot posted for our record */
    quorum_f failed;
    void *arg;
};

/* Return "slot 3" or "slots 3-5,9".  The caller frees the result. */
static char *quorum_name_missing(const struct quorum *quorum)
{
    bool *missing = xcalloc((size_t)quorum->slot->count, sizeof(bool));

    for (int i = 0; i < quorum->slot->count; i++)
        missing[i] = !quorum->inventories[i].host;
    char *numbers = text_ranges(missing, quorum->slot->count);
    char *text = xasprintf("slot%s %s", text_plural(quorum->missing), numbers);
    free(numbers);
    free(missing);
    return text;
}

const char *quorum_obstacle(const struct quorum *quorum)
{
    if (quorum->client && !quorum->is_published)
        return "slot 0 has yet to publish its address, because the submit host "
               "or the shared directory does not respond, or an earlier launch "
               "from the same script is still waiting for its slots";
    if (quorum->deferred_join && quorum->is_stdio_busy)
        return "the last slot has come, but srun has yet to pass on slot 0's "
               "output";
    return quorum->connect_error;
}

static const char *quorum_hint(const struct quorum *quorum)
{
    const char *obstacle = quorum_obstacle(quorum);

    return obstacle ? obstacle : quorum->slot->batch->join_hint;
}

/* A posted error is "TAG TEXT\n".  One with another tag is about a stale
 * record. */
static void quorum_note_connect_error(struct quorum *quorum,
                                      const struct buf *note)
{
    const char *tag = mesh_tag(quorum->mesh);
    size_t start = strlen(tag) + 1;

    if (note->length > start && text_starts_with(note->data, tag) &&
        note->data[note->length - 1] == '\n') {
        free(quorum->connect_error);
        quorum->connect_error =
            xstrndup(note->data + start, strcspn(note->data + start, "\n"));
    }
}

/* Return, for each slot, whether it has yet to reach slot 0.  The caller frees
 * the result. */
static bool *quorum_list_absent(const struct quorum *quorum)
{
    bool *is_absent = xcalloc((size_t)quorum->slot->count, sizeof(bool));

    for (int i = 1; i < quorum->slot->count; i++)
        is_absent[i] = !mesh_has_admitted(quorum->mesh, i);
    return is_absent;
}

static void notice_cb(void *arg)
{
    struct quorum *quorum = arg;
    char *missing = quorum_name_missing(quorum);

    log_msg("still waiting for %s of %d after %d s; %s", missing,
            quorum->slot->count, NOTICE_SECONDS, quorum_hint(quorum));
    free(missing);
}

static void timeout_cb(void *arg)
{
    struct quorum *quorum = arg;
    char *missing = quorum_name_missing(quorum);
    struct error error;

    error_set_status(&error, STATUS_SLOT_LOST,
                     "%s of %d did not join within %g s", missing,
                     quorum->slot->count, quorum->timeout_seconds);
    error_set_hint(&error, "%s", quorum_hint(quorum));
    free(missing);
    quorum->failed(&error, quorum->arg);
}

static void poll_cb(void *arg)
{
    const struct quorum *quorum = arg;
    bool *is_absent = quorum_list_absent(quorum);
    struct buf record = {0};

    mesh_write_record(quorum->mesh, &record);
    rendezvous_client_publish(quorum->client, &record, is_absent);
    buf_wipe(&record);
    free(is_absent);
}

static void replied_cb(const struct rendezvous_reply *reply, void *arg)
{
    struct quorum *quorum = arg;

    if (reply->error.status) {
        quorum->failed(&reply->error, quorum->arg);
        return;
    }
    if (reply->is_published && !quorum->is_published)
        mesh_admit(quorum->mesh, true);
    quorum->is_published = reply->is_published;
    if (quorum->is_published && quorum->has_failed)
        mesh_announce_proxies(quorum->mesh);
    quorum_note_connect_error(quorum, &reply->note);
    timer_start(quorum->poll, quorum->is_published ? poll_pause_seconds
                                                   : publish_pause_seconds);
}

static void quorum_start(struct quorum *quorum)
{
    double left =
        quorum->timeout_seconds - quorum->config->attempt.join_seconds;

    poll_cb(quorum);
    quorum->deadline = timer_now() + left;
    timer_start(quorum->timeout, left > 0 ? left : 0);
    if (quorum->timeout_seconds > NOTICE_SECONDS)
        timer_start(quorum->notice, NOTICE_SECONDS);
}

int quorum_command(const struct config *config)
{
    int digest = DIGEST_UNKNOWN;

    if (config->config_error.status)
        return DIGEST_UNKNOWN;
    for (int i = 0; i < config->apps.count; i++) {
        const struct strv *argv = &config->apps.items[i].argv;

        for (size_t word = 0; word < argv->count; word++)
            digest = digest_extend(digest, argv->items[word]);
    }
    return digest;
}

static int quorum_open_client(struct quorum *quorum, struct error *error)
{
    quorum->client = rendezvous_client_create(
        quorum->loop, quorum->slot, quorum_command(quorum->config),
        quorum->config->join_timeout, replied_cb, quorum, error);
    return quorum->client ? 0 : -1;
}

static void lone_client_cb(void *quorum)
{
    struct error ignored;

    quorum_open_client(quorum, &ignored);
}

struct quorum *quorum_create(struct event_base *loop, struct mesh *mesh,
                             const struct slot *slot,
                             const struct config *config, quorum_f failed,
                             void *arg, struct error *error)
{
    struct quorum *quorum = xcalloc(1, sizeof(*quorum));

    *quorum = (struct quorum){
        .loop = loop,
        .slot = slot,
        .config = config,
        .mesh = mesh,
        .lone_client = timer_create_oneshot(loop, lone_client_cb, quorum),
        .poll = timer_create_oneshot(loop, poll_cb, quorum),
        .inventories = xcalloc((size_t)slot->count, sizeof(struct inventory)),
        .missing = slot->count,
        .timeout_seconds = quorum_timeout(slot, config, false),
        .timeout = timer_create_oneshot(loop, timeout_cb, quorum),
        .notice = timer_create_oneshot(loop, notice_cb, quorum),
        .failed = failed,
        .arg = arg,
    };
    if (slot->count == 1) {
        timer_start(quorum->lone_client, lone_client_seconds);
        return quorum;
    }
    if (quorum_open_client(quorum, error) < 0) {
        quorum_destroy(quorum);
        return NULL;
    }
    quorum_start(quorum);
    return quorum;
}

void quorum_destroy(struct quorum *quorum)
{
    if (!quorum)
        return;
    quorum_close(quorum, NULL);
    rendezvous_client_destroy(quorum->client);
    for (int i = 0; i < quorum->slot->count; i++)
        inventory_release(&quorum->inventories[i]);
    free(quorum->inventories);
    free(quorum->connect_error);
    message_unref(quorum->deferred_join);
    timer_destroy(quorum->timeout);
    timer_destroy(quorum->notice);
    timer_destroy(quorum->poll);
    timer_destroy(quorum->lone_client);
    free(quorum);
}

int quorum_add(struct quorum *quorum, int slot, struct inventory *inventory)
{
    if (quorum->inventories[slot].host)
        return -1;
    quorum->inventories[slot] = *inventory;
    *inventory = (struct inventory){0};
    quorum->missing--;
    if (quorum->config->job.verbose)
        log_msg("slot %d on %s has joined", slot,
                quorum->inventories[slot].host);
    return 0;
}

static void proxies_published_cb(const struct rendezvous_reply *reply,
                                 void *arg)
{
    struct quorum *quorum = arg;

    quorum->is_stdio_busy = false;
    if (quorum->deferred_join)
        quorum->resume(quorum->deferred_join, quorum->arg);
}

void quorum_publish_proxies(struct quorum *quorum, const char *text)
{
    quorum->is_stdio_busy = rendezvous_client_uses_stdio(quorum->client);
    rendezvous_client_post(quorum->client, RENDEZVOUS_PROXIES, text,
                           proxies_published_cb);
}

bool quorum_defer(struct quorum *quorum, struct message *join,
                  quorum_join_f resume)
{
    if (!quorum->is_stdio_busy || quorum->missing != 1 || quorum->deferred_join)
        return false;
    quorum->deferred_join = message_ref(join);
    quorum->resume = resume;
    return true;
}

bool quorum_is_complete(const struct quorum *quorum)
{
    return quorum->missing == 0;
}

double quorum_timeout(const struct slot *slot, const struct config *config,
                      bool has_config_error)
{
    double limit = has_config_error ? slot->batch->failed_join_seconds
                                    : config->join_timeout;

    /* With --slots, all launchers start at once. */
    if (slot->is_simulated && !has_config_error)
        limit = LOCAL_SLOTS_SECONDS + slot->count;
    return limit < config->join_timeout ? limit : config->join_timeout;
}

void quorum_shorten(struct quorum *quorum)
{
    double seconds = quorum_timeout(quorum->slot, quorum->config, true);

    quorum->has_failed = true;
    if (quorum->is_published)
        mesh_announce_proxies(quorum->mesh);
    timer_stop(quorum->notice);
    if (timer_now() + seconds < quorum->deadline) {
        quorum->deadline = timer_now() + seconds;
        timer_start(quorum->timeout, seconds);
    }
}

void quorum_close(struct quorum *quorum, const struct error *failure)
{
    if (!quorum->client)
        return;
    bool *is_absent = quorum_list_absent(quorum);
    bool awaits_slots = memchr(is_absent, true, (size_t)quorum->slot->count);

    timer_stop(quorum->timeout);
    timer_stop(quorum->notice);
    timer_stop(quorum->poll);
    mesh_admit(quorum->mesh, false);
    rendezvous_client_close(quorum->client, awaits_slots ? failure : NULL,
                            is_absent);
    free(is_absent);
}

const struct inventory *quorum_inventories(const struct quorum *quorum)
{
    return quorum->inventories;
}
