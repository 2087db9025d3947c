#include "plan/rank_map.h"

#include <stdlib.h>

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
    for (int rank = 0; rank < rank_map->rank_count; rank++) {
        buf_pack_int(out, rank_map->slots[rank]);
        buf_pack_int(out, rank_map->apps[rank]);
    }
    for (int slot = 0; slot < slot_count; slot++)
        buf_pack_int(out, rank_map->others[slot]);
}

void rank_map_unpack(struct rank_map *rank_map, int slot_count,
                     struct reader *reader)
{
    int count = reader_int(reader, 1, SPAWN_RANKS_MAX);

    *rank_map = (struct rank_map){
        .rank_count = count,
        .slots = xcalloc((size_t)count, sizeof(int)),
        .apps = xcalloc((size_t)count, sizeof(int)),
        .others = xcalloc((size_t)slot_count, sizeof(int)),
    };
    for (int rank = 0, app = 0; rank < count; rank++) {
        rank_map->slots[rank] = reader_int(reader, 0, slot_count - 1);
        app = reader_int(reader, app, rank ? app + 1 : 0);
        rank_map->apps[rank] = app;
    }
    for (int slot = 0; slot < slot_count; slot++)
        rank_map->others[slot] = reader_int(reader, 0, RANKS_MAX);
}
