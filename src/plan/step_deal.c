#include "plan/step_deal.h"

#include <stdlib.h>

#include "plan/step_cost.h"

/* A slot that may get some of the ranks that are being spread. */
struct candidate {
    int slot;
    int position; /* in the host list */
    bool is_required;
    int room;
    int ranks;
};

/* The counts of a host list yield to a number of ranks per slot. */
static int deal_quota(const struct deal *deal, const struct host_slot *item)
{
    return deal->limits ? 0 : item->quota;
}

/* Return how many times the ranks go through the host list. */
static int deal_count_rounds(const struct deal *deal)
{
    int64_t total = 0;

    if (deal->limits && !deal->layout->wraps)
        return 1;
    for (int i = 0; i < deal->hosts->count; i++) {
        const struct host_slot *item = &deal->hosts->items[i];

        if (deal->limits)
            total += item->is_repeat ? 0 : deal->limits[item->slot];
        else if (!item->quota)
            return 1;
        else if (item->starts_entry)
            total += item->quota;
    }
    return total ? (int)((deal->ranks + total - 1) / total) : 1;
}

static int deal_room(const struct deal *deal, int slot)
{
    return deal->rooms[slot] - deal->used[slot];
}

/* Put COUNT ranks in SLOT, and return the position after them in SLOTS. */
static int *deal_give(const struct deal *deal, int slot, int count, int *slots)
{
    deal->used[slot] += count;
    while (count-- > 0)
        *slots++ = slot;
    return slots;
}

/* Return how many of WANTED ranks SLOT takes in ROUND, which counts from 1.
 * Given a number of ranks per slot, it takes that many or none. */
static int deal_pack_slot(const struct deal *deal, int slot, int wanted,
                          int round)
{
    if (!deal->limits)
        return least(wanted, deal_room(deal, slot));
    int count =
        least(wanted, (int64_t)deal->limits[slot] * round - deal->used[slot]);
    return count > 0 && count <= deal_room(deal, slot) ? count : 0;
}

static bool deal_pack(const struct deal *deal, int *slots)
{
    int rounds = deal_count_rounds(deal);
    int left = deal->ranks;

    for (int round = 1; round <= rounds; round++) {
        int wanted = 0;

        for (int i = 0; i < deal->hosts->count && left > 0; i++) {
            const struct host_slot *item = &deal->hosts->items[i];
            int quota = deal_quota(deal, item);

            if (item->starts_entry)
                wanted = quota ? least(quota, left) : left;
            int count = deal_pack_slot(deal, item->slot, wanted, round);
            slots = deal_give(deal, item->slot, count, slots);
            wanted -= count;
            left -= count;
        }
    }
    return left == 0;
}

/* Return whether the command line says how many ranks a slot or host gets. */
static bool deal_has_counts(const struct deal *deal)
{
    for (int i = 0; i < deal->hosts->count; i++) {
        if (deal->hosts->items[i].quota)
            return true;
    }
    return deal->limits != NULL;
}

static bool deal_into_one_slot(const struct deal *deal, int *slots)
{
    for (int i = 0; i < deal->hosts->count; i++) {
        int slot = deal->hosts->items[i].slot;

        if (deal_room(deal, slot) >= deal->ranks) {
            deal_give(deal, slot, deal->ranks, slots);
            return true;
        }
    }
    return false;
}

/* Fill in ROOMS, by slot, with what the host list and the limits allow. */
static void deal_measure_rooms(const struct deal *deal, int *rooms)
{
    int64_t rounds = deal_count_rounds(deal);
    int64_t allowed = 0;

    for (int i = 0; i < deal->hosts->count; i++) {
        const struct host_slot *item = &deal->hosts->items[i];
        int quota = deal_quota(deal, item);
        int slot = item->slot;
        int room = deal_room(deal, slot);

        if (item->starts_entry || !quota)
            allowed = quota ? quota * rounds : deal->ranks;
        if (deal->limits)
            room = least(room, deal->limits[slot] * rounds - deal->used[slot]);
        room = room > rooms[slot] ? least(room - rooms[slot], allowed) : 0;
        rooms[slot] += room;
        allowed -= room;
    }
}

/* Fill in CANDIDATES with the slots that have room, and return their number.
 * Return 0 if a host that must get a rank has no room. */
static int deal_list_candidates(const struct deal *deal, int most,
                                struct candidate *candidates)
{
    int *rooms = xcalloc((size_t)deal->slot_count, sizeof(int));
    bool needs_all =
        deal->layout->needs_every_host && deal->hosts->entry_count <= most;
    bool is_required = false;
    int required = 0;
    int count = 0;

    deal_measure_rooms(deal, rooms);
    for (int i = 0; i < deal->hosts->count; i++) {
        const struct host_slot *item = &deal->hosts->items[i];

        is_required = item->starts_entry ? needs_all : is_required;
        if (item->is_repeat || rooms[item->slot] == 0)
            continue;
        candidates[count++] = (struct candidate){item->slot, i, is_required,
                                                 rooms[item->slot], 0};
        required += is_required;
        is_required = false;
    }
    free(rooms);
    return needs_all && required < deal->hosts->entry_count ? 0 : count;
}

static int compare_by_position(const void *left, const void *right)
{
    return ((const struct candidate *)left)->position -
           ((const struct candidate *)right)->position;
}

static int compare_by_need(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;

    return a->is_required != b->is_required ? b->is_required - a->is_required
                                            : compare_by_position(a, b);
}

static int compare_by_room(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;

    return a->is_required == b->is_required && a->room != b->room
               ? b->room - a->room
               : compare_by_need(a, b);
}

static int64_t candidates_room(const struct candidate *candidates, int count)
{
    int64_t room = 0;

    for (int i = 0; i < count; i++)
        room += candidates[i].room;
    return room;
}

/* Move WANTED of the COUNT candidates to the front: the first ones if they hold
 * RANKS, or else the largest.  Return whether they hold RANKS. */
static bool candidates_select(struct candidate *candidates, int count,
                              int wanted, int ranks)
{
    if (wanted < count) {
        qsort(candidates, (size_t)count, sizeof(*candidates), compare_by_need);
        if (candidates_room(candidates, wanted) < ranks)
            qsort(candidates, (size_t)count, sizeof(*candidates),
                  compare_by_room);
        qsort(candidates, (size_t)wanted, sizeof(*candidates),
              compare_by_position);
    }
    return candidates_room(candidates, wanted) >= ranks;
}

/* Give each candidate one rank, and the others in proportion to its room. */
static void candidates_share(struct candidate *candidates, int count, int ranks)
{
    int64_t spare = candidates_room(candidates, count) - count;
    int64_t extra = ranks - count;

    for (int i = 0; i < count; i++) {
        candidates[i].ranks =
            1 + (spare ? (int)(extra * (candidates[i].room - 1) / spare) : 0);
        ranks -= candidates[i].ranks;
    }
    for (int i = 0; i < count && ranks > 0; i++) {
        if (spare && extra * (candidates[i].room - 1) % spare) {
            candidates[i].ranks++;
            ranks--;
        }
    }
}

static bool deal_spread(const struct deal *deal, int *slots)
{
    struct candidate *candidates =
        xcalloc((size_t)deal->hosts->count, sizeof(*candidates));
    int most = deal->slot_count_max ? least(deal->slot_count_max, deal->ranks)
                                    : deal->ranks;
    int count = deal_list_candidates(deal, most, candidates);
    int wanted = least(count, most);
    bool fits = wanted >= least(deal->layout->slot_count, deal->ranks) &&
                candidates_select(candidates, count, wanted, deal->ranks);

    if (fits)
        candidates_share(candidates, wanted, deal->ranks);
    for (int i = 0; fits && i < wanted; i++)
        slots = deal_give(deal, candidates[i].slot, candidates[i].ranks, slots);
    free(candidates);
    return fits;
}

/* Renumber the ranks, so that the slots take TURN of them at a time. */
static void deal_take_turns(const struct deal *deal, int turn, int *slots)
{
    int *left = xcalloc((size_t)deal->slot_count, sizeof(int));
    int *order = xcalloc((size_t)deal->slot_count, sizeof(int));
    int count = 0;

    for (int rank = 0; rank < deal->ranks; rank++) {
        if (left[slots[rank]]++ == 0)
            order[count++] = slots[rank];
    }
    while (count > 0) {
        int kept = 0;

        for (int i = 0; i < count; i++) {
            for (int j = 0; j < turn && left[order[i]] > 0; j++) {
                *slots++ = order[i];
                left[order[i]]--;
            }
            if (left[order[i]] > 0)
                order[kept++] = order[i];
        }
        count = kept;
    }
    free(order);
    free(left);
}

static bool deal_choose_slots(const struct deal *deal, int *slots)
{
    const struct step_layout *layout = deal->layout;

    if (layout->slot_count || deal->slot_count_max || layout->needs_every_host)
        return deal_spread(deal, slots);
    if (layout->distribution == DISTRIBUTE_SPREAD && deal->limits)
        return deal_pack(deal, slots);
    if (layout->distribution != DISTRIBUTE_PACK)
        return deal_spread(deal, slots);
    if (deal_has_counts(deal))
        return deal_pack(deal, slots);
    /* Packing would overload the first slots and leave the last ones idle. */
    if (deal->is_oversubscribed)
        return deal_spread(deal, slots);
    return deal_into_one_slot(deal, slots) || deal_pack(deal, slots);
}

bool deal_ranks(const struct deal *deal, int *slots)
{
    int turn = deal->layout->ranks_per_turn;

    if (!deal_choose_slots(deal, slots))
        return false;
    if (turn || deal->layout->distribution == DISTRIBUTE_CYCLIC)
        deal_take_turns(deal, turn ? turn : 1, slots);
    return true;
}
