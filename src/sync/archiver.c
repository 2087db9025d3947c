#include "sync/archiver.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "sync/archive.h"
#include "sync/checksum.h"

struct archiver {
    struct file_source *source;
    struct manifest manifest;
    struct file_errors errors;
    size_t next;                       /* entry */
    const struct manifest_entry *file; /* the one that is open, or NULL */
    struct digest *digest;
    char *bytes;
    bool allows_changes;
    bool is_stopped;
    bool has_ended;
};

struct archiver *archiver_create(struct file_source *source,
                                 struct manifest *manifest,
                                 const struct file_errors *errors)
{
    struct archiver *archiver = xcalloc(1, sizeof(*archiver));

    archiver->source = source;
    archiver->manifest = *manifest;
    archiver->errors = *errors;
    archiver->digest = digest_create();
    archiver->bytes = xcalloc(ARCHIVE_CHUNK_SIZE, 1);
    *manifest = (struct manifest){0};
    return archiver;
}

void archiver_destroy(struct archiver *archiver)
{
    if (!archiver)
        return;
    file_source_destroy(archiver->source);
    manifest_release(&archiver->manifest);
    digest_destroy(archiver->digest);
    free(archiver->bytes);
    free(archiver);
}

void archiver_allow_changes(struct archiver *archiver)
{
    archiver->allows_changes = true;
}

void archiver_stop(struct archiver *archiver)
{
    archiver->is_stopped = true;
    archiver->next = archiver->manifest.count;
}

static void archiver_fail(struct archiver *archiver, const char *path)
{
    if (!archiver->allows_changes || (errno != ENOENT && errno != ENOTDIR &&
                                      errno != EISDIR && errno != EINVAL))
        file_errors_add(&archiver->errors, "read", path);
}

static void entry_pack(const struct manifest_entry *entry,
                       enum archive_record kind, struct buf *out)
{
    buf_pack_int(out, (int)kind);
    buf_pack_int(out, path_depth(entry->path));
    buf_pack_string(out, basename(entry->path));
    buf_pack_int(out, (int)(entry->mode & ALLPERMS));
    buf_pack_int64(out, entry->mtime.tv_sec);
    buf_pack_int(out, (int)entry->mtime.tv_nsec);
}

static void archiver_write_entry(struct archiver *archiver, struct buf *out)
{
    const struct manifest_entry *entry =
        &archiver->manifest.entries[archiver->next++];
    struct file_source *source = archiver->source;
    char *target = NULL;

    if (S_ISDIR(entry->mode)) {
        entry_pack(entry,
                   entry->is_removed ? ARCHIVE_REMOVED_DIRECTORY
                                     : ARCHIVE_DIRECTORY,
                   out);
    } else if (entry->is_removed) {
        entry_pack(entry, ARCHIVE_REMOVED_FILE, out);
    } else if (S_ISREG(entry->mode) && source->open(source, entry->path) == 0) {
        entry_pack(entry, ARCHIVE_FILE, out);
        archiver->file = entry;
    } else if (S_ISLNK(entry->mode) &&
               (target = source->read_link(source, entry->path))) {
        entry_pack(entry, ARCHIVE_LINK, out);
        buf_pack_string(out, target);
    } else {
        archiver_fail(archiver, entry->path);
    }
    free(target);
}

static void archiver_write_data(struct archiver *archiver, size_t size,
                                struct buf *out)
{
    struct file_source *source = archiver->source;
    ssize_t length =
        archiver->is_stopped ? -1 : source->read(source, archiver->bytes, size);

    if (length > 0) {
        digest_add(archiver->digest, archiver->bytes, (size_t)length);
        buf_pack_int(out, ARCHIVE_DATA);
        buf_pack_bytes(out, archiver->bytes, (size_t)length);
        return;
    }
    if (length < 0 && !archiver->is_stopped)
        archiver_fail(archiver, archiver->file->path);
    const struct checksum checksum = digest_take(archiver->digest);
    buf_pack_int(out, length < 0 ? ARCHIVE_FILE_ABORT : ARCHIVE_FILE_END);
    if (length == 0)
        buf_pack_bytes(out, &checksum, sizeof(checksum));
    source->close(source);
    archiver->file = NULL;
}

static void archiver_write_end(struct archiver *archiver, struct buf *out)
{
    const struct error error = file_errors_summarize(&archiver->errors);

    buf_pack_int(out, ARCHIVE_END);
    buf_pack_string(out, error.text);
    buf_pack_string(out, error.hint);
    archiver->has_ended = true;
}

bool archiver_write(struct archiver *archiver, struct buf *out)
{
    size_t end = out->length + ARCHIVE_CHUNK_SIZE;

    while (out->length < end && !archiver->has_ended) {
        if (archiver->file)
            archiver_write_data(archiver, end - out->length, out);
        else if (archiver->next < archiver->manifest.count)
            archiver_write_entry(archiver, out);
        else
            archiver_write_end(archiver, out);
    }
    return archiver->has_ended;
}
