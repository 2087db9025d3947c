#include "task/children.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/job_limits.h"
#include "base/signals.h"
#include "host/procfs.h"

/* A rank.  Its entry is kept until its process group is empty. */
struct child {
    pid_t group;
    int step;
    int rank;
    children_exit_f exited; /* NULL once the rank has exited */
    void *arg;
};

struct children {
    struct child *items;
    size_t count;
    const struct watchdog *watchdog;
    /* Children that predate the ranks, and are never signalled here. */
    struct pids preexisting;
};

struct children *children_create(const struct watchdog *watchdog)
{
    struct children *children = xcalloc(1, sizeof(*children));

    children->watchdog = watchdog;
    process_list_children(getpid(), &children->preexisting);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return children;
}

void children_destroy(struct children *children)
{
    if (children) {
        pids_release(&children->preexisting);
        free(children->items);
        free(children);
    }
}

static int child_redirect(const struct child_spec *spec)
{
    if (spec->stdin_fd < 0) {
        close(STDIN_FILENO);
        if (open("/dev/null", O_RDONLY) != STDIN_FILENO)
            return -1;
    } else if (dup2(spec->stdin_fd, STDIN_FILENO) < 0) {
        return -1;
    }
    if (dup2(spec->stdout_fd, STDOUT_FILENO) < 0 ||
        dup2(spec->stderr_fd, STDERR_FILENO) < 0)
        return -1;
    return spec->pmi_fd < 0 ? 0 : fcntl(spec->pmi_fd, F_SETFD, 0);
}

static int child_bind(hwloc_const_bitmap_t cpus)
{
    cpu_set_t mask[SLOT_CPUS_MAX / CPU_SETSIZE] = {0};

    if (!cpus)
        return 0;
    BITSET_EACH (cpu, cpus)
        CPU_SET_S((size_t)cpu, sizeof(mask), mask);
    return sched_setaffinity(0, sizeof(mask), mask);
}

/* A value that is not the kernel's default is the user's or the site's. */
static void child_calm_wakeups(int timer_slack_us)
{
    if (prctl(PR_GET_TIMERSLACK) == 1000L * DEFAULT_TIMER_SLACK_US)
        prctl(PR_SET_TIMERSLACK, 1000L * timer_slack_us);
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
}

/* This runs after vfork(), in the memory of a parent that has threads, so it
 * may only make system calls.  On failure, it writes errno to ERRNO_FD. */
static _Noreturn void child_exec(const struct children *children,
                                 const struct child_spec *spec, pid_t launcher,
                                 int errno_fd)
{
    /* A background process group cannot read its controlling terminal, but a
     * process in another session can.  The other ranks stay in our session,
     * which the kernel's scheduler treats as one group. */
    if (spec->stdin_fd == STDIN_FILENO && isatty(STDIN_FILENO))
        setsid();
    else
        setpgid(0, 0);
    watchdog_add_group(children->watchdog, getpid());
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signals_restore();
    process_limits_apply(&spec->limits);
    if (spec->timer_slack_us > 0)
        child_calm_wakeups(spec->timer_slack_us);
    if (getppid() == launcher && child_redirect(spec) == 0 &&
        child_bind(spec->cpus) == 0 &&
        (!spec->directory || chdir(spec->directory) == 0))
        execve(spec->path, spec->argv, spec->env);

    int errnum = errno;
    file_write_all(errno_fd, &errnum, sizeof(errnum));
    _exit(STATUS_CANNOT_RUN);
}

static int exec_set_error(const char *path, int errnum, struct error *error)
{
    const char *why = strerror(errnum);

    errno = errnum;
    if (errnum == ENOMEM || errnum == EAGAIN || errnum == EMFILE ||
        errnum == ENFILE)
        return error_set_errno(error, "cannot start %s", path);
    if (errnum == ENOENT)
        why = "its interpreter or dynamic loader is missing";
    else if (errnum == ENOEXEC)
        why = "it was not built for this machine";
    return error_set_status(error, STATUS_CANNOT_RUN, "cannot run %s: %s", path,
                            why);
}

/* Use vfork(), because fork() would copy our page tables for every rank, and
 * posix_spawn() can set neither the CPU affinity nor the parent-death
 * signal. */
static pid_t child_create(const struct children *children,
                          const struct child_spec *spec, int errno_fd)
{
    pid_t launcher = getpid();
    /* NOLINTBEGIN(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
    pid_t pid = vfork();

    if (pid == 0)
        child_exec(children, spec, launcher, errno_fd);
    /* NOLINTEND(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
    return pid;
}

pid_t children_start(struct children *children, const struct child_spec *spec,
                     struct error *error)
{
    int errno_pipe[2] = {-1, -1};
    int errnum = 0;
    pid_t pid = pipe2(errno_pipe, O_CLOEXEC) == 0
                    ? child_create(children, spec, errno_pipe[1])
                    : -1;

    if (pid < 0)
        errnum = errno;
    file_close(&errno_pipe[1]);
    if (pid > 0 && read(errno_pipe[0], &errnum, sizeof(errnum)) > 0) {
        waitpid(pid, NULL, 0);
        watchdog_remove_group(children->watchdog, pid);
    }
    file_close(&errno_pipe[0]);
    if (errnum) {
        exec_set_error(spec->path, errnum, error);
        return 0;
    }
    children->items =
        xrealloc(children->items, children->count + 1, sizeof(struct child));
    children->items[children->count++] =
        (struct child){pid, spec->step, spec->rank, spec->exited, spec->arg};
    return pid;
}

static void children_handle_exit(struct children *children, pid_t pid,
                                 int wait_status)
{
    pids_remove(&children->preexisting, pid);
    for (size_t i = 0; i < children->count; i++) {
        struct child child = children->items[i];

        if (child.exited && child.group == pid) {
            children->items[i].exited = NULL;
            child.exited(child.rank, wait_status, child.arg);
        }
    }
}

void children_reap(struct children *children)
{
    int wait_status = 0;
    pid_t pid = 0;
    size_t kept = 0;

    /* A worker thread waits for the programs that it has started itself.  A
     * rank's stop is reported while another thread traces it for its stack. */
    while ((pid = waitpid(-1, &wait_status, WNOHANG | __WNOTHREAD)) > 0) {
        if (!WIFSTOPPED(wait_status))
            children_handle_exit(children, pid, wait_status);
    }
    /* Forget empty process groups, because their IDs can be reused. */
    for (size_t i = 0; i < children->count; i++) {
        const struct child *child = &children->items[i];

        if (!child->exited && kill(-child->group, 0) < 0)
            watchdog_remove_group(children->watchdog, child->group);
        else
            children->items[kept++] = *child;
    }
    children->count = kept;
}

static bool child_is_in(const struct child *child, int step)
{
    return step == 0 || child->step == step;
}

/* List the ranks, and for the whole job the orphans that the launcher has
 * adopted from them. */
static struct pids children_list_direct(const struct children *children,
                                        int step)
{
    struct pids pids = {0};

    if (step == 0)
        process_list_children(getpid(), &pids);
    for (size_t i = 0; i < children->preexisting.count; i++)
        pids_remove(&pids, children->preexisting.items[i]);
    for (size_t i = 0; step != 0 && i < children->count; i++) {
        if (children->items[i].step == step && children->items[i].exited)
            pids_add(&pids, children->items[i].group);
    }
    return pids;
}

static void children_add_other_groups(const struct children *children, int step,
                                      struct pids *groups)
{
    struct pids tree = children_list_direct(children, step);
    struct process process;

    process_add_descendants(&tree);
    for (size_t i = 0; i < tree.count; i++) {
        /* A group is certain to hold only the job's processes if its leader is
         * one of them. */
        if (process_describe(tree.items[i], &process) == 0 &&
            process.group == tree.items[i] &&
            !pids_contains(groups, process.group))
            pids_add(groups, process.group);
    }
    pids_release(&tree);
}

void children_signal(const struct children *children, int step, int signo)
{
    struct pids groups = {0};

    for (size_t i = 0; i < children->count; i++) {
        if (child_is_in(&children->items[i], step))
            pids_add(&groups, children->items[i].group);
    }
    if (signals_is_terminating(signo) || (signo == SIGKILL && step != 0))
        children_add_other_groups(children, step, &groups);
    for (size_t i = 0; i < groups.count; i++)
        kill(-groups.items[i], signo);
    pids_release(&groups);
}

bool children_have_processes(const struct children *children, int step)
{
    struct pids pids = children_list_direct(children, step);
    bool any = pids.count > 0;

    for (size_t i = 0; step != 0 && i < children->count; i++)
        any |= children->items[i].step == step;
    pids_release(&pids);
    return any;
}

bool children_kill(const struct children *children, int step)
{
    struct pids pids = children_list_direct(children, step);
    bool any = false;

    for (size_t i = 0; i < children->count; i++)
        any |= child_is_in(&children->items[i], step) &&
               (step != 0 || children->items[i].exited);
    children_signal(children, step, SIGKILL);
    for (size_t i = 0; i < pids.count; i++)
        any |= kill(pids.items[i], SIGKILL) == 0;
    pids_release(&pids);
    return any;
}
