#include "job/leader/job_result.h"

#include <stdlib.h>

/* Of two faults in one round, the one with the higher weight is the cause, and
 * of equal ones the first.  A program that never calls MPI_Finalize must still
 * give its own status, so an exit with status 0 weighs less than any other,
 * and hardly anything if it is how several ranks have ended. */
enum { WEIGHT_OF_USUAL_EXIT = 3 };
static const int weights[FAULT_KIND_COUNT] = {
    [FAULT_SLOT_LOST] = 11,     [FAULT_EVICTION] = 11,  [FAULT_CRASH] = 10,
    [FAULT_EXIT] = 9,           [FAULT_SIGABRT] = 8,    [FAULT_UNFINALIZED] = 7,
    [FAULT_EXIT_1] = 6,         [FAULT_ABORT] = 5,      [FAULT_LAUNCHER] = 4,
    [FAULT_AFTER_FINALIZE] = 2, [FAULT_PEER_ERROR] = 1,
};

/* The events from the start of a history up to END, for one world or all. */
struct view {
    const struct job_event *events;
    size_t end;
    int world;
};

void job_history_release(struct job_history *history)
{
    free(history->events);
    *history = (struct job_history){0};
}

static bool event_is_of_world(const struct job_event *event, int world)
{
    return event->fault.world == world &&
           (fault_is_of_rank(&event->fault) ||
            event->kind == JOB_EVENT_BLOCKED ||
            event->kind == JOB_EVENT_WORLD_ENDED);
}

/* Only the first fault of a kind can be the cause, and the second shows that
 * there are several. */
static bool history_has_enough(const struct job_history *history,
                               const struct fault *fault)
{
    int count = 0;

    for (size_t i = 0; i < history->count; i++) {
        const struct fault *old = &history->events[i].fault;

        if (old->kind == fault->kind && old->world == fault->world &&
            old->finalize_count == fault->finalize_count)
            count += old->rank == fault->rank ? 2 : 1;
    }
    return count >= 2;
}

static bool history_ends_with(const struct job_history *history,
                              const struct job_event *event)
{
    const struct job_event *last =
        history->count > 0 ? &history->events[history->count - 1] : NULL;

    return last && last->kind == event->kind &&
           last->is_slot_0 == event->is_slot_0 &&
           last->fault.world == event->fault.world;
}

void job_history_add(struct job_history *history, const struct job_event *event)
{
    if (event->kind == JOB_EVENT_FAULT
            ? event->fault.is_killed_on_request ||
                  history_has_enough(history, &event->fault)
            : history_ends_with(history, event))
        return;
    history->events =
        xrealloc(history->events, history->count + 1, sizeof(*event));
    history->events[history->count++] = *event;
}

void job_history_forget_world(struct job_history *history, int world)
{
    size_t count = history->count;

    history->count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct job_event *event = &history->events[i];

        if (!event_is_of_world(event, world) &&
            (event->kind == JOB_EVENT_FAULT ||
             !history_ends_with(history, event)))
            history->events[history->count++] = *event;
    }
}

/* Return the fault at INDEX if it concerns VIEW's world, or else NULL. */
static const struct fault *view_fault_at(struct view view, size_t index)
{
    const struct job_event *event = &view.events[index];

    return event->kind == JOB_EVENT_FAULT &&
                   (view.world == ALL_WORLDS ||
                    !fault_is_of_rank(&event->fault) ||
                    event->fault.world == view.world)
               ? &event->fault
               : NULL;
}

/* Return the index of the first event of KIND from START on, or VIEW's end. */
static size_t view_find(struct view view, size_t start,
                        enum job_event_kind kind)
{
    while (start < view.end && view.events[start].kind != kind)
        start++;
    return start;
}

static bool view_has_signal_to_slot_0(struct view view)
{
    for (size_t i = 0; i < view.end; i++) {
        if (view.events[i].is_slot_0)
            return true;
    }
    return false;
}

/* The ranks that have exited 0. */
struct early_exits {
    const struct fault *unfinalized; /* the first that did so while connected */
    int unfinalized_count;
    const struct fault *absent; /* the other one that finalized least */
    bool has_finalized;
};

static struct early_exits view_early_exits(struct view view)
{
    struct early_exits exits = {0};

    for (size_t i = 0; i < view.end; i++) {
        const struct fault *fault = view_fault_at(view, i);

        if (fault && fault->kind == FAULT_UNFINALIZED &&
            exits.unfinalized_count++ == 0)
            exits.unfinalized = fault;
        if (!fault || fault->kind != FAULT_ABSENT)
            continue;
        if (!exits.absent ||
            fault->finalize_count < exits.absent->finalize_count)
            exits.absent = fault;
        exits.has_finalized |= fault->finalize_count > 0;
    }
    return exits;
}

/* Return the early exit that the event at INDEX shows to be a failure, or NULL.
 * After a terminating signal, ranks may exit as they like. */
static const struct fault *events_blame_at(const struct job_event *events,
                                           size_t index)
{
    const struct job_event *event = &events[index];
    const struct view before = {events, index, event->fault.world};

    if ((event->kind != JOB_EVENT_BLOCKED &&
         event->kind != JOB_EVENT_WORLD_ENDED) ||
        view_find(before, 0, JOB_EVENT_TERMINATED) < index)
        return NULL;
    struct early_exits exits = view_early_exits(before);
    if (event->kind == JOB_EVENT_BLOCKED)
        return exits.unfinalized ? exits.unfinalized : exits.absent;
    /* Ranks that did finalize have waited in MPI_Finalize, even if OpenPMIx let
     * them go, and another world may be connected to this one. */
    if (exits.unfinalized)
        return exits.has_finalized || event->has_peers ? exits.unfinalized
                                                       : NULL;
    return event->is_awaited && exits.absent &&
                   exits.absent->finalize_count == 0
               ? exits.absent
               : NULL;
}

const struct fault *job_history_blames(const struct job_history *history)
{
    return history->count ? events_blame_at(history->events, history->count - 1)
                          : NULL;
}

/* Return the fault at INDEX if it is a failure by itself, or else NULL.  A
 * signal that slot 0 has got too is no eviction of one slot. */
static const struct fault *view_failure_at(struct view view, size_t index)
{
    const struct fault *fault = view_fault_at(view, index);

    if (!fault || fault->kind == FAULT_UNFINALIZED ||
        fault->kind == FAULT_ABSENT || fault->kind == FAULT_CHECKPOINT ||
        (fault->kind == FAULT_EVICTION && view_has_signal_to_slot_0(view)))
        return NULL;
    return fault;
}

void job_history_note_loss(struct job_history *history, const bool *is_lost,
                           const struct fault *loss)
{
    const struct view view = {history->events, history->count, ALL_WORLDS};

    for (size_t i = 0; i < view.end; i++) {
        const struct fault *fault = view_failure_at(view, i);

        if (fault && fault->killed_slot != 0 && is_lost[fault->killed_slot])
            history->events[i].fault = *loss;
    }
}

void job_history_confirm_kills(struct job_history *history)
{
    for (size_t i = 0; i < history->count; i++)
        history->events[i].fault.killed_slot = 0;
}

/* Return the end of the round that the failure at FIRST begins.  After a
 * terminating signal ranks end at their own pace, so their order counts. */
static size_t view_round_end(struct view view, size_t first)
{
    bool is_terminated = view_find(view, 0, JOB_EVENT_TERMINATED) < first;

    for (size_t i = first; i < view.end; i++) {
        enum job_event_kind kind = view.events[i].kind;
        const struct fault *fault = view_failure_at(view, i);

        if (kind == JOB_EVENT_CONTINUED || kind == JOB_EVENT_STOPPED)
            return i;
        if (is_terminated && fault && fault->kind != FAULT_PEER_ERROR &&
            fault->kind != FAULT_SIGABRT)
            return i + 1;
    }
    return view.end;
}

/* Return a rank that exited 0 unfinalized, and of which the others were
 * notified before the event at FIRST, or NULL. */
static const struct fault *view_survived_exit(struct view view, size_t first)
{
    view.end = first;
    for (size_t i = 0; i < first; i++) {
        const struct fault *fault = view_fault_at(view, i);

        if (fault && fault->kind == FAULT_UNFINALIZED &&
            view_find(view, i, JOB_EVENT_CONTINUED) < first)
            return fault;
    }
    return NULL;
}

/* Return the cause of the failure at FIRST, which may be that failure itself.
 */
static const struct fault *view_find_cause(struct view view, size_t first)
{
    const struct fault *cause = &view.events[first].fault;

    /* Nothing that another process does can have led to these. */
    if (!fault_is_of_rank(cause) || cause->kind == FAULT_AFTER_FINALIZE)
        return cause;
    const struct fault *survived = view_survived_exit(view, first);
    if (survived)
        return survived;

    size_t end = view_round_end(view, first);
    for (size_t i = first; i < end; i++) {
        const struct fault *fault = view_failure_at(view, i);

        if (fault && weights[fault->kind] > weights[cause->kind])
            cause = fault;
    }
    struct early_exits exits =
        view_early_exits((struct view){view.events, end, view.world});
    bool is_usual = exits.unfinalized_count > 1 ||
                    view_find(view, 0, JOB_EVENT_TERMINATED) < first;
    int weight = is_usual ? WEIGHT_OF_USUAL_EXIT : weights[FAULT_UNFINALIZED];
    return exits.unfinalized && weight > weights[cause->kind]
               ? exits.unfinalized
               : cause;
}

static const struct fault *view_decide(struct view view)
{
    for (size_t i = 0; i < view.end; i++) {
        const struct fault *blamed = events_blame_at(view.events, i);

        if (blamed && (view.world == ALL_WORLDS || blamed->world == view.world))
            return blamed;
        if (view_failure_at(view, i))
            return view_find_cause(view, i);
    }
    return NULL;
}

static const struct fault *view_find_kind(struct view view,
                                          enum fault_kind kind)
{
    for (size_t i = 0; i < view.end; i++) {
        const struct fault *fault = view_fault_at(view, i);

        if (fault && fault->kind == kind)
            return fault;
    }
    return NULL;
}

/* An abort can give status 0, or that of a checkpoint.  Neither may stand if
 * files are missing. */
struct fault job_result_decide(const struct job_history *history, int world)
{
    const struct view view = {history->events, history->count, world};
    const struct fault *incomplete = view_find_kind(view, FAULT_INCOMPLETE);
    const struct fault *cause = view_decide(view);

    if (!cause)
        cause = view_find_kind(view, FAULT_CHECKPOINT);
    if (cause && incomplete && !job_history_is_failure(history, cause))
        cause = incomplete;
    return cause ? *cause : (struct fault){.kind = FAULT_NONE};
}

bool job_history_is_failure(const struct job_history *history,
                            const struct fault *result)
{
    return result->error.status != 0 &&
           result->error.status != history->checkpoint_status;
}
