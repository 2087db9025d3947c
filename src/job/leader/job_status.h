/* A snapshot of a job for --status, and its two printed forms.  Nothing here
 * does I/O; status_queries.c fills the snapshot in. */
#ifndef PCL_JOB_LEADER_JOB_STATUS_H
#define PCL_JOB_LEADER_JOB_STATUS_H

#include "job/proto/slot_status.h"

/* What makes a rank worth a look, the most telling first. */
enum oddity {
    ODD_STOPPED,
    ODD_FAILED,
    ODD_AWAITED,       /* a fence waits for it */
    ODD_MAYBE_AWAITED, /* or for another rank of its island */
    ODD_NEAR_LIMIT,    /* its slot is near the memory limit */
    ODD_BLOCKED,
    ODD_IDLE,      /* while most others compute */
    ODD_COMPUTING, /* while most others are idle */
    ODD_LARGE,     /* it has far more memory than most others */
    ODDITY_COUNT,
};

struct status_rank {
    struct rank_sample sample;
    int step;
    int slot;
    unsigned oddities; /* bit N is for oddity N */
};

struct status_slot {
    const char *host; /* borrowed; NULL until the slot has joined */
    bool is_awaited;  /* the phase cannot end without this slot */
    bool is_silent;   /* it was asked, and has not answered */
    int via;          /* a silent slot through which it is reached, or 0 */
    int64_t memory_bytes;
    int64_t memory_limit; /* 0 if there is none */
};

struct status_step {
    int number; /* 0 while it waits for CPUs */
    const char *phase;
    int rank_count;
    char *command;
};

/* The struct owns its arrays and its strings that are not const. */
struct job_status {
    const char *phase; /* as in the attribute PclPhase */
    const char *task;  /* what the phase is doing, or NULL */
    double seconds;    /* since slot 0's launcher began this attempt */
    int restart;       /* as in PCL_RESTART */
    struct status_slot *slots;
    int slot_count;
    struct status_step *steps;
    size_t step_count;
    struct status_rank *ranks; /* by world and then by rank, without a gap */
    size_t rank_count;
    struct rank_sample script; /* its PID is 0 unless one is running */
    struct strv notes;         /* further sentences about the job */
    struct strv output;        /* the last lines of the ranks */
    struct strv script_output;
};

/* job_status.c */

void job_status_release(struct job_status *status);

/* Return RANK of WORLD, or NULL. */
struct status_rank *job_status_find(const struct job_status *status, int world,
                                    int rank);

/* Take in SLOT's REPLY, except for its fences. */
void job_status_add_slot(struct job_status *status, int slot,
                         const struct slot_status *reply);

/* Add the oddities that follow from the samples, once all have come. */
void job_status_judge(struct job_status *status);

bool status_slot_is_near_limit(const struct status_slot *slot);

/* Each of the rest returns whole lines, which the caller frees. */

/* job_status_text.c.  The result's size does not grow with the job. */
char *job_status_as_text(const struct job_status *status);

/* job_status_json.c.  These return NULL in a build without Jansson.  The second
 * is for a job that cannot be asked. */
char *job_status_as_json(const struct job_status *status);
char *job_status_refusal_as_json(const char *phase, const char *message);

#endif
