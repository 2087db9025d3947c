#include "job/proto/slot_status.h"

#include <stdlib.h>

#include "base/job_limits.h"

/* No sum over a slot's ranks can overflow with amounts below this. */
static const int64_t amount_max = INT64_MAX / RANKS_MAX;

void slot_status_release(struct slot_status *status)
{
    for (size_t i = 0; i < status->fence_count; i++)
        buf_release(&status->fences[i].packed);
    free(status->fences);
    free(status->ranks);
    strv_release(&status->script_output);
    *status = (struct slot_status){0};
}

struct rank_sample *slot_status_add_rank(struct slot_status *status)
{
    status->ranks =
        xrealloc(status->ranks, status->rank_count + 1, sizeof(*status->ranks));
    status->ranks[status->rank_count] = (struct rank_sample){0};
    return &status->ranks[status->rank_count++];
}

struct fence_sample *slot_status_add_fence(struct slot_status *status)
{
    status->fences = xrealloc(status->fences, status->fence_count + 1,
                              sizeof(*status->fences));
    status->fences[status->fence_count] = (struct fence_sample){0};
    return &status->fences[status->fence_count++];
}

void slot_status_pack(const struct slot_status *status, struct buf *out)
{
    buf_pack_int64(out, status->memory_limit);
    buf_pack_int(out, (int)status->rank_count);
    for (size_t i = 0; i < status->rank_count; i++) {
        const struct rank_sample *rank = &status->ranks[i];

        buf_pack_int(out, rank->world);
        buf_pack_int(out, rank->rank);
        buf_pack_int(out, rank->pid);
        buf_pack_int(out, (int)rank->activity);
        buf_pack_int(out, rank->wait_status);
        buf_pack_int64(out, rank->cpu_milliseconds);
        buf_pack_int64(out, rank->memory_bytes);
    }
    buf_pack_int(out, (int)status->fence_count);
    for (size_t i = 0; i < status->fence_count; i++) {
        const struct fence_sample *fence = &status->fences[i];

        buf_pack_int(out, fence->world);
        buf_pack_bytes(out, fence->packed.data, fence->packed.length);
    }
    strv_pack(&status->script_output, out);
}

static int64_t reader_amount(struct reader *reader)
{
    int64_t amount = reader_int64(reader);

    if (amount < 0)
        return 0;
    return amount < amount_max ? amount : amount_max;
}

static void rank_sample_unpack(struct rank_sample *rank, struct reader *reader)
{
    rank->world = reader_int(reader, 0, WORLDS_MAX - 1);
    rank->rank = reader_int(reader, 0, RANKS_MAX - 1);
    rank->pid = reader_int(reader, 0, INT32_MAX);
    rank->activity = (enum rank_activity)reader_int(
        reader, ACTIVITY_NOT_STARTED, ACTIVITY_COUNT - 1);
    rank->wait_status = reader_int(reader, 0, UINT16_MAX);
    rank->cpu_milliseconds = reader_amount(reader);
    rank->memory_bytes = reader_amount(reader);
}

int slot_status_unpack(struct slot_status *status, struct reader *reader)
{
    status->memory_limit = reader_amount(reader);
    for (int left = reader_int(reader, 0, RANKS_MAX);
         left > 0 && !reader->failed; left--)
        rank_sample_unpack(slot_status_add_rank(status), reader);
    for (int left = reader_int(reader, 0, WORLDS_MAX);
         left > 0 && !reader->failed; left--) {
        struct fence_sample *fence = slot_status_add_fence(status);
        size_t length = 0;

        fence->world = reader_int(reader, 0, WORLDS_MAX - 1);
        const char *bytes = reader_bytes(reader, &length);
        buf_append(&fence->packed, bytes, length);
    }
    strv_unpack(&status->script_output, reader, MESSAGE_TEXT_MAX);
    return reader_finished(reader) ? 0 : -1;
}
