/* One slot's part in the job, from the plan to its DONE: it does as the lead
 * says.  See protocol.h. */
#ifndef PCL_JOB_AGENT_AGENT_H
#define PCL_JOB_AGENT_AGENT_H

#include <stdbool.h>

#include "job/agent/context.h"
#include "job/proto/protocol.h"

struct agent;

/* All of it is borrowed, and must outlive the member. */
struct agent_config {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    const struct config *config;
    const struct slot *slot;
    struct session_dir *session_dir;
    const struct watchdog *watchdog;
};

/* Called once the member is done, and whenever it has written more since. */
typedef void (*agent_f)(void *arg);

struct agent *agent_create(const struct agent_config *config,
                           agent_f progressed, void *arg);
void agent_destroy(struct agent *agent);

/* Introduce this slot to the lead, with a CONFIG_ERROR unless its status is 0.
 * It has read the record so many times. */
void agent_join(struct agent *agent, const struct error *config_error,
                int reads);

/* Obey a message from the lead, other than EXIT.  -1 if it is malformed. */
int agent_receive(struct agent *agent, struct message *message);

/* Call it on SIGCHLD. */
void agent_reap(struct agent *agent);

/* Stop without being told, since the lead is out of reach. */
void agent_abandon(struct agent *agent);

/* Print one of the launcher's messages. */
void agent_log_msg(struct agent *agent, const char *text);

/* At slot 0, once it has prepared: write whole lines to stdout. */
void agent_print(struct agent *agent, const char *text);

/* At slot 0, once every slot is done: write unfinished lines too. */
void agent_flush(struct agent *agent);

/* Has all output that reached this slot been written? */
bool agent_is_written(const struct agent *agent);

#endif
