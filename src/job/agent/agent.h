/* One slot's part in the job, from the plan to its DONE: it does as the lead
 * says.  See protocol.h. */
#ifndef PCL_JOB_AGENT_AGENT_H
#define PCL_JOB_AGENT_AGENT_H

#include <stdbool.h>

#include "job/agent/context.h"
#include "job/proto/protocol.h"

struct member;

/* All of it is borrowed, and must outlive the member. */
struct member_config {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    const struct config *config;
    const struct slot *slot;
    struct session_dir *session_dir;
    const struct watchdog *watchdog;
};

/* Called once the member is done, and whenever it has written more since. */
typedef void (*member_f)(void *arg);

struct member *member_create(const struct member_config *config,
                             member_f progressed, void *arg);
void member_destroy(struct member *member);

/* Introduce this slot to the lead, with a CONFIG_ERROR unless its status is 0.
 * It has read the record so many times. */
void member_join(struct member *member, const struct error *config_error,
                 int reads);

/* Obey a message from the lead, other than EXIT.  -1 if it is malformed. */
int member_receive(struct member *member, struct message *message);

/* Call it on SIGCHLD. */
void member_reap(struct member *member);

/* Stop without being told, since the lead is out of reach. */
void member_abandon(struct member *member);

/* Print one of the launcher's messages. */
void member_say(struct member *member, const char *text);

/* At slot 0, once it has prepared: write whole lines to stdout. */
void member_print(struct member *member, const char *text);

/* At slot 0, once every slot is done: write unfinished lines too. */
void member_flush(struct member *member);

/* Has all output that reached this slot been written? */
bool member_is_written(const struct member *member);

#endif
