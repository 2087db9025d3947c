/* What one slot has of its host, and what its user has settled already. */
#ifndef PCL_PLAN_RESOURCES_H
#define PCL_PLAN_RESOURCES_H

#include <stdbool.h>

#include "base/bitset.h"
#include "base/strv.h"
#include "host/gpus.h"

enum tenure {
    TENURE_NONE,     /* no batch system keeps others off these CPUs */
    TENURE_GRANTED,  /* one has granted a number of them */
    TENURE_SUPPOSED, /* --topology: the job has the whole machine */
};

/* It owns its members. */
struct holdings {
    hwloc_bitmap_t mask; /* the CPUs that it may run on */
    enum tenure tenure;
    int offered_cpus; /* by the batch system on this host in all, or 0 */
    struct gpus gpus;
    bool has_own_gpu_list;  /* in a variable, naming GPUs that are not these */
    struct strv interfaces; /* for TCP */
    struct strv presets;    /* NAME=VALUE; see holdings_select_presets() */
};

void holdings_release(struct holdings *holdings);

/* Set in PRESETS those of VARIABLES that have a bearing on placement. */
void holdings_select_presets(struct strv *presets,
                             const struct strv *variables);

void holdings_pack(const struct holdings *holdings, struct buf *out);

/* Fills in zeroed HOLDINGS, to be released, even if READER fails. */
void holdings_unpack(struct holdings *holdings, struct reader *reader);

#endif
