/* Fences: a set of slots each give some bytes, and once all have, each gets
 * everyone's, joined in no particular order.
 *
 * A fence is known by a name that its members agree on.  Fences of different
 * names may overlap freely, and those of one name complete in order.  Nothing
 * here knows of ranks, PMIx or PMI. */
#ifndef PCL_EXCHANGE_FENCE_H
#define PCL_EXCHANGE_FENCE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buf.h"
#include "mesh/mesh.h"

struct fences;

enum fence_result {
    FENCE_COMPLETE,
    FENCE_FAILED,    /* a member entered it as failed, or the data is too big */
    FENCE_TIMED_OUT, /* entering again resumes it, even if the others have left
                      */
    FENCE_CANCELLED,
};

/* All of it is borrowed.  To keep the data, take a reference to its holder. */
struct fence_outcome {
    enum fence_result result;
    const char *data;
    size_t length;
    struct message *holder; /* NULL if it timed out or was cancelled */
};

/* Called exactly once, perhaps before fences_enter() returns. */
typedef void (*fence_f)(const struct fence_outcome *outcome, void *arg);

/* All of it is borrowed for the call. */
struct fence_entry {
    const struct buf *name;
    const bool *members; /* by slot; ours is one */
    const struct buf *data;
    bool has_failed;
    double timeout; /* seconds, or 0 */
};

/* The mesh must be sealed, and outlive the result.  Every slot needs one,
 * member or not, since fences pass through it. */
struct fences *fences_create(struct event_base *loop, struct mesh *mesh);

/* Cancels the fences that this slot is still waiting in. */
void fences_destroy(struct fences *fences);

void fences_enter(struct fences *fences, const struct fence_entry *entry,
                  fence_f callback, void *arg);

/* Cancel the wait of ARG.  Its contribution stands. */
void fences_leave(struct fences *fences, const void *arg);

/* SLOT, a member of ENTRY's fence, has no one left to enter it: have it enter
 * with no data.  Since that is for ever, it does no harm to say so too often.
 */
void fences_skip_slot(struct fences *fences, const struct fence_entry *entry,
                      int slot);

#endif
