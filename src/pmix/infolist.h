/* A list of PMIx keys and values that remembers its first failure.  Values are
 * copied.  Private to src/serve. */
#ifndef PCL_PMIX_INFOLIST_H
#define PCL_PMIX_INFOLIST_H

#include <pmix.h>
#include <pmix_server.h>

#include "world/world_table.h"

struct keys {
    void *list;
    pmix_status_t status;
};

struct keys keys_start(void);

void keys_add(struct keys *keys, const char *key, const void *value,
              pmix_data_type_t type);
void keys_add_string(struct keys *keys, const char *key, const char *value);
void keys_add_bool(struct keys *keys, const char *key, bool value);
void keys_add_u16(struct keys *keys, const char *key, int value);
void keys_add_u32(struct keys *keys, const char *key, int value);
void keys_add_rank(struct keys *keys, const char *key, int value);

/* As one string with commas.  Releases LIST. */
void keys_take_list(struct keys *keys, const char *key, struct strv *list);

/* Turn KEYS into ARRAY, which the caller destructs if this succeeds. */
pmix_status_t keys_finish(struct keys *keys, pmix_data_array_t *array);

/* Finish INNER, and add it to KEYS as one array. */
void keys_nest(struct keys *keys, const char *key, struct keys *inner);

/* keys_place.c */

/* Is KEY one that the installed header defines for a rank? */
bool is_binding_key(const char *key);

/* Add such a KEY of RANK, which has BINDING. */
void keys_add_binding_key(struct keys *keys, const char *key,
                          const struct plan *plan, int rank,
                          const struct rank_binding *binding);

/* Add all that a rank's own island is told of where it runs. */
void keys_add_binding(struct keys *keys, const struct world *world, int rank,
                      hwloc_topology_t topology);

#endif
