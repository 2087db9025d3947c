#include "plan/locality.h"

#include <stdlib.h>
#include <string.h>

struct candidate {
    const char *host;
    const struct ns_ids *ids;
    int slot;
};

/* A bit for each of the words that describe a candidate. */
enum likeness {
    LIKE_KERNEL = 0x01,
    LIKE_HOST = 0x03,
    LIKE_NETWORK = 0x21,
    LIKE_SERVER = 0x3f,
};

static int candidates_compare(const void *left, const void *right,
                              void *likeness)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    const char *const words[][2] = {
        {a->ids->boot, b->ids->boot},
        {a->host, b->host},
        {a->ids->user, b->ids->user},
        {a->ids->pid_namespace, b->ids->pid_namespace},
        {a->ids->user_namespace, b->ids->user_namespace},
        {a->ids->network_namespace, b->ids->network_namespace},
    };
    int order = 0;

    for (size_t i = 0; i < COUNT_OF(words) && order == 0; i++) {
        if (*(const enum likeness *)likeness >> i & 1)
            order = strcmp(words[i][0], words[i][1]);
    }
    return order;
}

/* By slot, the lowest slot that is so alike.  The caller frees it. */
static int *candidates_group(struct candidate *sorted, int count,
                             enum likeness likeness)
{
    int *firsts = xcalloc((size_t)count, sizeof(int));

    qsort_r(sorted, (size_t)count, sizeof(*sorted), candidates_compare,
            &likeness);
    for (int start = 0, end = 0; start < count; start = end) {
        int first = count;

        for (; end < count &&
               candidates_compare(&sorted[start], &sorted[end], &likeness) == 0;
             end++)
            first = sorted[end].slot < first ? sorted[end].slot : first;
        for (int i = start; i < end; i++)
            firsts[sorted[i].slot] = first;
    }
    return firsts;
}

/* It would speak for the launcher, and not for what the ranks will do. */
static bool ns_ids_is_beyond_probe(const struct ns_ids *ids)
{
    return ids->has_contained_ranks || ids->has_user_shm_dir;
}

struct locality *locality_create(const struct inventory *inventories,
                                 const struct ns_ids *namespaces, int count)
{
    struct candidate *sorted = xcalloc((size_t)count, sizeof(*sorted));
    struct locality *locality = xcalloc((size_t)count, sizeof(*locality));

    for (int i = 0; i < count; i++)
        sorted[i] = (struct candidate){inventories[i].host, &namespaces[i], i};

    int *kernels = candidates_group(sorted, count, LIKE_KERNEL);
    int *networks = candidates_group(sorted, count, LIKE_NETWORK);
    int *hosts = candidates_group(sorted, count, LIKE_HOST);
    int *servers = candidates_group(sorted, count, LIKE_SERVER);
    for (int i = 0; i < count; i++) {
        bool is_apart = ns_ids_is_beyond_probe(&namespaces[i]) ||
                        ns_ids_is_beyond_probe(&namespaces[servers[i]]);

        locality[i] = (struct locality){kernels[i], networks[i], hosts[i],
                                        is_apart ? i : servers[i]};
    }
    free(servers);
    free(hosts);
    free(networks);
    free(kernels);
    free(sorted);
    return locality;
}

static enum ucx_shm_limit ucx_shm_limit_between(const struct ns_ids *a,
                                                const struct ns_ids *b)
{
    if (strcmp(a->user, b->user) != 0 ||
        strcmp(a->user_namespace, b->user_namespace) != 0)
        return UCX_SHM_LIMIT_SHARED_MEMORY;
    return strcmp(a->pid_namespace, b->pid_namespace) != 0 ? UCX_SHM_LIMIT_SYSV
                                                           : UCX_SHM_LIMIT_NONE;
}

/* UCX takes all that have one boot id for neighbours, whatever MPI says. */
enum ucx_shm_limit *
locality_find_ucx_shm_limits(const struct locality *locality,
                             const struct ns_ids *namespaces,
                             const struct plan *plan)
{
    enum ucx_shm_limit *ucx_shm_limits =
        xcalloc((size_t)plan->slot_count, sizeof(*ucx_shm_limits));
    const struct ns_ids **seen =
        xcalloc((size_t)plan->slot_count, sizeof(struct ns_ids *));

    for (int i = 0; i < plan->slot_count; i++) {
        const struct inventory *inventory = plan->slots[i].inventory;
        int kernel = locality[i].kernel;

        if (plan->slots[i].rank_count == 0)
            continue;
        seen[kernel] = seen[kernel] ? seen[kernel] : &namespaces[i];
        enum ucx_shm_limit ucx_shm_limit =
            inventory->server != i && inventory->shm_access == SHM_ACCESS_NONE
                ? UCX_SHM_LIMIT_SHARED_MEMORY
                : ucx_shm_limit_between(seen[kernel], &namespaces[i]);
        ucx_shm_limits[kernel] = ucx_shm_limit > ucx_shm_limits[kernel]
                                     ? ucx_shm_limit
                                     : ucx_shm_limits[kernel];
    }
    for (int i = 0; i < plan->slot_count; i++)
        ucx_shm_limits[i] = ucx_shm_limits[locality[i].kernel];
    free(seen);
    return ucx_shm_limits;
}

static const char *obstacle_between(const struct ns_ids *a,
                                    const struct ns_ids *b)
{
    if (strcmp(a->user_namespace, b->user_namespace) != 0)
        return "they are in different containers";
    if (strcmp(a->user, b->user) != 0)
        return "they run as different users";
    if (strcmp(a->pid_namespace, b->pid_namespace) != 0)
        return "they have different PID namespaces";
    if (strcmp(a->network_namespace, b->network_namespace) != 0)
        return "they have different network namespaces";
    if (a->has_contained_ranks || b->has_contained_ranks)
        return "their ranks run in containers";
    if (a->has_user_shm_dir || b->has_user_shm_dir)
        return "an OMPI_MCA_*_backing_directory is set, and may be private";
    return "one cannot reach the other's /dev/shm through /proc";
}

static void host_judge(const char *name, const char *obstacle, bool is_unwanted,
                       struct findings *findings)
{
    struct finding_key key = {name, CHECK_ISLANDS, SEVERITY_OK, NULL};

    if (!obstacle || is_unwanted) {
        findings_add(findings, key, "the host's ranks are %s",
                     obstacle ? "apart, by --separate-slots" : "one island");
        return;
    }
    key.severity = SEVERITY_WARNING;
    key.hint =
        "MPI between them goes through the network, which over TCP has 20 "
        "times the latency or more; fewer, larger slots avoid that";
    findings_add(findings, key, "the job's slots cannot share memory, since %s",
                 obstacle);
}

void locality_check(const struct locality *locality,
                    const struct ns_ids *namespaces, const struct plan *plan,
                    bool is_unwanted, struct findings *findings)
{
    /* By a host's first slot. */
    struct host {
        const struct plan_slot *first; /* that has a rank */
        const char *obstacle;
    } *hosts = xcalloc((size_t)plan->slot_count, sizeof(*hosts));

    for (int i = 0; i < plan->slot_count; i++) {
        struct host *host = &hosts[locality[i].host];

        if (plan->slots[i].rank_count == 0)
            continue;
        host->first = host->first ? host->first : &plan->slots[i];
        if (host->first->island != plan->slots[i].island && !host->obstacle)
            host->obstacle = obstacle_between(
                &namespaces[host->first - plan->slots], &namespaces[i]);
    }
    for (int i = 0; i < plan->slot_count; i++) {
        if (hosts[i].first)
            host_judge(hosts[i].first->inventory->host, hosts[i].obstacle,
                       is_unwanted, findings);
    }
    free(hosts);
}
