/* A rendezvous in a shared directory, which other users may be able to write
 * to.  Slot 0 keeps its record locked, so that another job cannot overwrite
 * it. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "batch/failure_notes.h"
#include "batch/rendezvous.h"

struct dir_rendezvous {
    struct rendezvous rendezvous;
    char *directory;
    char *prefix;  /* of the file names */
    int record_fd; /* holds slot 0's lock, or -1 */
};

static int note_check(int fd, const char *path, struct error *error)
{
    struct stat info;

    if (fstat(fd, &info) < 0)
        return error_set_errno(error, "cannot examine %s", path);
    if (info.st_uid != geteuid()) {
        error_set(error, "%s belongs to another user", path);
        return error_set_hint(error,
                              "give --rendezvous a directory of your own");
    }
    if (!S_ISREG(info.st_mode) || (info.st_mode & (S_IRWXG | S_IRWXO))) {
        error_set(error, "%s is not a private file", path);
        return error_set_hint(
            error, "remove it, or give --rendezvous another directory");
    }
    return 0;
}

/* Open a note's file and check that it is private.  Return 0, or -1 with ERROR
 * set.  Without O_CREAT, a missing file gives 0, with *FD set to -1. */
static int note_open(const char *path, int flags, int *fd, struct error *error)
{
    struct stat info;

    *fd = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (*fd >= 0 && note_check(*fd, path, error) < 0) {
        file_close(fd);
        return -1;
    }
    if (*fd >= 0 ||
        (!(flags & O_CREAT) && (errno == ENOENT || errno == ESTALE)))
        return 0;
    error_set_errno(error, "cannot open %s", path);
    if (lstat(path, &info) == 0 && info.st_uid != geteuid()) {
        error_set(error, "%s belongs to another user", path);
        error_set_hint(error, "give --rendezvous a directory of your own");
    }
    return -1;
}

/* The caller frees the result. */
static char *dir_path(const struct rendezvous *rendezvous, const char *name)
{
    const struct dir_rendezvous *dir =
        (const struct dir_rendezvous *)rendezvous;

    return xasprintf("%s/%s%s", dir->directory, dir->prefix, name);
}

static void dir_list(struct rendezvous *rendezvous, struct strv *names)
{
    const struct dir_rendezvous *dir = (struct dir_rendezvous *)rendezvous;
    struct strv files = {0};

    file_list(dir->directory, &files);
    for (size_t i = 0; i < files.count; i++) {
        if (text_starts_with(files.items[i], dir->prefix))
            strv_append(names, files.items[i] + strlen(dir->prefix));
    }
    strv_release(&files);
}

static void dir_remove(struct rendezvous *rendezvous, const char *name)
{
    char *path = dir_path(rendezvous, name);

    unlink(path);
    free(path);
}

/* The directory may hold the user's own files, so MATCHES must be exact. */
static void dir_remove_all(struct rendezvous *rendezvous,
                           bool (*matches)(const char *name))
{
    struct strv names = {0};

    dir_list(rendezvous, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (matches(names.items[i]))
            dir_remove(rendezvous, names.items[i]);
    }
    strv_release(&names);
}

static bool note_is_queued(const char *name)
{
    size_t start = strlen(RENDEZVOUS_QUEUED);

    return text_starts_with(name, RENDEZVOUS_QUEUED) &&
           !name[start + strspn(name + start, "0123456789abcdef")];
}

/* A new record removes the notes of queued launchers, since they may have been
 * killed.  Those that still wait put theirs again. */
static int dir_put(struct rendezvous *rendezvous, const char *name,
                   const struct buf *text, struct error *error)
{
    struct dir_rendezvous *dir = (struct dir_rendezvous *)rendezvous;
    char *path = dir_path(rendezvous, name);
    bool is_record = strcmp(name, RENDEZVOUS_RECORD) == 0;
    int fd = -1;
    int rc = 0;

    if (note_open(path, O_RDWR | O_CREAT, &fd, error) < 0) {
        rc = -1;
    } else if (is_record && flock(fd, LOCK_EX | LOCK_NB) < 0 &&
               errno == EWOULDBLOCK) {
        /* A file system without locks gives another error, and goes without
         * this check. */
        error_set(error, "another job's slot 0 is using %s", path);
        rc = error_set_hint(error,
                            "give each job its own --rendezvous directory");
    } else if (is_record) {
        dir_remove_all(rendezvous, note_is_queued);
    }
    if (rc == 0 && (ftruncate(fd, 0) < 0 ||
                    file_write_all(fd, text->data, text->length) < 0 ||
                    fdatasync(fd) < 0)) {
        rc = error_set_errno(error, "cannot write %s", path);
        unlink(path);
    }
    if (rc == 0 && is_record)
        dir->record_fd = fd;
    else
        file_close(&fd);
    free(path);
    return rc;
}

static int dir_get(struct rendezvous *rendezvous, const char *name,
                   struct buf *text, struct error *error)
{
    char *path = dir_path(rendezvous, name);
    int fd = -1;
    int rc = note_open(path, O_RDONLY, &fd, error);

    if (fd >= 0 && file_read_fd(fd, RENDEZVOUS_NOTE_MAX, text) < 0)
        buf_release(text);
    file_close(&fd);
    free(path);
    return rc;
}

static void dir_clear(struct rendezvous *rendezvous)
{
    dir_remove(rendezvous, RENDEZVOUS_RECORD);
    dir_remove(rendezvous, RENDEZVOUS_PROXIES);
    dir_remove(rendezvous, RENDEZVOUS_CONNECT_ERROR);
    dir_remove_all(rendezvous, failure_notes_include);
}

static void dir_disconnect(struct rendezvous *rendezvous)
{
    file_close(&((struct dir_rendezvous *)rendezvous)->record_fd);
}

static void dir_destroy(struct rendezvous *rendezvous)
{
    struct dir_rendezvous *dir = (struct dir_rendezvous *)rendezvous;

    dir_disconnect(rendezvous);
    free(dir->directory);
    free(dir->prefix);
    free(dir);
}

struct rendezvous *rendezvous_dir_create(const char *path, const char *infix,
                                         struct error *error)
{
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat info = {0};

    if (fd < 0) {
        error_set_errno(
            error, "--rendezvous needs a directory that all slots share: %s",
            path);
        return NULL;
    }
    fstat(fd, &info);
    file_close(&fd);

    struct dir_rendezvous *dir = xcalloc(1, sizeof(*dir));
    dir->rendezvous = (struct rendezvous){
        .put = dir_put,
        .get = dir_get,
        .destroy = dir_destroy,
        .list = infix[0] ? dir_list : NULL,
        .hides_failure = !infix[0],
        .remove = dir_remove,
        .clear = dir_clear,
        .disconnect = dir_disconnect,
        .identity = xasprintf("%llu %llu %s", (unsigned long long)info.st_dev,
                              (unsigned long long)info.st_ino, infix),
    };
    dir->record_fd = -1;
    dir->directory = xstrdup(path);
    dir->prefix = xasprintf(PACKAGE_NAME ".%s", infix);
    return &dir->rendezvous;
}
