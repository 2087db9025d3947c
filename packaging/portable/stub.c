/* The portable executable's main().  It loads the launcher and its libraries
 * into the current process, so the process name, /proc/self/exe and the
 * environment are the same as in the ordinary build.
 *
 * The launcher replaces accept(), shutdown() and read() for OpenPMIx; see
 * src/pmix/accept_filter.h, dead_clients.h and eof_filter.h.  OpenPMIx binds to
 * the first definition of a symbol, and only the executable is searched before
 * libc, so the executable defines all three and passes the calls on. */
#undef _FORTIFY_SOURCE

#include <dlfcn.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "embedded.h"
#include "host/ucx_probe_main.h"
#include "stack/unwinder.h"

typedef int (*main_f)(int argc, char **argv);
typedef int (*accept_f)(int fd, __SOCKADDR_ARG addr, socklen_t *addr_len);
typedef int (*shutdown_f)(int fd, int how);
typedef ssize_t (*read_f)(int fd, void *buf, size_t nbytes);

/* The handle in which to look the functions up.  It is set before any thread
 * starts.  The UCX probe loads no launcher, and gets libc's functions. */
static void *launcher = RTLD_NEXT;

/* Calls of read() are too frequent to look it up for each. */
static read_f next_read;

int accept(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len)
{
    return ((accept_f)dlsym(launcher, "accept"))(fd, addr, addr_len);
}

int shutdown(int fd, int how)
{
    return ((shutdown_f)dlsym(launcher, "shutdown"))(fd, how);
}

ssize_t read(int fd, void *buf, size_t nbytes)
{
    if (!next_read)
        next_read = (read_f)dlsym(launcher, "read");
    return next_read(fd, buf, nbytes);
}

int main(int argc, char **argv)
{
    struct error error = {0};

    /* The UCX probe loads the host's UCX, which must use the host's libraries.
     * The probe needs none of the embedded ones. */
    if (argc > 0 && strcmp(argv[0], UCX_PROBE_NAME) == 0)
        return ucx_probe_main(argv + 1);
    /* The host's libdw comes first, so that a user can replace the embedded
     * one, as the LGPL requires. */
    if (argc > 0 && strcmp(argv[0], UNWINDER_NAME) == 0) {
        if (!dlopen(UNWINDER_LIBRARY, RTLD_LAZY))
            embedded_load_all(libdw_table, &error);
        return unwinder_main(argv + 1);
    }
    launcher = embedded_load_all(launcher_table, &error);
    if (!launcher) {
        log_error(&error);
        return error.status;
    }
    next_read = (read_f)dlsym(launcher, "read");
    return ((main_f)dlsym(launcher, "main"))(argc, argv);
}
