#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum { READ_SIZE = 16384, WALK_DESCRIPTORS = 8 };

int file_read_fd(int fd, size_t limit, struct buf *out)
{
    char chunk[READ_SIZE];
    size_t total = 0;
    ssize_t got = 0;

    while ((got = read(fd, chunk, sizeof(chunk))) > 0) {
        total += (size_t)got;
        if (total > limit) {
            errno = EFBIG;
            return -1;
        }
        buf_append(out, chunk, (size_t)got);
    }
    return got < 0 ? -1 : 0;
}

int file_read(const char *path, size_t limit, struct buf *out)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0)
        return -1;
    int rc = file_read_fd(fd, limit, out);
    file_close(&fd);
    return rc;
}

bool file_is_regular(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

int file_write_all(int fd, const void *data, size_t length)
{
    const char *next = data;

    while (length > 0) {
        ssize_t written = write(fd, next, length);

        if (written >= 0) {
            next += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return -1;
        }
    }
    return 0;
}

int file_create(const char *path, const struct buf *contents)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return -1;
    int rc = file_write_all(fd, contents->data, contents->length);
    file_close(&fd);
    return rc;
}

int file_list(const char *directory, struct strv *names)
{
    DIR *stream = opendir(directory);
    const struct dirent *entry = NULL;

    if (!stream)
        return -1;
    while ((entry = readdir(stream))) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            strv_append(names, entry->d_name);
    }
    return closedir(stream);
}

int file_list_paths(const char *directory, struct strv *paths)
{
    struct strv names = {0};
    int rc = file_list(directory, &names);

    for (size_t i = 0; i < names.count; i++) {
        char *path = path_resolve(directory, names.items[i]);

        strv_append(paths, path);
        free(path);
    }
    strv_release(&names);
    return rc;
}

static int remove_cb(const char *path, const struct stat *info, int type,
                     struct FTW *walk)
{
    remove(path);
    return 0;
}

static int unlock_cb(const char *path, const struct stat *info, int type,
                     struct FTW *walk)
{
    if (type == FTW_D || type == FTW_DNR)
        chmod(path, S_IRWXU);
    return 0;
}

void file_remove_tree(const char *path)
{
    /* Try remove() first, because it works even if we have run out of
     * descriptors.  FTW_MOUNT is not used, because overlayfs reports different
     * devices for files and directories. */
    if (remove(path) == 0)
        return;
    nftw(path, remove_cb, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS);
    /* What remains is in directories that forbid writing. */
    if (nftw(path, unlock_cb, WALK_DESCRIPTORS, FTW_PHYS) == 0)
        nftw(path, remove_cb, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS);
}

int file_each_descriptor(void (*visit)(int fd))
{
    struct strv names = {0};
    int fd = 0;

    if (file_list("/proc/self/fd", &names) < 0)
        return -1;
    for (size_t i = 0; visit && i < names.count; i++) {
        if (text_to_int(names.items[i], 0, INT_MAX, &fd) == 0)
            visit(fd);
    }
    /* Do not count the descriptor that file_list() itself had open. */
    int count = (int)names.count - 1;
    strv_release(&names);
    return count;
}

void file_close(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

char *path_resolve(const char *base, const char *path)
{
    if (!path)
        return base ? xstrdup(base) : NULL;
    return base && path[0] != '/' ? xasprintf("%s/%s", base, path)
                                  : xstrdup(path);
}

char *path_normalize(const char *path)
{
    struct strv names = {0};
    struct buf text = {0};

    strv_split(&names, path, "/");
    for (size_t i = 0; i < names.count; i++) {
        if (strcmp(names.items[i], ".") != 0)
            buf_printf(&text, "%s%s", text.length || path[0] == '/' ? "/" : "",
                       names.items[i]);
    }
    strv_release(&names);
    return buf_take(&text);
}

int path_depth(const char *path)
{
    int depth = 0;

    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

bool path_is_name(const char *path)
{
    return path[0] && !strchr(path, '/') && strcmp(path, ".") != 0 &&
           strcmp(path, "..") != 0;
}

bool path_is_inside(const char *path, const char *directory)
{
    return text_starts_with(path, directory) && path[strlen(directory)] == '/';
}
