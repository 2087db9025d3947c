#include "host/devices.h"

#include <glob.h>
#include <stdbool.h>
#include <stddef.h>

static bool pattern_matches(const char *pattern)
{
    glob_t found = {0};
    bool matches = glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0;

    globfree(&found);
    return matches;
}

int gear_detect(void)
{
    int gear = 0;

    if (pattern_matches("{/sys/class/{infiniband,cxi}/*,/dev/kgni0}"))
        gear |= GEAR_FABRIC;
    if (pattern_matches("/dev/{nvidiactl,kfd,dxg,accel,dri/renderD*}"))
        gear |= GEAR_GPU;
    if (pattern_matches("/dev/{xpmem,knem}"))
        gear |= GEAR_COPIER;
    return gear;
}
