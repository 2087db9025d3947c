#include "sim.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/exit_status.h"
#include "base/text.h"

/* The job's exit status, and how its first message begins. */
struct outcome {
    int status;
    char cause[32]; /* empty if there must be no message */
};

static void sim_place_ranks(struct sim *sim, int world)
{
    int counts[SIM_SLOTS_MAX] = {0};

    sim->scenario.rank_counts[world] = 2 + sim_random(sim, SIM_RANKS_MAX - 1);
    for (int i = 0; i < sim->scenario.rank_counts[world]; i++) {
        int slot = sim_random(sim, sim->scenario.slot_count);

        sim->ranks[world][i] = (struct sim_rank){.world = world,
                                                 .number = i,
                                                 .slot = slot,
                                                 .local_rank = counts[slot]++};
    }
}

static void scenario_choose_culprit(struct sim *sim)
{
    static const enum stage stages[] = {STAGE_BEFORE_INIT, STAGE_IN_INIT,
                                        STAGE_RUNNING, STAGE_RUNNING,
                                        STAGE_FINALIZED};
    static const enum ending endings[] = {END_EXIT_1,  END_EXIT_0,  END_SIGABRT,
                                          END_EXIT_3,  END_SIGSEGV, END_SIGKILL,
                                          END_ABORT_7, END_ABORT_0};
    struct scenario *scenario = &sim->scenario;

    scenario->world =
        scenario->refuses_spawn ? 0 : sim_random(sim, scenario->world_count);
    scenario->culprit = sim_random(sim, scenario->rank_counts[scenario->world]);
    scenario->stage = stages[sim_random(sim, COUNT_OF(stages))];
    /* The last two, the aborts, need an initialized MPI. */
    scenario->ending = endings[sim_random(
        sim,
        (int)COUNT_OF(endings) - (scenario->stage == STAGE_RUNNING ? 0 : 2))];
    scenario->is_tolerant = sim_random(sim, 4) == 0;
    scenario->kills_slot =
        scenario->ending == END_SIGKILL &&
        sim->ranks[scenario->world][scenario->culprit].slot != 0 &&
        sim_random(sim, 2);
    if (scenario->ending != END_EXIT_0 && scenario->slot != 0 &&
        !scenario->kills_slot && sim_random(sim, 4) == 0)
        scenario->later_trouble =
            sim_random(sim, 2) ? TROUBLE_LOSS : TROUBLE_EVICTION;
}

void scenario_choose(struct sim *sim)
{
    static const enum ending responses[] = {END_SIGTERM, END_STUCK, END_EXIT_0};
    struct scenario *scenario = &sim->scenario;

    scenario->trouble = sim_random(sim, 2)
                            ? TROUBLE_RANK
                            : (enum trouble)sim_random(sim, TROUBLE_COUNT);
    int first_slot = scenario->trouble == TROUBLE_LOSS ||
                     scenario->trouble == TROUBLE_EVICTION;
    scenario->slot_count =
        1 + first_slot + sim_random(sim, SIM_SLOTS_MAX - first_slot);
    scenario->slot =
        first_slot + sim_random(sim, scenario->slot_count - first_slot);
    scenario->time = 0.001 + sim_random(sim, 1000) * 0.001;
    scenario->keep_going = sim_random(sim, 2);
    scenario->world_count = sim_random(sim, 3) ? 1 : 2;
    scenario->refuses_spawn = sim_random(sim, 4) == 0;
    scenario->loses_files = sim_random(sim, 8) == 0;
    scenario->signals_all_slots = sim_random(sim, 2);
    scenario->has_restart = sim_random(sim, 2);
    scenario->is_gang = sim_random(sim, 2);
    for (int world = 0; world < scenario->world_count; world++)
        sim_place_ranks(sim, world);
    if (scenario->trouble == TROUBLE_RANK) {
        scenario_choose_culprit(sim);
    } else if (scenario->trouble == TROUBLE_NONE) {
        scenario->skips_finalize =
            scenario->world_count == 1 && sim_random(sim, 2);
    } else {
        scenario->ending = responses[sim_random(sim, COUNT_OF(responses))];
        scenario->ranks_hang = sim_random(sim, 2);
        scenario->is_tolerant = scenario->ending == END_EXIT_0;
    }
    sim_trace(sim, "%d slots, %d worlds, trouble %d, stage %d%s",
              scenario->slot_count, scenario->world_count, scenario->trouble,
              scenario->stage, scenario->keep_going ? ", --keep-going" : "");
}

static struct outcome outcome_of(int status, const char *prefix, int number)
{
    struct outcome outcome = {.status = status};

    snprintf(outcome.cause, sizeof(outcome.cause), number < 0 ? "%s" : "%s %d ",
             prefix, number);
    return outcome;
}

static struct outcome scenario_expect_of_rank(const struct scenario *scenario)
{
    struct outcome outcome = {.status = ending_to_status(scenario->ending)};

    if (scenario->ending == END_EXIT_0 && scenario->stage == STAGE_FINALIZED)
        return outcome;
    if (scenario->ending == END_EXIT_0)
        outcome.status = STATUS_EARLY_EXIT;
    snprintf(outcome.cause, sizeof(outcome.cause), "rank %d of world %d ",
             scenario->culprit, scenario->world);
    return outcome;
}

/* After a signal to slot 0, the ranks' own status is the job's. */
static struct outcome scenario_expect_of_signal(const struct sim *sim)
{
    if (sim->is_signal_late && sim->is_struck_early)
        return outcome_of(STATUS_SLOT_LOST, "slot", -1);
    if (sim->has_struck)
        return outcome_of(STATUS_SIGNALLED + SIGTERM,
                          sim->is_struck_early ? "slot 0" : "rank", -1);
    if (sim->scenario.ending == END_STUCK && sim->scenario.ranks_hang)
        return outcome_of(STATUS_SIGNALLED + SIGKILL, "--grace", -1);
    return (struct outcome){0};
}

static struct outcome scenario_expect(const struct sim *sim)
{
    const struct scenario *scenario = &sim->scenario;

    if (sim->has_lost_killed_slot)
        return outcome_of(STATUS_SLOT_LOST, "slot",
                          sim->ranks[scenario->world][scenario->culprit].slot);
    if (scenario->trouble == TROUBLE_RANK)
        return scenario_expect_of_rank(scenario);
    if (scenario->trouble == TROUBLE_SIGTERM)
        return scenario_expect_of_signal(sim);
    if (scenario->trouble == TROUBLE_JOIN ||
        scenario->trouble == TROUBLE_PREPARE)
        return outcome_of(STATUS_LAUNCH_FAILED, "slot", scenario->slot);
    if (!sim->has_struck)
        return (struct outcome){0};
    return scenario->trouble == TROUBLE_TIMEOUT
               ? outcome_of(STATUS_TIMEOUT, "--timeout", -1)
               : outcome_of(STATUS_SLOT_LOST, "slot", scenario->slot);
}

static char *scenario_check_end(struct sim *sim)
{
    if (!sim->has_exited)
        return xstrdup("the job has stalled");
    if (sim_ranks_visit(sim, -1, -1, NULL) > 0)
        return xstrdup("ranks are still running");
    for (int i = 0; i < sim->scenario.slot_count; i++) {
        enum agent_state state = agent_logic_state(sim->slots[i].logic);

        if (state != AGENT_DONE && state != AGENT_DISCOVER)
            return xasprintf("slot %d has not cleaned up", i);
    }
    return NULL;
}

/* STATUS is the one that the attempt must end with. */
static enum sequel scenario_expect_sequel(const struct sim *sim, int status)
{
    const struct scenario *scenario = &sim->scenario;

    if (status == 0 || status == STATUS_LAUNCH_FAILED || sim->has_lost_files ||
        sim->has_ended_on_purpose ||
        (sim->has_slot_trouble && !scenario->is_gang))
        return SEQUEL_NONE;
    if (!sim->has_started)
        return SEQUEL_REJOIN;
    return scenario->has_restart ? SEQUEL_RESTART : SEQUEL_NONE;
}

/* With --keep-going, the survivors of a rank may or may not run to their end.
 */
static char *scenario_check_sequel(const struct sim *sim, int status)
{
    enum sequel expected = scenario_expect_sequel(sim, status);
    const char *log = buf_text(&sim->log);
    const char *line = strstr(log, "; restart 2 of 2");

    if (sim->scenario.keep_going && sim->scenario.trouble == TROUBLE_RANK &&
        !sim->has_lost_killed_slot && !line)
        expected = SEQUEL_NONE;
    for (int i = 0; i < sim->scenario.slot_count; i++) {
        if (!sim->slots[i].is_lost && sim->slots[i].sequel != expected)
            return xasprintf("slot %d has sequel %d, and not %d", i,
                             sim->slots[i].sequel, expected);
    }
    if ((line != NULL) != (expected == SEQUEL_RESTART) ||
        (line && (strstr(log, "ending the job") || strchr(line, '\n')[1])))
        return xasprintf("sequel %d comes with the messages '%s'", expected,
                         log);
    return NULL;
}

/* Return the messages from the one that must name the cause.  With
 * --keep-going, ranks may have been named before their slot was lost. */
static const char *scenario_find_cause(const struct sim *sim)
{
    static const char survived[] = "; the job continues";
    const char *log = buf_text(&sim->log);

    while (sim->has_lost_killed_slot && strstr(log, survived))
        log = strchr(strstr(log, survived), '\n') + 1;
    return log;
}

char *scenario_check(struct sim *sim)
{
    struct outcome expected = scenario_expect(sim);
    const char *log = scenario_find_cause(sim);
    char *wrong = scenario_check_end(sim);

    if (sim->has_lost_files && expected.status == 0)
        expected = outcome_of(STATUS_LAUNCH_FAILED, "files are missing", -1);
    for (int i = 0; i < sim->scenario.slot_count && !wrong; i++) {
        const struct sim_slot *slot = &sim->slots[i];

        if (!slot->is_lost && slot->exit_status != expected.status)
            wrong = xasprintf("slot %d exited %d, and not %d", i,
                              slot->exit_status, expected.status);
    }
    if (!wrong && (expected.cause[0] ? !text_starts_with(log, expected.cause)
                                     : log[0] != '\0'))
        wrong = xasprintf("the cause is '%s', but the job says '%.*s'",
                          expected.cause, (int)strcspn(log, "\n"), log);
    return wrong ? wrong : scenario_check_sequel(sim, expected.status);
}
