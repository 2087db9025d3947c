/* A queue through which other threads run callbacks on the event loop's thread,
 * which owns all of the launcher's state. */
#ifndef PCL_BASE_MAILBOX_H
#define PCL_BASE_MAILBOX_H

#include "base/error.h"

struct event_base;
struct mailbox;

typedef void (*mailbox_f)(void *arg);

/* Return a new mailbox, or NULL with ERROR set. */
struct mailbox *mailbox_create(struct event_base *loop, struct error *error);

/* Free MAILBOX and drop the queued callbacks.  Call mailbox_drain() first if
 * their arguments own memory. */
void mailbox_destroy(struct mailbox *mailbox);

/* Use this instead of mailbox_destroy() if the posting threads cannot be
 * stopped.  The mailbox is removed from the loop but not freed, so posting
 * stays safe and no more callbacks run. */
void mailbox_detach(struct mailbox *mailbox);

/* Queue CALLBACK(ARG) to run on the loop, in the order posted.  Thread-safe. */
void mailbox_post(struct mailbox *mailbox, mailbox_f callback, void *arg);

/* Run the queued callbacks at once, without waiting for the loop. */
void mailbox_drain(struct mailbox *mailbox);

#endif
