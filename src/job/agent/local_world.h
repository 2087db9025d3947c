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
};

/* Add the world to the world table, and make its directories.  Return NULL with
 * ERROR set on failure.  The context's progressed() is called whenever
 * local_world_is_ready() or local_world_is_idle() may have become true. */
struct local_world *local_world_create(const struct local_world_config *config,
                                       struct error *error);
void local_world_destroy(struct local_world *local);

/* Find the programs of the slot's ranks, and build their environments.  This
 * runs the dynamic loader, so call it on the worker's thread.  Return 0, or -1
 * with ERROR set. */
int local_world_find_programs(struct local_world *local, struct error *error);

/* Fill in the rest of CONFIG, whose topology must be set, for a slot that runs
 * its island's PMIx server.  CONFIG then borrows from LOCAL. */
void local_world_server_config(const struct local_world *local,
                               struct server_config *config);

/* Register the world with this slot's SERVER, which may have been started for a
 * later world.  Return 0, or -1 with ERROR set. */
int local_world_register(struct local_world *local, struct server *server,
                         struct error *error);

/* Set up the servers for the ranks, once their programs are found.  If the PMIx
 * server is in this slot, call local_world_register() first.  Return 0, or -1
 * with ERROR set. */
int local_world_open(struct local_world *local, struct error *error);

/* Return whether the ranks can start.  They cannot until another slot's server,
 * if they use one, has sent its variables. */
bool local_world_is_ready(const struct local_world *local);

/* Fill in what READY says of the programs.  It borrows its findings. */
void local_world_describe(const struct local_world *local,
                          struct ready_msg *ready);

/* Start the ranks.  Return 0, or -1 with ERROR set, in which case some may be
 * running. */
int local_world_start(struct local_world *local, struct error *error);

/* Notify the ranks of the failure in MSG, a RANK_FAILED. */
void local_world_notify(const struct local_world *local,
                        const struct job_msg *msg);

/* Kill the ranks of this world alone.  Their deaths are not failures. */
void local_world_kill(const struct local_world *local);

/* Claim the ranks' files in /dev/shm, since the ranks may be about to die. */
void local_world_claim_files(const struct local_world *local);

/* See exit_monitor_find_ending(). */
void local_world_find_ending(struct local_world *local);

/* Handle a message of CHANNEL_ISLAND.  READER is past the world's number.
 * Return 0, or -1 if the message is malformed. */
int local_world_receive(const struct local_world *local,
                        const struct message *message, struct reader *reader);

/* Return whether all of the slot's ranks have exited and been classified.  If
 * IS_TERMINATING, also wait for programs that outlive their wrapper scripts. */
bool local_world_is_idle(const struct local_world *local, bool is_terminating);

/* Return whether any of the slot's ranks has used PMIx or PMI. */
bool local_world_has_had_clients(const struct local_world *local);

/* Stop waiting for another slot's server, because the job is ending. */
void local_world_cancel_syncs(struct local_world *local);

/* Suspend the ranks, and stop treating SIGKILL as a fault.  The caller must
 * send it next. */
void local_world_expect_kill(struct local_world *local);

#endif
