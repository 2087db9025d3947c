#include "env/gpu_selection.h"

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

void gpu_selection_remove_uuids(struct strv *variables)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = strv_getenv(variables, names[i]);

        if (value && (text_starts_with(value, "GPU-") ||
                      text_starts_with(value, "MIG-")))
            strv_unsetenv(variables, names[i]);
    }
}
