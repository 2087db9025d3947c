#include "plan/rank_map.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/bitset.h"
#include "base/job_limits.h"

void rank_map_release(struct rank_map *rank_map)
{
    free(rank_map->slots);
    free(rank_map->apps);
    free(rank_map->others);
    *rank_map = (struct rank_map){0};
}

/* Return how many ranks from FIRST on are in SLOT and have APP. */
static int rank_map_count_alike(const struct rank_map *rank_map, int first,
                                int slot, int app)
{
    int end = first;

    while (end < rank_map->rank_count && rank_map->slots[end] == slot &&
           rank_map->apps[end] == app)
        end++;
    return end - first;
}

/* Every slot gets the whole map, so it is packed as blocks: consecutive slots,
 * each with the same number of consecutive ranks. */
static void blocks_pack(const struct rank_map *rank_map, struct buf *out)
{
    for (int rank = 0; rank < rank_map->rank_count;) {
        int slot = rank_map->slots[rank];
        int app = rank_map->apps[rank];
        int each = rank_map_count_alike(rank_map, rank, slot, app);
        int slot_count = 0;

        for (; rank_map_count_alike(rank_map, rank, slot + slot_count, app) ==
               each;
             rank += each)
            slot_count++;
        buf_pack_int(out, slot);
        buf_pack_int(out, app);
        buf_pack_int(out, each);
        buf_pack_int(out, slot_count);
    }
}

static void blocks_unpack(struct rank_map *rank_map, int slot_count,
                          struct reader *reader)
{
    int count = rank_map->rank_count;

    for (int rank = 0; rank < count && !reader->failed;) {
        int slot = reader_int(reader, 0, slot_count - 1);
        int app = reader_int(reader, 0, MIN(count, SLOTS_MAX) - 1);
        int each = reader_int(reader, 1, count - rank);
        int slots = reader_int(reader, 1,
                               MIN((count - rank) / each, slot_count - slot));

        for (int i = 0; i < slots * each; i++) {
            rank_map->slots[rank] = slot + i / each;
            rank_map->apps[rank++] = app;
        }
    }
}

void rank_map_pack(const struct rank_map *rank_map, int slot_count,
                   struct buf *out)
{
    buf_pack_int(out, rank_map->rank_count);
    buf_pack_int(out, rank_map->cpus_per_rank);
    buf_pack_int(out, rank_map->capacity);
    buf_pack_int(out, rank_map->is_spawned);
    blocks_pack(rank_map, out);
    for (int first = 0, end = 0; first < slot_count; first = end) {
        while (end < slot_count &&
               rank_map->others[end] == rank_map->others[first])
            end++;
        buf_pack_int(out, rank_map->others[first]);
        buf_pack_int(out, end - first);
    }
}

static bool rank_map_uses_every_app(const struct rank_map *rank_map)
{
    hwloc_bitmap_t apps = bitset_create();

    for (int rank = 0; rank < rank_map->rank_count; rank++) {
        if (rank == 0 || rank_map->apps[rank] != rank_map->apps[rank - 1])
            bitset_add(apps, rank_map->apps[rank]);
    }
    bool uses_all = hwloc_bitmap_weight(apps) == hwloc_bitmap_last(apps) + 1;
    hwloc_bitmap_free(apps);
    return uses_all;
}

/* The plan counts the ranks of a slot in 16 bits. */
static bool rank_map_fits_slots(const struct rank_map *rank_map, int slot_count)
{
    uint16_t *counts = xcalloc((size_t)slot_count, sizeof(*counts));
    bool fits = true;

    for (int rank = 0; rank < rank_map->rank_count && fits; rank++)
        fits = ++counts[rank_map->slots[rank]] != 0;
    free(counts);
    return fits;
}

void rank_map_unpack(struct rank_map *rank_map, int slot_count,
                     struct reader *reader)
{
    int count = reader_int(reader, 1, RANKS_MAX);

    *rank_map = (struct rank_map){
        .rank_count = count,
        .slots = xcalloc((size_t)count, sizeof(int)),
        .apps = xcalloc((size_t)count, sizeof(int)),
        .others = xcalloc((size_t)slot_count, sizeof(int)),
    };
    rank_map->cpus_per_rank = reader_int(reader, 0, SLOT_CPUS_MAX);
    rank_map->capacity = reader_int(reader, 1, RANKS_MAX);
    rank_map->is_spawned = reader_bool(reader);
    blocks_unpack(rank_map, slot_count, reader);
    for (int slot = 0; slot < slot_count && !reader->failed;) {
        int others = reader_int(reader, 0, RANKS_MAX);

        for (int left = reader_int(reader, 1, slot_count - slot); left > 0;
             left--)
            rank_map->others[slot++] = others;
    }
    reader->failed = reader->failed || !rank_map_uses_every_app(rank_map) ||
                     !rank_map_fits_slots(rank_map, slot_count);
}
