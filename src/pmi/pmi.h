/* The PMI-1 server, for the MPICH family.  Each launcher serves its own
 * ranks of a world, over a socket that each inherits. */
#ifndef PCL_PMI_PMI_H
#define PCL_PMI_PMI_H

#include "base/error.h"
#include "world/world_table.h"

struct pmi;

/* Borrows its arguments. */
struct pmi *pmi_create(struct world_table *world_table, struct world *world);

/* The world must have been removed from the hub just before. */
void pmi_destroy(struct pmi *pmi);

/* Spare the ranks loading the host's topology: it is in the XML file at PATH.
 */
void pmi_offer_topology(struct pmi *pmi, const char *path);

/* Returns RANK's end of its socket, close-on-exec, which the caller closes;
 * or -1 with ERROR set. */
int pmi_connect(struct pmi *pmi, int rank, struct error *error);

/* Take in what RANK has sent so far.  Call it before judging its exit. */
void pmi_sync(struct pmi *pmi, int rank);

/* The world has a new casualty. */
void pmi_note_failed_rank(struct pmi *pmi);

#endif
