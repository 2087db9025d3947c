#include "job/leader/job_status.h"

#include <stdlib.h>

#include "job/proto/protocol.h"

enum { NEAR_LIMIT_PERCENT = 90 };

/* A rank is large if it has this many times the median's memory, and at least
 * so many bytes more. */
enum { LARGE_RATIO = 2, LARGE_MARGIN = 128 << 20 };

void job_status_release(struct job_status *status)
{
    for (size_t i = 0; i < status->step_count; i++)
        free(status->steps[i].command);
    free(status->steps);
    free(status->slots);
    free(status->ranks);
    strv_release(&status->notes);
    strv_release(&status->output);
    strv_release(&status->script_output);
    *status = (struct job_status){0};
}

static int rank_compare(const void *left, const void *right)
{
    const struct rank_sample *a = &((const struct status_rank *)left)->sample;
    const struct rank_sample *b = &((const struct status_rank *)right)->sample;

    return a->world != b->world ? a->world - b->world : a->rank - b->rank;
}

struct status_rank *job_status_find(const struct job_status *status, int world,
                                    int rank)
{
    const struct status_rank key = {.sample = {.world = world, .rank = rank}};

    return status->rank_count == 0
               ? NULL
               : bsearch(&key, status->ranks, status->rank_count, sizeof(key),
                         rank_compare);
}

/* A rank that the snapshot lacks has started since, or is the job script. */
void job_status_add_slot(struct job_status *status, int slot,
                         const struct slot_status *reply)
{
    status->slots[slot].is_silent = false;
    status->slots[slot].memory_limit = reply->memory_limit;
    for (size_t i = 0; i < reply->rank_count; i++) {
        const struct rank_sample *sample = &reply->ranks[i];
        struct status_rank *rank =
            job_status_find(status, sample->world, sample->rank);

        status->slots[slot].memory_bytes += sample->memory_bytes;
        if (rank)
            rank->sample = *sample;
        else if (sample->world == MAIN_WORLD)
            status->script = *sample;
    }
    strv_extend(&status->script_output, reply->script_output.items);
}

bool status_slot_is_near_limit(const struct status_slot *slot)
{
    return slot->memory_limit > 0 &&
           slot->memory_bytes >= slot->memory_limit / 100 * NEAR_LIMIT_PERCENT;
}

static int amount_compare(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;

    return (a > b) - (a < b);
}

static int64_t ranks_median_memory(const struct status_rank *ranks,
                                   size_t count)
{
    int64_t *amounts = xcalloc(count, sizeof(int64_t));
    size_t measured = 0;

    for (size_t i = 0; i < count; i++) {
        if (ranks[i].sample.memory_bytes > 0)
            amounts[measured++] = ranks[i].sample.memory_bytes;
    }
    qsort(amounts, measured, sizeof(int64_t), amount_compare);
    int64_t median = measured > 0 ? amounts[(measured - 1) / 2] : 0;
    free(amounts);
    return median;
}

/* RANKS are those of one world. */
static void ranks_judge(struct status_rank *ranks, size_t count,
                        const struct status_slot *slots)
{
    int64_t median = ranks_median_memory(ranks, count);
    size_t counts[ACTIVITY_COUNT] = {0};

    for (size_t i = 0; i < count; i++)
        counts[ranks[i].sample.activity]++;
    bool do_most_compute = counts[ACTIVITY_COMPUTING] >= counts[ACTIVITY_IDLE];
    for (size_t i = 0; i < count; i++) {
        const struct rank_sample *sample = &ranks[i].sample;
        enum rank_activity activity = sample->activity;
        const bool is_odd[ODDITY_COUNT] = {
            [ODD_STOPPED] = activity == ACTIVITY_STOPPED,
            [ODD_FAILED] = activity == ACTIVITY_EXITED && sample->wait_status,
            [ODD_NEAR_LIMIT] = sample->memory_bytes > 0 &&
                               status_slot_is_near_limit(&slots[ranks[i].slot]),
            [ODD_BLOCKED] = activity == ACTIVITY_BLOCKED,
            [ODD_IDLE] = activity == ACTIVITY_IDLE && do_most_compute,
            [ODD_COMPUTING] =
                activity == ACTIVITY_COMPUTING && !do_most_compute,
            [ODD_LARGE] = sample->memory_bytes > median * LARGE_RATIO &&
                          sample->memory_bytes > median + LARGE_MARGIN,
        };

        for (unsigned oddity = 0; oddity < ODDITY_COUNT; oddity++)
            ranks[i].oddities |= (unsigned)is_odd[oddity] << oddity;
    }
}

void job_status_judge(struct job_status *status)
{
    struct status_rank *ranks = status->ranks;

    for (size_t first = 0, end = 0; first < status->rank_count; first = end) {
        while (end < status->rank_count &&
               ranks[end].sample.world == ranks[first].sample.world)
            end++;
        ranks_judge(&ranks[first], end - first, status->slots);
    }
}
