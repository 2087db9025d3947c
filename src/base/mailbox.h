/* The way from other threads to the event loop, which owns all state. */
#ifndef PCL_BASE_MAILBOX_H
#define PCL_BASE_MAILBOX_H

#include "base/error.h"

struct event_base;
struct mailbox;

typedef void (*mailbox_f)(void *arg);

/* NULL with ERROR set on failure. */
struct mailbox *mailbox_create(struct event_base *loop, struct error *error);

/* Calls that are still queued are dropped: drain first if they own memory. */
void mailbox_destroy(struct mailbox *mailbox);

/* In place of that, for a mailbox whose senders cannot be stopped: leave the
 * loop, so that posting stays safe and nothing more is run. */
void mailbox_detach(struct mailbox *mailbox);

/* Have the loop run CALLBACK(ARG), in the order posted.  Any thread. */
void mailbox_post(struct mailbox *mailbox, mailbox_f callback, void *arg);

/* Run what is queued now, without waiting for the loop's turn. */
void mailbox_drain(struct mailbox *mailbox);

#endif
