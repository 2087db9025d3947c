/* Computes the result for one key of a PMIx_Query_info call, in two steps:
 * request any data that other slots hold, then build the result.  Only src/pmix
 * uses this header. */
#ifndef PCL_PMIX_QUERY_KEYS_H
#define PCL_PMIX_QUERY_KEYS_H

#include "pmix/infolist.h"

/* One key and its qualifiers.  The struct owns its members. */
struct query_item {
    char *key;
    /* From the qualifiers.  Without them, the namespace is empty and the rank
     * is PMIX_RANK_INVALID. */
    pmix_proc_t proc;
    char *pset;         /* from PMIX_PSET_NAME, or NULL */
    char *host;         /* from PMIX_HOSTNAME, or NULL */
    struct buf replies; /* the slots' RPC replies, concatenated */
};

void query_item_release(struct query_item *item);

/* Return whether KEY is supported.  Any thread may call this. */
bool query_item_key_is_known(const char *key);

/* Send the RPCs that ITEM needs, and return their number.  CALLBACK is called
 * later, once for each, and must append the reply to ITEM's replies. */
int query_item_send_rpcs(const struct query_item *item, rpc_reply_f callback,
                         void *arg);

/* Add ITEM's result to INFOLIST, once all replies have arrived.  Return false
 * if there is no result. */
bool query_item_add_result(const struct query_item *item,
                           struct infolist *infolist);

#endif
