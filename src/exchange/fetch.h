/* Fetches: ask one slot a question, and get one answer.  Both are opaque
 * here, and so is the answer's status. */
#ifndef PCL_EXCHANGE_FETCH_H
#define PCL_EXCHANGE_FETCH_H

#include <stddef.h>

#include "base/buf.h"
#include "mesh/mesh.h"

struct fetches;

/* Who asked; a plain value, to be passed to fetches_answer() once. */
struct fetch_ticket {
    int slot;
    int serial;
};

/* QUESTION is borrowed.  Return -1, and do not answer, if it is malformed. */
typedef int (*fetch_serve_f)(struct fetch_ticket ticket,
                             struct reader *question, void *arg);

/* Called exactly once, from the loop or from fetches_destroy().  DATA is
 * borrowed. */
typedef void (*fetch_f)(int status, const char *data, size_t length, void *arg);

/* The mesh must be sealed, and outlive the result. */
struct fetches *fetches_create(struct mesh *mesh, fetch_serve_f serve,
                               void *arg);

/* Answers what is outstanding with STATUS. */
void fetches_destroy(struct fetches *fetches, int status);

void fetches_ask(struct fetches *fetches, int slot, const struct buf *question,
                 fetch_f callback, void *arg);
void fetches_answer(struct fetches *fetches, struct fetch_ticket ticket,
                    int status, const struct buf *data);

#endif
