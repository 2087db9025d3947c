#include "plan/resources.h"

#include "base/job_limits.h"

void resources_release(struct resources *resources)
{
    hwloc_bitmap_free(resources->mask);
    gpus_release(&resources->gpus);
    strv_release(&resources->interfaces);
    strv_release(&resources->user_env);
    *resources = (struct resources){0};
}

void resources_select_user_env(struct strv *user_env,
                               const struct strv *variables)
{
    static const char *const names[] = {
        "CUDA_DEVICE_ORDER",        "CUDA_VISIBLE_DEVICES",
        "FI_CXI_DEVICE_NAME",       "FI_OPX_HFI_SELECT",
        "FI_VERBS_DEVICE_NAME",     "FI_VERBS_IFACE",
        "GPU_DEVICE_ORDINAL",       "HFI_UNIT",
        "HIP_VISIBLE_DEVICES",      "OMP_NUM_THREADS",
        "ROCR_VISIBLE_DEVICES",     "UCX_NET_DEVICES",
        "ZE_AFFINITY_MASK",         "ZE_ENABLE_PCI_ID_DEVICE_ORDER",
        "ZE_FLAT_DEVICE_HIERARCHY",
    };

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = strv_getenv(variables, names[i]);

        if (value)
            strv_setenv(user_env, names[i], value);
    }
}

void resources_pack(const struct resources *resources, struct buf *out)
{
    bitset_pack(resources->mask, out);
    buf_pack_int(out, (int)resources->cpu_ownership);
    buf_pack_int(out, resources->offered_cpus);
    gpus_pack(&resources->gpus, out);
    buf_pack_int(out, resources->has_foreign_gpu_list);
    strv_pack(&resources->interfaces, out);
    strv_pack(&resources->user_env, out);
}

void resources_unpack(struct resources *resources, struct reader *reader)
{
    resources->mask = bitset_unpack(reader, SLOT_CPUS_MAX);
    resources->cpu_ownership = (enum cpu_ownership)reader_int(
        reader, CPU_OWNERSHIP_NONE, CPU_OWNERSHIP_ASSUMED);
    resources->offered_cpus = reader_int(reader, 0, SLOT_CPUS_MAX);
    gpus_unpack(&resources->gpus, reader);
    resources->has_foreign_gpu_list = reader_bool(reader);
    strv_unpack(&resources->interfaces, reader, MESSAGE_TEXT_MAX);
    strv_unpack(&resources->user_env, reader, MESSAGE_TEXT_MAX);
}
