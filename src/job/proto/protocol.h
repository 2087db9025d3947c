/* What the slots and the lead say to each other.
 *
 * The lead is the part of slot 0 that decides for the job.  It speaks to its
 * own slot as to any other, so a job of one slot takes the same path.
 *
 *     every slot          the lead
 *     JOIN     ---------> all have joined
 *              <--------- DISCOVERY
 *     SURVEYED ---------> all have looked at their hosts
 *              <--------- SOUND, in a job of several hosts
 *     SOUNDED  ---------> each host has called the next
 *              <--------- BINDINGS, PLAN
 *     READY    ---------> all have found their program
 *              <--------- START
 *     IDLE     ---------> all ranks have exited, or there is a FAULT
 *              <--------- STOP
 *     DONE     ---------> all is cleaned up, and the output written
 *              <--------- EXIT
 *
 * Between START and STOP, for each world that a rank spawns:
 *
 *              <--------- WORLD
 *     PREPARED ---------> all have found their programs
 *              <--------- START
 *     IDLE     ---------> all of its ranks have exited
 *              <--------- RETIRE
 */
#ifndef PCL_JOB_PROTO_PROTOCOL_H
#define PCL_JOB_PROTO_PROTOCOL_H

#include "base/buf.h"
#include "job/proto/fault.h"
#include "mesh/mesh.h"

enum job_kind {
    /* To the lead. */
    JOB_JOIN,         /* a refusal, reads, identity, doorway, inventory */
    JOB_RESOURCES,    /* see survey.h */
    JOB_NET_RESULT,   /* a bit for each address that was reached */
    JOB_READY,        /* appetite, findings */
    JOB_WORLD_READY,  /* a fault, which is none for success */
    JOB_CONNECTED,    /* world: it has met its parent */
    JOB_APP_EXITED,   /* world, app: its ranks here have exited */
    JOB_RANKS_EXITED, /* world */
    JOB_CLEANED_UP,   /* after all of the slot's output */
    JOB_FAULT,        /* a fault */
    JOB_BLOCKED,      /* world: ranks here would wait for a deserter */
    JOB_GOT_SIGNAL,   /* signal, whether the ranks have had it */
    JOB_NOTICE,       /* topic, text */
    JOB_STALLED,      /* world: ranks here have waited long in a fence */
    JOB_STATUS_REPLY, /* world, and see census.h */
    /* From the lead. */
    JOB_DISCOVER,  /* see survey.h */
    JOB_NET_TEST,  /* a beacon's sign, and its addresses */
    JOB_BINDINGS,  /* wiring; those of the ranks that this slot starts or serves
                    */
    JOB_PLAN,      /* see briefing.h */
    JOB_WORLD,     /* see briefing.h */
    JOB_START,     /* world */
    JOB_WORLD_END, /* world */
    JOB_SIGNAL,    /* as SIGNALLED */
    JOB_EARLY_EXIT,     /* world, rounds: a rank finalized so often, and left */
    JOB_RANK_FAILED,    /* world, rank, status, whether it was dismissed */
    JOB_STATUS_REQUEST, /* world */
    JOB_STOP,           /* how */
    JOB_EXIT,           /* status */
};

enum stop_mode {
    STOP_NORMAL, /* all went well: let the ranks' helpers finish writing */
    STOP_KILL,   /* kill, and deliver all output however long it takes */
    STOP_KILL_NO_WAIT, /* kill, and do not wait for a reader that has stalled */
};

/* The lead prints one notice of each topic, however many slots send one. */
enum notice_topic {
    NOTICE_SINGLETONS,
    NOTICE_FILES_AT_RISK,
    NOTICE_STREAMS_CLASH,
    NOTICE_OUTPUT_DROPPED,
    NOTICE_TOPIC_COUNT,
};

/* Send KIND to TO, with nothing more or with numbers. */
void protocol_send(struct mesh *mesh, int to, enum job_kind kind);
void protocol_send_int(struct mesh *mesh, int to, enum job_kind kind,
                       int value);
void protocol_send_pair(struct mesh *mesh, int to, enum job_kind kind,
                        int first, int second);

void protocol_send_fault(struct mesh *mesh, const struct fault *fault);
void protocol_send_notice(struct mesh *mesh, enum notice_topic topic,
                          const char *format, ...) PRINTF_LIKE(3, 4);

#endif
