/* All that the slots must agree on: the body of a PLAN message, and the plan
 * that follows from it.  The lead builds one; each slot unpacks its own. */
#ifndef PCL_JOB_BRIEFING_H
#define PCL_JOB_BRIEFING_H

#include "job/config.h"
#include "plan/plan.h"
#include "serve/world.h"

/* Read-only.  It owns its members. */
struct briefing {
    struct settings settings;
    char name[WORLD_NAME_SIZE];
    char tag[WORLD_NAME_SIZE];
    const char *job_key; /* the tag's 32 hex digits */
    struct inventory *inventories;
    int slot_count;
    struct plan *plan;
    struct wiring wiring;
    struct place **places; /* by rank; of those that we start or serve */
};

/* Append a briefing, with fresh names, for the job that PLAN describes. */
void briefing_pack(const struct settings *settings, const struct plan *plan,
                   struct buf *out);

/* NULL if it is malformed. */
struct briefing *briefing_unpack(struct reader *reader,
                                 const struct inventory *own, int slot,
                                 int slot_count);
void briefing_destroy(struct briefing *briefing);

/* Take in the body of SLOT's PLACES message.  -1 if it is malformed. */
int briefing_add_places(struct briefing *briefing, int slot,
                        struct reader *reader);

/* "rank 5 (slot 2 on n3)".  The caller frees it. */
char *briefing_name_rank(const struct plan *plan, int rank);

#endif
