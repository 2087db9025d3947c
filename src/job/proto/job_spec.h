/* What every slot knows of the job's allocation.  The leader sends it once, in
 * the ALLOCATION message, and it outlives every world. */
#ifndef PCL_JOB_PROTO_JOB_SPEC_H
#define PCL_JOB_PROTO_JOB_SPEC_H

#include "job/proto/config.h"

enum { JOB_KEY_DIGITS = 32 };

/* The struct owns its members, except INVENTORIES. */
struct job_spec {
    struct job_options options;
    /* Random stems of the worlds' names; see struct world. */
    char name[WORLD_STEM_SIZE];
    char tag[WORLD_STEM_SIZE];
    int slot_count;
    struct inventory *inventories; /* by slot; only in the leader */
    /* Only in an agent.  The command and the directories are empty, except in
     * the first slot of each queue statement and in this launcher's own. */
    struct inventory_runs runs;
};

/* Give SPEC a new random name and tag. */
void job_spec_name(struct job_spec *spec);

/* Return the JOB_KEY_DIGITS hex digits of SPEC's tag.  The result is borrowed.
 */
const char *job_spec_key(const struct job_spec *spec);

/* Return by what factor SLOT's launcher stretches the pauses between its polls,
 * so that a host's launchers together stay idle however many they are. */
int job_spec_poll_factor(const struct job_spec *spec, int slot);

void job_spec_release(struct job_spec *spec);

#endif
