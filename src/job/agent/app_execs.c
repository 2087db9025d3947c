#include "job/agent/app_execs.h"

#include <stdlib.h>

struct repertory {
    const struct plan *plan;
    struct command **commands; /* by app; NULL for one with no rank here */
    const struct command *chief;
    bool has_container;
};

static int repertory_add(struct repertory *repertory,
                         struct command_config config, int app,
                         struct error *error)
{
    config.app = world_spec_app(config.spec, app);

    struct command *command = command_create(&config, error);
    if (!command)
        return -1;
    repertory->commands[app] = command;
    repertory->has_container |= command->container_isolation != CONTAINER_NONE;
    if (!repertory->chief || command->rdma_use > repertory->chief->rdma_use)
        repertory->chief = command;
    return 0;
}

struct repertory *repertory_create(const struct command_config *config,
                                   struct error *error)
{
    const struct plan *plan = config->spec->plan;
    const struct plan_slot *slot = &plan->slots[config->slot->index];
    struct repertory *repertory = xcalloc(1, sizeof(*repertory));

    repertory->plan = plan;
    repertory->commands =
        xcalloc((size_t)plan->app_count, sizeof(struct command *));
    for (int i = 0; i < slot->rank_count; i++) {
        int app = plan->ranks[slot->ranks[i]].app;

        if (!repertory->commands[app] &&
            repertory_add(repertory, *config, app, error) < 0) {
            repertory_destroy(repertory);
            return NULL;
        }
    }
    return repertory;
}

void repertory_destroy(struct repertory *repertory)
{
    if (!repertory)
        return;
    for (int app = 0; app < repertory->plan->app_count; app++)
        command_destroy(repertory->commands[app]);
    free(repertory->commands);
    free(repertory);
}

const struct command *repertory_command_of(const struct repertory *repertory,
                                           int rank)
{
    return repertory->commands[repertory->plan->ranks[rank].app];
}

const struct command *repertory_chief(const struct repertory *repertory)
{
    return repertory->chief;
}

bool repertory_has_container(const struct repertory *repertory)
{
    return repertory->has_container;
}
