/* What the files of the PMIx server share.
 *
 * Functions named upcall_ run on the library's thread.  They copy their
 * arguments and post them to the loop, and touch nothing else.  Each upcall
 * that they accept is completed exactly once, or dropped by server_close()
 * when no rank is left to hear the answer. */
#ifndef PCL_SERVE_UPCALL_H
#define PCL_SERVE_UPCALL_H

#include <pmix_server.h>

#include "base/mailbox.h"
#include "exchange/fetch.h"
#include "serve/server.h"

struct server {
    struct server_config config;
    struct mailbox *mailbox;
    struct fetches *fetches;
    struct world **worlds;
    size_t world_count;
    bool is_closed;
    TAILQ_HEAD(, lookup) lookups;
};

/* server.c */

/* The server, for the upcalls: PMIx passes them no argument of ours.  On the
 * library's thread, only its mailbox may be used. */
struct server *server_get(void);

/* The world of that name, or NULL. */
struct world *server_find_world(const struct server *server, const char *name);

/* Complete a fence or a fetch with a copy of DATA. */
void server_deliver(pmix_modex_cbfunc_t callback, void *arg,
                    pmix_status_t status, const char *data, size_t length);

/* What one server asks another about a rank: its place, packed, or else its
 * data, for which to wait TIMEOUT seconds or, with 0, as long as it may come.
 */
struct subject {
    bool wants_place;
    int timeout;
};

void server_fetch(const struct world *world, int rank, struct subject subject,
                  fetch_f callback, void *arg);

void proc_load(pmix_proc_t *proc, const struct world *world, int rank);

/* A PMIX_TIMEOUT's seconds, or 0. */
int info_to_seconds(const pmix_info_t *info);

/* keys.c */

pmix_status_t keys_register(const struct world *world,
                            const struct server_config *config);

/* upcall_client.c */

pmix_status_t upcall_connected(const pmix_proc_t *proc, void *world,
                               pmix_op_cbfunc_t callback, void *arg);
pmix_status_t upcall_finalized(const pmix_proc_t *proc, void *world,
                               pmix_op_cbfunc_t callback, void *arg);
pmix_status_t upcall_abort(const pmix_proc_t *proc, void *world, int code,
                           const char text[], pmix_proc_t victims[],
                           size_t victim_count, pmix_op_cbfunc_t callback,
                           void *arg);

/* upcall_fence.c */

pmix_status_t upcall_fence(const pmix_proc_t procs[], size_t proc_count,
                           const pmix_info_t info[], size_t info_count,
                           char *data, size_t length,
                           pmix_modex_cbfunc_t callback, void *arg);

/* upcall_modex.c */

pmix_status_t upcall_direct_modex(const pmix_proc_t *proc,
                                  const pmix_info_t info[], size_t info_count,
                                  pmix_modex_cbfunc_t callback, void *arg);

/* upcall_query.c */

pmix_status_t upcall_query(pmix_proc_t *asker, pmix_query_t *queries,
                           size_t count, pmix_info_cbfunc_t callback,
                           void *arg);

/* lookup.c: the other end of a direct modex */

void lookup_serve(struct server *server, struct fetch_ticket ticket,
                  const struct world *world, int rank, int timeout);

void lookups_destroy(struct server *server);

#endif
