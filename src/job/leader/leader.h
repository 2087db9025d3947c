/* The leader is the part of slot 0 that decides for the whole job: when it
 * starts, when it ends, and with what exit status and message.  It directs the
 * agent in every slot; proto/protocol.h shows the sequence of messages. */
#ifndef PCL_JOB_LEADER_LEADER_H
#define PCL_JOB_LEADER_LEADER_H

#include "batch/slot.h"
#include "exchange/rpc.h"
#include "io/output_tail.h"
#include "job/leader/leader_output.h"
#include "job/proto/config.h"
#include "mesh/mesh.h"
#include "sync/file_sync.h"

struct leader;

/* All pointers are borrowed, and must outlive the leader. */
struct leader_config {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    struct file_sync *file_sync;
    const struct slot *slot;
    const struct config *config;
    struct leader_output output;
    const char *bin; /* the directory of the launcher's other names */
    struct output_tail *output_tail; /* the job's, to which its steps add */
};

/* Publish slot 0's address, and begin waiting for the slots to join.  Return
 * NULL with ERROR set on failure. */
struct leader *leader_create(const struct leader_config *config,
                             struct error *error);
void leader_destroy(struct leader *leader);

/* Handle a message from an agent.  Return 0, or -1 if it is malformed. */
int leader_receive(struct leader *leader, struct message *message);

/* Record that SLOT, and the slots below it in the mesh's tree, are
 * unreachable. */
void leader_note_loss(struct leader *leader, int slot, const char *reason);

/* Treat a terminating signal to slot 0 as an eviction, like one to any other
 * slot. */
void leader_expect_eviction(struct leader *leader);

/* End the job because of ERROR, which occurred in slot 0. */
void leader_fail(struct leader *leader, const struct error *error);

/* Return what the next attempt must know, after an EXIT that calls for one. */
struct attempt leader_next_attempt(const struct leader *leader);

/* Publish TEXT, the mesh's list of proxies, for the slots that are to join. */
void leader_publish_proxies(struct leader *leader, const char *text);

/* Call this when slot 0 may have finished writing its output. */
void leader_note_progress(struct leader *leader);

#endif
