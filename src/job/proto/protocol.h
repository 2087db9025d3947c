/* The messages between the leader and the agents.
 *
 * A job has one launcher in each slot (each piece of the batch allocation).
 * Every launcher has an agent, which acts for its slot.  Slot 0 also has the
 * leader, which decides for the job.  The leader sends messages to its own
 * slot's agent as to any other, so a job of one slot takes the same path.
 *
 *     every agent            the leader
 *     JOIN         --------> all slots have joined
 *                  <-------- DISCOVER
 *     RESOURCES    --------> all have reported their resources
 *                  <-------- NET_TEST, in a job of several hosts
 *     NET_RESULT   --------> each host has tried to connect to the next
 *                  <-------- BINDINGS, PLAN
 *     READY        --------> all have found their programs
 *                  <-------- START
 *     RANKS_EXITED --------> all ranks have exited, or there is a FAULT
 *                  <-------- STOP
 *     CLEANED_UP   --------> all have cleaned up, and the output is written
 *                  <-------- EXIT
 *
 * Between START and STOP, for each world (MPI_COMM_WORLD) that a rank spawns:
 *
 *                  <-------- WORLD
 *     WORLD_READY  --------> all have found their programs
 *                  <-------- START
 *     RANKS_EXITED --------> all of the world's ranks have exited
 *                  <-------- WORLD_END
 */
#ifndef PCL_JOB_PROTO_PROTOCOL_H
#define PCL_JOB_PROTO_PROTOCOL_H

#include "base/buf.h"
#include "job/proto/fault.h"
#include "mesh/mesh.h"

/* Each comment lists the fields of the message's body.  The order matters:
 * receivers dispatch on ranges of kinds. */
enum job_kind {
    /* From an agent to the leader. */

    /* A fault for the slot's configuration error, the number of rendezvous
     * polls, namespace ids, island directories, inventory. */
    JOB_JOIN,
    JOB_RESOURCES,    /* see discovery_msg.h */
    JOB_NET_RESULT,   /* a bit for each address that was reached */
    JOB_READY,        /* RDMA use, findings */
    JOB_WORLD_READY,  /* a fault, which is FAULT_NONE for success */
    JOB_CONNECTED,    /* world, which has connected to its parent */
    JOB_APP_EXITED,   /* world, app, whose ranks in the slot have exited */
    JOB_RANKS_EXITED, /* world */
    JOB_CLEANED_UP,   /* empty; follows all of the slot's output */
    JOB_FAULT,        /* a fault */
    JOB_BLOCKED,      /* world, whose ranks need one that exited early */
    JOB_GOT_SIGNAL,   /* signal, whether the ranks got it too */
    JOB_NOTICE,       /* topic, text */
    JOB_STALLED,      /* world, whose ranks have waited long in a fence */
    JOB_STATUS_REPLY, /* world, then see rank_status.h */

    /* From the leader to the agents. */

    JOB_DISCOVER, /* see discovery_msg.h */
    JOB_NET_TEST, /* the probe target, and its addresses */
    /* The network configuration, then the bindings of the ranks that the slot
     * starts or serves. */
    JOB_BINDINGS,
    JOB_PLAN,           /* see world_spec.h */
    JOB_WORLD,          /* see world_spec.h */
    JOB_START,          /* world */
    JOB_WORLD_END,      /* world */
    JOB_SIGNAL,         /* the same as GOT_SIGNAL */
    JOB_EARLY_EXIT,     /* world, finalize count of a rank that has exited */
    JOB_RANK_FAILED,    /* world, rank, status, whether killed on request */
    JOB_STATUS_REQUEST, /* world */
    JOB_STOP,           /* stop mode */
    JOB_EXIT,           /* exit status */
};

enum stop_mode {
    /* All ranks have exited: let their leftover processes finish writing. */
    STOP_NORMAL,
    STOP_KILL,         /* kill, and deliver all output however long it takes */
    STOP_KILL_NO_WAIT, /* kill, and do not wait for a reader that has stalled */
};

/* The leader prints one notice of each topic, however many slots send one. */
enum notice_topic {
    NOTICE_SINGLETONS,
    NOTICE_FILES_AT_RISK,
    NOTICE_STREAMS_CLASH,
    NOTICE_OUTPUT_DROPPED,
    NOTICE_TOPIC_COUNT,
};

/* Send a message of KIND to the slot TO, with zero, one or two integers. */
void protocol_send(struct mesh *mesh, int to, enum job_kind kind);
void protocol_send_int(struct mesh *mesh, int to, enum job_kind kind,
                       int value);
void protocol_send_pair(struct mesh *mesh, int to, enum job_kind kind,
                        int first, int second);

/* Send a FAULT or a NOTICE to the leader. */
void protocol_send_fault(struct mesh *mesh, const struct fault *fault);
void protocol_send_notice(struct mesh *mesh, enum notice_topic topic,
                          const char *format, ...) PRINTF_LIKE(3, 4);

#endif
