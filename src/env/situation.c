#include "env/situation.h"

#include <stdlib.h>

void situations_take_value(struct situations *situations, const char *name,
                           char *value)
{
    strv_setenv(&situations->values, name, value);
    free(value);
}

static void situations_find_job(struct situations *situations,
                                const struct mpi_env_config *config)
{
    const char *key = config->job_key;

    situations->holds[ALWAYS] = true;
    situations->holds[OVERSUBSCRIBED] =
        plan_oversubscribes(config->plan, config->slot);
    situations->holds[KEEPS_GOING] = config->keep_going;
    situations_take_value(situations, "job key",
                          xasprintf("%.16s-%.16s", key, key + 16));
    situations_take_value(situations, "job UUID",
                          xasprintf("%.8s-%.4s-%.4s-%.4s-%.12s", key, key + 8,
                                    key + 12, key + 16, key + 20));
}

struct situations situations_find(const struct mpi_env_config *config,
                                  struct params *params)
{
    struct situations situations = {
        .rank_values =
            xcalloc((size_t)config->slot->rank_count, sizeof(struct strv)),
        .rank_count = config->slot->rank_count,
    };

    situations_find_job(&situations, config);
    situations.holds[SEES_SLURM_TASKS] =
        params_get(params, "SLURM_TASKS_PER_NODE")[0];
    situations_find_fabric(&situations, config, params);
    situations_find_network(&situations, config, params);
    situations_find_neighbors(&situations, config, params);
    return situations;
}

void situations_release(struct situations *situations)
{
    for (int i = 0; i < situations->rank_count; i++)
        strv_release(&situations->rank_values[i]);
    free(situations->rank_values);
    strv_release(&situations->values);
}
