/* One running step of a job script, in the leader: performs the actions of its
 * state machine that differ from the job's, writes its output to its client's
 * streams, and passes on the client's input and signals. */
#ifndef PCL_JOB_LEADER_SCRIPT_STEP_H
#define PCL_JOB_LEADER_SCRIPT_STEP_H

#include "job/leader/leader.h"
#include "job/proto/protocol.h"
#include "job/proto/step_request.h"

struct script_step;

/* The pointers and descriptors are borrowed, and must outlive the step. */
struct script_step_config {
    struct leader *leader;
    int number; /* of its first world, which has been planned */
    const struct step_request *request;
    int fds[2]; /* the client's stdout and stderr */
    /* Called from the loop.  It may destroy the step. */
    void (*ended)(int status, void *arg);
    void *arg;
};

/* Create the step, and start it. */
struct script_step *script_step_create(const struct script_step_config *config);
void script_step_destroy(struct script_step *script_step);

/* Write MSG, an OUTPUT.  The second function drops that of a step which has
 * ended. */
void script_step_put_output(struct script_step *script_step,
                            const struct stream_msg *msg);
void script_step_drop_output(struct mesh *mesh, const struct stream_msg *msg);

/* Send a chunk of input.  A LENGTH of 0 ends the input. */
void script_step_put_input(const struct script_step *script_step,
                           const char *data, size_t length);

/* Handle a signal that the client has got, or else one for the whole job. */
void script_step_signal(struct script_step *script_step, int signo,
                        bool is_from_client);

/* Kill the ranks and drop their output, because the client has gone. */
void script_step_abandon(struct script_step *script_step);

/* Only write the remaining output from now on, because the job is stopping. */
void script_step_freeze(struct script_step *script_step);
bool script_step_is_written(const struct script_step *script_step);

#endif
