/* What the PMIx test clients share: the identity of this rank, assertions, and
 * short forms of the PMIx calls that they all make. */
#ifndef PCL_TEST_PROGRAMS_PMIX_HELPERS_H
#define PCL_TEST_PROGRAMS_PMIX_HELPERS_H

#include <pmix.h>

/* A failed assertion prints its place and ends the rank with status 99. */
#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define CHECK_PMIX(call)                                                       \
    check((call) == PMIX_SUCCESS, #call, __FILE__, __LINE__)

#define ALL PMIX_RANK_WILDCARD

/* One test that every rank runs.  The command line chooses it by name. */
struct scenario {
    const char *name;
    void (*run)(void);
};

/* scenario_run() sets these three before it runs the scenario. */
extern pmix_proc_t self;
extern uint32_t job_size;
extern pmix_rank_t last_rank;

/* Runs the scenario called NAME between PMIx_Init() and PMIx_Finalize(), and
 * then prints "RANK ok".  SCENARIOS ends with an entry that has no name. */
void scenario_run(const struct scenario *scenarios, const char *name);

_Noreturn void check_failed(const char *what, const char *file, int line);

/* This is inline so that the static analyzer sees that a failure ends here. */
static inline void check(bool passed, const char *what, const char *file,
                         int line)
{
    if (!passed)
        check_failed(what, file, line);
}

/* Returns the process with RANK in this rank's namespace. */
pmix_proc_t proc_of(pmix_rank_t rank);

pmix_info_t info_of(const char *key, const void *value, pmix_data_type_t type);

/* Returns an attribute whose value is true. */
pmix_info_t flag_of(const char *key);

/* The key must exist.  The caller releases the value. */
pmix_value_t *get_value(pmix_proc_t proc, const char *key);

/* Asks PMIx how many ranks the job has. */
uint32_t get_job_size(void);

/* Waits for all ranks in a fence that collects no data. */
void barrier(void);

#endif
