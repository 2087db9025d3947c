/* RPCs that list and signal the rank processes of any slot (one of the job's
 * launchers), for PMIx_Query_info and PMIx_Job_control.  Both the calling and
 * the serving side are here.  Only src/world and src/pmix use this header. */
#ifndef PCL_WORLD_PROC_CONTROL_H
#define PCL_WORLD_PROC_CONTROL_H

#include "world/collective.h"

/* One rank's entry in a process list.  TASK.program points into the reply that
 * the entry was unpacked from. */
struct proc_info {
    int rank;
    struct task task;
    enum client_state state;
};

/* Request a proc_info for each rank of WORLD that runs in SLOT. */
void proc_control_list(const struct world_table *world_table,
                       const struct world *world, int slot,
                       rpc_reply_f callback, void *arg);

/* Unpack the next entry of a REPLY to proc_control_list() into INFO.  Return
 * false at the end of the list, or if it is malformed. */
bool proc_info_unpack(struct proc_info *info, const struct world *world,
                      struct reader *reply);

struct signal_request {
    int signo;
    bool is_kill_request; /* dying of the signal is not a failure */
};

/* Send a signal to the ranks of PART that run in SLOT.  Return false, and never
 * call CALLBACK, if there are none. */
bool proc_control_signal(const struct world_table *world_table,
                         const struct proc_set_part *part, int slot,
                         struct signal_request signal_request,
                         rpc_reply_f callback, void *arg);

/* The handlers of these two RPCs.  Pass them to rpc_register(), with the world
 * table as the argument. */
int proc_control_list_cb(struct rpc_id id, struct reader *request,
                         void *world_table);
int proc_control_signal_cb(struct rpc_id id, struct reader *request,
                           void *world_table);

#endif
