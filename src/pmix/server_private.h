/* Types and functions shared by the source files of the PMIx server.  The rest
 * of the launcher uses server.h.
 *
 * An upcall is a call from OpenPMIx into the launcher.  Functions named
 * upcall_* run on OpenPMIx's thread, so they may only copy their arguments and
 * post them to the event loop.  Each accepted upcall is completed exactly once,
 * or dropped by server_close() when no rank is left to receive the reply. */
#ifndef PCL_PMIX_SERVER_PRIVATE_H
#define PCL_PMIX_SERVER_PRIVATE_H

#include <stdatomic.h>

#include "base/mailbox.h"
#include "pmix/dead_clients.h"
#include "pmix/infolist.h"
#include "pmix/server.h"
#include "world/collective.h"

/* The worlds that have been added to the server, but that OpenPMIx does not
 * know yet. */
struct registration {
    TAILQ_HEAD(, deferred_world) deferred;
    bool has_first_world;
    atomic_bool has_deferred;
    atomic_bool is_requested; /* registration_complete() has been posted */
};

/* The faults of OpenPMIx that the user is told of. */
enum warning { WARNING_GROUP_RELEASE, WARNING_FENCE_ERROR, WARNING_COUNT };

struct server {
    struct world_table *world_table;
    hwloc_topology_t topology; /* in use by OpenPMIx */
    enum key_scope key_scope;
    struct mailbox *mailbox;
    struct dead_clients *dead_clients;
    struct client_syncs *client_syncs;
    int group_serial; /* for proposing group context ids */
    bool is_closed;
    bool has_warned[WARNING_COUNT];
    struct registration *registration;
    TAILQ_HEAD(, dmodex_request) dmodex_requests;
    TAILQ_HEAD(, abort_call) aborts; /* those that have had no reply */
};

/* server.c */

/* Return the server.  Upcalls need this because OpenPMIx passes them no context
 * pointer.  On OpenPMIx's thread, only the mailbox, dead_clients and
 * registration_request() may be used. */
struct server *server_get(void);

/* Run CALLBACK on the event loop.  Any thread may call this. */
void server_post(mailbox_f callback, void *arg);

/* Write a message to the job's stderr, unless this server has already given
 * this WARNING. */
void server_warn_once(enum warning warning, const char *format, ...)
    PRINTF_LIKE(2, 3);

/* Deregister and free NSPACE, the name of a removed world that has no
 * connection. */
void server_deregister_cb(void *nspace);

/* Return the world of PROC, or NULL unless PROC names a single existing
 * rank. */
struct world *server_world_of(const pmix_proc_t *proc);

/* Add PROCS, which may include wildcards, to PROC_SET.  Return -1 if one of
 * them does not exist. */
int procs_resolve(struct proc_set *proc_set, const pmix_proc_t *procs,
                  size_t count);

/* Send an RPC about RANK to its PMIx server.  TOPIC is RPC_BINDING or
 * RPC_DMODEX.  For RPC_DMODEX, that server waits TIMEOUT seconds for the data
 * or, if TIMEOUT is 0, as long as the rank may still commit it. */
void server_call(const struct world *world, int rank, enum rpc_topic topic,
                 int timeout, rpc_reply_f callback, void *arg);

void proc_load(pmix_proc_t *proc, const struct world *world, int rank);

/* Return a copy of PROCS, which the caller frees.  Any thread may call this. */
pmix_proc_t *procs_copy(const pmix_proc_t *procs, size_t count);

/* Passing this callback makes OpenPMIx queue a call, rather than wait for it.
 */
void ignore_completion_cb(pmix_status_t status, void *arg);

/* registration.c */

/* Register WORLD and its clients, now or when they are needed.  Return as
 * nspace_register() does. */
pmix_status_t registration_add(struct registration *registration,
                               const struct world *world,
                               const char *directory);

/* If WORLD is still deferred, forget it and return true. */
bool registration_cancel(struct registration *registration,
                         const struct world *world);

/* Register every deferred world. */
void registration_complete(struct registration *registration);

/* Return true if no world is deferred.  Otherwise, have the event loop register
 * them soon.  Any thread may call this. */
bool registration_request(struct registration *registration);

/* Forget every deferred world. */
void registration_release(struct registration *registration);

/* client_sync.c */

/* Serve RPC_ISLAND_SYNC, whose request is a world's number, a rank, and
 * whether to wait until server_has_read_rank(). */
struct client_syncs *client_syncs_create(struct server *server);

/* Reply to the requests that still wait. */
void client_syncs_destroy(struct client_syncs *syncs);

/* reply.c: complete upcalls.  Call these from the event loop. */

/* Run CALLBACK on OpenPMIx's thread, after the events that are now active. */
void openpmix_threadshift(pmix_op_cbfunc_t callback, void *arg);

/* Do the same, but if the server is closed, return false instead. */
bool reply_threadshift(pmix_op_cbfunc_t callback, void *arg);

void reply_status(pmix_op_cbfunc_t callback, void *arg, pmix_status_t status);

/* Complete an upcall with INFOLIST, which may be NULL and is released. */
void reply_infolist(pmix_info_cbfunc_t callback, void *arg,
                    pmix_status_t status, struct infolist *infolist);

/* Complete a fence or direct modex upcall with a copy of DATA. */
void reply_data(pmix_modex_cbfunc_t callback, void *arg, pmix_status_t status,
                const char *data, size_t length);

/* nspace.c */

/* Register WORLD's keys with OpenPMIx.  Return PMIX_OPERATION_SUCCEEDED, or an
 * error status. */
pmix_status_t nspace_register(const struct server *server,
                              const struct world *world, const char *directory);

/* dmodex_server.c: the serving side of direct modex */

/* Reply to the RPC with this ID when RANK's data is available.  TIMEOUT is as
 * for server_call(). */
void dmodex_serve(struct server *server, struct rpc_id id,
                  const struct world *world, int rank, int timeout);

/* Fail the pending requests for ranks of WORLD, which is being removed. */
void dmodex_requests_end(const struct server *server,
                         const struct world *world);

void dmodex_requests_destroy(struct server *server);

/* Each upcall_*.c file adds its upcalls to TABLE. */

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

/* upcall_unsupported.c.  Any thread may call these. */

/* With --verbose, log that WHAT is unsupported.  Return
 * PMIX_ERR_NOT_SUPPORTED. */
pmix_status_t unsupported_call(const char *what);

/* With --verbose, log that the PMIx function CALL does not support the
 * attribute INFO.  Return -1 if INFO is required, and otherwise 0.  Attributes
 * that OpenPMIx itself adds are ignored. */
int unsupported_info(const char *call, const pmix_info_t *info);

/* upcall_client.c */

/* Complete the aborts of NSPACE, whose ranks have ended, so that OpenPMIx can
 * free those clients.  If NSPACE is NULL, drop all aborts without a reply. */
void aborts_end(struct server *server, const char *nspace);

/* upcall_fence.c */

pmix_status_t fence_result_to_status(enum fence_result result);

/* Return a timeout slightly shorter than SECONDS, for an upcall that OpenPMIx
 * also times.  If OpenPMIx's timer expired first, it would reply twice or
 * crash. */
double timeout_ahead_of_library(double seconds);

#endif
