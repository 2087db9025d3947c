/* Each object is copied into a file that has no name, and loaded from there.
 * The loader takes an object that is already loaded for any later one's need
 * of that soname, so it searches neither the host nor LD_LIBRARY_PATH. */
#include "cargo.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"

/* Some sandboxes refuse memfd_create(). */
static int nameless_file_create(const char *label)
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

/* The limit holds for files in memory too, and would kill us by SIGXFSZ. */
static bool size_is_allowed(size_t size)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_FSIZE, &limit) < 0 || size <= limit.rlim_cur;
}

/* Or our own copy would count in the job's memory use to the end. */
static void cargo_forget(const struct cargo *cargo)
{
    size_t lead = (uintptr_t)cargo->bytes % (size_t)getpagesize();

    madvise((char *)cargo->bytes - lead, lead + cargo->size, MADV_DONTNEED);
}

/* Returns a descriptor, or -1. */
static int cargo_unpack(const struct cargo *cargo, struct error *error)
{
    if (!size_is_allowed(cargo->size))
        return error_set(error,
                         "cannot unpack the built-in %s, of %zu KiB; raise "
                         "'ulimit -f'",
                         cargo->name, cargo->size >> 10);
    int fd = nameless_file_create(cargo->name);

    if (fd >= 0 && file_write_all(fd, cargo->bytes, cargo->size) == 0)
        return fd;
    file_close(&fd);
    return error_set_errno(
        error, "cannot unpack the built-in %s into memory or TMPDIR",
        cargo->name);
}

static void *cargo_load(const struct cargo *cargo, struct error *error)
{
    int fd = cargo_unpack(cargo, error);

    if (fd < 0)
        return NULL;
    cargo_forget(cargo);
    /* The loader knows an object by its path, and FD is used again, so each
     * gets a spelling of its own. */
    char *path = xasprintf("/proc/self/fd/%d", fd);
    for (const struct cargo *each = cargo_table; each < cargo; each++) {
        char *longer = xasprintf("/.%s", path);

        free(path);
        path = longer;
    }
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        error_set(error,
                  "cannot load the built-in %s (%s); check 'ulimit -v' and "
                  "'ulimit -n', and that /proc is mounted",
                  cargo->name, dlerror());
    free(path);
    close(fd);
    return handle;
}

void *cargo_load_all(struct error *error)
{
    void *handle = NULL;

    for (const struct cargo *cargo = cargo_table; cargo->name; cargo++) {
        handle = cargo_load(cargo, error);
        if (!handle)
            break;
    }
    return handle;
}
