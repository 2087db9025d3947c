/* Fences, the allgather between a job's launchers.  Each member slot
 * contributes some bytes and, once all have, receives all the contributions,
 * concatenated in no particular order.
 *
 * A fence is identified by a name that its members agree on.  Fences with
 * different names may overlap freely, and those with the same name complete in
 * order.  This unit does not depend on ranks, PMIx or PMI. */
#ifndef PCL_EXCHANGE_FENCE_H
#define PCL_EXCHANGE_FENCE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buf.h"
#include "mesh/mesh.h"

struct fences;

enum fence_result {
    FENCE_COMPLETE,
    /* A member entered with has_failed, or the data is too big. */
    FENCE_FAILED,
    /* Entering again resumes the fence, even if the other members have left
     * it. */
    FENCE_TIMED_OUT,
    FENCE_CANCELLED,
};

/* The pointers are borrowed.  To keep the data, take a reference to holder. */
struct fence_outcome {
    enum fence_result result;
    const char *data;
    size_t length;
    struct message *holder; /* NULL after a timeout or cancellation */
};

/* The callback runs exactly once, possibly before fences_enter() returns. */
typedef void (*fence_f)(const struct fence_outcome *outcome, void *arg);

/* The pointers are borrowed for the duration of the call. */
struct fence_entry {
    const struct buf *name;
    const bool *members; /* by slot; must include our own */
    const struct buf *data;
    bool has_failed;
    double timeout; /* seconds, or 0 for none */
};

/* MESH must be sealed, and outlive the result.  Every slot needs this object,
 * even if it is a member of no fence, since it forwards other slots' data. */
struct fences *fences_create(struct event_base *loop, struct mesh *mesh);

/* Cancel the fences in which this slot is still waiting, and free FENCES. */
void fences_destroy(struct fences *fences);

void fences_enter(struct fences *fences, const struct fence_entry *entry,
                  fence_f callback, void *arg);

/* Cancel the wait that was entered with ARG.  Its contribution still counts. */
void fences_leave(struct fences *fences, const void *arg);

/* Make SLOT, a member of ENTRY's fence that has no rank left to enter it, enter
 * with no data.  The slot's ranks are gone for good, so a redundant call is
 * harmless. */
void fences_skip_slot(struct fences *fences, const struct fence_entry *entry,
                      int slot);

#endif
