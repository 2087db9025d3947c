/* Tests of steps that run side by side. */
#include "../programs/step_site.h"
#include "unit.h"

#define FOUR_GPUS " cuda@0.0 cuda@0.0 cuda@0.1 cuda@0.1"

static void steps_wait_for_free_cpus(void **state)
{
    struct site *site = site_create("1x1x4x1", "n1 n2 n3");
    struct site_step *first = site_check(site, "mpirun -n 3 a", "000");

    site_check(site, "mpirun -n 2 a", "11");
    site_check(site, "mpirun a", "waits");
    site_check(site, "mpirun -n 8 --oversubscribe a", "waits");
    site_check(site, "mpirun -H n1:2,n3:2 a", "waits");
    site_check(site, "srun -n 13 a", "room for 12");
    site_check(site, "srun --overlap a", "000011112222");
    site_check(site, "srun -N1 a", "2222");
    site_check(site, "srun -n 2 -w n2,n3 a", "waits");
    site_check(site, "pmix_condor_launch -n 1 --per-slot 1 a", "waits");
    first->is_running[0] = false;
    site_check(site, "pmix_condor_launch -n 1 --per-slot 1 a", "0");
    site_check(site, "srun -n 3 a", "waits");
    site_check(site, "mpirun -hostfile hosts -n 2 a", "11");
    site_destroy(site);
}

static void ungranted_cpus_are_oversubscribed(void **state)
{
    struct site *site = site_create("1x1x2x1", "n1 n2");

    site->inventories[0].cpus_are_granted = false;
    site->inventories[1].cpus_are_granted = false;
    site_step_end(site_check(site, "mpirun -n 6 a", "000111"));
    site_step_end(site_check(site, "srun -c 4 a", "01"));
    site_check(site, "srun -N1 -n3 a", "000");
    site_check(site, "srun -N1 -n3 a", "111");
    site_check(site, "srun -n1 a", "waits");
    site_destroy(site);
}

static void inherited_ranks_per_slot_divide_the_slots(void **state)
{
    struct site *site = site_create("1x1x4x1", "n1 n2");

    site->job.world.plan.counts.ranks_per_slot = 2;
    struct site_step *step = site_check(site, "mpirun a", "0011");
    assert_int_equal(step->plan->slots[0].cpus_per_rank, 2);
    site_step_end(step);
    step = site_check(site, "mpirun -n 3 a", "000");
    assert_int_equal(step->plan->slots[0].cpus_per_rank, 1);
    assert_int_equal(step->plan->capacity, 8);
    site_destroy(site);
}

static void assert_sees_gpus(const struct site_step *step, const char *expected)
{
    const char *list = strv_getenv(&step->placement->bindings[0]->variables,
                                   "CUDA_VISIBLE_DEVICES");
    struct buf numbers = {0};

    for (; list && (list = strstr(list, "GPU-")); list++)
        buf_append(&numbers, list + strlen("GPU-0000000"), 1);
    assert_string_equal(buf_text(&numbers), expected);
    buf_release(&numbers);
}

static void steps_get_their_own_gpus(void **state)
{
    struct site *site = site_create("1x1x8x1" FOUR_GPUS, "n1");
    struct site_step *first = site_check(site, "mpirun -n 1 a", "0");

    assert_sees_gpus(first, "0");
    assert_sees_gpus(site_check(site, "srun -n 1 -c 4 a", "0"), "12");
    site_check(site, "mpirun -n 2 a", "waits");
    assert_sees_gpus(site_check(site, "srun -n 1 --gres=none a", "0"), "");
    site_step_end(first);
    assert_sees_gpus(
        site_check(site, "srun -n 2 --gpus-per-task=1 --gpu-bind=none a", "00"),
        "03");
    site_destroy(site);
}

static void a_spawn_avoids_the_shares_of_steps(void **state)
{
    struct site *site = site_create("1x1x4x1", "n1 n2");
    struct apps apps = {0};
    struct rank_map rank_map;

    site_check(site, "srun -n 1 -c 3 a", "0");
    strv_append(&apps_append(&apps)->argv, "a");
    assert_int_equal(free_cpus_map(site_running(site),
                                   &(struct rank_request){0}, &apps, &rank_map,
                                   &site->error),
                     0);
    assert_int_equal(rank_map.rank_count, 5);
    assert_int_equal(rank_map.slots[1], 1);
    rank_map_release(&rank_map);
    apps_release(&apps);
    site_destroy(site);
}

/* What the steps of a site use in one slot or, for the set, on one host. */
struct usage {
    int cpus;
    hwloc_bitmap_t bound;
    struct strv gpus;
};

static void usage_add_step(struct usage *usages, const struct site *site,
                           const struct site_step *step)
{
    size_t before[SITE_SLOTS_MAX] = {0};

    for (int i = 0; i < site->slot_count; i++)
        before[i] = usages[i].gpus.count;
    for (int rank = 0; rank < step->plan->rank_count; rank++) {
        const struct rank_binding *binding = step->placement->bindings[rank];
        int slot = step->plan->ranks[rank].slot;
        struct usage *usage = &usages[slot];
        hwloc_bitmap_t bound = usages[site->slots[slot].host].bound;

        usage->cpus += step->plan->slots[slot].cpus_per_rank;
        assert_true(usage->cpus <= site->inventories[slot].cpus);
        assert_true(binding->is_bound);
        assert_false(hwloc_bitmap_intersects(bound, binding->cpus));
        hwloc_bitmap_or(bound, bound, binding->cpus);
        for (size_t i = 0; i < before[slot]; i++)
            assert_false(strv_contains(&binding->gpus, usage->gpus.items[i]));
        strv_extend(&usage->gpus, binding->gpus.items);
    }
}

static void site_check_disjoint(const struct site *site)
{
    struct usage usages[SITE_SLOTS_MAX] = {0};

    for (int i = 0; i < SITE_SLOTS_MAX; i++)
        usages[i].bound = bitset_create();
    for (int i = 0; i < SITE_STEPS_MAX; i++) {
        if (site->steps[i].share)
            usage_add_step(usages, site, &site->steps[i]);
    }
    for (int i = 0; i < SITE_SLOTS_MAX; i++) {
        hwloc_bitmap_free(usages[i].bound);
        strv_release(&usages[i].gpus);
    }
}

static void site_start_random(struct site *site, unsigned *seed)
{
    static const char *const starts[] = {"mpirun",
                                         "mpirun --map-by node",
                                         "mpirun --map-by slot:pe=2",
                                         "mpirun -H n1:2,n2",
                                         "mpiexec.hydra -ppn 2",
                                         "srun",
                                         "srun -c 3",
                                         "srun -N 2",
                                         "srun -w n2",
                                         "srun --gpus-per-task=1",
                                         "srun -G 2",
                                         "srun --gres=gpu:1",
                                         "pmix_condor_launch --per-slot 2"};
    const char *start = starts[(size_t)rand_r(seed) % COUNT_OF(starts)];
    char *command = xasprintf("%s -n %d a", start, 1 + rand_r(seed) % 5);
    struct site_step *step = site_start(site, command);

    assert_true(step || site->error.status || site_running(site).count > 0);
    free(command);
}

static void shares_never_overlap(void **state)
{
    static const char *const machines[] = {"1x1x8x1", "2x1x2x2", "2x2x3x2",
                                           "2x1x4x1" FOUR_GPUS,
                                           "2x1x4x2" FOUR_GPUS};
    unsigned seed = 1;

    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        struct site *site = site_create(machines[i], "n1 n2 n1");

        for (int round = 0; round < 2000; round++) {
            site_step_end(&site->steps[rand_r(&seed) % 12]);
            site_start_random(site, &seed);
            site_check_disjoint(site);
        }
        site_destroy(site);
    }
}

UNIT_MAIN(TEST(steps_wait_for_free_cpus),
          TEST(ungranted_cpus_are_oversubscribed),
          TEST(inherited_ranks_per_slot_divide_the_slots),
          TEST(steps_get_their_own_gpus),
          TEST(a_spawn_avoids_the_shares_of_steps), TEST(shares_never_overlap))
