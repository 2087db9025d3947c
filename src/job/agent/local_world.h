/* One world in one slot: its ranks there, if any, and their ties to the
 * servers, from preparation to the last one's death. */
#ifndef PCL_JOB_AGENT_LOCAL_WORLD_H
#define PCL_JOB_AGENT_LOCAL_WORLD_H

#include "job/agent/context.h"
#include "job/proto/protocol.h"
#include "pmix/server.h"
#include "task/children.h"

struct crew;

/* All of it is borrowed, and must outlive the crew. */
struct crew_config {
    const struct stage *stage;
    const struct world_spec *spec;
    struct world_table *world_table;
    struct children *children;
    /* crew_is_ready() or crew_is_idle() may have become true. */
    void (*progressed)(void *arg);
    void *arg;
};

/* Find the programs, and add the world to the hub.  NULL with ERROR set on
 * failure. */
struct crew *crew_create(const struct crew_config *config, struct error *error);
void crew_destroy(struct crew *crew);

/* For a crew whose slot serves its island: fill in the rest of CONFIG, which
 * has its topology and then borrows from the crew. */
void crew_furnish_server(const struct crew *crew, struct server_config *config);

/* Register the world with this slot's SERVER, whenever there comes to be one.
 * 0, or -1 with ERROR set. */
int crew_meet_server(struct crew *crew, struct server *server,
                     struct error *error);

/* Tie the ranks to their island's server, which if it is here has been met.
 * Likewise. */
int crew_open(struct crew *crew, struct error *error);

/* Can the ranks be started?  Another slot's server may have yet to say how. */
bool crew_is_ready(const struct crew *crew);

/* Append the body of the slot's READY. */
void crew_pack_ready(const struct crew *crew, struct buf *out);

/* Would a crew for PLAN have the descriptors that it needs in SLOT?  0, or -1
 * with ERROR set. */
int crew_check_descriptors(const struct plan *plan, int slot,
                           struct error *error);

/* Start the ranks.  0, or -1 with ERROR set; some may be running then. */
int crew_start(struct crew *crew, struct error *error);

/* Take the rest of a DESERTED, DIED or CENSUS, which may fail READER. */
void crew_obey(struct crew *crew, enum job_kind kind, struct reader *reader);

/* Take the rest of a message of CHANNEL_ISLAND.  -1 if it is malformed. */
int crew_receive(const struct crew *crew, const struct message *message,
                 struct reader *reader);

/* Have the ranks finished their work? */
bool crew_is_idle(const struct crew *crew, bool is_terminating);

/* The job is ending: wait for no other slot; and then, take SIGKILL for ours.
 */
void crew_give_up(struct crew *crew);
void crew_expect_kill(struct crew *crew);

#endif
