/* A simulated job, in virtual time.  The leader's and the agents' state
 * machines are the real ones.  The network, the timers and the MPI ranks are
 * models, whose delays come from a seed, so each seed gives one ordering of the
 * events.
 *
 *     sim.c         the clock and the network
 *     sim_leader.c  performs the leader's actions, as src/job/leader/leader.c
 * does sim_slot.c    performs an agent's actions, as src/job/agent/agent.c does
 *     sim_rank.c    the ranks, their failures, and how their peers respond
 *     scenario.c    chooses what goes wrong, and says what the result must be
 */
#ifndef PCL_TEST_SIMULATION_SIM_H
#define PCL_TEST_SIMULATION_SIM_H

#include <stdint.h>

#include "job/agent/agent_logic.h"
#include "job/leader/leader_logic.h"
#include "job/leader/signal_filter.h"

enum { SIM_SLOTS_MAX = 4, SIM_RANKS_MAX = 6, SIM_WORLDS_MAX = 2 };
enum { SIM_STEPS_MAX = 256 };

/* How a rank ends.  A rank that has lost its peer may end in any way before the
 * one in which that peer did, in this order. */
enum ending {
    END_STUCK,       /* it waits inside MPI for ever */
    END_EXIT_14,     /* Open MPI over TCP */
    END_ABORT_75,    /* Open MPI's MPI_ERR_PROC_FAILED */
    END_FATAL_ERROR, /* MPICH */
    END_SIGPIPE,
    END_ABORT_7,
    END_EXIT_1,
    END_EXIT_0,
    END_SIGABRT,
    END_EXIT_3,
    END_SIGSEGV,
    END_ABORT_0,
    END_SIGTERM,
    END_SIGKILL,
    END_COUNT,
};

/* Where a rank is in its program. */
enum stage {
    STAGE_UNSTARTED,
    STAGE_BEFORE_INIT,
    STAGE_IN_INIT,
    STAGE_RUNNING,
    STAGE_FINALIZING,
    STAGE_FINALIZED,
};

/* The first thing that goes wrong. */
enum trouble {
    TROUBLE_NONE,
    TROUBLE_RANK,    /* the culprit ends at its stage */
    TROUBLE_JOIN,    /* the slot has a bad command line */
    TROUBLE_PREPARE, /* the slot lacks the program */
    TROUBLE_LOSS,
    TROUBLE_EVICTION,
    TROUBLE_SIGTERM, /* to slot 0, and perhaps to every slot */
    TROUBLE_TIMEOUT,
    TROUBLE_COUNT,
};

struct scenario {
    int slot_count;
    int world_count;
    int rank_counts[SIM_WORLDS_MAX];
    bool keep_going;
    bool skips_finalize; /* every rank exits 0 without MPI_Finalize */
    bool refuses_spawn;
    bool loses_files; /* in the stage-out, after whatever else goes wrong */
    bool is_tolerant; /* ranks do without a dead peer after MPI_Init */
    bool ranks_hang;  /* before MPI_Finalize */
    enum trouble trouble;
    int slot;    /* that the trouble strikes */
    double time; /* at which it does */
    int world;
    int culprit;
    enum stage stage;
    enum ending ending; /* for a signal, END_STUCK means that it is ignored */
    bool signals_all_slots;
    bool has_restart; /* one of --restarts is left */
    bool is_gang;
    enum trouble later_trouble; /* once a rank's failure has been diagnosed */
    bool kills_slot;     /* the culprit's SIGKILL goes on to its launcher */
    bool is_sync_broken; /* slots overlook the ranks that are dying */
};

struct sim;
struct step;
typedef void (*step_f)(struct sim *sim, const struct step *step);

/* Something that happens at a time.  RUN decides which fields it uses. */
struct step {
    step_f run;
    int slot;
    int world;
    int number; /* a rank, a timer or the serial number of a request */
    struct job_msg msg;
    struct fault *fault; /* owned by the step */
    double time;
};

struct sim_rank {
    int world;
    int number;
    int slot;
    int local_rank;
    enum stage stage;
    struct client client;
    bool is_waiting; /* for its peers, or for the world that it spawns */
    bool is_dying;
    bool is_reaped;
    bool has_unread_abort;
    bool is_killed_on_request;
    bool is_killed_from_outside; /* by SIGKILL, and not by its launcher */
    enum ending ending;
};

struct sim_slot {
    struct agent_logic *logic;
    bool is_acting;
    bool is_lost;
    bool is_cleaned_up; /* as far as the leader has heard */
    int exit_status;    /* -1 until EXIT arrives */
    enum sequel sequel;
    int sync_serial;
    double last_arrival[2][LANE_COUNT]; /* by direction */
};

struct sim {
    struct scenario scenario;
    uint64_t random;
    bool is_traced;
    double now;
    struct step steps[SIM_STEPS_MAX]; /* the next one is last */
    int step_count;
    struct sim_slot slots[SIM_SLOTS_MAX];
    struct sim_rank ranks[SIM_WORLDS_MAX][SIM_RANKS_MAX];

    struct leader_logic *leader;
    struct signal_filter *signal_filter;
    int sync_serial;
    int sync_missing;
    bool is_spawning; /* the spawned world is planned, and has not started */

    /* What the run has shown. */
    bool has_started;
    bool has_stopped;
    bool has_lost_files;
    bool has_struck;      /* the trouble came before the job was over */
    bool is_struck_early; /* and even before the ranks started */
    bool is_signal_late;  /* slot 0 reported its own after the result was out */
    bool has_exited;
    bool has_net_test;
    bool has_slot_trouble;     /* the leader has heard of a loss or a signal */
    bool has_ended_on_purpose; /* and of slot 0's signal, or of --timeout */
    bool has_lost_killed_slot; /* and of the loss of a SIGKILLed rank's slot */
    double kill_deadline; /* for that loss; 0 until the SIGKILL is reported */
    struct buf log;       /* the leader's messages */
};

/* sim.c */

/* Run the job of SEED, and return NULL if it has ended as it should.  Otherwise
 * return what was wrong, which the caller frees.  A traced run prints the
 * transitions and the ranks' ends. */
char *sim_run(uint64_t seed, bool is_sync_broken, bool is_traced);

int sim_random(struct sim *sim, int count);

/* Return how long something takes: usually little, and at most 0.1 s. */
double sim_delay(struct sim *sim);

void sim_after(struct sim *sim, double seconds, struct step step);

/* Return whether a step like STEP is due, and remove it if CANCELS is set. */
bool sim_find(struct sim *sim, struct step step, bool cancels);

/* Deliver STEP from its slot to the leader, or the other way. */
void sim_send_up(struct sim *sim, enum lane lane, struct step step);
void sim_send_down(struct sim *sim, enum lane lane, struct step step);
enum lane sim_lane_of(const struct job_msg *msg);

void sim_trace(const struct sim *sim, const char *format, ...)
    PRINTF_LIKE(2, 3);

/* sim_leader.c: these run when a slot's message arrives. */
void sim_leader_on_msg(struct sim *sim, const struct step *step);
void sim_leader_on_sync_reply(struct sim *sim, const struct step *step);
void sim_leader_on_spawn(struct sim *sim, const struct step *step);
void sim_leader_on_loss(struct sim *sim, const struct step *step);

/* sim_slot.c */
void sim_slot_join(struct sim *sim, const struct step *step);
void sim_slot_on_msg(struct sim *sim, const struct step *step);
void sim_slot_on_sync(struct sim *sim, const struct step *step);
void sim_slot_post(struct sim *sim, int slot, struct agent_event event);
void sim_slot_send(struct sim *sim, int slot, struct job_msg msg,
                   const struct fault *fault);
void sim_slot_poll(struct sim *sim, int slot);
void sim_slot_strike(struct sim *sim, int slot, enum trouble trouble);

/* sim_rank.c */
typedef void (*sim_rank_f)(struct sim *sim, struct sim_rank *rank);

/* Visit the ranks that have started in SLOT and WORLD and are not reaped, and
 * return their number.  -1 stands for every slot or world.  VISIT may be NULL.
 */
int sim_ranks_visit(struct sim *sim, int slot, int world, sim_rank_f visit);

void sim_ranks_start(struct sim *sim, int slot, int world);
void sim_ranks_resume_parent(struct sim *sim);
bool sim_ranks_are_stalled(struct sim *sim);
void sim_rank_kill(struct sim *sim, struct sim_rank *rank);
void sim_rank_kill_on_request(struct sim *sim, struct sim_rank *rank);
void sim_rank_terminate(struct sim *sim, struct sim_rank *rank);
void sim_rank_notify(struct sim *sim, struct sim_rank *rank);
void sim_rank_find_ending(struct sim *sim, struct sim_rank *rank);

/* Return the exit status that a user expects of a job that fails by ENDING. */
int ending_to_status(enum ending ending);

/* scenario.c */
void scenario_choose(struct sim *sim);

/* Return NULL if the job has ended as it should, or else an explanation. */
char *scenario_check(struct sim *sim);

#endif
