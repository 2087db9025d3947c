/* The ids that two processes must have in common for MPI's shared-memory
 * transports to work between them: kernel, user and Linux namespaces. */
#ifndef PCL_HOST_NAMESPACES_H
#define PCL_HOST_NAMESPACES_H

#include <stdbool.h>

#include "base/buf.h"

enum { NS_ID_SIZE = 40 };

/* A namespace id is the target of a link in /proc/self/ns, or empty if the link
 * cannot be read. */
struct ns_ids {
    /* The kernel's boot id, and the effective "UID:GID". */
    char boot[NS_ID_SIZE];
    char user[NS_ID_SIZE];
    char pid_namespace[NS_ID_SIZE];
    char user_namespace[NS_ID_SIZE];
    char network_namespace[NS_ID_SIZE];
    bool has_contained_ranks; /* the ranks will run in containers */
    bool has_user_shm_dir;    /* the user chose the shared-memory directory */
};

/* Return this process's ids.  The two flags are false, for the caller to
 * set. */
struct ns_ids ns_ids_read_own(void);

void ns_ids_pack(const struct ns_ids *ids, struct buf *out);
struct ns_ids ns_ids_unpack(struct reader *reader);

#endif
