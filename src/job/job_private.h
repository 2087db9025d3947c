/* The state of one launcher, which two files share: job.c creates and destroys
 * its parts, and job_events.c handles their events. */
#ifndef PCL_JOB_JOB_PRIVATE_H
#define PCL_JOB_JOB_PRIVATE_H

#include <event2/util.h>

#include "batch/rendezvous_client.h"
#include "job/agent/agent.h"
#include "job/job_slot.h"
#include "job/leader/leader.h"

enum job_state {
    JOB_STATE_CONNECTING,
    JOB_STATE_CONNECTED,
    JOB_STATE_DISCONNECTED, /* cut off from slot 0, and cleaning up */
    JOB_STATE_CLOSING,
};

struct job {
    const struct config *config;
    const struct slot *slot;
    enum job_state state;
    int status;
    enum sequel sequel;
    int end_signal;        /* the last terminating signal, or 0 */
    struct rejoin *rejoin; /* from the last attempt, and then for the next */
    struct session_dir *session_dir;
    struct watchdog *watchdog;
    struct event_base *loop;
    int signal_fd;
    struct event *signal_event;
    struct mesh *mesh;
    struct rpc *rpc;
    struct file_sync *file_sync;
    struct agent *agent;
    struct leader *leader;                /* NULL except in slot 0 */
    struct rendezvous_client *rendezvous; /* NULL in slot 0 */
    struct timer *join_deadline;
    int record_reads; /* polls of the rendezvous, for --timing */
    /* Why this slot cannot take part; the status is 0 if it can. */
    struct error config_error;
    char *last_error; /* the last failure to connect to slot 0 */
    /* The rendezvous record for which we last posted a connect error. */
    char connect_error_tag[MESH_TAG_SIZE];
};

/* These callbacks of job_events.c take the job as their ARG. */

extern const struct mesh_ops job_mesh_ops;

int job_receive_cb(struct message *message, void *arg);
void job_record_fetched_cb(const struct rendezvous_reply *reply, void *arg);
void job_join_deadline_cb(void *arg);
void job_agent_progressed_cb(void *arg);

/* FD is a signalfd. */
void job_signal_cb(evutil_socket_t fd, short what, void *arg);

/* Join slot 0's agent to the leader, as the mesh does for the other slots. */
void job_join_slot_0(struct job *job);

#endif
