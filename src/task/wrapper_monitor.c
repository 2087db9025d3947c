#include "task/wrapper_monitor.h"

#include <event2/event.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "host/procfs.h"
#include "task/ldd.h"

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434 /* missing from most pools' kernel headers */
#endif

struct wrapper_monitor {
    int rank;
    pid_t pid;
    struct event *event;
    wrapper_monitor_f ended;
    void *arg;
};

/* Return the one process among PID and its descendants that has loaded an MPI
 * or PMIx library.  Return 0 if there is not exactly one, or if PID has no
 * descendants. */
static pid_t tree_find_client(pid_t pid)
{
    struct pids tree = {0};
    pid_t found = 0;
    int count = 0;

    pids_add(&tree, pid);
    process_add_descendants(&tree);
    for (size_t i = 0; tree.count > 1 && i < tree.count; i++) {
        if (process_has_mapped(tree.items[i], "/" MPI_LIBRARY_PREFIX) ||
            process_has_mapped(tree.items[i], "/libpmix")) {
            found = tree.items[i];
            count++;
        }
    }
    pids_release(&tree);
    return count == 1 ? found : 0;
}

static void ended_cb(evutil_socket_t fd, short what, void *arg)
{
    const struct wrapper_monitor *monitor = arg;

    monitor->ended(monitor->rank, monitor->arg);
}

struct wrapper_monitor *wrapper_monitor_create(struct event_base *loop,
                                               int rank, pid_t pid,
                                               wrapper_monitor_f ended,
                                               void *arg)
{
    pid_t client = pid ? tree_find_client(pid) : 0;
    int fd =
        client && client != pid ? (int)syscall(SYS_pidfd_open, client, 0) : -1;

    if (fd < 0)
        return NULL;
    struct wrapper_monitor *monitor = xcalloc(1, sizeof(*monitor));
    *monitor = (struct wrapper_monitor){
        rank, client, xcheck(event_new(loop, fd, EV_READ, ended_cb, monitor)),
        ended, arg};
    event_add(monitor->event, NULL);
    return monitor;
}

void wrapper_monitor_destroy(struct wrapper_monitor *monitor)
{
    if (monitor) {
        int fd = event_get_fd(monitor->event);

        event_free(monitor->event);
        close(fd);
        free(monitor);
    }
}

bool wrapper_monitor_has_ended(const struct wrapper_monitor *monitor)
{
    return monitor &&
           poll(&(struct pollfd){event_get_fd(monitor->event), POLLIN, 0}, 1,
                0) > 0;
}

bool wrapper_monitor_is_ending(const struct wrapper_monitor *monitor)
{
    struct process process;

    return monitor && event_pending(monitor->event, EV_READ, NULL) &&
           (process_describe(monitor->pid, &process) < 0 || process.is_exiting);
}
