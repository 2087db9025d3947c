/* The lead takes a census of one world: it asks every slot, and waits a moment
 * for the answers. */
#ifndef PCL_JOB_LEADER_HANG_QUERY_H
#define PCL_JOB_LEADER_HANG_QUERY_H

#include "job/leader/world_monitor.h"

struct inquiry;

/* AWAITED is from census_describe(), and borrowed. */
typedef void (*inquiry_f)(const char *awaited, void *arg);

/* Borrows its arguments. */
struct inquiry *inquiry_create(struct event_base *loop, struct mesh *mesh,
                               const struct ledger *ledger, inquiry_f done,
                               void *arg);
void inquiry_destroy(struct inquiry *inquiry);

/* Unless one is under way.  Either way the callback follows. */
void inquiry_begin(struct inquiry *inquiry, int world);

/* Take SLOT's COUNTED.  -1 if it is malformed. */
int inquiry_add(struct inquiry *inquiry, int slot, struct reader *reply);

#endif
