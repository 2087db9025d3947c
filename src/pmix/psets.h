/* A world's process sets: one for each program, slot and host that has a rank.
 * No I/O. */
#ifndef PCL_PMIX_PSETS_H
#define PCL_PMIX_PSETS_H

#include "base/strv.h"
#include "plan/plan.h"

/* Append the names of all of them, or of those that RANK is in. */
void psets_list(const struct plan *plan, struct strv *names);
void psets_list_of(const struct plan *plan, int rank, struct strv *names);

bool pset_includes(const struct plan *plan, const char *name, int rank);

#endif
