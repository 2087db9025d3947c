/* The client's side of the job's name service (publish, look up and unpublish,
 * as in MPI_Publish_name): the requests that a slot sends to slot 0 for its
 * ranks, and the replies.  The values are opaque here.  names_server.h is slot
 * 0's side. */
#ifndef PCL_EXCHANGE_NAMES_CLIENT_H
#define PCL_EXCHANGE_NAMES_CLIENT_H

#include "exchange/rpc.h"

enum name_request_kind {
    NAME_PUBLISH,
    NAME_LOOKUP,
    NAME_UNPUBLISH,    /* with no entries, all of the owner's names */
    NAME_OWNER_EXITED, /* the requesting rank has exited */
};

/* The status of a reply, unless it is RPC_UNSERVED. */
enum name_request_status {
    NAME_STATUS_DONE,
    NAME_STATUS_NOT_FOUND,
    NAME_STATUS_DUPLICATE,
    NAME_STATUS_TIMED_OUT,
    NAME_STATUS_FULL
};

/* Which ranks may find a published name, or whose names a look-up searches,
 * relative to the requesting rank.  A world is one MPI_COMM_WORLD. */
enum range { RANGE_JOB, RANGE_WORLD, RANGE_NODE, RANGE_RANK };

/* How long a name stays published. */
enum lifetime {
    LIFETIME_JOB,
    LIFETIME_APP,
    LIFETIME_RANK,
    LIFETIME_FIRST_READ
};

/* The rank that makes a request. */
struct name_owner {
    int world;
    int rank;
    int app;
    int node;
};

/* One name.  The key and the value are borrowed. */
struct name_entry {
    const char *key;
    const char *value;
    size_t length;
    int world; /* in a reply, world and rank identify the publisher */
    int rank;
};

struct name_request {
    enum name_request_kind kind;
    struct name_owner owner;
    enum range range;
    enum lifetime lifetime;
    int wanted;         /* how many names a look-up waits for */
    int timeout;        /* in seconds, or 0 for none */
    struct buf entries; /* packed name_entry items; owned by the request */
};

void name_entry_pack(const struct name_entry *entry, struct buf *out);

/* Read the next ENTRY, which then points into READER's data.  Return whether
 * there was one. */
bool name_entry_unpack(struct name_entry *entry, struct reader *reader);

/* Send REQUEST to slot 0.  The reply to a look-up holds the entries that were
 * found. */
void name_request_send(const struct name_request *request, struct rpc *rpc,
                       rpc_reply_f callback, void *arg);

/* Fill in REQUEST.  The caller releases its entries, even if READER fails. */
void name_request_unpack(struct name_request *request, struct reader *reader);

#endif
