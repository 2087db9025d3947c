#include "batch/slurm_srun.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/capture.h"
#include "base/exit_status.h"
#include "base/file.h"
#include "base/job_limits.h"
#include "base/signals.h"
#include "base/text.h"
#include "batch/slurm.h"
#include "batch/slurm_frontend.h"

/* Prefixes of the NAME=VALUE entries to hide from srun.  srun reads them as
 * options, but they are meant for a step with one task per rank. */
static const char *const task_variables[] = {
    "SLURM_CPUS_PER_",
    "SRUN_CPUS_PER_",
    "SLURM_TRES_",
    "SLURM_NTASKS",
    "SLURM_NPROCS=",
    "SLURM_GPUS_PER_TASK=",
    "SLURM_GPU_BIND=",
    "SLURM_CPU_BIND",
    "SLURM_MEM_BIND",
    "SLURM_DISTRIBUTION=",
    "SLURM_DIST_PLANESIZE=",
    "SLURM_HINT=",
    "SLURM_LABELIO=",
    "SLURM_STD",
    "SRUN_INPUT=",
    "SRUN_OUTPUT=",
    "SRUN_ERROR=",
    "SLURM_EXACT=",
    "SLURM_PTY_",
};

static bool assignment_is_for_tasks(const char *assignment)
{
    for (size_t i = 0; i < COUNT_OF(task_variables); i++) {
        if (text_starts_with(assignment, task_variables[i]))
            return true;
    }
    return false;
}

static void srun_make_environment(struct strv *env)
{
    const char *cpus = getenv("SLURM_CPUS_PER_TASK");

    for (char **each = environ; *each; each++) {
        if (!assignment_is_for_tasks(*each))
            strv_append(env, *each);
    }
    strv_setenv(env, SLURM_GRANT_TASKS, getenv("SLURM_TASKS_PER_NODE"));
    if (cpus)
        strv_setenv(env, SLURM_GRANT_CPUS, cpus);
    if (slurm_tasks_own_gpus())
        strv_setenv(env, SLURM_GRANT_GPUS, "1");
}

/* Return the job's total number of GPUs, or 0 if the step need not request
 * them.  A step inherits the job's GPUs per task or tasks per GPU, but this
 * step has fewer tasks, so it must request the total. */
static int job_count_gpus(void)
{
    const char *resources = getenv("SLURM_TRES_PER_TASK");
    const char *gpus_per_task = getenv("SLURM_GPUS_PER_TASK");
    const char *gpus = resources ? strstr(resources, "gpu") : NULL;
    char *each = gpus ? xstrndup(gpus, strcspn(gpus, ","))
                      : xstrdup(gpus_per_task ? gpus_per_task : "");
    const char *digits = each + strlen(each);
    int tasks = 0;
    int factor = 0;
    int divisor = 1;

    while (digits > each && digits[-1] != '=' && digits[-1] != ':')
        digits--;
    text_to_int(getenv("SLURM_NTASKS"), 1, RANKS_MAX, &tasks);
    if (text_to_int(getenv("SLURM_NTASKS_PER_GPU"), 1, RANKS_MAX, &divisor) ==
        0)
        factor = 1;
    text_to_int(digits, 1, HARDWARE_DEVICES_MAX, &factor);
    free(each);
    return tasks * factor / divisor;
}

/* --kill-on-bad-exit is off because the launchers end the job themselves, with
 * a better message than srun's. */
static void srun_make_arguments(struct strv *argv, int node_count,
                                const char *self, char *const *arguments)
{
    char *options = xasprintf("srun --nodes=%d --ntasks=%d --ntasks-per-node=1 "
                              "--whole --mpi=none "
                              "--cpu-bind=none --export=ALL --input=all "
                              "--kill-on-bad-exit=0 --wait=%d",
                              node_count, node_count, FRONTEND_TIMEOUT_SECONDS);

    strv_split(argv, options, " ");
    int gpu_count = job_count_gpus();
    if (gpu_count > 0) {
        char *gpus = xasprintf("--gpus=%d", gpu_count);

        strv_append(argv, gpus);
        free(gpus);
    }
    /* The shell of 'srun --pty' is a step that already holds the CPUs. */
    if (getenv("SLURM_PTY_PORT"))
        strv_append(argv, "--overlap");
    strv_append(argv, self);
    slurm_escape_arguments(argv, arguments);
    free(options);
}

/* Run srun in its own process group, so that Ctrl-C reaches the job only once,
 * through the front end. */
static _Noreturn void child_exec(char *const *argv, char *const *env, int input,
                                 int output)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signals_restore();
    signal(SIGTTOU, SIG_IGN);
    if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0)
        execvpe(argv[0], argv, env);
    dprintf(STDERR_FILENO,
            PACKAGE_NAME
            ": cannot run srun (%s); put it on PATH, or use --local\n",
            strerror(errno));
    _exit(STATUS_LAUNCH_FAILED);
}

int srun_start(struct srun *srun, int node_count, char *const *arguments,
               struct error *error)
{
    char *self = realpath("/proc/self/exe", NULL);
    struct strv argv = {0};
    struct strv env = {0};
    int input[2] = {-1, -1};
    int output[2] = {-1, -1};

    srun->pid = -1;
    if (self && pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0) {
        srun_make_arguments(&argv, node_count, self, arguments);
        srun_make_environment(&env);
        srun->pid = fork();
    }
    if (srun->pid == 0)
        child_exec(argv.items, env.items, input[0], output[1]);
    if (srun->pid < 0)
        error_set_errno(error, "cannot start srun");
    srun->input = input[1];
    srun->output = output[0];
    fcntl(srun->input, F_SETFL, O_NONBLOCK);
    file_close(&input[0]);
    file_close(&output[1]);
    strv_release(&env);
    strv_release(&argv);
    free(self);
    return srun->pid < 0 ? -1 : 0;
}

int srun_signal(const char *step, int signo)
{
    char *words = xasprintf("/usr/bin/env scancel --signal=%d %.20s.%.20s",
                            signo, getenv("SLURM_JOB_ID"), step);
    struct strv argv = {0};
    struct buf ignored = {0};

    strv_split(&argv, words, " ");
    int rc = capture_output(argv.items, environ, false, &ignored);
    buf_release(&ignored);
    strv_release(&argv);
    free(words);
    return rc;
}
