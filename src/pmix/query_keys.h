/* One key of a PMIx_Query_info, and how it is answered.  Private to src/serve.
 */
#ifndef PCL_PMIX_QUERY_KEYS_H
#define PCL_PMIX_QUERY_KEYS_H

#include "pmix/infolist.h"

/* It owns its members. */
struct question {
    char *key;
    pmix_proc_t proc; /* as far as the qualifiers say; else empty and invalid */
    char *pset;       /* likewise, or NULL */
    char *host;       /* likewise */
    struct buf fetched; /* the other slots' answers, joined */
};

void question_release(struct question *question);

/* Any thread. */
bool question_key_is_known(const char *key);

/* Ask the slots that know.  Returns how often CALLBACK will be called, later;
 * it is to append each answer to those fetched. */
int question_fetch(const struct question *question, rpc_reply_f callback,
                   void *arg);

/* Then add the answer to KEYS.  Returns whether there is one. */
bool question_answer(const struct question *question, struct keys *keys);

#endif
