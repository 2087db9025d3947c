/* The part of slot 0 that decides for the job: when it starts, when it ends,
 * with what status and what message.  See protocol.h. */
#ifndef PCL_JOB_LEADER_LEADER_H
#define PCL_JOB_LEADER_LEADER_H

#include "batch/slot.h"
#include "job/agent/agent.h"
#include "job/proto/config.h"
#include "mesh/mesh.h"

struct lead;

/* All of it is borrowed, and must outlive the lead. */
struct lead_config {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    const struct slot *slot;
    const struct config *config;
    struct agent *agent; /* slot 0's own, for its output */
};

/* NULL with ERROR set on failure. */
struct lead *lead_create(const struct lead_config *config, struct error *error);
void lead_destroy(struct lead *lead);

/* Take a slot's message.  -1 if it is malformed. */
int lead_receive(struct lead *lead, const struct message *message);

/* SLOT, and those below it, can no longer be reached. */
void lead_note_loss(struct lead *lead, int slot, const char *reason);

/* End the job for a failure of slot 0's own. */
void lead_fail(struct lead *lead, const struct error *error);

/* Slot 0's output may have been written. */
void lead_note_progress(struct lead *lead);

#endif
