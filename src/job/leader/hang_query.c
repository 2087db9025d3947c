#include "job/leader/hang_query.h"

#include <stdlib.h>

#include "base/timer.h"
#include "job/leader/hang_report.h"
#include "job/leader/pending.h"

static const double answer_seconds = 1;

struct hang_query {
    struct mesh *mesh;
    const struct world_monitor *world_monitor;
    int world;
    struct hang_report *hang_report; /* while one is taken */
    struct pending *pending;
    struct timer *deadline;
    hang_query_f done;
    void *arg;
};

/* Its world may have ended in the meantime, and its plan with it. */
static bool hang_query_is_live(const struct hang_query *query)
{
    return query->hang_report &&
           world_monitor_plan_of(query->world_monitor, query->world);
}

static void deadline_cb(void *arg)
{
    struct hang_query *query = arg;
    char *awaited = hang_query_is_live(query)
                        ? hang_report_describe(query->hang_report)
                        : NULL;

    hang_report_destroy(query->hang_report);
    query->hang_report = NULL;
    query->done(awaited, query->arg);
    free(awaited);
}

void hang_query_begin(struct hang_query *query, int world)
{
    const struct plan *plan =
        world_monitor_plan_of(query->world_monitor, world);

    timer_ensure(query->deadline, answer_seconds);
    if (query->hang_report || !plan)
        return;
    query->world = world;
    query->hang_report = hang_report_create(plan);
    pending_reset(query->pending, NULL);
    protocol_send_int(query->mesh, MESSAGE_TO_ALL, JOB_STATUS_REQUEST, world);
}

int hang_query_add(struct hang_query *query, int slot, struct reader *reply)
{
    if (reader_int(reply, 0, INT32_MAX) != query->world ||
        !hang_query_is_live(query))
        return 0;
    if (pending_remove(query->pending, slot))
        timer_start(query->deadline, 0);
    return hang_report_add(query->hang_report, slot, reply);
}

struct hang_query *hang_query_create(struct event_base *loop, struct mesh *mesh,
                                     const struct world_monitor *world_monitor,
                                     hang_query_f done, void *arg)
{
    struct hang_query *query = xcalloc(1, sizeof(*query));

    *query = (struct hang_query){
        .mesh = mesh,
        .world_monitor = world_monitor,
        .pending = pending_create(mesh_slot_count(mesh)),
        .deadline = timer_create_oneshot(loop, deadline_cb, query),
        .done = done,
        .arg = arg,
    };
    return query;
}

void hang_query_destroy(struct hang_query *query)
{
    if (query) {
        hang_report_destroy(query->hang_report);
        pending_destroy(query->pending);
        timer_destroy(query->deadline);
        free(query);
    }
}
