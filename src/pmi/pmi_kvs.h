/* The PMI key-value store of one world (MPI_COMM_WORLD).  Each slot's launcher
 * has its own copy.  Its ranks see puts made in the same slot at once, and
 * other slots' puts after the next barrier. */
#ifndef PCL_PMI_PMI_KVS_H
#define PCL_PMI_PMI_KVS_H

#include <stddef.h>

#include "base/buf.h"

struct kvs;

struct kvs *kvs_create(void);
void kvs_destroy(struct kvs *kvs);

/* Set KEY in this slot only. */
void kvs_set(struct kvs *kvs, const char *key, const char *value);

/* Set KEY in this slot, and queue it for the next barrier to share. */
void kvs_put(struct kvs *kvs, const char *key, const char *value);

/* Return the value of KEY, or NULL if it has none.  The value is valid until
 * KEY is set again. */
const char *kvs_get(const struct kvs *kvs, const char *key);

/* Return a packed copy of the queued puts, which the caller releases.  If
 * SHARE_WITH_ALL is set, the copy will reach every slot, so empty the queue. */
struct buf kvs_take_unshared(struct kvs *kvs, bool share_with_all);

/* Apply the puts in UNSHARED, the concatenated results of kvs_take_unshared()
 * in any number of slots.  Return 0, or -1 if they are malformed. */
int kvs_merge(struct kvs *kvs, const char *unshared, size_t length);

#endif
