/* Decides what becomes of a file that arrives from another slot when its name
 * is taken, and keeps the list of such conflicts.  One merge serves a series of
 * archives, so that equal copies from several slots become one file.  The calls
 * block. */
#ifndef PCL_SYNC_MERGE_H
#define PCL_SYNC_MERGE_H

#include "sync/checksum.h"
#include "sync/tracker.h"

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

/* With a TRACKER, which is borrowed, a file counts as unchanged if its sender
 * has seen it.  The tracker is told of all that arrives. */
struct merge *merge_create_tracked(enum merge_policy policy, const char *home,
                                   struct tracker *tracker);
void merge_destroy(struct merge *merge);
bool merge_is_tracked(const struct merge *merge);

/* Give a conflict's copy a new name, even if an old copy has not changed. */
void merge_keep_copies(struct merge *merge);

/* Leave out PATHS, whose contents are taken over, and all below them. */
void merge_skip(struct merge *merge, struct strv *paths);
bool merge_skips(const struct merge *merge, const char *path);

/* Give FILE its final name, or remove it.  Return 0, or -1 with errno set. */
int merge_add_file(struct merge *merge, const struct merge_place *place,
                   const struct merge_file *file);

/* Find or make the directory for PLACE.  Return its name, which the caller
 * frees, or NULL with errno set.  errno is 0 if the directory is to be left
 * out. */
char *merge_add_directory(struct merge *merge, const struct merge_place *place,
                          bool *is_new);

/* In a tracked merge, make the directory that was already at PLACE writable.
 * *MODE is the sender's.  Return whether the directory is to get *MODE, which
 * may have been replaced, once it has been written. */
bool merge_unlock_directory(const struct merge *merge,
                            const struct merge_place *place, mode_t *mode);

/* Record that the directory at PLACE has got its mode. */
void merge_note_mode(const struct merge *merge,
                     const struct merge_place *place);

/* Return once a change to a file that has arrived would be noticed. */
void merge_await_clock(const struct merge *merge);

/* Remove the file or the empty directory at PLACE, unless it has changed and
 * the policy keeps it.  A tracked merge also removes a directory's unchanged
 * contents. */
void merge_remove(const struct merge *merge, const struct merge_place *place);

/* The paths that were in conflict, and for MERGE_KEEP_BOTH the path that each
 * of the new files got.  The lists are borrowed, and have the same order. */
const struct strv *merge_conflicts(const struct merge *merge);
const struct strv *merge_copies(const struct merge *merge);

#endif
