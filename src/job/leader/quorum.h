/* The lead's wait for every slot to join: it publishes the record, collects
 * the inventories, and says who is missing and why. */
#ifndef PCL_JOB_LEADER_QUORUM_H
#define PCL_JOB_LEADER_QUORUM_H

#include <stdbool.h>

#include "batch/slot.h"
#include "job/proto/config.h"
#include "mesh/mesh.h"

struct gathering;

/* The wait has run out, or is in vain. */
typedef void (*gathering_f)(const struct error *error, void *arg);

/* Borrows its arguments.  NULL with ERROR set on failure. */
struct gathering *gathering_create(struct event_base *loop, struct mesh *mesh,
                                   const struct slot *slot,
                                   const struct config *config,
                                   gathering_f failed, void *arg,
                                   struct error *error);
void gathering_destroy(struct gathering *gathering);

/* Take SLOT's inventory from READER.  -1 if it is malformed or a repeat. */
int gathering_add(struct gathering *gathering, int slot, struct reader *reader);

bool gathering_is_complete(const struct gathering *gathering);

/* The job will not run: wait only a little longer to tell the others. */
void gathering_shorten(struct gathering *gathering);

/* Stop waiting, and remove the record.  It may be called again. */
void gathering_close(struct gathering *gathering);

/* By slot; a slot that has not joined has no host.  Borrowed. */
const struct inventory *
gathering_inventories(const struct gathering *gathering);

/* For any slot: how long to wait for the others with CONFIG, or if DOOMED
 * only to tell them that the job will not run. */
double gathering_patience(const struct slot *slot, const struct config *config,
                          bool doomed);

/* For any slot: leave word for slot 0, whose record has TAG, that it cannot
 * be reached. */
void gathering_complain(const struct slot *slot, const char *tag,
                        const char *text);

#endif
