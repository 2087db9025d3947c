/* Classifies a failure of a rank or a launcher by how likely it is to be the
 * root cause of the job's failure.
 *
 * When one rank dies its peers often fail within milliseconds, and their slots'
 * reports may reach slot 0 first.  Faults are therefore ordered by kind, and by
 * arrival only within a kind. */
#ifndef PCL_JOB_PROTO_FAULT_H
#define PCL_JOB_PROTO_FAULT_H

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"
#include "batch/slot.h"
#include "world/world.h"

enum fault_kind {
    FAULT_NONE,
    /* The rank exited 0, which is a failure only if other ranks need it. */
    FAULT_ABSENT,      /* before connecting, or after finalizing */
    FAULT_UNFINALIZED, /* between connecting and finalizing */
    /* These kinds decide the job's exit status. */
    FAULT_SECONDARY,      /* typical of a rank that has lost a peer */
    FAULT_AFTER_FINALIZE, /* the other ranks may still finish */
    FAULT_PRIMARY,        /* a likely root cause */
};

struct fault {
    enum fault_kind kind;
    struct error error; /* an empty text is not printed */
    bool is_abort;      /* the rank asked for the job to end */
    int world;
    int rank;
    /* Whether the rank has exited.  The fields below are set only if it has. */
    bool is_exit;
    enum client_state state;
    int finalize_count;        /* how often the rank had finalized */
    bool is_killed_on_request; /* a rank had asked us to kill it */
};

/* Classify a rank's exit, or its call to abort.  WHO names the rank in the
 * message, as in "rank 5 (slot 2 on n3)". */
struct fault fault_of_exit(const char *who, int wait_status,
                           const struct client *client);
struct fault fault_of_abort(const char *who, int code, const char *text);

/* Return a fault of SLOT's launcher, with the slot's name before ERROR's
 * text. */
struct fault fault_of_slot(const struct slot *slot, const struct error *error);

void fault_pack(const struct fault *fault, struct buf *out);
struct fault fault_unpack(struct reader *reader);

#endif
