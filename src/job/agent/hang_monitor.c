#include "job/agent/hang_monitor.h"

#include "base/timer.h"
#include "host/procfs.h"
#include "job/proto/protocol.h"
#include "job/proto/rank_status.h"
#include "task/ldd.h"

static const double stall_poll_seconds = 5;

/* Scans for singletons start at this interval, grow rarer, and stop when the
 * interval reaches the maximum. */
static const double first_scan_seconds = 0.05;
static const double max_scan_seconds = 120;

struct hang_monitor {
    struct mesh *mesh;
    const struct world *world;
    const struct plan_slot *slot;

    double first_connection;
    struct timer *stall;
    double scan_seconds;
    struct timer *scan;
    bool has_checked_program;
};

static void stall_cb(void *arg)
{
    const struct hang_monitor *monitor = arg;

    if (rank_status_is_stalled(monitor->world, monitor->first_connection,
                               timer_now() - STALL_SECONDS))
        mesh_send(
            monitor->mesh, 0,
            protocol_pack(&(struct job_msg){
                .kind = JOB_STALLED, .world = monitor->world->plan->world}));
    else
        timer_start(monitor->stall, stall_poll_seconds);
}

static void hang_monitor_report_singleton(const struct hang_monitor *monitor,
                                          int rank)
{
    char *who = plan_name_rank(monitor->world->plan, rank);

    mesh_send(
        monitor->mesh, 0,
        protocol_pack_notice(NOTICE_SINGLETONS,
                             "%s runs an MPI program that has not joined the "
                             "job, so it may be a "
                             "singleton that runs as rank 0 of 1; a wrapper "
                             "must pass on the PMIX_, "
                             "PMI_ and OMPI_ variables, and leave PMI_FD open",
                             who));
    free(who);
}

/* Return whether PID or a descendant has loaded an MPI library but lacks the
 * variables for connecting to our PMIx or PMI server. */
static bool tree_has_singleton(pid_t pid)
{
    struct pids tree = {0};
    bool found = false;

    pids_add(&tree, pid);
    process_add_descendants(&tree);
    for (size_t i = 0; i < tree.count && !found; i++) {
        pid = tree.items[i];
        /* Read the maps last: a process that exits meanwhile shows no
         * variables, and must not count as a singleton. */
        found = !process_has_variable(pid, "PMIX_NAMESPACE=") &&
                !process_has_variable(pid, "PMI_FD=") &&
                process_has_mapped(pid, "/" MPI_LIBRARY_PREFIX);
    }
    pids_release(&tree);
    return found;
}

static void singleton_scan_cb(void *arg)
{
    struct hang_monitor *monitor = arg;

    for (int i = 0; i < monitor->slot->rank_count; i++) {
        int rank = monitor->slot->ranks[i];
        pid_t pid = monitor->world->tasks[i].is_reaped
                        ? 0
                        : monitor->world->tasks[i].pid;

        if (pid && monitor->world->clients[rank].state == CLIENT_ABSENT &&
            tree_has_singleton(pid)) {
            hang_monitor_report_singleton(monitor, rank);
            return;
        }
    }
    monitor->scan_seconds *= 1.5;
    if (monitor->scan_seconds < max_scan_seconds)
        timer_start(monitor->scan, monitor->scan_seconds);
}

struct hang_monitor *hang_monitor_create(struct event_base *loop,
                                         struct mesh *mesh,
                                         const struct world *world)
{
    struct hang_monitor *monitor = xcalloc(1, sizeof(*monitor));

    *monitor = (struct hang_monitor){
        .mesh = mesh,
        .world = world,
        .slot = &world->plan->slots[world->slot],

        .stall = timer_create_oneshot(loop, stall_cb, monitor),
        .scan = timer_create_oneshot(loop, singleton_scan_cb, monitor),
        .scan_seconds = first_scan_seconds,
    };
    if (world->plan->rank_count > 1)
        timer_start(monitor->scan, monitor->scan_seconds);
    return monitor;
}

void hang_monitor_destroy(struct hang_monitor *monitor)
{
    if (monitor) {
        timer_destroy(monitor->stall);
        timer_destroy(monitor->scan);
        free(monitor);
    }
}

void hang_monitor_note_change(struct hang_monitor *monitor)
{
    if (monitor->first_connection <= 0) {
        monitor->first_connection = timer_now();
        timer_start(monitor->stall, STALL_SECONDS);
    }
}

void hang_monitor_note_absent(struct hang_monitor *monitor, int rank,
                              const struct app_exec *exec)
{
    bool is_first = !monitor->has_checked_program;

    monitor->has_checked_program = true;
    if (is_first && monitor->world->plan->rank_count > 1 && exec->mentions_mpi)
        hang_monitor_report_singleton(monitor, rank);
}
