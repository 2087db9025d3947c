/* Runs the leader's and the agents' state machines through many seeded
 * orderings of messages, exits, timeouts and lost slots; see
 * test/simulation/sim.h. PCL_TEST_ORDERINGS sets their number. */
#include <stdio.h>

#include "../simulation/sim.h"
#include "unit.h"

/* Return how many of the first COUNT seeds go wrong.  Without IS_SYNC_BROKEN,
 * print a trace of the first one. */
static long count_wrong_runs(long count, bool is_sync_broken)
{
    long wrong_count = 0;

    for (long seed = 1; seed <= count; seed++) {
        char *wrong = sim_run((uint64_t)seed, is_sync_broken, false);

        wrong_count += wrong != NULL;
        if (wrong && !is_sync_broken && wrong_count <= 10)
            printf("# seed %ld: %s\n", seed, wrong);
        if (wrong && !is_sync_broken && wrong_count == 1)
            free(sim_run((uint64_t)seed, false, true));
        free(wrong);
    }
    return wrong_count;
}

static void every_ordering_ends_with_the_right_status_and_cause(void **state)
{
    const char *text = getenv("PCL_TEST_ORDERINGS");
    long count = getenv("PCL_TEST_INSTRUMENTED") ? 5000 : 100000;

    assert_int_equal(
        count_wrong_runs(text ? strtol(text, NULL, 10) : count, false), 0);
}

static void slots_that_overlook_dying_ranks_give_wrong_results(void **state)
{
    assert_true(count_wrong_runs(2000, true) > 0);
}

UNIT_MAIN(TEST(every_ordering_ends_with_the_right_status_and_cause),
          TEST(slots_that_overlook_dying_ranks_give_wrong_results))
