#include "job/leader/hang_query.h"

#include <stdlib.h>

#include "base/timer.h"
#include "job/leader/hang_report.h"
#include "job/leader/pending.h"

static const double answer_seconds = 1;

struct inquiry {
    struct mesh *mesh;
    const struct ledger *ledger;
    int world;
    struct census *census; /* while one is taken */
    struct roll *roll;
    struct timer *deadline;
    inquiry_f done;
    void *arg;
};

/* Its world may have ended in the meantime, and its plan with it. */
static bool inquiry_is_live(const struct inquiry *inquiry)
{
    return inquiry->census && ledger_plan_of(inquiry->ledger, inquiry->world);
}

static void deadline_cb(void *arg)
{
    struct inquiry *inquiry = arg;
    char *awaited =
        inquiry_is_live(inquiry) ? census_describe(inquiry->census) : NULL;

    census_destroy(inquiry->census);
    inquiry->census = NULL;
    inquiry->done(awaited, inquiry->arg);
    free(awaited);
}

void inquiry_begin(struct inquiry *inquiry, int world)
{
    const struct plan *plan = ledger_plan_of(inquiry->ledger, world);

    timer_ensure(inquiry->deadline, answer_seconds);
    if (inquiry->census || !plan)
        return;
    inquiry->world = world;
    inquiry->census = census_create(plan);
    roll_call(inquiry->roll, NULL);
    protocol_send_int(inquiry->mesh, MESSAGE_TO_ALL, JOB_STATUS_REQUEST, world);
}

int inquiry_add(struct inquiry *inquiry, int slot, struct reader *reply)
{
    if (reader_int(reply, 0, INT32_MAX) != inquiry->world ||
        !inquiry_is_live(inquiry))
        return 0;
    if (roll_answer(inquiry->roll, slot))
        timer_start(inquiry->deadline, 0);
    return census_add(inquiry->census, slot, reply);
}

struct inquiry *inquiry_create(struct event_base *loop, struct mesh *mesh,
                               const struct ledger *ledger, inquiry_f done,
                               void *arg)
{
    struct inquiry *inquiry = xcalloc(1, sizeof(*inquiry));

    *inquiry = (struct inquiry){
        .mesh = mesh,
        .ledger = ledger,
        .roll = roll_create(mesh_slot_count(mesh)),
        .deadline = timer_create_oneshot(loop, deadline_cb, inquiry),
        .done = done,
        .arg = arg,
    };
    return inquiry;
}

void inquiry_destroy(struct inquiry *inquiry)
{
    if (inquiry) {
        census_destroy(inquiry->census);
        roll_destroy(inquiry->roll);
        timer_destroy(inquiry->deadline);
        free(inquiry);
    }
}
