/* The names and members of the PMIx process sets of a world (an
 * MPI_COMM_WORLD).  There is one set for each program, slot and host that has a
 * rank.  Nothing here does I/O. */
#ifndef PCL_PMIX_PSETS_H
#define PCL_PMIX_PSETS_H

#include "base/strv.h"
#include "plan/plan.h"

/* Append the names of all process sets to NAMES. */
void psets_list(const struct plan *plan, struct strv *names);

/* Append the names of the sets that include RANK to NAMES. */
void psets_list_of(const struct plan *plan, int rank, struct strv *names);

bool pset_includes(const struct plan *plan, const char *name, int rank);

#endif
