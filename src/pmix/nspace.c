/* Registers a world (an MPI_COMM_WORLD) with OpenPMIx as a namespace.  Its
 * plan, the map of ranks to slots, becomes the standard's job, application,
 * node and rank keys.  Each island (the slots of a host that share memory and
 * one PMIx server) is one PMIx node. */
#include <string.h>

#include "base/file.h"
#include "pmix/psets.h"
#include "pmix/server_private.h"
#include "pmix_condor_launch.h"

/* The largest world for which KEYS_AUTO registers every rank and node. */
enum { ALL_KEYS_RANKS_MAX = 2048, ALL_KEYS_ISLANDS_MAX = 256 };

static void nspace_add_map(struct infolist *infolist, const char *key,
                           pmix_status_t (*encode)(const char *, char **),
                           const struct buf *list)
{
    char *encoded = NULL;

    if (infolist->status == PMIX_SUCCESS)
        infolist->status = encode(list->data, &encoded);
    infolist_add(infolist, key, encoded, PMIX_REGEX);
    free(encoded);
}

/* Return an array with each island's ranks, as in "0,1,2".  The caller releases
 * each buffer and frees the array. */
static struct buf *islands_list_ranks(const struct plan *plan)
{
    struct buf *lists = xcalloc((size_t)plan->island_count, sizeof(*lists));

    for (int rank = 0; rank < plan->rank_count; rank++) {
        struct buf *list = &lists[plan_slot_of(plan, rank)->island];

        buf_printf(list, "%s%d", list->length ? "," : "", rank);
    }
    return lists;
}

static void nspace_add_local_procs(struct infolist *infolist,
                                   const struct world *world)
{
    pmix_proc_t *procs =
        xcalloc((size_t)plan_served_by(world->plan, world->slot)->rank_count,
                sizeof(*procs));
    size_t count = 0;

    for (int rank = 0; rank < world->plan->rank_count; rank++) {
        if (world_serves(world, rank))
            proc_load(&procs[count++], world, rank);
    }
    infolist_add(infolist, PMIX_LOCAL_PROCS,
                 &(pmix_data_array_t){PMIX_PROC, count, procs},
                 PMIX_DATA_ARRAY);
    free(procs);
}

static void nspace_add_host_name(struct infolist *infolist,
                                 const struct plan *plan, int island)
{
    char *name = plan_name_island(plan, island);

    infolist_add_string(infolist, PMIX_HOSTNAME, name);
    free(name);
}

static void nspace_add_node(struct infolist *infolist,
                            const struct world *world, int index,
                            const char *peers)
{
    const struct plan *plan = world->plan;
    const struct plan_island *island = &plan->islands[index];
    struct infolist node = infolist_start();

    infolist_add_u32(&node, PMIX_NODEID, index);
    nspace_add_host_name(&node, plan, index);
    infolist_add_u32(&node, PMIX_NODE_SIZE, island->rank_count);
    infolist_add_u32(&node, PMIX_LOCAL_SIZE, island->rank_count);
    infolist_add_rank(&node, PMIX_LOCALLDR, island->first_rank);
    infolist_add_string(&node, PMIX_LOCAL_PEERS, peers);
    if (island->server == world->slot)
        nspace_add_local_procs(&node, world);
    /* Open MPI 5 yields the CPU at every poll if this key is present, even with
     * the value false. */
    if (plan_oversubscribes(plan, &plan->slots[island->server]))
        infolist_add_bool(&node, PMIX_NODE_OVERSUBSCRIBED, true);
    infolist_nest(infolist, PMIX_NODE_INFO_ARRAY, &node);
}

static void nspace_add_nodes(struct infolist *infolist,
                             const struct world *world)
{
    const struct plan *plan = world->plan;
    struct buf *lists = islands_list_ranks(plan);
    struct buf names = {0};
    struct buf ranks = {0};

    for (int i = 0; i < plan->island_count; i++) {
        char *name = plan_name_island(plan, i);

        nspace_add_node(infolist, world, i, lists[i].data);
        buf_printf(&names, "%s%s", i ? "," : "", name);
        free(name);
        buf_printf(&ranks, "%s%s", i ? ";" : "", lists[i].data);
        buf_release(&lists[i]);
    }
    nspace_add_map(infolist, PMIX_NODE_MAP, PMIx_generate_regex, &names);
    nspace_add_map(infolist, PMIX_PROC_MAP, PMIx_generate_ppn, &ranks);
    buf_release(&names);
    buf_release(&ranks);
    free(lists);
}

static void nspace_add_own_node(struct infolist *infolist,
                                const struct world *world)
{
    struct buf peers = {0};

    for (int rank = 0; rank < world->plan->rank_count; rank++) {
        if (world_serves(world, rank))
            buf_printf(&peers, "%s%d", peers.length ? "," : "", rank);
    }
    nspace_add_node(infolist, world, world->plan->slots[world->slot].island,
                    peers.data);
    buf_release(&peers);
}

/* Open MPI copies these two keys into MPI_INFO_ENV. */
static void nspace_add_app_lists(struct infolist *infolist,
                                 const struct plan *plan)
{
    struct buf sizes = {0};
    struct buf firsts = {0};

    for (int i = 0; i < plan->app_count; i++) {
        buf_printf(&sizes, "%s%d", i ? " " : "", plan->apps[i].rank_count);
        buf_printf(&firsts, "%s%d", i ? " " : "", plan->apps[i].first_rank);
    }
    infolist_add_string(infolist, "OMPI_APP_SIZES", sizes.data);
    infolist_add_string(infolist, "OMPI_FIRST_RANKS", firsts.data);
    buf_release(&sizes);
    buf_release(&firsts);
}

/* Clients look these keys up both for the namespace and for their own rank. */
static void nspace_add_parent(struct infolist *infolist,
                              const struct world *world)
{
    pmix_proc_t parent = {.rank = (pmix_rank_t)world->spawn->parent_rank};

    world_sibling_name(world, world->spawn->parent_world, parent.nspace);
    infolist_add_bool(infolist, PMIX_SPAWNED, true);
    infolist_add(infolist, PMIX_PARENT_ID, &parent, PMIX_PROC);
}

static void nspace_add_job(struct infolist *infolist, const struct world *world,
                           const char *directory)
{
    const struct plan *plan = world->plan;

    infolist_add_string(infolist, PMIX_JOBID, world->tag);
    infolist_add_u32(infolist, PMIX_JOB_SIZE, plan->rank_count);
    infolist_add_u32(infolist, PMIX_UNIV_SIZE, plan->capacity);
    infolist_add_u32(infolist, PMIX_MAX_PROCS, plan->capacity);
    infolist_add_u32(infolist, PMIX_JOB_NUM_APPS, plan->app_count);
    infolist_add_u32(infolist, PMIX_NUM_NODES, plan->island_count);
    infolist_add_rank(infolist, PMIX_NPROC_OFFSET, 0);
    infolist_add_string(infolist, PMIX_TMPDIR, directory);
    infolist_add_string(infolist, PMIX_NSDIR, directory);
    infolist_add_bool(infolist, PMIX_TDIR_RMCLEAN, true);
    infolist_add_u32(infolist, PCL_KEY_SLOT_COUNT, plan->slot_count);
    if (plan->app_count > 1)
        nspace_add_app_lists(infolist, plan);
    if (world->spawn)
        nspace_add_parent(infolist, world);
}

static void nspace_add_command(struct infolist *infolist,
                               const struct world *world, int index)
{
    const struct plan *plan = world->plan;
    const struct plan_slot *own = &plan->slots[world->slot];
    const struct app *app = world->apps ? &world->apps->items[index] : NULL;
    /* Prefer this slot's command and directory: each slot has its own scratch
     * directory, and may have its own arguments. */
    bool is_own =
        app || (own->rank_count > 0 && plan->ranks[own->ranks[0]].app == index);
    const struct inventory *inventory =
        is_own ? own->inventory : plan_inventory_of_app(plan, index);
    char *command = app ? argv_describe(app->argv.items, INVENTORY_TEXT_MAX)
                        : xstrdup(inventory->command);
    char *directory =
        path_resolve(inventory->directory, app ? app->directory : NULL);

    infolist_add_string(infolist, PMIX_APP_ARGV, command);
    infolist_add_string(infolist, PMIX_WDIR, directory);
    free(directory);
    free(command);
}

static void nspace_add_app(struct infolist *infolist, const struct world *world,
                           int index)
{
    const struct plan_app *app = &world->plan->apps[index];
    struct infolist list = infolist_start();

    infolist_add_u32(&list, PMIX_APPNUM, index);
    infolist_add_u32(&list, PMIX_APP_SIZE, app->rank_count);
    infolist_add_rank(&list, PMIX_APPLDR, app->first_rank);
    nspace_add_command(&list, world, index);
    infolist_nest(infolist, PMIX_APP_INFO_ARRAY, &list);
}

static void nspace_add_psets(struct infolist *infolist, const struct plan *plan,
                             int rank)
{
    struct strv names = {0};

    psets_list_of(plan, rank, &names);
    infolist_add_joined(infolist, PMIX_PSET_NAMES, &names);
}

/* Open MPI 4 needs each rank's array to be complete, and to start with
 * PMIX_RANK. */
static void nspace_add_proc(struct infolist *infolist,
                            const struct world *world, int rank,
                            hwloc_topology_t topology)
{
    const struct plan_rank *plan_rank = &world->plan->ranks[rank];
    const struct plan_slot *slot = &world->plan->slots[plan_rank->slot];
    struct infolist list = infolist_start();

    infolist_add_rank(&list, PMIX_RANK, rank);
    infolist_add_rank(&list, PMIX_GLOBAL_RANK, rank);
    infolist_add_u32(&list, PMIX_APPNUM, plan_rank->app);
    infolist_add_rank(&list, PMIX_APP_RANK, plan_rank->app_rank);
    infolist_add_u16(&list, PMIX_LOCAL_RANK, plan_rank->island_rank);
    infolist_add_u16(&list, PMIX_NODE_RANK,
                     world->plan->hosts[slot->host].other_rank_count +
                         plan_rank->island_rank);
    infolist_add_u32(&list, PMIX_NODEID, slot->island);
    nspace_add_host_name(&list, world->plan, slot->island);
    infolist_add_u32(&list, PCL_KEY_SLOT, plan_rank->slot);
    if (world_serves(world, rank)) {
        nspace_add_binding(&list, world, rank, topology);
        nspace_add_psets(&list, world->plan, rank);
        if (world->spawn)
            nspace_add_parent(&list, world);
    }
    infolist_nest(infolist, PMIX_PROC_DATA, &list);
}

/* Return whether to register the keys of every rank and node.  That is slow in
 * a large world: every client gets a copy of all that is registered, and
 * compares each node's name with every other's.  See docs/performance.md. */
static bool nspace_wants_all_keys(const struct plan *plan, enum key_scope scope)
{
    return scope == KEYS_AUTO ? plan->rank_count <= ALL_KEYS_RANKS_MAX &&
                                    plan->island_count <= ALL_KEYS_ISLANDS_MAX
                              : scope == KEYS_ALL;
}

pmix_status_t nspace_register(const struct server *server,
                              const struct world *world, const char *directory)
{
    const struct plan *plan = world->plan;
    const struct plan_island *served = plan_served_by(plan, world->slot);
    bool wants_all_keys = nspace_wants_all_keys(plan, server->key_scope);
    struct infolist infolist = infolist_start();
    pmix_data_array_t array;
    pmix_proc_t proc;

    nspace_add_job(&infolist, world, directory);
    if (wants_all_keys)
        nspace_add_nodes(&infolist, world);
    else if (served)
        nspace_add_own_node(&infolist, world);
    for (int app = 0; app < plan->app_count; app++)
        nspace_add_app(&infolist, world, app);
    for (int rank = 0; rank < plan->rank_count; rank++) {
        /* OpenPMIx rejects clients unless the last rank is registered. */
        if (wants_all_keys || world_serves(world, rank) ||
            rank == plan->rank_count - 1)
            nspace_add_proc(&infolist, world, rank, server->topology);
    }

    pmix_status_t status = infolist_finish(&infolist, &array);
    if (status != PMIX_SUCCESS)
        return status;
    proc_load(&proc, world, 0);
    status = PMIx_server_register_nspace(proc.nspace,
                                         served ? served->rank_count : 0,
                                         array.array, array.size, NULL, NULL);
    PMIx_Data_array_destruct(&array);
    return status;
}
