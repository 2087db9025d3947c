/* Each object is copied into an anonymous file and loaded from there.  The
 * dynamic loader satisfies a dependency with an already loaded object of that
 * soname, so it searches neither the system's paths nor LD_LIBRARY_PATH. */
#include "embedded.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"

/* Return a descriptor, or -1.  Some sandboxes forbid memfd_create(), so fall
 * back to an unlinked temporary file. */
static int anonymous_file_create(const char *label)
{
    const char *directories[] = {getenv("TMPDIR"),
                                 getenv("_CONDOR_SCRATCH_DIR"), "/tmp"};
    int fd = memfd_create(label, MFD_CLOEXEC);

    for (size_t i = 0; fd < 0 && i < COUNT_OF(directories); i++) {
        if (directories[i])
            fd = open(directories[i], O_TMPFILE | O_RDWR | O_CLOEXEC, 0700);
    }
    return fd;
}

/* The file size limit applies to a memfd too, and a write beyond the limit
 * would kill the process with SIGXFSZ. */
static bool size_is_allowed(size_t size)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_FSIZE, &limit) < 0 || size <= limit.rlim_cur;
}

/* Drop the pages of the executable's copy of OBJECT, which would otherwise
 * count toward the job's memory use until the launcher exits. */
static void embedded_drop_pages(const struct embedded_object *object)
{
    size_t offset = (uintptr_t)object->bytes % (size_t)getpagesize();

    madvise((char *)object->bytes - offset, offset + object->size,
            MADV_DONTNEED);
}

/* Copy OBJECT into an anonymous file.  Return its descriptor, or -1. */
static int embedded_unpack(const struct embedded_object *object,
                           struct error *error)
{
    if (!size_is_allowed(object->size)) {
        error_set(error, "cannot unpack the built-in %s, of %zu KiB",
                  object->name, object->size >> 10);
        return error_set_hint(error, "raise 'ulimit -f'");
    }
    int fd = anonymous_file_create(object->name);

    if (fd >= 0 && file_write_all(fd, object->bytes, object->size) == 0)
        return fd;
    file_close(&fd);
    return error_set_errno(
        error, "cannot unpack the built-in %s into memory or TMPDIR",
        object->name);
}

static void *embedded_load(const struct embedded_object *table,
                           const struct embedded_object *object,
                           struct error *error)
{
    int fd = embedded_unpack(object, error);

    if (fd < 0)
        return NULL;
    embedded_drop_pages(object);
    /* The loader identifies an object by its path, and the descriptor number is
     * reused.  Make the path unique with one "/." for each earlier object. */
    char *path = xasprintf("/proc/self/fd/%d", fd);
    for (const struct embedded_object *each = table; each < object; each++) {
        char *longer = xasprintf("/.%s", path);

        free(path);
        path = longer;
    }
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        error_set(error, "cannot load the built-in %s (%s)", object->name,
                  dlerror());
        error_set_hint(
            error,
            "check 'ulimit -v' and 'ulimit -n', and that /proc is mounted");
    }
    free(path);
    close(fd);
    return handle;
}

void *embedded_load_all(const struct embedded_object *table,
                        struct error *error)
{
    void *handle = NULL;

    for (const struct embedded_object *object = table; object->name; object++) {
        handle = embedded_load(table, object, error);
        if (!handle)
            break;
    }
    return handle;
}
