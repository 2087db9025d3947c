/* PMI's key-value space.  A slot sees its own puts at once, and the other
 * slots' after the next barrier. */
#ifndef PCL_PMI_PMI_KVS_H
#define PCL_PMI_PMI_KVS_H

#include <stddef.h>

#include "base/buf.h"

struct kvs;

struct kvs *kvs_create(void);
void kvs_destroy(struct kvs *kvs);

/* Set KEY here alone, or here and in what the next barrier shares. */
void kvs_set(struct kvs *kvs, const char *key, const char *value);
void kvs_put(struct kvs *kvs, const char *key, const char *value);

/* NULL if there is no such key.  Valid until it is set again. */
const char *kvs_get(const struct kvs *kvs, const char *key);

/* The puts that have not yet been shared WITH_ALL.  The caller releases them.
 */
struct buf kvs_take_unshared(struct kvs *kvs, bool with_all);

/* Apply any number of slots' news, joined.  -1 if it is malformed. */
int kvs_merge(struct kvs *kvs, const char *unshared, size_t length);

#endif
