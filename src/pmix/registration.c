/* Decides when a world is registered with OpenPMIx.
 *
 * Registration is up to a third of what a short world costs the launcher, and
 * most such worlds never use PMIx.  A later world is therefore deferred while
 * the server has no client.  OpenPMIx offers no way to learn that a client is
 * about to name another world, so every deferred world is registered before the
 * next connection is accepted.  No client can then tell that a world was
 * deferred.
 */
#include <pmix.h>
#include <string.h>
#include <unistd.h>

#include "pmix/server_private.h"

struct deferred_world {
    const struct world *world;
    char *directory;
    TAILQ_ENTRY(deferred_world) entry;
};

static pmix_status_t world_register(const struct server *server,
                                    const struct world *world,
                                    const char *directory)
{
    pmix_status_t status = nspace_register(server, world, directory);
    pmix_proc_t proc;

    for (int rank = 0;
         rank < world->plan->rank_count && status == PMIX_OPERATION_SUCCEEDED;
         rank++) {
        if (!world_serves(world, rank))
            continue;
        proc_load(&proc, world, rank);
        status = PMIx_server_register_client(&proc, geteuid(), getegid(), NULL,
                                             NULL, NULL);
    }
    return status;
}

static bool server_has_client(const struct server *server)
{
    const struct world *world = NULL;

    TAILQ_FOREACH (world, &server->world_table->worlds, entry) {
        for (int rank = 0;
             world->has_pmix_client && rank < world->plan->rank_count; rank++) {
            if (world->clients[rank].state == CLIENT_ACTIVE &&
                world_serves(world, rank))
                return true;
        }
    }
    return false;
}

/* OpenPMIx's other data stores cannot list the variables of a rank whose world
 * they do not know. */
static bool store_is_hash(void)
{
    const char *store = getenv("PMIX_MCA_gds");

    return store && strcmp(store, "hash") == 0;
}

/* OpenPMIx adds three copies of the topology's XML to every world, and leaks
 * some worlds' data; see docs/compatibility.md.  Two copies serve only clients
 * as old as hwloc 1, which discover the topology if they find no XML. */
static void topology_drop_old_formats(void)
{
    static pmix_info_t keys[] = {{.key = PMIX_HWLOC_XML_V1},
                                 {.key = PMIX_LOCAL_TOPO}};

    PMIx_server_deregister_resources(keys, COUNT_OF(keys), ignore_completion_cb,
                                     NULL);
}

pmix_status_t registration_add(struct registration *registration,
                               const struct world *world, const char *directory)
{
    const struct server *server = server_get();
    bool is_first = !registration->has_first_world;

    if (is_first || server_has_client(server) || !store_is_hash()) {
        pmix_status_t status = world_register(server, world, directory);

        if (is_first)
            topology_drop_old_formats();
        registration->has_first_world = true;
        return status;
    }
    struct deferred_world *deferred = xcalloc(1, sizeof(*deferred));

    deferred->world = world;
    deferred->directory = xstrdup(directory);
    TAILQ_INSERT_TAIL(&registration->deferred, deferred, entry);
    registration->has_deferred = true;
    return PMIX_OPERATION_SUCCEEDED;
}

static void deferred_destroy(struct registration *registration,
                             struct deferred_world *deferred)
{
    TAILQ_REMOVE(&registration->deferred, deferred, entry);
    registration->has_deferred = !TAILQ_EMPTY(&registration->deferred);
    free(deferred->directory);
    free(deferred);
}

bool registration_cancel(struct registration *registration,
                         const struct world *world)
{
    struct deferred_world *deferred = TAILQ_FIRST(&registration->deferred);

    while (deferred && deferred->world != world)
        deferred = TAILQ_NEXT(deferred, entry);
    if (!deferred)
        return false;
    deferred_destroy(registration, deferred);
    return true;
}

/* The world may have started, so its failure is reported as that of a rank.  A
 * world without ranks here only stays unknown to this server's clients. */
static void world_report_failure(const struct world *world,
                                 pmix_status_t status)
{
    if (world->task_count == 0)
        return;
    char *how = xasprintf("cannot be registered with PMIx (%s)",
                          PMIx_Error_string(status));

    world->ops->protocol_error(world->plan->slots[world->slot].ranks[0], how,
                               "", world->arg);
    free(how);
}

void registration_complete(struct registration *registration)
{
    for (struct deferred_world *next = TAILQ_FIRST(&registration->deferred);
         next;) {
        struct deferred_world *deferred = next;
        const struct world *world = deferred->world;
        pmix_status_t status =
            world_register(server_get(), world, deferred->directory);

        next = TAILQ_NEXT(deferred, entry);
        deferred_destroy(registration, deferred);
        if (status != PMIX_OPERATION_SUCCEEDED)
            world_report_failure(world, status);
    }
}

static void complete_cb(void *arg)
{
    struct registration *registration = arg;

    registration_complete(registration);
    registration->is_requested = false;
}

bool registration_request(struct registration *registration)
{
    if (!registration->has_deferred)
        return true;
    if (!atomic_exchange(&registration->is_requested, true))
        server_post(complete_cb, registration);
    return false;
}

void registration_release(struct registration *registration)
{
    for (struct deferred_world *next = TAILQ_FIRST(&registration->deferred);
         next;) {
        struct deferred_world *deferred = next;

        next = TAILQ_NEXT(deferred, entry);
        deferred_destroy(registration, deferred);
    }
}
