#include <pmix.h>
#include <string.h>

#include "base/log.h"
#include "pmix/accept_filter.h"
#include "pmix/server_private.h"

enum { NOT_STARTED = 1 }; /* PMIx's errors are negative */

/* This is set before OpenPMIx has a client, and never cleared. */
static struct server *_Atomic the_server;

/* The result of PMIx_server_init(), or NOT_STARTED.  After a failure, a second
 * call would claim success with the library half initialized. */
static pmix_status_t init_status = NOT_STARTED;

struct server *server_get(void)
{
    return the_server;
}

void server_post(mailbox_f callback, void *arg)
{
    mailbox_post(the_server->mailbox, callback, arg);
}

void server_warn_once(enum warning warning, const char *format, ...)
{
    va_list args;

    if (the_server->has_warned[warning])
        return;
    the_server->has_warned[warning] = true;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);

    char *line = log_format(text);
    world_table_log(the_server->world_table, true, line, NULL, NULL);
    free(line);
    free(text);
}

struct world *server_world_of(const pmix_proc_t *proc)
{
    struct world *world =
        world_table_find_named(the_server->world_table, proc->nspace);

    return world && proc->rank < (pmix_rank_t)world->plan->rank_count ? world
                                                                      : NULL;
}

static int proc_set_add_proc(struct proc_set *proc_set, struct world *world,
                             pmix_rank_t rank)
{
    if (rank == PMIX_RANK_WILDCARD) {
        proc_set_add(proc_set, world, PROC_SET_ALL_RANKS);
    } else if (rank == PMIX_RANK_LOCAL_PEERS || rank == PMIX_RANK_LOCAL_NODE) {
        for (int each = 0; each < world->plan->rank_count; each++) {
            if (world_serves(world, each))
                proc_set_add(proc_set, world, each);
        }
    } else if (rank < (pmix_rank_t)world->plan->rank_count) {
        proc_set_add(proc_set, world, (int)rank);
    } else {
        return -1;
    }
    return 0;
}

int procs_resolve(struct proc_set *proc_set, const pmix_proc_t *procs,
                  size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct world *world =
            world_table_find_named(the_server->world_table, procs[i].nspace);

        if (!world || proc_set_add_proc(proc_set, world, procs[i].rank) < 0)
            return -1;
    }
    return 0;
}

void server_call(const struct world *world, int rank, enum rpc_topic topic,
                 int timeout, rpc_reply_f callback, void *arg)
{
    struct buf request = {0};

    buf_pack_int(&request, world->plan->world);
    buf_pack_int(&request, rank);
    buf_pack_int(&request, timeout);
    rpc_call(the_server->world_table->config.rpc,
             plan_server_of(world->plan, rank), topic, &request, callback, arg);
    buf_release(&request);
}

/* Serve a request that another server sent with server_call(). */
static int server_handle_rpc(struct server *server, enum rpc_topic topic,
                             struct rpc_id id, struct reader *request)
{
    const struct world *world = world_table_find_world(
        server->world_table, reader_int(request, 0, INT32_MAX));
    int rank =
        reader_int(request, 0, world ? world->plan->rank_count - 1 : INT32_MAX);
    int timeout = reader_int(request, 0, INT32_MAX);
    struct buf binding = {0};

    if (!reader_finished(request) || (world && !world_serves(world, rank)))
        return -1;
    if (world && topic == RPC_DMODEX) {
        registration_complete(server->registration);
        dmodex_serve(server, id, world, rank, timeout);
        return 0;
    }
    if (world)
        rank_binding_pack(world->bindings[rank], &binding);
    rpc_reply(server->world_table->config.rpc, id,
              world ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND, &binding);
    buf_release(&binding);
    return 0;
}

static int dmodex_rpc_cb(struct rpc_id id, struct reader *request, void *server)
{
    return server_handle_rpc(server, RPC_DMODEX, id, request);
}

static int binding_rpc_cb(struct rpc_id id, struct reader *request,
                          void *server)
{
    return server_handle_rpc(server, RPC_BINDING, id, request);
}

static void upcalls_add_all(pmix_server_module_t *table)
{
    upcalls_add_client(table);
    upcalls_add_control(table);
    upcalls_add_unsupported(table);
    upcalls_add_event(table);
    upcalls_add_fence(table);
    upcalls_add_group(table);
    upcalls_add_log(table);
    upcalls_add_dmodex(table);
    upcalls_add_publish(table);
    upcalls_add_query(table);
    upcalls_add_spawn(table);
}

static pmix_status_t openpmix_init(const struct server_init_info *init,
                                   hwloc_topology_t hardware)
{
    /* OpenPMIx copies as many bytes as its own version of the table has.
     * Padding covers a release with a longer table than our headers declare. */
    struct {
        pmix_server_module_t upcalls;
        void *padding[32];
    } table = {0};
    pmix_rank_t rank = (pmix_rank_t)init->slot;
    char source[] = "hwloc:" HWLOC_VERSION;
    pmix_topology_t topology = {source, hardware};
    pmix_info_t info[7] = {0};

    upcalls_add_all(&table.upcalls);
    PMIx_Info_load(&info[0], PMIX_SERVER_TMPDIR, init->directory, PMIX_STRING);
    PMIx_Info_load(&info[1], PMIX_SYSTEM_TMPDIR, init->directory, PMIX_STRING);
    PMIx_Info_load(&info[2], PMIX_SERVER_NSPACE, PACKAGE_NAME, PMIX_STRING);
    PMIx_Info_load(&info[3], PMIX_SERVER_RANK, &rank, PMIX_PROC_RANK);
    PMIx_Info_load(&info[4], PMIX_HOSTNAME, init->node_name, PMIX_STRING);
    PMIx_Info_load(&info[5], PMIX_SERVER_SHARE_TOPOLOGY,
                   &(bool){!init->is_directory_hidden}, PMIX_BOOL);
    /* Pass the topology by pointer.  PMIx_Info_load() would copy it, and
     * OpenPMIx would keep a pointer to the copy after we destruct it. */
    info[6] = (pmix_info_t){.key = PMIX_TOPOLOGY2,
                            .value = {PMIX_TOPO, {.topo = &topology}}};
    pmix_status_t status =
        PMIx_server_init(&table.upcalls, info, COUNT_OF(info));
    for (size_t i = 0; i < COUNT_OF(info) - 1; i++)
        PMIx_Value_destruct(&info[i].value);
    if (status == PMIX_SUCCESS)
        accept_filter_enable();
    return status;
}

/* OpenPMIx makes no upcall until server_create() has registered a client. */
void server_preload(const struct server_init_info *init,
                    hwloc_topology_t topology)
{
    hwloc_topology_t copy = NULL;

    hwloc_topology_dup(&copy, topology);
    init_status = openpmix_init(init, xcheck(copy));
    if (init_status != PMIX_SUCCESS)
        hwloc_topology_destroy(copy);
}

static int openpmix_start(const struct server_config *config,
                          struct error *error)
{
    if (init_status == NOT_STARTED)
        init_status = openpmix_init(&config->init, config->topology);
    if (init_status == PMIX_SUCCESS)
        return 0;
    error_set(error, "cannot start the PMIx server (%s)",
              PMIx_Error_string(init_status));
    return error_set_hint(error, "check 'ulimit -u', 'ulimit -v', the loopback "
                                 "interface and any PMIX_MCA_ variables");
}

struct server *server_create(const struct server_config *config,
                             struct error *error)
{
    struct mailbox *mailbox =
        mailbox_create(config->world_table->config.loop, error);

    if (!mailbox || openpmix_start(config, error) < 0) {
        mailbox_destroy(mailbox);
        hwloc_topology_destroy(config->topology);
        return NULL;
    }
    struct server *server = xcalloc(1, sizeof(*server));
    *server = (struct server){.world_table = config->world_table,
                              .topology = config->topology,
                              .key_scope = config->key_scope,
                              .mailbox = mailbox};
    rpc_register(server->world_table->config.rpc, RPC_DMODEX, dmodex_rpc_cb,
                 server);
    rpc_register(server->world_table->config.rpc, RPC_BINDING, binding_rpc_cb,
                 server);
    server->registration = xcalloc(1, sizeof(*server->registration));
    TAILQ_INIT(&server->registration->deferred);
    TAILQ_INIT(&server->dmodex_requests);
    TAILQ_INIT(&server->aborts);
    server->dead_clients = dead_clients_create(config->keep_going);
    server->client_syncs = client_syncs_create(server);
    the_server = server;
    return server;
}

void server_close(struct server *server)
{
    if (!server)
        return;
    server->is_closed = true;
    mailbox_detach(server->mailbox);
    rpc_register(server->world_table->config.rpc, RPC_DMODEX, NULL, NULL);
    rpc_register(server->world_table->config.rpc, RPC_BINDING, NULL, NULL);
    rpc_cancel(server->world_table->config.rpc, NULL);
    client_syncs_destroy(server->client_syncs);
    dmodex_requests_destroy(server);
    aborts_end(server, NULL);
    registration_release(server->registration);
}

int server_add_world(const struct server *server, const struct world *world,
                     const char *directory, struct error *error)
{
    pmix_status_t status =
        registration_add(server->registration, world, directory);

    if (status != PMIX_OPERATION_SUCCEEDED)
        return error_set(error, "cannot register the ranks with PMIx: %s",
                         PMIx_Error_string(status));
    return 0;
}

void ignore_completion_cb(pmix_status_t status, void *arg)
{
}

static void upcall_removed(pmix_status_t status, void *nspace)
{
    dead_clients_forget(the_server->dead_clients, nspace);
    free(nspace);
}

void server_deregister_cb(void *nspace)
{
    pmix_nspace_t name = {0};

    memcpy(name, nspace, strlen(nspace) + 1);
    aborts_end(the_server, name);
    PMIx_server_deregister_nspace(name, upcall_removed, nspace);
}

void server_remove_world(struct server *server, const struct world *world)
{
    if (server->is_closed || registration_cancel(server->registration, world))
        return;
    dmodex_requests_end(server, world);
    /* OpenPMIx 5 closes a deregistered client's socket, but may keep its event.
     * It then never reads the next client that gets the same descriptor. */
    if (!dead_clients_disconnect(server->dead_clients, world->name))
        server_deregister_cb(xstrdup(world->name));
}

pmix_proc_t *procs_copy(const pmix_proc_t *procs, size_t count)
{
    pmix_proc_t *copy = xcalloc(count, sizeof(*copy));

    for (size_t i = 0; i < count; i++)
        copy[i] = procs[i];
    return copy;
}

void proc_load(pmix_proc_t *proc, const struct world *world, int rank)
{
    *proc = (pmix_proc_t){.rank = (pmix_rank_t)rank};
    memcpy(proc->nspace, world->name, sizeof(world->name));
}

int server_list_variables(const struct world *world, int rank,
                          struct strv *variables, struct error *error)
{
    char **added = xcalloc(1, sizeof(char *));
    pmix_proc_t proc;

    proc_load(&proc, world, rank);
    pmix_status_t status = PMIx_server_setup_fork(&proc, &added);
    for (char **each = added; *each; each++) {
        strv_append(variables, *each);
        free(*each);
    }
    free(added);
    if (status != PMIX_SUCCESS)
        return error_set(error, "PMIx cannot set up rank %d: %s", rank,
                         PMIx_Error_string(status));
    return 0;
}
