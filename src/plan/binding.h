/* Where one rank runs, and the variables that hold it there. */
#ifndef PCL_PLAN_BINDING_H
#define PCL_PLAN_BINDING_H

#include <stdbool.h>

#include "base/bitset.h"
#include "base/strv.h"

/* It owns its members. */
struct rank_binding {
    hwloc_bitmap_t cpus; /* the system's numbers; its slot's, unless bound */
    bool is_bound;
    int threads;
    int package_rank; /* among its host's, or -1 unless bound in one package */
    struct strv gpus; /* the ids of its own */
    struct strv nics; /* the nearest ports, the one that it should use first */
    struct strv variables; /* NAME=VALUE */
    struct strv reasons;   /* one for each variable */

    /* These are not packed. */
    int first_gpu; /* in its slot's list, where its others follow */
    const char *cpus_reason;
    const char *gpus_reason; /* or NULL */
    const char *nics_reason; /* or NULL */
};

struct rank_binding *rank_binding_create(hwloc_const_bitmap_t mask,
                                         int threads);
void rank_binding_destroy(struct rank_binding *binding);

/* As in "0-3,8", and empty unless it is bound.  The caller frees it. */
char *rank_binding_cpus_text(const struct rank_binding *binding);

void rank_binding_set(struct rank_binding *binding, const char *name,
                      const char *value, const char *reason);

/* Likewise, unless NAME is among USER_ENV. */
void rank_binding_default(struct rank_binding *binding,
                          const struct strv *user_env, const char *name,
                          const char *value, const char *reason);

void rank_binding_pack(const struct rank_binding *binding, struct buf *out);

/* The caller destroys the result, and must not use it if READER has failed. */
struct rank_binding *rank_binding_unpack(struct reader *reader);

#endif
