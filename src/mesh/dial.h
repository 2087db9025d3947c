/* One attempt to connect to another launcher, which may have several addresses.
 * Connections to them start in order, a moment apart, and the first to be
 * authenticated wins, so a dead address costs that moment and not a TCP
 * timeout. */
#ifndef PCL_MESH_DIAL_H
#define PCL_MESH_DIAL_H

#include "mesh/contact.h"
#include "mesh/link.h"

struct dial;

/* The callback runs once, from the event loop, and may destroy the dial.  It
 * owns LINK, and must call link_set_owner().  If LINK is NULL, END and REASON
 * give the cause. */
typedef void (*dial_f)(struct link *link, enum link_end end, const char *reason,
                       void *arg);

/* Start connecting to the launcher of SLOT at CONTACT, which is copied.
 * GREETING is the link's first message; this consumes the caller's reference.
 */
struct dial *dial_create(struct event_base *loop, struct tls *tls, int slot,
                         const struct contact *contact,
                         struct message *greeting, dial_f callback, void *arg);
void dial_destroy(struct dial *dial);

/* Describe the outcome at each address so far.  The caller frees the result.
 * Return NULL if any address has accepted the TCP connection, since the network
 * is then not the cause. */
char *dial_last_error(const struct dial *dial);

#endif
