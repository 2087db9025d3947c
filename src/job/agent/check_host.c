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

struct host_check {
    const struct agent_context *config;
    const struct rdma *rdma;
    const struct gpus *gpus;
    struct findings *findings;
};

/* A HINT makes it a warning. */
static struct finding_key check_key(const struct host_check *host_check,
                                    enum check check, const char *hint)
{
    return (struct finding_key){host_check->config->slot->host, check,
                                hint ? SEVERITY_WARNING : SEVERITY_OK, hint};
}

static void check_files(const struct host_check *host_check)
{
    struct finding_key key = check_key(host_check, CHECK_FILES, NULL);
    struct error error;

    if (local_world_check_descriptors(host_check->config->spec->plan,
                                      host_check->config->slot->index,
                                      &error) < 0 ||
        session_dir_make(host_check->config->session_dir, &error) < 0) {
        key.severity = SEVERITY_FAILURE;
        findings_add_error(host_check->findings, key, &error);
    } else {
        findings_add(host_check->findings, key,
                     "%ld may be open, and TMPDIR is usable",
                     sysconf(_SC_OPEN_MAX));
    }
}

static void check_shared_memory(const struct host_check *host_check)
{
    static const char hint[] = "an administrator can mount a larger one, or "
                               "raise a container's shm size";
    const struct plan *plan = host_check->config->spec->plan;
    int ranks =
        plan->islands[plan->slots[host_check->config->slot->index].island]
            .rank_count;
    struct statvfs disk;

    if (access("/dev/shm", W_OK) < 0 || statvfs("/dev/shm", &disk) < 0) {
        findings_add(host_check->findings,
                     check_key(host_check, CHECK_DEV_SHM, hint),
                     "/dev/shm is missing or read-only");
        return;
    }
    uintmax_t mib = disk.f_blocks * disk.f_frsize >> 20;
    /* A tmpfs without a limit has no blocks. */
    bool is_small = disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize >> 20 <
                                             (uintmax_t)ranks * RANK_SHM_MIB;
    findings_add(host_check->findings,
                 check_key(host_check, CHECK_DEV_SHM, is_small ? hint : NULL),
                 "/dev/shm holds %ju MiB%s", mib,
                 is_small ? ", with less than 16 MiB free for each rank" : "");
}

static void check_hcas(const struct host_check *host_check)
{
    const struct rdma *rdma = host_check->rdma;
    char *usable = strv_join(&rdma->ports);
    char *others = strv_join(&rdma->unusable_ports);
    const char *hint = NULL;

    if (rdma->state == RDMA_DOWN)
        hint = "check the cables and the subnet manager with 'ibstat'";
    else if (rdma->has_forbidden_port)
        hint = "load ib_uverbs, and give /dev/infiniband/uverbs* mode 0666";
    if (rdma->state == RDMA_ABSENT)
        findings_add(host_check->findings,
                     check_key(host_check, CHECK_HCAS, NULL),
                     rdma_host_has_slingshot() ? "Slingshot" : "none");
    else
        findings_add(host_check->findings,
                     check_key(host_check, CHECK_HCAS, hint), "%s%s%s%s",
                     usable, usable[0] ? " active and open" : "",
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

static void check_gpus(const struct host_check *host_check)
{
    struct gpu_device *gpu_devices = NULL;
    int count =
        host_check->gpus->count > 0 ? nvml_list_gpu_devices(&gpu_devices) : 0;
    int hidden = 0;

    for (int i = 0; i < host_check->gpus->count; i++)
        hidden +=
            !gpu_is_visible(&host_check->gpus->items[i], gpu_devices, count);
    free(gpu_devices);
    if (hidden > 0)
        findings_add(
            host_check->findings,
            check_key(host_check, CHECK_GPUS,
                      "check the driver with 'nvidia-smi' or 'rocm-smi' "
                      "in a slot, and a container's GPU option"),
            "the driver does not show %d of a slot's %d", hidden,
            host_check->gpus->count);
    else
        findings_add(host_check->findings,
                     check_key(host_check, CHECK_GPUS, NULL), "%d in a slot%s",
                     host_check->gpus->count,
                     host_check->gpus->count ? ", as the driver shows" : "");
}

static void check_gpudirect(const struct host_check *host_check)
{
    struct strv clients = {0};
    struct buf driver = {0};

    file_list("/sys/kernel/mm/memory_peers", &clients);
    file_read("/proc/driver/nvidia/version", 4096, &driver);
    if (clients.count > 0 || access("/sys/module/nvidia_peermem", F_OK) == 0)
        findings_add(host_check->findings,
                     check_key(host_check, CHECK_GPUDIRECT, NULL),
                     "a peer memory module is loaded");
    else if (strstr(buf_text(&driver), "Open Kernel Module") ||
             host_check->gpus->items[0].vendor > VENDOR_NVIDIA)
        findings_add(host_check->findings,
                     check_key(host_check, CHECK_GPUDIRECT, NULL),
                     "the driver offers dma-buf, which needs Linux 5.12");
    else
        findings_add(
            host_check->findings,
            check_key(host_check, CHECK_GPUDIRECT,
                      "an administrator can load nvidia_peermem"),
            "the kernel has none, so GPU data goes through host memory");
    buf_release(&driver);
    strv_release(&clients);
}

void check_host(const struct agent_context *config, struct findings *findings)
{
    const struct host_check host_check = {
        config, discovery_rdma(config->discovery),
        discovery_gpus(config->discovery), findings};

    check_files(&host_check);
    check_shared_memory(&host_check);
    check_hcas(&host_check);
    check_gpus(&host_check);
    if (host_check.gpus->count > 0 && host_check.rdma->state != RDMA_ABSENT)
        check_gpudirect(&host_check);
}
