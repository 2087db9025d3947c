#include "job/leader/world_monitor.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "job/leader/job_result.h"
#include "job/leader/pending.h"

struct world_status {
    const struct placement *placement;
    /* These two are owned, and NULL for the first world. */
    struct plan *own_plan;
    struct placement *own_placement;
    struct pending *pending; /* the slots that have yet to send RANKS_EXITED */
    int *unfinished;         /* by app: ranks that have yet to exit */
    struct job_result result;
    int lowest_finalize_count; /* of the ranks that have exited */
    bool is_awaited;           /* the parent waits for this world to connect */
    TAILQ_ENTRY(world_status) entry;
};

struct world_monitor {
    struct mesh *mesh;
    struct report *report;
    struct name_server *name_server;
    bool keep_going;
    bool is_terminating;
    TAILQ_HEAD(, world_status) worlds; /* the first world's stays to the end */
    int running_count;
    struct running_world *running_worlds;
};

static struct world_status *
world_monitor_find(const struct world_monitor *monitor, int world)
{
    struct world_status *status = TAILQ_FIRST(&monitor->worlds);

    while (status && status->placement->plan->world != world)
        status = TAILQ_NEXT(status, entry);
    return status;
}

static struct world_status *
world_monitor_start(struct world_monitor *monitor,
                    const struct placement *placement)
{
    const struct plan *plan = placement->plan;
    struct world_status *status = xcalloc(1, sizeof(*status));

    status->placement = placement;
    status->lowest_finalize_count = INT32_MAX;
    status->pending = pending_create(plan->slot_count);
    pending_reset(status->pending, NULL);
    status->unfinished = xcalloc((size_t)plan->app_count, sizeof(int));
    for (int app = 0; app < plan->app_count; app++)
        status->unfinished[app] = plan->apps[app].rank_count;
    TAILQ_INSERT_TAIL(&monitor->worlds, status, entry);
    monitor->running_count++;
    protocol_send_int(monitor->mesh, MESSAGE_TO_ALL, JOB_START, plan->world);
    return status;
}

static void world_monitor_remove(struct world_monitor *monitor,
                                 struct world_status *status)
{
    TAILQ_REMOVE(&monitor->worlds, status, entry);
    placement_destroy(status->own_placement);
    plan_destroy(status->own_plan);
    pending_destroy(status->pending);
    free(status->unfinished);
    free(status);
}

void world_monitor_start_first(struct world_monitor *monitor,
                               const struct placement *placement)
{
    world_monitor_start(monitor, placement);
}

void world_monitor_start_spawned(struct world_monitor *monitor,
                                 struct plan *plan, struct placement *placement,
                                 bool is_awaited)
{
    struct world_status *status = world_monitor_start(monitor, placement);

    status->own_plan = plan;
    status->own_placement = placement;
    status->is_awaited = is_awaited;
}

static void world_monitor_note_early_exit(const struct world_monitor *monitor,
                                          struct world_status *status,
                                          const struct fault *fault)
{
    job_result_add(&status->result, fault);
    if (fault->finalize_count >= status->lowest_finalize_count ||
        monitor->is_terminating)
        return;
    status->lowest_finalize_count = fault->finalize_count;
    protocol_send_pair(monitor->mesh, MESSAGE_TO_ALL, JOB_EARLY_EXIT,
                       fault->world, fault->finalize_count);
}

static void world_monitor_note_failed_rank(const struct world_monitor *monitor,
                                           struct world_status *status,
                                           const struct fault *fault)
{
    if (fault->kind == FAULT_AFTER_FINALIZE && !fault->is_killed_on_request) {
        report_failed_rank(monitor->report, fault);
        return;
    }
    struct message *message =
        message_create(CHANNEL_JOB, JOB_RANK_FAILED, LANE_URGENT);

    buf_pack_int(&message->body, fault->world);
    buf_pack_int(&message->body, fault->rank);
    buf_pack_int(&message->body, fault->error.status);
    buf_pack_int(&message->body, fault->is_killed_on_request);
    mesh_send(monitor->mesh, MESSAGE_TO_ALL, message);
    if (!fault->is_killed_on_request && fault->kind == FAULT_UNFINALIZED)
        job_result_add(&status->result, fault);
    else if (!fault->is_killed_on_request)
        report_failed_rank(monitor->report, fault);
    /* MPI_Init cannot complete without a rank that never connected. */
    if (fault->state == CLIENT_ABSENT) {
        struct fault absence = {
            .kind = FAULT_ABSENT, .world = fault->world, .error = fault->error};

        error_reword(
            &absence.error,
            "%s before MPI_Init, so the other ranks cannot complete MPI_Init",
            fault->error.text);
        world_monitor_note_early_exit(monitor, status, &absence);
    }
}

/* Return whether the job continues after FAULT.  --keep-going does not cover an
 * awaited world: its parent cannot leave MPI_Comm_spawn without all of its
 * children. */
static bool world_monitor_tolerates(const struct world_monitor *monitor,
                                    const struct world_status *status,
                                    const struct fault *fault)
{
    return fault->is_killed_on_request ||
           (monitor->keep_going && fault->is_exit &&
            fault->kind != FAULT_ABSENT && !status->is_awaited);
}

enum fault_action world_monitor_on_fault(struct world_monitor *monitor,
                                         const struct fault *fault)
{
    struct world_status *status = world_monitor_find(monitor, fault->world);

    if (status && !monitor->is_terminating &&
        world_monitor_tolerates(monitor, status, fault)) {
        world_monitor_note_failed_rank(monitor, status, fault);
        return FAULT_ACTION_CONTINUE;
    }
    if (fault->kind != FAULT_ABSENT)
        report_add(monitor->report, fault);
    if (fault->kind == FAULT_PRIMARY)
        return FAULT_ACTION_STOP;
    if (fault->kind == FAULT_SECONDARY)
        return FAULT_ACTION_STOP_SOON;
    if (status)
        world_monitor_note_early_exit(monitor, status, fault);
    return FAULT_ACTION_CONTINUE;
}

static enum fault_action
world_monitor_report_result(const struct world_monitor *monitor,
                            const struct world_status *status)
{
    if (status->result.blamed.kind != FAULT_PRIMARY || monitor->is_terminating)
        return FAULT_ACTION_CONTINUE;
    report_add(monitor->report, &status->result.blamed);
    return FAULT_ACTION_STOP;
}

enum fault_action world_monitor_on_blocked(struct world_monitor *monitor,
                                           int world)
{
    struct world_status *status = world_monitor_find(monitor, world);

    if (!status || monitor->is_terminating)
        return FAULT_ACTION_CONTINUE;
    job_result_blame_early_exit(&status->result);
    world_monitor_report_result(monitor, status);
    return FAULT_ACTION_STOP;
}

/* Decide the result of a world that has ended.  Another world may be connected
 * to one that did not finalize, or be waiting for one that never
 * initialized. */
static enum fault_action
world_monitor_classify_end(const struct world_monitor *monitor,
                           struct world_status *status)
{
    struct job_result *result = &status->result;

    if (status->is_awaited && result->early_exit.kind == FAULT_ABSENT &&
        result->early_exit.finalize_count == 0)
        job_result_blame_early_exit(result);
    result->has_finalized |= monitor->running_count > 0;
    job_result_close(result);
    if (monitor->keep_going && !status->is_awaited &&
        result->blamed.kind == FAULT_PRIMARY &&
        result->early_exit.kind == FAULT_UNFINALIZED) {
        report_failed_rank(monitor->report, &result->blamed);
        return FAULT_ACTION_CONTINUE;
    }
    return world_monitor_report_result(monitor, status);
}

enum fault_action world_monitor_on_ranks_exited(struct world_monitor *monitor,
                                                int world, int slot)
{
    struct world_status *status = world_monitor_find(monitor, world);

    if (!status || !pending_remove(status->pending, slot))
        return FAULT_ACTION_CONTINUE;
    monitor->running_count--;
    for (int app = 0; app < status->placement->plan->app_count; app++)
        name_server_end_app(monitor->name_server, world, app);

    enum fault_action action = world_monitor_classify_end(monitor, status);
    if (world > 0) {
        protocol_send_int(monitor->mesh, MESSAGE_TO_ALL, JOB_WORLD_END, world);
        world_monitor_remove(monitor, status);
    }
    return action;
}

void world_monitor_on_app_exited(const struct world_monitor *monitor, int world,
                                 int app, int slot)
{
    const struct world_status *status = world_monitor_find(monitor, world);
    const struct plan *plan = status ? status->placement->plan : NULL;

    if (!plan || app >= plan->app_count)
        return;
    for (int i = 0; i < plan->slots[slot].rank_count; i++)
        status->unfinished[app] -=
            plan->ranks[plan->slots[slot].ranks[i]].app == app;
    if (status->unfinished[app] == 0)
        name_server_end_app(monitor->name_server, world, app);
}

void world_monitor_on_connected(const struct world_monitor *monitor, int world)
{
    struct world_status *status = world_monitor_find(monitor, world);

    if (status)
        status->is_awaited = false;
}

void world_monitor_note_termination(struct world_monitor *monitor)
{
    monitor->is_terminating = true;
}

bool world_monitor_is_idle(const struct world_monitor *monitor)
{
    return monitor->running_count == 0;
}

int world_monitor_busy_slot(const struct world_monitor *monitor)
{
    for (int slot = 0; slot < mesh_slot_count(monitor->mesh); slot++) {
        const struct world_status *status = NULL;

        TAILQ_FOREACH (status, &monitor->worlds, entry) {
            if (status->pending->is_awaited[slot])
                return slot;
        }
    }
    return 0;
}

const struct plan *world_monitor_plan_of(const struct world_monitor *monitor,
                                         int world)
{
    const struct world_status *status = world_monitor_find(monitor, world);

    return status ? status->placement->plan : NULL;
}

struct running_worlds
world_monitor_list_running_worlds(struct world_monitor *monitor)
{
    const struct world_status *status = NULL;
    int count = 0;

    monitor->running_worlds =
        xrealloc(monitor->running_worlds, (size_t)monitor->running_count + 1,
                 sizeof(struct running_world));
    TAILQ_FOREACH (status, &monitor->worlds, entry)
        monitor->running_worlds[count++] = (struct running_world){
            status->placement, status->pending->is_awaited};
    return (struct running_worlds){monitor->running_worlds, count};
}

struct world_monitor *world_monitor_create(struct mesh *mesh,
                                           struct report *report,
                                           struct name_server *name_server,
                                           bool keep_going)
{
    struct world_monitor *monitor = xcalloc(1, sizeof(*monitor));

    *monitor = (struct world_monitor){.mesh = mesh,
                                      .report = report,
                                      .name_server = name_server,
                                      .keep_going = keep_going};
    TAILQ_INIT(&monitor->worlds);
    return monitor;
}

void world_monitor_destroy(struct world_monitor *monitor)
{
    if (!monitor)
        return;
    for (struct world_status *next = TAILQ_FIRST(&monitor->worlds); next;) {
        struct world_status *status = next;

        next = TAILQ_NEXT(status, entry);
        world_monitor_remove(monitor, status);
    }
    free(monitor->running_worlds);
    free(monitor);
}
