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

int device_classes_detect(void)
{
    int classes = 0;

    if (pattern_matches("{/sys/class/{infiniband,cxi}/*,/dev/kgni0}"))
        classes |= HAS_FABRIC;
    if (pattern_matches("/dev/{nvidiactl,kfd,dxg,accel,dri/renderD*}"))
        classes |= HAS_GPU;
    if (pattern_matches("/dev/{xpmem,knem}"))
        classes |= HAS_XPMEM_OR_KNEM;
    return classes;
}
