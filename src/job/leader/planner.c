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
    const struct leader_logic *logic;
    const struct slot *slot;
    TAILQ_HEAD(, planned_world) worlds; /* oldest first */
    int world_count;
    int next_number;
    int capacity; /* MPI_UNIVERSE_SIZE, which is the same in every world */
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
    plan_destroy(world->plan);
    free(world->unfinished);
    free(world);
}

void planner_remove(struct planner *planner, int world)
{
    planner_destroy_world(planner, planner_get(planner, world));
}

/* List the running worlds with numbers up to LAST.  The caller frees *ITEMS. */
static struct running_worlds planner_list_running(const struct planner *planner,
                                                  int last,
                                                  struct running_world **items)
{
    const struct allocation *allocation = planner->allocation;
    const struct planned_world *world = NULL;
    int count = 0;

    *items = xcalloc((size_t)planner->world_count, sizeof(**items));
    TAILQ_FOREACH (world, &planner->worlds, entry) {
        const bool *is_running =
            leader_logic_running_slots(planner->logic, world->plan->world);

        if (is_running && world->plan->world <= last)
            (*items)[count++] =
                (struct running_world){world->placement, is_running};
    }
    return (struct running_worlds){allocation->spec.inventories,
                                   allocation->slots,
                                   allocation->spec.slot_count, *items, count};
}

static int planner_map_ranks(const struct planner *planner,
                             const struct world_request *request,
                             struct running_worlds running,
                             struct rank_map *rank_map, struct error *error)
{
    const struct plan_request *plan = &request->options->plan;

    if (!request->spawn)
        return plan_map_ranks(plan, running.inventories, running.slot_count,
                              rank_map, error);
    int rc = free_cpus_map(running, &plan->counts, &request->spawn->apps,
                           rank_map, error);
    rank_map->capacity = planner->capacity;
    return rc;
}

bool planner_would_fit(const struct planner *planner,
                       const struct world_request *request)
{
    struct running_world *items = NULL;
    struct rank_map rank_map;
    struct error error;
    int rc = planner_map_ranks(
        planner, request, planner_list_running(planner, MAIN_WORLD, &items),
        &rank_map, &error);

    rank_map_release(&rank_map);
    free(items);
    return rc == 0;
}

static struct planned_world *
planner_add_world(struct planner *planner, const struct world_options *options,
                  struct running_worlds running,
                  const struct rank_map *rank_map)
{
    struct planned_world *world = xcalloc(1, sizeof(*world));
    struct placement_request request = options->placement;

    world->master_fd = -1;
    world->plan = plan_create_from_map(running.inventories, running.slot_count,
                                       planner->next_number++, rank_map);
    allocation_choose_fabric(planner->allocation, world->plan);
    request.skip_nic_binding |= planner->allocation->net_config.disable_rdma;
    world->placement =
        free_cpus_place(running, request, &options->plan.counts, world->plan);
    world->unfinished = xcalloc((size_t)world->plan->app_count, sizeof(int));
    for (int app = 0; app < world->plan->app_count; app++)
        world->unfinished[app] = world->plan->apps[app].rank_count;
    TAILQ_INSERT_TAIL(&planner->worlds, world, entry);
    planner->world_count++;
    planner->capacity = rank_map->capacity;
    return world;
}

/* Fill in MASTER's address and port for --torch.  Return 0, or -1 with ERROR
 * set. */
static int planner_choose_master(const struct planner *planner,
                                 struct planned_world *world,
                                 struct net_config *master, struct error *error)
{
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
                                  const struct planned_world *world,
                                  const struct net_config *master)
{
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
            mesh_send(planner->allocation->mesh, i, messages[i]);
    }
    free(messages);
}

static int planner_send_world(struct planner *planner,
                              struct planned_world *world,
                              const struct world_request *request,
                              const struct rank_map *rank_map,
                              struct error *error)
{
    struct net_config master = {0};
    struct world_spec spec = {
        .number = world->plan->world,
        .options = *request->options,
        .reads_stdin = !request->spawn,
        .is_spawned = request->spawn != NULL,
        .spawn = request->spawn ? *request->spawn : (struct spawn_request){0},
        .rank_map = *rank_map,
    };

    if (request->options->torch &&
        planner_choose_master(planner, world, &master, error) < 0) {
        planner_destroy_world(planner, world);
        return -1;
    }
    spec.parent_sandbox =
        xstrdup(request->spawn ? request->parent_sandbox : "");
    planner_send_bindings(planner, world, &master);
    mesh_send(planner->allocation->mesh, MESSAGE_TO_ALL,
              protocol_pack_world(&spec, world->plan->slot_count));
    free(spec.parent_sandbox);
    return spec.number;
}

int planner_plan(struct planner *planner, const struct world_request *request,
                 struct error *error)
{
    struct running_world *items = NULL;
    const struct running_worlds running =
        planner_list_running(planner, WORLDS_MAX, &items);
    struct rank_map rank_map = {0};
    int number = -1;

    if (planner->next_number == WORLDS_MAX)
        error_set(error, "a job may start no more than %d worlds", WORLDS_MAX);
    else if (planner_map_ranks(planner, request, running, &rank_map, error) ==
             0)
        number = planner_send_world(
            planner,
            planner_add_world(planner, request->options, running, &rank_map),
            request, &rank_map, error);
    rank_map_release(&rank_map);
    free(items);
    return number;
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
                               const struct leader_logic *logic,
                               const struct slot *slot)
{
    struct planner *planner = xcalloc(1, sizeof(*planner));

    *planner = (struct planner){
        .allocation = allocation, .logic = logic, .slot = slot};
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
