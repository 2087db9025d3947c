/* One key of a PMIx_Query_info, and how it is answered.  Private to src/serve.
 */
#ifndef PCL_PMIX_QUERY_KEYS_H
#define PCL_PMIX_QUERY_KEYS_H

#include "pmix/infolist.h"

/* It owns its members. */
struct query_item {
    char *key;
    pmix_proc_t proc; /* as far as the qualifiers say; else empty and invalid */
    char *pset;       /* likewise, or NULL */
    char *host;       /* likewise */
    struct buf fetched; /* the other slots' answers, joined */
};

void query_item_release(struct query_item *item);

/* Any thread. */
bool query_item_key_is_known(const char *key);

/* Ask the slots that know.  Returns how often CALLBACK will be called, later;
 * it is to append each answer to those fetched. */
int query_item_fetch(const struct query_item *item, rpc_reply_f callback,
                     void *arg);

/* Then add the answer to INFOLIST.  Returns whether there is one. */
bool query_item_answer(const struct query_item *item,
                       struct infolist *infolist);

#endif
