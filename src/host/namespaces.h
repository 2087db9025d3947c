/* What two processes must have in common to share memory as MPI does. */
#ifndef PCL_HOST_NAMESPACES_H
#define PCL_HOST_NAMESPACES_H

#include <stdbool.h>

#include "base/buf.h"

enum { NS_IDS_WORD_SIZE = 40 };

/* The namespaces are as /proc names them; empty where it does not. */
struct ns_ids {
    char boot[NS_IDS_WORD_SIZE];
    char user[NS_IDS_WORD_SIZE];
    char pid_namespace[NS_IDS_WORD_SIZE];
    char user_namespace[NS_IDS_WORD_SIZE];
    char network_namespace[NS_IDS_WORD_SIZE];
    bool has_contained_ranks; /* its ranks will have an identity of their own */
    bool has_user_shm_dir;    /* the user has said where the segments go */
};

/* Ours, with the flags left to the caller. */
struct ns_ids ns_ids_read_own(void);

void ns_ids_pack(const struct ns_ids *ids, struct buf *out);
struct ns_ids ns_ids_unpack(struct reader *reader);

#endif
