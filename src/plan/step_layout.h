/* What a step's command line says about where its ranks go, beyond the counts
 * in struct rank_request and each program's ranks and hosts. */
#ifndef PCL_PLAN_STEP_LAYOUT_H
#define PCL_PLAN_STEP_LAYOUT_H

#include "base/strv.h"

enum distribution {
    DISTRIBUTE_PACK,   /* fill one slot before the next */
    DISTRIBUTE_SPREAD, /* balance the slots; a slot's ranks are consecutive */
    DISTRIBUTE_CYCLIC, /* balance the slots, and deal the ranks in turn */
};

/* A count is 0 if it was not given.  The struct owns its members. */
struct step_layout {
    enum distribution distribution;
    int ranks_per_turn; /* number the ranks in turns of this many per slot */
    int slot_count;     /* the fewest slots */
    int slot_count_max;
    int first_slot; /* the slots before it are not used */
    int ranks_per_package;
    int ranks_per_numa;
    int gpus_per_rank;
    int gpus_per_slot;
    int gpu_count; /* in all */
    /* The ranks of a slot divide all of its CPUs. */
    bool divides_slots;
    /* Once every slot has its ranks per slot, start again at the first. */
    bool wraps;
    /* Each host that a program names must get a rank. */
    bool needs_every_host;
    /* The step holds no CPUs or GPUs, and waits for none. */
    bool overlaps;
    struct strv excluded_hosts;
};

#endif
