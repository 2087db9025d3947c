#include "sync/merge.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

enum { READ_SIZE = 128 * 1024 };

/* A content that has been kept for a path.  With a TYPE of 0, it only records
 * that the file which has the name has been read. */
struct version {
    mode_t type;
    struct checksum checksum;
    char path[];
};

struct merge {
    enum merge_policy policy;
    const char *home;
    struct manifest *base;
    struct tracker *tracker;
    bool keeps_copies;
    struct strv skipped;    /* sorted */
    char *copied_directory; /* the last one that got another name */
    void *versions;         /* a tsearch() tree */
    struct strv conflicts;
    struct strv copies;
};

struct merge *merge_create(enum merge_policy policy, const char *home,
                           struct manifest *base)
{
    struct merge *merge = xcalloc(1, sizeof(*merge));

    *merge = (struct merge){.policy = policy, .home = home, .base = base};
    return merge;
}

struct merge *merge_create_tracked(enum merge_policy policy, const char *home,
                                   struct tracker *tracker)
{
    struct merge *merge = merge_create(policy, home, NULL);

    merge->tracker = tracker;
    return merge;
}

void merge_destroy(struct merge *merge)
{
    if (!merge)
        return;
    tdestroy(merge->versions, free);
    strv_release(&merge->conflicts);
    strv_release(&merge->copies);
    strv_release(&merge->skipped);
    free(merge->copied_directory);
    free(merge);
}

bool merge_is_tracked(const struct merge *merge)
{
    return merge->tracker != NULL;
}

void merge_keep_copies(struct merge *merge)
{
    merge->keeps_copies = true;
}

static int strings_compare_cb(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void merge_skip(struct merge *merge, struct strv *paths)
{
    merge->skipped = *paths;
    *paths = (struct strv){0};
    if (merge->skipped.count > 0)
        qsort(merge->skipped.items, merge->skipped.count, sizeof(char *),
              strings_compare_cb);
}

bool merge_skips(const struct merge *merge, const char *path)
{
    return merge->skipped.count > 0 &&
           bsearch(&path, merge->skipped.items, merge->skipped.count,
                   sizeof(char *), strings_compare_cb);
}

static void merge_note(const struct merge *merge, int slot, const char *path,
                       enum arrival arrival)
{
    const char *copy = merge->copied_directory;

    if (copy && (strcmp(path, copy) == 0 || path_is_inside(path, copy)))
        arrival = ARRIVAL_COPIED;
    if (merge->tracker)
        tracker_note_arrival(merge->tracker, slot, path, arrival);
}

const struct strv *merge_conflicts(const struct merge *merge)
{
    return &merge->conflicts;
}

const struct strv *merge_copies(const struct merge *merge)
{
    return &merge->copies;
}

static int versions_compare_cb(const void *a, const void *b)
{
    int order = memcmp(a, b, sizeof(struct version));

    return order ? order
                 : strcmp(((const struct version *)a)->path,
                          ((const struct version *)b)->path);
}

/* Record a version of PATH.  Return false if it was known. */
static bool merge_add_version(struct merge *merge, const char *path,
                              mode_t mode, struct checksum checksum)
{
    size_t size = strlen(path) + 1;
    struct version *version = xcalloc(1, sizeof(*version) + size);

    version->type = mode & S_IFMT;
    version->checksum = checksum;
    memcpy(version->path, path, size);
    void **found =
        xcheck(tsearch(version, &merge->versions, versions_compare_cb));
    if (*found == version)
        return true;
    free(version);
    return false;
}

static int digest_add_file(struct digest *digest,
                           const struct merge_place *place)
{
    char *bytes = xrealloc(NULL, READ_SIZE, 1);
    int fd = openat(place->parent, basename(place->path),
                    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    ssize_t length = -1;

    while (fd >= 0 && (length = read(fd, bytes, READ_SIZE)) > 0)
        digest_add(digest, bytes, (size_t)length);
    file_close(&fd);
    free(bytes);
    return (int)length;
}

static int digest_add_link(struct digest *digest,
                           const struct merge_place *place, const char *home)
{
    char target[PATH_MAX] = "";

    if (readlinkat(place->parent, basename(place->path), target,
                   sizeof(target) - 1) < 0)
        return -1;
    char *translated = link_translate(home, place->path, target, LINKS_KEEP);
    digest_add(digest, translated, strlen(translated));
    free(translated);
    return 0;
}

static bool file_may_equal(const struct merge_file *file,
                           const struct stat *old)
{
    return (old->st_mode & S_IFMT) == (file->mode & S_IFMT) &&
           (!S_ISREG(old->st_mode) || old->st_size == file->size);
}

/* Record the version that has PLACE's name.  Return whether FILE equals it. */
static bool merge_read_old(struct merge *merge, const struct merge_place *place,
                           const struct merge_file *file)
{
    struct digest *digest = digest_create();
    int rc = S_ISREG(file->mode) ? digest_add_file(digest, place)
                                 : digest_add_link(digest, place, merge->home);
    const struct checksum checksum = digest_take(digest);

    if (rc == 0)
        merge_add_version(merge, place->path, file->mode, checksum);
    digest_destroy(digest);
    return rc == 0 && memcmp(&checksum, &file->checksum, sizeof(checksum)) == 0;
}

static struct manifest_entry *merge_find_unchanged(const struct merge *merge,
                                                   const char *path,
                                                   const struct stat *info)
{
    return merge->base ? manifest_find_unchanged(merge->base, path, info)
                       : NULL;
}

static int place_stat(const struct merge_place *place, const char *path,
                      struct stat *info)
{
    return fstatat(place->parent, basename(path), info, AT_SYMLINK_NOFOLLOW);
}

/* Return whether what is at PATH, which INFO describes, may be replaced. */
static bool merge_may_replace(const struct merge *merge, const char *path,
                              const struct stat *info)
{
    return !S_ISDIR(info->st_mode) && (merge->policy == MERGE_REPLACE ||
                                       merge_find_unchanged(merge, path, info));
}

/* Return whether PATH is free for the copy of a conflicting file. */
static bool merge_may_copy(const struct merge *merge,
                           const struct merge_place *place, const char *path)
{
    struct stat info;

    return place_stat(place, path, &info) < 0 ||
           (!merge->keeps_copies && merge_may_replace(merge, path, &info));
}

/* Return whether FILE, which may be NULL, equals what is at PATH. */
static bool merge_has_equal(struct merge *merge, struct merge_place place,
                            const char *path, const struct merge_file *file)
{
    struct stat info;

    place.path = path;
    return file && place_stat(&place, path, &info) == 0 &&
           file_may_equal(file, &info) && merge_read_old(merge, &place, file);
}

/* Return the path for a copy of the new FILE, which the caller frees.  Steps
 * that repeat a conflict with the same contents leave only one copy. */
static char *merge_name_copy(struct merge *merge,
                             const struct merge_place *place,
                             const struct merge_file *file)
{
    char *last = NULL;
    char *path = path_name_copy(place->path, place->slot, 1);

    for (int number = 2; !merge_may_copy(merge, place, path); number++) {
        free(last);
        last = path;
        path = path_name_copy(place->path, place->slot, number);
    }
    bool is_repeated = last && merge_has_equal(merge, *place, last, file);
    free(is_repeated ? path : last);
    return is_repeated ? last : path;
}

/* Record a conflict at PLACE.  Return the path for the new FILE, or for the new
 * directory if FILE is NULL.  The caller frees the result, which is NULL if the
 * new one is not kept. */
static char *merge_add_conflict(struct merge *merge,
                                const struct merge_place *place,
                                const struct merge_file *file)
{
    strv_append(&merge->conflicts, place->path);
    merge_note(merge, place->slot, place->path, ARRIVAL_REFUSED);
    if (merge->policy != MERGE_KEEP_BOTH)
        return NULL;
    char *path = merge_name_copy(merge, place, file);
    strv_append(&merge->copies, path);
    return path;
}

static void place_touch(const struct merge_place *place,
                        const struct merge_file *file)
{
    const char *name = basename(place->path);

    if (S_ISREG(file->mode))
        (void)!fchmodat(place->parent, name, file->mode & ALLPERMS, 0);
    utimensat(place->parent, name,
              (struct timespec[]){file->mtime, file->mtime},
              AT_SYMLINK_NOFOLLOW);
}

/* An input that another slot has only touched takes that slot's mode and time,
 * and still counts as unchanged. */
static void merge_update_input(const struct merge *merge,
                               const struct merge_place *place,
                               const struct merge_file *file, struct stat *old)
{
    struct manifest_entry *entry =
        merge_find_unchanged(merge, place->path, old);

    if (!entry || !S_ISREG(old->st_mode))
        return;
    place_touch(place, file);
    if (place_stat(place, place->path, old) == 0)
        manifest_entry_update(entry, old);
}

/* Return the path for FILE, which the caller frees, or NULL to drop it. */
static char *merge_choose_path(struct merge *merge,
                               const struct merge_place *place,
                               const struct merge_file *file)
{
    struct stat old;

    if (place_stat(place, place->path, &old) < 0 ||
        merge->policy == MERGE_REPLACE)
        return xstrdup(place->path);
    if (file_may_equal(file, &old) &&
        merge_add_version(merge, place->path, 0, (struct checksum){{0}}))
        merge_read_old(merge, place, file);
    if (!merge_add_version(merge, place->path, file->mode, file->checksum)) {
        merge_update_input(merge, place, file, &old);
        return NULL;
    }
    return merge_may_replace(merge, place->path, &old)
               ? xstrdup(place->path)
               : merge_add_conflict(merge, place, file);
}

/* The same for a tracked merge.  An equal file stays, since it may be open. */
static char *merge_choose_tracked_path(struct merge *merge,
                                       const struct merge_place *place,
                                       const struct merge_file *file)
{
    bool is_seen = tracker_is_seen(merge->tracker, place->slot, place->path);
    struct stat old;

    if (place_stat(place, place->path, &old) < 0)
        return xstrdup(place->path);
    if (file_may_equal(file, &old) && merge_read_old(merge, place, file)) {
        if (is_seen)
            place_touch(place, file);
        merge_note(merge, place->slot, place->path,
                   is_seen ? ARRIVAL_TOUCHED : ARRIVAL_EQUAL);
        return NULL;
    }
    if (!merge_add_version(merge, place->path, file->mode, file->checksum)) {
        merge_note(merge, place->slot, place->path, ARRIVAL_REFUSED);
        return NULL;
    }
    if (S_ISDIR(old.st_mode)
            ? tracker_remove_seen(merge->tracker, place->slot, place->path)
            : tracker_is_seen(merge->tracker, place->slot, place->path))
        return xstrdup(place->path);
    return merge_add_conflict(merge, place, file);
}

static int merge_rename(const struct merge *merge,
                        const struct merge_place *place,
                        const struct merge_file *file, const char *path)
{
    return merge->tracker ? tracker_rename(merge->tracker, place->parent,
                                           file->temporary, path)
                          : renameat(place->parent, file->temporary,
                                     place->parent, basename(path));
}

int merge_add_file(struct merge *merge, const struct merge_place *place,
                   const struct merge_file *file)
{
    char *path = merge->tracker ? merge_choose_tracked_path(merge, place, file)
                                : merge_choose_path(merge, place, file);
    int rc = path ? merge_rename(merge, place, file, path)
                  : unlinkat(place->parent, file->temporary, 0);

    if (path && rc == 0)
        merge_note(merge, place->slot, path,
                   strcmp(path, place->path) == 0 ? ARRIVAL_WRITTEN
                                                  : ARRIVAL_COPIED);
    free(path);
    return rc;
}

/* Make the directory for PLACE at PATH.  Return its name, or NULL. */
static char *merge_make_directory(struct merge *merge,
                                  const struct merge_place *place,
                                  const char *path)
{
    if (mkdirat(place->parent, basename(path), S_IRWXU) < 0)
        return NULL;
    if (strcmp(path, place->path) != 0) {
        free(merge->copied_directory);
        merge->copied_directory = xstrdup(path);
    }
    merge_note(merge, place->slot, path, ARRIVAL_WRITTEN);
    errno = 0;
    return xstrdup(basename(path));
}

char *merge_add_directory(struct merge *merge, const struct merge_place *place,
                          bool *is_new)
{
    bool is_seen = merge->tracker &&
                   tracker_is_seen(merge->tracker, place->slot, place->path);
    struct stat old;
    bool exists = place_stat(place, place->path, &old) == 0;

    *is_new = !exists || !S_ISDIR(old.st_mode);
    if (!*is_new)
        return xstrdup(basename(place->path));
    char *path =
        exists && !is_seen && !merge_may_replace(merge, place->path, &old)
            ? merge_add_conflict(merge, place, NULL)
            : xstrdup(place->path);
    if (path && exists && merge->tracker)
        tracker_unlink(merge->tracker, path);
    else if (path && exists)
        unlinkat(place->parent, basename(path), 0);
    errno = 0;
    char *name = path ? merge_make_directory(merge, place, path) : NULL;
    /* A running step may have made the directory at the same time. */
    if (path && !name && errno == EEXIST && merge->tracker) {
        tracker_is_seen(merge->tracker, place->slot, path);
        name = xstrdup(basename(path));
        *is_new = false;
    }
    free(path);
    return name;
}

bool merge_unlock_directory(const struct merge *merge,
                            const struct merge_place *place, mode_t *mode)
{
    bool is_seen = tracker_is_seen(merge->tracker, place->slot, place->path);
    struct stat old;

    if (place_stat(place, place->path, &old) < 0 || !S_ISDIR(old.st_mode))
        return false;
    mode_t old_mode = old.st_mode & ALLPERMS;
    if (!is_seen && *mode == old_mode)
        merge_note(merge, place->slot, place->path, ARRIVAL_EQUAL);
    if (!is_seen)
        *mode = old_mode;
    if ((old_mode & S_IRWXU) == S_IRWXU)
        return *mode != old_mode;
    (void)!fchmodat(place->parent, basename(place->path), old_mode | S_IRWXU,
                    0);
    return true;
}

void merge_note_mode(const struct merge *merge, const struct merge_place *place)
{
    merge_note(merge, place->slot, place->path, ARRIVAL_MODE);
}

void merge_await_clock(const struct merge *merge)
{
    if (merge->tracker)
        tracker_await_clock(merge->tracker);
}

void merge_remove(const struct merge *merge, const struct merge_place *place)
{
    struct stat old;

    if (merge->tracker)
        tracker_remove_seen(merge->tracker, place->slot, place->path);
    else if (place_stat(place, place->path, &old) == 0 &&
             (merge->policy == MERGE_REPLACE ||
              merge_find_unchanged(merge, place->path, &old)))
        unlinkat(place->parent, basename(place->path),
                 S_ISDIR(old.st_mode) ? AT_REMOVEDIR : 0);
}
