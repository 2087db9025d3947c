#include "job/leader/hang_report.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "job/proto/rank_status.h"

struct hang_report {
    const struct plan *plan;
    enum rank_status *statuses; /* by rank */
    hwloc_bitmap_t waiting; /* the ranks that their servers report waiting */
    bool *members;          /* of the first subset fence reported, or NULL */
};

struct hang_report *hang_report_create(const struct plan *plan)
{
    struct hang_report *report = xcalloc(1, sizeof(*report));

    report->plan = plan;
    report->waiting = bitset_create();
    report->statuses =
        xcalloc((size_t)plan->rank_count, sizeof(enum rank_status));
    return report;
}

void hang_report_destroy(struct hang_report *report)
{
    if (report) {
        free(report->statuses);
        hwloc_bitmap_free(report->waiting);
        free(report->members);
        free(report);
    }
}

int hang_report_add(struct hang_report *report, int index, struct reader *reply)
{
    const struct plan_slot *slot = &report->plan->slots[index];
    size_t length = 0;

    for (int i = 0; i < slot->rank_count; i++)
        report->statuses[slot->ranks[i]] = (enum rank_status)reader_int(
            reply, RANK_STATUS_UNKNOWN, RANK_STATUS_GONE);
    hwloc_bitmap_t waiting = bitset_unpack(reply, report->plan->rank_count);
    hwloc_bitmap_or(report->waiting, report->waiting, waiting);
    hwloc_bitmap_free(waiting);
    const char *members = reader_bytes(reply, &length);
    if (!reader_finished(reply) ||
        (length && length != (size_t)report->plan->rank_count))
        return -1;
    if (length && !report->members) {
        report->members = xcalloc(length, sizeof(bool));
        for (size_t rank = 0; rank < length; rank++)
            report->members[rank] = members[rank];
    }
    return 0;
}

/* Return RANK_STATUS_UNKNOWN for a rank that is not a member of the fence. */
static enum rank_status hang_report_status_of(const struct hang_report *report,
                                              int rank)
{
    if (report->members && !report->members[rank])
        return RANK_STATUS_UNKNOWN;
    return report->statuses[rank] == RANK_STATUS_BUSY &&
                   bitset_has(report->waiting, rank)
               ? RANK_STATUS_WAITING
               : report->statuses[rank];
}

/* The number of an island's ranks that have each status. */
struct tally {
    int counts[RANK_STATUS_COUNT];
};

enum group { GROUP_ABSENT, GROUP_GONE, GROUP_LATE, GROUP_UNSURE, GROUP_NONE };

static enum group hang_report_group_of(const struct hang_report *report,
                                       const struct tally *islands, int rank)
{
    const int *counts =
        islands[plan_slot_of(report->plan, rank)->island].counts;
    enum rank_status status = hang_report_status_of(report, rank);

    if (status == RANK_STATUS_ABSENT)
        return GROUP_ABSENT;
    if (status == RANK_STATUS_GONE)
        return GROUP_GONE;
    if (status != RANK_STATUS_BUSY)
        return GROUP_NONE;
    if (counts[RANK_STATUS_WAITING] > 0)
        return GROUP_LATE; /* only PMI shows each rank's arrival */
    if (counts[RANK_STATUS_ABSENT] > 0 || counts[RANK_STATUS_GONE] > 0)
        return GROUP_NONE; /* another rank of the island explains the wait */
    return counts[RANK_STATUS_BUSY] == 1 ? GROUP_LATE : GROUP_UNSURE;
}

static void hang_report_describe_group(const struct hang_report *report,
                                       const struct tally *islands,
                                       enum group group, struct buf *out)
{
    static const char *const endings[] = {
        [GROUP_ABSENT] = ", which never called MPI_Init or PMIx_Init",
        [GROUP_GONE] = ", which finished without entering the fence",
        [GROUP_LATE] = "",
        [GROUP_UNSURE] = "",
    };
    const struct plan *plan = report->plan;
    bool *marked = xcalloc((size_t)plan->rank_count, sizeof(bool));
    int count = 0;
    int first = 0;
    int last = 0;

    for (int rank = 0; rank < plan->rank_count; rank++) {
        marked[rank] = hang_report_group_of(report, islands, rank) == group;
        first = marked[rank] && count == 0 ? rank : first;
        last = marked[rank] ? rank : last;
        count += marked[rank];
    }
    if (count > 0) {
        char *ranks = text_ranges(marked, plan->rank_count);
        char *world = plan->world
                          ? xasprintf(" of spawned world %d", plan->world)
                          : xstrdup("");

        buf_printf(
            out, "%s%srank%s %s%s (slot %d on %s%s)%s", out->length ? "; " : "",
            group == GROUP_UNSURE ? "one or more of " : "", text_plural(count),
            ranks, world, plan->ranks[first].slot,
            plan_slot_of(plan, first)->inventory->host,
            plan->ranks[first].slot == plan->ranks[last].slot ? ""
                                                              : " and others",
            endings[group]);
        free(world);
        free(ranks);
    }
    free(marked);
}

/* Return a tally for each island, or NULL if no rank seems to be waiting.  The
 * caller frees the result. */
static struct tally *hang_report_tally(const struct hang_report *report)
{
    const struct plan *plan = report->plan;
    struct tally *islands =
        xcalloc((size_t)plan->island_count, sizeof(*islands));
    int all[RANK_STATUS_COUNT] = {0};

    for (int rank = 0; rank < plan->rank_count; rank++) {
        enum rank_status status = hang_report_status_of(report, rank);

        islands[plan_slot_of(plan, rank)->island].counts[status]++;
        all[status]++;
    }
    if (all[RANK_STATUS_WAITING] ||
        (all[RANK_STATUS_ABSENT] && all[RANK_STATUS_BUSY]))
        return islands;
    free(islands);
    return NULL;
}

char *hang_report_describe(const struct hang_report *report)
{
    struct tally *islands = hang_report_tally(report);
    struct buf text = {0};

    if (!islands)
        return NULL;
    for (enum group group = 0; group < GROUP_NONE; group++)
        hang_report_describe_group(report, islands, group, &text);
    if (text.length == 0)
        buf_printf(&text, "ranks that wait in another fence (do all ranks "
                          "use the same MPI?)");
    free(islands);
    return text.data;
}

void hang_report_mark(const struct hang_report *report, hwloc_bitmap_t certain,
                      hwloc_bitmap_t possible)
{
    struct tally *islands = hang_report_tally(report);

    for (int rank = 0; islands && rank < report->plan->rank_count; rank++) {
        enum group group = hang_report_group_of(report, islands, rank);

        if (group != GROUP_NONE)
            bitset_add(group == GROUP_UNSURE ? possible : certain, rank);
    }
    free(islands);
}

static const double reply_seconds = 1;

struct hang_query {
    struct rpc *rpc;
    const struct planner *planner;
    int world;
    struct hang_report *report;
    hang_query_f done;
    void *arg;
};

/* The world may have ended in the meantime, and its plan with it. */
static bool hang_query_is_live(const struct hang_query *query)
{
    return planner_find(query->planner, query->world) != NULL;
}

static int replied_cb(int slot, int status, struct reader *reply, void *arg)
{
    const struct hang_query *query = arg;

    return status == 0 && hang_query_is_live(query)
               ? hang_report_add(query->report, slot, reply)
               : 0;
}

static void gathered_cb(int status, struct reader *reply, void *arg)
{
    const struct hang_query *query = arg;

    if (!query->done)
        return;
    char *awaited =
        hang_query_is_live(query) ? hang_report_describe(query->report) : NULL;
    query->done(awaited, query->arg);
    free(awaited);
}

struct hang_query *hang_query_create(struct rpc *rpc,
                                     const struct planner *planner, int world,
                                     hang_query_f done, void *arg)
{
    struct hang_query *query = xcalloc(1, sizeof(*query));
    struct buf request = {0};

    *query = (struct hang_query){
        rpc,   planner,
        world, hang_report_create(planner_find(planner, world)->plan),
        done,  arg};
    buf_pack_int(&request, world);
    rpc_gather(rpc, &(struct rpc_gather_config){
                        MESSAGE_TO_ALL, RPC_RANK_STATUS, &request,
                        reply_seconds, replied_cb, gathered_cb, query});
    buf_release(&request);
    return query;
}

void hang_query_destroy(struct hang_query *query)
{
    if (!query)
        return;
    query->done = NULL;
    rpc_cancel(query->rpc, query);
    hang_report_destroy(query->report);
    free(query);
}
