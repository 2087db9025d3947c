#include "submit/job_shape.h"

#include <stdlib.h>

#include "base/job_limits.h"
#include "base/text.h"
#include "submit/submit_lines.h"

static int divide_up(int64_t dividend, int64_t divisor)
{
    return (int)((dividend + divisor - 1) / divisor);
}

/* Return the fewest ranks that the programs need.  Set the total in COUNTS, if
 * the options fix it. */
static int programs_count_ranks(const struct plan_request *plan,
                                struct rank_request *counts)
{
    int needed = 0;
    bool is_fixed = true;

    *counts = plan->counts;
    if (plan->app_count == 0)
        return counts->ranks ? counts->ranks : 1;
    for (int i = 0; i < plan->app_count; i++) {
        needed += plan->app_ranks[i] ? plan->app_ranks[i] : 1;
        is_fixed &= plan->app_ranks[i] > 0;
    }
    counts->ranks = is_fixed ? needed : 0;
    return needed;
}

/* Return the number that the user's line gives NAME, 0 if the line has an
 * expression, or FALLBACK if there is no such line. */
static int lines_find_count(const struct strv *lines, const char *name,
                            int fallback)
{
    const char *value = submit_lines_find(lines, name);
    int count = 0;

    text_to_int(value, 0, SLOT_CPUS_MAX, &count);
    return value ? count : fallback;
}

/* Apply the planner's own test now, and not after the wait in the queue. */
static int shape_check_fit(const struct job_shape *shape,
                           const struct rank_request *counts,
                           struct error *error)
{
    char host[] = "the pool";
    struct inventory *slots = xcalloc((size_t)shape->slots, sizeof(*slots));
    int *shares = xcalloc((size_t)shape->slots, sizeof(*shares));

    for (int i = 0; i < shape->slots; i++)
        slots[i] = (struct inventory){.host = host,
                                      .cpus = shape->cpus,
                                      .gpus = shape->gpus,
                                      .cpus_are_granted = true};
    int rc = rank_counts_compute(counts, slots, shape->slots, shares, error);
    free(shares);
    free(slots);
    return rc;
}

static int shape_size_slots(struct job_shape *shape, const struct strv *lines,
                            const struct plan_request *plan,
                            struct error *error)
{
    struct rank_request counts;
    int64_t ranks =
        divide_up(programs_count_ranks(plan, &counts), shape->slots);
    int per_gpu = counts.ranks_per_gpu;

    shape->gpus = lines_find_count(lines, "request_gpus",
                                   per_gpu ? divide_up(ranks, per_gpu) : 0);
    if (counts.ranks_per_slot)
        ranks = counts.ranks_per_slot;
    else if (per_gpu && shape->gpus)
        ranks = (int64_t)per_gpu * shape->gpus;
    int64_t cpus = ranks * (counts.cpus_per_rank ? counts.cpus_per_rank : 1);
    if (cpus > SLOT_CPUS_MAX) {
        error_set(error, "each slot would need %lld CPUs, and the limit is %d",
                  (long long)cpus, SLOT_CPUS_MAX);
        return error_set_hint(error, "use more slots");
    }
    shape->cpus = lines_find_count(lines, "request_cpus", (int)cpus);
    if (!counts.ranks && !counts.ranks_per_slot && !per_gpu &&
        !submit_lines_find(lines, "request_cpus"))
        shape->ranks_per_slot = (int)ranks;
    if (!shape->cpus || (per_gpu && !shape->gpus))
        return 0;
    return shape_check_fit(shape, &counts, error);
}

static int shape_choose_universe(struct job_shape *shape,
                                 const struct strv *lines, bool wants_gang,
                                 struct error *error)
{
    bool is_parallel = submit_lines_have(lines, "universe", "parallel");
    bool wants_parallel =
        is_parallel ||
        submit_lines_have(lines, "want_parallel_scheduling", "true");

    if (submit_lines_have(lines, "universe", "docker"))
        shape->container = "docker";
    else if (submit_lines_find(lines, "container_image") ||
             submit_lines_find(lines, "docker_image"))
        shape->container = "container";
    if (is_parallel && shape->container) {
        error_set(error, "the parallel universe ignores a container's image");
        return error_set_hint(error, "leave out 'universe = parallel'");
    }
    if (wants_parallel && wants_gang) {
        error_set(error, "--gang and a --submit-line for parallel scheduling "
                         "contradict each other");
        return error_set_hint(error, "give only one");
    }
    /* A container is a gang by default, because HTCondor does not give back the
     * slots of a job with WantParallelScheduling. */
    if (wants_parallel)
        shape->scheduling = SCHEDULING_PARALLEL;
    else if (wants_gang || shape->container ||
             submit_lines_have(lines, "universe", "vanilla") ||
             submit_lines_find(lines, "want_parallel_scheduling"))
        shape->scheduling = SCHEDULING_GANG;
    return 0;
}

int job_shape_compute(struct job_shape *shape,
                      const struct submit_request *request,
                      const struct config *config, struct error *error)
{
    const struct strv *lines = &request->lines;

    *shape = (struct job_shape){
        .slots = config->slot.local_slot_count,
        .outlasts_holds = submit_lines_find(lines, "periodic_release") ||
                          submit_lines_find(lines, "checkpoint_exit_code"),
    };
    if (shape_choose_universe(shape, lines, config->slot.gang, error) < 0)
        return -1;
    return shape_size_slots(shape, lines, &config->world.plan, error);
}

char *job_shape_describe(const struct job_shape *shape)
{
    struct buf text = {0};

    buf_printf(&text, "a %s of %d slot%s",
               shape->scheduling == SCHEDULING_GANG ? "gang" : "parallel job",
               shape->slots, text_plural(shape->slots));
    if (shape->cpus)
        buf_printf(&text, " of %d CPU%s", shape->cpus,
                   text_plural(shape->cpus));
    if (shape->cpus && shape->gpus)
        buf_printf(&text, " and %d GPU%s", shape->gpus,
                   text_plural(shape->gpus));
    return buf_take(&text);
}
