/* Decides what a submitted job asks of the pool: how its slots are scheduled,
 * and the CPUs and GPUs of each. */
#ifndef PCL_SUBMIT_JOB_SHAPE_H
#define PCL_SUBMIT_JOB_SHAPE_H

#include "job/proto/config.h"
#include "submit/request.h"

enum scheduling {
    SCHEDULING_ANY,      /* the pool decides */
    SCHEDULING_PARALLEL, /* by the dedicated scheduler */
    SCHEDULING_GANG,
};

struct job_shape {
    enum scheduling scheduling;
    const char *container; /* "container" or "docker", or NULL for neither */
    int slots;
    int cpus; /* of each slot; 0 if a line of the user's has an expression */
    int gpus;
    /* The --per-slot that the job needs, lest a static slot that is larger than
     * requested get more ranks; or 0. */
    int ranks_per_slot;
    /* The user's lines release a held job, or it has checkpoints to lose. */
    bool outlasts_holds;
};

/* Fill in SHAPE.  Return 0, or -1 with ERROR set if the options and the user's
 * lines contradict each other. */
int job_shape_compute(struct job_shape *shape,
                      const struct submit_request *request,
                      const struct config *config, struct error *error);

/* Return a phrase such as "a gang of 3 slots of 2 CPUs".  The caller frees it.
 */
char *job_shape_describe(const struct job_shape *shape);

#endif
