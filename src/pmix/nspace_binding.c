/* Describes a rank's binding (its CPUs, GPUs and NICs) with the standard PMIx
 * keys and with the keys of pmix_condor_launch.h.  infolist.h declares these
 * functions. */
#include <string.h>

#include "pmix/infolist.h"
#include "pmix_condor_launch.h"

/* Every client gets a copy of all that is registered, so a server registers
 * these keys only for the ranks that it serves.  For other ranks, clients must
 * use PMIx_Query_info. */
static const char *const text_keys[] = {PCL_KEY_HOST, PCL_KEY_CPUS,
                                        PCL_KEY_GPUS, PCL_KEY_NICS};

bool is_binding_key(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(text_keys); i++) {
        if (strcmp(key, text_keys[i]) == 0)
            return true;
    }
    return strcmp(key, PCL_KEY_SLOT) == 0;
}

void nspace_add_binding_key(struct infolist *infolist, const char *key,
                            const struct plan *plan, int rank,
                            const struct rank_binding *binding)
{
    char *text = NULL;

    if (strcmp(key, PCL_KEY_HOST) == 0)
        text = xstrdup(plan_slot_of(plan, rank)->inventory->host);
    else if (strcmp(key, PCL_KEY_CPUS) == 0)
        text = rank_binding_cpus_text(binding);
    else if (strcmp(key, PCL_KEY_GPUS) == 0)
        text = strv_join(&binding->gpus);
    else if (strcmp(key, PCL_KEY_NICS) == 0)
        text = strv_join(&binding->nics);

    if (text)
        infolist_add_string(infolist, key, text);
    else
        infolist_add_u32(infolist, key, plan->ranks[rank].slot);
    free(text);
}

static void nspace_add_cpuset_string(
    struct infolist *infolist, const char *key,
    pmix_status_t (*generate)(const pmix_cpuset_t *, char **),
    const pmix_cpuset_t *cpuset)
{
    char *text = NULL;

    if (generate(cpuset, &text) == PMIX_SUCCESS && text)
        infolist_add_string(infolist, key, text);
    free(text);
}

/* OpenPMIx computes no distances if the CPUs span packages, or if the host has
 * none of these devices. */
static void nspace_add_distances(struct infolist *infolist,
                                 pmix_topology_t *topology,
                                 pmix_cpuset_t *cpuset)
{
    pmix_device_type_t types =
        PMIX_DEVTYPE_GPU | PMIX_DEVTYPE_NETWORK | PMIX_DEVTYPE_OPENFABRICS;
    pmix_device_distance_t *distances = NULL;
    size_t count = 0;
    pmix_info_t info = {0};

    PMIx_Info_load(&info, PMIX_DEVICE_TYPE, &types, PMIX_DEVTYPE);
    if (PMIx_Compute_distances(topology, cpuset, &info, 1, &distances,
                               &count) != PMIX_SUCCESS ||
        count == 0)
        return;
    pmix_data_array_t array = {PMIX_DEVICE_DIST, count, distances};
    infolist_add(infolist, PMIX_DEVICE_DISTANCES, &array, PMIX_DATA_ARRAY);
    PMIx_Data_array_destruct(&array);
}

void nspace_add_binding(struct infolist *infolist, const struct world *world,
                        int rank, hwloc_topology_t topology)
{
    const struct rank_binding *binding = world->bindings[rank];
    char source[] = "hwloc";
    pmix_cpuset_t cpuset = {source, binding->cpus};

    for (size_t i = 0; i < COUNT_OF(text_keys); i++)
        nspace_add_binding_key(infolist, text_keys[i], world->plan, rank,
                               binding);
    nspace_add_cpuset_string(infolist, PMIX_LOCALITY_STRING,
                             PMIx_server_generate_locality_string, &cpuset);
    /* Open MPI 5 treats any rank that has PMIX_CPUSET as bound. */
    if (!binding->is_bound)
        return;
    nspace_add_cpuset_string(infolist, PMIX_CPUSET,
                             PMIx_server_generate_cpuset_string, &cpuset);
    if (binding->package_rank >= 0)
        infolist_add_u16(infolist, PMIX_PACKAGE_RANK, binding->package_rank);
    nspace_add_distances(infolist, &(pmix_topology_t){source, topology},
                         &cpuset);
}
