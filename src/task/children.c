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
    ranks_exit_f exited; /* NULL once it has */
    void *arg;
};

struct ranks {
    struct child *children;
    size_t count;
    const struct keeper *keeper;
    struct pids spared; /* our children from before there were ranks */
};

struct ranks *ranks_create(const struct keeper *keeper)
{
    struct ranks *ranks = xcalloc(1, sizeof(*ranks));

    ranks->keeper = keeper;
    process_list_children(getpid(), &ranks->spared);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return ranks;
}

void ranks_destroy(struct ranks *ranks)
{
    if (ranks) {
        pids_release(&ranks->spared);
        free(ranks->children);
        free(ranks);
    }
}

static int child_take_descriptors(const struct rank_start *start)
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
static _Noreturn void child_exec(const struct ranks *ranks,
                                 const struct rank_start *start, pid_t launcher,
                                 int report)
{
    /* A background group may not read its terminal; another session may.  The
     * rest keep our session, which the scheduler treats as a unit. */
    if (start->reads_stdin && isatty(STDIN_FILENO))
        setsid();
    else
        setpgid(0, 0);
    keeper_watch(ranks->keeper, getpid());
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
static pid_t child_create(const struct ranks *ranks,
                          const struct rank_start *start, int report)
{
    pid_t launcher = getpid();
    /* NOLINTBEGIN(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
    pid_t pid = vfork();

    if (pid == 0)
        child_exec(ranks, start, launcher, report);
    /* NOLINTEND(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
    return pid;
}

pid_t ranks_start(struct ranks *ranks, const struct rank_start *start,
                  struct error *error)
{
    int report[2] = {-1, -1};
    int number = 0;
    pid_t pid = pipe2(report, O_CLOEXEC) == 0
                    ? child_create(ranks, start, report[1])
                    : -1;

    if (pid < 0)
        number = errno;
    file_close(&report[1]);
    if (pid > 0 && read(report[0], &number, sizeof(number)) > 0) {
        waitpid(pid, NULL, 0);
        keeper_forget(ranks->keeper, pid);
    }
    file_close(&report[0]);
    if (number) {
        exec_explain(start->path, number, error);
        return 0;
    }
    ranks->children =
        xrealloc(ranks->children, ranks->count + 1, sizeof(struct child));
    ranks->children[ranks->count++] =
        (struct child){pid, start->rank, start->exited, start->arg};
    return pid;
}

static void ranks_note_exit(struct ranks *ranks, pid_t pid, int wait_status)
{
    pids_remove(&ranks->spared, pid);
    for (size_t i = 0; i < ranks->count; i++) {
        struct child child = ranks->children[i];

        if (child.exited && child.group == pid) {
            ranks->children[i].exited = NULL;
            child.exited(child.rank, wait_status, child.arg);
        }
    }
}

void ranks_reap(struct ranks *ranks)
{
    int wait_status = 0;
    pid_t pid = 0;
    size_t kept = 0;

    while ((pid = waitpid(-1, &wait_status, WNOHANG)) > 0)
        ranks_note_exit(ranks, pid, wait_status);
    /* An empty group's number can be given out again. */
    for (size_t i = 0; i < ranks->count; i++) {
        const struct child *child = &ranks->children[i];

        if (!child->exited && kill(-child->group, 0) < 0)
            keeper_forget(ranks->keeper, child->group);
        else
            ranks->children[kept++] = *child;
    }
    ranks->count = kept;
}

/* The ranks, and the orphans that they have left us. */
static struct pids ranks_list_children(const struct ranks *ranks)
{
    struct pids children = {0};

    process_list_children(getpid(), &children);
    for (size_t i = 0; i < ranks->spared.count; i++)
        pids_remove(&children, ranks->spared.items[i]);
    return children;
}

static void ranks_add_other_groups(const struct ranks *ranks,
                                   struct pids *groups)
{
    struct pids tree = ranks_list_children(ranks);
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

void ranks_signal(const struct ranks *ranks, int signo)
{
    struct pids groups = {0};

    for (size_t i = 0; i < ranks->count; i++)
        pids_add(&groups, ranks->children[i].group);
    if (signals_is_terminating(signo))
        ranks_add_other_groups(ranks, &groups);
    for (size_t i = 0; i < groups.count; i++)
        kill(-groups.items[i], signo);
    pids_release(&groups);
}

bool ranks_have_processes(const struct ranks *ranks)
{
    struct pids children = ranks_list_children(ranks);
    bool any = children.count > 0;

    pids_release(&children);
    return any;
}

bool ranks_kill(const struct ranks *ranks)
{
    struct pids children = ranks_list_children(ranks);
    bool any = false;

    for (size_t i = 0; i < ranks->count; i++)
        any |= ranks->children[i].exited != NULL;

    ranks_signal(ranks, SIGKILL);
    for (size_t i = 0; i < children.count; i++)
        any |= kill(children.items[i], SIGKILL) == 0;
    pids_release(&children);
    return any;
}
