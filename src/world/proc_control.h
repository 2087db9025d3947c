/* Questions to a slot about its ranks' processes, and that slot's answers.
 * Private to src/serve. */
#ifndef PCL_WORLD_PROC_CONTROL_H
#define PCL_WORLD_PROC_CONTROL_H

#include "world/collective.h"

/* One of a list's rows.  It borrows its program. */
struct control_row {
    int rank;
    struct task task;
    enum client_state state;
};

/* Ask SLOT for a row for each of WORLD's ranks there. */
void control_list(const struct hub *hub, const struct world *world, int slot,
                  rpc_reply_f callback, void *arg);

/* Take the next from such an REPLY.  Returns whether there was one. */
bool control_row_unpack(struct control_row *row, const struct world *world,
                        struct reader *reply);

struct control_order {
    int signo;
    bool dismisses; /* to die of it is no failure */
};

/* Have those of PART's ranks signalled that run in SLOT.  Returns whether there
 * are any; if not, there is no callback. */
bool control_signal(const struct hub *hub, const struct cohort_part *part,
                    int slot, struct control_order order, rpc_reply_f callback,
                    void *arg);

/* The other ends, for rpc_register() with the hub. */
int control_list_cb(struct rpc_id id, struct reader *request, void *hub);
int control_signal_cb(struct rpc_id id, struct reader *request, void *hub);

#endif
