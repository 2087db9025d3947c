/* One try at reaching a launcher.  Its addresses are called in order, each
 * a moment after the last, and the first to be established wins, so a dead
 * address costs that moment and not a TCP timeout. */
#ifndef PCL_MESH_DIAL_H
#define PCL_MESH_DIAL_H

#include "mesh/contact.h"
#include "mesh/link.h"

struct dial;

/* Called once, from the loop; it may destroy the dial.  It owns LINK, and
 * must set its owner.  If LINK is NULL, END and REASON say why. */
typedef void (*dial_f)(struct link *link, enum link_end end, const char *reason,
                       void *arg);

struct dial *dial_create(struct event_base *loop, struct tls *tls, int slot,
                         const struct contact *contact, dial_f callback,
                         void *arg);
void dial_destroy(struct dial *dial);

/* What has become of each address so far, which the caller frees; or NULL if
 * one has taken the connection, so that the network is not to blame. */
char *dial_last_error(const struct dial *dial);

#endif
