#include "plan/resources.h"

#include "base/job_limits.h"

void holdings_release(struct holdings *holdings)
{
    hwloc_bitmap_free(holdings->mask);
    gpus_release(&holdings->gpus);
    strv_release(&holdings->interfaces);
    strv_release(&holdings->presets);
    *holdings = (struct holdings){0};
}

void holdings_select_presets(struct strv *presets, const struct strv *variables)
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
            strv_setenv(presets, names[i], value);
    }
}

void holdings_pack(const struct holdings *holdings, struct buf *out)
{
    bitset_pack(holdings->mask, out);
    buf_pack_int(out, (int)holdings->tenure);
    buf_pack_int(out, holdings->offered_cpus);
    gpus_pack(&holdings->gpus, out);
    buf_pack_int(out, holdings->has_own_gpu_list);
    strv_pack(&holdings->interfaces, out);
    strv_pack(&holdings->presets, out);
}

void holdings_unpack(struct holdings *holdings, struct reader *reader)
{
    holdings->mask = bitset_unpack(reader, SLOT_CPUS_MAX);
    holdings->tenure =
        (enum tenure)reader_int(reader, TENURE_NONE, TENURE_SUPPOSED);
    holdings->offered_cpus = reader_int(reader, 0, SLOT_CPUS_MAX);
    gpus_unpack(&holdings->gpus, reader);
    holdings->has_own_gpu_list = reader_bool(reader);
    strv_unpack(&holdings->interfaces, reader, MESSAGE_TEXT_MAX);
    strv_unpack(&holdings->presets, reader, MESSAGE_TEXT_MAX);
}
