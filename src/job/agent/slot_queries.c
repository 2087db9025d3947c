#include "job/agent/slot_queries.h"

#include <stdlib.h>

#include "job/proto/rank_status.h"
#include "task/stall_probe.h"
#include "world/collective.h"

struct slot_queries {
    struct world_table *world_table;
    struct worker *worker;
};

/* A stall probe on its way through the worker. */
struct probe_request {
    struct rpc *rpc;
    struct rpc_id id;
    struct pids ranks;
    bool is_stalled;
};

static int rank_status_cb(struct rpc_id id, struct reader *request, void *arg)
{
    const struct world_table *table = ((struct slot_queries *)arg)->world_table;
    const struct world *world =
        world_table_find_world(table, reader_int(request, 0, INT32_MAX));
    struct buf reply = {0};

    if (!reader_finished(request))
        return -1;
    if (world)
        rank_status_pack(world, &reply);
    rpc_reply(table->config.rpc, id, world ? 0 : RPC_UNSERVED, &reply);
    buf_release(&reply);
    return 0;
}

static void probe_cb(void *arg)
{
    struct probe_request *probe = arg;

    probe->is_stalled = ranks_are_stalled(&probe->ranks, STALL_PROBE_SECONDS);
}

static void probed_cb(void *arg)
{
    struct probe_request *probe = arg;
    int status = probe->ranks.count > 0 ? SLOT_IS_STALLED : SLOT_IS_EMPTY;

    rpc_reply(probe->rpc, probe->id, probe->is_stalled ? status : 0, NULL);
    pids_release(&probe->ranks);
    free(probe);
}

static int stall_probe_cb(struct rpc_id id, struct reader *request, void *arg)
{
    const struct slot_queries *queries = arg;
    struct rpc *rpc = queries->world_table->config.rpc;
    int step = reader_int(request, 0, INT32_MAX);
    const struct world *world = NULL;

    if (!reader_finished(request))
        return -1;
    if (collectives_have_timeout(queries->world_table)) {
        rpc_reply(rpc, id, 0, NULL);
        return 0;
    }
    struct probe_request *probe = xcalloc(1, sizeof(*probe));
    *probe = (struct probe_request){.rpc = rpc, .id = id};
    TAILQ_FOREACH (world, &queries->world_table->worlds, entry) {
        for (int i = 0; i < world->plan->slots[world->slot].rank_count; i++) {
            if (world->step == step && world->tasks[i].pid &&
                !world->tasks[i].is_reaped)
                pids_add(&probe->ranks, world->tasks[i].pid);
        }
    }
    worker_submit(queries->worker, probe_cb, probed_cb, probe);
    return 0;
}

struct slot_queries *slot_queries_create(struct world_table *world_table,
                                         struct worker *worker)
{
    struct slot_queries *queries = xcalloc(1, sizeof(*queries));

    *queries = (struct slot_queries){world_table, worker};
    rpc_register(world_table->config.rpc, RPC_RANK_STATUS, rank_status_cb,
                 queries);
    rpc_register(world_table->config.rpc, RPC_STALL_PROBE, stall_probe_cb,
                 queries);
    return queries;
}

void slot_queries_destroy(struct slot_queries *queries)
{
    struct rpc *rpc = queries->world_table->config.rpc;

    rpc_register(rpc, RPC_RANK_STATUS, NULL, NULL);
    rpc_register(rpc, RPC_STALL_PROBE, NULL, NULL);
    free(queries);
}
