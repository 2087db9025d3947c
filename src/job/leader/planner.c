#include "job/leader/planner.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/job_limits.h"
#include "host/tcp_port.h"
#include "plan/free_cpus.h"

struct planner {
    struct allocation *allocation;
    const struct slot *slot;
    TAILQ_HEAD(, planned_world) worlds; /* oldest first */
    int world_count;
    int next_number;
};

static struct planned_world *planner_get(const struct planner *planner,
                                         int number)
{
    struct planned_world *world = TAILQ_FIRST(&planner->worlds);

    while (world && world->plan->world != number)
        world = TAILQ_NEXT(world, entry);
    return world;
}

const struct planned_world *planner_find(const struct planner *planner,
                                         int world)
{
    return planner_get(planner, world);
}

static void planner_destroy_world(struct planner *planner,
                                  struct planned_world *world)
{
    TAILQ_REMOVE(&planner->worlds, world, entry);
    planner->world_count--;
    file_close(&world->master_fd);
    findings_release(&world->findings);
    placement_destroy(world->placement);
    step_share_destroy(world->share);
    plan_destroy(world->plan);
    message_unref(world->message);
    free(world->holds_cpus);
    free(world->unfinished);
    free(world);
}

void planner_remove(struct planner *planner, int world)
{
    planner_destroy_world(planner, planner_get(planner, world));
}

const struct planned_world *planner_first(const struct planner *planner)
{
    return TAILQ_FIRST(&planner->worlds);
}

int planner_last_of_step(const struct planner *planner, int step)
{
    const struct planned_world *world = NULL;
    int last = -1;

    TAILQ_FOREACH (world, &planner->worlds, entry)
        last = world->step == step ? world->plan->world : last;
    return last;
}

bool planner_note_exit(struct planner *planner, int slot, int world)
{
    const struct planned_world *planned = planner_get(planner, world);

    if (planned)
        planned->holds_cpus[slot] = false;
    return planned && planned->plan->slots[slot].rank_count > 0;
}

/* List the worlds that hold CPUs.  The caller frees *ITEMS. */
static struct running_worlds planner_list_running(const struct planner *planner,
                                                  bool with_spawned,
                                                  struct running_world **items)
{
    const struct allocation *allocation = planner->allocation;
    const struct planned_world *world = NULL;
    int count = 0;

    *items = xcalloc((size_t)planner->world_count, sizeof(**items));
    TAILQ_FOREACH (world, &planner->worlds, entry) {
        if ((with_spawned || !world->plan->is_spawned) &&
            memchr(world->holds_cpus, true, (size_t)world->plan->slot_count))
            (*items)[count++] = (struct running_world){
                world->placement, world->holds_cpus, world->share};
    }
    return (struct running_worlds){allocation->spec.inventories,
                                   allocation->slots,
                                   allocation->spec.slot_count, *items, count};
}

static struct step_share *step_find_share(const struct step_request *step,
                                          struct running_worlds running,
                                          struct rank_map *rank_map,
                                          struct error *error)
{
    return step_share_create(running,
                             (struct step_demand){&step->options.plan,
                                                  &step->layout, &step->apps,
                                                  step->options.placement.gpus},
                             rank_map, error);
}

/* Fill in RANK_MAP, and for a step *SHARE. */
static int planner_map_ranks(const struct planner *planner,
                             const struct world_request *request,
                             struct running_worlds running,
                             struct rank_map *rank_map,
                             struct step_share **share, struct error *error)
{
    const struct plan_request *plan = &request->options->plan;

    if (request->step) {
        *share = step_find_share(request->step, running, rank_map, error);
        return *share ? 0 : -1;
    }
    if (!request->spawn)
        return plan_map_ranks(plan, running.inventories, running.slot_count,
                              rank_map, error);
    const struct planned_world *parent =
        planner_get(planner, request->spawn->parent_world);
    if (!parent)
        return error_set(error, "its world has ended");
    int rc = free_cpus_map(running, &plan->counts, &request->spawn->apps,
                           rank_map, error);
    rank_map->capacity = parent->plan->capacity;
    rank_map->is_spawned = true;
    return rc;
}

/* Map REQUEST as if no spawned world were running, and discard the result. */
static int planner_try(const struct planner *planner,
                       const struct world_request *request, struct error *error)
{
    struct running_world *items = NULL;
    struct rank_map rank_map = {0};
    struct step_share *share = NULL;
    int rc = planner_map_ranks(planner, request,
                               planner_list_running(planner, false, &items),
                               &rank_map, &share, error);

    step_share_destroy(share);
    rank_map_release(&rank_map);
    free(items);
    return rc;
}

bool planner_would_fit(const struct planner *planner,
                       const struct world_request *request)
{
    return planner_try(planner, request, &(struct error){0}) == 0;
}

int planner_check_step(const struct planner *planner,
                       const struct step_request *step, struct error *error)
{
    const struct world_request request = {.options = &step->options,
                                          .step = step};

    return planner_try(planner, &request, error) < 0 && error->status ? -1 : 0;
}

/* A script's steps may use any of the hosts. */
static void planner_choose_fabric(const struct planner *planner,
                                  const struct world_request *request,
                                  const struct plan *plan)
{
    struct plan *whole =
        request->is_script
            ? plan_create(&(struct plan_request){.counts.ranks_per_slot = 1},
                          planner->allocation->spec.inventories,
                          plan->slot_count, &(struct error){0})
            : NULL;

    allocation_choose_fabric(planner->allocation, whole ? whole : plan);
    plan_destroy(whole);
}

/* This takes over SHARE. */
static struct planned_world *
planner_add_world(struct planner *planner, const struct world_request *request,
                  struct running_worlds running,
                  const struct rank_map *rank_map, struct step_share *share)
{
    struct planned_world *world = xcalloc(1, sizeof(*world));
    struct placement_request placement = request->options->placement;
    int number = planner->next_number++;

    world->master_fd = -1;
    world->share = share;
    world->step = request->spawn
                      ? planner_get(planner, request->spawn->parent_world)->step
                      : number;
    world->plan = plan_create_from_map(running.inventories, running.slot_count,
                                       number, rank_map);
    planner_choose_fabric(planner, request, world->plan);
    placement.skip_nic_binding |= planner->allocation->net_config.disable_rdma;
    placement.transport = planner->allocation->net_config.transport;
    world->placement =
        share ? step_share_place(share, running, placement, world->plan)
              : free_cpus_place(running, placement,
                                &request->options->plan.counts, world->plan);
    world->holds_cpus = xcalloc((size_t)running.slot_count, sizeof(bool));
    memset(world->holds_cpus, !request->is_script, (size_t)running.slot_count);
    world->unfinished = xcalloc((size_t)world->plan->app_count, sizeof(int));
    for (int app = 0; app < world->plan->app_count; app++)
        world->unfinished[app] = world->plan->apps[app].rank_count;
    TAILQ_INSERT_TAIL(&planner->worlds, world, entry);
    planner->world_count++;
    return world;
}

/* Fill in WORLD's master address and port for --torch.  Return 0, or -1 with
 * ERROR set. */
static int planner_choose_master(const struct planner *planner,
                                 struct planned_world *world,
                                 struct error *error)
{
    struct net_config *master = &world->master;
    const struct job_options *options = &planner->allocation->spec.options;

    *master = allocation_net_config(planner->allocation, 0);
    bool has_address = master->network.count > 0;
    bool has_pool_ports = !options->low_port && has_address;
    if (!has_address &&
        net_select_spans_hosts(planner->allocation->net_select)) {
        error_set(error, "--torch finds no address of slot 0 that the other "
                         "hosts can connect to");
        return error_set_hint(error, "name a network with --network");
    }
    snprintf(master->master_address, sizeof(master->master_address), "%s",
             has_address ? master->network.items[0].text : "127.0.0.1");
    master->master_port = tcp_port_reserve(
        has_pool_ports ? planner->slot->low_port : options->low_port,
        has_pool_ports ? planner->slot->high_port : options->high_port,
        &world->master_fd, error);
    return master->master_port < 0 ? -1 : 0;
}

/* A slot gets only the bindings of the ranks that it starts or serves. */
static void planner_send_bindings(const struct planner *planner,
                                  const struct planned_world *world)
{
    const struct net_config *master = &world->master;
    const struct plan *plan = world->plan;
    struct message **messages =
        xcalloc((size_t)plan->slot_count, sizeof(struct message *));

    for (int i = 0; i < plan->slot_count; i++) {
        if (plan->slots[i].island < 0)
            continue;
        struct net_config net_config =
            allocation_net_config(planner->allocation, i);
        memcpy(net_config.master_address, master->master_address,
               sizeof(master->master_address));
        net_config.master_port = master->master_port;
        messages[i] = protocol_pack_bindings(&net_config);
    }
    for (int rank = 0; rank < plan->rank_count; rank++) {
        const struct rank_binding *binding = world->placement->bindings[rank];
        int server = plan_server_of(plan, rank);

        protocol_add_binding(messages[server], binding);
        if (plan->ranks[rank].slot != server)
            protocol_add_binding(messages[plan->ranks[rank].slot], binding);
    }
    for (int i = 0; i < plan->slot_count; i++) {
        if (messages[i])
            mesh_scatter(planner->allocation->mesh, i, messages[i]);
    }
    free(messages);
}

void planner_send(struct planner *planner, int world)
{
    struct planned_world *planned = planner_get(planner, world);

    planner_send_bindings(planner, planned);
    mesh_send(planner->allocation->mesh, MESSAGE_TO_ALL, planned->message);
    planned->message = NULL;
}

static struct message *planner_pack_world(const struct planner *planner,
                                          const struct planned_world *world,
                                          const struct world_request *request,
                                          const struct rank_map *rank_map)
{
    const struct step_request *step = request->step;
    struct world_spec spec = {
        .number = world->plan->world,
        .options = *request->options,
        .reads_stdin = step ? step->stdin_rank != NO_STDIN : !request->spawn,
        .spawn = request->spawn ? *request->spawn : (struct spawn_request){0},
        .parent_sandbox =
            xstrdup(request->spawn ? request->parent_sandbox
                                   : world->plan->slots[0].inventory->sandbox),
        .rank_map = *rank_map,
        .step = world->step,
        .stdin_rank =
            step && step->stdin_rank != NO_STDIN ? step->stdin_rank : 0,
        .step_rank_count = planner_get(planner, world->step)->plan->rank_count,
    };

    if (step)
        spec.spawn.apps = step->apps;
    struct message *message =
        protocol_pack_world(&spec, world->plan->slot_count);
    free(spec.parent_sandbox);
    return message;
}

int planner_plan(struct planner *planner, const struct world_request *request,
                 struct error *error)
{
    struct running_world *items = NULL;
    const struct running_worlds running =
        planner_list_running(planner, true, &items);
    struct rank_map rank_map = {0};
    struct step_share *share = NULL;
    struct planned_world *world = NULL;

    if (planner->next_number == WORLDS_MAX)
        error_set(error, "a job may start no more than %d worlds", WORLDS_MAX);
    else if (planner_map_ranks(planner, request, running, &rank_map, &share,
                               error) == 0)
        world = planner_add_world(planner, request, running, &rank_map, share);
    if (world && request->options->torch &&
        planner_choose_master(planner, world, error) < 0) {
        planner_destroy_world(planner, world);
        world = NULL;
    }
    if (world)
        world->message = planner_pack_world(planner, world, request, &rank_map);
    rank_map_release(&rank_map);
    free(items);
    return world ? world->plan->world : -1;
}

void planner_add_ready(struct planner *planner, const struct ready_msg *ready)
{
    struct planned_world *world = planner_get(planner, ready->fault.world);

    if (!world)
        return;
    if (ready->rdma_use > world->rdma_use)
        world->rdma_use = ready->rdma_use;
    findings_merge(&world->findings, &ready->findings);
}

const struct findings *planner_check(struct planner *planner, int world)
{
    struct planned_world *planned = planner_get(planner, world);

    allocation_check(planner->allocation, planned->plan, planned->rdma_use,
                     &planned->findings);
    return &planned->findings;
}

bool planner_note_app_exit(struct planner *planner, int slot,
                           const struct job_msg *msg)
{
    const struct planned_world *world = planner_get(planner, msg->world);

    if (!world || msg->app >= world->plan->app_count)
        return false;
    const struct plan_slot *own = &world->plan->slots[slot];
    for (int i = 0; i < own->rank_count; i++)
        world->unfinished[msg->app] -=
            world->plan->ranks[own->ranks[i]].app == msg->app;
    return world->unfinished[msg->app] == 0;
}

struct planner *planner_create(struct allocation *allocation,
                               const struct slot *slot)
{
    struct planner *planner = xcalloc(1, sizeof(*planner));

    *planner = (struct planner){.allocation = allocation, .slot = slot};
    TAILQ_INIT(&planner->worlds);
    return planner;
}

void planner_destroy(struct planner *planner)
{
    if (!planner)
        return;
    for (struct planned_world *next = TAILQ_FIRST(&planner->worlds); next;) {
        struct planned_world *world = next;

        next = TAILQ_NEXT(world, entry);
        planner_destroy_world(planner, world);
    }
    free(planner);
}
