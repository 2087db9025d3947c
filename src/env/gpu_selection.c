#include "env/gpu_selection.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static const char *const names[] = {
    "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
    "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL"};

bool gpu_selection_is_in(const struct strv *variables)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strv_getenv(variables, names[i]))
            return true;
    }
    return false;
}

/* OWN is the slot's value of the same variable, or NULL.  Either value may
 * shorten a UUID to its first eight digits, as HTCondor does. */
static bool selection_is_foreign(const char *value, const char *own)
{
    char *first = xstrndup(value, strlen("GPU-01234567"));
    bool is_foreign =
        (text_starts_with(value, "GPU-") || text_starts_with(value, "MIG-")) &&
        !(own && strstr(own, first));

    free(first);
    return is_foreign;
}

void gpu_selection_remove_foreign(struct strv *variables)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = strv_getenv(variables, names[i]);

        if (value && selection_is_foreign(value, getenv(names[i])))
            strv_unsetenv(variables, names[i]);
    }
}
