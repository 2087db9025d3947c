/* What a rank wants of the job's registry of published names, and the answer.
 * The values are opaque here.  registry.h is slot 0's side. */
#ifndef PCL_EXCHANGE_NAMES_CLIENT_H
#define PCL_EXCHANGE_NAMES_CLIENT_H

#include "exchange/rpc.h"

enum name_request_kind {
    NAME_PUBLISH,
    NAME_LOOKUP,
    NAME_UNPUBLISH,    /* with no listing, all of the party's own */
    NAME_OWNER_EXITED, /* the party has exited */
};

/* The answer's status, unless it is RPC_UNSERVED. */
enum name_request_status {
    NAME_STATUS_DONE,
    NAME_STATUS_NOT_FOUND,
    NAME_STATUS_TAKEN,
    NAME_STATUS_TIMED_OUT,
    NAME_STATUS_FULL
};

/* Whom a name is for, or whose names are sought. */
enum range { RANGE_JOB, RANGE_WORLD, RANGE_NODE, RANGE_RANK };

/* Until what a name stays. */
enum lifetime {
    LIFETIME_JOB,
    LIFETIME_APP,
    LIFETIME_RANK,
    LIFETIME_FIRST_READ
};

/* A rank. */
struct name_owner {
    int world;
    int rank;
    int app;
    int node;
};

/* It borrows its key and value. */
struct name_entry {
    const char *key;
    const char *value;
    size_t length;
    int world; /* in an answer, of its publisher */
    int rank;
};

struct name_request {
    enum name_request_kind kind;
    struct name_owner owner;
    enum range range;
    enum lifetime lifetime;
    int wanted;         /* how many names a look-up waits for */
    int timeout;        /* in seconds, or 0 */
    struct buf entries; /* packed, and its own */
};

void name_entry_pack(const struct name_entry *name_entry, struct buf *out);

/* Take the next from READER, which it then points into.  Returns whether there
 * was one. */
bool name_entry_unpack(struct name_entry *name_entry, struct reader *reader);

/* The answer to a look-up is the listings that were found. */
void name_request_send(const struct name_request *name_request, struct rpc *rpc,
                       rpc_reply_f callback, void *arg);

/* Fills in NAME_REQUEST, whose listings are to be released, even if READER
 * fails. */
void name_request_unpack(struct name_request *name_request,
                         struct reader *reader);

#endif
