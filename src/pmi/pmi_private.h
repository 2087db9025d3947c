/* Types and functions shared by the source files of the PMI-1 server.  The rest
 * of the launcher uses pmi.h. */
#ifndef PCL_PMI_PMI_PRIVATE_H
#define PCL_PMI_PMI_PRIVATE_H

#include "pmi/pmi.h"
#include "pmi/pmi_kvs.h"
#include "pmi/pmi_spawn.h"
#include "pmi/pmi_wire.h"

/* The connection to one rank. */
struct pmi_conn {
    struct pmi *pmi;
    int rank;
    int fd; /* -1 unless open */
    struct event *readable;
    struct buf input;
    bool has_aborted;        /* all further input is discarded */
    struct pmi_spawn *spawn; /* a partly received spawn request, or NULL */
};

struct pmi {
    struct world_table *world_table;
    struct world *world;
    const struct plan_slot *slot;
    struct kvs *kvs;
    struct pmi_conn *conns; /* by rank within the slot */
    TAILQ_HEAD(, barrier) barriers;
    pmi_put_f put_callback; /* or NULL */
    const void *put_arg;
};

/* pmi.c */

/* Send a reply, which must end in a newline.  If the socket is full, fail the
 * connection. */
void pmi_conn_reply(struct pmi_conn *conn, const char *format, ...)
    PRINTF_LIKE(2, 3);

/* Close CONN and report a protocol error.  HOW completes the sentence "rank 5
 * ..."; HINT is a fix, or empty. */
void pmi_conn_fail(struct pmi_conn *conn, const char *how, const char *hint);

/* pmi_barrier.c */

void pmi_conn_enter_barrier(struct pmi_conn *conn,
                            const struct pmi_request *request);

/* Advance the barriers that were waiting only for ranks that have failed. */
void barriers_advance(const struct pmi *pmi);
void barriers_destroy(const struct pmi *pmi);

/* pmi_services.c */

void pmi_conn_publish(struct pmi_conn *conn, const struct pmi_request *request);
void pmi_conn_unpublish(struct pmi_conn *conn,
                        const struct pmi_request *request);
void pmi_conn_lookup(struct pmi_conn *conn, const struct pmi_request *request);

/* Handle one LINE of a spawn request, which consists of several blocks of lines
 * and gets a single reply. */
void pmi_conn_handle_spawn_line(struct pmi_conn *conn, const char *line);

#endif
