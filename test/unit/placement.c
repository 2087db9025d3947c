/* Tests of the binding of ranks to CPUs, GPUs and NICs.  Each host is a
 * generated machine (test/programs/machine.h) that passes through hwloc and the
 * wire format.  For random machines, the expected bindings are computed from
 * the machine's specification. */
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

/* Add a batch slot with GPU_COUNT of its host's GPUs.  Its affinity mask holds
 * all of the host's CPUs. */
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

static void site_destroy_plan(struct site *site)
{
    placement_destroy(site->placement);
    plan_destroy(site->plan);
}

static void site_place(struct site *site, struct rank_request counts,
                       enum cpu_binding binding)
{
    struct error error;

    site_destroy_plan(site);
    site->plan = plan_create(&(struct plan_request){.counts = counts},
                             site->inventories, site->count, &error);
    assert_non_null(site->plan);
    site->placement =
        placement_create(&(struct placement_request){.cpus = binding}, &counts,
                         site->plan, site->placement_slots);
}

static void site_release(struct site *site)
{
    site_destroy_plan(site);
    for (int i = 0; i < site->count; i++)
        resources_release(&site->resources[i]);
    for (int i = 0; i < HOSTS; i++) {
        hardware_destroy(site->hosts[i]);
        gpus_release(&site->all_gpus[i]);
    }
    *site = (struct site){0};
}

#define REQUEST(...) ((struct rank_request){__VA_ARGS__})

/* EXPECTED lists each rank's CPUs or, if NAME is given, each rank's value of
 * that variable.  "-" stands for none. */
static void check_bindings(const struct site *site, const char *name,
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

static void auto_binds_only_to_cpus_that_the_job_owns(void **state)
{
    struct site site = {0};

    site_add_host(&site, 0, "1x1x4x1");
    struct resources *first = site_add_slot(&site, 0, 2, 0, 0);
    site_place(&site, REQUEST(0), BIND_AUTO);
    check_bindings(&site, NULL, "- -");
    hwloc_bitmap_list_sscanf(first->mask, "1,3");
    site_place(&site, REQUEST(0), BIND_AUTO);
    check_bindings(&site, NULL, "1 3");

    hwloc_bitmap_list_sscanf(first->mask, "0-3");
    site_add_slot(&site, 0, 2, 0, 0);
    site_place(&site, REQUEST(0), BIND_AUTO);
    check_bindings(&site, NULL, "0 1 2 3");
    site_place(&site, REQUEST(.ranks = 1), BIND_AUTO);
    check_bindings(&site, NULL, "0-1");
    site_place(&site, REQUEST(0), BIND_NONE);
    check_bindings(&site, NULL, "- - - -");

    first->offered_cpus = 8;
    site_place(&site, REQUEST(0), BIND_AUTO);
    check_bindings(&site, NULL, "- - - -");
    first->cpu_ownership = CPU_OWNERSHIP_NONE;
    first->offered_cpus = 0;
    site_place(&site, REQUEST(0), BIND_AUTO);
    check_bindings(&site, NULL, "- - - -");
    site_place(&site, REQUEST(0), BIND_CORE);
    check_bindings(&site, NULL, "0 1 2 3");
    site_release(&site);
}

static void auto_does_not_bind_more_threads_than_cpus(void **state)
{
    struct site site = {0};

    site_add_host(&site, 0, "1x1x4x1");
    struct resources *slot = site_add_slot(&site, 0, 4, 0, 0);
    site_place(&site, REQUEST(.ranks = 5), BIND_AUTO);
    check_bindings(&site, NULL, "- - - - -");
    site_place(&site, REQUEST(.ranks = 5), BIND_CORE);
    check_bindings(&site, NULL, "0 0 1 2 3");
    strv_setenv(&slot->user_env, "OMP_NUM_THREADS", "3,2");
    site_place(&site, REQUEST(.ranks = 2), BIND_AUTO);
    check_bindings(&site, NULL, "- -");
    site_place(&site, REQUEST(.ranks = 1), BIND_AUTO);
    check_bindings(&site, NULL, "0-3");
    site_release(&site);
}

static void whole_cores_are_used_before_hardware_threads(void **state)
{
    struct site site = {0};

    site_add_host(&site, 0, "2x1x2x2");
    site_add_slot(&site, 0, 4, 0, 0)->offered_cpus = 4;
    site_place(&site, REQUEST(0), BIND_AUTO);
    check_bindings(&site, NULL, "0,4 1,5 2,6 3,7");
    site_place(&site, REQUEST(.ranks = 2, .cpus_per_rank = 1), BIND_AUTO);
    check_bindings(&site, NULL, "0,4 2,6");
    site_place(&site, REQUEST(.ranks = 2, .cpus_per_rank = 1), BIND_NUMA);
    check_bindings(&site, NULL, "0-1,4-5 2-3,6-7");
    site_place(&site, REQUEST(.ranks = 6), BIND_AUTO);
    check_bindings(&site, NULL, "0 4 1 2 6 3");
    site_release(&site);
}

static void a_rank_stays_in_one_numa_node_if_it_fits(void **state)
{
    struct site site = {0};

    site_add_host(&site, 0, "1x2x4x1");
    site_add_slot(&site, 0, 8, 0, 0);
    site_place(&site, REQUEST(.ranks = 3, .cpus_per_rank = 2), BIND_AUTO);
    check_bindings(&site, NULL, "0-1 4-5 6-7");
    site_release(&site);
}

static void gpu_ranks_prefer_a_shared_core_to_a_distant_one(void **state)
{
    struct site site = {0};

    site_add_host(&site, 0, "2x1x1x2 cuda@0.0");
    site_add_slot(&site, 0, 4, 0, 1);
    site_place(&site, REQUEST(.ranks_per_gpu = 2), BIND_AUTO);
    check_bindings(&site, NULL, "0 2");
    site_place(&site, REQUEST(.ranks = 2, .cpus_per_rank = 1), BIND_AUTO);
    check_bindings(&site, NULL, "0,2 1,3");
    site_release(&site);
}

static void a_slots_cpus_are_used_even_if_far_from_its_gpu(void **state)
{
    struct site site = {0};

    site_add_host(&site, 0, "2x1x4x1 cuda@1.0");
    hwloc_bitmap_list_sscanf(site_add_slot(&site, 0, 3, 0, 1)->mask, "2-4");
    site_place(&site, REQUEST(.ranks_per_gpu = 1), BIND_AUTO);
    check_bindings(&site, NULL, "2-4");
    site_place(&site, REQUEST(.ranks_per_gpu = 1, .cpus_per_rank = 1),
               BIND_AUTO);
    check_bindings(&site, NULL, "4");
    site_release(&site);
}

/* Check each rank's NIC on two hosts that have two one-GPU slots each. */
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
    site_place(&site, REQUEST(0), BIND_AUTO);
    check_bindings(&site, "FI_VERBS_DEVICE_NAME", expected);
    site_release(&site);
}

static void ranks_never_get_nics_on_different_fabrics(void **state)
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
                  "mlx5_2 mlx5_2 mlx5_2 mlx5_2");
    check_fabrics("roce@0.0 roce2@1.0", "roce@0.0 roce2@1.0", "- - - -");
    check_fabrics("roce0@0.0 roce0@1.0", "roce0@0.0 roce0@1.0", "- - - -");
    check_fabrics("ib@0.0", "ib2@0.0", "- - - -");
    check_fabrics("ib@0.0", "roce@0.0", "- - - -");
    check_fabrics("down@0.0", "ib@0.0", "- - mlx5_0 mlx5_0");
}

/* Where a GPU or NIC is attached. */
struct location {
    int numa;
    int bridge;
    bool is_active;
};

/* The specification of a random machine. */
struct host_spec {
    int packages, numas, cores, threads;
    struct location gpus[DEVICES];
    struct location nics[DEVICES];
    int gpu_count, nic_count;
};

static int random_from(unsigned *seed, int low, int high)
{
    return low + rand_r(seed) % (high - low + 1);
}

static struct location location_add_random(struct buf *spec, const char *kind,
                                           int numas, unsigned *seed)
{
    struct location location = {random_from(seed, 0, numas - 1),
                                random_from(seed, 0, 1),
                                strcmp(kind, "down") != 0};

    buf_printf(spec, " %s@%d.%d", kind, location.numa, location.bridge);
    return location;
}

static struct host_spec add_random_host(struct site *site, unsigned *seed)
{
    struct host_spec host = {0};
    struct buf spec = {0};

    host.packages = random_from(seed, 1, 2);
    host.numas = random_from(seed, 1, 4);
    host.cores = random_from(seed, 2, 8);
    host.threads = 1 << random_from(seed, 0, 2);
    host.gpu_count = random_from(seed, 1, 8);
    host.nic_count = random_from(seed, 0, 6);
    int numas = host.packages * host.numas;
    buf_printf(&spec, "%dx%dx%dx%d vga@0.2", host.packages, host.numas,
               host.cores, host.threads);
    for (int i = 0; i < host.gpu_count; i++)
        host.gpus[i] = location_add_random(&spec, "cuda", numas, seed);
    for (int i = 0; i < host.nic_count; i++)
        host.nics[i] = location_add_random(
            &spec, rand_r(seed) % 4 ? "ib" : "down", numas, seed);
    site_add_host(site, 0, spec.data);
    buf_release(&spec);
    return host;
}

/* Returns 4 for devices on one PCI bridge, 3 on one NUMA node, 2 in one
 * package, and otherwise 1. */
static int closeness(const struct host_spec *host, struct location a,
                     struct location b)
{
    if (a.numa == b.numa)
        return a.bridge == b.bridge ? 4 : 3;
    return a.numa / host->numas == b.numa / host->numas ? 2 : 1;
}

/* Check that the rank has exactly the active NICs nearest its GPU.  Returns the
 * number of the rank's first NIC, or -1 if it has none. */
static int check_nearest_nics(const struct host_spec *host, struct location gpu,
                              const struct rank_binding *binding)
{
    int best = 0;
    int first = -1;

    for (int i = 0; i < host->nic_count; i++) {
        int score = closeness(host, gpu, host->nics[i]);

        best = host->nics[i].is_active && score > best ? score : best;
    }
    for (int i = 0; i < host->nic_count; i++) {
        char *name = xasprintf("mlx5_%d:1", i);
        bool is_nearest = host->nics[i].is_active &&
                          closeness(host, gpu, host->nics[i]) == best;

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

/* Check that each rank is bound within its slot's mask, and that no two ranks
 * share a CPU or, with OWN_CORES, a core. */
static void check_cpus_are_exclusive(const struct site *site, int cores,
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

static bool has_a_core_near_each_gpu(const struct host_spec *host)
{
    int counts[DEVICES] = {0};

    for (int i = 0; i < host->gpu_count; i++) {
        if (++counts[host->gpus[i].numa] > host->cores)
            return false;
    }
    return true;
}

/* Check that ranks with the same nearest NICs are spread over as many of those
 * NICs as possible. */
static void check_ties_are_spread(const struct host_spec *host,
                                  const struct site *site, const int *loads)
{
    for (int rank = 0; rank < host->gpu_count; rank++) {
        const struct strv *nics = &site->placement->bindings[rank]->nics;
        size_t peers = 0;
        size_t used = 0;

        for (int i = 0; i < host->gpu_count; i++)
            peers += closeness(host, host->gpus[rank], host->gpus[i]) == 4;
        for (size_t i = 0; i < nics->count; i++)
            used += loads[nics->items[i][strlen("mlx5_")] - '0'] > 0;
        assert_true(used >= (peers < nics->count ? peers : nics->count));
    }
}

static void check_one_rank_for_each_gpu(const struct host_spec *host,
                                        const struct site *site, int cores)
{
    int loads[DEVICES] = {0};

    assert_int_equal(site->plan->rank_count, host->gpu_count);
    check_cpus_are_exclusive(site, cores, true);
    for (int rank = 0; rank < host->gpu_count; rank++) {
        const struct rank_binding *binding = site->placement->bindings[rank];
        char *uuid = xasprintf("GPU-%08d-aaaa-bbbb", rank);
        int nic = check_nearest_nics(host, host->gpus[rank], binding);

        assert_string_equal(
            strv_getenv(&binding->variables, "CUDA_VISIBLE_DEVICES"), uuid);
        BITSET_EACH (cpu, binding->cpus)
            assert_int_equal(cpu % cores / host->cores, host->gpus[rank].numa);
        if (nic >= 0)
            loads[nic]++;
        free(uuid);
    }
    check_ties_are_spread(host, site, loads);
}

/* The rounds alternate between one slot for the host and one for each GPU.  The
 * same checks hold for both, because a host's slots are placed together. */
static void random_hosts_bind_ranks_near_their_gpus(void **state)
{
    unsigned seed = 1;

    for (int round = 0; round < 300; round++) {
        struct site site = {0};
        struct host_spec host = add_random_host(&site, &seed);
        int cpus = site.hosts[0]->cpu_count;
        int slots = round % 2 ? host.gpu_count : 1;

        for (int i = 0; i < slots && has_a_core_near_each_gpu(&host); i++)
            site_add_slot(&site, 0, cpus / slots, i, host.gpu_count / slots)
                ->cpu_ownership = CPU_OWNERSHIP_ASSUMED;
        if (site.count > 0) {
            site_place(&site, REQUEST(.ranks_per_gpu = 1), BIND_AUTO);
            check_one_rank_for_each_gpu(&host, &site, cpus / host.threads);
        }
        site_release(&site);
    }
}

static void random_slots_give_each_rank_exclusive_cpus(void **state)
{
    unsigned seed = 2;

    for (int round = 0; round < 600; round++) {
        struct site site = {0};
        struct host_spec host = add_random_host(&site, &seed);
        int cpus = site.hosts[0]->cpu_count;
        int size = round % 3 ? 0 : random_from(&seed, 1, 2);
        int gpu = 0;

        for (int left = cpus; left >= 2 && site.count < SLOTS;) {
            int share = random_from(&seed, 2, left);
            int gpus = random_from(&seed, 0, host.gpu_count - gpu);

            site_add_slot(&site, 0, share, gpu, gpus);
            left -= share;
            gpu += gpus;
        }
        int ranks = random_from(&seed, 1, site.inventories[0].cpus / 2);
        site_place(
            &site,
            REQUEST(.ranks = round % 2 ? ranks : 0, .cpus_per_rank = size),
            BIND_CORE);
        check_cpus_are_exclusive(&site, 0, false);
        for (int rank = 0; size && rank < site.plan->rank_count; rank++)
            assert_int_equal(site.placement->bindings[rank]->threads, size);
        site_release(&site);
    }
}

UNIT_MAIN(TEST(a_rank_stays_in_one_numa_node_if_it_fits),
          TEST(gpu_ranks_prefer_a_shared_core_to_a_distant_one),
          TEST(auto_binds_only_to_cpus_that_the_job_owns),
          TEST(auto_does_not_bind_more_threads_than_cpus),
          TEST(whole_cores_are_used_before_hardware_threads),
          TEST(a_slots_cpus_are_used_even_if_far_from_its_gpu),
          TEST(ranks_never_get_nics_on_different_fabrics),

          TEST(random_hosts_bind_ranks_near_their_gpus),
          TEST(random_slots_give_each_rank_exclusive_cpus))
