#include "io/stream_id.h"

#include "base/job_limits.h"

int64_t voice_to_number(struct voice voice)
{
    int64_t position = (int64_t)voice.world * SLOTS_MAX + voice.slot;

    return (position * RANKS_MAX + voice.rank) * STREAMS_PER_RANK +
           voice.stream;
}

struct voice voice_of(int64_t number)
{
    int64_t position = number / STREAMS_PER_RANK / RANKS_MAX;

    if (number == STREAM_OF_LAUNCHER)
        return (struct voice){-1, -1, -1, -1};
    return (struct voice){(int)(position / SLOTS_MAX),
                          (int)(position % SLOTS_MAX),
                          (int)(number / STREAMS_PER_RANK % RANKS_MAX),
                          (int)(number % STREAMS_PER_RANK)};
}

void voice_pack(int64_t number, struct buf *out)
{
    struct voice voice = voice_of(number);

    buf_pack_int(out, voice.world);
    buf_pack_int(out, voice.slot);
    buf_pack_int(out, voice.rank);
    buf_pack_int(out, voice.stream);
}

int64_t voice_unpack(struct reader *reader, int slot_count)
{
    struct voice voice = {.world = reader_int(reader, 0, WORLDS_MAX - 1)};

    voice.slot = reader_int(reader, 0, slot_count - 1);
    voice.rank = reader_int(reader, 0, RANKS_MAX - 1);
    voice.stream = reader_int(reader, 0, STREAMS_PER_RANK - 1);
    return voice_to_number(voice);
}
