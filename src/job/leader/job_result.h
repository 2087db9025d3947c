/* Decides the result of a job, or of one of its worlds: which fault gives the
 * exit status and is named as the cause.  The result is a pure function of the
 * history, the list of events that the leader has seen.
 *
 * When a rank dies, its peers often fail within milliseconds, and their reports
 * may arrive first.  After the first report the leader therefore has every slot
 * report all that has failed so far, and only then records whether the job
 * stops or continues.  The faults up to that record form the first round.  The
 * cause is among them, and is the one that looks least like the result of
 * another. */
#ifndef PCL_JOB_LEADER_JOB_RESULT_H
#define PCL_JOB_LEADER_JOB_RESULT_H

#include "job/proto/fault.h"

enum job_event_kind {
    JOB_EVENT_FAULT,
    JOB_EVENT_CONTINUED, /* a round has ended, and the survivors are notified */
    JOB_EVENT_STOPPED,   /* a round has ended, and the job is being stopped */
    JOB_EVENT_TERMINATED, /* a launcher has got a terminating signal */
    JOB_EVENT_BLOCKED,    /* ranks of the world wait for one that has exited */
    JOB_EVENT_WORLD_ENDED,
};

struct job_event {
    enum job_event_kind kind;
    struct fault fault; /* only its world is set for BLOCKED and WORLD_ENDED */
    bool is_slot_0;     /* TERMINATED: the signal was for the whole job */
    bool is_awaited; /* WORLD_ENDED: a parent still waits in MPI_Comm_spawn */
    bool has_peers;  /* WORLD_ENDED: other worlds are still running */
};

/* A zeroed history is empty. */
struct job_history {
    struct job_event *events;
    size_t count;
    int checkpoint_status; /* with which the job asks for a checkpoint, or 0 */
};

enum { ALL_WORLDS = -1 };

void job_history_release(struct job_history *history);

/* Append EVENT, unless it repeats earlier ones so that it cannot affect any
 * result.  The history therefore does not grow with the number of ranks. */
void job_history_add(struct job_history *history,
                     const struct job_event *event);

/* Remove the events of WORLD, which has ended and has not caused the result. */
void job_history_forget_world(struct job_history *history, int world);

/* Put LOSS in the place of the failures that a SIGKILL has caused in the slots
 * that IS_LOST marks.  Without control groups, HTCondor kills a slot's newest
 * process first, so a launcher may live to report its ranks' deaths. */
void job_history_note_loss(struct job_history *history, const bool *is_lost,
                           const struct fault *loss);

/* Keep any later loss from replacing the SIGKILLs that HISTORY has so far. */
void job_history_confirm_kills(struct job_history *history);

/* If the last event shows that a rank which exited 0 was needed, return that
 * rank's fault, and otherwise NULL.  The result points into HISTORY. */
const struct fault *job_history_blames(const struct job_history *history);

/* Return the fault that decides the result of WORLD, or with ALL_WORLDS that of
 * the job.  Its kind is FAULT_NONE, and its status 0, for success. */
struct fault job_result_decide(const struct job_history *history, int world);

/* Return whether RESULT is neither success nor a checkpoint. */
bool job_history_is_failure(const struct job_history *history,
                            const struct fault *result);

#endif
