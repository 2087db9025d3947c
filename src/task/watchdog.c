/* The launcher holds the only writing end of a pipe, so the keeper reads end
 * of file when it dies, however that happens. */
#include "task/watchdog.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "host/procfs.h"

enum { SWEEPS_MAX = 200, SWEEP_PAUSE_MS = 10, LOOKS_TO_PATIENCE = 4 };

struct order {
    enum { ORDER_WATCH, ORDER_FORGET, ORDER_PATIENCE } kind;
    int value;
};

struct watchdog {
    pid_t pid;
    int orders;
};

/* A process is the job's if it is in a rank's group, has inherited the
 * MARKER, or is the child of one of the job's. */
static bool process_is_ours(pid_t pid, const struct pids *groups,
                            const struct pids *found, const char *marker)
{
    struct process process;

    if (process_describe(pid, &process) < 0 || process.state == 'Z')
        return false;
    return pids_contains(groups, process.group) ||
           pids_contains(found, process.parent) ||
           process_has_variable(pid, marker);
}

/* Returns how many processes it killed. */
static size_t watchdog_sweep(const struct pids *groups, const char *marker)
{
    struct pids all = {0};
    struct pids found = {0};
    size_t count = 0;

    process_list_all(&all);
    /* Find all before killing any: an orphan no longer shows its parent. */
    do {
        count = found.count;
        for (size_t i = 0; i < all.count; i++) {
            if (!pids_contains(&found, all.items[i]) &&
                process_is_ours(all.items[i], groups, &found, marker))
                pids_add(&found, all.items[i]);
        }
    } while (found.count > count);
    for (size_t i = 0; i < found.count; i++)
        kill(found.items[i], SIGKILL);
    pids_release(&found);
    pids_release(&all);
    return count;
}

static void watchdog_look_at(pid_t launcher, int *stopped_looks)
{
    struct process process;
    bool is_stopped =
        process_describe(launcher, &process) == 0 && process.state == 'T';

    *stopped_looks = is_stopped ? *stopped_looks + 1 : 0;
    if (*stopped_looks > LOOKS_TO_PATIENCE)
        kill(launcher, SIGCONT);
}

/* Returns when the launcher is dead. */
static void watchdog_take_orders(pid_t launcher, struct pids *groups)
{
    struct pollfd orders = {.fd = STDIN_FILENO, .events = POLLIN};
    struct order order;
    int look_ms = -1;
    int stopped_looks = 0;

    for (;;) {
        if (poll(&orders, 1, look_ms) == 0)
            watchdog_look_at(launcher, &stopped_looks);
        else if (read(orders.fd, &order, sizeof(order)) != sizeof(order))
            return;
        else if (order.kind == ORDER_WATCH)
            pids_add(groups, order.value);
        else if (order.kind == ORDER_FORGET)
            pids_remove(groups, order.value);
        else
            look_ms = order.value / LOOKS_TO_PATIENCE + 1;
    }
}

/* Whoever reads the launcher's output must not wait for ours to close. */
static void close_cb(int fd)
{
    if (fd != STDIN_FILENO)
        close(fd);
}

static _Noreturn void watchdog_main(pid_t launcher, const int orders[2],
                                    const struct session_dir *session_dir)
{
    char *marker = xasprintf("PCL_HOSTFILE=%s", session_dir->hostfile);
    struct pids groups = {0};

    /* Out of the way of whatever is aimed at the launcher's group or name. */
    setsid();
    prctl(PR_SET_NAME, "pcl-keeper");
    dup2(orders[0], STDIN_FILENO);
    close(orders[1]);
    close(STDOUT_FILENO); /* the listing needs a descriptor */
    file_each_descriptor(close_cb);
    watchdog_take_orders(launcher, &groups);
    for (int i = 0; i < SWEEPS_MAX && watchdog_sweep(&groups, marker) > 0; i++)
        poll(NULL, 0, SWEEP_PAUSE_MS);
    session_dir_remove(session_dir);
    _exit(EXIT_SUCCESS);
}

struct watchdog *watchdog_create(const struct session_dir *session_dir,
                                 struct error *error)
{
    pid_t launcher = getpid();
    int ends[2] = {-1, -1};
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;

    if (pid == 0)
        watchdog_main(launcher, ends, session_dir);
    file_close(&ends[0]);
    if (pid < 0) {
        file_close(&ends[1]);
        error_set_errno(error, "cannot start the keeper process");
        return NULL;
    }
    struct watchdog *watchdog = xcalloc(1, sizeof(*watchdog));
    watchdog->pid = pid;
    watchdog->orders = ends[1];
    return watchdog;
}

void watchdog_destroy(struct watchdog *watchdog)
{
    if (!watchdog)
        return;
    /* If it has been reaped, its number may be someone else's by now. */
    if (waitpid(watchdog->pid, NULL, WNOHANG) == 0) {
        kill(watchdog->pid, SIGKILL);
        waitpid(watchdog->pid, NULL, 0);
    }
    close(watchdog->orders);
    free(watchdog);
}

static void watchdog_order(const struct watchdog *watchdog, struct order order)
{
    file_write_all(watchdog->orders, &order, sizeof(order));
}

void watchdog_add_group(const struct watchdog *watchdog, pid_t group)
{
    watchdog_order(watchdog, (struct order){ORDER_WATCH, group});
}

void watchdog_remove_group(const struct watchdog *watchdog, pid_t group)
{
    watchdog_order(watchdog, (struct order){ORDER_FORGET, group});
}

void watchdog_set_stop_timeout(const struct watchdog *watchdog, double seconds)
{
    watchdog_order(watchdog,
                   (struct order){ORDER_PATIENCE, (int)(seconds * 1000)});
}
