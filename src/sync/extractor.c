#include "sync/extractor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "sync/archive.h"

enum {
    NANOSECONDS_MAX = 999999999,
    HOLE_SIZE_MIN = 4096,
    COPY_SIZE = 16 << 20
};

/* A directory that is being written.  A new one is filled under the temporary
 * name, which spares each of its files a temporary name and a rename.  A
 * tracked merge must learn of each file, so it does without that. */
struct level {
    int fd;     /* -1 if its contents are left out */
    char *path; /* NULL for the top */
    mode_t mode;
    struct timespec mtime;
    bool is_removed;
    bool is_hidden; /* it has the temporary name, or is inside one that has */
    bool keeps_mode;
    bool keeps_time;
};

struct extractor {
    struct merge *merge;
    int slot;
    struct level levels[MANIFEST_DEPTH_MAX + 1];
    int depth; /* the index of the innermost level */

    /* The current entry. */
    char *path;
    struct merge_file file;
    bool is_in_file;
    int fd; /* of the temporary file; -1 if the file is left out */
    struct digest *digest;

    char temporary[sizeof(SYNC_TEMPORARY_PREFIX) + 12];
    struct file_errors errors;
    struct error sender_error;
    bool has_ended;
};

static struct merge_place extractor_place(const struct extractor *extractor,
                                          const char *path)
{
    return (struct merge_place){extractor->levels[extractor->depth].fd, path,
                                extractor->slot};
}

static void extractor_drop_file(struct extractor *extractor)
{
    if (extractor->fd >= 0)
        unlinkat(extractor->levels[extractor->depth].fd,
                 extractor->file.temporary, 0);
    file_close(&extractor->fd);
}

static void extractor_fail_file(struct extractor *extractor)
{
    file_errors_add(&extractor->errors, "write", extractor->path);
    file_close(&extractor->fd);
    unlinkat(extractor->levels[extractor->depth].fd, extractor->file.temporary,
             0);
}

/* Finish the directories below DEPTH.  They get their modes only now, as those
 * may forbid writing. */
static void extractor_leave(struct extractor *extractor, int depth)
{
    while (extractor->depth > depth) {
        struct level *level = &extractor->levels[extractor->depth--];
        const struct merge_place place =
            extractor_place(extractor, level->path);

        if (level->is_hidden &&
            !extractor->levels[extractor->depth].is_hidden &&
            renameat(place.parent, extractor->temporary, place.parent,
                     basename(level->path)) < 0)
            file_errors_add(&extractor->errors, "write", level->path);
        if (level->fd >= 0 && !level->keeps_mode) {
            fchmod(level->fd, level->mode);
            merge_note_mode(extractor->merge, &place);
        }
        if (level->fd >= 0 && !level->keeps_time)
            futimens(level->fd,
                     (struct timespec[]){level->mtime, level->mtime});
        if (level->fd >= 0 && level->is_removed)
            merge_remove(extractor->merge, &place);
        file_close(&level->fd);
        free(level->path);
    }
}

/* Open the directory NAME in PARENT for LEVEL, and make it writable.  One that
 * was there keeps its time if that is later. */
static int level_open(struct level *level, int parent, const char *name,
                      bool is_new)
{
    struct stat old;

    level->fd =
        openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (level->fd < 0 || is_new || level->keeps_time ||
        fstat(level->fd, &old) < 0)
        return level->fd;
    if (level->is_removed)
        level->mode = old.st_mode & ALLPERMS;
    if (old.st_mtim.tv_sec > level->mtime.tv_sec)
        level->mtime = old.st_mtim;
    fchmod(level->fd, old.st_mode | S_IRWXU);
    return 0;
}

static void extractor_enter(struct extractor *extractor, bool is_removed)
{
    const struct merge_place place =
        extractor_place(extractor, extractor->path);
    const struct level *parent = &extractor->levels[extractor->depth];
    struct level *level = &extractor->levels[++extractor->depth];
    bool is_tracked = merge_is_tracked(extractor->merge);
    bool is_new = false;

    errno = 0;
    char *name =
        place.parent < 0 || merge_skips(extractor->merge, place.path) ? NULL
        : is_removed ? xstrdup(basename(place.path))
                     : merge_add_directory(extractor->merge, &place, &is_new);
    bool hides =
        name && is_new && !is_tracked && !parent->is_hidden &&
        renameat(place.parent, name, place.parent, extractor->temporary) == 0;

    *level = (struct level){.fd = -1,
                            .mode = extractor->file.mode,
                            .mtime = extractor->file.mtime,
                            .is_removed = is_removed,
                            .is_hidden = hides || parent->is_hidden,
                            .keeps_time = is_tracked && !is_new};
    if (name && level->keeps_time)
        level->keeps_mode =
            !merge_unlock_directory(extractor->merge, &place, &level->mode);
    if ((!name ||
         level_open(level, place.parent, hides ? extractor->temporary : name,
                    is_new) < 0) &&
        errno && !is_removed)
        file_errors_add(&extractor->errors, "write", place.path);
    level->path =
        path_resolve(parent->path, name ? name : basename(place.path));
    free(name);
}

static void extractor_commit(struct extractor *extractor)
{
    const struct merge_place place =
        extractor_place(extractor, extractor->path);

    if (merge_add_file(extractor->merge, &place, &extractor->file) < 0)
        extractor_fail_file(extractor);
}

static void extractor_add_link(struct extractor *extractor, const char *target)
{
    int parent = extractor->levels[extractor->depth].fd;
    const struct timespec times[] = {extractor->file.mtime,
                                     extractor->file.mtime};

    digest_add(extractor->digest, target, strlen(target));
    extractor->file.checksum = digest_take(extractor->digest);
    extractor->file.mode |= S_IFLNK;
    if (symlinkat(target, parent, extractor->temporary) < 0) {
        extractor_fail_file(extractor);
        return;
    }
    utimensat(parent, extractor->temporary, times, AT_SYMLINK_NOFOLLOW);
    extractor_commit(extractor);
}

static void extractor_open_file(struct extractor *extractor)
{
    const struct level *level = &extractor->levels[extractor->depth];

    extractor->file.mode |= S_IFREG;
    if (level->is_hidden)
        extractor->file.temporary = basename(extractor->path);
    extractor->fd =
        openat(level->fd, extractor->file.temporary,
               O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (extractor->fd < 0)
        file_errors_add(&extractor->errors, "write", extractor->path);
}

/* Make the entry in CHUNK the current one.  Return false if it is malformed. */
static bool extractor_unpack_entry(struct extractor *extractor,
                                   struct reader *chunk)
{
    int depth = reader_int(chunk, 0, MANIFEST_DEPTH_MAX - 1);
    const char *name = reader_string(chunk, NAME_MAX);
    struct merge_file *file = &extractor->file;

    *file = (struct merge_file){.temporary = extractor->temporary};
    file->mode = (mode_t)reader_int(chunk, 0, ALLPERMS) & ~(mode_t)S_ISUID;
    file->mtime.tv_sec = reader_int64(chunk);
    file->mtime.tv_nsec = reader_int(chunk, 0, NANOSECONDS_MAX);
    if (chunk->failed || depth > extractor->depth || !path_is_name(name) ||
        text_starts_with(name, SYNC_TEMPORARY_PREFIX))
        return false;
    extractor_leave(extractor, depth);
    free(extractor->path);
    extractor->path = path_resolve(extractor->levels[depth].path, name);
    return true;
}

static bool extractor_read_entry(struct extractor *extractor,
                                 enum archive_record kind, struct reader *chunk)
{
    if (!extractor_unpack_entry(extractor, chunk))
        return false;
    const struct merge_place place =
        extractor_place(extractor, extractor->path);
    const char *target = kind == ARCHIVE_LINK
                             ? reader_string(chunk, 2 * (size_t)PATH_MAX)
                             : NULL;

    extractor->is_in_file = kind == ARCHIVE_FILE;
    if (kind == ARCHIVE_DIRECTORY || kind == ARCHIVE_REMOVED_DIRECTORY)
        extractor_enter(extractor, kind == ARCHIVE_REMOVED_DIRECTORY);
    else if (place.parent < 0 || chunk->failed ||
             merge_skips(extractor->merge, place.path))
        return !chunk->failed;
    else if (kind == ARCHIVE_REMOVED_FILE)
        merge_remove(extractor->merge, &place);
    else if (target)
        extractor_add_link(extractor, target);
    else
        extractor_open_file(extractor);
    return true;
}

/* A long run of zeros becomes a hole, so that a sparse file stays so. */
static int file_append(int fd, const char *bytes, size_t length, off_t end)
{
    if (length < HOLE_SIZE_MIN || bytes[0] ||
        memcmp(bytes, bytes + 1, length - 1) != 0)
        return file_write_all(fd, bytes, length);
    return ftruncate(fd, end) < 0 || lseek(fd, end, SEEK_SET) < 0 ? -1 : 0;
}

static void extractor_read_data(struct extractor *extractor,
                                struct reader *chunk)
{
    size_t length = 0;
    const char *bytes = reader_bytes(chunk, &length);

    if (extractor->fd < 0)
        return;
    digest_add(extractor->digest, bytes, length);
    extractor->file.size += (off_t)length;
    if (file_append(extractor->fd, bytes, length, extractor->file.size) < 0)
        extractor_fail_file(extractor);
}

static void extractor_end_file(struct extractor *extractor,
                               enum archive_record kind, struct reader *chunk)
{
    struct merge_file *file = &extractor->file;
    size_t length = 0;
    const char *sent =
        kind == ARCHIVE_FILE_END ? reader_bytes(chunk, &length) : NULL;
    int fd = extractor->fd;

    extractor->is_in_file = false;
    file->checksum = digest_take(extractor->digest);
    if (fd < 0 || !sent) {
        extractor_drop_file(extractor);
        return;
    }
    if (length != sizeof(file->checksum) ||
        memcmp(sent, &file->checksum, length) != 0) {
        errno = EBADMSG;
        file_errors_add(&extractor->errors, "confirm the checksum of",
                        extractor->path);
        extractor_drop_file(extractor);
        return;
    }
    fchmod(fd, file->mode & ALLPERMS);
    futimens(fd, (struct timespec[]){file->mtime, file->mtime});
    extractor->fd = -1;
    if (close(fd) < 0)
        extractor_fail_file(extractor);
    else if (!extractor->levels[extractor->depth].is_hidden)
        extractor_commit(extractor);
}

static void extractor_read_end(struct extractor *extractor,
                               struct reader *chunk)
{
    const char *text = reader_string(chunk, ERROR_TEXT_MAX);
    const char *hint = reader_string(chunk, ERROR_HINT_MAX);

    if (text[0]) {
        error_set(&extractor->sender_error, "%s", text);
        error_set_hint(&extractor->sender_error, "%s", hint);
    }
    extractor_leave(extractor, 0);
    merge_await_clock(extractor->merge);
    extractor->has_ended = true;
}

static bool extractor_read_record(struct extractor *extractor,
                                  struct reader *chunk)
{
    enum archive_record kind =
        (enum archive_record)reader_int(chunk, 0, ARCHIVE_END);
    bool is_part_of_file = kind == ARCHIVE_DATA || kind == ARCHIVE_FILE_END ||
                           kind == ARCHIVE_FILE_ABORT;

    if (chunk->failed || extractor->has_ended ||
        is_part_of_file != extractor->is_in_file)
        return false;
    if (kind == ARCHIVE_DATA)
        extractor_read_data(extractor, chunk);
    else if (is_part_of_file)
        extractor_end_file(extractor, kind, chunk);
    else if (kind == ARCHIVE_END)
        extractor_read_end(extractor, chunk);
    else
        return extractor_read_entry(extractor, kind, chunk);
    return !chunk->failed;
}

enum extract_result extractor_read(struct extractor *extractor,
                                   struct reader *chunk)
{
    while (chunk->left > 0) {
        if (!extractor_read_record(extractor, chunk)) {
            extractor->has_ended = true;
            return EXTRACT_MALFORMED;
        }
    }
    return extractor->has_ended ? EXTRACT_END : EXTRACT_MORE;
}

/* Only aligned blocks can be shared, and a copy would fill any holes. */
bool extractor_copy(struct extractor *extractor, int fd)
{
    struct stat info;

    if (extractor->fd < 0 || fstat(fd, &info) < 0 ||
        info.st_blocks * S_BLKSIZE < info.st_size)
        return false;
    ssize_t length = copy_file_range(
        fd, NULL, extractor->fd, NULL,
        (size_t)(COPY_SIZE - extractor->file.size % COPY_SIZE), 0);
    if (length > 0)
        extractor->file.size += length;
    return length > 0;
}

struct error extractor_sender_error(const struct extractor *extractor)
{
    return extractor->sender_error;
}

struct error extractor_error(const struct extractor *extractor)
{
    return file_errors_summarize(&extractor->errors);
}

struct extractor *extractor_create(const char *directory, struct merge *merge,
                                   int slot)
{
    struct extractor *extractor = xcalloc(1, sizeof(*extractor));
    size_t length = strlen(SYNC_TEMPORARY_PREFIX);

    extractor->merge = merge;
    extractor->slot = slot;
    extractor->fd = -1;
    extractor->digest = digest_create();
    memcpy(extractor->temporary, SYNC_TEMPORARY_PREFIX, length + 1);
    text_randomize(extractor->temporary + length,
                   sizeof(extractor->temporary) - length);
    extractor->levels[0].fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (extractor->levels[0].fd < 0)
        file_errors_add(&extractor->errors, "open", directory);
    return extractor;
}

void extractor_destroy(struct extractor *extractor)
{
    if (!extractor)
        return;
    extractor_drop_file(extractor);
    extractor_leave(extractor, 0);
    file_close(&extractor->levels[0].fd);
    digest_destroy(extractor->digest);
    free(extractor->path);
    free(extractor);
}
