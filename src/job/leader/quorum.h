/* Waits in slot 0 for every slot to join the job.  Publishes the rendezvous
 * record (slot 0's addresses and the job's secret) at the rendezvous, collects
 * each slot's inventory, and reports which slots are missing and why. */
#ifndef PCL_JOB_LEADER_QUORUM_H
#define PCL_JOB_LEADER_QUORUM_H

#include <stdbool.h>

#include "batch/slot.h"
#include "job/proto/config.h"
#include "mesh/mesh.h"

struct quorum;

/* Called when the join timeout expires. */
typedef void (*quorum_f)(const struct error *error, void *arg);

/* Publish the record and start the timeout, if there are other slots.  The
 * result borrows the arguments.  Return NULL with ERROR set on failure. */
struct quorum *quorum_create(struct event_base *loop, struct mesh *mesh,
                             const struct slot *slot,
                             const struct config *config, quorum_f failed,
                             void *arg, struct error *error);
void quorum_destroy(struct quorum *quorum);

/* Take over the INVENTORY of SLOT, which has joined.  Return 0, or -1 if it has
 * joined before. */
int quorum_add(struct quorum *quorum, int slot, struct inventory *inventory);

bool quorum_is_complete(const struct quorum *quorum);

/* Shorten the timeout, because the job will not run.  The remaining wait serves
 * only to send the other slots their exit status. */
void quorum_shorten(struct quorum *quorum);

/* Stop waiting, and remove the record.  This may be called more than once. */
void quorum_close(struct quorum *quorum);

/* Return the inventories, indexed by slot and borrowed.  The host is NULL for a
 * slot that has not joined. */
const struct inventory *quorum_inventories(const struct quorum *quorum);

/* Return the join timeout in seconds, for any slot.  It is short if
 * HAS_CONFIG_ERROR, since the slots then join only to share that error. */
double quorum_timeout(const struct slot *slot, const struct config *config,
                      bool has_config_error);

/* Post TEXT at the rendezvous, so that slot 0 can report why this slot cannot
 * connect to it.  TAG identifies the rendezvous record that this slot tried. */
void quorum_post_connect_error(const struct slot *slot, const char *tag,
                               const char *text);

#endif
