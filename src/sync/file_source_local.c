#include "sync/file_source.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

struct local_source {
    struct file_source source;
    char *directory;
    char *home;
    enum link_policy links;
    int root; /* -1 until the first call */
    int fd;
};

char *link_translate(const char *home, const char *path, const char *target,
                     enum link_policy links)
{
    size_t length = strlen(home);
    struct buf text = {0};
    int climbs = 0;

    if (text_starts_with(target, home) &&
        (!target[length] || target[length] == '/')) {
        const char *rest = target + length + strspn(target + length, "/");

        for (int i = 0; i < path_depth(path); i++)
            buf_printf(&text, "../");
        buf_printf(&text, "%s", rest[0] ? rest : ".");
        return buf_take(&text);
    }
    for (const char *rest = target; text_starts_with(rest, "../"); rest += 3)
        climbs++;
    if (links != LINKS_ANCHOR || climbs <= path_depth(path))
        return xstrdup(target);
    return xasprintf("%s/%.*s%s", home, (int)(basename(path) - path), path,
                     target);
}

static struct local_source *local_of(struct file_source *source)
{
    struct local_source *local = (struct local_source *)source;

    if (local->root < 0)
        local->root = open(local->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return local->root < 0 ? NULL : local;
}

static int local_stat(struct file_source *source, const char *path,
                      struct stat *info)
{
    const struct local_source *local = local_of(source);

    return local
               ? fstatat(local->root, path, info,
                         local->links == LINKS_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW)
               : -1;
}

static int local_list(struct file_source *source, const char *path,
                      struct strv *names)
{
    char *whole =
        path_resolve(((struct local_source *)source)->directory, path);
    int rc = file_list(whole, names);

    free(whole);
    return rc;
}

static char *local_read_link(struct file_source *source, const char *path)
{
    const struct local_source *local = local_of(source);
    char target[PATH_MAX] = "";

    if (!local || readlinkat(local->root, path, target, sizeof(target) - 1) < 0)
        return NULL;
    return link_translate(local->home, path, target, local->links);
}

/* O_NONBLOCK guards against a FIFO that has replaced the file. */
static int local_open(struct file_source *source, const char *path)
{
    struct local_source *local = local_of(source);

    if (!local)
        return -1;
    local->fd = openat(local->root, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return local->fd < 0 ? -1 : 0;
}

static ssize_t local_read(struct file_source *source, void *bytes, size_t size)
{
    return read(((struct local_source *)source)->fd, bytes, size);
}

static void local_close(struct file_source *source)
{
    file_close(&((struct local_source *)source)->fd);
}

static void local_destroy(struct file_source *source)
{
    struct local_source *local = (struct local_source *)source;

    file_close(&local->fd);
    file_close(&local->root);
    free(local->directory);
    free(local->home);
    free(local);
}

struct file_source *file_source_create_local(const char *directory,
                                             const char *home,
                                             enum link_policy links)
{
    struct local_source *local = xcalloc(1, sizeof(*local));

    *local = (struct local_source){
        .source = {local_stat, local_list, local_read_link, local_open,
                   local_read, local_close, local_destroy},
        .directory = xstrdup(directory),
        .home = xstrdup(home),
        .links = links,
        .root = -1,
        .fd = -1};
    return &local->source;
}

int file_source_local_fd(const struct file_source *source)
{
    return ((const struct local_source *)source)->fd;
}

void file_source_destroy(struct file_source *source)
{
    if (source)
        source->destroy(source);
}
