/* A state machine of leader_logic.h, with its timers and the code that performs
 * its actions.  Step 0 is the job itself, and the others are those of a job
 * script.  step.c performs the actions that are alike for both, and
 * step_events.c produces the events of timers and signals. */
#ifndef PCL_JOB_LEADER_STEP_H
#define PCL_JOB_LEADER_STEP_H

#include "base/timer.h"
#include "job/leader/hang_report.h"
#include "job/leader/leader_logic.h"
#include "job/leader/spawn_queue.h"
#include "job/leader/stack_report.h"

struct leader;
struct step;

struct step_config {
    struct leader *leader;
    int number;
    /* A step of a script uses the world's options, the times and what is to be
     * reported.  The members are borrowed. */
    struct config options;
    struct leader_output output;
    /* Perform the remaining actions, and each LEADER_DO_CHANGE_STATE too. */
    void (*perform)(const struct leader_action *action, void *arg);
    void *arg;
};

struct step {
    struct step_config config;
    struct leader *leader;
    int number;
    struct leader_logic *logic;
    bool is_acting; /* the logic's actions are being performed */
    bool is_frozen; /* the job is stopping, and with it this step's ranks */
    struct timer *timers[LEADER_TIMER_COUNT];
    struct timer *output_poll;
    struct report *report;
    bool *is_used; /* by slot: it has had ranks of this step */

    struct spawn_queue *spawn_queue; /* while worlds may start */
    int spawned_world;               /* the last that was planned */
    bool is_spawn_awaited;
    struct error refusal; /* why that world cannot start */

    int terminated_by; /* the first terminating signal, or 0 */
    bool has_timed_out;
    struct hang_query *stall_query;
    struct hang_query *timeout_query;
    struct stack_report *timeout_stacks;
    int stalled_slot_count; /* in the current stall probe */
    int empty_slot_count;
    TAILQ_ENTRY(step) entry; /* in the leader's list */
};

/* step.c */

struct step *step_create(const struct step_config *config);
void step_destroy(struct step *step);

/* Post EVENT to the state machine, and perform the actions that follow. */
void step_post(struct step *step, struct leader_event event);
void step_post_fault(struct step *step, enum leader_event_kind kind,
                     const struct fault *fault);
void step_act(struct step *step);

/* These post an event whose actions are left for step_act().  The second says
 * that WORLD cannot start, and the third that a transfer of files has ended,
 * with a fault of KIND unless ERROR's status is 0. */
void step_note(struct step *step, struct leader_event event);
void step_refuse_world(struct step *step, int world, const struct error *error);
void step_note_staged(struct step *step, enum fault_kind kind,
                      const struct error *error);

/* Add the slots of WORLD to those that STEP has used. */
void step_use_world(struct step *step, int world);

/* Print STEP's plan, as far as its options ask for that. */
void step_report_plan(const struct step *step);

/* Ignore all further events. */
void step_freeze(struct step *step);

/* Call this when STEP's output may have been written. */
void step_note_progress(struct step *step);

/* step_events.c */

void step_create_timers(struct step *step);
void step_sync_slots(struct step *step);
void step_probe_slots(struct step *step);

/* Return whether STEP's ranks have started, and are not being cleaned up. */
bool step_is_running(const struct step *step);

/* Ranks of WORLD have waited long in a fence. */
void step_on_stalled(struct step *step, int world);

/* Handle the signal in MSG, which SLOT's launcher or the step's client has got.
 * It is passed on to the ranks if it IS_NEW. */
void step_on_signal(struct step *step, int slot, const struct job_msg *msg,
                    bool is_new);

/* Return SLOT's name, with its ranks if WITH_RANKS is set, as far as they are
 * known.  The caller frees the result. */
char *step_name_slot(const struct step *step, int slot, bool with_ranks);

#endif
