/* All that a slot needs to start a world (one MPI_COMM_WORLD): the job's
 * options, the plan that maps ranks to slots, and the ranks' bindings.  The
 * leader packs these into PLAN and BINDINGS messages, or a WORLD message for a
 * spawned world, and each slot unpacks its own copy. */
#ifndef PCL_JOB_PROTO_WORLD_SPEC_H
#define PCL_JOB_PROTO_WORLD_SPEC_H

#include "job/proto/config.h"
#include "plan/plan.h"
#include "world/world.h"

/* Read-only.  The struct owns its members, except that apps is borrowed and a
 * spawned world borrows the job-wide members from the first world. */
struct world_spec {
    const struct world_spec *first; /* NULL in the first world's spec */
    /* These members are the same in all worlds. */
    struct settings settings;
    char name[WORLD_STEM_SIZE];
    char tag[WORLD_STEM_SIZE];
    const char *job_key; /* the tag's 32 hex digits */
    struct inventory *inventories;
    int slot_count;
    struct net_config net_config;
    /* These members belong to this world. */
    struct spawn_request spawn; /* zeroed in the first world */
    const struct apps *apps;    /* from spawn, or this slot's command line */
    struct plan *plan;
    /* By rank.  Set at least for the ranks that this slot starts or serves. */
    struct rank_binding **bindings;
};

/* Append the body of a PLAN message for PLAN, with a new random name and
 * tag. */
void world_spec_pack(const struct settings *settings, const struct plan *plan,
                     struct buf *out);

/* Unpack a PLAN message in SLOT, whose full inventory is OWN.  The result
 * borrows APPS.  Return NULL if the message is malformed. */
struct world_spec *world_spec_unpack(struct reader *reader,
                                     const struct inventory *own,
                                     const struct apps *apps, int slot,
                                     int slot_count);
void world_spec_destroy(struct world_spec *spec);

/* Unpack SLOT's BINDINGS message.  Return 0, or -1 if it is malformed. */
int world_spec_add_bindings(struct world_spec *spec, int slot,
                            struct reader *reader);

/* Append the body of a WORLD message.  SANDBOX is the scratch directory of the
 * parent rank's slot. */
void world_spec_pack_spawned(const struct spawn_request *spawn,
                             const char *sandbox,
                             const struct rank_map *rank_map,
                             const struct placement *placement,
                             struct buf *out);

/* Unpack a WORLD message, translating its paths to SLOT's scratch directory.
 * The result borrows FIRST.  Return NULL if the message is malformed. */
struct world_spec *world_spec_unpack_spawned(const struct world_spec *first,
                                             int slot, struct reader *reader);

/* Return whether every slot knows all of the world's programs.  Otherwise each
 * knows only the program of its own queue statement. */
bool world_spec_has_common_apps(const struct world_spec *spec);

/* Check that this slot was given as many programs as slot 0.  Return 0, or -1
 * with ERROR set. */
int world_spec_check_apps(const struct world_spec *spec, struct error *error);

/* Return the program with index APP in the plan, which must have a rank in this
 * slot.  The result is borrowed. */
const struct app *world_spec_app(const struct world_spec *spec, int app);

#endif
