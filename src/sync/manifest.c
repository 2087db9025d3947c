#include "sync/manifest.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"

#define LIMIT_HINT                                                             \
    "pack such files into an archive, or leave them out with --sync-exclude"

/* Some file systems keep times in whole seconds. */
enum { CLOCK_WAIT_MS_MAX = 1100 };

static struct error *file_errors_next(struct file_errors *errors)
{
    return errors->count++ == 0 ? &errors->first : NULL;
}

void file_errors_add(struct file_errors *errors, const char *verb,
                     const char *path)
{
    int errnum = errno;
    struct error *error = file_errors_next(errors);

    if (!error)
        return;
    char *name = text_printable(path);
    errno = errnum;
    error_set_errno(error, "cannot %s '%.300s'", verb, name);
    if (errnum == ENOSPC || errnum == EDQUOT)
        error_set_hint(error, "free some space, raise request_disk, or leave "
                              "files out with --sync-exclude");
    free(name);
}

void file_errors_add_depth(struct file_errors *errors, const char *path)
{
    struct error *error = file_errors_next(errors);

    if (!error)
        return;
    char *name = text_printable(path);
    error_set(error, "'%.60s...' is more than %d directories deep", name,
              MANIFEST_DEPTH_MAX);
    error_set_hint(error, LIMIT_HINT);
    free(name);
}

void file_errors_set_count_limit(struct file_errors *errors, size_t limit)
{
    errors->count = 1;
    error_set(&errors->first,
              "there are more than %zu files, which is the limit", limit);
    error_set_hint(&errors->first, LIMIT_HINT);
}

struct error file_errors_summarize(const struct file_errors *errors)
{
    struct error error = errors->first;

    if (errors->count > 1)
        error_reword(&error, "%s (and %d more file%s)", error.text,
                     errors->count - 1, text_plural(errors->count - 1));
    return error;
}

/* A slash sorts before any other character, so a directory's contents follow it
 * directly. */
static int paths_compare(const char *a, const char *b)
{
    while (*a && *a == *b) {
        a++;
        b++;
    }
    int left = *a == '/' ? 1 : 2 * (unsigned char)*a;
    int right = *b == '/' ? 1 : 2 * (unsigned char)*b;
    return left - right;
}

static int entries_compare_cb(const void *a, const void *b)
{
    return paths_compare(((const struct manifest_entry *)a)->path,
                         ((const struct manifest_entry *)b)->path);
}

static int find_cb(const void *path, const void *entry)
{
    return paths_compare(path, ((const struct manifest_entry *)entry)->path);
}

struct manifest_entry *manifest_find(const struct manifest *manifest,
                                     const char *path)
{
    return manifest->count ? bsearch(path, manifest->entries, manifest->count,
                                     sizeof(struct manifest_entry), find_cb)
                           : NULL;
}

void manifest_sort(const struct manifest *manifest)
{
    if (manifest->count)
        qsort(manifest->entries, manifest->count, sizeof(struct manifest_entry),
              entries_compare_cb);
}

void manifest_append(struct manifest *manifest, struct manifest_entry entry)
{
    if (manifest->count == manifest->capacity) {
        manifest->capacity = 2 * manifest->capacity + 16;
        manifest->entries =
            xrealloc(manifest->entries, manifest->capacity, sizeof(entry));
    }
    manifest->entries[manifest->count++] = entry;
}

void manifest_release(struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->count; i++)
        free(manifest->entries[i].path);
    free(manifest->entries);
    *manifest = (struct manifest){0};
}

void manifest_copy(struct manifest *copy, const struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->count; i++) {
        struct manifest_entry entry = manifest->entries[i];

        entry.path = xstrdup(entry.path);
        manifest_append(copy, entry);
    }
}

void manifest_pack(const struct manifest *manifest, struct buf *out)
{
    buf_pack_int(out, (int)manifest->count);
    for (size_t i = 0; i < manifest->count; i++) {
        buf_pack_bytes(out, &manifest->entries[i], sizeof(*manifest->entries));
        buf_pack_string(out, manifest->entries[i].path);
    }
}

void manifest_unpack(struct manifest *manifest, struct reader *reader)
{
    for (int count = reader_int(reader, 0, INT_MAX); count > 0; count--) {
        struct manifest_entry entry;
        size_t length = 0;
        const char *bytes = reader_bytes(reader, &length);

        if (length != sizeof(entry))
            return;
        memcpy(&entry, bytes, length);
        entry.path = xstrdup(reader_string(reader, MANIFEST_PATH_MAX));
        manifest_append(manifest, entry);
    }
}

void manifest_entry_update(struct manifest_entry *entry,
                           const struct stat *info)
{
    *entry = (struct manifest_entry){.path = entry->path,
                                     .mode = info->st_mode,
                                     .size = info->st_size,
                                     .inode = info->st_ino,
                                     .mtime = info->st_mtim,
                                     .ctime = info->st_ctim};
}

/* This takes ownership of PATH. */
static void manifest_add(struct manifest *manifest,
                         const struct manifest_query *query, char *path,
                         struct file_errors *errors)
{
    struct manifest_entry entry = {.path = path};
    struct stat info = {0};

    if (query->excludes && query->excludes(path, query->arg)) {
        free(path);
        return;
    }
    if (query->source->stat(query->source, path, &info) < 0)
        file_errors_add(errors, "read", path);
    manifest_entry_update(&entry, &info);
    if (S_ISREG(entry.mode) || S_ISDIR(entry.mode) || S_ISLNK(entry.mode))
        manifest_append(manifest, entry);
    else
        free(path);
}

/* DIRECTORY is NULL for the top. */
static void manifest_add_contents(struct manifest *manifest,
                                  const struct manifest_query *query,
                                  const char *directory,
                                  struct file_errors *errors)
{
    const char *path = directory ? directory : ".";
    struct strv names = {0};

    if (query->source->list(query->source, path, &names) < 0)
        file_errors_add(errors, "list", path);
    if (names.count > 0 && path_depth(path) + 1 >= MANIFEST_DEPTH_MAX) {
        strv_release(&names);
        file_errors_add_depth(errors, path);
    }
    for (size_t i = 0; i < names.count && manifest->count <= query->entries_max;
         i++)
        manifest_add(manifest, query, path_resolve(directory, names.items[i]),
                     errors);
    strv_release(&names);
}

bool manifest_scan(struct manifest *manifest,
                   const struct manifest_query *query,
                   struct file_errors *errors)
{
    const char *top = query->path;
    size_t next = 0;

    if (!top)
        manifest_add_contents(manifest, query, NULL, errors);
    for (const char *end = top; end && errors->count == 0;) {
        end = strchr(end + 1, '/');
        next = manifest->count;
        manifest_add(manifest, query,
                     xstrndup(top, end ? (size_t)(end - top) : strlen(top)),
                     errors);
    }
    for (; next < manifest->count && manifest->count <= query->entries_max;
         next++) {
        if (S_ISDIR(manifest->entries[next].mode))
            manifest_add_contents(manifest, query, manifest->entries[next].path,
                                  errors);
    }
    manifest_sort(manifest);
    if (manifest->count <= query->entries_max)
        return true;
    file_errors_set_count_limit(errors, query->entries_max);
    return false;
}

static bool times_are_equal(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* A directory's times change with its contents, which have their own entries.
 */
static bool entries_are_equal(const struct manifest_entry *a,
                              const struct manifest_entry *b)
{
    return a->mode == b->mode &&
           (S_ISDIR(a->mode) || (a->size == b->size && a->inode == b->inode &&
                                 times_are_equal(a->mtime, b->mtime) &&
                                 times_are_equal(a->ctime, b->ctime)));
}

bool manifest_entry_matches(const struct manifest_entry *entry,
                            const struct stat *info)
{
    struct manifest_entry now = {0};

    manifest_entry_update(&now, info);
    return entries_are_equal(entry, &now);
}

bool manifest_entry_has_contents(const struct manifest_entry *entry,
                                 const struct stat *info)
{
    struct stat now = *info;

    now.st_mode = (info->st_mode & S_IFMT) | (entry->mode & ALLPERMS);
    now.st_ctim = entry->ctime;
    return manifest_entry_matches(entry, &now);
}

struct manifest_entry *manifest_find_unchanged(const struct manifest *manifest,
                                               const char *path,
                                               const struct stat *info)
{
    struct manifest_entry *entry = manifest_find(manifest, path);

    return entry && manifest_entry_matches(entry, info) ? entry : NULL;
}

/* The contents of a directory that has become a file are not listed. */
void manifest_add_removed(struct manifest *manifest,
                          const struct manifest *base)
{
    size_t count = manifest->count;
    const char *replaced = NULL;

    for (size_t i = 0; i < base->count; i++) {
        struct manifest_entry old = base->entries[i];
        const struct manifest_entry *entry = manifest_find(
            &(struct manifest){manifest->entries, count, count}, old.path);

        if (entry && !S_ISDIR(entry->mode))
            replaced = old.path;
        if (entry || (replaced && path_is_inside(old.path, replaced)))
            continue;
        old.path = xstrdup(old.path);
        old.is_removed = true;
        manifest_append(manifest, old);
    }
    manifest_sort(manifest);
}

/* Going backwards, a directory is needed if the entry kept last is inside it.
 */
void manifest_subtract(struct manifest *manifest, const struct manifest *base,
                       bool lists_removed)
{
    if (lists_removed)
        manifest_add_removed(manifest, base);
    struct manifest_entry *entries = manifest->entries;
    size_t kept = manifest->count;
    for (size_t i = manifest->count; i-- > 0;) {
        const struct manifest_entry *old = manifest_find(base, entries[i].path);

        if (entries[i].is_removed || !old ||
            !entries_are_equal(&entries[i], old) ||
            (kept < manifest->count &&
             path_is_inside(entries[kept].path, entries[i].path)))
            entries[--kept] = entries[i];
        else
            free(entries[i].path);
    }
    manifest->count -= kept;
    if (manifest->count > 0)
        memmove(entries, entries + kept, manifest->count * sizeof(*entries));
}

/* Files take their times from the coarse clock.  A time far ahead of it comes
 * from a file server's clock, and is not worth waiting for. */
bool manifest_time_is_racy(struct timespec time)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return time.tv_sec == now.tv_sec &&
           (time.tv_nsec == 0 || time.tv_nsec >= now.tv_nsec);
}

void manifest_await_clock(const struct manifest *manifest)
{
    int waited_ms = 0;

    for (size_t i = 0; i < manifest->count; i++) {
        while (!S_ISDIR(manifest->entries[i].mode) &&
               manifest_time_is_racy(manifest->entries[i].ctime) &&
               waited_ms++ < CLOCK_WAIT_MS_MAX)
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
}

char *path_name_copy(const char *path, int slot, int number)
{
    const char *name = basename(path);
    char suffix[32];
    int length = snprintf(suffix, sizeof(suffix),
                          number == 1 ? ".slot%d" : ".slot%d.%d", slot, number);

    return xasprintf("%.*s%.*s%s", (int)(name - path), path, NAME_MAX - length,
                     name, suffix);
}
