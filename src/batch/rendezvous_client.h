/* One launcher's use of the rendezvous, on a thread of its own, so that a
 * stalled submit host or file system delays nothing on the event loop.  The
 * functions return at once, and their work is done in order. */
#ifndef PCL_BATCH_RENDEZVOUS_CLIENT_H
#define PCL_BATCH_RENDEZVOUS_CLIENT_H

#include <stdbool.h>

#include "batch/slot.h"

struct event_base;
struct rendezvous_client;

struct rendezvous_reply {
    /* Why this launcher must give up; the status is 0 if it need not. */
    struct error error;
    /* At slot 0, a slot's connect error; elsewhere, the record.  The note is
     * empty if there is none for this launcher yet. */
    struct buf note;
    struct buf proxies;     /* if they were wanted, and there is a record */
    bool is_published;      /* at slot 0: the other slots can read the record */
    bool has_job_succeeded; /* elsewhere: there is nothing left to join */
};

/* REPLY is borrowed. */
typedef void (*rendezvous_reply_f)(const struct rendezvous_reply *reply,
                                   void *arg);

/* COMMAND is a digest of the slot's programs; see launch_key.h.  The result
 * borrows SLOT's rendezvous and scratch directory, and its transfer, for
 * transfer_query_slot_0(). Return NULL with ERROR set on failure. */
struct rendezvous_client *
rendezvous_client_create(struct event_base *loop, const struct slot *slot,
                         int command, double join_timeout,
                         rendezvous_reply_f replied, void *arg,
                         struct error *error);

/* Wait a few seconds at most for the outstanding work, and destroy CLIENT,
 * which may be NULL.  This is for after the loop has ended. */
void rendezvous_client_destroy(struct rendezvous_client *client);

/* At a slot other than 0: look for the record, and reply.  Only one request may
 * be outstanding, of this kind or the next. */
void rendezvous_client_fetch(struct rendezvous_client *client,
                             bool wants_proxies);

/* At slot 0: publish RECORD, if that is still to be done and no other launch is
 * joining, or else look for notes from the slots for which IS_MISSING is true.
 * Then reply.  The arguments are copied. */
void rendezvous_client_publish(struct rendezvous_client *client,
                               const struct buf *record,
                               const bool *is_missing);

/* Post TEXT as the note NAME, which is RENDEZVOUS_CONNECT_ERROR or
 * RENDEZVOUS_PROXIES.  The job can do without it, so a failure is ignored.
 * Then call POSTED, unless it is NULL, with the argument of the replies. */
void rendezvous_client_post(struct rendezvous_client *client, const char *name,
                            const char *text, rendezvous_reply_f posted);

/* Return whether a note that is being posted occupies the job's stdin and
 * stdout, so that no rank may start meanwhile. */
bool rendezvous_client_uses_stdio(const struct rendezvous_client *client);

/* End the use of the rendezvous, and send no more replies.  Slot 0 removes its
 * record.  FAILURE, unless it is NULL, is left for the slots that are to come:
 * by slot 0 for those for which IS_MISSING is true, or for all if that is NULL,
 * and by any other slot for slot 0.  Only the first call has an effect. */
void rendezvous_client_close(struct rendezvous_client *client,
                             const struct error *failure,
                             const bool *is_missing);

#endif
