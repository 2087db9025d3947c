/* Silences an OpenPMIx warning in the portable executable.  OpenPMIx can load
 * its compression plugin only from a directory, so the plugin is not embedded.
 * OpenPMIx works without it, but warns at every start.  This wrapper around
 * PMIx_server_init() sets the variable that disables the warning, and unsets it
 * afterwards so that the ranks do not inherit it. */
#include <dlfcn.h>
#include <pmix_server.h>
#include <stdlib.h>

#define SILENCE_VARIABLE "PMIX_MCA_pcompress_base_silence_warning"

typedef pmix_status_t (*init_f)(pmix_server_module_t *module,
                                pmix_info_t info[], size_t ninfo);

pmix_status_t PMIx_server_init(pmix_server_module_t *module, pmix_info_t info[],
                               size_t ninfo)
{
    init_f init = (init_f)dlsym(RTLD_NEXT, "PMIx_server_init");
    bool was_unset = !getenv(SILENCE_VARIABLE);

    setenv(SILENCE_VARIABLE, "1", 0);
    pmix_status_t status = init(module, info, ninfo);
    if (was_unset)
        unsetenv(SILENCE_VARIABLE);
    return status;
}
