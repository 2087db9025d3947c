/* The helpers that the PMIx test clients share; see pmix_helpers.h. */
#include "pmix_helpers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

pmix_proc_t self;
uint32_t job_size;
pmix_rank_t last_rank;

void check_failed(const char *what, const char *file, int line)
{
    fprintf(stderr, "rank %u: %s: line %d: %s\n", self.rank, file, line, what);
    exit(99);
}

pmix_proc_t proc_of(pmix_rank_t rank)
{
    pmix_proc_t proc = self;

    proc.rank = rank;
    return proc;
}

pmix_info_t info_of(const char *key, const void *value, pmix_data_type_t type)
{
    pmix_info_t info = {0};

    PMIx_Info_load(&info, key, value, type);
    return info;
}

pmix_info_t flag_of(const char *key)
{
    return info_of(key, &(bool){true}, PMIX_BOOL);
}

pmix_value_t *get_value(pmix_proc_t proc, const char *key)
{
    pmix_value_t *value = NULL;

    CHECK_PMIX(PMIx_Get(&proc, key, NULL, 0, &value));
    return value;
}

uint32_t get_job_size(void)
{
    pmix_value_t *value = get_value(proc_of(ALL), PMIX_JOB_SIZE);
    uint32_t size = value->data.uint32;

    PMIX_VALUE_RELEASE(value);
    return size;
}

void barrier(void)
{
    CHECK_PMIX(PMIx_Fence(NULL, 0, NULL, 0));
}

void scenario_run(const struct scenario *scenarios, const char *name)
{
    const struct scenario *chosen = scenarios;

    CHECK(name != NULL);
    while (chosen->name && strcmp(chosen->name, name) != 0)
        chosen++;
    CHECK(chosen->name != NULL);
    CHECK_PMIX(PMIx_Init(&self, NULL, 0));
    job_size = get_job_size();
    last_rank = job_size - 1;
    chosen->run();
    CHECK_PMIX(PMIx_Finalize(NULL, 0));
    printf("%u ok\n", self.rank);
}
