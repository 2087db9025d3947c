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

/* Called when the join timeout expires, the record cannot be published, or a
 * slot has given up. */
typedef void (*quorum_f)(const struct error *error, void *arg);

/* Called with a JOIN that quorum_defer() has kept.  The message is borrowed. */
typedef void (*quorum_join_f)(struct message *join, void *arg);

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

/* Publish TEXT, the mesh's list of proxies, beside the record. */
void quorum_publish_proxies(struct quorum *quorum, const char *text);

/* Return whether JOIN is the last, and must wait because the list of proxies
 * still occupies the streams that the ranks will use.  If so, pass JOIN to
 * RESUME afterwards. */
bool quorum_defer(struct quorum *quorum, struct message *join,
                  quorum_join_f resume);

bool quorum_is_complete(const struct quorum *quorum);

/* Return what keeps slots from joining, if more is known than that they are
 * late, or NULL.  The result is borrowed. */
const char *quorum_obstacle(const struct quorum *quorum);

/* Shorten the timeout, because the job will not run.  The remaining wait serves
 * only to send the other slots their exit status, so none is to wait for
 * proxies. */
void quorum_shorten(struct quorum *quorum);

/* Stop waiting, and remove the record.  FAILURE, unless it is NULL, is left
 * for any slots that are still to come.  Only the first call has an effect. The
 * work is done in the background, and quorum_destroy() waits a few seconds at
 * most for it. */
void quorum_close(struct quorum *quorum, const struct error *failure);

/* Return the inventories, indexed by slot and borrowed.  The host is NULL for a
 * slot that has not joined. */
const struct inventory *quorum_inventories(const struct quorum *quorum);

/* Return the join timeout in seconds, for any slot.  It is short if
 * HAS_CONFIG_ERROR, since the slots then join only to share that error. */
double quorum_timeout(const struct slot *slot, const struct config *config,
                      bool has_config_error);

/* Return the digest of CONFIG's programs and their arguments, by which the
 * slots tell launches apart, or DIGEST_UNKNOWN if CONFIG has an error. */
int quorum_command(const struct config *config);

#endif
