/* What the files of the PMI server share. */
#ifndef PCL_PMI_PMI_PRIVATE_H
#define PCL_PMI_PMI_PRIVATE_H

#include "pmi/pmi.h"
#include "pmi/pmi_kvs.h"
#include "pmi/pmi_spawn.h"
#include "pmi/pmi_wire.h"

/* One rank's socket. */
struct pmi_conn {
    struct pmi *pmi;
    int rank;
    int fd; /* -1 unless open */
    struct event *readable;
    struct buf input;
    struct pmi_spawn *spawn; /* while its lines come in */
};

struct pmi {
    struct world_table *world_table;
    struct world *world;
    const struct plan_slot *slot;
    struct kvs *kvs;
    struct pmi_conn *conns; /* by rank within the slot */
    TAILQ_HEAD(, barrier) barriers;
};

/* pmi.c */

void pmi_conn_reply(struct pmi_conn *conn, const char *format, ...)
    PRINTF_LIKE(2, 3);

/* HOW completes "rank 5 ...". */
void pmi_conn_fail(struct pmi_conn *conn, const char *how, const char *hint);

/* pmi_barrier.c */

void pmi_conn_enter_barrier(struct pmi_conn *conn,
                            const struct pmi_request *request);

/* Those that were waiting only for casualties go on. */
void barriers_review(const struct pmi *pmi);
void barriers_destroy(const struct pmi *pmi);

/* pmi_errand.c */

void pmi_conn_publish(struct pmi_conn *conn, const struct pmi_request *request);
void pmi_conn_unpublish(struct pmi_conn *conn,
                        const struct pmi_request *request);
void pmi_conn_look_up(struct pmi_conn *conn, const struct pmi_request *request);

/* A spawn request is several blocks of lines, with one reply. */
void pmi_conn_take_spawn_line(struct pmi_conn *conn, const char *line);

#endif
