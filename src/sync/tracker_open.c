/* Replaces and removes files that a process has open for writing, without
 * losing what it writes afterwards.
 *
 * Slot 0 overwrites such a file in place, since a script may keep a temporary
 * file or a database open while a step fills it.  In another slot the process
 * is a rank, whose input must not change.  There, and for every removal, the
 * tracker keeps a descriptor of the unlinked file. */
#include "sync/tracker_private.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/file.h"

enum { READ_FLAGS = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC };

struct unlinked_file {
    int fd;
    struct manifest_entry entry; /* as the file was when it lost its name */
    LIST_ENTRY(unlinked_file) link;
};

/* The kernel refuses a read lease on a file that is open for writing.  Should a
 * writer come while the lease is held, the signal is one that is ignored. */
static bool fd_has_writer(int fd)
{
    if (fd < 0 || fcntl(fd, F_SETSIG, SIGURG) < 0)
        return false;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

bool tracker_has_writer(const struct tracker *tracker, const char *path)
{
    int fd = openat(tracker->home, path, READ_FLAGS);
    bool has_writer = fd_has_writer(fd);

    file_close(&fd);
    return has_writer;
}

/* Give TO the contents, mode and time of FROM, and close TO. */
static int fd_copy(int from, int to)
{
    struct stat info;
    off_t size = 0;
    ssize_t length = to < 0 || fstat(from, &info) < 0 ? -1 : 1;

    while (length > 0)
        length = sendfile(to, from, &size, INT32_MAX);
    int rc =
        length < 0 || ftruncate(to, size) < 0 ||
                fchmod(to, info.st_mode & ALLPERMS) < 0
            ? -1
            : futimens(to, (struct timespec[]){info.st_atim, info.st_mtim});
    file_close(&to);
    return rc;
}

static void tracker_hold_if_open(struct tracker *tracker, const char *path)
{
    int fd = openat(tracker->home, path, READ_FLAGS);
    struct stat info;

    if (!fd_has_writer(fd) || fstat(fd, &info) < 0) {
        file_close(&fd);
        return;
    }
    const struct node *node = tracker_find(tracker, path);
    struct unlinked_file *file = xcalloc(1, sizeof(*file));
    *file = (struct unlinked_file){.fd = fd};
    manifest_entry_update(&file->entry, &info);
    if (node && !node->entry.is_removed)
        file->entry = node->entry;
    file->entry.path = xstrdup(path);
    LIST_INSERT_HEAD(&tracker->unlinked_files, file, link);
}

int tracker_unlink(struct tracker *tracker, const char *path)
{
    tracker_hold_if_open(tracker, path);
    return unlinkat(tracker->home, path, 0) == 0 ? 0
           : errno == EISDIR ? unlinkat(tracker->home, path, AT_REMOVEDIR)
                             : -1;
}

/* The events of these writes are read at once, as they are not a change that
 * was made here. */
static int tracker_overwrite(struct tracker *tracker, int parent,
                             const char *temporary, const char *path)
{
    int from = openat(parent, temporary, READ_FLAGS);
    int rc = from < 0
                 ? -1
                 : fd_copy(from, openat(tracker->home, path,
                                        O_WRONLY | O_NOFOLLOW | O_CLOEXEC));

    file_close(&from);
    tracker_read_events(tracker);
    return rc;
}

int tracker_rename(struct tracker *tracker, int parent, const char *temporary,
                   const char *path)
{
    struct stat info;

    if (tracker->config.own_slot == 0 && tracker_has_writer(tracker, path) &&
        fstatat(tracker->home, path, &info, 0) == 0 && info.st_nlink == 1 &&
        tracker_overwrite(tracker, parent, temporary, path) == 0)
        return unlinkat(parent, temporary, 0);
    tracker_hold_if_open(tracker, path);
    return renameat(parent, temporary, parent, basename(path));
}

/* Create the first free copy of PATH.  Return its descriptor, or -1. */
static int tracker_create_copy(const struct tracker *tracker, const char *path)
{
    for (int number = 1;; number++) {
        char *copy = path_name_copy(path, tracker->config.own_slot, number);
        int fd = openat(tracker->home, copy,
                        O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);

        free(copy);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
}

/* If the file's directory has gone too, the copy is made at the top. */
static void tracker_save(const struct tracker *tracker,
                         const struct unlinked_file *file,
                         struct file_errors *errors)
{
    const char *path = file->entry.path;
    struct stat info;

    if (fstat(file->fd, &info) == 0 &&
        manifest_entry_has_contents(&file->entry, &info))
        return;
    int to = tracker_create_copy(tracker, path);
    if (fd_copy(file->fd,
                to >= 0 ? to : tracker_create_copy(tracker, basename(path))) <
        0)
        file_errors_add(errors, "save the late writes to", path);
}

void tracker_save_unlinked(struct tracker *tracker, bool is_last,
                           struct file_errors *errors)
{
    struct unlinked_file *next = LIST_FIRST(&tracker->unlinked_files);

    for (struct unlinked_file *file; (file = next);) {
        next = LIST_NEXT(file, link);
        if (!is_last && fd_has_writer(file->fd))
            continue;
        tracker_save(tracker, file, errors);
        LIST_REMOVE(file, link);
        file_close(&file->fd);
        free(file->entry.path);
        free(file);
    }
}
