#include "sync/file_source.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "batch/condor_chirp.h"

/* Each read takes a round trip to the access point, so it is a large one. */
enum { READ_SIZE = 2 << 20 };

struct chirp_source {
    struct file_source source;
    struct chirp *chirp;
    char *directory;
    int fd;      /* the shadow's */
    char *bytes; /* of the last read */
    size_t length;
    size_t taken;
};

static int code_to_result(int code)
{
    if (code >= 0)
        return code;
    errno = code == CHIRP_MISSING    ? ENOENT
            : code == CHIRP_DENIED   ? EACCES
            : code == CHIRP_TOO_BIG  ? ENAMETOOLONG
            : code == CHIRP_DISABLED ? ENOTSUP
            : code == CHIRP_BROKEN   ? ECONNRESET
                                     : EIO;
    return -1;
}

static int remote_stat(struct file_source *source, const char *path,
                       struct stat *info)
{
    const struct chirp_source *remote = (struct chirp_source *)source;
    char *whole = path_resolve(remote->directory, path);
    int code = chirp_stat(remote->chirp, whole, info);

    free(whole);
    return code_to_result(code);
}

static int remote_list(struct file_source *source, const char *path,
                       struct strv *names)
{
    const struct chirp_source *remote = (struct chirp_source *)source;
    char *whole = path_resolve(remote->directory, path);
    struct buf text = {0};
    struct strv lines = {0};
    int code = chirp_list(remote->chirp, whole, &text);

    strv_split(&lines, buf_text(&text), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        if (path_is_name(lines.items[i]))
            strv_append(names, lines.items[i]);
    }
    strv_release(&lines);
    buf_release(&text);
    free(whole);
    return code_to_result(code);
}

static int remote_open(struct file_source *source, const char *path)
{
    struct chirp_source *remote = (struct chirp_source *)source;
    char *whole = path_resolve(remote->directory, path);

    remote->fd = chirp_open(remote->chirp, whole);
    remote->taken = remote->length;
    free(whole);
    return code_to_result(remote->fd) < 0 ? -1 : 0;
}

static ssize_t remote_read(struct file_source *source, void *bytes, size_t size)
{
    struct chirp_source *remote = (struct chirp_source *)source;

    if (remote->taken == remote->length) {
        int length =
            chirp_read(remote->chirp, remote->fd, remote->bytes, READ_SIZE);

        if (length < 0)
            return code_to_result(length);
        remote->length = (size_t)length;
        remote->taken = 0;
    }
    size = MIN(size, remote->length - remote->taken);
    memcpy(bytes, remote->bytes + remote->taken, size);
    remote->taken += size;
    return (ssize_t)size;
}

static void remote_close(struct file_source *source)
{
    const struct chirp_source *remote = (struct chirp_source *)source;

    chirp_close(remote->chirp, remote->fd);
}

static void remote_destroy(struct file_source *source)
{
    struct chirp_source *remote = (struct chirp_source *)source;

    chirp_destroy(remote->chirp);
    free(remote->bytes);
    free(remote->directory);
    free(remote);
}

struct file_source *file_source_create_chirp(const char *directory,
                                             struct error *error)
{
    struct chirp *chirp = NULL;
    int code = chirp_connect(getenv("_CONDOR_CHIRP_CONFIG"), &chirp);
    struct stat info;

    /* A starter may accept the connection, and refuse all access to files. */
    if (code >= 0 && chirp_stat(chirp, directory, &info) == CHIRP_DISABLED) {
        code = CHIRP_DISABLED;
        chirp_destroy(chirp);
    }
    if (code < 0) {
        error_set(error, "cannot read the submit directory: %s",
                  chirp_strerror(code));
        error_set_hint(error, "add +WantIOProxy = true to the submit file, or "
                              "use transfer_input_files");
        return NULL;
    }
    struct chirp_source *remote = xcalloc(1, sizeof(*remote));
    *remote = (struct chirp_source){.source = {remote_stat, remote_list, NULL,
                                               remote_open, remote_read,
                                               remote_close, remote_destroy},
                                    .chirp = chirp,
                                    .directory = xstrdup(directory),
                                    .bytes = xcalloc(READ_SIZE, 1)};
    return &remote->source;
}
