#include "batch/slurm.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/job_limits.h"
#include "base/text.h"

/* The batch script and salloc's shell are steps too, with numbers beyond any
 * other.  What is typed into the shell of 'srun --pty' runs in one task only.
 */
static bool step_is_users(void)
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
    /* A rank that calls us is not one of several that do. */
    if (getenv("PCL_RANK"))
        return SLURM_NONE;
    return step_is_users() ? SLURM_TASK : SLURM_FRONTEND;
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

/* WORD, which it changes, is "4" or "4(x2)". */
static int run_parse(char *word, int *count, int *length)
{
    char *repeat = strstr(word, "(x");
    char *last = word + strlen(word) - 1;

    *length = 1;
    if (repeat && *last == ')') {
        *repeat = '\0';
        *last = '\0';
        if (text_to_int(repeat + strlen("(x"), 1, SLOTS_MAX, length) < 0)
            return -1;
    }
    return text_to_int(word, 0, SLOT_CPUS_MAX, count);
}

int slurm_count_at(const char *list, int index)
{
    struct strv words = {0};
    int count = -1;
    int length = 0;

    strv_split(&words, list, ",");
    for (size_t i = 0; i < words.count && index >= 0; i++, index -= length) {
        if (run_parse(words.items[i], &count, &length) < 0)
            break;
    }
    strv_release(&words);
    return index < 0 ? count : -1;
}

/* Slurm lists them in the makers' variables, which the survey reads.  A node
 * may show us others' too, so without those we have none. */
static void slurm_describe_gpus(struct slot *slot)
{
    if (!getenv("CUDA_VISIBLE_DEVICES") && !getenv("ROCR_VISIBLE_DEVICES") &&
        !getenv("ZE_AFFINITY_MASK") && !getenv("SLURM_STEP_GPUS"))
        slot->gpus_origin = GPUS_ASSIGNED;
}

static int slurm_grant(struct slot *slot, int tasks, const char *cpus_per_task,
                       struct error *error)
{
    slot->cpus_per_task = 1;
    if (cpus_per_task && text_to_int(cpus_per_task, 1, SLOT_CPUS_MAX / tasks,
                                     &slot->cpus_per_task) < 0) {
        error_set(error,
                  "Slurm's CPUs for each task, '%.40s', are not from 1 to %d",
                  cpus_per_task, SLOT_CPUS_MAX / tasks);
        return error_set_hint(error, "correct --cpus-per-task");
    }
    slot->cpus = tasks * slot->cpus_per_task;
    slot->cpus_are_granted = true;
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
    if (slurm_grant(slot, tasks, cpus, error) < 0)
        return -1;
    if (cpus)
        setenv("SLURM_CPUS_PER_TASK", cpus, 1);
    slot->tasks_own_gpus = getenv(SLURM_GRANT_GPUS) != NULL;
    unsetenv(SLURM_GRANT_GPUS);
    unsetenv(SLURM_GRANT_TASKS);
    unsetenv(SLURM_GRANT_CPUS);
    slot->rendezvous = rendezvous_srun_create(slot->index, slot->count,
                                              getenv("SLURM_STEP_ID"));
    return 0;
}

static int slurm_describe_task(struct slot *slot, const char *rendezvous_path,
                               struct error *error)
{
    const char *submitted_in = getenv("SLURM_SUBMIT_DIR");
    const char *path = rendezvous_path ? rendezvous_path
                       : submitted_in  ? submitted_in
                                       : ".";

    if (slurm_grant(slot, 1, getenv("SLURM_CPUS_PER_TASK"), error) < 0)
        return -1;
    slot->tasks_own_gpus = slurm_tasks_own_gpus();
    if (slot->count == 1)
        return 0;
    /* Only slot 0 writes there, but the others would wait for it. */
    if (access(path, W_OK) < 0)
        return error_set_errno(error,
                               "srun's tasks need a directory that all can "
                               "write, so give --rendezvous another than %s",
                               path);
    char *step = xasprintf("%.20s.%.20s.", getenv("SLURM_JOB_ID"),
                           getenv("SLURM_STEP_ID"));
    slot->rendezvous = rendezvous_dir_create(path, step, error);
    free(step);
    return slot->rendezvous ? 0 : -1;
}

int slurm_describe_slot(struct slot *slot, enum slurm_role role,
                        const char *rendezvous_path, struct error *error)
{
    slot->slurm = role == SLURM_NODE ? SLOT_IS_SLURM_NODE : SLOT_IS_SLURM_TASK;
    if (text_to_int(getenv("SLURM_STEP_NUM_TASKS"), 1, SLOTS_MAX,
                    &slot->count) < 0 ||
        text_to_int(getenv("SLURM_PROCID"), 0, slot->count - 1, &slot->index) <
            0) {
        error_set(error,
                  "SLURM_PROCID and SLURM_STEP_NUM_TASKS do not name one of at "
                  "most %d tasks",
                  SLOTS_MAX);
        return error_set_hint(error, "use --local to run in this one alone");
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
