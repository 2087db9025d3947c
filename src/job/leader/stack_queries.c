#include "job/leader/stack_queries.h"

#include <stdlib.h>

#include "base/exit_status.h"
#include "job/leader/leader_private.h"

/* This keeps the answer small however large the job is. */
enum { STACKS_SHOWN_MAX = 100 };

struct stack_queries {
    const struct leader *leader;
    struct stack_report *report; /* while queries wait */
    struct query **waiting;
    size_t count;
};

static void reported_cb(const char *text, void *arg)
{
    struct stack_queries *queries = arg;

    for (size_t i = 0; i < queries->count; i++)
        query_finish(queries->waiting[i], *text ? 0 : STATUS_LAUNCH_FAILED,
                     *text ? text
                           : "the job has no running rank; --status shows "
                             "what it is doing");
    queries->count = 0;
    stack_report_destroy(queries->report);
    queries->report = NULL;
}

void stack_queries_add(struct stack_queries *queries, struct query *query)
{
    queries->waiting =
        xrealloc(queries->waiting, queries->count + 1, sizeof(struct query *));
    queries->waiting[queries->count++] = query;
    if (queries->report)
        return;
    if (step_is_running(queries->leader->job))
        queries->report = stack_report_create(
            queries->leader, 0, STACKS_SHOWN_MAX, reported_cb, queries);
    else
        reported_cb("", queries);
}

struct stack_queries *stack_queries_create(const struct leader *leader)
{
    struct stack_queries *queries = xcalloc(1, sizeof(*queries));

    queries->leader = leader;
    return queries;
}

void stack_queries_destroy(struct stack_queries *queries)
{
    reported_cb("", queries);
    free(queries->waiting);
    free(queries);
}
