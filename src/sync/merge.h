/* Decides what becomes of a file that arrives from another slot when its name
 * is taken, and keeps the list of such conflicts.  One merge serves a series of
 * archives, so that equal copies from several slots become one file.  The calls
 * block. */
#ifndef PCL_SYNC_MERGE_H
#define PCL_SYNC_MERGE_H

#include "sync/checksum.h"
#include "sync/manifest.h"

/* What to do if the file that has the name is different, and has changed since
 * the merge's base.  A file that has not changed is always replaced. */
enum merge_policy {
    MERGE_KEEP_BOTH, /* the new one becomes NAME.slotN */
    MERGE_KEEP_OLD,
    MERGE_REPLACE,
};

/* A name in the directory that is being written. */
struct merge_place {
    int parent;       /* a descriptor of the directory that it is in */
    const char *path; /* from the top; the last component is the name */
    int slot;         /* that the new file comes from */
};

struct merge_file {
    const char *temporary; /* its name in the same directory */
    mode_t mode;           /* with its type */
    off_t size;
    struct timespec mtime;
    struct checksum checksum; /* of its bytes, or of a link's target */
};

struct merge;

/* HOME is the directory's absolute path.  The result borrows it, and BASE, the
 * earlier state of the directory, which may be NULL. */
struct merge *merge_create(enum merge_policy policy, const char *home,
                           struct manifest *base);
void merge_destroy(struct merge *merge);

/* Give FILE its final name, or remove it.  Return 0, or -1 with errno set. */
int merge_add_file(struct merge *merge, const struct merge_place *place,
                   const struct merge_file *file);

/* Find or make the directory for PLACE.  Return its name, which the caller
 * frees, or NULL with errno set.  errno is 0 if the directory is to be left
 * out. */
char *merge_add_directory(struct merge *merge, const struct merge_place *place,
                          bool *is_new);

/* Remove the file or the empty directory at PLACE, unless it has changed. */
void merge_remove(const struct merge *merge, const struct merge_place *place);

/* The paths that were in conflict, and for MERGE_KEEP_BOTH the path that each
 * of the new files got.  The lists are borrowed, and have the same order. */
const struct strv *merge_conflicts(const struct merge *merge);
const struct strv *merge_copies(const struct merge *merge);

#endif
