#include "io/stream_id.h"

#include "base/job_limits.h"

int64_t stream_id_to_number(struct stream_id id)
{
    int64_t world_slot = (int64_t)id.world * SLOTS_MAX + id.slot;

    return (world_slot * RANKS_MAX + id.rank) * STREAMS_PER_RANK + id.stream;
}

struct stream_id stream_id_from_number(int64_t number)
{
    int64_t world_slot = number / STREAMS_PER_RANK / RANKS_MAX;

    if (number == STREAM_OF_LAUNCHER)
        return (struct stream_id){-1, -1, -1, -1};
    return (struct stream_id){(int)(world_slot / SLOTS_MAX),
                              (int)(world_slot % SLOTS_MAX),
                              (int)(number / STREAMS_PER_RANK % RANKS_MAX),
                              (int)(number % STREAMS_PER_RANK)};
}

void stream_id_pack(int64_t number, struct buf *out)
{
    struct stream_id id = stream_id_from_number(number);

    buf_pack_int(out, id.world);
    buf_pack_int(out, id.slot);
    buf_pack_int(out, id.rank);
    buf_pack_int(out, id.stream);
}

int64_t stream_id_unpack(struct reader *reader, int slot_count)
{
    struct stream_id id = {.world = reader_int(reader, 0, WORLDS_MAX - 1)};

    id.slot = reader_int(reader, 0, slot_count - 1);
    id.rank = reader_int(reader, 0, RANKS_MAX - 1);
    id.stream = reader_int(reader, 0, STREAMS_PER_RANK - 1);
    return stream_id_to_number(id);
}
