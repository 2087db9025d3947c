/* What a rank wants of the job's registry of published names, and the answer.
 * The values are opaque here.  registry.h is slot 0's side. */
#ifndef PCL_EXCHANGE_NAMES_CLIENT_H
#define PCL_EXCHANGE_NAMES_CLIENT_H

#include "exchange/rpc.h"

enum errand_kind {
    ERRAND_PUBLISH,
    ERRAND_LOOK_UP,
    ERRAND_UNPUBLISH, /* with no listing, all of the party's own */
    ERRAND_DEPART,    /* the party has exited */
};

/* The answer's status, unless it is FETCH_UNSERVED. */
enum errand_status {
    ERRAND_DONE,
    ERRAND_NOT_FOUND,
    ERRAND_TAKEN,
    ERRAND_TIMED_OUT,
    ERRAND_FULL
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
struct party {
    int world;
    int rank;
    int app;
    int node;
};

/* It borrows its key and value. */
struct listing {
    const char *key;
    const char *value;
    size_t length;
    int world; /* in an answer, of its publisher */
    int rank;
};

struct errand {
    enum errand_kind kind;
    struct party party;
    enum range range;
    enum lifetime lifetime;
    int wanted;          /* how many names a look-up waits for */
    int timeout;         /* in seconds, or 0 */
    struct buf listings; /* packed, and its own */
};

void listing_pack(const struct listing *listing, struct buf *out);

/* Take the next from READER, which it then points into.  Returns whether there
 * was one. */
bool listing_unpack(struct listing *listing, struct reader *reader);

/* The answer to a look-up is the listings that were found. */
void errand_send(const struct errand *errand, struct fetches *fetches,
                 fetch_f callback, void *arg);

/* Fills in ERRAND, whose listings are to be released, even if READER fails. */
void errand_unpack(struct errand *errand, struct reader *reader);

#endif
