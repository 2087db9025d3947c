/* Forwards the ranks' stdout and stderr from this slot's pipes to the sink that
 * writes them, which is in slot 0 or, with --output local, in each slot.  The
 * sink returns credit for what it has written, so a slow reader blocks the
 * ranks instead of filling memory.
 *
 * A step of a job script has a sink of its own in the leader, which also sends
 * its standard input.  Where a function takes a STEP, 0 means the whole job. */
#ifndef PCL_JOB_AGENT_OUTPUT_H
#define PCL_JOB_AGENT_OUTPUT_H

#include <stdbool.h>

#include "exchange/rpc.h"
#include "io/output_tail.h"
#include "job/proto/world_spec.h"

struct output;

/* All pointers are borrowed, and must outlive the output. */
struct output_config {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc; /* for PMIx_Log requests */
    const struct job_spec *job;
    int rank_count; /* of the first world; it sets each stream's share of credit
                     */
    /* Called when output_is_drained() or output_is_written() may have become
     * true. */
    void (*progressed)(void *arg);
    void *arg;
    struct output_tail *tail;
};

/* Return NULL with ERROR set on failure.  A write that fails later is reported
 * to the leader. */
struct output *output_create(const struct output_config *config,
                             struct error *error);
void output_destroy(struct output *output);

/* Create the pipes of RANK in the world SPEC.  FDS receives the rank's stdin,
 * which stays -1 if it has none, its stdout and its stderr.  The caller closes
 * them, also on failure, except for the launcher's own stdin.  Return 0, or -1
 * with ERROR set.  WANTS_TERMINAL asks for a pseudo-terminal as stdout. */
int output_open_rank(struct output *output, const struct world_spec *spec,
                     int rank, bool wants_terminal, int fds[3],
                     struct error *error);

/* Handle a CREDIT or an INPUT.  Return 0, or -1 if it is malformed. */
int output_receive(const struct output *output, const struct message *message);

/* Read what the pipes hold now, and then close them.  Call this when the ranks
 * are dead. */
void output_finish(struct output *output, int step);

/* Stop waiting for credit from a sink in another slot, which is unreachable. */
void output_cut_off(struct output *output);

/* Write unfinished lines too, since no slot will send more output. */
void output_flush(struct output *output);

/* From now on, drop the output if its reader stalls for some seconds. */
void output_set_deadline(struct output *output);

/* Print one of the launcher's messages, through the sink if it is here.
 * OUTPUT may be NULL. */
void output_log_msg(struct output *output, const char *text);

/* Write whole lines to stdout.  Only for slot 0. */
void output_print(struct output *output, const char *text);

/* Return whether all of this slot's pipes have been read to their end. */
bool output_is_drained(const struct output *output, int step);

/* Return whether all output that has reached this slot has been written. */
bool output_is_written(const struct output *output);

#endif
