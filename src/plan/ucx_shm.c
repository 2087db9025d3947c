#include "plan/ucx_shm.h"

#include <stdlib.h>
#include <string.h>

#include "base/strv.h"
#include "base/text.h"

/* In UCX_TLS, "sm" and "shm" stand for all shared-memory transports, and "mm"
 * for sysv, posix and xpmem. */
static bool transport_is_group(const char *name)
{
    return strcmp(name, "sm") == 0 || strcmp(name, "shm") == 0 ||
           strcmp(name, "mm") == 0;
}

static bool transport_is_unsafe(const char *name, enum ucx_shm_limit limit)
{
    static const char *const names[] = {"sysv", "posix", "xpmem", "cma",
                                        "knem"};
    size_t count = limit == UCX_SHM_LIMIT_SYSV ? 1 : COUNT_OF(names);

    for (size_t i = 0; i < count; i++) {
        if (strcmp(name, names[i]) == 0)
            return true;
    }
    return transport_is_group(name);
}

/* Return the list ALLOWED without its unsafe transports, and with "tcp" if it
 * has no network transport.  The caller frees the result. */
static char *transports_filter(const char *allowed, enum ucx_shm_limit limit)
{
    struct strv names = {0};
    struct strv kept = {0};
    bool has_network = false;

    strv_split(&names, allowed, ",");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];

        if (!transport_is_unsafe(name, limit))
            strv_append(&kept, name);
        else if (limit == UCX_SHM_LIMIT_SYSV && transport_is_group(name))
            strv_append(&kept, "posix");
        has_network |=
            !transport_is_unsafe(name, UCX_SHM_LIMIT_SHARED_MEMORY) &&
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

/* UCX_TLS lists the transports to use or, after "^", those to exclude. */
char *ucx_shm_limit_apply(enum ucx_shm_limit limit, const char *transports)
{
    const char *name = limit == UCX_SHM_LIMIT_SYSV ? "sysv" : "sm";

    if (!transports[0] || strcmp(transports, "all") == 0)
        return text_extend_exclusion("", name);
    return transports[0] == '^' ? text_extend_exclusion(transports + 1, name)
                                : transports_filter(transports, limit);
}
