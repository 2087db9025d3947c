#include "pmix/key_cache.h"

#include <dlfcn.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "pmix/release.h"

/* The function has two parameters before release 5.0.2, and three since.  The
 * spare ones pass on whatever a later release may add. */
typedef void *lookup_f(uint32_t id, const char *key, void *index, void *spare1,
                       void *spare2, void *spare3);

/* The definition is weak, so that it yields to a static library's. */
__attribute__((weak)) lookup_f pmix_hash_lookup_key;

struct cached_key {
    const char *key;
    void *entry; /* OpenPMIx's, which lasts until the library is finalized */
};

/* These are global because the function has no argument for them. */
static _Atomic(lookup_f *) next_lookup;
static atomic_bool is_enabled;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *cached_keys; /* a tsearch() tree */

void key_cache_enable(void)
{
    is_enabled =
        release_uses_hash_store() && release_of_server() < RELEASE(7, 0, 0);
}

static int keys_compare(const void *left, const void *right)
{
    const struct cached_key *a = left;
    const struct cached_key *b = right;

    return strcmp(a->key, b->key);
}

static void *key_cache_find(const char *key)
{
    pthread_mutex_lock(&lock);
    struct cached_key *const *node =
        tfind(&(struct cached_key){.key = key}, &cached_keys, keys_compare);
    void *entry = node ? (*node)->entry : NULL;

    pthread_mutex_unlock(&lock);
    return entry;
}

static void key_cache_add(const char *key, void *entry)
{
    size_t size = strlen(key) + 1;
    struct cached_key *cached = xcalloc(1, sizeof(*cached) + size);

    *cached = (struct cached_key){memcpy(cached + 1, key, size), entry};
    pthread_mutex_lock(&lock);
    struct cached_key *const *node =
        xcheck(tsearch(cached, &cached_keys, keys_compare));

    if (*node != cached)
        free(cached);
    pthread_mutex_unlock(&lock);
}

/* Replaces OpenPMIx's function, which looks up KEY if ID is UINT32_MAX. */
void *pmix_hash_lookup_key(uint32_t id, const char *key, void *index,
                           void *spare1, void *spare2, void *spare3)
{
    bool may_cache = is_enabled && id == UINT32_MAX && key;
    void *entry = may_cache ? key_cache_find(key) : NULL;

    if (entry)
        return entry;
    if (!next_lookup)
        next_lookup = __extension__(lookup_f *) dlsym(RTLD_NEXT, __func__);
    entry = next_lookup(id, key, index, spare1, spare2, spare3);
    if (may_cache && entry)
        key_cache_add(key, entry);
    return entry;
}
