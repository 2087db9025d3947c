/* A list of the files, directories and symbolic links in a directory tree, with
 * the attributes that show whether one has changed.  Sockets, FIFOs and devices
 * hold no data, and are left out.  The functions that read the tree block. */
#ifndef PCL_SYNC_MANIFEST_H
#define PCL_SYNC_MANIFEST_H

#include <limits.h>

#include "sync/file_source.h"

enum {
    MANIFEST_ENTRIES_MAX = 2000000,
    MANIFEST_DEPTH_MAX = 100,
    MANIFEST_PATH_MAX = MANIFEST_DEPTH_MAX * (NAME_MAX + 1),
};

struct manifest_entry {
    char *path;
    mode_t mode;
    bool is_removed;
    off_t size;
    ino_t inode;
    struct timespec mtime;
    struct timespec ctime;
};

/* A directory comes just before its contents.  A zeroed manifest is empty. */
struct manifest {
    struct manifest_entry *entries;
    size_t count;
    size_t capacity;
};

/* The failures of an operation on many files, which goes on after each one. */
struct file_errors {
    struct error first; /* its status is 0 if there are none */
    int count;
};

/* Count a failure to VERB the file at PATH, because of errno. */
void file_errors_add(struct file_errors *errors, const char *verb,
                     const char *path);

/* Count the directory PATH, whose contents are too deep. */
void file_errors_add_depth(struct file_errors *errors, const char *path);

/* Replace the failures with that of having more files than LIMIT. */
void file_errors_set_count_limit(struct file_errors *errors, size_t limit);

/* Return the first failure, with the number of the others. */
struct error file_errors_summarize(const struct file_errors *errors);

struct manifest_query {
    struct file_source *source;
    const char *path; /* list only this and its parents; NULL for everything */
    /* Return whether to leave out PATH and all below it.  May be NULL. */
    bool (*excludes)(const char *path, const void *arg);
    const void *arg;
    size_t entries_max;
};

/* Fill in MANIFEST, which is empty, with all that can be read.  Return false if
 * the tree has too many entries, which also counts among the ERRORS. */
bool manifest_scan(struct manifest *manifest,
                   const struct manifest_query *query,
                   struct file_errors *errors);

void manifest_release(struct manifest *manifest);

/* Fill in COPY, which is empty. */
void manifest_copy(struct manifest *copy, const struct manifest *manifest);

/* Return the path for a copy of SLOT's file at PATH: PATH.slotN if NUMBER is 1,
 * and otherwise PATH.slotN.NUMBER.  The caller frees the result. */
char *path_name_copy(const char *path, int slot, int number);

/* This takes ownership of ENTRY's path.  Sort MANIFEST after the last one. */
void manifest_append(struct manifest *manifest, struct manifest_entry entry);
void manifest_sort(const struct manifest *manifest);

/* Return the entry for PATH, or NULL. */
struct manifest_entry *manifest_find(const struct manifest *manifest,
                                     const char *path);

/* The packed form is only for this executable on this host. */
void manifest_pack(const struct manifest *manifest, struct buf *out);
void manifest_unpack(struct manifest *manifest, struct reader *reader);

/* Add the entries that only BASE has, as removed ones. */
void manifest_add_removed(struct manifest *manifest,
                          const struct manifest *base);

/* Reduce MANIFEST to what has changed since BASE, and the directories above
 * that.  With LISTS_REMOVED, add the entries that only BASE has. */
void manifest_subtract(struct manifest *manifest, const struct manifest *base,
                       bool lists_removed);

/* Return once any further change to a listed file will show in its times. */
void manifest_await_clock(const struct manifest *manifest);

/* Return whether a file that was changed now could get the same TIME. */
bool manifest_time_is_racy(struct timespec time);

/* Return whether INFO shows ENTRY's file unchanged. */
bool manifest_entry_matches(const struct manifest_entry *entry,
                            const struct stat *info);

/* Return the same, but ignore the permissions and the ctime. */
bool manifest_entry_has_contents(const struct manifest_entry *entry,
                                 const struct stat *info);

/* Return the entry for PATH if INFO shows that file unchanged, or else NULL. */
struct manifest_entry *manifest_find_unchanged(const struct manifest *manifest,
                                               const char *path,
                                               const struct stat *info);

/* Set ENTRY's attributes from INFO. */
void manifest_entry_update(struct manifest_entry *entry,
                           const struct stat *info);

#endif
