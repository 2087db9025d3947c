/* The part of slot 0 that decides for the job: when it starts, when it ends,
 * with what status and what message.  See protocol.h. */
#ifndef PCL_JOB_LEADER_LEADER_H
#define PCL_JOB_LEADER_LEADER_H

#include "batch/slot.h"
#include "exchange/rpc.h"
#include "job/leader/leader_output.h"
#include "job/proto/config.h"
#include "mesh/mesh.h"

struct leader;

/* All of it is borrowed, and must outlive the lead. */
struct leader_config {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    const struct slot *slot;
    const struct config *config;
    struct leader_output output;
};

/* NULL with ERROR set on failure. */
struct leader *leader_create(const struct leader_config *config,
                             struct error *error);
void leader_destroy(struct leader *leader);

/* Take a slot's message.  -1 if it is malformed. */
int leader_receive(struct leader *leader, const struct message *message);

/* SLOT, and those below it, can no longer be reached. */
void leader_note_loss(struct leader *leader, int slot, const char *reason);

/* End the job for a failure of slot 0's own. */
void leader_fail(struct leader *leader, const struct error *error);

/* Slot 0's output may have been written. */
void leader_note_progress(struct leader *leader);

#endif
