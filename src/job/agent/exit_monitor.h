/* Watches the ranks that one world (one MPI_COMM_WORLD) has in this slot,
 * classifies their exits and aborts, and sends the faults to the leader in slot
 * 0. */
#ifndef PCL_JOB_AGENT_EXIT_MONITOR_H
#define PCL_JOB_AGENT_EXIT_MONITOR_H

#include "job/agent/app_exec.h"
#include "job/agent/island_link.h"
#include "pmi/pmi.h"

struct exit_monitor;

/* All pointers are borrowed, and must outlive the monitor. */
struct exit_monitor_config {
    struct world_table *world_table;
    struct world *world;
    struct island_link *island_link;
    /* These two are NULL in a slot that has no ranks and only runs a server. */
    struct pmi *pmi;
    const struct app_execs *app_execs;
    bool keep_going;
};

struct exit_monitor *
exit_monitor_create(const struct exit_monitor_config *config);
void exit_monitor_destroy(struct exit_monitor *monitor);

/* Begin watching for hangs.  Call this just before the ranks start. */
void exit_monitor_start(struct exit_monitor *monitor);

/* Handle the changed, aborted and protocol_error events of struct world_ops. */
void exit_monitor_note_change(struct exit_monitor *monitor, int rank);
void exit_monitor_note_abort(struct exit_monitor *monitor, int rank, int code,
                             const char *text);
void exit_monitor_note_protocol_error(struct exit_monitor *monitor, int rank,
                                      const char *how, const char *hint);

/* Record that a rank of the world, in any slot, has exited after finalizing
 * FINALIZE_COUNT times. */
void exit_monitor_note_early_exit(const struct exit_monitor *monitor,
                                  int finalize_count);

/* The exit callback for children_start().  ARG is the monitor. */
void exit_monitor_exited_cb(int rank, int wait_status, void *arg);

/* Stop treating SIGKILL as a fault, because the launcher is about to send
 * it. */
void exit_monitor_expect_kill(struct exit_monitor *monitor);

#endif
