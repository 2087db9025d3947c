/* Generated machines, through hwloc and the wire format, to their ranks'
 * places.  What is expected of random ones is worked out from their specs. */
#include "plan/placement.h"

#include <stdio.h>

#include "../programs/machine.h"
#include "base/text.h"
#include "host/hardware_scan.h"
#include "host/topology.h"
#include "unit.h"

enum { SLOTS = 8, HOSTS = 2, DEVICES = 16 };

struct site {
    struct hardware *hosts[HOSTS];
    struct gpus all_gpus[HOSTS];
    struct inventory inventories[SLOTS];
    struct resources resources[SLOTS];
    struct placement_slot placement_slots[SLOTS];
    int count;
    struct plan *plan;
    struct placement *placement;
};

static void site_add_host(struct site *site, int host, const char *spec)
{
    struct buf xml = {0};
    struct buf wire = {0};
    struct error error;

    machine_write(spec, &xml);
    hwloc_topology_t topology = topology_parse(&xml, &error);
    assert_non_null(topology);
    struct hardware *hardware = hardware_scan(topology);
    gpus_add_all(&site->all_gpus[host], hardware->gpu_devices,
                 hardware->gpu_device_count, GPU_BY_HWLOC);
    hardware_pack(hardware, &wire);
    struct reader reader = reader_of(wire.data, wire.length);
    site->hosts[host] = hardware_unpack(&reader);
    assert_true(reader_finished(&reader));
    hardware_destroy(hardware);
    hwloc_topology_destroy(topology);
    buf_release(&wire);
    buf_release(&xml);
}

/* A batch slot with GPU_COUNT of its host's GPUs, and any CPU in its mask. */
static struct resources *site_add_slot(struct site *site, int host, int cpus,
                                       int first_gpu, int gpu_count)
{
    static char names[HOSTS][2] = {"a", "b"};
    int index = site->count++;
    struct resources *resources = &site->resources[index];
    int first = 0;

    site->inventories[index] = (struct inventory){
        .host = names[host], .host_cpus = 999, .cpus = cpus, .gpus = gpu_count};
    resources->mask = bitset_create();
    hwloc_bitmap_set_range(resources->mask, 0,
                           site->hosts[host]->cpu_count - 1);
    resources->cpu_ownership = CPU_OWNERSHIP_GRANTED;
    strv_append(&resources->interfaces, "eth9");
    for (int i = 0; i < gpu_count; i++)
        gpus_append(&resources->gpus,
                    &site->all_gpus[host].items[first_gpu + i]);
    while (site->inventories[first].host != names[host])
        first++;
    site->placement_slots[index] =
        (struct placement_slot){first, site->hosts[host], resources};
    return resources;
}

static void site_forget_plan(struct site *site)
{
    placement_destroy(site->placement);
    plan_destroy(site->plan);
}

static void site_place(struct site *site, struct rank_request counts,
                       enum cpu_binding binding)
{
    struct error error;

    site_forget_plan(site);
    site->plan = plan_create(&(struct plan_request){.counts = counts},
                             site->inventories, site->count, &error);
    assert_non_null(site->plan);
    site->placement =
        placement_create(&(struct placement_request){.cpus = binding}, &counts,
                         site->plan, site->placement_slots);
}

static void site_release(struct site *site)
{
    site_forget_plan(site);
    for (int i = 0; i < site->count; i++)
        resources_release(&site->resources[i]);
    for (int i = 0; i < HOSTS; i++) {
        hardware_destroy(site->hosts[i]);
        gpus_release(&site->all_gpus[i]);
    }
    *site = (struct site){0};
}

#define ASK(...) ((struct rank_request){__VA_ARGS__})

/* EXPECTED is each rank's CPUs or, with a NAME, that variable; "-" for none. */
static void check(const struct site *site, const char *name,
                  const char *expected)
{
    struct buf all = {0};

    for (int rank = 0; rank < site->plan->rank_count; rank++) {
        const struct rank_binding *binding = site->placement->bindings[rank];
        char *cpus = rank_binding_cpus_text(binding);
        const char *value =
            name ? strv_getenv(&binding->variables, name) : cpus;

        buf_printf(&all, "%s%s", rank ? " " : "",
                   value && value[0] ? value : "-");
        free(cpus);
    }
    assert_string_equal(all.data, expected);
    buf_release(&all);
}

static void auto_pins_only_what_the_job_owns(void **state)
{
    struct site site = {0};

    site_add_host(&site, 0, "1x1x4x1");
    struct resources *first = site_add_slot(&site, 0, 2, 0, 0);
    site_place(&site, ASK(0), BIND_AUTO);
    check(&site, NULL, "- -");
    hwloc_bitmap_list_sscanf(first->mask, "1,3");
    site_place(&site, ASK(0), BIND_AUTO);
    check(&site, NULL, "1 3");

    hwloc_bitmap_list_sscanf(first->mask, "0-3");
    site_add_slot(&site, 0, 2, 0, 0);
    site_place(&site, ASK(0), BIND_AUTO);
    check(&site, NULL, "0 1 2 3");
    site_place(&site, ASK(.ranks = 1), BIND_AUTO);
    check(&site, NULL, "0-1");
    site_place(&site, ASK(0), BIND_NONE);
    check(&site, NULL, "- - - -");

    first->offered_cpus = 8;
    site_place(&site, ASK(0), BIND_AUTO);
    check(&site, NULL, "- - - -");
    first->cpu_ownership = CPU_OWNERSHIP_NONE;
    first->offered_cpus = 0;
    site_place(&site, ASK(0), BIND_AUTO);
    check(&site, NULL, "- - - -");
    site_place(&site, ASK(0), BIND_CORE);
    check(&site, NULL, "0 1 2 3");
    site_release(&site);
}

static void auto_never_pins_more_threads_than_cpus(void **state)
{
    struct site site = {0};

    site_add_host(&site, 0, "1x1x4x1");
    struct resources *slot = site_add_slot(&site, 0, 4, 0, 0);
    site_place(&site, ASK(.ranks = 5), BIND_AUTO);
    check(&site, NULL, "- - - - -");
    site_place(&site, ASK(.ranks = 5), BIND_CORE);
    check(&site, NULL, "0 0 1 2 3");
    strv_setenv(&slot->user_env, "OMP_NUM_THREADS", "3,2");
    site_place(&site, ASK(.ranks = 2), BIND_AUTO);
    check(&site, NULL, "- -");
    site_place(&site, ASK(.ranks = 1), BIND_AUTO);
    check(&site, NULL, "0-3");
    site_release(&site);
}

static void whole_cores_come_before_threads(void **state)
{
    struct site site = {0};

    site_add_host(&site, 0, "2x1x2x2");
    site_add_slot(&site, 0, 4, 0, 0)->offered_cpus = 4;
    site_place(&site, ASK(0), BIND_AUTO);
    check(&site, NULL, "0,4 1,5 2,6 3,7");
    site_place(&site, ASK(.ranks = 2, .cpus_per_rank = 1), BIND_AUTO);
    check(&site, NULL, "0,4 2,6");
    site_place(&site, ASK(.ranks = 2, .cpus_per_rank = 1), BIND_NUMA);
    check(&site, NULL, "0-1,4-5 2-3,6-7");
    site_place(&site, ASK(.ranks = 6), BIND_AUTO);
    check(&site, NULL, "0 4 1 2 6 3");
    site_release(&site);
}

static void ranks_keep_to_one_numa_node_where_they_fit(void **state)
{
    struct site site = {0};

    site_add_host(&site, 0, "1x2x4x1");
    site_add_slot(&site, 0, 8, 0, 0);
    site_place(&site, ASK(.ranks = 3, .cpus_per_rank = 2), BIND_AUTO);
    check(&site, NULL, "0-1 4-5 6-7");
    site_release(&site);
}

static void a_rank_for_a_gpu_shares_a_core_before_it_goes_far(void **state)
{
    struct site site = {0};

    site_add_host(&site, 0, "2x1x1x2 cuda@0.0");
    site_add_slot(&site, 0, 4, 0, 1);
    site_place(&site, ASK(.ranks_per_gpu = 2), BIND_AUTO);
    check(&site, NULL, "0 2");
    site_place(&site, ASK(.ranks = 2, .cpus_per_rank = 1), BIND_AUTO);
    check(&site, NULL, "0,2 1,3");
    site_release(&site);
}

static void a_slots_own_cpus_are_used_though_far_from_its_gpu(void **state)
{
    struct site site = {0};

    site_add_host(&site, 0, "2x1x4x1 cuda@1.0");
    hwloc_bitmap_list_sscanf(site_add_slot(&site, 0, 3, 0, 1)->mask, "2-4");
    site_place(&site, ASK(.ranks_per_gpu = 1), BIND_AUTO);
    check(&site, NULL, "2-4");
    site_place(&site, ASK(.ranks_per_gpu = 1, .cpus_per_rank = 1), BIND_AUTO);
    check(&site, NULL, "4");
    site_release(&site);
}

/* One slot for each of the two GPUs of each of two hosts. */
static void check_fabrics(const char *nics_of_a, const char *nics_of_b,
                          const char *expected)
{
    struct site site = {0};

    for (int host = 0; host < HOSTS; host++) {
        char *spec = xasprintf("2x1x1x1 cuda@0.0 cuda@1.0 %s",
                               host ? nics_of_b : nics_of_a);

        site_add_host(&site, host, spec);
        site_add_slot(&site, host, 1, 0, 1);
        site_add_slot(&site, host, 1, 1, 1);
        free(spec);
    }
    site_place(&site, ASK(0), BIND_AUTO);
    check(&site, "FI_VERBS_DEVICE_NAME", expected);
    site_release(&site);
}

static void no_two_ranks_are_left_on_different_fabrics(void **state)
{
    check_fabrics("ib@0.0 ib@1.0", "ib@1.0 ib@0.0",
                  "mlx5_0 mlx5_1 mlx5_1 mlx5_0");
    check_fabrics("ib@0.0 roce@1.0", "ib@0.0 roce@1.0",
                  "mlx5_0 mlx5_0 mlx5_0 mlx5_0");
    check_fabrics("ib@0.0 roce@1.0", "down@0.0 roce@1.0",
                  "mlx5_1 mlx5_1 mlx5_1 mlx5_1");
    check_fabrics("ib@0.0 ib2@0.0", "ib2@0.0", "mlx5_1 mlx5_1 mlx5_0 mlx5_0");
    check_fabrics("ib@0.0 ib2@1.0", "ib@0.0 ib2@1.0", "- - - -");
    check_fabrics("roce@0.0 roce@1.0 ib@1.1", "roce@0.0 roce@1.0 ib@1.1",
                  "mlx5_0 mlx5_1 mlx5_0 mlx5_1");
    check_fabrics("roce@0.0 roce2@1.0", "roce@0.0 roce2@1.0", "- - - -");
    check_fabrics("roce0@0.0 roce0@1.0", "roce0@0.0 roce0@1.0", "- - - -");
    check_fabrics("ib@0.0", "ib2@0.0", "- - - -");
    check_fabrics("ib@0.0", "roce@0.0", "- - - -");
    check_fabrics("down@0.0", "ib@0.0", "- - mlx5_0 mlx5_0");
}

struct spot {
    int numa;
    int bridge;
    bool is_active;
};

struct design {
    int packages, numas, cores, threads;
    struct spot gpus[DEVICES];
    struct spot nics[DEVICES];
    int gpu_count, nic_count;
};

static int random_from(unsigned *seed, int low, int high)
{
    return low + rand_r(seed) % (high - low + 1);
}

static struct spot spot_add(struct buf *spec, const char *kind, int numas,
                            unsigned *seed)
{
    struct spot spot = {random_from(seed, 0, numas - 1),
                        random_from(seed, 0, 1), strcmp(kind, "down") != 0};

    buf_printf(spec, " %s@%d.%d", kind, spot.numa, spot.bridge);
    return spot;
}

static struct design design_invent(struct site *site, unsigned *seed)
{
    struct design design = {0};
    struct buf spec = {0};

    design.packages = random_from(seed, 1, 2);
    design.numas = random_from(seed, 1, 4);
    design.cores = random_from(seed, 2, 8);
    design.threads = 1 << random_from(seed, 0, 2);
    design.gpu_count = random_from(seed, 1, 8);
    design.nic_count = random_from(seed, 0, 6);
    int numas = design.packages * design.numas;
    buf_printf(&spec, "%dx%dx%dx%d vga@0.2", design.packages, design.numas,
               design.cores, design.threads);
    for (int i = 0; i < design.gpu_count; i++)
        design.gpus[i] = spot_add(&spec, "cuda", numas, seed);
    for (int i = 0; i < design.nic_count; i++)
        design.nics[i] =
            spot_add(&spec, rand_r(seed) % 4 ? "ib" : "down", numas, seed);
    site_add_host(site, 0, spec.data);
    buf_release(&spec);
    return design;
}

static int design_common_ancestor(const struct design *design, struct spot a,
                                  struct spot b)
{
    if (a.numa == b.numa)
        return a.bridge == b.bridge ? 4 : 3;
    return a.numa / design->numas == b.numa / design->numas ? 2 : 1;
}

/* Returns the number of the port that the rank is to use first, or -1. */
static int check_nearest_nics(const struct design *design, struct spot gpu,
                              const struct rank_binding *binding)
{
    int best = 0;
    int first = -1;

    for (int i = 0; i < design->nic_count; i++) {
        int common_ancestor =
            design_common_ancestor(design, gpu, design->nics[i]);

        best = design->nics[i].is_active && common_ancestor > best
                   ? common_ancestor
                   : best;
    }
    for (int i = 0; i < design->nic_count; i++) {
        char *name = xasprintf("mlx5_%d:1", i);
        bool is_nearest =
            design->nics[i].is_active &&
            design_common_ancestor(design, gpu, design->nics[i]) == best;

        assert_int_equal(strv_contains(&binding->nics, name), is_nearest);
        if (is_nearest) {
            const char *ucx =
                strv_getenv(&binding->variables, "UCX_NET_DEVICES");

            assert_contains(ucx, name);
            assert_contains(ucx, "eth9");
            first = strcmp(binding->nics.items[0], name) == 0 ? i : first;
        }
        free(name);
    }
    return first;
}

/* No CPU is in two ranks, or outside a mask; nor a core, with OWN_CORES. */
static void check_cpus_are_own(const struct site *site, int cores,
                               bool own_cores)
{
    int *owners = calloc((size_t)site->hosts[0]->cpu_count, sizeof(int));

    for (int rank = 0; rank < site->plan->rank_count; rank++) {
        const struct rank_binding *binding = site->placement->bindings[rank];

        assert_true(binding->is_bound);
        assert_in_range(binding->threads, 1,
                        hwloc_bitmap_weight(binding->cpus));
        assert_true(hwloc_bitmap_isincluded(
            binding->cpus,
            placement_resources_of(site->placement, rank)->mask));
        BITSET_EACH (cpu, binding->cpus) {
            int *owner = &owners[own_cores ? cpu % cores : cpu];

            assert_true(*owner == 0 || *owner == rank + 1);
            *owner = rank + 1;
        }
    }
    free(owners);
}

static bool design_has_a_core_by_each_gpu(const struct design *design)
{
    int counts[DEVICES] = {0};

    for (int i = 0; i < design->gpu_count; i++) {
        if (++counts[design->gpus[i].numa] > design->cores)
            return false;
    }
    return true;
}

/* Ranks with the same choice of ports leave none of those unused that they
 * could have filled. */
static void check_ties_are_spread(const struct design *design,
                                  const struct site *site, const int *loads)
{
    for (int rank = 0; rank < design->gpu_count; rank++) {
        const struct strv *nics = &site->placement->bindings[rank]->nics;
        size_t peers = 0;
        size_t used = 0;

        for (int i = 0; i < design->gpu_count; i++)
            peers += design_common_ancestor(design, design->gpus[rank],
                                            design->gpus[i]) == 4;
        for (size_t i = 0; i < nics->count; i++)
            used += loads[nics->items[i][strlen("mlx5_")] - '0'] > 0;
        assert_true(used >= (peers < nics->count ? peers : nics->count));
    }
}

static void check_one_rank_for_each_gpu(const struct design *design,
                                        const struct site *site, int cores)
{
    int loads[DEVICES] = {0};

    assert_int_equal(site->plan->rank_count, design->gpu_count);
    check_cpus_are_own(site, cores, true);
    for (int rank = 0; rank < design->gpu_count; rank++) {
        const struct rank_binding *binding = site->placement->bindings[rank];
        char *uuid = xasprintf("GPU-%08d-aaaa-bbbb", rank);
        int nic = check_nearest_nics(design, design->gpus[rank], binding);

        assert_string_equal(
            strv_getenv(&binding->variables, "CUDA_VISIBLE_DEVICES"), uuid);
        BITSET_EACH (cpu, binding->cpus)
            assert_int_equal(cpu % cores / design->cores,
                             design->gpus[rank].numa);
        if (nic >= 0)
            loads[nic]++;
        free(uuid);
    }
    check_ties_are_spread(design, site, loads);
}

/* As one slot, or as a slot for each GPU: the host is planned as a whole. */
static void any_machines_gpus_get_near_cpus_and_nics(void **state)
{
    unsigned seed = 1;

    for (int round = 0; round < 300; round++) {
        struct site site = {0};
        struct design design = design_invent(&site, &seed);
        int cpus = site.hosts[0]->cpu_count;
        int slots = round % 2 ? design.gpu_count : 1;

        for (int i = 0; i < slots && design_has_a_core_by_each_gpu(&design);
             i++)
            site_add_slot(&site, 0, cpus / slots, i, design.gpu_count / slots)
                ->cpu_ownership = CPU_OWNERSHIP_ASSUMED;
        if (site.count > 0) {
            site_place(&site, ASK(.ranks_per_gpu = 1), BIND_AUTO);
            check_one_rank_for_each_gpu(&design, &site, cpus / design.threads);
        }
        site_release(&site);
    }
}

static void any_slots_that_fit_get_cpus_of_their_own(void **state)
{
    unsigned seed = 2;

    for (int round = 0; round < 600; round++) {
        struct site site = {0};
        struct design design = design_invent(&site, &seed);
        int cpus = site.hosts[0]->cpu_count;
        int size = round % 3 ? 0 : random_from(&seed, 1, 2);
        int gpu = 0;

        for (int left = cpus; left >= 2 && site.count < SLOTS;) {
            int share = random_from(&seed, 2, left);
            int gpus = random_from(&seed, 0, design.gpu_count - gpu);

            site_add_slot(&site, 0, share, gpu, gpus);
            left -= share;
            gpu += gpus;
        }
        int ranks = random_from(&seed, 1, site.inventories[0].cpus / 2);
        site_place(&site,
                   ASK(.ranks = round % 2 ? ranks : 0, .cpus_per_rank = size),
                   BIND_CORE);
        check_cpus_are_own(&site, 0, false);
        for (int rank = 0; size && rank < site.plan->rank_count; rank++)
            assert_int_equal(site.placement->bindings[rank]->threads, size);
        site_release(&site);
    }
}

UNIT_MAIN(TEST(ranks_keep_to_one_numa_node_where_they_fit),
          TEST(a_rank_for_a_gpu_shares_a_core_before_it_goes_far),
          TEST(auto_pins_only_what_the_job_owns),
          TEST(auto_never_pins_more_threads_than_cpus),
          TEST(whole_cores_come_before_threads),
          TEST(a_slots_own_cpus_are_used_though_far_from_its_gpu),
          TEST(no_two_ranks_are_left_on_different_fabrics),

          TEST(any_machines_gpus_get_near_cpus_and_nics),
          TEST(any_slots_that_fit_get_cpus_of_their_own))
