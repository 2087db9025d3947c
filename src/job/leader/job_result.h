/* Chooses the fault that gives the job its exit status. */
#ifndef PCL_JOB_LEADER_JOB_RESULT_H
#define PCL_JOB_LEADER_JOB_RESULT_H

#include "job/proto/fault.h"

/* The job's result so far.  A zeroed verdict is success. */
struct job_result {
    struct fault blamed;
    struct fault early_exit; /* the worst that exited 0 */
    bool has_finalized;      /* some rank has, and exited */
};

void job_result_add(struct job_result *result, const struct fault *fault);

/* Others need the deserter, so it is at fault. */
void job_result_blame_early_exit(struct job_result *result);

/* All ranks have exited.  If only some finalized, those waited for the rest in
 * MPI_Finalize, though OpenPMIx may have let them go. */
void job_result_close(struct job_result *result);

#endif
