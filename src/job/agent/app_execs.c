#include "job/agent/app_execs.h"

#include <stdlib.h>

struct app_execs {
    const struct plan *plan;
    struct app_exec **execs; /* by app; NULL for one with no rank here */
    const struct app_exec *primary;
    bool has_container;
};

static int app_execs_add(struct app_execs *app_execs,
                         struct app_exec_config config, int app,
                         struct error *error)
{
    config.app = world_spec_app(config.spec, app);

    struct app_exec *exec = app_exec_create(&config, error);
    if (!exec)
        return -1;
    app_execs->execs[app] = exec;
    app_execs->has_container |= exec->container_isolation != CONTAINER_NONE;
    if (!app_execs->primary || exec->rdma_use > app_execs->primary->rdma_use)
        app_execs->primary = exec;
    return 0;
}

struct app_execs *app_execs_create(const struct app_exec_config *config,
                                   struct error *error)
{
    const struct plan *plan = config->spec->plan;
    const struct plan_slot *slot = &plan->slots[config->slot->index];
    struct app_execs *app_execs = xcalloc(1, sizeof(*app_execs));

    app_execs->plan = plan;
    app_execs->execs =
        xcalloc((size_t)plan->app_count, sizeof(struct app_exec *));
    for (int i = 0; i < slot->rank_count; i++) {
        int app = plan->ranks[slot->ranks[i]].app;

        if (!app_execs->execs[app] &&
            app_execs_add(app_execs, *config, app, error) < 0) {
            app_execs_destroy(app_execs);
            return NULL;
        }
    }
    return app_execs;
}

void app_execs_destroy(struct app_execs *app_execs)
{
    if (!app_execs)
        return;
    for (int app = 0; app < app_execs->plan->app_count; app++)
        app_exec_destroy(app_execs->execs[app]);
    free(app_execs->execs);
    free(app_execs);
}

const struct app_exec *app_execs_find(const struct app_execs *app_execs,
                                      int rank)
{
    return app_execs->execs[app_execs->plan->ranks[rank].app];
}

const struct app_exec *app_execs_primary(const struct app_execs *app_execs)
{
    return app_execs->primary;
}

bool app_execs_has_container(const struct app_execs *app_execs)
{
    return app_execs->has_container;
}
