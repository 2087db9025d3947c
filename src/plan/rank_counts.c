#include "plan/rank_counts.h"

#include <stdint.h>
#include <stdlib.h>

#include "base/job_limits.h"
#include "base/text.h"

struct slot_remainder {
    int slot;
    bool is_empty;
    int64_t remainder;
};

/* Order the slots for rounding up.  Slots without ranks come first, so that a
 * few ranks spread over many slots. */
static int slot_remainder_compare(const void *left, const void *right)
{
    const struct slot_remainder *a = left;
    const struct slot_remainder *b = right;

    if (a->is_empty != b->is_empty)
        return a->is_empty ? -1 : 1;
    if (a->remainder != b->remainder)
        return a->remainder > b->remainder ? -1 : 1;
    return a->slot - b->slot;
}

static int64_t sum(const int *values, int count)
{
    int64_t total = 0;

    for (int i = 0; i < count; i++)
        total += values[i];
    return total;
}

/* Turn WEIGHTS, not all 0, into proportional shares of RANKS: each slot gets
 * its exact share rounded down or up. */
static void apportion(int ranks, int *weights, int count)
{
    struct slot_remainder *remainders =
        xcalloc((size_t)count, sizeof(*remainders));
    int64_t total = sum(weights, count);
    int remainder_count = 0;
    int left = ranks;

    for (int i = 0; i < count; i++) {
        int64_t exact = (int64_t)ranks * weights[i];

        weights[i] = (int)(exact / total);
        left -= weights[i];
        /* Slot 0 must get a rank, so give it the largest remainder if it has
         * none. */
        if (exact % total)
            remainders[remainder_count++] = (struct slot_remainder){
                i, weights[i] == 0,
                i == 0 && weights[i] == 0 ? total : exact % total};
    }
    qsort(remainders, (size_t)remainder_count, sizeof(*remainders),
          slot_remainder_compare);
    for (int i = 0; i < left; i++)
        weights[remainders[i].slot]++;
    free(remainders);
}

/* Reduce SHARES to a total of RANKS, taking ranks from the last slots first. */
static void shares_truncate(int ranks, int *shares, int count)
{
    for (int i = 0; i < count; i++) {
        if (shares[i] > ranks)
            shares[i] = ranks;
        ranks -= shares[i];
    }
}

static int cpus_per_rank(const struct rank_request *request)
{
    return request->cpus_per_rank ? request->cpus_per_rank : 1;
}

static bool slot_is_strict(const struct rank_request *request,
                           const struct inventory *slot)
{
    return slot->cpus_are_granted && !request->oversubscribe;
}

/* Return how many ranks SLOT gets when -n is not given. */
static int slot_default_ranks(const struct rank_request *request,
                              const struct inventory *slot)
{
    int room = slot->cpus / cpus_per_rank(request);

    if (request->ranks_per_slot)
        return request->ranks_per_slot;
    if (request->ranks_per_gpu)
        return request->ranks_per_gpu * slot->gpus;
    return room > 0 || slot_is_strict(request, slot) ? room : 1;
}

static const struct batch_ops *request_batch(const struct rank_request *request)
{
    return request->batch ? request->batch : &no_batch_ops;
}

const char *rank_request_hint(const struct rank_request *request)
{
    return request_batch(request)->job_cpus_hint;
}

static int check_total(const struct rank_request *request,
                       const struct inventory *slots, int count, int64_t room,
                       struct error *error)
{
    if (request->ranks <= room)
        return 0;
    if (request->ranks_per_slot) {
        error_set(error, "-n %d is more than --per-slot %d gives in %d slot%s",
                  request->ranks, request->ranks_per_slot, count,
                  text_plural(count));
        return error_set_hint(error, "lower -n or raise --per-slot");
    }
    if (request->ranks_per_gpu) {
        error_set(error, "-n %d is more than the %d that --per-gpu %d gives",
                  request->ranks, (int)room, request->ranks_per_gpu);
        return error_set_hint(error,
                              "lower -n, or raise --per-gpu or request_gpus");
    }
    if (!slot_is_strict(request, &slots[0]))
        return 0;
    error_set(error,
              "-n %d does not fit: the job has room for %d rank%s of %d CPU%s",
              request->ranks, (int)room, text_plural((int)room),
              cpus_per_rank(request), text_plural(cpus_per_rank(request)));
    return error_set_hint(error, "lower -n, %s, or add --oversubscribe",
                          rank_request_hint(request));
}

static int check_slot(const struct rank_request *request,
                      const struct inventory *slot, int index, int share,
                      struct error *error)
{
    int64_t needed = (int64_t)share * cpus_per_rank(request);

    if (share > SLOT_RANKS_MAX) {
        error_set(error, "slot %d would get %d ranks, and the limit is %d",
                  index, share, SLOT_RANKS_MAX);
        return error_set_hint(error, "use more slots");
    }
    if (needed <= slot->cpus || !slot_is_strict(request, slot))
        return 0;
    error_set(error,
              "slot %d on %s has %d CPU%s, too few for %d rank%s of %d CPU%s",
              index, slot->host, slot->cpus, text_plural(slot->cpus), share,
              text_plural(share), cpus_per_rank(request),
              text_plural(cpus_per_rank(request)));
    return error_set_hint(
        error, "use fewer ranks or CPUs per rank, %s, or add --oversubscribe",
        request_batch(request)->slot_cpus_hint);
}

int rank_counts_compute(const struct rank_request *request,
                        const struct inventory *slots, int count, int *shares,
                        struct error *error)
{
    for (int i = 0; i < count; i++)
        shares[i] = slot_default_ranks(request, &slots[i]);
    if (request->ranks_per_gpu && slots[0].gpus == 0) {
        error_set(error,
                  "--per-gpu needs a GPU in slot 0, but slot 0 on %s has none",
                  slots[0].host);
        return error_set_hint(error, "%s", request_batch(request)->gpus_hint);
    }
    if (check_slot(request, &slots[0], 0, 1, error) < 0 ||
        check_total(request, slots, count, sum(shares, count), error) < 0)
        return -1;
    if (request->ranks && (request->ranks_per_slot || request->ranks_per_gpu))
        shares_truncate(request->ranks, shares, count);
    else if (request->ranks)
        apportion(request->ranks, shares, count);
    if (sum(shares, count) > RANKS_MAX) {
        error_set(error,
                  "the job would have more than %d ranks, which is the limit",
                  RANKS_MAX);
        return error_set_hint(error, "use -n to start fewer ranks");
    }
    for (int i = 0; i < count; i++) {
        if (check_slot(request, &slots[i], i, shares[i], error) < 0)
            return -1;
    }
    return 0;
}
