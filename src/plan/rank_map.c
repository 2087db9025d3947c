#include "plan/rank_map.h"

#include <stdlib.h>

#include "base/bitset.h"
#include "base/job_limits.h"

void rank_map_release(struct rank_map *rank_map)
{
    free(rank_map->slots);
    free(rank_map->apps);
    free(rank_map->others);
    *rank_map = (struct rank_map){0};
}

void rank_map_pack(const struct rank_map *rank_map, int slot_count,
                   struct buf *out)
{
    buf_pack_int(out, rank_map->rank_count);
    buf_pack_int(out, rank_map->cpus_per_rank);
    buf_pack_int(out, rank_map->capacity);
    buf_pack_int(out, rank_map->is_spawned);
    for (int first = 0, end = 0; first < rank_map->rank_count; first = end) {
        while (end < rank_map->rank_count &&
               rank_map->slots[end] == rank_map->slots[first] &&
               rank_map->apps[end] == rank_map->apps[first])
            end++;
        buf_pack_int(out, rank_map->slots[first]);
        buf_pack_int(out, rank_map->apps[first]);
        buf_pack_int(out, end - first);
    }
    for (int slot = 0; slot < slot_count; slot++)
        buf_pack_int(out, rank_map->others[slot]);
}

static bool rank_map_uses_every_app(const struct rank_map *rank_map)
{
    hwloc_bitmap_t apps = bitset_create();

    for (int rank = 0; rank < rank_map->rank_count; rank++)
        bitset_add(apps, rank_map->apps[rank]);
    bool uses_all = hwloc_bitmap_weight(apps) == hwloc_bitmap_last(apps) + 1;
    hwloc_bitmap_free(apps);
    return uses_all;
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
    for (int rank = 0; rank < count && !reader->failed;) {
        int slot = reader_int(reader, 0, slot_count - 1);
        int app = reader_int(reader, 0, count - 1);

        for (int left = reader_int(reader, 1, count - rank); left > 0; left--) {
            rank_map->slots[rank] = slot;
            rank_map->apps[rank++] = app;
        }
    }
    for (int slot = 0; slot < slot_count; slot++)
        rank_map->others[slot] = reader_int(reader, 0, RANKS_MAX);
    reader->failed = reader->failed || !rank_map_uses_every_app(rank_map);
}
