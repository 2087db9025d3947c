#include "job/leader/leader_queries.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "batch/query_files.h"
#include "batch/query_socket.h"
#include "job/leader/leader_private.h"
#include "job/leader/stack_queries.h"
#include "job/leader/status_queries.h"

struct leader_queries {
    struct leader *leader;
    struct query_socket *socket;
    struct query_files *files;
    struct stack_queries *stacks;
    struct status_queries *statuses;
};

static void asked_cb(struct query *query, void *arg)
{
    const struct leader_queries *queries = arg;

    switch (query->request.kind) {
    case QUERY_STACKS:
        stack_queries_add(queries->stacks, query);
        break;
    case QUERY_STATUS:
        status_queries_add(queries->statuses, query);
        break;
    default:
        query_finish(query, STATUS_LAUNCH_FAILED,
                     "the job's launcher, " PACKAGE_STRING
                     ", does not know this request");
    }
}

/* A gang's files are not among the slots' inputs. */
static bool has_started_cb(void *arg)
{
    const struct leader *leader = ((const struct leader_queries *)arg)->leader;

    return leader->slot->gang || (!leader->slot->has_other_nodes &&
                                  quorum_is_complete(leader->quorum));
}

struct leader_queries *leader_queries_create(struct leader *leader)
{
    struct leader_queries *queries = xcalloc(1, sizeof(*queries));
    /* With --slots, the process that the user started is slot 0's parent. */
    pid_t pid = leader->slot->is_simulated ? getppid() : getpid();

    queries->leader = leader;
    queries->stacks = stack_queries_create(leader);
    queries->statuses = status_queries_create(leader);
    queries->socket = query_socket_create(leader->loop, pid, asked_cb, queries);
    if (leader->slot->query_stem)
        queries->files = query_files_create(
            leader->loop,
            &(struct query_files_config){leader->slot->query_stem,
                                         leader->slot->chirp_config, asked_cb,
                                         has_started_cb, queries});
    return queries;
}

void leader_queries_destroy(struct leader_queries *queries)
{
    if (!queries)
        return;
    query_files_destroy(queries->files);
    status_queries_destroy(queries->statuses);
    stack_queries_destroy(queries->stacks);
    query_socket_destroy(queries->socket);
    free(queries);
}
