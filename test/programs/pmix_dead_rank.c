/* pmix_dead_rank OPERATION before|during
 *
 * The last rank dies before or during an OPERATION of the other ranks that
 * names it: fence, connect, group or get.  The operation must return.  With
 * the scenario "nothing", a rank only connects and finalizes.
 *
 * The OPERATIONs lookup=SECONDS and fence=SECONDS end by timing out.  The
 * latter is for two survivors, and only one of them enters it. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pmix_helpers.h"

enum { RANKS_MAX = 16 };

static const char *operation;

static pmix_status_t time_out(int seconds)
{
    const pmix_info_t info[] = {info_of(PMIX_TIMEOUT, &seconds, PMIX_INT),
                                info_of(PMIX_WAIT, &(int){0}, PMIX_INT)};
    const pmix_proc_t pair[] = {proc_of(0), proc_of(1)};

    if (strstr(operation, "lookup"))
        return PMIx_Lookup(&(pmix_pdata_t){.key = "never"}, 1, info, 2);
    return self.rank == 0 ? PMIx_Fence(pair, 2, info, 1) : PMIX_SUCCESS;
}

static pmix_status_t operate(void)
{
    const char *seconds = strchr(operation, '=');
    pmix_proc_t procs[RANKS_MAX];
    pmix_info_t *results = NULL;
    pmix_value_t *value = NULL;

    if (seconds)
        return time_out((int)strtol(seconds + 1, NULL, 10));
    CHECK(job_size <= RANKS_MAX);
    for (pmix_rank_t rank = 0; rank < job_size; rank++)
        procs[rank] = proc_of(rank);
    if (strcmp(operation, "fence") == 0)
        return PMIx_Fence(procs, job_size, NULL, 0);
    if (strcmp(operation, "connect") == 0)
        return PMIx_Connect(procs, job_size, NULL, 0);
    if (strcmp(operation, "group") == 0)
        return PMIx_Group_construct("group", procs, job_size, NULL, 0, &results,
                                    &(size_t){0});
    return PMIx_Get(&procs[last_rank], "never.put", NULL, 0, &value);
}

/* The test creates the file "dead" when the launcher has reported the death. */
static void scenario_before(void)
{
    barrier();
    if (self.rank == last_rank)
        raise(SIGKILL);
    while (access("dead", F_OK) < 0)
        poll(NULL, 0, 5);
    operate();
}

/* The pause only makes it likely that the others have begun.  Their second
 * operation begins as soon after the death as any can. */
static void scenario_during(void)
{
    barrier();
    if (self.rank == last_rank) {
        poll(NULL, 0, 100);
        raise(SIGKILL);
    }
    operate();
    operate();
}

static void scenario_nothing(void)
{
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"before", scenario_before},
                                                {"during", scenario_during},
                                                {"nothing", scenario_nothing},
                                                {0}};

    CHECK(argc == 3);
    operation = argv[1];
    scenario_run(scenarios, argv[2]);
    return 0;
}
