/* Keep UCX off the shared memory that it would try, and fail, to use between
 * two slots.  The user's UCX_TLS is a list to allow or, after "^", to forbid;
 * it is changed no more than it must be. */
#include <stdlib.h>
#include <string.h>

#include "plan/placement.h"

/* "sm" and "shm" stand for all of them, and "mm" for the first three. */
static bool transport_is_group(const char *name)
{
    return strcmp(name, "sm") == 0 || strcmp(name, "shm") == 0 ||
           strcmp(name, "mm") == 0;
}

static bool transport_is_at_risk(const char *name, enum hazard hazard)
{
    static const char *const names[] = {"sysv", "posix", "xpmem", "cma",
                                        "knem"};
    size_t count = hazard == HAZARD_SYSV ? 1 : COUNT_OF(names);

    for (size_t i = 0; i < count; i++) {
        if (strcmp(name, names[i]) == 0)
            return true;
    }
    return transport_is_group(name);
}

static char *transports_forbid(const char *forbidden, enum hazard hazard)
{
    const char *name = hazard == HAZARD_SYSV ? "sysv" : "sm";
    struct strv names = {0};

    strv_split(&names, forbidden, ",");
    if (!strv_contains(&names, name))
        strv_append(&names, name);
    char *list = strv_join(&names);
    char *value = xasprintf("^%s", list);
    free(list);
    strv_release(&names);
    return value;
}

static char *transports_allow(const char *allowed, enum hazard hazard)
{
    struct strv names = {0};
    struct strv kept = {0};
    bool has_network = false;

    strv_split(&names, allowed, ",");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];

        if (!transport_is_at_risk(name, hazard))
            strv_append(&kept, name);
        else if (hazard == HAZARD_SYSV && transport_is_group(name))
            strv_append(&kept, "posix");
        has_network |= !transport_is_at_risk(name, HAZARD_SHARED_MEMORY) &&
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

static char *transports_avoid(const char *preset, enum hazard hazard)
{
    if (!preset || !preset[0] || strcmp(preset, "all") == 0)
        return transports_forbid("", hazard);
    return preset[0] == '^' ? transports_forbid(preset + 1, hazard)
                            : transports_allow(preset, hazard);
}

void placement_avoid_hazards(struct placement *placement)
{
    for (int rank = 0; rank < placement->plan->rank_count; rank++) {
        const struct berth *berth =
            &placement->berths[placement->plan->ranks[rank].slot];

        if (berth->hazard == HAZARD_NONE)
            continue;
        char *value = transports_avoid(
            strv_getenv(&berth->holdings->presets, "UCX_TLS"), berth->hazard);
        place_set(placement->places[rank], "UCX_TLS", value,
                  "or UCX fails between the slots of this host");
        free(value);
    }
}
