/* A client for chirp, the protocol by which a job reaches its access point
 * through HTCondor's starter.
 *
 * Requests block, with a timeout of CHIRP_SECONDS.  Each returns 0 or a
 * negative CHIRP_ code.  After CHIRP_BROKEN the connection is unusable. */
#ifndef PCL_BATCH_CONDOR_CHIRP_H
#define PCL_BATCH_CONDOR_CHIRP_H

#include <sys/stat.h>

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
    /* This client's own codes, which are not part of the protocol. */
    CHIRP_BROKEN = -1000, /* no connection, no reply or a malformed reply */
    CHIRP_NO_CONFIG = -1001,
};

struct chirp;

/* Connect and log in with the address and cookie in the file at CONFIG_PATH,
 * and set *CHIRP, which the caller destroys.  Return CHIRP_NO_CONFIG if
 * CONFIG_PATH is NULL or the file is unusable. */
int chirp_connect(const char *config_path, struct chirp **chirp);

/* Create a client that takes ownership of FD, a connected socket. */
struct chirp *chirp_create(int fd);
void chirp_destroy(struct chirp *chirp);

/* Append to OUT a job attribute's expression, a file's contents, or a
 * directory's entries, one per line. */
int chirp_get_attribute(struct chirp *chirp, const char *name, struct buf *out);
int chirp_get_file(struct chirp *chirp, const char *path, struct buf *out);
int chirp_list(struct chirp *chirp, const char *directory, struct buf *out);

/* Set the mode, size and mtime in INFO.  The first follows a symbolic link. */
int chirp_stat(struct chirp *chirp, const char *path, struct stat *info);
int chirp_lstat(struct chirp *chirp, const char *path, struct stat *info);

/* Read a file of any size.  On success, chirp_open() returns a descriptor, and
 * the next two the number of bytes, which is 0 at the file's end. */
int chirp_open(struct chirp *chirp, const char *path);
int chirp_read(struct chirp *chirp, int fd, void *bytes, size_t size);
int chirp_read_at(struct chirp *chirp, int fd, void *bytes, size_t size,
                  int offset);
int chirp_close(struct chirp *chirp, int fd);

/* Write CONTENTS to PATH on the access point, with mode 0600.  Readers may see
 * the file half written. */
int chirp_put_file(struct chirp *chirp, const char *path,
                   const struct buf *contents);
int chirp_rename(struct chirp *chirp, const char *from, const char *to);
int chirp_unlink(struct chirp *chirp, const char *path);

/* Set a job attribute to EXPRESSION, which is in ClassAd syntax.  NAME is sent
 * unescaped, so it must not come from outside the launcher. */
int chirp_set_attribute(struct chirp *chirp, const char *name,
                        const char *expression);

/* Add TEXT to the job's user log.  HTCondor keeps only the first 127 bytes. */
int chirp_log(struct chirp *chirp, const char *text);

/* Return whether a request that failed with CODE may succeed later.  A shadow
 * does not respond while it reconnects. */
bool chirp_is_transient(int code);

const char *chirp_strerror(int code);

#endif
