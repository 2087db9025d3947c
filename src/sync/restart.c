/* Takes a slot's directory from one attempt of a job to the next.
 *
 * Slot 0's directory is the job's.  An attempt ends with the usual gather, and
 * the next begins by gathering what cut-off slots could not deliver.  Slot 0
 * then sends all that has changed since the first attempt began, so a slot gets
 * the same files whether it is new or has been there all the time. */
#include "sync/sync_private.h"

#include <fcntl.h>
#include <unistd.h>

const struct manifest *file_sync_origin(const struct file_sync *sync)
{
    return sync->has_origin ? &sync->origin : &sync->snapshot;
}

static void file_sync_pack_leftovers(const struct file_sync *sync,
                                     struct buf *out)
{
    struct file_errors ignored = {0};
    struct manifest changes = {0};

    if (!sync->is_delivered && sync->has_snapshot &&
        file_sync_is_gathered(sync))
        gather_list_changes(sync, true, &changes, &ignored);
    manifest_pack(sync->is_delivered || sync->has_snapshot ? &changes
                                                           : &sync->leftovers,
                  out);
    manifest_release(&changes);
}

/* With --slots, a slot's private directory ends with its launcher. */
void file_sync_hand_over(const struct file_sync *sync, struct buf *out)
{
    const struct slot *slot = sync->slot;

    transfer_mark_streams(slot->transfer);
    if ((!sync->has_origin && !sync->has_snapshot) ||
        (slot->is_simulated && slot->index != 0))
        return;
    manifest_pack(file_sync_origin(sync), out);
    if (slot->index == 0)
        manifest_pack(sync->has_snapshot ? &sync->snapshot : &sync->base, out);
    else
        file_sync_pack_leftovers(sync, out);
}

void file_sync_take_over(struct file_sync *sync, const struct buf *state)
{
    struct reader reader = reader_of(state->data, state->length);

    sync->has_origin = state->length > 0;
    manifest_unpack(&sync->origin, &reader);
    manifest_unpack(sync->slot->index == 0 ? &sync->base : &sync->leftovers,
                    &reader);
}

void file_sync_note_join(struct file_sync *sync, bool has_checkpoint)
{
    sync->checkpoint_count += has_checkpoint;
}

static bool file_sync_lacks_checkpoint(const struct file_sync *sync)
{
    return sync->checkpoint_count > 0 &&
           sync->checkpoint_count < sync->slot->count;
}

bool file_sync_restores(const struct file_sync *sync)
{
    return sync->options.mode == SYNC_ON && sync->is_private &&
           ((sync->options.is_restart && sync->has_origin) ||
            file_sync_lacks_checkpoint(sync));
}

void file_sync_list_restored(const struct file_sync *sync,
                             struct manifest *changes,
                             struct file_errors *errors)
{
    if (!file_sync_lacks_checkpoint(sync)) {
        file_sync_scan_changes(sync, &sync->origin, changes, errors);
        return;
    }
    file_sync_scan(sync, changes, errors);
    manifest_add_removed(changes, &sync->origin);
}

/* Slot 0 has all of these files, and sends again those that still exist.  Going
 * backwards, a directory comes after its contents. */
static void file_sync_remove_new(const struct file_sync *sync)
{
    struct file_errors ignored = {0};
    struct manifest now = {0};

    file_sync_scan(sync, &now, &ignored);
    for (size_t i = now.count; i-- > 0;) {
        const struct manifest_entry *entry = &now.entries[i];

        if (!manifest_find(&sync->origin, entry->path))
            unlinkat(AT_FDCWD, entry->path,
                     S_ISDIR(entry->mode) ? AT_REMOVEDIR : 0);
    }
    manifest_release(&now);
}

/* Only the scratch directory of a whole job holds nobody else's files. */
void file_sync_reset_cb(void *arg)
{
    struct file_sync *sync = arg;
    struct file_errors ignored = {0};

    if (!sync->has_origin)
        sync->has_origin = file_sync_scan(sync, &sync->origin, &ignored);
    else if (file_sync_is_gathered(sync) &&
             transfer_is_whole_job(sync->slot->transfer))
        file_sync_remove_new(sync);
}
