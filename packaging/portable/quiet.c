/* OpenPMIx's compression is a plugin, which it can find only in a directory.
 * It works without, but warns at every start.  This stands in front of
 * PMIx_server_init() to silence that, for the launcher alone. */
#include <dlfcn.h>
#include <pmix_server.h>
#include <stdlib.h>

#define SILENCE "PMIX_MCA_pcompress_base_silence_warning"

typedef pmix_status_t (*init_f)(pmix_server_module_t *module,
                                pmix_info_t info[], size_t ninfo);

pmix_status_t PMIx_server_init(pmix_server_module_t *module, pmix_info_t info[],
                               size_t ninfo)
{
    init_f init = (init_f)dlsym(RTLD_NEXT, "PMIx_server_init");
    bool is_ours = !getenv(SILENCE);

    setenv(SILENCE, "1", 0);
    pmix_status_t status = init(module, info, ninfo);
    if (is_ours)
        unsetenv(SILENCE);
    return status;
}
