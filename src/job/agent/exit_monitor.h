/* Follows the ranks of one world (one MPI_COMM_WORLD) that this slot runs or
 * serves.  It classifies each exit and abort as a fault, once all that the rank
 * had sent to its PMI or PMIx server is known, and posts that to the agent's
 * state machine. */
#ifndef PCL_JOB_AGENT_EXIT_MONITOR_H
#define PCL_JOB_AGENT_EXIT_MONITOR_H

#include "job/agent/app_exec.h"
#include "job/agent/context.h"
#include "job/agent/island_link.h"
#include "pmi/pmi.h"

struct exit_monitor;

/* All pointers are borrowed, and must outlive the monitor. */
struct exit_monitor_config {
    const struct agent_context *context;
    struct world *world;
    struct island_link *island_link;
    /* These two are NULL in a slot that only serves other slots' ranks. */
    struct pmi *pmi;
    const struct app_execs *app_execs;
    bool keep_going;
};

struct exit_monitor *
exit_monitor_create(const struct exit_monitor_config *config);

/* MONITOR must have no work left on the worker's thread. */
void exit_monitor_destroy(struct exit_monitor *monitor);

/* Call this just before the ranks start. */
void exit_monitor_start(struct exit_monitor *monitor);

/* Handle the world_ops callbacks of the same names. */
void exit_monitor_note_change(struct exit_monitor *monitor, int rank);
void exit_monitor_note_abort(struct exit_monitor *monitor, int rank, int code,
                             const char *text);
void exit_monitor_note_protocol_error(struct exit_monitor *monitor, int rank,
                                      const char *how, const char *hint);

/* The exit callback for children_start(); ARG is the monitor. */
void exit_monitor_exited_cb(int rank, int wait_status, void *arg);

/* Take in what the ranks have sent so far, and post AGENT_ON_RANK_ENDING for
 * each that is in the middle of exiting. */
void exit_monitor_find_ending(struct exit_monitor *monitor);

/* Return whether a fault has been posted for every rank that was reaped. */
bool exit_monitor_is_idle(const struct exit_monitor *monitor);

/* Stop treating SIGKILL as a fault, because the launcher is about to send it.
 */
void exit_monitor_expect_kill(struct exit_monitor *monitor);

#endif
