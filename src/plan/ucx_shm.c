#include "plan/ucx_shm.h"

#include <stdlib.h>
#include <string.h>

#include "base/strv.h"
#include "base/text.h"

/* "sm" and "shm" stand for all of them, and "mm" for the first three. */
static bool transport_is_group(const char *name)
{
    return strcmp(name, "sm") == 0 || strcmp(name, "shm") == 0 ||
           strcmp(name, "mm") == 0;
}

static bool transport_is_at_risk(const char *name,
                                 enum ucx_shm_limit ucx_shm_limit)
{
    static const char *const names[] = {"sysv", "posix", "xpmem", "cma",
                                        "knem"};
    size_t count = ucx_shm_limit == UCX_SHM_LIMIT_SYSV ? 1 : COUNT_OF(names);

    for (size_t i = 0; i < count; i++) {
        if (strcmp(name, names[i]) == 0)
            return true;
    }
    return transport_is_group(name);
}

static char *transports_allow(const char *allowed,
                              enum ucx_shm_limit ucx_shm_limit)
{
    struct strv names = {0};
    struct strv kept = {0};
    bool has_network = false;

    strv_split(&names, allowed, ",");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];

        if (!transport_is_at_risk(name, ucx_shm_limit))
            strv_append(&kept, name);
        else if (ucx_shm_limit == UCX_SHM_LIMIT_SYSV &&
                 transport_is_group(name))
            strv_append(&kept, "posix");
        has_network |=
            !transport_is_at_risk(name, UCX_SHM_LIMIT_SHARED_MEMORY) &&
            strcmp(name, "self") != 0 && !strstr(name, "cuda") &&
            !strstr(name, "rocm") && !strstr(name, "gdr");
    }
    if (!has_network)
        strv_append(&kept, "tcp");
    char *value = strv_join(&kept);
    strv_release(&kept);
    strv_release(&names);
    return value;
}

/* The list is of what to use or, after "^", of what not to. */
char *ucx_shm_limit_apply(enum ucx_shm_limit ucx_shm_limit,
                          const char *transports)
{
    const char *name = ucx_shm_limit == UCX_SHM_LIMIT_SYSV ? "sysv" : "sm";

    if (!transports[0] || strcmp(transports, "all") == 0)
        return text_extend_exclusion("", name);
    return transports[0] == '^' ? text_extend_exclusion(transports + 1, name)
                                : transports_allow(transports, ucx_shm_limit);
}
