/* Chooses the fault that gives the job its exit status. */
#ifndef PCL_JOB_LEADER_JOB_RESULT_H
#define PCL_JOB_LEADER_JOB_RESULT_H

#include "job/proto/fault.h"

/* The job's result so far.  A zeroed struct means success. */
struct job_result {
    struct fault blamed;
    struct fault early_exit; /* the worst fault of a rank that exited 0 */
    bool has_finalized;      /* some rank has finalized and exited */
};

void job_result_add(struct job_result *result, const struct fault *fault);

/* Blame the rank that exited early, because other ranks need it.  A fault worse
 * than FAULT_SECONDARY stays blamed. */
void job_result_blame_early_exit(struct job_result *result);

/* Call this when all ranks have exited.  If only some finalized, blame one that
 * did not: the others waited for it in MPI_Finalize, though OpenPMIx may have
 * released them. */
void job_result_close(struct job_result *result);

#endif
