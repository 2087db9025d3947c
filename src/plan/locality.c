#include "plan/locality.h"

#include <stdlib.h>
#include <string.h>

struct slot_key {
    const char *host;
    const struct ns_ids *ids;
    int slot;
};

/* The fields that must be equal for slots to be grouped.  Bit N selects row N
 * of the table in slot_keys_compare(). */
enum match {
    MATCH_KERNEL = 0x01,
    MATCH_HOST = 0x03,
    MATCH_NETWORK = 0x21,
    MATCH_SERVER = 0x3f,
};

static int slot_keys_compare(const void *left, const void *right, void *match)
{
    const struct slot_key *a = left;
    const struct slot_key *b = right;
    const char *const fields[][2] = {
        {a->ids->boot, b->ids->boot},
        {a->host, b->host},
        {a->ids->user, b->ids->user},
        {a->ids->pid_namespace, b->ids->pid_namespace},
        {a->ids->user_namespace, b->ids->user_namespace},
        {a->ids->network_namespace, b->ids->network_namespace},
    };
    int order = 0;

    for (size_t i = 0; i < COUNT_OF(fields) && order == 0; i++) {
        if (*(const enum match *)match >> i & 1)
            order = strcmp(fields[i][0], fields[i][1]);
    }
    return order;
}

/* Return, for each slot, the lowest slot that equals it in the fields of MATCH.
 * Reorder SORTED.  The caller frees the result. */
static int *slots_group(struct slot_key *sorted, int count, enum match match)
{
    int *firsts = xcalloc((size_t)count, sizeof(int));

    qsort_r(sorted, (size_t)count, sizeof(*sorted), slot_keys_compare, &match);
    for (int start = 0, end = 0; start < count; start = end) {
        int first = count;

        for (; end < count &&
               slot_keys_compare(&sorted[start], &sorted[end], &match) == 0;
             end++)
            first = sorted[end].slot < first ? sorted[end].slot : first;
        for (int i = start; i < end; i++)
            firsts[sorted[i].slot] = first;
    }
    return firsts;
}

/* The probe tests the launcher's own access, so it proves nothing for ranks
 * that run in containers or use a shared-memory directory of the user's
 * choice. */
static bool probe_is_meaningless(const struct ns_ids *ids)
{
    return ids->has_contained_ranks || ids->has_user_shm_dir;
}

struct locality *locality_create(const struct inventory *inventories,
                                 const struct ns_ids *namespaces, int count)
{
    struct slot_key *sorted = xcalloc((size_t)count, sizeof(*sorted));
    struct locality *locality = xcalloc((size_t)count, sizeof(*locality));

    for (int i = 0; i < count; i++)
        sorted[i] = (struct slot_key){inventories[i].host, &namespaces[i], i};

    int *kernels = slots_group(sorted, count, MATCH_KERNEL);
    int *networks = slots_group(sorted, count, MATCH_NETWORK);
    int *hosts = slots_group(sorted, count, MATCH_HOST);
    int *servers = slots_group(sorted, count, MATCH_SERVER);
    for (int i = 0; i < count; i++) {
        bool is_separate = probe_is_meaningless(&namespaces[i]) ||
                           probe_is_meaningless(&namespaces[servers[i]]);

        locality[i] = (struct locality){kernels[i], networks[i], hosts[i],
                                        is_separate ? i : servers[i]};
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

/* UCX treats all processes with the same boot id as local peers, whatever MPI
 * considers a node.  So every slot on a kernel gets that kernel's strictest
 * limit. */
enum ucx_shm_limit *
locality_find_ucx_shm_limits(const struct locality *locality,
                             const struct ns_ids *namespaces,
                             const struct plan *plan)
{
    enum ucx_shm_limit *limits =
        xcalloc((size_t)plan->slot_count, sizeof(*limits));
    const struct ns_ids **seen =
        xcalloc((size_t)plan->slot_count, sizeof(struct ns_ids *));

    for (int i = 0; i < plan->slot_count; i++) {
        const struct inventory *inventory = plan->slots[i].inventory;
        int kernel = locality[i].kernel;

        if (plan->slots[i].rank_count == 0)
            continue;
        seen[kernel] = seen[kernel] ? seen[kernel] : &namespaces[i];
        enum ucx_shm_limit limit =
            inventory->server != i && inventory->shm_access == SHM_ACCESS_NONE
                ? UCX_SHM_LIMIT_SHARED_MEMORY
                : ucx_shm_limit_between(seen[kernel], &namespaces[i]);
        limits[kernel] = limit > limits[kernel] ? limit : limits[kernel];
    }
    for (int i = 0; i < plan->slot_count; i++)
        limits[i] = limits[locality[i].kernel];
    free(seen);
    return limits;
}

static const char *separation_cause(const struct ns_ids *a,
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
    return "one slot cannot access another's /dev/shm through /proc";
}

static void host_check_islands(const char *name, const char *cause,
                               bool separate_slots, struct findings *findings)
{
    struct finding_key key = {name, CHECK_ISLANDS, SEVERITY_OK, NULL};

    if (!cause || separate_slots) {
        findings_add(findings, key, "the host's ranks %s",
                     cause ? "do not share memory between slots, because of "
                             "--separate-slots"
                           : "form one island and can share memory");
        return;
    }
    key.severity = SEVERITY_WARNING;
    key.hint = "MPI traffic between the slots uses the network, which over TCP "
               "has at least 20 times the latency; request fewer, larger slots";
    findings_add(findings, key, "the job's slots cannot share memory, since %s",
                 cause);
}

void locality_check(const struct locality *locality,
                    const struct ns_ids *namespaces, const struct plan *plan,
                    bool separate_slots, struct findings *findings)
{
    /* Indexed by the host's lowest slot. */
    struct host {
        const struct plan_slot *first; /* the first slot with ranks */
        const char *cause;
    } *hosts = xcalloc((size_t)plan->slot_count, sizeof(*hosts));

    for (int i = 0; i < plan->slot_count; i++) {
        struct host *host = &hosts[locality[i].host];

        if (plan->slots[i].rank_count == 0)
            continue;
        host->first = host->first ? host->first : &plan->slots[i];
        if (host->first->island != plan->slots[i].island && !host->cause)
            host->cause = separation_cause(
                &namespaces[host->first - plan->slots], &namespaces[i]);
    }
    for (int i = 0; i < plan->slot_count; i++) {
        if (hosts[i].first)
            host_check_islands(hosts[i].first->inventory->host, hosts[i].cause,
                               separate_slots, findings);
    }
    free(hosts);
}
