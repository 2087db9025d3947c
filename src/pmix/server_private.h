/* What the files of the PMIx server share.
 *
 * Functions named upcall_ run on the library's thread.  They copy their
 * arguments and post them to the loop, and touch nothing else.  Each upcall
 * that they accept is completed exactly once, or dropped by server_close()
 * when no rank is left to hear the answer. */
#ifndef PCL_PMIX_SERVER_PRIVATE_H
#define PCL_PMIX_SERVER_PRIVATE_H

#include "base/mailbox.h"
#include "pmix/infolist.h"
#include "pmix/server.h"
#include "world/collective.h"

struct server {
    struct world_table *world_table;
    hwloc_topology_t topology; /* the library's */
    enum key_scope key_scope;
    struct mailbox *mailbox;
    int group_serial;
    bool is_closed;
    TAILQ_HEAD(, dmodex_request) dmodex_requests;
};

/* server.c */

/* The server, for the upcalls: PMIx passes them no argument of ours.  On the
 * library's thread, only its mailbox may be used. */
struct server *server_get(void);

/* Have the loop run CALLBACK.  Any thread. */
void server_post(mailbox_f callback, void *arg);

/* The world of PROC, or NULL unless that is one rank which exists. */
struct world *server_world_of(const pmix_proc_t *proc);

/* Add PROCS to PROC_SET.  -1 if one does not exist. */
int server_resolve(struct proc_set *proc_set, const pmix_proc_t *procs,
                   size_t count);

/* Ask the server of RANK for its RPC_BINDING, or for its RPC_DMODEX, for
 * which to wait TIMEOUT seconds or, with 0, as long as it may come. */
void server_call(const struct world *world, int rank, enum rpc_topic topic,
                 int timeout, rpc_reply_f callback, void *arg);

void proc_load(pmix_proc_t *proc, const struct world *world, int rank);

/* The caller frees the copy.  Any thread. */
pmix_proc_t *procs_copy(const pmix_proc_t *procs, size_t count);

/* answer.c: completions, from the loop */

/* Run CALLBACK on the library's thread, unless the server is closed: then
 * return false. */
bool reply_threadshift(pmix_op_cbfunc_t callback, void *arg);

void reply_status(pmix_op_cbfunc_t callback, void *arg, pmix_status_t status);

/* Finishes INFOLIST, which may be NULL. */
void reply_infolist(pmix_info_cbfunc_t callback, void *arg,
                    pmix_status_t status, struct infolist *infolist);

/* With a copy of DATA. */
void reply_data(pmix_modex_cbfunc_t callback, void *arg, pmix_status_t status,
                const char *data, size_t length);

/* keys.c */

pmix_status_t nspace_register(const struct server *server,
                              const struct world *world, const char *directory);

/* lookup.c: the other end of a direct modex */

void dmodex_serve(struct server *server, struct rpc_id id,
                  const struct world *world, int rank, int timeout);

/* Answer those that are about WORLD, which is going. */
void dmodex_requests_end(const struct server *server,
                         const struct world *world);

void dmodex_requests_destroy(struct server *server);

/* Each upcall_*.c puts its own in the TABLE. */

void upcalls_add_client(pmix_server_module_t *table);
void upcalls_add_control(pmix_server_module_t *table);
void upcalls_add_unsupported(pmix_server_module_t *table);
void upcalls_add_event(pmix_server_module_t *table);
void upcalls_add_fence(pmix_server_module_t *table);
void upcalls_add_group(pmix_server_module_t *table);
void upcalls_add_log(pmix_server_module_t *table);
void upcalls_add_dmodex(pmix_server_module_t *table);
void upcalls_add_publish(pmix_server_module_t *table);
void upcalls_add_query(pmix_server_module_t *table);
void upcalls_add_spawn(pmix_server_module_t *table);

/* upcall_declined.c.  Any thread. */

/* Have WHAT named under --verbose.  Returns PMIX_ERR_NOT_SUPPORTED. */
pmix_status_t unsupported_call(const char *what);

/* Likewise for INFO, which CALL does not know, unless the library added it.
 * Returns -1 if it is required, and otherwise 0. */
int unsupported_info(const char *call, const pmix_info_t *info);

/* upcall_fence.c */

pmix_status_t fence_result_to_status(enum fence_result result);

/* For a call that the library goes on timing while we have it.  If it ran out
 * first, the library would answer twice, or crash. */
double timeout_ahead_of_library(double seconds);

#endif
