#include "sim.h"

#include <signal.h>
#include <stdlib.h>

#include "base/exit_status.h"
#include "job/proto/rank_status.h"

enum { SYNC_SECONDS = 3, KILL_SECONDS = 3 };

static void leader_act(struct sim *sim);

static void leader_post(struct sim *sim, struct leader_event event)
{
    leader_logic_post(sim->leader, &event);
    leader_act(sim);
}

static void post_cb(struct sim *sim, const struct step *step)
{
    leader_post(
        sim, (struct leader_event){.kind = (enum leader_event_kind)step->number,
                                   .fault = &(struct fault){.kind = FAULT_NONE},
                                   .is_stalled = sim_ranks_are_stalled(sim)});
}

static void staged_out_cb(struct sim *sim, const struct step *step)
{
    struct fault fault = {.kind = FAULT_NONE};

    sim->has_lost_files = sim->scenario.loses_files;
    if (sim->has_lost_files) {
        fault.kind = FAULT_INCOMPLETE;
        error_set(&fault.error, "files are missing");
    }
    leader_post(
        sim, (struct leader_event){.kind = LEADER_ON_STAGED, .fault = &fault});
}

static void leader_post_after(struct sim *sim, double seconds,
                              enum leader_event_kind kind)
{
    sim_after(sim, seconds, (struct step){.run = post_cb, .number = (int)kind});
}

/* The trouble counts only if the leader hears of it before the job is over. */
static void leader_note_strike(struct sim *sim)
{
    if (sim->scenario.trouble == TROUBLE_RANK || sim->has_stopped)
        return;
    sim->is_struck_early |= !sim->has_started;
    sim->has_struck |=
        !sim->has_started || sim->scenario.trouble != TROUBLE_SIGTERM;
}

/* Whatever comes after the job's last message is left to the next attempt. */
static bool leader_is_undecided(const struct sim *sim)
{
    return leader_logic_state(sim->leader) < LEADER_REPORT;
}

static void timer_cb(struct sim *sim, const struct step *step)
{
    static const enum leader_event_kind events[LEADER_TIMER_COUNT] = {
        [LEADER_TIMER_SETTLE] = LEADER_ON_SETTLE_TIMER,
        [LEADER_TIMER_PROBE] = LEADER_ON_PROBE_TIMER,
        [LEADER_TIMER_ANNOUNCE] = LEADER_ON_ANNOUNCE_TIMER,
        [LEADER_TIMER_KILL] = LEADER_ON_KILL_TIMER,
        [LEADER_TIMER_GRACE] = LEADER_ON_DEADLINE,
        [LEADER_TIMER_TIMEOUT] = LEADER_ON_DEADLINE,
    };
    struct fault fault = {.kind = FAULT_LAUNCHER};

    if (step->number == LEADER_TIMER_TIMEOUT) {
        sim->has_ended_on_purpose |= leader_is_undecided(sim);
        leader_note_strike(sim);
        error_set_status(&fault.error, STATUS_TIMEOUT, "--timeout ran out");
    } else {
        error_set_status(&fault.error, STATUS_SIGNALLED + SIGKILL,
                         "--grace ran out");
    }
    leader_post(sim, (struct leader_event){.kind = events[step->number],
                                           .fault = &fault});
}

static void leader_broadcast(struct sim *sim, struct job_msg msg)
{
    sim->has_started |= msg.kind == JOB_START;
    sim->is_spawning &= msg.kind != JOB_START;
    sim->has_stopped |= msg.kind == JOB_STOP || msg.kind == JOB_EXIT;
    sim->has_exited |= msg.kind == JOB_EXIT;
    for (int slot = 0; slot < sim->scenario.slot_count; slot++)
        sim_send_down(
            sim, sim_lane_of(&msg),
            (struct step){.run = sim_slot_on_msg, .slot = slot, .msg = msg});
}

static void leader_plan(struct sim *sim, int world)
{
    sim->is_spawning = world != MAIN_WORLD;
    leader_broadcast(sim, (struct job_msg){.kind = JOB_WORLD, .world = world});
    leader_logic_post(
        sim->leader, &(struct leader_event){.kind = LEADER_ON_WORLD_PLANNED,
                                            .world = world,
                                            .is_awaited = world != MAIN_WORLD});
}

static void sync_deadline_cb(struct sim *sim, const struct step *step)
{
    sim->sync_serial++;
    leader_post(sim, (struct leader_event){.kind = LEADER_ON_SYNCED});
}

void sim_leader_on_sync_reply(struct sim *sim, const struct step *step)
{
    if (step->number != sim->sync_serial || --sim->sync_missing > 0)
        return;
    sim_find(sim, (struct step){.run = sync_deadline_cb}, true);
    sync_deadline_cb(sim, step);
}

static void leader_sync(struct sim *sim)
{
    sim->sync_missing = sim->scenario.slot_count;
    sim_after(sim, SYNC_SECONDS, (struct step){.run = sync_deadline_cb});
    for (int slot = 0; slot < sim->scenario.slot_count; slot++)
        sim_send_down(sim, LANE_BULK,
                      (struct step){.run = sim_slot_on_sync,
                                    .slot = slot,
                                    .number = sim->sync_serial});
}

static void leader_refuse_spawn(struct sim *sim)
{
    if (sim->is_spawning)
        sim_ranks_resume_parent(sim);
    sim->is_spawning = false;
}

static void leader_change_state(struct sim *sim,
                                const struct leader_action *action)
{
    sim_trace(sim, "leader: %s", action->text);
    if (action->to == LEADER_TERMINATE)
        leader_refuse_spawn(sim);
    if (action->from == LEADER_DIAGNOSE) {
        enum trouble trouble = sim->scenario.later_trouble;

        sim->scenario.later_trouble = TROUBLE_NONE;
        sim_slot_strike(sim, sim->scenario.slot, trouble);
    }
}

static void leader_start_timer(struct sim *sim,
                               const struct leader_action *action)
{
    const struct step step = {.run = timer_cb, .number = (int)action->timer};

    if (!sim_find(sim, step, false))
        sim_after(sim, action->seconds, step);
}

static void leader_perform(struct sim *sim, const struct leader_action *action)
{
    switch (action->kind) {
    case LEADER_DO_CHANGE_STATE:
        leader_change_state(sim, action);
        break;
    case LEADER_DO_BROADCAST:
        leader_broadcast(sim, action->msg);
        break;
    case LEADER_DO_START_TIMER:
        leader_start_timer(sim, action);
        break;
    case LEADER_DO_LOG:
        sim_trace(sim, "message: %s", action->text);
        buf_printf(&sim->log, "%s\n", action->text);
        break;
    case LEADER_DO_DISCOVER:
        sim->has_net_test = sim_random(sim, 2);
        leader_broadcast(sim, (struct job_msg){.kind = JOB_DISCOVER});
        if (!sim->has_net_test)
            leader_logic_post(sim->leader, &(struct leader_event){
                                               .kind = LEADER_ON_NET_UNTESTED});
        break;
    case LEADER_DO_TEST_NETWORK:
        if (sim->has_net_test)
            leader_broadcast(sim, (struct job_msg){.kind = JOB_NET_TEST});
        break;
    case LEADER_DO_STAGE_IN:
        leader_broadcast(sim, (struct job_msg){.kind = JOB_ALLOCATION});
        leader_post_after(sim, sim_delay(sim), LEADER_ON_STAGED);
        break;
    case LEADER_DO_STAGE_OUT:
        sim_after(
            sim, sim->scenario.kills_slot ? sim_random(sim, 4) : sim_delay(sim),
            (struct step){.run = staged_out_cb});
        break;
    case LEADER_DO_PLAN_MAIN_WORLD:
        leader_plan(sim, MAIN_WORLD);
        break;
    case LEADER_DO_CHECK_WORLD:
        leader_logic_post(
            sim->leader, &(struct leader_event){.kind = LEADER_ON_WORLD_CHECKED,
                                                .world = action->world});
        break;
    case LEADER_DO_WORLD_REFUSED:
        leader_refuse_spawn(sim);
        break;
    case LEADER_DO_SYNC_SLOTS:
        leader_sync(sim);
        break;
    case LEADER_DO_PROBE_SLOTS:
        leader_post_after(sim, STALL_PROBE_SECONDS, LEADER_ON_PROBED);
        break;
    case LEADER_DO_AWAIT_OUTPUT:
        leader_post_after(sim, sim_delay(sim), LEADER_ON_OUTPUT_WRITTEN);
        break;
    default:
        break;
    }
}

static void leader_act(struct sim *sim)
{
    struct leader_action action;

    while (leader_logic_next_action(sim->leader, &action)) {
        leader_perform(sim, &action);
        free(action.text);
    }
}

static void leader_on_signal(struct sim *sim, const struct step *step)
{
    struct fault fault = {.kind = step->slot ? FAULT_EVICTION : FAULT_LAUNCHER};

    error_set_status(&fault.error,
                     step->slot ? STATUS_SLOT_LOST : STATUS_SIGNALLED + SIGTERM,
                     "slot %d got SIGTERM", step->slot);
    sim->has_slot_trouble |= leader_is_undecided(sim);
    sim->has_ended_on_purpose |= step->slot == 0 && leader_is_undecided(sim);
    sim->is_signal_late |= step->slot == 0 && sim->log.length > 0;
    leader_note_strike(sim);
    leader_post(sim, (struct leader_event){.kind = LEADER_ON_TERMINATION,
                                           .slot = step->slot,
                                           .fault = &fault,
                                           .msg = &step->msg,
                                           .is_new = signal_filter_is_new(
                                               sim->signal_filter, step->slot,
                                               SIGTERM, sim->now)});
}

void sim_leader_on_msg(struct sim *sim, const struct step *step)
{
    static const struct fault no_fault = {.kind = FAULT_NONE};
    static const enum leader_event_kind events[JOB_KIND_COUNT] = {
        [JOB_JOIN] = LEADER_ON_JOIN,
        [JOB_ADDRESSES] = LEADER_ON_ADDRESSES,
        [JOB_RESOURCES] = LEADER_ON_RESOURCES,
        [JOB_READY] = LEADER_ON_READY,
        [JOB_FAULT] = LEADER_ON_FAULT,
    };
    enum job_kind kind = step->msg.kind;

    sim->slots[step->slot].is_cleaned_up |= kind == JOB_CLEANED_UP;
    if (kind == JOB_FAULT)
        fault_note_sender(step->fault, step->slot);
    if (kind == JOB_FAULT && step->fault->killed_slot != 0)
        sim->kill_deadline = sim->now + KILL_SECONDS;
    if (kind == JOB_GOT_SIGNAL)
        leader_on_signal(sim, step);
    leader_logic_receive(sim->leader, step->slot, &step->msg);
    leader_post(sim, (struct leader_event){
                         .kind = kind == JOB_READY && step->fault
                                     ? LEADER_ON_WORLD_FAILED
                                     : events[kind],
                         .slot = step->slot,
                         .world = step->msg.world,
                         .fault = step->fault ? step->fault : &no_fault});
}

void sim_leader_on_spawn(struct sim *sim, const struct step *step)
{
    enum leader_state state = leader_logic_state(sim->leader);

    if (state == LEADER_RUN || state == LEADER_DIAGNOSE)
        leader_plan(sim, 1);
    else
        sim_ranks_resume_parent(sim);
    leader_act(sim);
}

/* Until a slot has cleaned up, some of its output may be lost with it. */
void sim_leader_on_loss(struct sim *sim, const struct step *step)
{
    struct fault fault = {.kind = FAULT_SLOT_LOST};
    bool is_lost[SIM_SLOTS_MAX] = {false};
    const struct sim_rank *culprit =
        &sim->ranks[sim->scenario.world][sim->scenario.culprit];
    bool is_late = sim->kill_deadline > 0 && sim->now >= sim->kill_deadline;

    sim->has_lost_killed_slot |= culprit->is_killed_from_outside &&
                                 culprit->slot == step->slot && !is_late &&
                                 leader_is_undecided(sim);
    is_lost[step->slot] = true;
    sim->has_slot_trouble |= leader_is_undecided(sim);
    sim->has_struck |= !sim->slots[step->slot].is_cleaned_up;
    error_set_status(&fault.error, STATUS_SLOT_LOST, "slot %d was lost",
                     step->slot);
    leader_post(sim, (struct leader_event){.kind = LEADER_ON_SLOT_LOST,
                                           .fault = &fault,
                                           .is_lost = is_lost});
}
