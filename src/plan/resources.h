/* The CPUs, GPUs and network interfaces that one slot may use, and the user's
 * variables that affect their assignment.  Each slot sends these to slot 0,
 * which computes the ranks' bindings. */
#ifndef PCL_PLAN_RESOURCES_H
#define PCL_PLAN_RESOURCES_H

#include <stdbool.h>

#include "base/bitset.h"
#include "base/strv.h"
#include "host/gpus.h"

enum cpu_ownership {
    CPU_OWNERSHIP_NONE,    /* no batch system reserves these CPUs */
    CPU_OWNERSHIP_GRANTED, /* a batch system granted a number of CPUs */
    CPU_OWNERSHIP_ASSUMED, /* --topology: the job has the whole machine */
};

/* The struct owns its members. */
struct resources {
    hwloc_bitmap_t mask; /* the slot's affinity mask */
    enum cpu_ownership cpu_ownership;
    /* The number of CPUs that the batch system offers on the host, or 0. */
    int offered_cpus;
    struct gpus gpus;
    /* The user's CUDA_VISIBLE_DEVICES, or a similar variable, names GPUs that
     * are not the slot's. */
    bool has_foreign_gpu_list;
    struct strv interfaces; /* for TCP */
    struct strv user_env;   /* NAME=VALUE; see resources_select_user_env() */
};

void resources_release(struct resources *resources);

/* Copy to USER_ENV those of VARIABLES that affect placement. */
void resources_select_user_env(struct strv *user_env,
                               const struct strv *variables);

void resources_pack(const struct resources *resources, struct buf *out);

/* Unpack into zeroed RESOURCES, which the caller releases even if READER
 * fails. */
void resources_unpack(struct resources *resources, struct reader *reader);

#endif
