#include "job/agent/check_host.h"

#include "job/agent/descriptors.h"

#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "host/nvml.h"

/* The size of one rank's shared memory segment in Open MPI 5. */
enum { RANK_SHM_MIB = 16 };

struct host_check {
    const struct agent_context *context;
    const struct plan *plan;
    const struct rdma *rdma;
    const struct gpus *gpus;
    struct findings *findings;
};

/* Return the key of a finding, which is a warning if HINT is not NULL. */
static struct finding_key check_key(const struct host_check *host,
                                    enum check check, const char *hint)
{
    return (struct finding_key){host->context->slot->host, check,
                                hint ? SEVERITY_WARNING : SEVERITY_OK, hint};
}

static void check_files(const struct host_check *host)
{
    struct finding_key key = check_key(host, CHECK_FILES, NULL);
    struct error error;

    if (descriptors_check(host->plan, host->context->slot->index, &error) < 0 ||
        session_dir_make(host->context->session_dir, &error) < 0) {
        key.severity = SEVERITY_FAILURE;
        findings_add_error(host->findings, key, &error);
    } else {
        findings_add(host->findings, key,
                     "open-file limit: %ld; TMPDIR is usable",
                     sysconf(_SC_OPEN_MAX));
    }
}

static void check_shared_memory(const struct host_check *host)
{
    static const char hint[] = "an administrator can mount a larger /dev/shm, "
                               "or raise a container's shm size";
    const struct plan *plan = host->plan;
    int ranks = plan->islands[plan->slots[host->context->slot->index].island]
                    .rank_count;
    struct statvfs disk;

    if (access("/dev/shm", W_OK) < 0 || statvfs("/dev/shm", &disk) < 0) {
        findings_add(host->findings, check_key(host, CHECK_DEV_SHM, hint),
                     "/dev/shm is missing or read-only");
        return;
    }
    uintmax_t mib = disk.f_blocks * disk.f_frsize >> 20;
    /* A tmpfs without a limit has no blocks. */
    bool is_small = disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize >> 20 <
                                             (uintmax_t)ranks * RANK_SHM_MIB;
    findings_add(host->findings,
                 check_key(host, CHECK_DEV_SHM, is_small ? hint : NULL),
                 "/dev/shm size: %ju MiB%s", mib,
                 is_small ? ", with less than 16 MiB free for each rank" : "");
}

/* Return how to repair PORT, or NULL if jobs have no need of it. */
static const char *port_hint(const struct rdma_port *port,
                             const struct rdma *rdma)
{
    if (port->state == RDMA_USABLE || rdma_port_is_incidental(port))
        return NULL;
    if (port->state == RDMA_FORBIDDEN)
        return "load ib_uverbs, and give /dev/infiniband/uverbs* mode 0666";
    for (int i = 0; i < rdma->port_count; i++) {
        if (rdma->ports[i].state > RDMA_DOWN &&
            !rdma_port_is_incidental(&rdma->ports[i]))
            return NULL;
    }
    return "check the cables and the subnet manager with 'ibstat'";
}

static void check_hca_states(const struct host_check *host)
{
    const struct rdma *rdma = host->rdma;
    struct buf usable = {0};
    struct buf others = {0};
    const char *hint = NULL;

    for (int i = 0; i < rdma->port_count; i++) {
        const struct rdma_port *port = &rdma->ports[i];

        if (port->state == RDMA_USABLE)
            buf_printf(&usable, "%s%s", usable.length ? "," : "", port->name);
        else
            buf_printf(&others, "%s%s %s", others.length ? "," : "", port->name,
                       port->state == RDMA_DOWN ? "is down"
                                                : "cannot be opened");
        hint = hint ? hint : port_hint(port, rdma);
    }
    findings_add(host->findings, check_key(host, CHECK_HCAS, hint), "%s%s%s%s",
                 buf_text(&usable),
                 usable.length ? " active and accessible" : "",
                 usable.length && others.length ? "; " : "", buf_text(&others));
    buf_release(&others);
    buf_release(&usable);
}

/* Say what a usable PORT is, since its name does not. */
static void check_port(const struct host_check *host,
                       const struct rdma_port *port)
{
    struct buf text = {0};

    buf_printf(&text, "%s is %s", port->name,
               rdma_transport_name(port->transport));
    if (port->rate > 0)
        buf_printf(&text, " at %g Gb/s", port->rate / 1000.0);
    if (port->driver[0])
        buf_printf(&text, ", driver %s", port->driver);
    findings_add(host->findings, check_key(host, CHECK_HCAS, NULL),
                 "%s, with %s IP address", buf_text(&text),
                 port->has_ip_address ? "an" : "no");
    buf_release(&text);
}

static void check_hcas(const struct host_check *host)
{
    const struct rdma *rdma = host->rdma;

    if (rdma->port_count == 0)
        findings_add(host->findings, check_key(host, CHECK_HCAS, NULL),
                     rdma_host_has_slingshot() ? "Slingshot" : "no HCA");
    else
        check_hca_states(host);
    for (int i = 0; i < rdma->port_count; i++) {
        if (rdma->ports[i].state == RDMA_USABLE)
            check_port(host, &rdma->ports[i]);
    }
}

/* NVML lists only the GPUs that this slot may open. */
static bool gpu_is_visible(const struct gpu *gpu,
                           const struct gpu_device *devices, int count)
{
    if (gpu->vendor == VENDOR_AMD)
        return access("/dev/kfd", R_OK | W_OK) == 0;
    if (gpu->vendor == VENDOR_INTEL)
        return access("/dev/dri", X_OK) == 0;
    return gpu_is_listed(gpu, devices, count);
}

static void check_gpus(const struct host_check *host)
{
    struct gpu_device *devices = NULL;
    int count = host->gpus->count > 0 ? nvml_list_gpu_devices(&devices) : 0;
    int hidden = 0;

    for (int i = 0; i < host->gpus->count; i++)
        hidden += !gpu_is_visible(&host->gpus->items[i], devices, count);
    free(devices);
    if (hidden > 0)
        findings_add(
            host->findings,
            check_key(host, CHECK_GPUS,
                      "check the driver with 'nvidia-smi' or 'rocm-smi' "
                      "in a slot, and a container's GPU option"),
            "the driver does not list %d of a slot's %d GPUs", hidden,
            host->gpus->count);
    else
        findings_add(host->findings, check_key(host, CHECK_GPUS, NULL),
                     "GPUs per slot: %d%s", host->gpus->count,
                     host->gpus->count ? ", confirmed by the driver" : "");
}

static void check_gpudirect(const struct host_check *host)
{
    struct strv clients = {0};
    struct buf driver = {0};

    file_list("/sys/kernel/mm/memory_peers", &clients);
    file_read("/proc/driver/nvidia/version", 4096, &driver);
    if (clients.count > 0 || access("/sys/module/nvidia_peermem", F_OK) == 0)
        findings_add(host->findings, check_key(host, CHECK_GPUDIRECT, NULL),
                     "a peer memory module is loaded");
    else if (strstr(buf_text(&driver), "Open Kernel Module") ||
             host->gpus->items[0].vendor > VENDOR_NVIDIA)
        findings_add(host->findings, check_key(host, CHECK_GPUDIRECT, NULL),
                     "the driver offers dma-buf, which needs Linux 5.12");
    else
        findings_add(host->findings,
                     check_key(host, CHECK_GPUDIRECT,
                               "an administrator can load nvidia_peermem"),
                     "the kernel has no GPUDirect RDMA support, so GPU data "
                     "goes through host memory");
    buf_release(&driver);
    strv_release(&clients);
}

void check_host(const struct agent_context *context, const struct plan *plan,
                struct findings *findings)
{
    const struct host_check host = {
        context, plan, discovery_rdma(context->discovery),
        discovery_gpus(context->discovery), findings};

    check_files(&host);
    check_shared_memory(&host);
    check_hcas(&host);
    check_gpus(&host);
    if (host.gpus->count > 0 && host.rdma->state != RDMA_ABSENT)
        check_gpudirect(&host);
}
