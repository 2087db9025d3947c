#include "job/proto/slot_usage.h"

bool slot_usage_explain(const struct slot_usage *usage,
                        const struct batch_ops *batch, struct error *error)
{
    if (usage->near_limit == 0)
        return false;
    error_set_hint(error,
                   "memory is the likely cause, as the slot had used %d of its "
                   "%d MiB; %s",
                   usage->near_used, usage->near_limit,
                   usage->granted ? batch->memory_hint
                                  : "raise the limit of its control group");
    return true;
}
