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

/* A rank, until its group is empty. */
struct child {
    pid_t group;
    int rank;
    children_exit_f exited; /* NULL once it has */
    void *arg;
};

struct children {
    struct child *items;
    size_t count;
    const struct watchdog *watchdog;
    struct pids spared; /* our children from before there were ranks */
};

struct children *children_create(const struct watchdog *watchdog)
{
    struct children *children = xcalloc(1, sizeof(*children));

    children->watchdog = watchdog;
    process_list_children(getpid(), &children->spared);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return children;
}

void children_destroy(struct children *children)
{
    if (children) {
        pids_release(&children->spared);
        free(children->items);
        free(children);
    }
}

static int child_take_descriptors(const struct child_spec *start)
{
    if (!start->reads_stdin) {
        close(STDIN_FILENO);
        if (open("/dev/null", O_RDONLY) != STDIN_FILENO)
            return -1;
    }
    if (dup2(start->stdout_fd, STDOUT_FILENO) < 0 ||
        dup2(start->stderr_fd, STDERR_FILENO) < 0)
        return -1;
    return fcntl(start->pmi_fd, F_SETFD, 0);
}

static int child_pin(hwloc_const_bitmap_t cpus)
{
    cpu_set_t mask[SLOT_CPUS_MAX / CPU_SETSIZE] = {0};

    if (!cpus)
        return 0;
    BITSET_EACH (cpu, cpus)
        CPU_SET_S((size_t)cpu, sizeof(mask), mask);
    return sched_setaffinity(0, sizeof(mask), mask);
}

/* The parent has threads, and its memory is ours: only system calls are
 * allowed. */
static _Noreturn void child_exec(const struct children *children,
                                 const struct child_spec *start, pid_t launcher,
                                 int report)
{
    /* A background group may not read its terminal; another session may.  The
     * rest keep our session, which the scheduler treats as a unit. */
    if (start->reads_stdin && isatty(STDIN_FILENO))
        setsid();
    else
        setpgid(0, 0);
    watchdog_add_group(children->watchdog, getpid());
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signals_restore();
    if (getppid() == launcher && child_take_descriptors(start) == 0 &&
        child_pin(start->cpus) == 0 &&
        (!start->directory || chdir(start->directory) == 0))
        execve(start->path, start->argv, start->env);

    int number = errno;
    file_write_all(report, &number, sizeof(number));
    _exit(STATUS_CANNOT_RUN);
}

static int exec_explain(const char *path, int number, struct error *error)
{
    const char *why = strerror(number);

    errno = number;
    if (number == ENOMEM || number == EAGAIN || number == EMFILE ||
        number == ENFILE)
        return error_set_errno(error, "cannot start %s", path);
    if (number == ENOENT)
        why = "its interpreter or dynamic loader is missing";
    else if (number == ENOEXEC)
        why = "it was not built for this machine";
    return error_set_status(error, STATUS_CANNOT_RUN, "cannot run %s: %s", path,
                            why);
}

/* fork() would copy our page tables for every rank, and posix_spawn() can set
 * neither the CPUs nor the signal for our death. */
static pid_t child_create(const struct children *children,
                          const struct child_spec *start, int report)
{
    pid_t launcher = getpid();
    /* NOLINTBEGIN(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
    pid_t pid = vfork();

    if (pid == 0)
        child_exec(children, start, launcher, report);
    /* NOLINTEND(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
    return pid;
}

pid_t children_start(struct children *children, const struct child_spec *start,
                     struct error *error)
{
    int report[2] = {-1, -1};
    int number = 0;
    pid_t pid = pipe2(report, O_CLOEXEC) == 0
                    ? child_create(children, start, report[1])
                    : -1;

    if (pid < 0)
        number = errno;
    file_close(&report[1]);
    if (pid > 0 && read(report[0], &number, sizeof(number)) > 0) {
        waitpid(pid, NULL, 0);
        watchdog_remove_group(children->watchdog, pid);
    }
    file_close(&report[0]);
    if (number) {
        exec_explain(start->path, number, error);
        return 0;
    }
    children->items =
        xrealloc(children->items, children->count + 1, sizeof(struct child));
    children->items[children->count++] =
        (struct child){pid, start->rank, start->exited, start->arg};
    return pid;
}

static void children_note_exit(struct children *children, pid_t pid,
                               int wait_status)
{
    pids_remove(&children->spared, pid);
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

    while ((pid = waitpid(-1, &wait_status, WNOHANG)) > 0)
        children_note_exit(children, pid, wait_status);
    /* An empty group's number can be given out again. */
    for (size_t i = 0; i < children->count; i++) {
        const struct child *child = &children->items[i];

        if (!child->exited && kill(-child->group, 0) < 0)
            watchdog_remove_group(children->watchdog, child->group);
        else
            children->items[kept++] = *child;
    }
    children->count = kept;
}

/* The ranks, and the orphans that they have left us. */
static struct pids children_list_direct(const struct children *children)
{
    struct pids pids = {0};

    process_list_children(getpid(), &pids);
    for (size_t i = 0; i < children->spared.count; i++)
        pids_remove(&pids, children->spared.items[i]);
    return pids;
}

static void children_add_other_groups(const struct children *children,
                                      struct pids *groups)
{
    struct pids tree = children_list_direct(children);
    struct process process;

    process_add_descendants(&tree);
    for (size_t i = 0; i < tree.count; i++) {
        /* Only a group that one of them leads is sure to be theirs alone. */
        if (process_describe(tree.items[i], &process) == 0 &&
            process.group == tree.items[i] &&
            !pids_contains(groups, process.group))
            pids_add(groups, process.group);
    }
    pids_release(&tree);
}

void children_signal(const struct children *children, int signo)
{
    struct pids groups = {0};

    for (size_t i = 0; i < children->count; i++)
        pids_add(&groups, children->items[i].group);
    if (signals_is_terminating(signo))
        children_add_other_groups(children, &groups);
    for (size_t i = 0; i < groups.count; i++)
        kill(-groups.items[i], signo);
    pids_release(&groups);
}

bool children_have_processes(const struct children *children)
{
    struct pids pids = children_list_direct(children);
    bool any = pids.count > 0;

    pids_release(&pids);
    return any;
}

bool children_kill(const struct children *children)
{
    struct pids pids = children_list_direct(children);
    bool any = false;

    for (size_t i = 0; i < children->count; i++)
        any |= children->items[i].exited != NULL;

    children_signal(children, SIGKILL);
    for (size_t i = 0; i < pids.count; i++)
        any |= kill(pids.items[i], SIGKILL) == 0;
    pids_release(&pids);
    return any;
}
