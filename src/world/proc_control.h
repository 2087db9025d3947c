/* Questions to a slot about its ranks' processes, and that slot's answers.
 * Private to src/serve. */
#ifndef PCL_WORLD_PROC_CONTROL_H
#define PCL_WORLD_PROC_CONTROL_H

#include "world/collective.h"

/* One of a list's rows.  It borrows its program. */
struct proc_info {
    int rank;
    struct task task;
    enum client_state state;
};

/* Ask SLOT for a row for each of WORLD's ranks there. */
void proc_control_list(const struct world_table *world_table,
                       const struct world *world, int slot,
                       rpc_reply_f callback, void *arg);

/* Take the next from such an REPLY.  Returns whether there was one. */
bool proc_info_unpack(struct proc_info *row, const struct world *world,
                      struct reader *reply);

struct signal_request {
    int signo;
    bool is_kill_request; /* to die of it is no failure */
};

/* Have those of PART's ranks signalled that run in SLOT.  Returns whether there
 * are any; if not, there is no callback. */
bool proc_control_signal(const struct world_table *world_table,
                         const struct proc_set_part *part, int slot,
                         struct signal_request order, rpc_reply_f callback,
                         void *arg);

/* The other ends, for rpc_register() with the hub. */
int proc_control_list_cb(struct rpc_id id, struct reader *request,
                         void *world_table);
int proc_control_signal_cb(struct rpc_id id, struct reader *request,
                           void *world_table);

#endif
