/* The lead's account of the worlds that run: which slots they still occupy, and
 * which of their ranks have died or deserted.  It retires a spawned world that
 * has ended, and puts what is to blame in the report. */
#ifndef PCL_JOB_LEADER_WORLD_MONITOR_H
#define PCL_JOB_LEADER_WORLD_MONITOR_H

#include "exchange/names_server.h"
#include "job/leader/report.h"
#include "plan/free_cpus.h"

struct ledger;

/* What the lead is to do about the news. */
enum ruling {
    RULING_GO_ON,
    RULING_STOP_SOON, /* unless the true cause turns up first */
    RULING_STOP,
};

/* Borrows its arguments. */
struct ledger *ledger_create(struct mesh *mesh, struct report *report,
                             struct name_server *name_server, bool keep_going);
void ledger_destroy(struct ledger *ledger);

/* Start the first world, whose PLACEMENT is borrowed. */
void ledger_start_first(struct ledger *ledger,
                        const struct placement *placement);

/* Start another, and take its PLAN and PLACEMENT.  If IS_AWAITED, its parent
 * waits for it to call MPI_Init. */
void ledger_start_spawned(struct ledger *ledger, struct plan *plan,
                          struct placement *placement, bool is_awaited);

/* The slots' messages.  After a terminating signal, no one is blamed for
 * deserting. */
enum ruling ledger_on_fault(struct ledger *ledger, const struct fault *fault);
enum ruling ledger_on_needed(struct ledger *ledger, int world);
enum ruling ledger_on_idle(struct ledger *ledger, int world, int slot);
void ledger_on_vacated(const struct ledger *ledger, int world, int app,
                       int slot);
void ledger_on_linked(const struct ledger *ledger, int world);
void ledger_note_termination(struct ledger *ledger);

/* Have all ranks of all worlds exited? */
bool ledger_is_idle(const struct ledger *ledger);

/* The lowest slot that has a rank left, or 0. */
int ledger_busy_slot(const struct ledger *ledger);

/* WORLD's, or NULL if it does not run.  Valid until it has ended. */
const struct plan *ledger_plan_of(const struct ledger *ledger, int world);

/* Borrowed, until the next news. */
struct running_worlds ledger_list_running_worlds(struct ledger *ledger);

#endif
