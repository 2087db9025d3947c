#include "job/leader/quorum.h"

#include <string.h>

#include "base/exit_status.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"

enum {
    NOTICE_SECONDS = 60,
    LOCAL_SLOTS_SECONDS = 20, /* plus one second for each slot */
};

struct quorum {
    const struct slot *slot;
    const struct config *config;
    const char *tag;
    struct inventory *inventories;
    int missing;
    bool is_published;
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

static const char *quorum_hint(const struct quorum *quorum)
{
    return quorum->connect_error ? quorum->connect_error
                                 : quorum->slot->batch->join_hint;
}

/* A posted error is "TAG TEXT\n".  One with another tag is about a stale
 * record. */
static void quorum_read_connect_error(struct quorum *quorum)
{
    size_t start = strlen(quorum->tag) + 1;
    struct buf note = {0};
    struct error ignored;

    rendezvous_get(quorum->slot->rendezvous, RENDEZVOUS_CONNECT_ERROR, &note,
                   &ignored);
    if (note.length > start && text_starts_with(note.data, quorum->tag) &&
        note.data[note.length - 1] == '\n') {
        free(quorum->connect_error);
        quorum->connect_error =
            xstrndup(note.data + start, strcspn(note.data + start, "\n"));
    }
    buf_release(&note);
}

void quorum_post_connect_error(const struct slot *slot, const char *tag,
                               const char *text)
{
    struct buf note = {0};
    struct error ignored;

    buf_printf(&note, "%s %s\n", tag, text);
    rendezvous_put(slot->rendezvous, RENDEZVOUS_CONNECT_ERROR, &note, &ignored);
    buf_release(&note);
}

static void notice_cb(void *arg)
{
    struct quorum *quorum = arg;
    char *missing = quorum_name_missing(quorum);

    quorum_read_connect_error(quorum);
    log_msg("still waiting for %s of %d after %d s; %s", missing,
            quorum->slot->count, NOTICE_SECONDS, quorum_hint(quorum));
    free(missing);
}

static void timeout_cb(void *arg)
{
    struct quorum *quorum = arg;
    char *missing = quorum_name_missing(quorum);
    struct error error;

    quorum_read_connect_error(quorum);
    error_set_status(&error, STATUS_SLOT_LOST,
                     "%s of %d did not join within %g s", missing,
                     quorum->slot->count, quorum->timeout_seconds);
    error_set_hint(&error, "%s", quorum_hint(quorum));
    free(missing);
    quorum->failed(&error, quorum->arg);
}

static int quorum_publish(struct quorum *quorum, const struct mesh *mesh,
                          struct error *error)
{
    struct buf record = {0};

    mesh_write_record(mesh, &record);
    int rc = rendezvous_put(quorum->slot->rendezvous, RENDEZVOUS_RECORD,
                            &record, error);
    explicit_bzero(record.data, record.length);
    buf_release(&record);
    if (rc < 0)
        return -1;
    quorum->is_published = true;
    quorum->deadline = timer_now() + quorum->timeout_seconds;
    timer_start(quorum->timeout, quorum->timeout_seconds);
    if (quorum->timeout_seconds > NOTICE_SECONDS)
        timer_start(quorum->notice, NOTICE_SECONDS);
    return 0;
}

struct quorum *quorum_create(struct event_base *loop, struct mesh *mesh,
                             const struct slot *slot,
                             const struct config *config, quorum_f failed,
                             void *arg, struct error *error)
{
    struct quorum *quorum = xcalloc(1, sizeof(*quorum));

    *quorum = (struct quorum){
        .slot = slot,
        .config = config,
        .tag = mesh_tag(mesh),
        .inventories = xcalloc((size_t)slot->count, sizeof(struct inventory)),
        .missing = slot->count,
        .timeout_seconds = quorum_timeout(slot, config, false),
        .timeout = timer_create_oneshot(loop, timeout_cb, quorum),
        .notice = timer_create_oneshot(loop, notice_cb, quorum),
        .failed = failed,
        .arg = arg,
    };
    if (slot->count > 1 && quorum_publish(quorum, mesh, error) < 0) {
        quorum_destroy(quorum);
        return NULL;
    }
    return quorum;
}

void quorum_destroy(struct quorum *quorum)
{
    if (!quorum)
        return;
    quorum_close(quorum);
    for (int i = 0; i < quorum->slot->count; i++)
        inventory_release(&quorum->inventories[i]);
    free(quorum->inventories);
    free(quorum->connect_error);
    timer_destroy(quorum->timeout);
    timer_destroy(quorum->notice);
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

    timer_stop(quorum->notice);
    if (timer_now() + seconds < quorum->deadline) {
        quorum->deadline = timer_now() + seconds;
        timer_start(quorum->timeout, seconds);
    }
}

void quorum_close(struct quorum *quorum)
{
    timer_stop(quorum->timeout);
    timer_stop(quorum->notice);
    if (quorum->is_published)
        rendezvous_clear(quorum->slot->rendezvous);
    quorum->is_published = false;
}

const struct inventory *quorum_inventories(const struct quorum *quorum)
{
    return quorum->inventories;
}
