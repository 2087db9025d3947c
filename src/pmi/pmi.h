/* The PMI-1 server, which MPICH and its derivatives use.
 *
 * Each launcher has one server for each world (MPI_COMM_WORLD).  It serves the
 * ranks that this launcher starts, over a socket that each inherits as
 * PMI_FD. */
#ifndef PCL_PMI_PMI_H
#define PCL_PMI_PMI_H

#include "base/error.h"
#include "world/world_table.h"

struct pmi;

/* Create the server for WORLD.  Both arguments must outlive it. */
struct pmi *pmi_create(struct world_table *world_table, struct world *world);

/* Destroy the server.  Call this directly after removing its world from the
 * world table, which cancels the fences that refer to the server. */
void pmi_destroy(struct pmi *pmi);

/* Offer the ranks the hwloc XML file at PATH, so that they need not discover
 * the host's topology.  A PATH that PMI cannot carry is ignored. */
void pmi_offer_topology(struct pmi *pmi, const char *path);

typedef void (*pmi_put_f)(const char *value, const void *arg);

/* Call CALLBACK with each value that a rank of this slot puts. */
void pmi_watch_puts(struct pmi *pmi, pmi_put_f callback, const void *arg);

/* Create RANK's socket and return the rank's end, which is close-on-exec and
 * which the caller closes.  On failure, return -1 with ERROR set. */
int pmi_connect(struct pmi *pmi, int rank, struct error *error);

/* Process all that RANK has sent so far.  Call this before classifying the
 * rank's exit, since a finalize or abort may still be unread. */
void pmi_sync(struct pmi *pmi, int rank);

/* Update the list of failed ranks and the pending barriers.  Call this after a
 * rank of the world has been marked as failed. */
void pmi_note_failed_rank(struct pmi *pmi);

#endif
