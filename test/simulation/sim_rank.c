/* Each rank waits for all of its world in MPI_Init, and once more before it
 * finalizes.  Rank 0 may spawn a second world in between.  A rank's peers
 * notice its death at once, and its launcher only when the kernel has freed it.
 */
#include "sim.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/exit_status.h"

static const struct {
    int signo;
    int code;
    const char *abort_text; /* NULL unless the rank aborts */
} endings[END_COUNT] = {
    [END_EXIT_14] = {0, 14, NULL},
    [END_ABORT_75] = {0, 75, ""},
    [END_FATAL_ERROR] = {0, 15, "Fatal error in MPI_Recv"},
    [END_SIGPIPE] = {SIGPIPE, 0, NULL},
    [END_ABORT_7] = {0, 7, "MPI_Abort"},
    [END_EXIT_1] = {0, 1, NULL},
    [END_SIGABRT] = {SIGABRT, 0, NULL},
    [END_EXIT_3] = {0, 3, NULL},
    [END_SIGSEGV] = {SIGSEGV, 0, NULL},
    [END_ABORT_0] = {0, 0, "MPI_Abort"},
    [END_SIGTERM] = {SIGTERM, 0, NULL},
    [END_SIGKILL] = {SIGKILL, 0, NULL},
};

int ending_to_status(enum ending ending)
{
    return endings[ending].signo ? STATUS_SIGNALLED + endings[ending].signo
                                 : endings[ending].code;
}

int sim_ranks_visit(struct sim *sim, int slot, int world, sim_rank_f visit)
{
    int count = 0;

    for (int i = 0; i < SIM_WORLDS_MAX * SIM_RANKS_MAX; i++) {
        struct sim_rank *rank =
            &sim->ranks[i / SIM_RANKS_MAX][i % SIM_RANKS_MAX];

        if (rank->stage == STAGE_UNSTARTED || rank->is_reaped ||
            (slot >= 0 && rank->slot != slot) ||
            (world >= 0 && rank->world != world))
            continue;
        count++;
        if (visit)
            visit(sim, rank);
    }
    return count;
}

static void rank_schedule(struct sim *sim, const struct sim_rank *rank,
                          step_f run)
{
    sim_after(sim, sim_delay(sim),
              (struct step){
                  .run = run, .world = rank->world, .number = rank->number});
}

static void rank_post(struct sim *sim, const struct sim_rank *rank,
                      enum agent_event_kind kind, const struct fault *fault)
{
    sim_slot_post(sim, rank->slot,
                  (struct agent_event){.kind = kind,
                                       .world = rank->world,
                                       .local_rank = rank->local_rank,
                                       .client = &rank->client,
                                       .fault = fault});
}

/* Report RANK's abort if that is unread, or else its exit. */
static void rank_report(struct sim *sim, struct sim_rank *rank)
{
    int code = endings[rank->ending].code;
    char who[32];

    snprintf(who, sizeof(who), "rank %d of world %d", rank->number,
             rank->world);
    struct fault fault =
        rank->has_unread_abort
            ? fault_of_abort(who, code, endings[rank->ending].abort_text)
            : fault_of_exit(who, W_EXITCODE(code, endings[rank->ending].signo),
                            &rank->client);
    rank->has_unread_abort = false;
    fault.world = rank->world;
    fault.rank = rank->number;
    fault.is_killed_on_request = rank->is_killed_on_request;
    rank_post(sim, rank, AGENT_ON_RANK_FAULT, &fault);
}

void sim_rank_find_ending(struct sim *sim, struct sim_rank *rank)
{
    if (rank->has_unread_abort)
        rank_report(sim, rank);
    if (rank->is_dying)
        rank_post(sim, rank, AGENT_ON_RANK_ENDING, NULL);
}

static void reap_cb(struct sim *sim, const struct step *step)
{
    struct sim_rank *rank = &sim->ranks[step->world][step->number];

    sim_rank_find_ending(sim, rank);
    rank->is_reaped = true;
    rank->client.has_exited = true;
    if (rank->ending != END_SIGKILL || rank->is_killed_on_request ||
        rank->is_killed_from_outside)
        rank_report(sim, rank);
    sim_slot_poll(sim, rank->slot);
}

static void rank_end(struct sim *sim, struct sim_rank *rank,
                     enum ending ending);
static void world_release(struct sim *sim, int world);

/* A victim never exits 0, and otherwise only in ways that the launcher promises
 * to tell from the cause. */
static void respond_cb(struct sim *sim, const struct step *step)
{
    struct sim_rank *rank = &sim->ranks[step->world][step->number];
    enum ending cause = sim->scenario.ending;
    enum ending limit = sim->scenario.trouble != TROUBLE_RANK ? END_ABORT_7
                        : cause == END_ABORT_0                ? END_ABORT_7
                        : cause == END_SIGKILL                ? END_SIGSEGV
                                                              : cause;
    enum ending ending = (enum ending)sim_random(sim, (int)limit);

    if (rank->client.state == CLIENT_ACTIVE && ending != END_EXIT_0 &&
        rank->stage != STAGE_FINALIZING)
        rank_end(sim, rank, ending);
}

static void rank_lose_peer(struct sim *sim, struct sim_rank *rank)
{
    rank_schedule(sim, rank, respond_cb);
}

static void rank_end(struct sim *sim, struct sim_rank *rank, enum ending ending)
{
    if (rank->is_dying || ending == END_STUCK)
        return;
    sim_trace(sim, "rank %d of world %d ends with %d%s", rank->number,
              rank->world, ending_to_status(ending),
              endings[ending].abort_text ? ", by an abort" : "");
    rank->is_dying = true;
    rank->ending = ending;
    rank->has_unread_abort = endings[ending].abort_text != NULL;
    rank_schedule(sim, rank, reap_cb);
    if (sim->scenario.is_tolerant)
        world_release(sim, rank->world);
    else if (rank->stage == STAGE_IN_INIT || rank->stage == STAGE_RUNNING)
        sim_ranks_visit(sim, -1, rank->world, rank_lose_peer);
}

static void rank_set_state(struct sim *sim, struct sim_rank *rank,
                           enum client_state state)
{
    rank->client.state = state;
    rank->client.finalize_count += state == CLIENT_FINALIZED;
    rank_post(sim, rank, AGENT_ON_RANK_CHANGED, NULL);
}

static bool rank_is_to_fail(const struct sim *sim, const struct sim_rank *rank)
{
    const struct scenario *scenario = &sim->scenario;

    return scenario->trouble == TROUBLE_RANK &&
           rank->world == scenario->world &&
           rank->number == scenario->culprit && rank->stage == scenario->stage;
}

static void slot_killed_cb(struct sim *sim, const struct step *step)
{
    sim_slot_strike(sim, step->slot, TROUBLE_LOSS);
}

/* The launcher may be killed with its rank, or much later. */
static void rank_fail(struct sim *sim, struct sim_rank *rank)
{
    sim->has_struck = true;
    rank->is_killed_from_outside = sim->scenario.ending == END_SIGKILL;
    rank_end(sim, rank, sim->scenario.ending);
    if (sim->scenario.kills_slot)
        sim_after(sim, sim_delay(sim) * (1 + sim_random(sim, 500)),
                  (struct step){.run = slot_killed_cb, .slot = rank->slot});
}

/* Take RANK through its current stage. */
static void advance_cb(struct sim *sim, const struct step *step)
{
    struct sim_rank *rank = &sim->ranks[step->world][step->number];

    if (rank->is_dying)
        return;
    if (rank_is_to_fail(sim, rank)) {
        rank_fail(sim, rank);
    } else if (rank->stage == STAGE_IN_INIT || rank->stage == STAGE_RUNNING) {
        rank->is_waiting = true;
        world_release(sim, rank->world);
    } else if (rank->stage == STAGE_FINALIZED ||
               (rank->stage == STAGE_FINALIZING &&
                sim->scenario.skips_finalize)) {
        rank_end(sim, rank, END_EXIT_0);
    } else {
        bool is_new = rank->stage == STAGE_BEFORE_INIT;

        rank->stage = is_new ? STAGE_IN_INIT : STAGE_FINALIZED;
        rank_set_state(sim, rank, is_new ? CLIENT_ACTIVE : CLIENT_FINALIZED);
        rank_schedule(sim, rank, advance_cb);
    }
}

static void rank_release(struct sim *sim, struct sim_rank *rank)
{
    bool leaves_init = rank->stage == STAGE_IN_INIT && rank->number == 0;

    if (rank->is_dying)
        return;
    rank->is_waiting = false;
    rank->stage =
        rank->stage == STAGE_IN_INIT ? STAGE_RUNNING : STAGE_FINALIZING;
    if (leaves_init && rank->world != MAIN_WORLD) {
        sim_slot_send(sim, rank->slot,
                      (struct job_msg){.kind = JOB_CONNECTED, .world = 1},
                      NULL);
        sim_ranks_resume_parent(sim);
    }
    if (leaves_init && rank->world == MAIN_WORLD &&
        sim->scenario.world_count > 1)
        sim_send_up(
            sim, LANE_BULK,
            (struct step){.run = sim_leader_on_spawn, .slot = rank->slot});
    else
        rank_schedule(sim, rank, advance_cb);
}

/* Let WORLD's ranks go on, if all that they need are waiting. */
static void world_release(struct sim *sim, int world)
{
    for (int i = 0; i < sim->scenario.rank_counts[world]; i++) {
        const struct sim_rank *rank = &sim->ranks[world][i];
        bool is_running = rank->stage == STAGE_RUNNING;

        if (rank->is_dying ? !sim->scenario.is_tolerant || !is_running
                           : !rank->is_waiting)
            return;
        if (is_running && sim->scenario.ranks_hang)
            return;
    }
    sim_ranks_visit(sim, -1, world, rank_release);
}

void sim_ranks_resume_parent(struct sim *sim)
{
    rank_schedule(sim, &sim->ranks[MAIN_WORLD][0], advance_cb);
}

void sim_ranks_start(struct sim *sim, int slot, int world)
{
    for (int i = 0; i < sim->scenario.rank_counts[world]; i++) {
        struct sim_rank *rank = &sim->ranks[world][i];

        if (rank->slot != slot)
            continue;
        rank->stage = STAGE_BEFORE_INIT;
        rank_schedule(sim, rank, advance_cb);
    }
}

bool sim_ranks_are_stalled(struct sim *sim)
{
    for (int i = 0; i < sim->step_count; i++) {
        if (sim->steps[i].run == advance_cb || sim->steps[i].run == reap_cb)
            return false;
    }
    return true;
}

void sim_rank_kill(struct sim *sim, struct sim_rank *rank)
{
    rank_end(sim, rank, END_SIGKILL);
}

void sim_rank_kill_on_request(struct sim *sim, struct sim_rank *rank)
{
    rank->is_killed_on_request = !rank->is_dying;
    rank_end(sim, rank, END_SIGKILL);
}

void sim_rank_terminate(struct sim *sim, struct sim_rank *rank)
{
    if (sim->scenario.trouble == TROUBLE_RANK)
        rank_end(sim, rank, END_SIGTERM);
    else
        rank_end(sim, rank, sim->scenario.ending);
    sim->has_struck |= rank->ending == END_SIGTERM;
}

/* Once it has been told of a failure, a rank may fail in any way at all. */
void sim_rank_notify(struct sim *sim, struct sim_rank *rank)
{
    enum ending ending = (enum ending)sim_random(sim, END_SIGTERM);

    if ((rank->stage == STAGE_IN_INIT || rank->stage == STAGE_RUNNING) &&
        ending != END_EXIT_0 && sim_random(sim, 2))
        rank_end(sim, rank, ending);
}
