/* A slot's reply to RPC_SLOT_STATUS: what its ranks are doing, for --status. */
#ifndef PCL_JOB_PROTO_SLOT_STATUS_H
#define PCL_JOB_PROTO_SLOT_STATUS_H

#include <sys/types.h>

#include "base/strv.h"

/* What a rank and its descendants did while the slot watched them. */
enum rank_activity {
    ACTIVITY_UNKNOWN, /* the slot has not answered */
    ACTIVITY_NOT_STARTED,
    ACTIVITY_COMPUTING, /* or polling, as MPI does while it waits */
    ACTIVITY_IDLE,
    ACTIVITY_BLOCKED, /* in uninterruptible sleep */
    ACTIVITY_STOPPED,
    ACTIVITY_EXITED,
    ACTIVITY_COUNT,
};

struct rank_sample {
    int world;
    int rank;
    pid_t pid;
    enum rank_activity activity;
    int wait_status; /* once it has exited */
    int64_t cpu_milliseconds;
    int64_t memory_bytes;
};

/* What rank_status_pack() says about one world's fences. */
struct fence_sample {
    int world;
    struct buf packed;
};

/* A zeroed struct is empty.  It owns its members. */
struct slot_status {
    int64_t memory_limit; /* 0 if there is none */
    /* A job script is rank 0 of the job's first world. */
    struct rank_sample *ranks;
    size_t rank_count;
    struct fence_sample *fences;
    size_t fence_count;
    struct strv script_output; /* its last lines, if they went to a file */
};

void slot_status_release(struct slot_status *status);

/* Append a zeroed item, which is valid until the next is added. */
struct rank_sample *slot_status_add_rank(struct slot_status *status);
struct fence_sample *slot_status_add_fence(struct slot_status *status);

void slot_status_pack(const struct slot_status *status, struct buf *out);

/* Unpack all of READER into an empty STATUS, which the caller releases in any
 * case.  Return 0, or -1 if it is malformed. */
int slot_status_unpack(struct slot_status *status, struct reader *reader);

#endif
