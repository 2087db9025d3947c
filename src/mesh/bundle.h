/* A bundle is one message that stands for many, all of which go to slot 0 or
 * all of which come from it.  Each entry names the slot at the other end.  An
 * entry that repeats a recent one's contents only points to them, since most
 * slots say the same thing. */
#ifndef PCL_MESH_BUNDLE_H
#define PCL_MESH_BUNDLE_H

#include "mesh/message.h"

enum { BUNDLE_RECENT_MAX = 4 };

struct bundle_entry {
    int slot;
    int round; /* see mesh_reply() */
    struct message *message;
};

/* A bundle that is being filled.  A zeroed struct is empty. */
struct bundle {
    struct buf body;
    struct bundle_span {
        size_t offset;
        size_t length;
    } recent[BUNDLE_RECENT_MAX];
    unsigned span_count; /* ever added to RECENT */
};

/* Return whether BUNDLE, with MESSAGE added, is sure to fit in one frame. */
bool bundle_has_room(const struct bundle *bundle,
                     const struct message *message);

/* Copy ENTRY into BUNDLE. */
void bundle_add(struct bundle *bundle, const struct bundle_entry *entry);

/* Return BUNDLE's body, which the caller releases, and leave BUNDLE empty. */
struct buf bundle_take(struct bundle *bundle);

/* ENTRY is borrowed.  Return -1 if it is malformed. */
typedef int (*bundle_entry_f)(const struct bundle_entry *entry, void *arg);

/* Call CALLBACK for each entry in the body of BUNDLE, in order.  The entries'
 * messages get BUNDLE's lane.  Return -1 at the first that is malformed. */
int bundle_unpack(const struct message *bundle, int slot_count,
                  bundle_entry_f callback, void *arg);

#endif
