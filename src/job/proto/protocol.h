/* The messages between the leader, which is the part of slot 0 that decides for
 * the job, and the agents, of which every slot has one.  This unit alone knows
 * each kind's lane and wire format.  The leader sends to its own slot as to any
 * other, so a job of one slot takes the same path.
 *
 *     every agent                the leader
 *     JOIN         ------------> all slots have joined
 *                  <------------ DISCOVER
 *     ADDRESSES    ------------> at once, if a network must be chosen
 *                  <------------ NET_TEST, while the slots inspect their hosts
 *     RESOURCES    ------------>
 *                  <------------ ALLOCATION, and then the inputs (src/sync)
 *
 * Then, for the job's program and for each world that a rank spawns:
 *
 *                  <------------ BINDINGS, WORLD
 *     READY        ------------> all have found the programs; checks pass
 *                  <------------ START
 *     RANKS_EXITED ------------> all of the world's ranks have exited
 *                  <------------ WORLD_END, for a spawned world
 *
 * When no world is left, or a FAULT ends the job:
 *
 *                  <------------ STOP
 *     CLEANED_UP   ------------> the files come in, and all output is written
 *                  <------------ EXIT
 *
 * A step of a job script runs in the same way from BINDINGS on, and ends with
 * STOP_STEP, CLEANED_UP and STEP_END.
 *
 * Each pack function returns a message for mesh_send().  Each unpack function
 * returns 0, or -1 if the message is malformed; it fills in a zeroed struct,
 * which the caller releases in either case. */
#ifndef PCL_JOB_PROTO_PROTOCOL_H
#define PCL_JOB_PROTO_PROTOCOL_H

#include "host/namespaces.h"
#include "host/rdma.h"
#include "job/proto/fault.h"
#include "job/proto/slot_usage.h"
#include "job/proto/world_spec.h"
#include "mesh/mesh.h"
#include "mesh/net_probe.h"
#include "plan/findings.h"
#include "plan/resources.h"
#include "task/island_dirs.h"

/* The numbers are part of the wire format.  A comment names the fields of
 * struct job_msg that a kind uses, or else its own struct. */
enum job_kind {
    /* To the leader. */
    JOB_JOIN,         /* struct join_msg */
    JOB_RESOURCES,    /* struct discovery_reply */
    JOB_ADDRESSES,    /* struct addresses_msg */
    JOB_READY,        /* struct ready_msg */
    JOB_CONNECTED,    /* world: it has connected to its parent */
    JOB_APP_EXITED,   /* world, app: its ranks in this slot have exited */
    JOB_RANKS_EXITED, /* world */
    JOB_CLEANED_UP,   /* step: it follows all of the slot's output */
    JOB_FAULT,        /* struct fault */
    JOB_BLOCKED,      /* world: ranks here wait for one that exited early */
    JOB_GOT_SIGNAL,   /* signo, is_delivered */
    JOB_NOTICE,       /* a topic and a text */
    JOB_STALLED,      /* world: ranks here have waited long in a fence */
    JOB_OUTPUT,       /* struct stream_msg; no bytes at the end of the stream */
    JOB_INPUT_WANTED, /* step */
    JOB_USAGE,        /* usage */
    /* To the agents. */
    JOB_DISCOVER,   /* struct discovery_request */
    JOB_NET_TEST,   /* struct net_test_msg */
    JOB_ALLOCATION, /* struct job_spec */
    JOB_BINDINGS,   /* struct world_spec */
    JOB_WORLD,      /* struct world_spec */
    JOB_START,      /* world */
    JOB_KILL,       /* world: kill its ranks, and no others */
    JOB_WORLD_END,  /* world: forget it */
    JOB_SIGNAL,     /* step, signo, is_delivered */
    JOB_EARLY_EXIT, /* world, finalize_count: a rank has exited after so many */
    JOB_RANK_FAILED, /* world, rank, status, is_killed_on_request */
    JOB_STOP,        /* mode */
    JOB_EXIT,        /* status, sequel */
    JOB_CREDIT,      /* struct stream_msg: so many more bytes may be sent */
    JOB_INPUT,       /* struct stream_msg; no bytes at the end of the input */
    JOB_STOP_STEP,   /* step, mode */
    JOB_STEP_END,    /* step: forget it and its worlds */
    JOB_KIND_COUNT,
};

enum stop_mode {
    STOP_NORMAL, /* the ranks are done; let their helpers finish writing */
    STOP_KILL,   /* kill, and deliver all output however long it takes */
    STOP_KILL_NO_WAIT, /* kill, and do not wait for a reader that has stalled */
};

/* What follows an EXIT. */
enum sequel {
    SEQUEL_NONE,
    SEQUEL_CHECKPOINT, /* slot 0 starts again, after its checkpoint is saved */
    SEQUEL_REJOIN, /* all start again, since a slot was lost before any rank ran
                    */
    SEQUEL_RESTART, /* all start again, and that counts as one of --restarts */
};

static inline bool sequel_is_attempt(enum sequel sequel)
{
    return sequel == SEQUEL_REJOIN || sequel == SEQUEL_RESTART;
}

/* The leader prints one notice on each topic, however many slots send one. */
enum notice_topic {
    NOTICE_SINGLETONS,
    NOTICE_FILES_AT_RISK,
    NOTICE_STREAMS_CLASH,
    NOTICE_OUTPUT_DROPPED,
    NOTICE_OUTPUT_MISSING,
    NOTICE_OTHER_LAUNCHER,
    NOTICE_TOPIC_COUNT,
};

/* A message that holds only numbers. */
struct job_msg {
    enum job_kind kind;
    int step;
    int world;
    int rank;
    int app;
    int status;
    int signo;
    int is_delivered; /* the batch system has signalled the ranks itself */
    int is_killed_on_request;
    int finalize_count;
    int sequel; /* an enum sequel */
    int mode;   /* an enum stop_mode */
    struct slot_usage usage;
};

/* A part of a step's output or input.  The stream's world is counted from the
 * step's first.  When it is unpacked, DATA points into the message. */
struct stream_msg {
    int step;
    int64_t stream;
    const char *data;
    size_t length;
};

struct join_msg {
    struct fault fault;  /* why the slot cannot take part, or FAULT_NONE */
    int record_reads;    /* how often it read the rendezvous record */
    int restart;         /* the restarts that it has taken part in */
    bool has_checkpoint; /* see file_sync_note_join() */
    struct ns_ids ids;
    struct island_dirs island_dirs;
    struct inventory inventory;
};

struct discovery_request {
    /* Those of the earlier slot that might serve this one; the PID is 0 if
     * there is none. */
    struct island_dirs island_dirs;
    bool wants_hardware;
    bool has_net_test;    /* send ADDRESSES, and expect a NET_TEST */
    bool wants_addresses; /* or else ADDRESSES is to be empty */
    bool wants_probe_server;
    /* No other slot can affect this one's PMIx server, so it may start now. */
    bool wants_pmix_server;
    bool wants_ucx; /* if the slot has RDMA, ask UCX whether it can use it */
    struct job_options options;
    /* The command line's -x and --wdir, which can select GPUs and NICs. */
    struct strv exports;
    char *directory; /* or NULL */
};

struct discovery_reply {
    enum shm_access shm_access;
    int device_classes;
    struct resources resources;
    struct rdma rdma;
    int reached;               /* a bit for each address of the NET_TEST */
    struct hardware *hardware; /* NULL unless it was requested */
};

struct addresses_msg {
    struct addresses addresses;
    struct net_probe_target probe_target;
};

struct net_test_msg {
    struct net_probe_target target;
    struct strv addresses;
};

struct ready_msg {
    struct fault fault; /* its world is always set; FAULT_NONE for success */
    enum rdma_use rdma_use;
    struct findings findings;
};

/* Return whether KIND is a valid kind that agents send to the leader. */
bool protocol_is_for_leader(int kind);

struct message *protocol_pack(const struct job_msg *msg);
int protocol_unpack(const struct message *message, struct job_msg *msg);

/* Pack and send MSG.  A kind that every slot sends is combined on the way. */
void protocol_send_to_leader(struct mesh *mesh, const struct job_msg *msg);

struct message *protocol_pack_join(const struct join_msg *join);
int protocol_unpack_join(const struct message *message, struct join_msg *join);
void join_msg_release(struct join_msg *join);

struct message *protocol_pack_discover(const struct discovery_request *request);
int protocol_unpack_discover(const struct message *message,
                             struct discovery_request *request);
void discovery_request_release(struct discovery_request *request);

struct message *protocol_pack_resources(const struct discovery_reply *reply);
int protocol_unpack_resources(const struct message *message,
                              struct discovery_reply *reply);
void discovery_reply_release(struct discovery_reply *reply);

struct message *protocol_pack_addresses(const struct addresses_msg *msg);
int protocol_unpack_addresses(const struct message *message,
                              struct addresses_msg *msg);

struct message *protocol_pack_net_test(const struct net_test_msg *test);
int protocol_unpack_net_test(const struct message *message,
                             struct net_test_msg *test);

/* The caller sets SPEC's slot count before unpacking. */
struct message *protocol_pack_allocation(const struct job_spec *spec);
int protocol_unpack_allocation(const struct message *message,
                               struct job_spec *spec);

struct message *protocol_pack_world(const struct world_spec *spec,
                                    int slot_count);
int protocol_unpack_world(const struct message *message, int slot_count,
                          struct world_spec *spec);

/* A slot's BINDINGS holds its NET_CONFIG, and then, in the order of the ranks,
 * the binding of each rank that it starts or serves.  It is unpacked into a
 * complete SPEC. */
struct message *protocol_pack_bindings(const struct net_config *net_config);
void protocol_add_binding(struct message *message,
                          const struct rank_binding *binding);
int protocol_unpack_bindings(const struct message *message, int slot,
                             struct world_spec *spec);

struct message *protocol_pack_stream(enum job_kind kind,
                                     const struct stream_msg *msg);
int protocol_unpack_stream(const struct message *message, int slot_count,
                           struct stream_msg *msg);

/* The unpacked findings are those of HOST. */
struct message *protocol_pack_ready(const struct ready_msg *ready);
int protocol_unpack_ready(const struct message *message, const char *host,
                          struct ready_msg *ready);

struct message *protocol_pack_fault(const struct fault *fault);
int protocol_unpack_fault(const struct message *message, struct fault *fault);

/* *TEXT points into MESSAGE. */
struct message *protocol_pack_notice(enum notice_topic topic,
                                     const char *format, ...) PRINTF_LIKE(2, 3);
int protocol_unpack_notice(const struct message *message,
                           enum notice_topic *topic, const char **text);

#endif
