/* Follows one world's ranks in this slot to their ends, judges how they ended,
 * and reports their faults to the lead. */
#ifndef PCL_JOB_AGENT_EXIT_MONITOR_H
#define PCL_JOB_AGENT_EXIT_MONITOR_H

#include "job/agent/app_exec.h"
#include "job/agent/island_link.h"
#include "pmi/pmi.h"

struct exit_monitor;

/* All of it is borrowed, and must outlive the coroner. */
struct exit_monitor_config {
    struct world_table *world_table;
    struct world *world;
    struct island_link *island_link;
    struct pmi *pmi;                   /* NULL in a slot that only serves */
    const struct app_execs *app_execs; /* likewise */
    bool keep_going;
};

struct exit_monitor *
exit_monitor_create(const struct exit_monitor_config *config);
void exit_monitor_destroy(struct exit_monitor *monitor);

/* The ranks are about to start. */
void exit_monitor_start(struct exit_monitor *monitor);

/* As the world's operations say. */
void exit_monitor_note_change(struct exit_monitor *monitor, int rank);
void exit_monitor_note_abort(struct exit_monitor *monitor, int rank, int code,
                             const char *text);
void exit_monitor_note_protocol_error(struct exit_monitor *monitor, int rank,
                                      const char *how, const char *hint);

/* Somewhere in the world a rank has gone, having finalized FINALIZE_COUNT
 * times. */
void exit_monitor_note_early_exit(const struct exit_monitor *monitor,
                                  int finalize_count);

/* For children_start(), with the coroner. */
void exit_monitor_exited_cb(int rank, int wait_status, void *arg);

/* From now on SIGKILL is ours, and no fault. */
void exit_monitor_expect_kill(struct exit_monitor *monitor);

#endif
