#include "pmi/pmi_kvs.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "pmi/pmi_wire.h"

struct kvs {
    void *pairs; /* a tsearch() tree of "key\0value" strings */
    struct buf unshared;
};

static int key_compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

struct kvs *kvs_create(void)
{
    return xcalloc(1, sizeof(struct kvs));
}

void kvs_destroy(struct kvs *kvs)
{
    if (kvs) {
        tdestroy(kvs->pairs, free);
        buf_release(&kvs->unshared);
        free(kvs);
    }
}

void kvs_set(struct kvs *kvs, const char *key, const char *value)
{
    char *pair = xasprintf("%s%c%s", key, '\0', value);
    char **node = xcheck(tsearch(pair, &kvs->pairs, key_compare));

    if (*node != pair) {
        free(*node);
        *node = pair;
    }
}

void kvs_put(struct kvs *kvs, const char *key, const char *value)
{
    kvs_set(kvs, key, value);
    buf_pack_string(&kvs->unshared, key);
    buf_pack_string(&kvs->unshared, value);
}

const char *kvs_get(const struct kvs *kvs, const char *key)
{
    char *const *node = tfind(key, &kvs->pairs, key_compare);

    return node ? *node + strlen(key) + 1 : NULL;
}

struct buf kvs_take_unshared(struct kvs *kvs, bool share_with_all)
{
    struct buf unshared = {0};

    buf_append(&unshared, kvs->unshared.data, kvs->unshared.length);
    if (share_with_all)
        buf_release(&kvs->unshared);
    return unshared;
}

int kvs_merge(struct kvs *kvs, const char *unshared, size_t length)
{
    struct reader reader = reader_of(unshared, length);

    while (reader.left > 0) {
        const char *key = reader_string(&reader, PMI_KEY_MAX);
        const char *value = reader_string(&reader, PMI_STORED_MAX);

        if (reader.failed)
            return -1;
        kvs_set(kvs, key, value);
    }
    return 0;
}
