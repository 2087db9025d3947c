/* One world in one slot: its ranks there, if any, and their ties to the
 * servers, from preparation to the last one's death. */
#ifndef PCL_JOB_AGENT_LOCAL_WORLD_H
#define PCL_JOB_AGENT_LOCAL_WORLD_H

#include "job/agent/context.h"
#include "job/proto/protocol.h"
#include "pmix/server.h"
#include "task/children.h"

struct local_world;

/* All of it is borrowed, and must outlive the crew. */
struct local_world_config {
    const struct agent_context *context;
    const struct world_spec *spec;
    struct world_table *world_table;
    struct children *children;
    /* local_world_is_ready() or local_world_is_idle() may have become true. */
    void (*progressed)(void *arg);
    void *arg;
};

/* Find the programs, and add the world to the hub.  NULL with ERROR set on
 * failure. */
struct local_world *local_world_create(const struct local_world_config *config,
                                       struct error *error);
void local_world_destroy(struct local_world *local_world);

/* For a crew whose slot serves its island: fill in the rest of CONFIG, which
 * has its topology and then borrows from the crew. */
void local_world_server_config(const struct local_world *local_world,
                               struct server_config *config);

/* Register the world with this slot's SERVER, whenever there comes to be one.
 * 0, or -1 with ERROR set. */
int local_world_register(struct local_world *local_world, struct server *server,
                         struct error *error);

/* Tie the ranks to their island's server, which if it is here has been met.
 * Likewise. */
int local_world_open(struct local_world *local_world, struct error *error);

/* Can the ranks be started?  Another slot's server may have yet to say how. */
bool local_world_is_ready(const struct local_world *local_world);

/* Append the body of the slot's READY. */
void local_world_pack_ready(const struct local_world *local_world,
                            struct buf *out);

/* Would a crew for PLAN have the descriptors that it needs in SLOT?  0, or -1
 * with ERROR set. */
int local_world_check_descriptors(const struct plan *plan, int slot,
                                  struct error *error);

/* Start the ranks.  0, or -1 with ERROR set; some may be running then. */
int local_world_start(struct local_world *local_world, struct error *error);

/* Take the rest of a DESERTED, DIED or HANG_REPORT, which may fail READER. */
void local_world_handle_message(struct local_world *local_world,
                                enum job_kind kind, struct reader *reader);

/* Take the rest of a message of CHANNEL_ISLAND.  -1 if it is malformed. */
int local_world_receive(const struct local_world *local_world,
                        const struct message *message, struct reader *reader);

/* Have the ranks finished their work? */
bool local_world_is_idle(const struct local_world *local_world,
                         bool is_terminating);

/* The job is ending: wait for no other slot; and then, take SIGKILL for ours.
 */
void local_world_cancel_syncs(struct local_world *local_world);
void local_world_expect_kill(struct local_world *local_world);

#endif
