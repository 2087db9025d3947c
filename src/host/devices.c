#include "host/devices.h"

#include <glob.h>
#include <stddef.h>
#include <unistd.h>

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
    /* NVIDIA's device files may not exist until the first CUDA program runs
     * nvidia-modprobe, which also loads the driver. */
    if (pattern_matches("{/dev/{nvidiactl,kfd,dxg,accel,dri/renderD*},"
                        "/sys/module/nvidia,/usr/bin/nvidia-modprobe}"))
        classes |= HAS_GPU;
    if (pattern_matches("/dev/{xpmem,knem}"))
        classes |= HAS_XPMEM_OR_KNEM;
    return classes;
}

/* access() consults the device cgroup, but unlike open() it does not start the
 * GPU. */
bool devices_hide_gpus(int count)
{
    glob_t found = {0};
    size_t usable = 0;

    glob("/dev/nvidia[0-9]*", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        usable += access(found.gl_pathv[i], R_OK | W_OK) == 0;
    bool hides = usable < found.gl_pathc && usable < (size_t)count;
    globfree(&found);
    return hides;
}
