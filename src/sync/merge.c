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
    void *versions; /* a tsearch() tree */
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

void merge_destroy(struct merge *merge)
{
    if (!merge)
        return;
    tdestroy(merge->versions, free);
    strv_release(&merge->conflicts);
    strv_release(&merge->copies);
    free(merge);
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

/* Record the version that has PLACE's name, if FILE could be equal to it. */
static void merge_read_old(struct merge *merge, const struct merge_place *place,
                           const struct stat *old,
                           const struct merge_file *file)
{
    if ((old->st_mode & S_IFMT) != (file->mode & S_IFMT) ||
        (S_ISREG(old->st_mode) && old->st_size != file->size) ||
        !merge_add_version(merge, place->path, 0, (struct checksum){{0}}))
        return;
    struct digest *digest = digest_create();
    if ((S_ISREG(old->st_mode)
             ? digest_add_file(digest, place)
             : digest_add_link(digest, place, merge->home)) == 0)
        merge_add_version(merge, place->path, old->st_mode,
                          digest_take(digest));
    digest_destroy(digest);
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

/* Record a conflict at PLACE.  Return the path for the new file or directory,
 * which the caller frees, or NULL if it is not kept. */
static char *merge_add_conflict(struct merge *merge,
                                const struct merge_place *place)
{
    const char *name = basename(place->path);
    struct stat info;

    strv_append(&merge->conflicts, place->path);
    for (int attempt = 1; merge->policy == MERGE_KEEP_BOTH; attempt++) {
        char suffix[32];
        int length = snprintf(suffix, sizeof(suffix),
                              attempt == 1 ? ".slot%d" : ".slot%d.%d",
                              place->slot, attempt);
        char *path = xasprintf("%.*s%.*s%s", (int)(name - place->path),
                               place->path, NAME_MAX - length, name, suffix);

        if (place_stat(place, path, &info) < 0 ||
            merge_may_replace(merge, path, &info)) {
            strv_append(&merge->copies, path);
            return path;
        }
        free(path);
    }
    return NULL;
}

/* An input that another slot has only touched takes that slot's mode and time,
 * and still counts as unchanged. */
static void merge_update_input(const struct merge *merge,
                               const struct merge_place *place,
                               const struct merge_file *file, struct stat *old)
{
    struct manifest_entry *entry =
        merge_find_unchanged(merge, place->path, old);
    const char *name = basename(place->path);

    if (!entry || !S_ISREG(old->st_mode))
        return;
    fchmodat(place->parent, name, file->mode & ALLPERMS, 0);
    utimensat(place->parent, name,
              (struct timespec[]){file->mtime, file->mtime},
              AT_SYMLINK_NOFOLLOW);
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
    merge_read_old(merge, place, &old, file);
    if (!merge_add_version(merge, place->path, file->mode, file->checksum)) {
        merge_update_input(merge, place, file, &old);
        return NULL;
    }
    return merge_may_replace(merge, place->path, &old)
               ? xstrdup(place->path)
               : merge_add_conflict(merge, place);
}

int merge_add_file(struct merge *merge, const struct merge_place *place,
                   const struct merge_file *file)
{
    char *path = merge_choose_path(merge, place, file);
    int rc = path ? renameat(place->parent, file->temporary, place->parent,
                             basename(path))
                  : unlinkat(place->parent, file->temporary, 0);

    free(path);
    return rc;
}

char *merge_add_directory(struct merge *merge, const struct merge_place *place,
                          bool *is_new)
{
    struct stat old;
    bool exists = place_stat(place, place->path, &old) == 0;

    *is_new = !exists || !S_ISDIR(old.st_mode);
    if (!*is_new)
        return xstrdup(basename(place->path));
    char *path = exists && !merge_may_replace(merge, place->path, &old)
                     ? merge_add_conflict(merge, place)
                     : xstrdup(place->path);
    if (path && exists)
        unlinkat(place->parent, basename(path), 0);
    errno = 0;
    char *name = path && mkdirat(place->parent, basename(path), S_IRWXU) == 0
                     ? xstrdup(basename(path))
                     : NULL;
    free(path);
    return name;
}

void merge_remove(const struct merge *merge, const struct merge_place *place)
{
    struct stat old;

    if (place_stat(place, place->path, &old) == 0 &&
        merge_find_unchanged(merge, place->path, &old))
        unlinkat(place->parent, basename(place->path),
                 S_ISDIR(old.st_mode) ? AT_REMOVEDIR : 0);
}
