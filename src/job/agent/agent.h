/* The agent is the part of every launcher that acts for its slot: it discovers
 * the slot's resources, starts the ranks and cleans up, as directed by the
 * leader in slot 0.  proto/protocol.h shows the sequence of messages. */
#ifndef PCL_JOB_AGENT_AGENT_H
#define PCL_JOB_AGENT_AGENT_H

#include <stdbool.h>

#include "io/output_tail.h"
#include "job/agent/context.h"
#include "job/proto/protocol.h"

struct agent;

/* All pointers are borrowed, and must outlive the agent. */
struct agent_config {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    struct file_sync *file_sync;
    const struct config *config;
    const struct slot *slot;
    struct session_dir *session_dir;
    const struct watchdog *watchdog;
    struct output_tail *output_tail;
};

/* Called when the agent has cleaned up, and whenever it writes more output
 * after that. */
typedef void (*agent_f)(void *arg);

/* This starts a worker thread.  Return NULL with ERROR set on failure. */
struct agent *agent_create(const struct agent_config *config,
                           agent_f progressed, void *arg, struct error *error);

/* Return false, and free nothing, if the worker is stuck in a blocking call.
 * The process must then exit without freeing the slot or the options. */
bool agent_destroy(struct agent *agent);

/* Return this slot's JOIN, for the leader.  CONFIG_ERROR has status 0 if there
 * is no error.  READS is how often the slot polled the rendezvous. */
struct message *agent_introduce(struct agent *agent,
                                const struct error *config_error, int reads);

/* Handle any message from the leader but EXIT.  Return 0, or -1 if it is
 * malformed. */
int agent_receive(struct agent *agent, struct message *message);

/* Reap the ranks that have exited.  Call this on SIGCHLD. */
void agent_reap(struct agent *agent);

/* Kill the ranks and clean up without a STOP, since the leader is
 * unreachable. */
void agent_note_disconnect(struct agent *agent);

/* Return what would follow if the leader of a gang lost this slot now. */
enum sequel agent_sequel_of_loss(const struct agent *agent);

/* Print one of the launcher's messages. */
void agent_log_msg(struct agent *agent, const char *text);

/* Write whole lines to stdout.  Only for slot 0, after it has prepared. */
void agent_print(struct agent *agent, const char *text);

/* Write unfinished lines too.  Only for slot 0, after all slots have cleaned
 * up. */
void agent_flush(struct agent *agent);

/* Return whether all output that has reached this slot has been written. */
bool agent_is_written(const struct agent *agent);

#endif
