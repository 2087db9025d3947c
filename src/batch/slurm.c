#include "batch/slurm.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/job_limits.h"
#include "base/text.h"
#include "batch/slurm_env.h"
#include "batch/slurm_frontend.h"
#include "host/procfs.h"

/* Return whether this process is a task of an srun that the user ran.  The
 * batch script and salloc's shell are steps too, but their ids exceed INT_MAX.
 * A command typed into the shell of 'srun --pty' runs in only one task, so it
 * does not count. */
static bool process_is_srun_task(void)
{
    int step = 0;

    return text_to_int(getenv("SLURM_STEP_ID"), 0, INT_MAX, &step) == 0 &&
           (!getenv("SLURM_PTY_PORT") || slurm_is_daemon(getppid()));
}

enum slurm_role slurm_find_role(void)
{
    if (!getenv("SLURM_JOB_ID") || !getenv("SLURM_JOB_NUM_NODES") ||
        getenv("_CONDOR_MACHINE_AD") || getenv("_CONDOR_NPROCS"))
        return SLURM_NONE;
    if (getenv(SLURM_GRANT_TASKS))
        return SLURM_NODE;
    /* A launcher that a rank has started runs alone, not as a task of the
     * step. */
    if (getenv("PCL_RANK"))
        return SLURM_NONE;
    return process_is_srun_task() ? SLURM_TASK : SLURM_FRONTEND;
}

static bool word_is_colons(const char *word)
{
    return word[0] && !word[strspn(word, ":")];
}

void slurm_escape_arguments(struct strv *argv, char *const *arguments)
{
    for (; *arguments; arguments++) {
        char *word = xasprintf("%s%s", word_is_colons(*arguments) ? ":" : "",
                               *arguments);

        strv_append(argv, word);
        free(word);
    }
}

void slurm_restore_arguments(char **arguments)
{
    if (slurm_find_role() != SLURM_NODE)
        return;
    for (; *arguments; arguments++)
        *arguments += word_is_colons(*arguments);
}

bool slurm_tasks_own_gpus(void)
{
    const char *resources = getenv("SLURM_TRES_PER_TASK");

    return (resources && strstr(resources, "gpu")) ||
           getenv("SLURM_GPUS_PER_TASK") || getenv("SLURM_NTASKS_PER_GPU") ||
           getenv("SLURM_GPU_BIND");
}

/* Parse WORD, "4" or "4(x2)", into a count and its repetitions.  WORD is
 * overwritten. */
static int repeated_count_parse(char *word, int *count, int *repeats)
{
    char *repeat = strstr(word, "(x");
    char *last = word + strlen(word) - 1;

    *repeats = 1;
    if (repeat && *last == ')') {
        *repeat = '\0';
        *last = '\0';
        if (text_to_int(repeat + strlen("(x"), 1, SLOTS_MAX, repeats) < 0)
            return -1;
    }
    return text_to_int(word, 0, SLOT_CPUS_MAX, count);
}

int slurm_count_at(const char *list, int index)
{
    struct strv words = {0};
    int count = -1;
    int repeats = 0;

    strv_split(&words, list, ",");
    for (size_t i = 0; i < words.count && index >= 0; i++, index -= repeats) {
        if (repeated_count_parse(words.items[i], &count, &repeats) < 0)
            break;
    }
    strv_release(&words);
    return index < 0 ? count : -1;
}

/* Slurm lists the assigned GPUs in the vendors' variables, which discovery
 * reads later.  If none is set, the slot has no GPUs, although other jobs' GPUs
 * may be visible on the node. */
static void slurm_describe_gpus(struct slot *slot)
{
    if (!getenv("CUDA_VISIBLE_DEVICES") && !getenv("ROCR_VISIBLE_DEVICES") &&
        !getenv("ZE_AFFINITY_MASK") && !getenv("SLURM_STEP_GPUS"))
        slot->gpus_origin = GPUS_ASSIGNED;
}

/* Return the value of the variable NAME, or 0 if it is not a count. */
static uint64_t slurm_read_count(const char *name)
{
    int count = 0;

    return text_to_int(getenv(name), 1, INT_MAX, &count) == 0 ? (uint64_t)count
                                                              : 0;
}

/* Return the bytes of memory that the job has on this node, or 0. */
static uint64_t slurm_node_memory(void)
{
    uint64_t megabytes = slurm_read_count("SLURM_MEM_PER_NODE");

    if (megabytes == 0)
        megabytes = slurm_read_count("SLURM_MEM_PER_CPU") *
                    slurm_read_count("SLURM_CPUS_ON_NODE");
    return megabytes << 20;
}

static int slurm_set_resources(struct slot *slot, int tasks,
                               const char *cpus_per_task, struct error *error)
{
    slot->cpus_per_task = 1;
    if (cpus_per_task && text_to_int(cpus_per_task, 1, SLOT_CPUS_MAX / tasks,
                                     &slot->cpus_per_task) < 0) {
        error_set(
            error,
            "Slurm's CPUs per task, '%.40s', is not a number from 1 to %d",
            cpus_per_task, SLOT_CPUS_MAX / tasks);
        return error_set_hint(error, "correct --cpus-per-task");
    }
    slot->cpus = tasks * slot->cpus_per_task;
    slot->cpus_are_granted = true;
    slot->memory_limit = slurm_node_memory();
    slot->offered_cpus = slot->host_cpus;
    slurm_describe_gpus(slot);
    return 0;
}

static int slurm_describe_node(struct slot *slot, struct error *error)
{
    int tasks = slurm_count_at(getenv(SLURM_GRANT_TASKS), slot->index);
    const char *cpus = getenv(SLURM_GRANT_CPUS);

    if (tasks < 1) {
        error_set(error,
                  "SLURM_TASKS_PER_NODE, '%.80s', has no task for node %d",
                  getenv(SLURM_GRANT_TASKS), slot->index);
        return error_set_hint(error, "ask for at least as many tasks as nodes");
    }
    if (slurm_set_resources(slot, tasks, cpus, error) < 0)
        return -1;
    if (cpus)
        setenv("SLURM_CPUS_PER_TASK", cpus, 1);
    slot->tasks_own_gpus = getenv(SLURM_GRANT_GPUS) != NULL;
    unsetenv(SLURM_GRANT_GPUS);
    unsetenv(SLURM_GRANT_TASKS);
    unsetenv(SLURM_GRANT_CPUS);
    if (!slot->is_restarted)
        slot->rendezvous = rendezvous_srun_create(
            slot->index, slot->count, getenv("SLURM_STEP_ID"),
            getenv(FRONTEND_TAG_VARIABLE));
    unsetenv(FRONTEND_TAG_VARIABLE);
    return 0;
}

/* Return whether no script can start another launcher in this task. */
static bool process_is_whole_task(void)
{
    struct pids children = {0};

    process_list_children(getpid(), &children);
    bool is_alone = children.count == 0;
    pids_release(&children);
    return is_alone && slurm_is_daemon(getppid());
}

/* Return the number of the step's tasks on this node. */
static int slurm_node_task_count(void)
{
    const char *list = getenv("SLURM_STEP_TASKS_PER_NODE");
    int count =
        list ? slurm_count_at(list, (int)slurm_read_count("SLURM_NODEID")) : 1;

    return count > 0 ? count : 1;
}

static int slurm_describe_task(struct slot *slot, const char *rendezvous_path,
                               struct error *error)
{
    const char *submit_dir = getenv("SLURM_SUBMIT_DIR");
    const char *path = rendezvous_path ? rendezvous_path
                       : submit_dir    ? submit_dir
                                       : ".";

    if (slurm_set_resources(slot, 1, getenv("SLURM_CPUS_PER_TASK"), error) < 0)
        return -1;
    slot->tasks_own_gpus = slurm_tasks_own_gpus();
    /* Slurm limits a node's tasks together, so this is an equal share. */
    slot->memory_limit /= (uint64_t)slurm_node_task_count();
    if (slot->count == 1)
        return 0;
    /* Only slot 0 must write there, but every task checks, so that the others
     * do not wait for a slot 0 that has failed. */
    if (access(path, W_OK) < 0) {
        error_set_errno(
            error, "srun's tasks cannot write to the rendezvous directory %s",
            path);
        return error_set_hint(
            error, "give --rendezvous a directory that all tasks can write to");
    }
    /* A requeued job keeps its id, and must not find its earlier notes. */
    const char *restarts = getenv("SLURM_RESTART_COUNT");
    char *step = xasprintf("%.20s.%.20s%s%.20s.", getenv("SLURM_JOB_ID"),
                           getenv("SLURM_STEP_ID"), restarts ? "-" : "",
                           restarts ? restarts : "");
    slot->rendezvous = rendezvous_dir_create(path, step, error);
    free(step);
    if (slot->rendezvous && process_is_whole_task()) {
        free(slot->rendezvous->identity);
        slot->rendezvous->identity = NULL;
    }
    return slot->rendezvous ? 0 : -1;
}

#define CPUS_HINT "ask Slurm for more tasks or CPUs"
#define MEMORY_HINT "raise Slurm's --mem or --mem-per-cpu"
#define GPUS_HINT "ask Slurm for GPUs, for example with --gpus-per-node"

static const struct batch_ops node_ops = {
    .job_cpus_hint = CPUS_HINT,
    .slot_cpus_hint = CPUS_HINT,
    .gpus_hint = GPUS_HINT,
    .memory_hint = MEMORY_HINT,
    .memory_setting = "--mem=",
    .join_hint = BATCH_JOIN_HINT,
    .join_seconds = BATCH_JOIN_SECONDS,
    .failed_join_seconds = 3,
    .signals_ranks = slurm_is_daemon,
    .set_world_variables = slurm_env_set_node_world,
    .set_rank_variables = slurm_env_set_rank,
    .unset_step_variables = slurm_env_unset_step,
};

static const struct batch_ops task_ops = {
    .job_cpus_hint = CPUS_HINT,
    .slot_cpus_hint = CPUS_HINT,
    .gpus_hint = GPUS_HINT,
    .memory_hint = MEMORY_HINT,
    .memory_setting = "--mem-per-cpu=",
    .join_hint = "srun's tasks use the submit directory as their rendezvous; "
                 "give --rendezvous a directory that all nodes share",
    /* srun starts its tasks together, with no input to transfer. */
    .join_seconds = 120,
    .failed_join_seconds = 3,
    .slots_are_tasks = true,
    .signals_ranks = slurm_is_daemon,
    .set_world_variables = slurm_env_set_task_world,
    .set_rank_variables = slurm_env_set_rank,
    .unset_step_variables = slurm_env_unset_step,
};

int slurm_describe_slot(struct slot *slot, enum slurm_role role,
                        const char *rendezvous_path, struct error *error)
{
    slot->batch = role == SLURM_NODE ? &node_ops : &task_ops;
    if (text_to_int(getenv("SLURM_STEP_NUM_TASKS"), 1, SLOTS_MAX,
                    &slot->count) < 0 ||
        text_to_int(getenv("SLURM_PROCID"), 0, slot->count - 1, &slot->index) <
            0) {
        error_set(error,
                  "SLURM_PROCID and SLURM_STEP_NUM_TASKS are not a valid task "
                  "number and task count (at most %d tasks)",
                  SLOTS_MAX);
        return error_set_hint(error, "use --local to run in this task alone");
    }
    return role == SLURM_NODE
               ? slurm_describe_node(slot, error)
               : slurm_describe_task(slot, rendezvous_path, error);
}

bool slurm_is_daemon(pid_t pid)
{
    char *path = xasprintf("/proc/%d/comm", pid);
    struct buf name = {0};

    file_read(path, NAME_MAX, &name);
    bool is_daemon = text_starts_with(buf_text(&name), "slurmstepd");
    buf_release(&name);
    free(path);
    return is_daemon;
}
