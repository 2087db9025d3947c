#include "job/leader/pending.h"

#include <stdlib.h>

#include "base/alloc.h"

struct pending *pending_create(int slot_count)
{
    struct pending *pending = xcalloc(1, sizeof(*pending));

    pending->is_awaited = xcalloc((size_t)slot_count, sizeof(bool));
    pending->slot_count = slot_count;
    return pending;
}

void pending_destroy(struct pending *pending)
{
    if (pending) {
        free(pending->is_awaited);
        free(pending);
    }
}

void pending_reset(struct pending *pending, const bool *is_lost)
{
    pending->awaited_count = 0;
    for (int i = 0; i < pending->slot_count; i++) {
        pending->is_awaited[i] = !is_lost || !is_lost[i];
        pending->awaited_count += pending->is_awaited[i];
    }
}

bool pending_remove(struct pending *pending, int slot)
{
    if (!pending->is_awaited[slot])
        return false;
    pending->is_awaited[slot] = false;
    return --pending->awaited_count == 0;
}
