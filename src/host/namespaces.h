/* What two processes must have in common to share memory as MPI does. */
#ifndef PCL_HOST_NAMESPACES_H
#define PCL_HOST_NAMESPACES_H

#include <stdbool.h>

#include "base/buf.h"

enum { IDENTITY_WORD_SIZE = 40 };

/* The namespaces are as /proc names them; empty where it does not. */
struct identity {
    char boot[IDENTITY_WORD_SIZE];
    char user[IDENTITY_WORD_SIZE];
    char pid_namespace[IDENTITY_WORD_SIZE];
    char user_namespace[IDENTITY_WORD_SIZE];
    char network_namespace[IDENTITY_WORD_SIZE];
    bool has_contained_ranks; /* its ranks will have an identity of their own */
    bool has_own_backing;     /* the user has said where the segments go */
};

/* Ours, with the flags left to the caller. */
struct identity identity_take(void);

void identity_pack(const struct identity *identity, struct buf *out);
struct identity identity_unpack(struct reader *reader);

#endif
