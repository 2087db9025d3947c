/* A directory from which files are read in order to be sent to other slots: one
 * on this host, or one on HTCondor's access point.  Every call blocks.  Paths
 * are relative to the directory, and a call that fails returns -1 with errno
 * set. */
#ifndef PCL_SYNC_FILE_SOURCE_H
#define PCL_SYNC_FILE_SOURCE_H

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/strv.h"

enum link_policy {
    LINKS_FOLLOW, /* read what a symbolic link points to */
    LINKS_KEEP,   /* but make an absolute link into the directory relative */
    LINKS_ANCHOR, /* and also make a relative link out of it absolute */
};

/* A source has at most one file open. */
struct file_source {
    int (*stat)(struct file_source *source, const char *path,
                struct stat *info);
    int (*list)(struct file_source *source, const char *path,
                struct strv *names);
    /* Return a link's target, which the caller frees, or NULL. */
    char *(*read_link)(struct file_source *source, const char *path);
    int (*open)(struct file_source *source, const char *path);
    ssize_t (*read)(struct file_source *source, void *bytes, size_t size);
    void (*close)(struct file_source *source);
    void (*destroy)(struct file_source *source);
};

/* Read from DIRECTORY.  HOME, its absolute path when its links were made, is
 * used for LINKS_KEEP and LINKS_ANCHOR.  The strings are copied. */
struct file_source *file_source_create_local(const char *directory,
                                             const char *home,
                                             enum link_policy links);

/* Return the descriptor of the file that a local SOURCE has open, or -1. */
int file_source_local_fd(const struct file_source *source);

/* Read through chirp from DIRECTORY, which may be relative to the job's submit
 * directory, and follow links.  Return NULL with ERROR set on failure. */
struct file_source *file_source_create_chirp(const char *directory,
                                             struct error *error);

void file_source_destroy(struct file_source *source);

/* Return TARGET, that of the link at PATH within the directory HOME, as it is
 * to be in another slot.  The caller frees the result. */
char *link_translate(const char *home, const char *path, const char *target,
                     enum link_policy links);

#endif
