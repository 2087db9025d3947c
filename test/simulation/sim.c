#include "sim.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A job that runs for longer than this has stalled. */
static const double stall_seconds = 600;

/* This is the SplitMix64 generator. */
int sim_random(struct sim *sim, int count)
{
    uint64_t bits = sim->random += 0x9e3779b97f4a7c15;

    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (int)((bits ^ bits >> 31) % (uint64_t)count);
}

double sim_delay(struct sim *sim)
{
    return sim_random(sim, sim_random(sim, 8) ? 1000 : 100000) * 1e-6;
}

static void sim_insert(struct sim *sim, struct step step)
{
    int index = sim->step_count++;

    assert(index < SIM_STEPS_MAX);
    for (; index > 0 && sim->steps[index - 1].time <= step.time; index--)
        sim->steps[index] = sim->steps[index - 1];
    sim->steps[index] = step;
}

void sim_after(struct sim *sim, double seconds, struct step step)
{
    step.time = sim->now + seconds;
    sim_insert(sim, step);
}

bool sim_find(struct sim *sim, struct step step, bool cancels)
{
    for (int i = 0; i < sim->step_count; i++) {
        struct step *other = &sim->steps[i];

        if (other->run != step.run || other->slot != step.slot ||
            other->world != step.world || other->number != step.number)
            continue;
        if (cancels)
            memmove(other, other + 1,
                    (size_t)(--sim->step_count - i) * sizeof(step));
        return true;
    }
    return false;
}

/* A lane keeps its order.  An urgent message may overtake a bulk one, and never
 * the other way round. */
static void sim_send(struct sim *sim, bool is_up, enum lane lane,
                     struct step step)
{
    double *last = sim->slots[step.slot].last_arrival[is_up];

    if (sim->slots[step.slot].is_lost) {
        free(step.fault);
        return;
    }
    step.time = sim->now + sim_delay(sim);
    if (step.time < last[LANE_URGENT])
        step.time = last[LANE_URGENT];
    if (step.time < last[lane])
        step.time = last[lane];
    last[lane] = step.time;
    sim_insert(sim, step);
}

void sim_send_up(struct sim *sim, enum lane lane, struct step step)
{
    sim_send(sim, true, lane, step);
}

void sim_send_down(struct sim *sim, enum lane lane, struct step step)
{
    sim_send(sim, false, lane, step);
}

enum lane sim_lane_of(const struct job_msg *msg)
{
    struct message *message = protocol_pack(msg);
    enum lane lane = message->lane;

    message_unref(message);
    return lane;
}

void sim_trace(const struct sim *sim, const char *format, ...)
{
    va_list args;

    if (!sim->is_traced)
        return;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    printf("# %10.6f %s\n", sim->now, text);
    free(text);
}

static void strike_cb(struct sim *sim, const struct step *step)
{
    sim_slot_strike(sim, step->slot, sim->scenario.trouble);
}

static void sim_open(struct sim *sim)
{
    const struct scenario *scenario = &sim->scenario;

    sim->leader = leader_logic_create(&(struct leader_logic_config){
        .slot_count = scenario->slot_count,
        .keep_going = scenario->keep_going,
        .starts_ranks = true,
        .grace = 25,
        .restart = 1,
        .restart_limit = 1 + scenario->has_restart,
        .slots_return = scenario->is_gang,
        .timeout = scenario->trouble == TROUBLE_TIMEOUT ? scenario->time : 0});
    sim->signal_filter = signal_filter_create(scenario->slot_count);
    for (int slot = 0; slot < scenario->slot_count; slot++) {
        sim->slots[slot].logic = agent_logic_create();
        sim->slots[slot].exit_status = -1;
        sim_after(sim, 0, (struct step){.run = sim_slot_join, .slot = slot});
    }
    sim_after(sim, scenario->time,
              (struct step){.run = strike_cb, .slot = scenario->slot});
}

static void sim_destroy(struct sim *sim)
{
    while (sim->step_count > 0)
        free(sim->steps[--sim->step_count].fault);
    for (int slot = 0; slot < sim->scenario.slot_count; slot++)
        agent_logic_destroy(sim->slots[slot].logic);
    signal_filter_destroy(sim->signal_filter);
    leader_logic_destroy(sim->leader);
    buf_release(&sim->log);
    free(sim);
}

char *sim_run(uint64_t seed, bool is_sync_broken, bool is_traced)
{
    struct sim *sim = xcalloc(1, sizeof(*sim));

    sim->random = seed;
    sim->is_traced = is_traced;
    scenario_choose(sim);
    sim->scenario.is_sync_broken = is_sync_broken;
    sim_open(sim);
    while (sim->step_count > 0 && sim->now < stall_seconds) {
        const struct step step = sim->steps[--sim->step_count];

        sim->now = step.time;
        step.run(sim, &step);
        free(step.fault);
    }
    char *wrong = scenario_check(sim);
    sim_destroy(sim);
    return wrong;
}
