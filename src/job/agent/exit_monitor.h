/* Follows one world's ranks in this slot to their ends, judges how they ended,
 * and reports their faults to the lead. */
#ifndef PCL_JOB_AGENT_EXIT_MONITOR_H
#define PCL_JOB_AGENT_EXIT_MONITOR_H

#include "job/agent/app_execs.h"
#include "job/agent/island_link.h"
#include "pmi/pmi.h"

struct coroner;

/* All of it is borrowed, and must outlive the coroner. */
struct coroner_config {
    struct world_table *world_table;
    struct world *world;
    struct island *island;
    struct pmi *pmi;                   /* NULL in a slot that only serves */
    const struct repertory *repertory; /* likewise */
    bool keep_going;
};

struct coroner *coroner_create(const struct coroner_config *config);
void coroner_destroy(struct coroner *coroner);

/* The ranks are about to start. */
void coroner_start(struct coroner *coroner);

/* As the world's operations say. */
void coroner_note_change(struct coroner *coroner, int rank);
void coroner_note_abort(struct coroner *coroner, int rank, int code,
                        const char *text);
void coroner_note_protocol_error(struct coroner *coroner, int rank,
                                 const char *how);

/* Somewhere in the world a rank has gone, having finalized FINALIZE_COUNT
 * times. */
void coroner_note_early_exit(const struct coroner *coroner, int finalize_count);

/* For children_start(), with the coroner. */
void coroner_exited_cb(int rank, int wait_status, void *arg);

/* From now on SIGKILL is ours, and no fault. */
void coroner_expect_kill(struct coroner *coroner);

#endif
