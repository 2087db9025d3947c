#include <pmix.h>
#include <string.h>
#include <unistd.h>

#include "serve/guard.h"
#include "serve/upcall.h"

/* Set before the library's thread starts, and never cleared. */
static struct server *the_server;

struct server *server_get(void)
{
    return the_server;
}

struct world *server_find_world(const struct server *server, const char *name)
{
    for (size_t i = 0; i < server->world_count; i++) {
        if (strcmp(server->worlds[i]->name, name) == 0)
            return server->worlds[i];
    }
    return NULL;
}

void server_deliver(pmix_modex_cbfunc_t callback, void *arg,
                    pmix_status_t status, const char *data, size_t length)
{
    struct buf copy = {0};

    if (the_server->is_closed)
        return;
    if (status == PMIX_SUCCESS)
        buf_append(&copy, data, length);
    callback(status, copy.data, copy.length, arg, copy.data ? free : NULL,
             copy.data);
}

void server_fetch(const struct world *world, int rank, struct subject subject,
                  fetch_f callback, void *arg)
{
    struct buf question = {0};

    buf_pack_string(&question, world->name);
    buf_pack_int(&question, rank);
    buf_pack_int(&question, subject.wants_place);
    buf_pack_int(&question, subject.timeout);
    fetches_ask(the_server->fetches, plan_server_of(world->plan, rank),
                &question, callback, arg);
    buf_release(&question);
}

static int question_cb(struct fetch_ticket ticket, struct reader *question,
                       void *arg)
{
    struct server *server = arg;
    const struct world *world =
        server_find_world(server, reader_string(question, WORLD_NAME_SIZE));
    int rank = reader_int(question, 0, world ? world->plan->rank_count - 1 : 0);
    bool wants_place = reader_bool(question);
    int timeout = reader_int(question, 0, INT32_MAX);
    struct buf place = {0};

    if (!world || !reader_finished(question) || !world_serves(world, rank))
        return -1;
    if (wants_place) {
        place_pack(world->places[rank], &place);
        fetches_answer(server->fetches, ticket, PMIX_SUCCESS, &place);
        buf_release(&place);
    } else {
        lookup_serve(server, ticket, world, rank, timeout);
    }
    return 0;
}

int info_to_seconds(const pmix_info_t *info)
{
    /* The standard says int, and callers use any type of that size. */
    bool is_number =
        info->value.type == PMIX_INT || info->value.type == PMIX_INT32 ||
        info->value.type == PMIX_UINT || info->value.type == PMIX_UINT32;

    return is_number && info->value.data.integer > 0 ? info->value.data.integer
                                                     : 0;
}

static pmix_status_t library_start(const struct server_config *config)
{
    /* The library copies its own idea of the table, which a later release
     * than our headers' has lengthened. */
    struct {
        pmix_server_module_t upcalls;
        void *later_upcalls[32];
    } table = {
        .upcalls =
            {
                .client_connected = upcall_connected,
                .client_finalized = upcall_finalized,
                .abort = upcall_abort,
                .fence_nb = upcall_fence,
                .direct_modex = upcall_direct_modex,
                .query = upcall_query,
            },
    };
    pmix_rank_t rank = (pmix_rank_t)mesh_slot(config->mesh);
    char source[] = "hwloc:" HWLOC_VERSION;
    pmix_topology_t topology = {source, config->topology};
    pmix_info_t info[7] = {0};

    PMIx_Info_load(&info[0], PMIX_SERVER_TMPDIR, config->directory,
                   PMIX_STRING);
    PMIx_Info_load(&info[1], PMIX_SYSTEM_TMPDIR, config->directory,
                   PMIX_STRING);
    PMIx_Info_load(&info[2], PMIX_SERVER_NSPACE, PACKAGE_NAME, PMIX_STRING);
    PMIx_Info_load(&info[3], PMIX_SERVER_RANK, &rank, PMIX_PROC_RANK);
    PMIx_Info_load(&info[4], PMIX_HOSTNAME, config->node_name, PMIX_STRING);
    PMIx_Info_load(&info[5], PMIX_SERVER_SHARE_TOPOLOGY,
                   &(bool){!config->is_hidden}, PMIX_BOOL);
    /* Lent, since loading would copy it and the library keeps the pointer. */
    info[6] = (pmix_info_t){.key = PMIX_TOPOLOGY2,
                            .value = {PMIX_TOPO, {.topo = &topology}}};
    pmix_status_t status =
        PMIx_server_init(&table.upcalls, info, COUNT_OF(info));
    for (size_t i = 0; i < COUNT_OF(info) - 1; i++)
        PMIx_Value_destruct(&info[i].value);
    return status;
}

struct server *server_create(const struct server_config *config,
                             struct error *error)
{
    struct mailbox *mailbox = mailbox_create(config->loop, error);

    if (!mailbox) {
        hwloc_topology_destroy(config->topology);
        return NULL;
    }
    struct server *server = xcalloc(1, sizeof(*server));
    server->config = *config;
    server->mailbox = mailbox;
    server->fetches = fetches_create(config->mesh, question_cb, server);
    TAILQ_INIT(&server->lookups);
    the_server = server;

    pmix_status_t status = library_start(config);
    if (status != PMIX_SUCCESS) {
        error_set(
            error,
            "cannot start the PMIx server (%s); check 'ulimit -u', 'ulimit "
            "-v', the loopback interface and any PMIX_MCA_ variables",
            PMIx_Error_string(status));
        server_close(server);
        return NULL;
    }
    guard_arm();
    return server;
}

void server_close(struct server *server)
{
    if (!server)
        return;
    server->is_closed = true;
    mailbox_detach(server->mailbox);
    fetches_destroy(server->fetches, PMIX_ERR_UNREACH);
    lookups_destroy(server);
}

static pmix_status_t clients_register(struct world *world)
{
    pmix_status_t status = PMIX_OPERATION_SUCCEEDED;
    pmix_proc_t proc;

    for (int rank = 0;
         rank < world->plan->rank_count && status == PMIX_OPERATION_SUCCEEDED;
         rank++) {
        if (!world_serves(world, rank))
            continue;
        proc_load(&proc, world, rank);
        status = PMIx_server_register_client(&proc, geteuid(), getegid(), world,
                                             NULL, NULL);
    }
    return status;
}

int server_add_world(struct server *server, struct world *world,
                     struct error *error)
{
    server->worlds = xrealloc(server->worlds, server->world_count + 1,
                              sizeof(struct world *));
    server->worlds[server->world_count++] = world;

    pmix_status_t status = keys_register(world, &server->config);
    if (status == PMIX_OPERATION_SUCCEEDED)
        status = clients_register(world);
    if (status != PMIX_OPERATION_SUCCEEDED)
        return error_set(error, "cannot register the ranks with PMIx: %s",
                         PMIx_Error_string(status));
    return 0;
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

void server_catch_up(struct server *server)
{
    mailbox_drain(server->mailbox);
}
