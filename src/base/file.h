/* Utilities for files, directories and file descriptors.  Unless noted, a
 * function that can fail returns 0, or -1 with errno set.  All functions are
 * thread-safe. */
#ifndef PCL_BASE_FILE_H
#define PCL_BASE_FILE_H

#include <stddef.h>

#include "base/buf.h"
#include "base/strv.h"

/* Read to end of file, appending to OUT.  Fail with EFBIG if there are more
 * than LIMIT bytes. */
int file_read_fd(int fd, size_t limit, struct buf *out);
int file_read(const char *path, size_t limit, struct buf *out);

bool file_is_regular(const char *path);

/* Resolve PATH against the directory BASE, without consulting the file system.
 * If one argument is NULL, return a copy of the other; if both are, return
 * NULL.  The caller frees the result. */
char *path_resolve(const char *base, const char *path);

/* These work on the text of a path alone.  path_normalize() drops empty and "."
 * components, and the caller frees its result.  path_depth() counts the
 * slashes. path_is_name() accepts one component other than "." and "..". */
char *path_normalize(const char *path);
int path_depth(const char *path);
bool path_is_name(const char *path);
bool path_is_inside(const char *path, const char *directory);

/* Write all LENGTH bytes.  This blocks even if FD is non-blocking. */
int file_write_all(int fd, const void *data, size_t length);

/* Create PATH, which must not exist, with mode 0600 and the given CONTENTS. */
int file_create(const char *path, const struct buf *contents);

/* Append the names in DIRECTORY, without "." and "..", to NAMES. */
int file_list(const char *directory, struct strv *names);

/* Do the same, but put DIRECTORY before each name. */
int file_list_paths(const char *directory, struct strv *paths);

/* Remove PATH recursively, ignoring errors and not following symbolic links. */
void file_remove_tree(const char *path);

/* Call VISIT, unless it is NULL, for each open file descriptor.  Return the
 * number of open descriptors, or -1. */
int file_each_descriptor(void (*visit)(int fd));

/* Close *FD unless it is -1, and set it to -1.  errno is preserved. */
void file_close(int *fd);

#endif
