/* A fault is a failure of a rank or a launcher, or a rank's exit that may turn
 * out to be one.  These functions classify what has happened to one process,
 * and do no I/O.  leader/job_result.h decides which fault is the job's. */
#ifndef PCL_JOB_PROTO_FAULT_H
#define PCL_JOB_PROTO_FAULT_H

#include <stdbool.h>

#include "base/error.h"
#include "batch/slot.h"
#include "world/world.h"

enum fault_kind {
    FAULT_NONE,

    FAULT_LAUNCHER,  /* a launcher cannot go on, or a time limit ran out */
    FAULT_SLOT_LOST, /* a launcher has died or cannot be reached */
    FAULT_EVICTION,  /* a slot got SIGTERM or the like, and not the whole job */
    FAULT_INCOMPLETE, /* files have not arrived, or --strict doubts the result
                       */

    FAULT_CRASH, /* a signal, other than the next and SIGPIPE, killed a rank */
    FAULT_SIGABRT, /* abort(): in a rank's own code, or in UCX or libfabric */
    FAULT_EXIT,    /* a rank exited with a status of its own */
    FAULT_EXIT_1,  /* a connected rank exited 1, as Open MPI also does */
    FAULT_ABORT,   /* MPI_Abort, or a fatal error in an MPI call's arguments */
    FAULT_PEER_ERROR, /* a rank failed in a way that MPI has for a dead peer */
    FAULT_AFTER_FINALIZE, /* any of these once the rank had finalized */
    /* A rank that was not connected exited with checkpoint_exit_code.  That is
     * the job's result only if nothing else fails. */
    FAULT_CHECKPOINT,

    /* A rank exited 0, which is a failure only if other ranks need it. */
    FAULT_UNFINALIZED, /* between connecting and finalizing */
    FAULT_ABSENT,      /* before connecting, or after finalizing */

    FAULT_KIND_COUNT,
};

struct fault {
    enum fault_kind kind;
    struct error error; /* an empty text is not printed */
    /* The other fields are set only in the fault of a rank. */
    int world;
    int rank;
    bool is_exit; /* the rank's program is gone; false for an abort */
    enum client_state state;
    int finalize_count;
    bool is_killed_on_request; /* through PMIx_Job_control, or with its world */
    /* The slot in which a SIGKILL led to this fault, or 0.  It is not sent: the
     * leader sets it, and has no use for its own slot here. */
    int killed_slot;
};

/* Return whether FAULT is that of a rank, and not of a launcher. */
bool fault_is_of_rank(const struct fault *fault);

/* Return whether SIGKILL ended the rank, or the program in the rank's script.
 */
bool fault_is_kill(const struct fault *fault);

/* Note that the launcher of SLOT has reported FAULT. */
void fault_note_sender(struct fault *fault, int slot);

/* Classify a rank's exit or abort.  WHO is as in "rank 5 (slot 2 on n3)".  The
 * caller sets the result's world and rank. */
struct fault fault_of_exit(const char *who, int wait_status,
                           const struct client *client);
struct fault fault_of_abort(const char *who, int code, const char *text);

/* Likewise for an MPI program that has ended unfinalized under a wrapper script
 * which is still running. */
struct fault fault_of_wrapped_program(const char *who,
                                      const struct client *client);

/* Return ERROR as a fault of SLOT's launcher, whose name is put before it. */
struct fault fault_of_slot(const struct slot *slot, const struct error *error);

#endif
