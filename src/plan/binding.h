/* One rank's CPUs, GPUs and NICs, and the environment variables that make the
 * rank use them.  Slot 0 computes the bindings (see placement.h) and sends them
 * to the slots that need them. */
#ifndef PCL_PLAN_BINDING_H
#define PCL_PLAN_BINDING_H

#include <stdbool.h>

#include "base/bitset.h"
#include "base/strv.h"

/* The struct owns its members. */
struct rank_binding {
    /* OS CPU numbers.  An unbound rank has its slot's whole affinity mask. */
    hwloc_bitmap_t cpus;
    bool is_bound;
    int threads;
    /* The rank's index among the ranks bound to the same package of its host,
     * or -1 unless the rank is bound within one package. */
    int package_rank;
    struct strv gpus;      /* the ids of the GPUs assigned to the rank */
    struct strv nics;      /* the nearest NICs, the preferred one first */
    struct strv variables; /* NAME=VALUE */
    struct strv reasons;   /* why each variable is set */

    /* The remaining fields are not packed.  The reasons are string constants,
     * for --dry-run and --report. */
    int first_gpu; /* index in the slot's GPUs; the rank's others follow */
    const char *cpus_reason;
    const char *gpus_reason; /* or NULL */
    const char *nics_reason; /* or NULL */
};

/* Return an unbound binding with a copy of MASK.  The caller destroys it. */
struct rank_binding *rank_binding_create(hwloc_const_bitmap_t mask,
                                         int threads);
void rank_binding_destroy(struct rank_binding *binding);

/* Return the CPUs as a list such as "0-3,8", or an empty string if the rank is
 * not bound.  The caller frees the result. */
char *rank_binding_cpus_text(const struct rank_binding *binding);

/* Add the variable NAME=VALUE to the rank's environment, and record REASON. */
void rank_binding_set(struct rank_binding *binding, const char *name,
                      const char *value, const char *reason);

/* Call rank_binding_set(), unless the user has set NAME in USER_ENV. */
void rank_binding_default(struct rank_binding *binding,
                          const struct strv *user_env, const char *name,
                          const char *value, const char *reason);

void rank_binding_pack(const struct rank_binding *binding, struct buf *out);

/* Unpack a binding.  The caller destroys the result, and must not use it if
 * READER has failed. */
struct rank_binding *rank_binding_unpack(struct reader *reader);

#endif
