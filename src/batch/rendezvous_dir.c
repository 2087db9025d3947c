/* A rendezvous in a shared directory, which other users may be able to write
 * to.  Slot 0 keeps its record locked, so that another job cannot overwrite
 * it. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "batch/rendezvous.h"

struct dir_rendezvous {
    struct rendezvous rendezvous;
    char *paths[RENDEZVOUS_NOTE_KINDS];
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

static int dir_put(struct rendezvous *rendezvous, enum rendezvous_note note,
                   const struct buf *text, struct error *error)
{
    struct dir_rendezvous *dir = (struct dir_rendezvous *)rendezvous;
    const char *path = dir->paths[note];
    int fd = -1;
    int rc = 0;

    if (note_open(path, O_RDWR | O_CREAT, &fd, error) < 0)
        return -1;
    /* On a file system without locks, go on without this check. */
    if (note == RENDEZVOUS_RECORD && flock(fd, LOCK_EX | LOCK_NB) < 0 &&
        errno == EWOULDBLOCK) {
        error_set(error, "another job's slot 0 is using %s", path);
        rc = error_set_hint(error,
                            "give each job its own --rendezvous directory");
    } else if (ftruncate(fd, 0) < 0 ||
               file_write_all(fd, text->data, text->length) < 0 ||
               fdatasync(fd) < 0) {
        rc = error_set_errno(error, "cannot write %s", path);
        unlink(path);
    }
    if (rc == 0 && note == RENDEZVOUS_RECORD)
        dir->record_fd = fd;
    else
        file_close(&fd);
    return rc;
}

static int dir_get(struct rendezvous *rendezvous, enum rendezvous_note note,
                   struct buf *text, struct error *error)
{
    const struct dir_rendezvous *dir = (struct dir_rendezvous *)rendezvous;
    int fd = -1;

    if (note_open(dir->paths[note], O_RDONLY, &fd, error) < 0)
        return -1;
    if (fd >= 0 && file_read_fd(fd, RENDEZVOUS_NOTE_MAX, text) < 0)
        buf_release(text);
    file_close(&fd);
    return 0;
}

static void dir_clear(struct rendezvous *rendezvous)
{
    struct dir_rendezvous *dir = (struct dir_rendezvous *)rendezvous;

    for (int note = 0; note < RENDEZVOUS_NOTE_KINDS; note++)
        unlink(dir->paths[note]);
    file_close(&dir->record_fd);
}

static void dir_destroy(struct rendezvous *rendezvous)
{
    struct dir_rendezvous *dir = (struct dir_rendezvous *)rendezvous;

    for (int note = 0; note < RENDEZVOUS_NOTE_KINDS; note++)
        free(dir->paths[note]);
    file_close(&dir->record_fd);
    free(dir);
}

struct rendezvous *rendezvous_dir_create(const char *path, const char *infix,
                                         struct error *error)
{
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0) {
        error_set_errno(
            error, "--rendezvous needs a directory that all slots share: %s",
            path);
        return NULL;
    }
    file_close(&fd);

    struct dir_rendezvous *dir = xcalloc(1, sizeof(*dir));
    dir->rendezvous =
        (struct rendezvous){dir_put, dir_get, dir_clear, dir_destroy};
    dir->record_fd = -1;
    for (enum rendezvous_note note = 0; note < RENDEZVOUS_NOTE_KINDS; note++)
        dir->paths[note] = xasprintf("%s/" PACKAGE_NAME ".%s%s", path, infix,
                                     rendezvous_note_name(note));
    return &dir->rendezvous;
}
