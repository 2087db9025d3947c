#include "job/agent/script_runner.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timer.h"
#include "env/script_env.h"
#include "job/agent/usage_monitor.h"
#include "task/program.h"

static const double scan_seconds = 0.25;

/* After "exec > >(tee log)", a filter has yet to write the script's last lines
 * when the script exits.  It gets this long to do so. */
static const double drain_seconds = 1;
static const double drain_poll_seconds = 0.005;

static const char *const step_names[] = {PACKAGE_NAME, "mpirun", "mpiexec",
                                         "mpiexec.hydra", "srun"};

/* The executables behind other launchers' commands. */
static const char *const other_launchers[] = {
    "orterun", "prterun", "prte", "mpiexec.hydra", "mpirun_rsh", "srun"};

struct script_runner {
    const struct agent_context *context;
    const struct world_spec *spec;
    struct children *children;
    struct timer *scan;
    struct timer *drain;
    double drain_end; /* 0 unless the script's filters are being awaited */
    pid_t group;
    char *directory;
    char *path;
    struct strv argv;
    struct strv env;
    pid_t pid; /* 0 unless the script is running */
    int wait_status;
    bool is_killed;
};

static int names_make(const char *bin, struct error *error)
{
    char *own_path = realpath("/proc/self/exe", NULL);
    int rc = own_path ? mkdir(bin, S_IRWXU) : -1;

    for (size_t i = 0; i < COUNT_OF(step_names) && rc == 0; i++) {
        char *link = path_resolve(bin, step_names[i]);

        rc = symlink(own_path, link);
        free(link);
    }
    if (rc < 0)
        error_set_errno(error, "cannot link the launcher into %s", bin);
    free(own_path);
    return rc;
}

static int runner_make_environment(struct script_runner *runner,
                                   struct error *error)
{
    const struct agent_context *context = runner->context;
    struct script_env_config config = {.slot = context->slot,
                                       .plan = runner->spec->plan,
                                       .bin = context->session_dir->bin,
                                       .exports =
                                           &runner->spec->options.exports};
    struct buf hosts = {0};

    for (int slot = 0; slot < context->job->slot_count; slot++) {
        const struct inventory *inventory = config.plan->slots[slot].inventory;

        for (int cpu = 0; cpu < inventory->cpus; cpu++)
            buf_printf(&hosts, "%s\n", inventory->host);
        config.cpu_count += inventory->cpus;
    }
    char *hostfile = session_dir_write_hosts(context->session_dir, MAIN_WORLD,
                                             &hosts, error);
    config.hostfile = hostfile;
    int rc = hostfile ? script_env_create(&config, &runner->env, error) : -1;
    strv_setenv_int(&runner->env, "PCL_RESTART", context->job->options.restart);
    strv_setenv(&runner->env, "PWD", runner->directory);
    free(hostfile);
    buf_release(&hosts);
    return rc;
}

int script_runner_prepare(struct script_runner *runner, struct error *error)
{
    const char *wanted = runner->spec->options.directory;

    runner->directory = realpath(wanted ? wanted : ".", NULL);
    if (!runner->directory)
        return error_set_errno(error, "cannot run the script in %s",
                               wanted ? wanted : "the current directory");
    strv_extend(&runner->argv, runner->spec->apps->items[0].argv.items);
    runner->path = program_find_script(
        &(struct program_search){runner->argv.items[0], getenv("PATH"),
                                 runner->directory,
                                 runner->context->slot->scratch},
        &runner->argv, error);
    return runner->path &&
                   session_dir_make(runner->context->session_dir, error) == 0 &&
                   names_make(runner->context->session_dir->bin, error) == 0
               ? runner_make_environment(runner, error)
               : -1;
}

/* Return the executable of PID if that is another launcher's, or else NULL.
 * The caller frees the result. */
static char *process_find_other_launcher(pid_t pid)
{
    char *path = process_executable(pid);

    for (size_t i = 0; path && i < COUNT_OF(other_launchers); i++) {
        if (strcmp(basename(path), other_launchers[i]) == 0)
            return path;
    }
    free(path);
    return NULL;
}

static void scan_cb(void *arg)
{
    const struct script_runner *runner = arg;
    struct pids tree = {0};
    char *path = NULL;

    pids_add(&tree, runner->pid);
    process_add_descendants(&tree);
    for (size_t i = 0; i < tree.count && !path; i++)
        path = process_find_other_launcher(tree.items[i]);
    if (path)
        mesh_send(runner->context->mesh, 0,
                  protocol_pack_notice(
                      NOTICE_OTHER_LAUNCHER,
                      "the script is running another launcher, %.300s, which "
                      "does not know this job's slots; call $PCL_MPIRUN "
                      "instead, or keep its directory first on PATH",
                      path));
    else
        timer_start(runner->scan, scan_seconds);
    pids_release(&tree);
    free(path);
}

static void runner_report_exit(const struct script_runner *runner)
{
    const struct agent_context *context = runner->context;
    struct fault fault =
        fault_of_exit("the script", runner->wait_status, &(struct client){0});

    if (runner->wait_status == 0 || runner->is_killed)
        return;
    /* A script that exits with 137 usually passes on the status of a step,
     * whose own message has named the slot and the cause. */
    if (WIFSIGNALED(runner->wait_status))
        usage_monitor_explain(context->usage_monitor, &fault.error);
    context->post(
        &(struct agent_event){.kind = AGENT_ON_RANK_FAULT, .fault = &fault},
        context->arg);
}

/* Return whether the descriptor at PATH, in /proc, reads a pipe other than the
 * launcher's standard input.  The link's permissions show its access mode. */
static bool descriptor_reads_pipe(const char *path)
{
    struct stat link;
    struct stat file;
    struct stat own = {0};

    fstat(STDIN_FILENO, &own);
    return lstat(path, &link) == 0 && (link.st_mode & S_IRUSR) &&
           stat(path, &file) == 0 && S_ISFIFO(file.st_mode) &&
           (file.st_ino != own.st_ino || file.st_dev != own.st_dev);
}

/* A filter that has only just been forked has yet to make the pipe its standard
 * input, so any descriptor counts. */
static bool process_is_filter(pid_t pid)
{
    struct strv paths = {0};
    bool is_filter = false;

    process_list_descriptors(pid, &paths);
    for (size_t i = 0; i < paths.count && !is_filter; i++)
        is_filter = descriptor_reads_pipe(paths.items[i]);
    strv_release(&paths);
    return is_filter;
}

/* The launcher adopts the processes that the script leaves behind. */
static bool runner_has_filter(const struct script_runner *runner)
{
    struct pids children = {0};
    struct process process;
    bool has_filter = false;

    process_list_children(getpid(), &children);
    for (size_t i = 0; i < children.count && !has_filter; i++)
        has_filter = process_describe(children.items[i], &process) == 0 &&
                     process.group == runner->group &&
                     process_is_filter(children.items[i]);
    pids_release(&children);
    return has_filter;
}

static void drain_cb(void *arg)
{
    struct script_runner *runner = arg;

    if (timer_now() < runner->drain_end && runner_has_filter(runner)) {
        timer_start(runner->drain, drain_poll_seconds);
        return;
    }
    runner->drain_end = 0;
    runner_report_exit(runner);
    runner->context->progressed(runner->context->arg);
}

static void exited_cb(int rank, int wait_status, void *arg)
{
    struct script_runner *runner = arg;

    runner->group = runner->pid;
    runner->pid = 0;
    runner->wait_status = wait_status;
    timer_stop(runner->scan);
    if (WIFSIGNALED(wait_status) || !runner_has_filter(runner)) {
        runner_report_exit(runner);
        return;
    }
    runner->drain_end = timer_now() + drain_seconds;
    timer_start(runner->drain, drain_poll_seconds);
}

int script_runner_start(struct script_runner *runner, struct error *error)
{
    runner->pid =
        children_start(runner->children,
                       &(struct child_spec){.path = runner->path,
                                            .argv = runner->argv.items,
                                            .env = runner->env.items,
                                            .directory = runner->directory,
                                            .stdin_fd = STDIN_FILENO,
                                            .stdout_fd = STDOUT_FILENO,
                                            .stderr_fd = STDERR_FILENO,
                                            .pmi_fd = -1,
                                            .exited = exited_cb,
                                            .arg = runner},
                       error);
    if (runner->pid && runner->context->slot->count > 1)
        timer_start(runner->scan, scan_seconds);
    return runner->pid ? 0 : -1;
}

pid_t script_runner_pid(const struct script_runner *runner)
{
    return runner->pid;
}

void script_runner_expect_kill(struct script_runner *runner)
{
    runner->is_killed = true;
}

bool script_runner_is_idle(const struct script_runner *runner,
                           bool is_terminating)
{
    return !runner->pid && runner->drain_end == 0 &&
           !(is_terminating && WIFSIGNALED(runner->wait_status) &&
             children_have_processes(runner->children, 0));
}

struct script_runner *script_runner_create(const struct agent_context *context,
                                           const struct world_spec *spec,
                                           struct children *children)
{
    struct script_runner *runner = xcalloc(1, sizeof(*runner));

    *runner = (struct script_runner){
        .context = context,
        .spec = spec,
        .children = children,
        .scan = timer_create_oneshot(context->loop, scan_cb, runner),
        .drain = timer_create_oneshot(context->loop, drain_cb, runner)};
    return runner;
}

void script_runner_destroy(struct script_runner *runner)
{
    if (!runner)
        return;
    timer_destroy(runner->drain);
    timer_destroy(runner->scan);
    strv_release(&runner->env);
    strv_release(&runner->argv);
    free(runner->path);
    free(runner->directory);
    free(runner);
}
