/* All that the slots must agree on: the body of a PLAN message, and the plan
 * that follows from it.  The lead builds one; each slot unpacks its own. */
#ifndef PCL_JOB_PROTO_WORLD_SPEC_H
#define PCL_JOB_PROTO_WORLD_SPEC_H

#include "job/proto/config.h"
#include "plan/plan.h"
#include "world/world.h"

/* Read-only.  It owns its members, but for the apps and what it has of the
 * first. */
struct world_spec {
    const struct world_spec *first; /* NULL if this is the first world's */
    /* The same in all worlds. */
    struct settings settings;
    char name[WORLD_STEM_SIZE];
    char tag[WORLD_STEM_SIZE];
    const char *job_key; /* the tag's 32 hex digits */
    struct inventory *inventories;
    int slot_count;
    struct net_config net_config;
    /* This world's. */
    struct spawn_request spawn; /* zeroed in the first */
    const struct apps *apps; /* that spawn's, or this slot's command line's */
    struct plan *plan;
    struct rank_binding *
        *bindings; /* by rank; at least of those that we start or serve */
};

/* Append a briefing, with fresh names, for the job that PLAN describes. */
void world_spec_pack(const struct settings *settings, const struct plan *plan,
                     struct buf *out);

/* Borrows APPS.  NULL if it is malformed. */
struct world_spec *world_spec_unpack(struct reader *reader,
                                     const struct inventory *own,
                                     const struct apps *apps, int slot,
                                     int slot_count);
void world_spec_destroy(struct world_spec *spec);

/* Take in the body of SLOT's BINDINGS message.  -1 if it is malformed. */
int world_spec_add_bindings(struct world_spec *spec, int slot,
                            struct reader *reader);

/* Append the body of a WORLD message.  SANDBOX is the parent's. */
void world_spec_pack_spawned(const struct spawn_request *spawn,
                             const char *sandbox,
                             const struct rank_map *rank_map,
                             const struct placement *placement,
                             struct buf *out);

/* With the paths as SLOT has them.  Borrows FIRST.  NULL if it is malformed. */
struct world_spec *world_spec_unpack_spawned(const struct world_spec *first,
                                             int slot, struct reader *reader);

/* Does every slot know all programs, or only that of its queue statement? */
bool world_spec_has_common_apps(const struct world_spec *spec);

/* Was this slot given as many programs as slot 0?  0, or -1 with ERROR set. */
int world_spec_check_apps(const struct world_spec *spec, struct error *error);

/* The plan's APP, which must have a rank in this slot.  Borrowed. */
const struct app *world_spec_app(const struct world_spec *spec, int app);

#endif
