#include "job/agent/hang_monitor.h"

#include "base/timer.h"
#include "host/procfs.h"
#include "job/census.h"
#include "job/proto/protocol.h"
#include "task/ldd.h"

/* A program that never calls MPI_Finalize is no failure if its ranks all end
 * together, so those that remain get this long to do so. */
static const double early_exit_seconds = 1;

static const double stall_review_seconds = 5;

/* The looks at unconnected ranks grow rarer, and stop. */
static const double first_look_seconds = 0.05;
static const double last_look_seconds = 120;

struct watch {
    struct mesh *mesh;
    const struct world *world;
    const struct plan_slot *slot;

    int early_exit_finalize_count; /* which can no longer complete, or INT32_MAX
                                    */
    struct timer *need;
    double first_connection;
    struct timer *stall;
    double look_seconds;
    struct timer *look;
    bool has_checked_command;
};

static bool watch_has_needy_rank(const struct watch *watch)
{
    for (int i = 0; i < watch->slot->rank_count; i++) {
        const struct client *client =
            &watch->world->clients[watch->slot->ranks[i]];

        if (client->state == CLIENT_ACTIVE && !client->has_exited &&
            client->finalize_count >= watch->early_exit_finalize_count)
            return true;
    }
    return false;
}

static void need_cb(void *arg)
{
    const struct watch *watch = arg;

    if (watch_has_needy_rank(watch))
        protocol_send_int(watch->mesh, 0, JOB_BLOCKED,
                          watch->world->plan->world);
}

static void stall_cb(void *arg)
{
    const struct watch *watch = arg;

    if (census_is_stalled(watch->world, watch->first_connection,
                          timer_now() - STALL_SECONDS))
        protocol_send_int(watch->mesh, 0, JOB_STALLED,
                          watch->world->plan->world);
    else
        timer_start(watch->stall, stall_review_seconds);
}

static void watch_report_singleton(const struct watch *watch, int rank)
{
    char *who = plan_name_rank(watch->world->plan, rank);

    protocol_send_notice(
        watch->mesh, NOTICE_SINGLETONS,
        "%s runs an MPI program that has not joined the job, so it may be a "
        "singleton that takes itself for rank 0 of 1; "
        "a wrapper must pass on the PMIX_, PMI_ and OMPI_ variables, and leave "
        "PMI_FD open",
        who);
    free(who);
}

/* Has PID, or a descendant, loaded MPI without the means to find us? */
static bool tree_has_singleton(pid_t pid)
{
    struct pids tree = {0};
    bool found = false;

    pids_add(&tree, pid);
    process_add_descendants(&tree);
    for (size_t i = 0; i < tree.count && !found; i++) {
        pid = tree.items[i];
        /* The maps last, so that an exit in between is not taken for it. */
        found = !process_has_variable(pid, "PMIX_NAMESPACE=") &&
                !process_has_variable(pid, "PMI_FD=") &&
                process_has_mapped(pid, "/" MPI_LIBRARY_PREFIX);
    }
    pids_release(&tree);
    return found;
}

static void look_cb(void *arg)
{
    struct watch *watch = arg;

    for (int i = 0; i < watch->slot->rank_count; i++) {
        int rank = watch->slot->ranks[i];
        pid_t pid =
            watch->world->tasks[i].is_reaped ? 0 : watch->world->tasks[i].pid;

        if (pid && watch->world->clients[rank].state == CLIENT_ABSENT &&
            tree_has_singleton(pid)) {
            watch_report_singleton(watch, rank);
            return;
        }
    }
    watch->look_seconds *= 1.5;
    if (watch->look_seconds < last_look_seconds)
        timer_start(watch->look, watch->look_seconds);
}

struct watch *watch_create(struct event_base *loop, struct mesh *mesh,
                           const struct world *world)
{
    struct watch *watch = xcalloc(1, sizeof(*watch));

    *watch = (struct watch){
        .mesh = mesh,
        .world = world,
        .slot = &world->plan->slots[world->slot],

        .early_exit_finalize_count = INT32_MAX,
        .need = timer_create_oneshot(loop, need_cb, watch),
        .stall = timer_create_oneshot(loop, stall_cb, watch),
        .look = timer_create_oneshot(loop, look_cb, watch),
        .look_seconds = first_look_seconds,
    };
    if (world->plan->rank_count > 1)
        timer_start(watch->look, watch->look_seconds);
    return watch;
}

void watch_destroy(struct watch *watch)
{
    if (watch) {
        timer_destroy(watch->need);
        timer_destroy(watch->stall);
        timer_destroy(watch->look);
        free(watch);
    }
}

void watch_note_change(struct watch *watch)
{
    if (watch->first_connection <= 0) {
        watch->first_connection = timer_now();
        timer_start(watch->stall, STALL_SECONDS);
    }
    if (watch_has_needy_rank(watch))
        timer_ensure(watch->need, early_exit_seconds);
}

void watch_note_absent(struct watch *watch, int rank,
                       const struct command *command)
{
    bool is_first = !watch->has_checked_command;

    watch->has_checked_command = true;
    if (is_first && watch->world->plan->rank_count > 1 &&
        command_uses_mpi(command))
        watch_report_singleton(watch, rank);
}

void watch_note_early_exit(struct watch *watch, int finalize_count)
{
    watch->early_exit_finalize_count = finalize_count;
    if (watch_has_needy_rank(watch))
        timer_ensure(watch->need, early_exit_seconds);
}
