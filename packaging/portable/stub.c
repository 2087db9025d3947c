/* The portable executable's main().  It loads the launcher and its libraries
 * into the current process, so the process name, /proc/self/exe and the
 * environment are the same as in the ordinary build.
 *
 * src/pmix/accept_filter.c, which overrides accept() and listen() for OpenPMIx,
 * is linked here as well as into the launcher.  OpenPMIx binds to the first
 * definition of a symbol, and only the executable is searched before libc. */
#include <dlfcn.h>
#include <string.h>

#include "base/log.h"
#include "embedded.h"
#include "host/ucx_probe_main.h"

typedef int (*main_f)(int argc, char **argv);

int main(int argc, char **argv)
{
    struct error error = {0};

    /* The UCX probe loads the host's UCX, which must use the host's libraries.
     * The probe needs none of the embedded ones. */
    if (argc > 0 && strcmp(argv[0], UCX_PROBE_NAME) == 0)
        return ucx_probe_main(argv + 1);
    void *launcher = embedded_load_all(&error);
    if (!launcher) {
        log_error(&error);
        return error.status;
    }
    return ((main_f)dlsym(launcher, "main"))(argc, argv);
}
