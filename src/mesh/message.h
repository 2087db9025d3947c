/* A message between the launchers of a job.  Messages are reference-counted, so
 * that one body can be queued on many links.  A message must not change once it
 * has been sent. */
#ifndef PCL_MESH_MESSAGE_H
#define PCL_MESH_MESSAGE_H

#include <stdatomic.h>

#include "base/buf.h"

/* Increase this whenever the format of any message on any channel changes. */
enum { MESH_VERSION = 26 };

enum { MESSAGE_SIZE_MAX = 1 << 30 };

/* A broadcast goes to every slot, or to the first slot of each host. */
enum { MESSAGE_TO_ALL = -1, MESSAGE_TO_HOSTS = -2 };

/* Each channel has one subscriber in a slot, which defines its message
 * kinds. */
enum channel {
    CHANNEL_LINK,
    CHANNEL_MESH,
    CHANNEL_JOB,
    CHANNEL_OUTPUT,
    CHANNEL_FENCE,
    CHANNEL_RPC,
    CHANNEL_ISLAND,
    CHANNEL_CHECK,
    CHANNEL_EVENT,
    CHANNEL_FILES,
    CHANNEL_COUNT,
};

/* Messages keep their order within a lane.  Urgent messages overtake bulk
 * messages, and must fit in one frame.  Both overtake the chunks of files. */
enum lane { LANE_URGENT, LANE_BULK, LANE_FILES, LANE_COUNT };

struct message {
    atomic_int references;
    enum channel channel;
    int kind; /* 0 to 255 */
    enum lane lane;
    int from; /* a slot */
    int to;   /* a slot, or negative for a broadcast; set on receipt */
    struct buf body;
};

/* Return a message with an empty body.  The caller holds the only reference. */
struct message *message_create(enum channel channel, int kind, enum lane lane);
struct message *message_ref(struct message *message);

/* Any thread may call this. */
void message_unref(struct message *message);

struct reader message_reader(const struct message *message);

#endif
