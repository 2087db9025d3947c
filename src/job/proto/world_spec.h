/* All that a slot needs in order to start its part of one world (one
 * MPI_COMM_WORLD), be it the job's program, a step or one that a rank spawns.
 * It arrives in the BINDINGS and WORLD messages. */
#ifndef PCL_JOB_PROTO_WORLD_SPEC_H
#define PCL_JOB_PROTO_WORLD_SPEC_H

#include "job/proto/job_spec.h"
#include "plan/net_config.h"

/* The world of the programs on the command line.  The others count up.  A step
 * has the number of its first world, and the worlds that it spawns belong to
 * it.  The job's own worlds, including that of a job script, are step 0. */
enum { MAIN_WORLD = 0 };

/* An agent's struct owns its members, except JOB and APPS. */
struct world_spec {
    /* From the WORLD message.  Of the options' plan and placement, only the
     * number of programs and the CPUs per rank are sent. */
    int number;
    struct world_options options;
    bool reads_stdin; /* STDIN_RANK gets the job's or the step's input */
    bool is_spawned;
    struct spawn_request spawn; /* in a step's first world, only its programs */
    char *parent_sandbox;
    struct rank_map rank_map;
    int step;
    int stdin_rank;
    int step_rank_count; /* of the step's first world */

    /* From world_spec_complete(). */
    const struct job_spec *job;
    const struct apps *apps; /* the spawn's, or this slot's command line's */
    struct plan *plan;

    /* From the BINDINGS message, if this slot starts or serves any rank. */
    struct net_config net_config;
    struct rank_binding **bindings; /* by rank; NULL for the other ranks */
};

/* Build the plan, and translate a spawn's paths for SLOT, whose command line
 * has APPS.  SPEC then borrows JOB and APPS. */
void world_spec_complete(struct world_spec *spec, const struct job_spec *job,
                         const struct apps *apps, int slot);

/* Free SPEC, which may be NULL or incomplete. */
void world_spec_destroy(struct world_spec *spec);

/* Return whether every slot knows all programs, and not only the one of its own
 * queue statement. */
bool world_spec_has_common_apps(const struct world_spec *spec);

/* Check that this slot was given as many programs as slot 0.  Return 0, or -1
 * with ERROR set. */
int world_spec_check_apps(const struct world_spec *spec, struct error *error);

/* Return the plan's APP, which must have a rank in this slot.  The result is
 * borrowed. */
const struct app *world_spec_app(const struct world_spec *spec, int app);

#endif
