/* What one slot has of its host, and what its user has settled already. */
#ifndef PCL_PLAN_RESOURCES_H
#define PCL_PLAN_RESOURCES_H

#include <stdbool.h>

#include "base/bitset.h"
#include "base/strv.h"
#include "host/gpus.h"

enum cpu_ownership {
    CPU_OWNERSHIP_NONE,    /* no batch system keeps others off these CPUs */
    CPU_OWNERSHIP_GRANTED, /* one has granted a number of them */
    CPU_OWNERSHIP_ASSUMED, /* --topology: the job has the whole machine */
};

/* It owns its members. */
struct resources {
    hwloc_bitmap_t mask; /* the CPUs that it may run on */
    enum cpu_ownership cpu_ownership;
    int offered_cpus; /* by the batch system on this host in all, or 0 */
    struct gpus gpus;
    bool has_own_gpu_list;  /* in a variable, naming GPUs that are not these */
    struct strv interfaces; /* for TCP */
    struct strv user_env;   /* NAME=VALUE; see resources_select_user_env() */
};

void resources_release(struct resources *resources);

/* Set in USER_ENV those of VARIABLES that have a bearing on placement. */
void resources_select_user_env(struct strv *user_env,
                               const struct strv *variables);

void resources_pack(const struct resources *resources, struct buf *out);

/* Fills in zeroed RESOURCES, to be released, even if READER fails. */
void resources_unpack(struct resources *resources, struct reader *reader);

#endif
