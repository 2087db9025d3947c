/* Whole-file operations.  Those that can fail return 0, or -1 with errno.
 * Any thread. */
#ifndef PCL_BASE_FILE_H
#define PCL_BASE_FILE_H

#include <stddef.h>

#include "base/buf.h"
#include "base/strv.h"

/* Append to OUT all that is left to read; EFBIG beyond LIMIT bytes. */
int file_read_fd(int fd, size_t limit, struct buf *out);
int file_read(const char *path, size_t limit, struct buf *out);

bool file_is_regular(const char *path);

/* PATH as seen from BASE, by its text alone.  Either may be NULL, and the
 * result is if both are.  The caller frees it. */
char *path_resolve(const char *base, const char *path);

/* Write everything, waiting for a descriptor that is non-blocking. */
int file_write_all(int fd, const void *data, size_t length);

/* Create PATH, which must not exist, for its owner alone. */
int file_create(const char *path, const struct buf *contents);

/* Append the names in DIRECTORY, without "." and "..", to NAMES. */
int file_list(const char *directory, struct strv *names);

/* Remove what can be removed of PATH, following no link. */
void file_remove_tree(const char *path);

/* Call VISIT, if not NULL, for each descriptor that is open.  Returns how many
 * there are, or -1. */
int file_each_descriptor(void (*visit)(int fd));

/* Close *FD unless it is -1, and make it -1.  Preserves errno. */
void file_close(int *fd);

#endif
