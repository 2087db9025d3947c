#include "job/agent/check_host.h"

#include "job/agent/local_world.h"

#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "host/nvml.h"

/* The size of an Open MPI 5 rank's segment. */
enum { RANK_SHM_MIB = 16 };

struct look {
    const struct stage *config;
    const struct rdma *rdma;
    const struct gpus *gpus;
    struct findings *findings;
};

/* A HINT makes it a warning. */
static struct finding_key look_at(const struct look *look, enum check check,
                                  const char *hint)
{
    return (struct finding_key){look->config->slot->host, check,
                                hint ? SEVERITY_WARNING : SEVERITY_OK, hint};
}

static void look_at_files(const struct look *look)
{
    struct finding_key key = look_at(look, CHECK_FILES, NULL);
    struct error error;

    if (crew_check_descriptors(look->config->spec->plan,
                               look->config->slot->index, &error) < 0 ||
        session_dir_make(look->config->session_dir, &error) < 0) {
        key.severity = SEVERITY_FAILURE;
        findings_add_error(look->findings, key, &error);
    } else {
        findings_add(look->findings, key,
                     "%ld may be open, and TMPDIR is usable",
                     sysconf(_SC_OPEN_MAX));
    }
}

static void look_at_shared_memory(const struct look *look)
{
    static const char hint[] = "an administrator can mount a larger one, or "
                               "raise a container's shm size";
    const struct plan *plan = look->config->spec->plan;
    int ranks =
        plan->islands[plan->slots[look->config->slot->index].island].rank_count;
    struct statvfs disk;

    if (access("/dev/shm", W_OK) < 0 || statvfs("/dev/shm", &disk) < 0) {
        findings_add(look->findings, look_at(look, CHECK_DEV_SHM, hint),
                     "/dev/shm is missing or read-only");
        return;
    }
    uintmax_t mib = disk.f_blocks * disk.f_frsize >> 20;
    /* A tmpfs without a limit has no blocks. */
    bool is_small = disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize >> 20 <
                                             (uintmax_t)ranks * RANK_SHM_MIB;
    findings_add(look->findings,
                 look_at(look, CHECK_DEV_SHM, is_small ? hint : NULL),
                 "/dev/shm holds %ju MiB%s", mib,
                 is_small ? ", with less than 16 MiB free for each rank" : "");
}

static void look_at_hcas(const struct look *look)
{
    const struct rdma *rdma = look->rdma;
    char *usable = strv_join(&rdma->ports);
    char *others = strv_join(&rdma->unusable_ports);
    const char *hint = NULL;

    if (rdma->state == RDMA_DOWN)
        hint = "check the cables and the subnet manager with 'ibstat'";
    else if (strstr(others, "opened"))
        hint = "load ib_uverbs, and give /dev/infiniband/uverbs* mode 0666";
    if (rdma->state == RDMA_ABSENT)
        findings_add(look->findings, look_at(look, CHECK_HCAS, NULL),
                     rdma_host_has_slingshot() ? "Slingshot" : "none");
    else
        findings_add(look->findings, look_at(look, CHECK_HCAS, hint),
                     "%s%s%s%s", usable, usable[0] ? " active and open" : "",
                     usable[0] && others[0] ? "; " : "", others);
    free(others);
    free(usable);
}

/* NVML lists only what this slot may open. */
static bool gpu_is_visible(const struct gpu *gpu,
                           const struct gpu_device *gpu_devices, int count)
{
    if (gpu->vendor == VENDOR_AMD)
        return access("/dev/kfd", R_OK | W_OK) == 0;
    if (gpu->vendor == VENDOR_INTEL)
        return access("/dev/dri", X_OK) == 0;
    for (int i = 0; i < count; i++) {
        if (gpu->pci[0] && strcmp(gpu_devices[i].pci, gpu->pci) == 0)
            return true;
    }
    return false;
}

static void look_at_gpus(const struct look *look)
{
    struct gpu_device *gpu_devices = NULL;
    int count = look->gpus->count > 0 ? nvml_list_gpu_devices(&gpu_devices) : 0;
    int hidden = 0;

    for (int i = 0; i < look->gpus->count; i++)
        hidden += !gpu_is_visible(&look->gpus->items[i], gpu_devices, count);
    free(gpu_devices);
    if (hidden > 0)
        findings_add(look->findings,
                     look_at(look, CHECK_GPUS,
                             "check the driver with 'nvidia-smi' or 'rocm-smi' "
                             "in a slot, and a container's GPU option"),
                     "the driver does not show %d of a slot's %d", hidden,
                     look->gpus->count);
    else
        findings_add(look->findings, look_at(look, CHECK_GPUS, NULL),
                     "%d in a slot%s", look->gpus->count,
                     look->gpus->count ? ", as the driver shows" : "");
}

static void look_at_gpudirect(const struct look *look)
{
    struct strv clients = {0};
    struct buf driver = {0};

    file_list("/sys/kernel/mm/memory_peers", &clients);
    file_read("/proc/driver/nvidia/version", 4096, &driver);
    if (clients.count > 0 || access("/sys/module/nvidia_peermem", F_OK) == 0)
        findings_add(look->findings, look_at(look, CHECK_GPUDIRECT, NULL),
                     "a peer memory module is loaded");
    else if (strstr(buf_text(&driver), "Open Kernel Module") ||
             look->gpus->items[0].vendor > VENDOR_NVIDIA)
        findings_add(look->findings, look_at(look, CHECK_GPUDIRECT, NULL),
                     "the driver offers dma-buf, which needs Linux 5.12");
    else
        findings_add(
            look->findings,
            look_at(look, CHECK_GPUDIRECT,
                    "an administrator can load nvidia_peermem"),
            "the kernel has none, so GPU data goes through host memory");
    buf_release(&driver);
    strv_release(&clients);
}

void exam_host(const struct stage *config, struct findings *findings)
{
    const struct look look = {config, survey_rdma(config->survey),
                              survey_gpus(config->survey), findings};

    look_at_files(&look);
    look_at_shared_memory(&look);
    look_at_hcas(&look);
    look_at_gpus(&look);
    if (look.gpus->count > 0 && look.rdma->state != RDMA_ABSENT)
        look_at_gpudirect(&look);
}
