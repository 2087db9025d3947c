/* The portable executable's main().  It loads the launcher and its libraries
 * into this very process, so its name, /proc/self/exe and the environment are
 * what they would be in the ordinary build.
 *
 * serve/guard.c is linked here as well as into the launcher: OpenPMIx binds to
 * the first accept() that it finds, and only an executable precedes libc. */
#include <dlfcn.h>
#include <string.h>

#include "base/log.h"
#include "cargo.h"
#include "host/ucx_probe_main.h"

typedef int (*main_f)(int argc, char **argv);

int main(int argc, char **argv)
{
    struct error error = {0};

    /* The host's UCX must get the host's libraries, and needs none of ours. */
    if (argc > 0 && strcmp(argv[0], UCX_PROBE_NAME) == 0)
        return ucx_probe_main(argv + 1);
    void *launcher = cargo_load_all(&error);
    if (!launcher) {
        log_msg("%s", error.text);
        return error.status;
    }
    return ((main_f)dlsym(launcher, "main"))(argc, argv);
}
