/* The lead's wait for every slot to join: it publishes the record, collects
 * the inventories, and says who is missing and why. */
#ifndef PCL_JOB_LEADER_QUORUM_H
#define PCL_JOB_LEADER_QUORUM_H

#include <stdbool.h>

#include "batch/slot.h"
#include "job/proto/config.h"
#include "mesh/mesh.h"

struct quorum;

/* The wait has run out, or is in vain. */
typedef void (*quorum_f)(const struct error *error, void *arg);

/* Borrows its arguments.  NULL with ERROR set on failure. */
struct quorum *quorum_create(struct event_base *loop, struct mesh *mesh,
                             const struct slot *slot,
                             const struct config *config, quorum_f failed,
                             void *arg, struct error *error);
void quorum_destroy(struct quorum *quorum);

/* Take SLOT's inventory from READER.  -1 if it is malformed or a repeat. */
int quorum_add(struct quorum *quorum, int slot, struct reader *reader);

bool quorum_is_complete(const struct quorum *quorum);

/* The job will not run: wait only a little longer to tell the others. */
void quorum_shorten(struct quorum *quorum);

/* Stop waiting, and remove the record.  It may be called again. */
void quorum_close(struct quorum *quorum);

/* By slot; a slot that has not joined has no host.  Borrowed. */
const struct inventory *quorum_inventories(const struct quorum *quorum);

/* For any slot: how long to wait for the others with CONFIG, or if DOOMED
 * only to tell them that the job will not run. */
double quorum_timeout(const struct slot *slot, const struct config *config,
                      bool doomed);

/* For any slot: leave word for slot 0, whose record has TAG, that it cannot
 * be reached. */
void quorum_post_connect_error(const struct slot *slot, const char *tag,
                               const char *text);

#endif
