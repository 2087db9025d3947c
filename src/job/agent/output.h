/* Carries the ranks' output from this slot's pipes to the sink, which is at
 * slot 0 or, with --output local, in each slot; and the credit back. */
#ifndef PCL_JOB_AGENT_OUTPUT_H
#define PCL_JOB_AGENT_OUTPUT_H

#include <stdbool.h>

#include "exchange/rpc.h"
#include "job/proto/world_spec.h"

struct output;

/* All of it is borrowed, and must outlive the output. */
struct output_config {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc; /* for the ranks' logs */
    const struct world_spec *spec;
    /* output_is_drained() or output_is_written() may have become true. */
    void (*progressed)(void *arg);
    void *arg;
};

/* NULL with ERROR set on failure.  A write that fails later is reported to the
 * lead. */
struct output *output_create(const struct output_config *config,
                             struct error *error);
void output_destroy(struct output *output);

/* Make the pipes of WORLD's RANK.  FDS, for stdout and stderr, are the caller's
 * to close, also on failure.  0, or -1 with ERROR set. */
int output_open_rank(struct output *output, int world, int rank, int fds[2],
                     struct error *error);

/* The ranks are dead: read what their pipes hold, and no more. */
void output_finish(struct output *output);

/* The sink is out of reach: stop waiting for its credit. */
void output_cut_off(struct output *output);

/* No more will come from any slot: write unfinished lines too. */
void output_flush(struct output *output);

void output_set_deadline(struct output *output);

/* Print one of the launcher's messages, through the sink if it is here.
 * OUTPUT may be NULL. */
void output_log_msg(struct output *output, const char *text);

/* At slot 0: write whole lines to stdout. */
void output_print(struct output *output, const char *text);

/* Has all of this slot's output been passed on? */
bool output_is_drained(const struct output *output);

/* Has all that reached this slot been written? */
bool output_is_written(const struct output *output);

#endif
