#include "plan/rank_map.h"

#include <stdlib.h>

#include "base/job_limits.h"

void allotment_release(struct allotment *allotment)
{
    free(allotment->slots);
    free(allotment->apps);
    free(allotment->others);
    *allotment = (struct allotment){0};
}

void allotment_pack(const struct allotment *allotment, int slot_count,
                    struct buf *out)
{
    buf_pack_int(out, allotment->rank_count);
    for (int rank = 0; rank < allotment->rank_count; rank++) {
        buf_pack_int(out, allotment->slots[rank]);
        buf_pack_int(out, allotment->apps[rank]);
    }
    for (int slot = 0; slot < slot_count; slot++)
        buf_pack_int(out, allotment->others[slot]);
}

void allotment_unpack(struct allotment *allotment, int slot_count,
                      struct reader *reader)
{
    int count = reader_int(reader, 1, SPAWN_RANKS_MAX);

    *allotment = (struct allotment){
        .rank_count = count,
        .slots = xcalloc((size_t)count, sizeof(int)),
        .apps = xcalloc((size_t)count, sizeof(int)),
        .others = xcalloc((size_t)slot_count, sizeof(int)),
    };
    for (int rank = 0, app = 0; rank < count; rank++) {
        allotment->slots[rank] = reader_int(reader, 0, slot_count - 1);
        app = reader_int(reader, app, rank ? app + 1 : 0);
        allotment->apps[rank] = app;
    }
    for (int slot = 0; slot < slot_count; slot++)
        allotment->others[slot] = reader_int(reader, 0, RANKS_MAX);
}
