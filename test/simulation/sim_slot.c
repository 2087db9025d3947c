#include "sim.h"

#include <signal.h>
#include <stdlib.h>

void sim_slot_send(struct sim *sim, int slot, struct job_msg msg,
                   const struct fault *fault)
{
    struct step step = {.run = sim_leader_on_msg, .slot = slot, .msg = msg};

    if (fault) {
        step.fault = xcalloc(1, sizeof(*fault));
        *step.fault = *fault;
    }
    sim_send_up(sim, sim_lane_of(&msg), step);
}

/* Send MSG, with a failure of SLOT's launcher if HAS_FAILED is set. */
static void slot_reply(struct sim *sim, int slot, struct job_msg msg,
                       bool has_failed)
{
    struct fault fault = {.kind = FAULT_LAUNCHER};

    error_set(&fault.error, "slot %d cannot start", slot);
    sim_slot_send(sim, slot, msg, has_failed ? &fault : NULL);
}

static bool slot_fails_to_prepare(const struct sim *sim, int slot, int world)
{
    const struct scenario *scenario = &sim->scenario;

    return slot == scenario->slot &&
           (world == MAIN_WORLD ? scenario->trouble == TROUBLE_PREPARE
                                : scenario->refuses_spawn);
}

static void post_cb(struct sim *sim, const struct step *step)
{
    sim_slot_post(
        sim, step->slot,
        (struct agent_event){.kind = (enum agent_event_kind)step->number,
                             .world = step->world});
}

/* This replaces an earlier timer for the same event. */
static void slot_post_after(struct sim *sim, int slot, int world,
                            double seconds, enum agent_event_kind kind)
{
    const struct step step = {
        .run = post_cb, .slot = slot, .world = world, .number = (int)kind};

    sim_find(sim, step, true);
    sim_after(sim, seconds, step);
}

/* The state machine ignores the events that it is not waiting for. */
static void poll_cb(struct sim *sim, const struct step *step)
{
    int slot = step->slot;
    enum agent_state state = agent_logic_state(sim->slots[slot].logic);

    for (int world = 0; world < sim->scenario.world_count; world++) {
        if (sim_ranks_visit(sim, slot, world, NULL) == 0)
            sim_slot_post(sim, slot,
                          (struct agent_event){.kind = AGENT_ON_RANKS_EXITED,
                                               .world = world});
    }
    if (state == AGENT_WAIT_EOF && sim_random(sim, 4))
        slot_post_after(sim, slot, 0, 0, AGENT_ON_PIPES_CLOSED);
    if (state == AGENT_KILL &&
        sim_ranks_visit(sim, slot, -1, sim_rank_kill) == 0)
        slot_post_after(sim, slot, 0, 0, AGENT_ON_PROCESSES_GONE);
}

void sim_slot_poll(struct sim *sim, int slot)
{
    const struct step step = {.run = poll_cb, .slot = slot};

    if (!sim_find(sim, step, false))
        sim_after(sim, 0, step);
}

static void slot_perform_for_world(struct sim *sim, int slot,
                                   const struct agent_action *action)
{
    int world = action->world;
    bool fails = slot_fails_to_prepare(sim, slot, world);

    switch (action->kind) {
    case AGENT_DO_PREPARE:
        slot_post_after(sim, slot, world, sim_delay(sim),
                        fails ? AGENT_ON_PREPARE_FAILED : AGENT_ON_PREPARED);
        break;
    case AGENT_DO_SEND_READY:
        slot_reply(sim, slot,
                   (struct job_msg){.kind = JOB_READY, .world = world}, fails);
        break;
    case AGENT_DO_START_RANKS:
        sim_ranks_start(sim, slot, world);
        break;
    case AGENT_DO_KILL_RANKS:
        sim_ranks_visit(sim, slot, world, sim_rank_kill_on_request);
        break;
    case AGENT_DO_NOTIFY_RANKS:
        sim_ranks_visit(sim, slot, world, sim_rank_notify);
        break;
    case AGENT_DO_START_BLOCKED_TIMER:
        slot_post_after(sim, slot, world, action->seconds,
                        AGENT_ON_BLOCKED_TIMER);
        break;
    default:
        break;
    }
}

static void slot_perform(struct sim *sim, int slot,
                         const struct agent_action *action)
{
    switch (action->kind) {
    case AGENT_DO_TRACE:
        sim_trace(sim, "slot %d: %s", slot, action->text);
        sim_slot_poll(sim, slot);
        break;
    case AGENT_DO_SEND:
        sim_slot_send(sim, slot, action->msg, NULL);
        break;
    case AGENT_DO_SEND_FAULT:
        sim_slot_send(sim, slot, (struct job_msg){.kind = JOB_FAULT},
                      action->fault);
        break;
    case AGENT_DO_REPLY_TO_SYNC:
        sim_send_up(sim, LANE_BULK,
                    (struct step){.run = sim_leader_on_sync_reply,
                                  .slot = slot,
                                  .number = sim->slots[slot].sync_serial});
        break;
    case AGENT_DO_SIGNAL_RANKS:
        sim_ranks_visit(sim, slot, -1, sim_rank_terminate);
        break;
    case AGENT_DO_CLEAN_UP:
        slot_post_after(sim, slot, 0, sim_delay(sim), AGENT_ON_OUTPUT_SENT);
        break;
    case AGENT_DO_START_DEADLINE:
        slot_post_after(sim, slot, 0, action->seconds, AGENT_ON_DEADLINE);
        break;
    case AGENT_DO_START_SYNC_TIMER:
        slot_post_after(sim, slot, 0, action->seconds, AGENT_ON_SYNC_TIMER);
        break;
    default:
        slot_perform_for_world(sim, slot, action);
        break;
    }
}

void sim_slot_post(struct sim *sim, int slot, struct agent_event event)
{
    struct sim_slot *state = &sim->slots[slot];
    struct agent_action action;

    agent_logic_post(state->logic, &event);
    if (state->is_acting)
        return;
    state->is_acting = true;
    while (agent_logic_next_action(state->logic, &action)) {
        slot_perform(sim, slot, &action);
        free(action.text);
        free(action.fault);
    }
    state->is_acting = false;
}

void sim_slot_join(struct sim *sim, const struct step *step)
{
    slot_reply(sim, step->slot, (struct job_msg){.kind = JOB_JOIN},
               sim->scenario.trouble == TROUBLE_JOIN &&
                   sim->scenario.slot == step->slot);
}

void sim_slot_on_msg(struct sim *sim, const struct step *step)
{
    const struct job_msg *msg = &step->msg;
    struct sim_slot *slot = &sim->slots[step->slot];
    struct agent_event event = {.world = msg->world};

    if (slot->is_lost || slot->exit_status >= 0)
        return;
    if (msg->kind == JOB_DISCOVER || msg->kind == JOB_NET_TEST) {
        sim_slot_send(sim, step->slot,
                      (struct job_msg){.kind = msg->kind == JOB_DISCOVER &&
                                                       sim->has_net_test
                                                   ? JOB_ADDRESSES
                                                   : JOB_RESOURCES},
                      NULL);
    } else if (msg->kind == JOB_ALLOCATION) {
        event.kind = AGENT_ON_ALLOCATION;
    } else if (msg->kind == JOB_WORLD) {
        event.kind = AGENT_ON_WORLD;
        event.keep_going = sim->scenario.keep_going;
        for (int i = 0; i < sim->scenario.rank_counts[msg->world]; i++)
            event.rank_count += sim->ranks[msg->world][i].slot == step->slot;
    } else if (msg->kind == JOB_EXIT) {
        slot->exit_status = msg->status;
        slot->sequel = (enum sequel)msg->sequel;
    } else {
        agent_logic_receive(slot->logic, msg);
    }
    sim_slot_post(sim, step->slot, event);
}

void sim_slot_on_sync(struct sim *sim, const struct step *step)
{
    sim->slots[step->slot].sync_serial = step->number;
    if (!sim->scenario.is_sync_broken)
        sim_ranks_visit(sim, step->slot, -1, sim_rank_find_ending);
    sim_slot_post(sim, step->slot, (struct agent_event){.kind = AGENT_ON_SYNC});
}

static void slot_terminate(struct sim *sim, int slot)
{
    sim_trace(sim, "slot %d gets SIGTERM", slot);
    sim_slot_send(sim, slot,
                  (struct job_msg){.kind = JOB_GOT_SIGNAL, .signo = SIGTERM},
                  NULL);
}

void sim_slot_strike(struct sim *sim, int slot, enum trouble trouble)
{
    if (trouble == TROUBLE_LOSS) {
        sim_trace(sim, "slot %d is cut off", slot);
        sim_send_up(sim, LANE_BULK,
                    (struct step){.run = sim_leader_on_loss, .slot = slot});
        sim->slots[slot].is_lost = true;
        slot_post_after(sim, slot, 0, sim_delay(sim), AGENT_ON_CUT_OFF);
    } else if (trouble == TROUBLE_EVICTION) {
        slot_terminate(sim, slot);
    } else if (trouble == TROUBLE_SIGTERM) {
        for (int i = 0; i < sim->scenario.slot_count; i++) {
            if (i == 0 || sim->scenario.signals_all_slots)
                slot_terminate(sim, i);
        }
    }
}
