/* The PMI-1 server, for the MPICH family.  Each launcher serves its own
 * ranks, over a socket that each inherits. */
#ifndef PCL_SERVE_PMI_H
#define PCL_SERVE_PMI_H

#include "base/error.h"
#include "exchange/fence.h"
#include "serve/world.h"

struct pmi;

/* Borrows FENCES and WORLD. */
struct pmi *pmi_create(struct event_base *loop, struct fences *fences,
                       struct world *world);

/* The fences must have been destroyed just before. */
void pmi_destroy(struct pmi *pmi);

/* Spare the ranks loading the host's topology: it is in the XML file at PATH.
 */
void pmi_offer_topology(struct pmi *pmi, const char *path);

/* Returns RANK's end of its socket, close-on-exec, which the caller closes;
 * or -1 with ERROR set. */
int pmi_connect(struct pmi *pmi, int rank, struct error *error);

/* Take in what RANK has sent so far.  Call it before judging its exit. */
void pmi_catch_up(struct pmi *pmi, int rank);

#endif
