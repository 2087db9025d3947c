/* The part of one world (one MPI_COMM_WORLD) that is in this slot.  Prepares
 * and starts the slot's ranks, if it has any, and connects them to the PMIx and
 * PMI servers. */
#ifndef PCL_JOB_AGENT_LOCAL_WORLD_H
#define PCL_JOB_AGENT_LOCAL_WORLD_H

#include "job/agent/context.h"
#include "job/proto/protocol.h"
#include "pmix/server.h"
#include "task/children.h"

struct local_world;

/* All pointers are borrowed, and must outlive the local world. */
struct local_world_config {
    const struct agent_context *context;
    const struct world_spec *spec;
    struct world_table *world_table;
    struct children *children;
    /* Called when local_world_is_ready() or local_world_is_idle() may have
     * become true. */
    void (*progressed)(void *arg);
    void *arg;
};

/* Find the programs, and add the world to the world table.  Return NULL with
 * ERROR set on failure. */
struct local_world *local_world_create(const struct local_world_config *config,
                                       struct error *error);
void local_world_destroy(struct local_world *local);

/* Fill in the rest of CONFIG, whose topology must be set, for a slot that runs
 * its island's PMIx server.  CONFIG then borrows from LOCAL. */
void local_world_server_config(const struct local_world *local,
                               struct server_config *config);

/* Register the world with this slot's SERVER, which may have been started for a
 * later world.  Return 0, or -1 with ERROR set. */
int local_world_register(struct local_world *local, struct server *server,
                         struct error *error);

/* Create the link to the island's PMIx server.  If that server is in this slot,
 * call local_world_register() first.  Return 0, or -1 with ERROR set. */
int local_world_open(struct local_world *local, struct error *error);

/* Return whether the ranks can start.  They cannot until another slot's server,
 * if they use one, has sent its variables. */
bool local_world_is_ready(const struct local_world *local);

/* Append the body of the slot's READY message. */
void local_world_pack_ready(const struct local_world *local, struct buf *out);

/* Check that there are enough file descriptors for SLOT's part of PLAN.  Return
 * 0, or -1 with ERROR set. */
int local_world_check_descriptors(const struct plan *plan, int slot,
                                  struct error *error);

/* Start the ranks.  Return 0, or -1 with ERROR set, in which case some may be
 * running. */
int local_world_start(struct local_world *local, struct error *error);

/* Handle an EARLY_EXIT, RANK_FAILED or STATUS_REQUEST message.  READER is past
 * the world's number, and fails if the rest is malformed. */
void local_world_handle_message(struct local_world *local, enum job_kind kind,
                                struct reader *reader);

/* Handle a message of CHANNEL_ISLAND.  READER is past the world's number.
 * Return 0, or -1 if the message is malformed. */
int local_world_receive(const struct local_world *local,
                        const struct message *message, struct reader *reader);

/* Return whether all of the slot's ranks have exited and been classified.  If
 * IS_TERMINATING, also wait for programs that outlive their wrapper scripts. */
bool local_world_is_idle(const struct local_world *local, bool is_terminating);

/* Stop waiting for another slot's server, because the job is ending. */
void local_world_cancel_syncs(struct local_world *local);

/* Stop treating SIGKILL as a fault, because the launcher is about to send
 * it. */
void local_world_expect_kill(struct local_world *local);

#endif
