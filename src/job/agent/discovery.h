/* A slot's look at its host, between joining and the plan: whether it can share
 * memory with an earlier slot, what it holds, whether it has RDMA, and in a
 * host's first slot, the hardware and the networks.  canvass.h is the lead's
 * side. */
#ifndef PCL_JOB_AGENT_DISCOVERY_H
#define PCL_JOB_AGENT_DISCOVERY_H

#include <hwloc.h>

#include "batch/slot.h"
#include "host/rdma.h"
#include "job/proto/config.h"
#include "mesh/mesh.h"
#include "mesh/net_probe.h"
#include "plan/resources.h"
#include "task/island_dirs.h"

struct survey;

/* The body of a SURVEY message.  All of it is borrowed. */
struct survey_question {
    const struct island_dirs
        *island_dirs; /* of the slot that might serve, or NULL */
    bool wants_hardware;
    bool wants_addresses;
    bool wants_probe_server;
    bool wants_ucx; /* asked, if there is RDMA for it to have a view on */
    const struct settings *settings;
};

/* The body of a SURVEYED message.  It owns its members. */
struct survey_answer {
    enum shm_access shm_access;
    int device_classes;
    struct resources resources;
    struct rdma rdma;
    struct addresses addresses; /* if they were wanted */
    struct net_probe_target probe_target;
    struct hardware *hardware; /* if it was wanted */
};

void survey_question_pack(const struct survey_question *question,
                          struct buf *out);

void survey_answer_pack(const struct survey_answer *answer, bool has_hardware,
                        struct buf *out);

/* Fills in a zeroed ANSWER, to be released, even if READER fails. */
void survey_answer_unpack(struct survey_answer *answer, bool has_hardware,
                          struct reader *reader);
void survey_answer_release(struct survey_answer *answer);

/* Borrows its arguments. */
struct survey *survey_create(struct event_base *loop, struct mesh *mesh,
                             const struct slot *slot);
void survey_destroy(struct survey *survey);

/* Take in the question.  -1 if it is malformed or a repeat. */
int survey_read(struct survey *survey, struct reader *question);

/* Send the lead its answer, now or later.  0, or -1 with ERROR set. */
int survey_take(struct survey *survey, struct error *error);

/* Obey a SOUND, and send the SOUNDED later.  -1 if it is malformed. */
int survey_sound(struct survey *survey, struct reader *order);

/* The plan has come, or the end: stop listening, calling and asking. */
void survey_close(struct survey *survey);

/* What it found.  Borrowed. */
const struct rdma *survey_rdma(const struct survey *survey);
const struct gpus *survey_gpus(const struct survey *survey);

/* The one in the question.  Borrowed. */
const struct island_dirs *survey_island_dirs(const struct survey *survey);

/* Hand over the host's topology, loading it only if that has not been done.
 * NULL with ERROR set on failure. */
hwloc_topology_t survey_yield_topology(struct survey *survey,
                                       struct error *error);

#endif
