#include "job/leader/hang_report.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum standing {
    STANDING_UNKNOWN,
    STANDING_WAITING,
    STANDING_ABSENT, /* it runs, and has not connected */
    STANDING_BUSY,   /* it is connected, and not known to wait */
    STANDING_GONE,   /* it has finalized or exited */
    STANDING_COUNT,
};

struct census {
    const struct plan *plan;
    enum standing *standings; /* by rank */
    hwloc_bitmap_t waiting;   /* by the word of the ranks' servers */
    bool *members;            /* of the first fence that we heard of */
};

static enum standing standing_of(const struct world *world, int rank)
{
    const struct client *client = &world->clients[rank];

    if (client->has_exited || client->state == CLIENT_FINALIZED)
        return STANDING_GONE;
    if (client->state == CLIENT_ABSENT)
        return STANDING_ABSENT;
    return world_is_waiting(world, rank) ? STANDING_WAITING : STANDING_BUSY;
}

void census_answer(const struct world *world, struct buf *out)
{
    const struct plan_slot *slot = &world->plan->slots[world->slot];
    const struct wait *oldest = TAILQ_FIRST(&world->waits);
    size_t rank_count = (size_t)world->plan->rank_count;
    bool is_subset =
        oldest && oldest->members && memchr(oldest->members, false, rank_count);
    hwloc_bitmap_t waiting = bitset_create();

    for (int i = 0; i < slot->rank_count; i++)
        buf_pack_int(out, (int)standing_of(world, slot->ranks[i]));
    for (int rank = 0; rank < world->plan->rank_count; rank++) {
        if (world_serves(world, rank) && world_is_waiting(world, rank))
            bitset_add(waiting, rank);
    }
    bitset_pack(waiting, out);
    hwloc_bitmap_free(waiting);
    buf_pack_bytes(out, is_subset ? oldest->members : NULL,
                   is_subset ? rank_count : 0);
}

bool census_is_stalled(const struct world *world, double first_connection,
                       double cutoff)
{
    const struct wait *oldest = TAILQ_FIRST(&world->waits);
    bool seen[STANDING_COUNT] = {false};

    if (oldest && oldest->since <= cutoff)
        return true;
    /* MPI_Init's fence, which the library does not show us yet.  A guest's
     * ranks that speak PMI are never seen here. */
    for (int rank = 0; rank < world->plan->rank_count; rank++) {
        if (world->plan->ranks[rank].slot == world->slot ||
            (world->has_pmix_client && world_serves(world, rank)))
            seen[standing_of(world, rank)] = true;
    }
    return seen[STANDING_ABSENT] && seen[STANDING_BUSY] &&
           first_connection <= cutoff;
}

struct census *census_create(const struct plan *plan)
{
    struct census *census = xcalloc(1, sizeof(*census));

    census->plan = plan;
    census->waiting = bitset_create();
    census->standings =
        xcalloc((size_t)plan->rank_count, sizeof(enum standing));
    return census;
}

void census_destroy(struct census *census)
{
    if (census) {
        free(census->standings);
        hwloc_bitmap_free(census->waiting);
        free(census->members);
        free(census);
    }
}

int census_add(struct census *census, int index, struct reader *reply)
{
    const struct plan_slot *slot = &census->plan->slots[index];
    size_t length = 0;

    for (int i = 0; i < slot->rank_count; i++)
        census->standings[slot->ranks[i]] =
            (enum standing)reader_int(reply, STANDING_UNKNOWN, STANDING_GONE);
    hwloc_bitmap_t waiting = bitset_unpack(reply, census->plan->rank_count);
    hwloc_bitmap_or(census->waiting, census->waiting, waiting);
    hwloc_bitmap_free(waiting);
    const char *members = reader_bytes(reply, &length);
    if (!reader_finished(reply) ||
        (length && length != (size_t)census->plan->rank_count))
        return -1;
    if (length && !census->members) {
        census->members = xcalloc(length, sizeof(bool));
        for (size_t rank = 0; rank < length; rank++)
            census->members[rank] = members[rank];
    }
    return 0;
}

/* Unknown for a rank that is no member of the fence. */
static enum standing census_standing_of(const struct census *census, int rank)
{
    if (census->members && !census->members[rank])
        return STANDING_UNKNOWN;
    return census->standings[rank] == STANDING_BUSY &&
                   bitset_has(census->waiting, rank)
               ? STANDING_WAITING
               : census->standings[rank];
}

/* How many ranks stand in each way. */
struct tally {
    int counts[STANDING_COUNT];
};

enum group { GROUP_ABSENT, GROUP_GONE, GROUP_LATE, GROUP_UNSURE, GROUP_NONE };

static enum group census_group_of(const struct census *census,
                                  const struct tally *islands, int rank)
{
    const int *counts =
        islands[plan_slot_of(census->plan, rank)->island].counts;
    enum standing standing = census_standing_of(census, rank);

    if (standing == STANDING_ABSENT)
        return GROUP_ABSENT;
    if (standing == STANDING_GONE)
        return GROUP_GONE;
    if (standing != STANDING_BUSY)
        return GROUP_NONE;
    if (counts[STANDING_WAITING] > 0)
        return GROUP_LATE; /* PMI, which shows us each rank */
    if (counts[STANDING_ABSENT] > 0 || counts[STANDING_GONE] > 0)
        return GROUP_NONE; /* a sibling is reason enough */
    return counts[STANDING_BUSY] == 1 ? GROUP_LATE : GROUP_UNSURE;
}

static void census_describe_group(const struct census *census,
                                  const struct tally *islands, enum group group,
                                  struct buf *out)
{
    static const char *const endings[] = {
        [GROUP_ABSENT] = ", which never called MPI_Init or PMIx_Init",
        [GROUP_GONE] = ", which finished without it",
        [GROUP_LATE] = "",
        [GROUP_UNSURE] = "",
    };
    const struct plan *plan = census->plan;
    bool *marked = xcalloc((size_t)plan->rank_count, sizeof(bool));
    int count = 0;
    int first = 0;
    int last = 0;

    for (int rank = 0; rank < plan->rank_count; rank++) {
        marked[rank] = census_group_of(census, islands, rank) == group;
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

char *census_describe(const struct census *census)
{
    const struct plan *plan = census->plan;
    struct tally *islands =
        xcalloc((size_t)plan->island_count, sizeof(*islands));
    int all[STANDING_COUNT] = {0};
    struct buf text = {0};

    for (int rank = 0; rank < plan->rank_count; rank++) {
        enum standing standing = census_standing_of(census, rank);

        islands[plan_slot_of(plan, rank)->island].counts[standing]++;
        all[standing]++;
    }
    if (all[STANDING_WAITING] || (all[STANDING_ABSENT] && all[STANDING_BUSY])) {
        for (enum group group = 0; group < GROUP_NONE; group++)
            census_describe_group(census, islands, group, &text);
        if (text.length == 0)
            buf_printf(&text, "ranks that wait in another one (do all use the "
                              "same MPI?)");
    }
    free(islands);
    return text.data;
}
