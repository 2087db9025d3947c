/* Notes at the rendezvous that tell a late slot that its launch has failed:
 *
 *     failed.TIME       from slot 0 to the slots that had not joined
 *     seen.TIME.SLOT    SLOT has come and gone, so its next launch is a new one
 *     quit.SLOT.TIME    from a slot that gave up before it had joined
 *
 * The last slot to see a failure removes its notes.  None holds the secret.
 * The functions block, and ignore errors, since a slot that gets no note still
 * leaves at its timeout. */
#ifndef PCL_BATCH_FAILURE_NOTES_H
#define PCL_BATCH_FAILURE_NOTES_H

#include <stdbool.h>

#include "base/job_limits.h"
#include "batch/launch_key.h"
#include "batch/rendezvous.h"

struct failure {
    char time[24];         /* set on reading; identifies the failure */
    struct launch_key key; /* the writer's */
    int slot_count;
    bool is_missing[SLOTS_MAX];
    struct error error;
};

/* Append the names of the notes to NAMES, the oldest of each kind first. */
void failure_notes_list(struct rendezvous *rendezvous, struct strv *names);

/* Return whether NAME is that of one of these notes. */
bool failure_notes_include(const char *name);

/* Read the note NAMES->items[INDEX].  Return whether it is a failure that SLOT
 * has yet to see. */
bool failure_notes_read(struct rendezvous *rendezvous, const struct strv *names,
                        size_t index, int slot, struct failure *failure);

/* Record that SLOT has seen FAILURE. */
void failure_notes_acknowledge(struct rendezvous *rendezvous,
                               const struct failure *failure, int slot);

/* Post FAILURE as SLOT.  Slot 0 addresses it to the missing slots, and any
 * other slot to slot 0. */
void failure_notes_post(struct rendezvous *rendezvous, struct failure *failure,
                        int slot);

/* Find a slot that has quit, among those that FAILURE has as missing.  Return
 * whether there is one, and if so set FAILURE's error to its reason. */
bool failure_notes_find_quit(struct rendezvous *rendezvous,
                             const struct strv *names, struct failure *failure);

#endif
