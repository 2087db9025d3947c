/* Counts a step's ranks and chooses their slots.  Whether a step can run at all
 * is decided on the empty allocation, so it does not depend on timing.  These
 * functions do no I/O. */
#ifndef PCL_PLAN_STEP_MAP_H
#define PCL_PLAN_STEP_MAP_H

#include "plan/step_cost.h"

/* Fill in RANK_MAP's ranks, slots and programs, given what the other worlds
 * have HELD in each slot.  Return 0, or -1 with ERROR set; its status is 0 if
 * the step must only wait.  The caller releases RANK_MAP in either case. */
int step_map_ranks(struct running_worlds worlds, struct step_demand demand,
                   const struct slot_amount *held, struct rank_map *rank_map,
                   struct error *error);

#endif
