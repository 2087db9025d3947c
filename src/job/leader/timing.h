/* For --timing: how long each phase of the job took, as slot 0 saw it.  No I/O.
 */
#ifndef PCL_JOB_LEADER_TIMING_H
#define PCL_JOB_LEADER_TIMING_H

#include "base/strv.h"
#include "mesh/mesh.h"

struct timing;

/* The first phase began at the time ORIGIN. */
struct timing *timing_create(double origin);
void timing_destroy(struct timing *timing);

/* The phase that did WHAT is over. */
void timing_mark(struct timing *timing, const char *what);

/* A slot has joined, after so many READS of the record. */
void timing_count_reads(struct timing *timing, int reads);

/* Append a line for each phase, and one for the traffic of MESH. */
void timing_describe(const struct timing *timing, const struct mesh *mesh,
                     struct strv *lines);

#endif
