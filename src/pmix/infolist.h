/* A list of PMIx keys and values that remembers its first failure.  Values are
 * copied.  Private to src/serve. */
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

/* As one string with commas.  Releases LIST. */
void infolist_add_joined(struct infolist *infolist, const char *key,
                         struct strv *list);

/* Turn INFOLIST into ARRAY, which the caller destructs if this succeeds. */
pmix_status_t infolist_finish(struct infolist *infolist,
                              pmix_data_array_t *array);

/* Finish INNER, and add it to INFOLIST as one array. */
void infolist_nest(struct infolist *infolist, const char *key,
                   struct infolist *inner);

/* keys_place.c */

/* Is KEY one that the installed header defines for a rank? */
bool is_binding_key(const char *key);

/* Add such a KEY of RANK, which has BINDING. */
void nspace_add_binding_key(struct infolist *infolist, const char *key,
                            const struct plan *plan, int rank,
                            const struct rank_binding *binding);

/* Add all that a rank's own island is told of where it runs. */
void nspace_add_binding(struct infolist *infolist, const struct world *world,
                        int rank, hwloc_topology_t topology);

#endif
