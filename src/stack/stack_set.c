#include "stack/stack_set.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/job_limits.h"

enum { TEXT_LENGTH_MAX = 32 << 20 };

struct stack_set *stack_set_create(void)
{
    struct stack_set *set = xcalloc(1, sizeof(*set));

    set->slots = bitset_create();
    return set;
}

void stack_set_destroy(struct stack_set *set)
{
    if (!set)
        return;
    for (size_t i = 0; i < set->count; i++) {
        hwloc_bitmap_free(set->groups[i].ranks);
        free(set->groups[i].text);
    }
    hwloc_bitmap_free(set->slots);
    free(set->groups);
    free(set);
}

/* Return the ranks of the group with this TEXT, which is added if it is new. */
static hwloc_bitmap_t set_find_ranks(struct stack_set *set, int world,
                                     pid_t pid, const char *text)
{
    for (size_t i = 0; i < set->count; i++) {
        if (set->groups[i].world == world &&
            strcmp(set->groups[i].text, text) == 0)
            return set->groups[i].ranks;
    }
    set->groups = xrealloc(set->groups, set->count + 1, sizeof(*set->groups));
    set->groups[set->count] =
        (struct stack_group){world, bitset_create(), pid, xstrdup(text)};
    return set->groups[set->count++].ranks;
}

void stack_set_add(struct stack_set *set, int world, int rank, pid_t pid,
                   const char *text)
{
    bitset_add(set_find_ranks(set, world, pid, text), rank);
}

void stack_set_pack(const struct stack_set *set, struct buf *out)
{
    bitset_pack(set->slots, out);
    buf_pack_int(out, (int)set->count);
    for (size_t i = 0; i < set->count; i++) {
        buf_pack_int(out, set->groups[i].world);
        buf_pack_int(out, set->groups[i].pid);
        buf_pack_string(out, set->groups[i].text);
        bitset_pack(set->groups[i].ranks, out);
    }
}

int stack_set_merge(struct stack_set *set, int slot_count,
                    struct reader *reader)
{
    hwloc_bitmap_t slots = bitset_unpack(reader, slot_count);

    for (int left = reader_int(reader, 0, INT_MAX); left > 0 && !reader->failed;
         left--) {
        int world = reader_int(reader, 0, WORLDS_MAX - 1);
        pid_t pid = reader_int(reader, 1, INT_MAX);
        const char *text = reader_string(reader, TEXT_LENGTH_MAX);
        hwloc_bitmap_t ranks = bitset_unpack(reader, RANKS_MAX);

        if (!reader->failed && !hwloc_bitmap_iszero(ranks)) {
            hwloc_bitmap_t known = set_find_ranks(set, world, pid, text);

            hwloc_bitmap_or(known, known, ranks);
        }
        hwloc_bitmap_free(ranks);
    }
    if (reader_finished(reader))
        hwloc_bitmap_or(set->slots, set->slots, slots);
    hwloc_bitmap_free(slots);
    return reader_finished(reader) ? 0 : -1;
}

static int group_compare(const void *a, const void *b)
{
    const struct stack_group *left = a;
    const struct stack_group *right = b;
    int order =
        hwloc_bitmap_weight(left->ranks) - hwloc_bitmap_weight(right->ranks);

    if (order == 0)
        order = left->world - right->world;
    return order ? order
                 : hwloc_bitmap_first(left->ranks) -
                       hwloc_bitmap_first(right->ranks);
}

void stack_set_sort(const struct stack_set *set)
{
    if (set->count > 0)
        qsort(set->groups, set->count, sizeof(*set->groups), group_compare);
}
