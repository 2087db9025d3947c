/* Records how long each phase of the job takes in slot 0, for --timing. */
#ifndef PCL_JOB_LEADER_TIMING_H
#define PCL_JOB_LEADER_TIMING_H

#include "base/strv.h"
#include "mesh/mesh.h"

struct timing;

/* ORIGIN is the time at which the first phase began. */
struct timing *timing_create(double origin);
void timing_destroy(struct timing *timing);

/* Record that the phase named PHASE has just ended. */
void timing_mark(struct timing *timing, const char *phase);

/* Add the number of times that a slot polled the rendezvous before it
 * joined. */
void timing_count_reads(struct timing *timing, int reads);

/* Append a line for each phase, and one for the traffic of MESH. */
void timing_describe(const struct timing *timing, const struct mesh *mesh,
                     struct strv *lines);

#endif
