#include "sync/sync_private.h"

bool file_sync_before_step(struct file_sync *sync, const bool *slots,
                           stage_f done, void *arg)
{
    return false;
}

bool file_sync_after_step(struct file_sync *sync, const bool *slots,
                          stage_f done, void *arg)
{
    return false;
}

void file_sync_forget(struct file_sync *sync, const void *arg)
{
}
