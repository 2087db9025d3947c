/* Queues the transfers of a script's steps, and the job's last gather after
 * them.  Each runs as a stage, one at a time, so that no tracker is read while
 * files arrive in its directory. */
#include "sync/sync_private.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum request_kind { REQUEST_UPDATE, REQUEST_GATHER, REQUEST_STAGE_OUT };

enum queue_state { QUEUE_IDLE, QUEUE_RUNNING, QUEUE_REPORTING };

struct request {
    enum request_kind kind;
    enum stage_purpose purpose;
    stage_f done; /* NULL if nobody waits for it */
    void *arg;
    TAILQ_ENTRY(request) entry;
    bool *slots; /* in the same allocation */
};

struct step_sync {
    struct file_sync *sync;
    TAILQ_HEAD(, request) requests; /* the first may be running */
    enum queue_state state;
    bool is_ending;      /* the last gather has been requested */
    struct strv notices; /* that no step was left to print */
};

struct step_sync *step_sync_create(struct file_sync *sync)
{
    struct step_sync *steps = xcalloc(1, sizeof(*steps));

    steps->sync = sync;
    TAILQ_INIT(&steps->requests);
    return steps;
}

void step_sync_cancel(struct step_sync *steps)
{
    for (struct request *request;
         steps && (request = TAILQ_FIRST(&steps->requests));) {
        TAILQ_REMOVE(&steps->requests, request, entry);
        free(request);
    }
}

void step_sync_destroy(struct step_sync *steps)
{
    if (!steps)
        return;
    step_sync_cancel(steps);
    strv_release(&steps->notices);
    free(steps);
}

static void step_sync_keep_notices(struct step_sync *steps,
                                   const struct stage_result *result)
{
    strv_extend(&steps->notices, result->notices.items);
    if (result->error.status) {
        char *text = error_describe(&result->error);

        strv_append(&steps->notices, text);
        free(text);
    }
}

static void step_sync_report(struct step_sync *steps, struct request request,
                             struct stage_result result)
{
    if (request.kind == REQUEST_STAGE_OUT) {
        strv_extend(&steps->notices, result.notices.items);
        result.notices = steps->notices;
    }
    if (request.done)
        request.done(&result, request.arg);
    else if (request.kind == REQUEST_GATHER)
        step_sync_keep_notices(steps, &result);
}

static void step_sync_advance(struct step_sync *steps);

/* The next stage does not start before DONE has returned, as that would replace
 * RESULT. */
static void staged_cb(const struct stage_result *result, void *arg)
{
    struct step_sync *steps = arg;
    struct request *request = TAILQ_FIRST(&steps->requests);

    TAILQ_REMOVE(&steps->requests, request, entry);
    steps->state = QUEUE_REPORTING;
    step_sync_report(steps, *request, *result);
    steps->state = QUEUE_IDLE;
    step_sync_advance(steps);
    free(request);
}

/* The last gather makes the steps' own needless. */
static bool step_sync_may_drop(const struct step_sync *steps,
                               const struct request *request)
{
    return !request->done &&
           (request->kind != REQUEST_GATHER || steps->is_ending);
}

/* Drop the needless requests at the head.  Return the first other, or NULL. */
static struct request *step_sync_find_next(struct step_sync *steps)
{
    struct request *next = TAILQ_FIRST(&steps->requests);

    while (next && step_sync_may_drop(steps, next)) {
        struct request *request = next;

        next = TAILQ_NEXT(request, entry);
        TAILQ_REMOVE(&steps->requests, request, entry);
        free(request);
    }
    return next;
}

static void step_sync_advance(struct step_sync *steps)
{
    struct stage *stage = steps->sync->stage;

    if (steps->state != QUEUE_IDLE)
        return;
    const struct request *request = step_sync_find_next(steps);
    if (!request)
        return;
    steps->state = QUEUE_RUNNING;
    if (request->kind == REQUEST_UPDATE)
        stage_start_update(stage, request->slots, staged_cb, steps);
    else if (request->kind == REQUEST_GATHER)
        stage_start_gather(stage, request->slots, staged_cb, steps);
    else
        stage_start_out(stage, request->purpose, staged_cb, steps);
}

/* SLOTS may be NULL. */
static void step_sync_add(struct step_sync *steps, struct request fields,
                          const bool *slots)
{
    size_t size = (size_t)steps->sync->slot->count * sizeof(bool);
    struct request *request = xcalloc(1, sizeof(*request) + size);

    *request = fields;
    request->slots = (bool *)(request + 1);
    if (slots)
        memcpy(request->slots, slots, size);
    TAILQ_INSERT_TAIL(&steps->requests, request, entry);
    step_sync_advance(steps);
}

static bool file_sync_add_step(struct file_sync *sync, enum request_kind kind,
                               const bool *slots, stage_f done, void *arg)
{
    bool has_peer = false;

    if (!sync->tracker || sync->steps->is_ending)
        return false;
    for (int slot = 0; slot < sync->slot->count; slot++)
        has_peer |= slots[slot] && sync->is_peer[slot];
    if (has_peer)
        step_sync_add(sync->steps,
                      (struct request){.kind = kind, .done = done, .arg = arg},
                      slots);
    return has_peer;
}

bool file_sync_before_step(struct file_sync *sync, const bool *slots,
                           stage_f done, void *arg)
{
    return file_sync_add_step(sync, REQUEST_UPDATE, slots, done, arg);
}

bool file_sync_after_step(struct file_sync *sync, const bool *slots,
                          stage_f done, void *arg)
{
    return file_sync_add_step(sync, REQUEST_GATHER, slots, done, arg);
}

/* A gather goes on, since the script may yet use its files. */
static void step_sync_forget(const struct step_sync *steps,
                             struct request *request)
{
    request->done = NULL;
    if (request->kind == REQUEST_UPDATE && steps->state == QUEUE_RUNNING &&
        request == TAILQ_FIRST(&steps->requests))
        update_stop(steps->sync->update);
}

void file_sync_forget(struct file_sync *sync, const void *arg)
{
    struct request *request = NULL;

    if (!sync->steps)
        return;
    TAILQ_FOREACH (request, &sync->steps->requests, entry) {
        if (request->arg == arg && request->kind != REQUEST_STAGE_OUT)
            step_sync_forget(sync->steps, request);
    }
}

void step_sync_stage_out(struct step_sync *steps, enum stage_purpose purpose,
                         stage_f done, void *arg)
{
    steps->is_ending = true;
    step_sync_add(steps,
                  (struct request){.kind = REQUEST_STAGE_OUT,
                                   .purpose = purpose,
                                   .done = done,
                                   .arg = arg},
                  NULL);
}

/* A DONE may change the queue, so each search starts from its head. */
void step_sync_fail_waiting(struct step_sync *steps, const struct error *error)
{
    for (struct request *request = TAILQ_FIRST(&steps->requests); request;) {
        const struct request waiting = *request;

        if (!waiting.done) {
            request = TAILQ_NEXT(request, entry);
            continue;
        }
        step_sync_forget(steps, request);
        step_sync_report(steps, waiting,
                         (struct stage_result){.error = *error});
        request = TAILQ_FIRST(&steps->requests);
    }
}
