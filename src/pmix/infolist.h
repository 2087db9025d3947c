/* A builder for arrays of PMIx keys and values.  It copies the values, and
 * remembers a failure so that the caller need only check infolist_finish().
 * Only src/pmix uses this header. */
#ifndef PCL_PMIX_INFOLIST_H
#define PCL_PMIX_INFOLIST_H

#include <pmix.h>
#include <pmix_server.h>

#include "world/world_table.h"

struct infolist {
    void *list;
    pmix_status_t status;
};

struct infolist infolist_start(void);

void infolist_add(struct infolist *infolist, const char *key, const void *value,
                  pmix_data_type_t type);
void infolist_add_string(struct infolist *infolist, const char *key,
                         const char *value);
void infolist_add_bool(struct infolist *infolist, const char *key, bool value);
void infolist_add_u16(struct infolist *infolist, const char *key, int value);
void infolist_add_u32(struct infolist *infolist, const char *key, int value);
void infolist_add_rank(struct infolist *infolist, const char *key, int value);

/* Add the rest of READER, which has attributes from item_pack(). */
void infolist_add_packed(struct infolist *infolist, struct reader *reader);

/* Add LIST as one comma-separated string, and release LIST. */
void infolist_add_joined(struct infolist *infolist, const char *key,
                         struct strv *list);

/* Convert INFOLIST to ARRAY, and release INFOLIST.  On success, the caller
 * destructs ARRAY. */
pmix_status_t infolist_finish(struct infolist *infolist,
                              pmix_data_array_t *array);

/* Finish INNER, and add it to INFOLIST as one array. */
void infolist_nest(struct infolist *infolist, const char *key,
                   struct infolist *inner);

/* nspace_binding.c */

/* Return whether KEY is one of the per-rank keys in pmix_condor_launch.h. */
bool is_binding_key(const char *key);

/* Add the value of KEY for RANK, whose binding is BINDING.  KEY must satisfy
 * is_binding_key(). */
void nspace_add_binding_key(struct infolist *infolist, const char *key,
                            const struct plan *plan, int rank,
                            const struct rank_binding *binding);

/* Add the keys that describe where RANK runs, which only the rank's own PMIx
 * server registers: host, CPUs, GPUs, NICs, locality and device distances. */
void nspace_add_binding(struct infolist *infolist, const struct world *world,
                        int rank, hwloc_topology_t topology);

#endif
