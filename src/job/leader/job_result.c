#include "job/leader/job_result.h"

void job_result_blame_early_exit(struct job_result *result)
{
    if (result->blamed.kind <= FAULT_SECONDARY &&
        result->early_exit.kind != FAULT_NONE)
        result->blamed = (struct fault){.kind = FAULT_PRIMARY,
                                        .error = result->early_exit.error};
}

void job_result_add(struct job_result *result, const struct fault *fault)
{
    struct fault *held =
        fault->kind < FAULT_SECONDARY ? &result->early_exit : &result->blamed;

    /* A failure after MPI_Finalize that came first is never displaced. */
    if (fault->kind > held->kind && held->kind != FAULT_AFTER_FINALIZE)
        *held = *fault;
    if (fault->kind == FAULT_ABSENT && held->kind == FAULT_ABSENT &&
        fault->finalize_count < held->finalize_count)
        *held = *fault;
    result->has_finalized |=
        fault->kind == FAULT_ABSENT && fault->finalize_count > 0;
    if (result->blamed.kind == FAULT_SECONDARY &&
        result->early_exit.kind == FAULT_UNFINALIZED)
        job_result_blame_early_exit(result);
}

void job_result_close(struct job_result *result)
{
    if (result->has_finalized && result->early_exit.kind == FAULT_UNFINALIZED)
        job_result_blame_early_exit(result);
}
