/* A client for chirp, the protocol by which a job reaches its submit host
 * through HTCondor's starter.
 *
 * Calls block, for CHIRP_SECONDS at most.  Each returns 0 or a negative
 * CHIRP_ code.  After CHIRP_BROKEN the connection is of no further use. */
#ifndef PCL_BATCH_CONDOR_CHIRP_H
#define PCL_BATCH_CONDOR_CHIRP_H

#include "base/buf.h"

enum {
    CHIRP_SECONDS = 20,
    CHIRP_REQUEST_MAX = 5120, /* the starter's limit */
    CHIRP_REPLY_MAX = 1 << 20,
};

enum {
    CHIRP_UNAUTHENTICATED = -1,
    CHIRP_DENIED = -2,
    CHIRP_MISSING = -3,
    CHIRP_TOO_BIG = -5,
    CHIRP_NO_SPACE = -6,
    CHIRP_DISABLED = -8,
    CHIRP_BUSY = -10,
    CHIRP_TRY_AGAIN = -11,
    CHIRP_OFFLINE = -17,
    CHIRP_UNKNOWN = -127,
    /* Ours, not the protocol's. */
    CHIRP_BROKEN = -1000, /* no connection, no answer or a senseless one */
    CHIRP_NO_CONFIG = -1001,
};

struct chirp;

/* Connect and log in as the file at CONFIG_PATH says; it may be NULL. */
int chirp_connect(const char *config_path, struct chirp **chirp);

/* Speak over FD, a connected socket that the client then owns. */
struct chirp *chirp_create(int fd);
void chirp_destroy(struct chirp *chirp);

/* These append to OUT. */
int chirp_get_attribute(struct chirp *chirp, const char *name, struct buf *out);
int chirp_get_file(struct chirp *chirp, const char *path, struct buf *out);
int chirp_list(struct chirp *chirp, const char *directory, struct buf *out);

/* The file is for its owner alone.  Readers may see it half written. */
int chirp_put_file(struct chirp *chirp, const char *path,
                   const struct buf *contents);
int chirp_unlink(struct chirp *chirp, const char *path);

/* NAME is one of ours, and EXPRESSION in the ad's syntax. */
int chirp_set_attribute(struct chirp *chirp, const char *name,
                        const char *expression);

/* Add a line to the job's user log.  HTCondor keeps 127 bytes of it. */
int chirp_log(struct chirp *chirp, const char *text);

const char *chirp_strerror(int code);

#endif
