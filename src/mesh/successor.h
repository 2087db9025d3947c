/* The way into the mesh that follows this one when the launchers start again.
 * Slot 0 opens it beforehand and tells the other slots over the old links, so
 * they need no rendezvous, of which Slurm's can be used only once. */
#ifndef PCL_MESH_SUCCESSOR_H
#define PCL_MESH_SUCCESSOR_H

#include "base/buf.h"

/* The struct owns its members. */
struct successor {
    struct buf record; /* as in contact.h; empty if there is no successor */
    int socket;        /* in slot 0 it listens; otherwise it is -1 */
};

/* Close the socket, and wipe the record. */
void successor_release(struct successor *successor);

#endif
