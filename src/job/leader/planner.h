/* The lead's way from the slots that have joined to the plan: it has each take
 * a survey, puts the answers together, and tells each its ranks' places. */
#ifndef PCL_JOB_LEADER_PLANNER_H
#define PCL_JOB_LEADER_PLANNER_H

#include "job/proto/config.h"
#include "mesh/mesh.h"
#include "plan/findings.h"
#include "plan/placement.h"

struct canvass;

/* Borrows its arguments. */
struct canvass *canvass_create(struct mesh *mesh, const struct slot *slot,
                               const struct settings *settings);
void canvass_destroy(struct canvass *canvass);

/* Take SLOT's identity and doorway from its JOIN, which may fail READER. */
void canvass_introduce(struct canvass *canvass, int slot,
                       struct reader *reader);

/* All have joined, with INVENTORIES, which are borrowed: send the SURVEYs. */
void canvass_ask(struct canvass *canvass, const struct inventory *inventories);

/* Take in SLOT's one SURVEYED.  -1 if it is malformed or not awaited. */
int canvass_add(struct canvass *canvass, int slot, struct reader *reader);

/* All have answered: send the SOUNDs, if there is cause to.  Returns whether.
 */
bool canvass_sound(struct canvass *canvass);

/* Take in a slot's SOUNDED or READY, which may fail READER. */
void canvass_add_sounded(struct canvass *canvass, int slot,
                         struct reader *reader);
void canvass_add_ready(struct canvass *canvass, int slot,
                       struct reader *reader);

/* That is over: make the plan, and send the BINDINGS and the PLAN.  The
 * result is borrowed; NULL with ERROR set if the request cannot be met. */
const struct placement *canvass_conclude(struct canvass *canvass,
                                         struct error *error);

/* All are ready: what has been found, all told.  Borrowed. */
const struct findings *canvass_judge(struct canvass *canvass);

/* Append what else the user should know of that plan, a sentence each. */
void canvass_warn(const struct canvass *canvass, struct strv *warnings);

#endif
