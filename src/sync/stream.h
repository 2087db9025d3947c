/* The two ends of an archive's journey, as the event loop sees them.  A sender
 * reads one chunk on a worker thread for each credit that it is given, and a
 * receiver writes each chunk on a worker thread and then reports that.  The
 * credit bounds the memory of every launcher on the way.
 *
 * No callback runs after its sender or receiver has been destroyed, which may
 * be done from a callback.  The worker must outlive both. */
#ifndef PCL_SYNC_STREAM_H
#define PCL_SYNC_STREAM_H

#include "base/worker.h"
#include "mesh/message.h"
#include "sync/archiver.h"
#include "sync/extractor.h"

/* The number of chunks that may be on their way. */
enum { STREAM_WINDOW = 16 };

struct sender;

/* The callback takes over the reference to CHUNK. */
typedef void (*sender_f)(struct message *chunk, bool is_last, void *arg);

/* The chunks become messages of KIND on CHANNEL_FILES.  The result takes over
 * ARCHIVER. */
struct sender *sender_create(struct worker *worker, struct archiver *archiver,
                             int kind, sender_f callback, void *arg);
void sender_destroy(struct sender *sender);
void sender_add_credit(struct sender *sender, int chunks);

/* Make the archive end early; see archiver_stop().  SENDER may be NULL. */
void sender_stop(struct sender *sender);

struct receiver;

/* The outcome of one chunk.  The errors are set only for the last, and have
 * status 0 if there was none. */
struct receipt {
    bool is_last;
    struct error sender_error;
    struct error error;
};

typedef void (*receiver_f)(const struct receipt *receipt, void *arg);

/* The arguments are those of extractor_create(), and must outlive the worker.
 */
struct receiver *receiver_create(struct worker *worker, const char *directory,
                                 struct merge *merge, int slot,
                                 receiver_f callback, void *arg);
void receiver_destroy(struct receiver *receiver);

/* Return 0, or -1 if the sender has exceeded its credit. */
int receiver_put(struct receiver *receiver, struct message *message);

#endif
