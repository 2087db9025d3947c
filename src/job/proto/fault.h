/* Something that went wrong, and how far it is to blame.  No I/O.
 *
 * When one rank dies its peers often fall within milliseconds, and their
 * slots' reports may arrive first.  So faults are ranked by what they look
 * like, and by arrival only among equals. */
#ifndef PCL_JOB_PROTO_FAULT_H
#define PCL_JOB_PROTO_FAULT_H

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"
#include "batch/slot.h"
#include "world/world.h"

enum fault_kind {
    FAULT_NONE,
    /* Exited 0, and is at fault only if others need it. */
    FAULT_ABSENT,      /* without connecting, or connecting again */
    FAULT_UNFINALIZED, /* between connecting and finalizing */
    /* These decide the status. */
    FAULT_SECONDARY,      /* fell as ranks do that have lost a peer */
    FAULT_AFTER_FINALIZE, /* failed after finalizing; the others may finish */
    FAULT_PRIMARY,
};

struct fault {
    enum fault_kind kind;
    struct error error; /* an empty text is not printed */
    bool is_abort;      /* the rank asked for the job to end */
    int world;
    int rank;
    bool is_exit; /* it is of a rank that has gone, as is the rest */
    enum client_state state;
    int finalize_count;        /* how often it had finalized */
    bool is_killed_on_request; /* a rank had asked for its end */
};

/* WHO is as in "rank 5 (slot 2 on n3)". */
struct fault fault_of_exit(const char *who, int wait_status,
                           const struct client *client);
struct fault fault_of_abort(const char *who, int code, const char *text);

/* Of SLOT's launcher, whose name goes before ERROR's text. */
struct fault fault_of_slot(const struct slot *slot, const struct error *error);

void fault_pack(const struct fault *fault, struct buf *out);
struct fault fault_unpack(struct reader *reader);

#endif
