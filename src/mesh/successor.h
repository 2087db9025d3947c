/* The way into the mesh that follows this one when the launchers start again.
 * Slot 0 opens it beforehand and tells the other slots over the old links, so
 * they need no rendezvous, of which Slurm's can be used only once.  The
 * proxies of a large job stay proxies, and listen on the same ports again. */
#ifndef PCL_MESH_SUCCESSOR_H
#define PCL_MESH_SUCCESSOR_H

#include <stdbool.h>

#include "base/buf.h"

/* The struct owns its members. */
struct successor {
    struct buf record; /* as in contact.h; empty if there is no successor */
    int socket;        /* in slot 0 and in a proxy it listens; else it is -1 */
    bool has_proxies;
    struct buf proxies; /* their list, unless this slot is to join at slot 0 */
};

/* Close the socket, and wipe the record. */
void successor_release(struct successor *successor);

#endif
