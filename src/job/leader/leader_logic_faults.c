/* The handlers with which the leader's state machine responds to faults:
 * whether the job stops or goes on, and what the user is told.  Which fault
 * gives the exit status is decided in job_result.c alone. */
#include "job/leader/leader_logic_private.h"

#include <stdlib.h>

#include "base/exit_status.h"

enum { NAMED_RANKS_MAX = 10, PROBE_SECONDS_MAX = 30 };

/* How long to wait for another cause, if the only failures so far are of the
 * kinds that a dead peer causes.  That peer may have closed its connections
 * some time before it exits.  Likewise after a SIGKILL, which may be about to
 * reach the rank's launcher too. */
static const double settle_seconds = 0.25;

/* For how long after a SIGKILL the loss of the rank's slot counts as its cause.
 * A later loss is another event, and must not hide a lack of memory. */
static const double kill_seconds = 3;

/* From a survived failure to the first test of whether the others are stuck. */
static const double first_probe_seconds = 0.5;

const char *leader_logic_noun(const struct leader_logic *logic)
{
    return logic->config.main_world == MAIN_WORLD ? "job" : "step";
}

static bool faults_are_of_one_rank(const struct fault *a, const struct fault *b)
{
    return fault_is_of_rank(a) && fault_is_of_rank(b) && a->world == b->world &&
           a->rank == b->rank;
}

/* The other ranks may still be writing their part of the checkpoint.  A rank
 * that exits while it is connected ends the job, as with any status. */
static bool fault_is_checkpoint(const struct leader_logic *logic,
                                const struct fault *fault)
{
    return logic->config.checkpoint_status &&
           fault->error.status == logic->config.checkpoint_status &&
           (fault->kind == FAULT_AFTER_FINALIZE ||
            (fault->kind == FAULT_EXIT && fault->state == CLIENT_ABSENT));
}

void leader_logic_record(struct leader_logic *logic, const struct fault *fault)
{
    struct job_event event = {.kind = JOB_EVENT_FAULT, .fault = *fault};

    if (fault_is_checkpoint(logic, fault)) {
        event.fault.kind = FAULT_CHECKPOINT;
        event.fault.error = (struct error){.status = fault->error.status};
    }
    if (fault_is_of_rank(fault) && logic->step_killed_slot != 0)
        event.fault.killed_slot = logic->step_killed_slot;
    job_history_add(&logic->history, &event);
    if (event.fault.killed_slot != 0)
        leader_logic_start_timer(logic, LEADER_TIMER_KILL, kill_seconds);
}

void leader_logic_note_step_result(struct leader_logic *logic,
                                   const struct fault *result)
{
    logic->step_killed_slot = result->killed_slot;
    if (result->killed_slot != 0)
        leader_logic_start_timer(logic, LEADER_TIMER_KILL, kill_seconds);
}

int leader_logic_fail(struct leader_logic *logic, const struct fault *fault)
{
    leader_logic_record(logic, fault);
    if (logic->trigger.kind == FAULT_NONE)
        logic->trigger = *fault;
    return LEADER_ON_FAILED;
}

/* Takes ownership of TEXT. */
static void logic_log(struct leader_logic *logic, char *text)
{
    leader_logic_do(
        logic, (struct leader_action){.kind = LEADER_DO_LOG, .text = text});
}

static void logic_log_survived(struct leader_logic *logic, const char *text)
{
    if (++logic->named_count <= NAMED_RANKS_MAX)
        logic_log(
            logic,
            xasprintf("%s; the %s continues%s", text, leader_logic_noun(logic),
                      logic->named_count == NAMED_RANKS_MAX
                          ? ", and further failed ranks will not be listed"
                          : ""));
}

void leader_logic_name(struct leader_logic *logic, const struct fault *fault)
{
    if (faults_are_of_one_rank(fault, &logic->named))
        return;
    char *text = error_describe(&fault->error);
    if (logic->named_count == 0)
        logic->named = *fault;
    logic_log_survived(logic, text);
    free(text);
}

struct fault leader_logic_result(const struct leader_logic *logic)
{
    return logic->announced.kind != FAULT_NONE
               ? logic->announced
               : job_result_decide(&logic->history, ALL_WORLDS);
}

/* Return the last message for RESULT, a failure that the job had survived, or
 * NULL if the job then ran to its end.  The caller frees it. */
static char *logic_describe_survived(const struct leader_logic *logic,
                                     const struct fault *result)
{
    const struct error *trigger = &logic->trigger.error;

    if (!trigger->text[0])
        return NULL;
    if (faults_are_of_one_rank(result, &logic->trigger))
        return xasprintf("%s; ending the %s", trigger->text,
                         leader_logic_noun(logic));
    return xasprintf("%s, and then %s; ending the %s", result->error.text,
                     trigger->text, leader_logic_noun(logic));
}

bool leader_logic_announce(struct leader_logic *logic)
{
    const struct fault result = leader_logic_result(logic);
    char *text = NULL;

    if (logic->announced.kind != FAULT_NONE || result.kind == FAULT_NONE)
        return false;
    logic->announced_sequel = leader_logic_sequel(logic);
    logic->announced = result;
    if (sequel_is_attempt(logic->announced_sequel)) {
        logic_log(logic, leader_logic_describe_sequel(logic));
        return true;
    }
    if (faults_are_of_one_rank(&result, &logic->named))
        text = logic_describe_survived(logic, &result);
    else if (result.error.hint[0] || result.kind == FAULT_AFTER_FINALIZE ||
             result.kind == FAULT_INCOMPLETE ||
             leader_logic_state(logic) == LEADER_JOIN)
        text = error_describe(&result.error);
    else if (result.error.text[0])
        text = xasprintf("%s; ending the %s", result.error.text,
                         leader_logic_noun(logic));
    if (text)
        logic_log(logic,
                  xasprintf("%s%s", text, leader_logic_explain_end(logic)));
    free(text);
    return true;
}

int on_staged_out(void *owner, const void *data)
{
    struct leader_logic *logic = owner;
    const struct fault *fault = ((const struct leader_event *)data)->fault;

    logic->incomplete = fault->error;
    if (fault->kind != FAULT_NONE)
        leader_logic_record(logic, fault);
    return LEADER_ON_TRANSFERRED;
}

/* The loss of a slot implies that of its files. */
void leader_logic_log_incomplete(struct leader_logic *logic)
{
    enum fault_kind kind = logic->announced.kind;
    int status = logic->incomplete.status;

    if (status != 0 && !sequel_is_attempt(logic->announced_sequel) &&
        kind != FAULT_INCOMPLETE &&
        (kind != FAULT_SLOT_LOST || status != STATUS_SLOT_LOST))
        logic_log(logic, error_describe(&logic->incomplete));
}

/* Have the slots report if their ranks wait for one that has exited after so
 * many calls of MPI_Finalize. */
static void logic_note_early_exit(struct leader_logic *logic,
                                  const struct fault *fault)
{
    struct world_status *world = world_status_find(logic, fault->world);

    if (!world || fault->finalize_count >= world->lowest_finalize_count)
        return;
    world->lowest_finalize_count = fault->finalize_count;
    leader_logic_broadcast(
        logic, (struct job_msg){.kind = JOB_EARLY_EXIT,
                                .world = fault->world,
                                .finalize_count = fault->finalize_count});
}

/* The job may survive FAULT, but not if other ranks need its rank in order to
 * finish MPI_Init, for their first program or for a later one. */
static void logic_note_absence(struct leader_logic *logic,
                               const struct fault *fault)
{
    struct fault absence = *fault;

    if (fault->state == CLIENT_ACTIVE)
        return;
    absence.kind = FAULT_ABSENT;
    absence.is_killed_on_request = false;
    if (fault->state == CLIENT_ABSENT)
        error_reword(
            &absence.error,
            "%s before MPI_Init, so the other ranks cannot complete MPI_Init",
            fault->error.text);
    leader_logic_record(logic, &absence);
    logic_note_early_exit(logic, fault);
}

static struct job_msg fault_to_notification(const struct fault *fault)
{
    return (struct job_msg){.kind = JOB_RANK_FAILED,
                            .world = fault->world,
                            .rank = fault->rank,
                            .status = fault->error.status,
                            .is_killed_on_request =
                                fault->is_killed_on_request};
}

/* An abort asks for the end of the job, and a parent cannot leave
 * MPI_Comm_spawn without all of its children. */
static bool logic_can_survive(const struct leader_logic *logic,
                              const struct fault *fault)
{
    const struct world_status *world = world_status_find(logic, fault->world);

    return logic->config.keep_going && fault->is_exit && world &&
           !world->is_awaited;
}

/* The survivors are notified only after the round, so that what they do then
 * cannot be taken for its cause.  An exit with status 0 is named only if it
 * proves to be a failure. */
static int logic_survive(struct leader_logic *logic, const struct fault *fault)
{
    const struct failed_rank failed = {fault_to_notification(fault),
                                       fault->kind == FAULT_UNFINALIZED
                                           ? NULL
                                           : error_describe(&fault->error)};

    fsm_queue_push(&logic->failed_ranks, &failed, sizeof(failed));
    logic_note_absence(logic, fault);
    return LEADER_ON_RANK_FAILED;
}

int on_fault(void *owner, const void *data)
{
    struct leader_logic *logic = owner;
    const struct fault *fault = ((const struct leader_event *)data)->fault;

    if (!fault_is_of_rank(fault))
        return leader_logic_fail(logic, fault);
    leader_logic_record(logic, fault);
    bool can_survive = logic_can_survive(logic, fault);
    if (fault->is_killed_on_request) {
        leader_logic_broadcast(logic, fault_to_notification(fault));
        logic_note_absence(logic, fault);
    } else if (fault_is_checkpoint(logic, fault)) {
        logic_note_absence(logic, fault);
    } else if (fault->kind == FAULT_AFTER_FINALIZE) {
        if (can_survive && leader_logic_state(logic) == LEADER_RUN)
            leader_logic_name(logic, fault);
        logic_note_absence(logic, fault);
    } else if (fault->kind == FAULT_ABSENT ||
               (fault->kind == FAULT_UNFINALIZED && !can_survive)) {
        logic_note_early_exit(logic, fault);
    } else if (can_survive) {
        return logic_survive(logic, fault);
    } else {
        leader_logic_fail(logic, fault);
        return LEADER_ON_RANK_FAILED;
    }
    return LEADER_ON_NOTHING;
}

/* After a terminating signal each rank gets its full time, whatever the others
 * do, unless one of them aborts. */
int on_fault_after_signal(void *owner, const void *data)
{
    const struct fault *fault = ((const struct leader_event *)data)->fault;

    if (fault_is_of_rank(fault) && !fault->is_exit)
        return leader_logic_fail(owner, fault);
    leader_logic_record(owner, fault);
    return LEADER_ON_NOTHING;
}

int on_settle_timer(void *owner, const void *data)
{
    leader_logic_do(owner,
                    (struct leader_action){.kind = LEADER_DO_SYNC_SLOTS});
    return LEADER_ON_NOTHING;
}

int enter_diagnose(void *owner, const void *data)
{
    ((struct leader_logic *)owner)->has_settled = false;
    return on_settle_timer(owner, data);
}

/* Name the round's failed ranks, the cause first, and notify the survivors. */
static int logic_continue(struct leader_logic *logic,
                          const struct fault *result)
{
    struct failed_rank failed;

    if (result->kind != FAULT_NONE)
        leader_logic_name(logic, result);
    while (fsm_queue_pop(&logic->failed_ranks, &failed, sizeof(failed))) {
        if (failed.text && (failed.notification.world != logic->named.world ||
                            failed.notification.rank != logic->named.rank))
            logic_log_survived(logic, failed.text);
        leader_logic_broadcast(logic, failed.notification);
        free(failed.text);
    }
    job_history_add(&logic->history,
                    &(struct job_event){.kind = JOB_EVENT_CONTINUED});
    if (logic->probe_seconds <= 0)
        leader_logic_start_timer(logic, LEADER_TIMER_PROBE,
                                 first_probe_seconds);
    logic->probe_seconds = first_probe_seconds;
    return LEADER_ON_RESUMED;
}

/* A step has already waited after its SIGKILL, so its script need not. */
static bool logic_suspects_other_cause(const struct leader_logic *logic,
                                       const struct fault *result)
{
    return result->kind == FAULT_PEER_ERROR || result->kind == FAULT_SIGABRT ||
           (fault_is_kill(result) && logic->config.slot_count > 1 &&
            logic->step_killed_slot == 0);
}

int on_synced(void *owner, const void *data)
{
    struct leader_logic *logic = owner;
    const struct fault result = leader_logic_result(logic);

    if (!logic->has_settled && logic->named_count == 0 &&
        logic_suspects_other_cause(logic, &result)) {
        logic->has_settled = true;
        leader_logic_start_timer(logic, LEADER_TIMER_SETTLE, settle_seconds);
        return LEADER_ON_NOTHING;
    }
    return logic->trigger.kind != FAULT_NONE ? LEADER_ON_FAILED
                                             : logic_continue(logic, &result);
}

int on_probe_timer(void *owner, const void *data)
{
    leader_logic_do(owner,
                    (struct leader_action){.kind = LEADER_DO_PROBE_SLOTS});
    return LEADER_ON_NOTHING;
}

/* Return whether a rank waits for a spawn that the slots are preparing. */
static bool logic_is_spawning(const struct leader_logic *logic)
{
    const struct world_status *world = TAILQ_FIRST(&logic->worlds);

    while (world && world->is_running)
        world = TAILQ_NEXT(world, entry);
    return world != NULL;
}

/* MPICH cannot be told of a failed rank, and waits for it for ever. */
int on_probed(void *owner, const void *data)
{
    struct leader_logic *logic = owner;
    const struct world_status *world = NULL;

    if (!((const struct leader_event *)data)->is_stalled ||
        logic_is_spawning(logic)) {
        logic->probe_seconds *=
            logic->probe_seconds < PROBE_SECONDS_MAX ? 2 : 1;
        leader_logic_start_timer(logic, LEADER_TIMER_PROBE,
                                 logic->probe_seconds);
        return LEADER_ON_NOTHING;
    }
    struct fault stall = {.kind = FAULT_LAUNCHER};
    TAILQ_FOREACH (world, &logic->worlds, entry)
        job_history_add(&logic->history,
                        &(struct job_event){.kind = JOB_EVENT_BLOCKED,
                                            .fault.world = world->number});
    error_set(&stall.error, "the remaining ranks got stuck inside MPI");
    return leader_logic_fail(logic, &stall);
}
