#include "env/inherited.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "env/foreign.h"
#include "host/topology.h"

/* An outer launcher of our own has set these.  Our own environment keeps them,
 * since they show that this launcher is nested.  With PCL_RANK, a script's
 * mpirun would take itself for a rank's. */
static const char *const outer_variables[] = {"PCL_RANK",  "PCL_LOCAL_RANK",
                                              "PCL_SIZE",  "PCL_SLOT",
                                              "PCL_SLOTS", "PCL_CPUS"};

bool inherited_is_identity(const char *assignment)
{
    return foreign_is_certain(assignment, FOREIGN_PROCESS);
}

void inherited_clean_own(void)
{
    struct strv names = {0};

    foreign_list(environ, FOREIGN_PROCESS, &names);
    for (size_t i = 0; i < names.count; i++)
        unsetenv(names.items[i]);
    strv_release(&names);
}

/* With --local or --slot outside HTCondor, the launcher may really be a part of
 * the job that its variables describe, and its ranks may choose their work by
 * them. */
static bool slot_drops_other_jobs(const struct slot *slot)
{
    return slot->scratch || slot->is_simulated;
}

void inherited_copy(const struct slot *slot, struct strv *env)
{
    struct strv names = {0};

    for (char **each = environ; *each; each++) {
        if (!topology_is_own_variable(*each))
            strv_append(env, *each);
    }
    if (slot_drops_other_jobs(slot))
        foreign_list(environ, FOREIGN_JOB, &names);
    for (size_t i = 0; i < names.count; i++)
        strv_unsetenv(env, names.items[i]);
    for (size_t i = 0; i < COUNT_OF(outer_variables); i++)
        strv_unsetenv(env, outer_variables[i]);
    strv_release(&names);
}

/* Describe WORLD in ENV, after filling in its slots and hosts. */
static void env_describe_world(struct strv *env, const struct slot *slot,
                               const struct plan *plan,
                               struct batch_world world)
{
    const char **hosts = xcalloc((size_t)slot->count, sizeof(*hosts));

    for (int i = 0; i < slot->count; i++)
        hosts[i] = plan->slots[i].inventory->host;
    world.slot_count = slot->count;
    world.hosts = hosts;
    world.own_slot = slot->index;
    slot->batch->set_world_variables(env, &world);
    free(hosts);
}

/* Return whether the batch system counts slot OTHER to SLOT's node. */
static bool slot_shares_node(const struct slot *slot, const struct plan *plan,
                             int other)
{
    return other == slot->index ||
           (slot->batch->slots_are_tasks &&
            strcmp(plan->slots[other].inventory->host,
                   plan->slots[slot->index].inventory->host) == 0);
}

static int slot_count_tasks(const struct slot *slot,
                            const struct inventory *inventory)
{
    int tasks = inventory->cpus / slot->cpus_per_task;

    return tasks > 1 ? tasks : 1;
}

void inherited_for_script(const struct slot *slot, const struct plan *plan,
                          struct strv *env)
{
    struct batch_rank first = {0};

    if (!slot->batch->set_world_variables)
        return;
    for (int i = 0; i < slot->count; i++)
        first.size += slot_count_tasks(slot, plan->slots[i].inventory);
    int *slots = xcalloc((size_t)first.size, sizeof(*slots));
    for (int i = 0, rank = 0; i < slot->count; i++) {
        int tasks = slot_count_tasks(slot, plan->slots[i].inventory);

        first.local_size += slot_shares_node(slot, plan, i) ? tasks : 0;
        while (tasks-- > 0)
            slots[rank++] = i;
    }
    env_describe_world(
        env, slot, plan,
        (struct batch_world){.size = first.size,
                             .slots = slots,
                             .cpus_per_rank = slot->cpus_per_task});
    slot->batch->set_rank_variables(env, &first);
    slot->batch->unset_step_variables(env);
    free(slots);
}

static void env_describe_plan(struct strv *env, const struct slot *slot,
                              const struct plan *plan, bool has_cpus_per_rank)
{
    int *slots = xcalloc((size_t)plan->rank_count, sizeof(*slots));

    for (int rank = 0; rank < plan->rank_count; rank++)
        slots[rank] = plan->ranks[rank].slot;
    env_describe_world(
        env, slot, plan,
        (struct batch_world){.size = plan->rank_count,
                             .slots = slots,
                             .cpus_per_rank =
                                 plan->slots[slot->index].cpus_per_rank,
                             .has_cpus_per_rank = has_cpus_per_rank});
    free(slots);
}

void inherited_log_omitted(const struct slot *slot, const struct strv *env)
{
    struct strv names = {0};
    struct strv omitted = {0};

    foreign_list(environ, FOREIGN_JOB, &names);
    for (size_t i = 0; i < names.count && slot_drops_other_jobs(slot); i++) {
        if (!strv_getenv(env, names.items[i]) &&
            !strv_contains(&omitted, names.items[i]))
            strv_append(&omitted, names.items[i]);
    }
    char *list = strv_join(&omitted);
    if (omitted.count > 0)
        log_msg("slot %d removes %s: they describe another batch system's job",
                slot->index, list);
    free(list);
    strv_release(&omitted);
    strv_release(&names);
}

void inherited_for_world(const struct slot *slot, const struct plan *plan,
                         bool has_cpus_per_rank, const struct strv *changes,
                         struct strv *env)
{
    inherited_copy(slot, env);
    for (size_t i = 0; i < changes->count; i++) {
        const char *change = changes->items[i];

        if (!strchr(change, '='))
            strv_unsetenv(env, change);
        else if (!inherited_is_identity(change))
            strv_putenv(env, change);
    }
    if (slot->batch->set_world_variables)
        env_describe_plan(env, slot, plan, has_cpus_per_rank);
}

void inherited_for_rank(const struct slot *slot, const struct plan *plan,
                        int rank, struct strv *env)
{
    struct batch_rank position = {.rank = rank, .size = plan->rank_count};

    if (!slot->batch->set_rank_variables)
        return;
    for (int i = 0; i < plan->slot_count; i++) {
        const struct plan_slot *other = &plan->slots[i];

        if (!slot_shares_node(slot, plan, i))
            continue;
        position.local_size += other->rank_count;
        for (int j = 0; j < other->rank_count; j++)
            position.local_rank += other->ranks[j] < rank;
    }
    slot->batch->set_rank_variables(env, &position);
}
