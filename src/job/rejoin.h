/* A launcher takes part in one attempt to run the ranks.  For the next, it
 * executes itself again and keeps its slot, so that no state of a library or of
 * the failed attempt is left.  What must last is carried over in a memory file.
 *
 * A checkpoint works in the same way, but carries nothing over.  HTCondor saves
 * the files of each slot that exits into one spool directory, so only slot 0
 * exits, and the other launchers wait for it to start again. */
#ifndef PCL_JOB_REJOIN_H
#define PCL_JOB_REJOIN_H

#include <sys/types.h>

#include "io/output_tail.h"
#include "job/proto/config.h"
#include "mesh/successor.h"

/* The struct owns its members. */
struct rejoin {
    bool is_restart; /* the fields below are for, or from, another attempt */
    int slot;
    off_t input_offset; /* of the job's stdin at first, or -1 for a stream */
    struct attempt attempt;
    struct output_tail output_tail;
    struct successor successor;
    struct buf files; /* from file_sync_hand_over() */
};

/* Fill in REJOIN with what this launcher has carried over, if anything.  Call
 * this before starting any thread.  Return 0, or -1 with ERROR set. */
int rejoin_load(struct rejoin *rejoin, struct error *error);
void rejoin_release(struct rejoin *rejoin);

/* Execute this launcher again, with the arguments and the environment that it
 * was started with.  If that fails, print why and return an exit status. */
int rejoin_exec(const struct rejoin *rejoin);

#endif
