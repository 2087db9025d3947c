#include "job/leader/pending.h"

#include <stdlib.h>

#include "base/alloc.h"

struct roll *roll_create(int slot_count)
{
    struct roll *roll = xcalloc(1, sizeof(*roll));

    roll->is_awaited = xcalloc((size_t)slot_count, sizeof(bool));
    roll->slot_count = slot_count;
    return roll;
}

void roll_destroy(struct roll *roll)
{
    if (roll) {
        free(roll->is_awaited);
        free(roll);
    }
}

void roll_call(struct roll *roll, const bool *is_lost)
{
    roll->awaited_count = 0;
    for (int i = 0; i < roll->slot_count; i++) {
        roll->is_awaited[i] = !is_lost || !is_lost[i];
        roll->awaited_count += roll->is_awaited[i];
    }
}

bool roll_answer(struct roll *roll, int slot)
{
    if (!roll->is_awaited[slot])
        return false;
    roll->is_awaited[slot] = false;
    return --roll->awaited_count == 0;
}
