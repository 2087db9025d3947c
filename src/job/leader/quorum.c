#include "job/leader/quorum.h"

#include <string.h>

#include "base/exit_status.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"

enum {
    NOTICE_SECONDS = 60,
    /* Under HTCondor the others are sure to come, after their input. */
    DOOMED_BATCH_SECONDS = 60,
    DOOMED_SECONDS = 3,
    LOCAL_SLOTS_SECONDS = 20, /* and one for each slot */
};

struct gathering {
    const struct slot *slot;
    const struct config *config;
    const char *tag;
    struct inventory *inventories;
    int missing;
    bool is_published;
    double patience;
    double deadline;
    struct timer *timeout;
    struct timer *notice;
    char *complaint; /* the last that was meant for us */
    gathering_f failed;
    void *arg;
};

/* "slot 3" or "slots 3-5,9".  The caller frees it. */
static char *gathering_name_missing(const struct gathering *gathering)
{
    bool *missing = xcalloc((size_t)gathering->slot->count, sizeof(bool));

    for (int i = 0; i < gathering->slot->count; i++)
        missing[i] = !gathering->inventories[i].host;
    char *numbers = text_ranges(missing, gathering->slot->count);
    char *text =
        xasprintf("slot%s %s", text_plural(gathering->missing), numbers);
    free(numbers);
    free(missing);
    return text;
}

static const char *gathering_advice(const struct gathering *gathering)
{
    if (gathering->complaint)
        return gathering->complaint;
    if (gathering->slot->slurm == SLOT_IS_SLURM_TASK)
        return "srun's tasks meet in the submit directory; give --rendezvous "
               "one that all nodes share";
    return "raise --join-timeout if input transfer is slow; a script that "
           "launches in one slot only needs --local";
}

/* A complaint is "TAG TEXT\n"; one with another tag is about a stale record. */
static void gathering_read_complaint(struct gathering *gathering)
{
    size_t start = strlen(gathering->tag) + 1;
    struct buf note = {0};
    struct error ignored;

    rendezvous_get(gathering->slot->rendezvous, RENDEZVOUS_CONNECT_ERROR, &note,
                   &ignored);
    if (note.length > start && text_starts_with(note.data, gathering->tag) &&
        note.data[note.length - 1] == '\n') {
        free(gathering->complaint);
        gathering->complaint =
            xstrndup(note.data + start, strcspn(note.data + start, "\n"));
    }
    buf_release(&note);
}

void gathering_complain(const struct slot *slot, const char *tag,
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
    struct gathering *gathering = arg;
    char *missing = gathering_name_missing(gathering);

    gathering_read_complaint(gathering);
    log_msg("still waiting for %s of %d after %d s; %s", missing,
            gathering->slot->count, NOTICE_SECONDS,
            gathering_advice(gathering));
    free(missing);
}

static void timeout_cb(void *arg)
{
    struct gathering *gathering = arg;
    char *missing = gathering_name_missing(gathering);
    struct error error;

    gathering_read_complaint(gathering);
    error_set_status(&error, STATUS_SLOT_LOST,
                     "%s of %d did not join within %g s; %s", missing,
                     gathering->slot->count, gathering->patience,
                     gathering_advice(gathering));
    free(missing);
    gathering->failed(&error, gathering->arg);
}

static int gathering_publish(struct gathering *gathering,
                             const struct mesh *mesh, struct error *error)
{
    struct buf record = {0};

    mesh_write_record(mesh, &record);
    int rc = rendezvous_put(gathering->slot->rendezvous, RENDEZVOUS_RECORD,
                            &record, error);
    explicit_bzero(record.data, record.length);
    buf_release(&record);
    if (rc < 0)
        return -1;
    gathering->is_published = true;
    gathering->deadline = timer_now() + gathering->patience;
    timer_start(gathering->timeout, gathering->patience);
    if (gathering->patience > NOTICE_SECONDS)
        timer_start(gathering->notice, NOTICE_SECONDS);
    return 0;
}

struct gathering *gathering_create(struct event_base *loop, struct mesh *mesh,
                                   const struct slot *slot,
                                   const struct config *config,
                                   gathering_f failed, void *arg,
                                   struct error *error)
{
    struct gathering *gathering = xcalloc(1, sizeof(*gathering));

    *gathering = (struct gathering){
        .slot = slot,
        .config = config,
        .tag = mesh_tag(mesh),
        .inventories = xcalloc((size_t)slot->count, sizeof(struct inventory)),
        .missing = slot->count,
        .patience = gathering_patience(slot, config, false),
        .timeout = timer_create_oneshot(loop, timeout_cb, gathering),
        .notice = timer_create_oneshot(loop, notice_cb, gathering),
        .failed = failed,
        .arg = arg,
    };
    if (slot->count > 1 && gathering_publish(gathering, mesh, error) < 0) {
        gathering_destroy(gathering);
        return NULL;
    }
    return gathering;
}

void gathering_destroy(struct gathering *gathering)
{
    if (!gathering)
        return;
    gathering_close(gathering);
    for (int i = 0; i < gathering->slot->count; i++)
        inventory_release(&gathering->inventories[i]);
    free(gathering->inventories);
    free(gathering->complaint);
    timer_destroy(gathering->timeout);
    timer_destroy(gathering->notice);
    free(gathering);
}

int gathering_add(struct gathering *gathering, int slot, struct reader *reader)
{
    struct inventory inventory;

    inventory_unpack(&inventory, reader);
    if (!reader_finished(reader) || gathering->inventories[slot].host) {
        inventory_release(&inventory);
        return -1;
    }
    gathering->inventories[slot] = inventory;
    gathering->missing--;
    if (gathering->config->settings.verbose)
        log_msg("slot %d on %s has joined", slot, inventory.host);
    return 0;
}

bool gathering_is_complete(const struct gathering *gathering)
{
    return gathering->missing == 0;
}

double gathering_patience(const struct slot *slot, const struct config *config,
                          bool doomed)
{
    double short_wait = slot->scratch ? DOOMED_BATCH_SECONDS : DOOMED_SECONDS;

    double limit = doomed ? short_wait : config->join_timeout;

    /* A rehearsal's slots all start at once. */
    if (slot->is_simulated && !doomed)
        limit = LOCAL_SLOTS_SECONDS + slot->count;
    return limit < config->join_timeout ? limit : config->join_timeout;
}

void gathering_shorten(struct gathering *gathering)
{
    double seconds =
        gathering_patience(gathering->slot, gathering->config, true);

    timer_stop(gathering->notice);
    if (timer_now() + seconds < gathering->deadline) {
        gathering->deadline = timer_now() + seconds;
        timer_start(gathering->timeout, seconds);
    }
}

void gathering_close(struct gathering *gathering)
{
    timer_stop(gathering->timeout);
    timer_stop(gathering->notice);
    if (gathering->is_published)
        rendezvous_clear(gathering->slot->rendezvous);
    gathering->is_published = false;
}

const struct inventory *gathering_inventories(const struct gathering *gathering)
{
    return gathering->inventories;
}
