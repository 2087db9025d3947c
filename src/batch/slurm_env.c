#include "batch/slurm_env.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* These have no counterpart for a rank.  The entries are prefixes of
 * NAME=VALUE. */
static const char *const launcher_variables[] = {
    "SLURM_CPU_BIND",        "SLURM_MEM_BIND",  "SLURM_DISTRIBUTION=",
    "SLURM_DIST_PLANESIZE=", "SLURM_TASK_PID=", "SLURM_TRES_PER_TASK=",
};

/* With these, Open MPI 4 takes a program that a script runs by itself for a
 * task of srun, and aborts. */
static const char *const step_variables[] = {
    "SLURM_STEP_ID=",   "SLURM_STEPID=",         "SLURM_STEP_NODELIST=",
    "SLURM_STEP_NUM_",  "SLURM_STEP_TASKS_PER_", "SLURM_STEP_LAUNCHER_PORT=",
    "SLURM_SRUN_COMM_", "SLURM_OVERLAP=",
};

/* The nodes on which a world has ranks, in the order of their first ranks.  A
 * node is named by its first slot.  The struct owns its arrays. */
struct nodes {
    int *of_slot; /* by slot: its node */
    int *sizes;   /* by node: its number of ranks */
    int *order;
    int count;
    bool is_whole_step; /* these are all of srun's nodes, in srun's order */
};

static void env_remove(struct strv *env, const char *const *prefixes,
                       size_t count)
{
    struct strv kept = {0};

    for (size_t i = 0; i < env->count; i++) {
        size_t j = 0;

        while (j < count && !text_starts_with(env->items[i], prefixes[j]))
            j++;
        if (j == count)
            strv_append(&kept, env->items[i]);
    }
    strv_release(env);
    *env = kept;
}

/* Return the first slot on SLOT's host.  NODES has that for the earlier
 * slots. */
static int nodes_find(const struct nodes *nodes,
                      const struct batch_world *world, int slot)
{
    int first = 0;

    if (slot > 0 && strcmp(world->hosts[slot - 1], world->hosts[slot]) == 0)
        return nodes->of_slot[slot - 1];
    while (strcmp(world->hosts[first], world->hosts[slot]) != 0)
        first++;
    return first;
}

static void nodes_init(struct nodes *nodes, const struct batch_world *world,
                       bool slots_are_tasks)
{
    size_t slot_count = (size_t)world->slot_count;
    int seen = 0;

    *nodes = (struct nodes){.of_slot = xcalloc(slot_count, sizeof(int)),
                            .sizes = xcalloc(slot_count, sizeof(int)),
                            .order = xcalloc(slot_count, sizeof(int)),
                            .is_whole_step = true};
    for (int slot = 0; slot < world->slot_count; slot++)
        nodes->of_slot[slot] =
            slots_are_tasks ? nodes_find(nodes, world, slot) : slot;
    for (int rank = 0; rank < world->size; rank++) {
        int node = nodes->of_slot[world->slots[rank]];

        if (nodes->sizes[node]++ == 0)
            nodes->order[nodes->count++] = node;
    }
    for (int slot = 0; slot < world->slot_count; slot++) {
        if (nodes->of_slot[slot] == slot &&
            (seen == nodes->count || nodes->order[seen++] != slot))
            nodes->is_whole_step = false;
    }
}

static void nodes_release(struct nodes *nodes)
{
    free(nodes->order);
    free(nodes->sizes);
    free(nodes->of_slot);
}

/* Slurm writes the counts 4, 4 and 3 as "4(x2),3". */
static void nodes_set_sizes(const struct nodes *nodes, struct strv *env)
{
    struct buf list = {0};

    for (int first = 0, end = 0; first < nodes->count; first = end) {
        int size = nodes->sizes[nodes->order[first]];

        while (end < nodes->count && nodes->sizes[nodes->order[end]] == size)
            end++;
        buf_printf(&list, "%s%d", first ? "," : "", size);
        if (end - first > 1)
            buf_printf(&list, "(x%d)", end - first);
    }
    strv_setenv(env, "SLURM_TASKS_PER_NODE", buf_text(&list));
    strv_setenv(env, "SLURM_STEP_TASKS_PER_NODE", buf_text(&list));
    strv_setenv_int(env, "SLURM_NNODES", nodes->count);
    strv_setenv_int(env, "SLURM_STEP_NUM_NODES", nodes->count);
    buf_release(&list);
}

/* JAX looks for rank 0 on the first node of this list. */
static void nodes_set_names(const struct nodes *nodes,
                            const struct batch_world *world, struct strv *env)
{
    struct buf list = {0};

    if (nodes->is_whole_step)
        return;
    for (int i = 0; i < nodes->count; i++)
        buf_printf(&list, "%s%s", i ? "," : "", world->hosts[nodes->order[i]]);
    strv_setenv(env, "SLURM_STEP_NODELIST", buf_text(&list));
    buf_release(&list);
}

static void nodes_set_own(const struct nodes *nodes,
                          const struct batch_world *world, struct strv *env)
{
    int own = nodes->of_slot[world->own_slot];
    struct buf ranks = {0};

    for (int i = 0; i < nodes->count; i++) {
        if (nodes->order[i] == own)
            strv_setenv_int(env, "SLURM_NODEID", i);
    }
    for (int rank = 0; rank < world->size; rank++) {
        if (nodes->of_slot[world->slots[rank]] == own)
            buf_printf(&ranks, "%s%d", ranks.length ? "," : "", rank);
    }
    strv_setenv(env, "SLURM_GTIDS", buf_text(&ranks));
    buf_release(&ranks);
}

/* srun reads this variable as an option, so it is raised only on request.  srun
 * also refuses to run if SLURM_TRES_PER_TASK has another count. */
static void env_set_cpus_per_task(struct strv *env,
                                  const struct batch_world *world)
{
    const char *old = strv_getenv(env, "SLURM_CPUS_PER_TASK");
    int cpus = world->cpus_per_rank;
    int old_cpus = 0;

    if (old)
        text_to_int(old, 1, INT32_MAX, &old_cpus);
    if (cpus == old_cpus || (cpus > old_cpus && !world->has_cpus_per_rank))
        return;
    strv_setenv_int(env, "SLURM_CPUS_PER_TASK", cpus);
    strv_unsetenv(env, "SLURM_TRES_PER_TASK");
}

static void env_set_layout(struct strv *env, const struct batch_world *world,
                           bool slots_are_tasks)
{
    struct nodes nodes;

    nodes_init(&nodes, world, slots_are_tasks);
    nodes_set_sizes(&nodes, env);
    nodes_set_names(&nodes, world, env);
    nodes_set_own(&nodes, world, env);
    nodes_release(&nodes);
    env_set_cpus_per_task(env, world);
}

void slurm_env_set_node_world(struct strv *env, const struct batch_world *world)
{
    env_remove(env, launcher_variables, COUNT_OF(launcher_variables));
    env_set_layout(env, world, false);
}

static bool world_has_a_rank_for_each_task(const struct batch_world *world)
{
    for (int rank = 0; rank < world->size; rank++) {
        if (world->slots[rank] != rank)
            return false;
    }
    return world->size == world->slot_count;
}

void slurm_env_set_task_world(struct strv *env, const struct batch_world *world)
{
    if (!world_has_a_rank_for_each_task(world))
        env_remove(env, launcher_variables, COUNT_OF(launcher_variables));
    env_set_layout(env, world, true);
}

void slurm_env_set_rank(struct strv *env, const struct batch_rank *rank)
{
    strv_setenv_int(env, "SLURM_PROCID", rank->rank);
    strv_setenv_int(env, "SLURM_LOCALID", rank->local_rank);
    strv_setenv_int(env, "SLURM_NTASKS", rank->size);
    strv_setenv_int(env, "SLURM_NPROCS", rank->size);
    strv_setenv_int(env, "SLURM_STEP_NUM_TASKS", rank->size);
    /* PyTorch Lightning refuses to start without this. */
    strv_setenv_int(env, "SLURM_NTASKS_PER_NODE", rank->local_size);
    /* The launchers hold all CPUs, so a rank's srun or mpirun would otherwise
     * wait for ever. */
    strv_setenv(env, "SLURM_OVERLAP", "1");
}

void slurm_env_unset_step(struct strv *env)
{
    env_remove(env, step_variables, COUNT_OF(step_variables));
}
