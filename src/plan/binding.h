/* Where one rank runs, and the variables that hold it there. */
#ifndef PCL_PLAN_BINDING_H
#define PCL_PLAN_BINDING_H

#include <stdbool.h>

#include "base/bitset.h"
#include "base/strv.h"

/* It owns its members. */
struct place {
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

struct place *place_create(hwloc_const_bitmap_t mask, int threads);
void place_destroy(struct place *place);

/* As in "0-3,8", and empty unless it is bound.  The caller frees it. */
char *place_cpus_text(const struct place *place);

void place_set(struct place *place, const char *name, const char *value,
               const char *reason);

/* Likewise, unless NAME is among PRESETS. */
void place_default(struct place *place, const struct strv *presets,
                   const char *name, const char *value, const char *reason);

void place_pack(const struct place *place, struct buf *out);

/* The caller destroys the result, and must not use it if READER has failed. */
struct place *place_unpack(struct reader *reader);

#endif
