#include "host/hardware.h"

#include <stdlib.h>
#include <string.h>

#include "base/job_limits.h"

void hardware_destroy(struct hardware *hardware)
{
    if (hardware) {
        free(hardware->parents);
        free(hardware->cpus);
        free(hardware->gpu_devices);
        free(hardware->nics);
        free(hardware);
    }
}

void hardware_update_nics(struct hardware *hardware, const struct rdma *rdma)
{
    for (int i = 0; i < hardware->nic_count; i++) {
        struct rdma_port *port = &hardware->nics[i].port;

        for (int j = 0; j < rdma->port_count; j++) {
            if (strcmp(port->name, rdma->ports[j].name) == 0)
                *port = rdma->ports[j];
        }
    }
}

static void cpu_pack(const struct cpu *cpu, struct buf *out)
{
    buf_pack_int(out, cpu->number);
    buf_pack_int(out, cpu->node);
    buf_pack_int(out, cpu->core);
    buf_pack_int(out, cpu->numa);
    buf_pack_int(out, cpu->package);
}

static void cpu_unpack(struct cpu *cpu, int last_node, struct reader *reader)
{
    cpu->number = reader_int(reader, 0, SLOT_CPUS_MAX - 1);
    cpu->node = reader_int(reader, 0, last_node);
    cpu->core = reader_int(reader, 0, SLOT_CPUS_MAX - 1);
    cpu->numa = reader_int(reader, 0, SLOT_CPUS_MAX - 1);
    cpu->package = reader_int(reader, 0, SLOT_CPUS_MAX - 1);
}

/* The UUID and ordinals are not sent, because only the slot that resolves its
 * own GPU ids needs them. */
static void gpu_device_pack(const struct gpu_device *gpu_device,
                            struct buf *out)
{
    buf_pack_string(out, gpu_device->pci);
    buf_pack_int(out, gpu_device->node);
}

static void gpu_device_unpack(struct gpu_device *gpu_device, int last_node,
                              struct reader *reader)
{
    *gpu_device = (struct gpu_device){.ordinal = -1, .opencl_ordinal = -1};
    reader_copy_string(reader, gpu_device->pci, sizeof(gpu_device->pci));
    gpu_device->node = reader_int(reader, 0, last_node);
}

static void nic_pack(const struct nic *nic, struct buf *out)
{
    rdma_port_pack(&nic->port, out);
    buf_pack_string(out, nic->fabric);
    buf_pack_int(out, nic->node);
}

static void nic_unpack(struct nic *nic, int last_node, struct reader *reader)
{
    rdma_port_unpack(&nic->port, reader);
    reader_copy_string(reader, nic->fabric, sizeof(nic->fabric));
    nic->node = reader_int(reader, 0, last_node);
}

void hardware_pack(const struct hardware *hardware, struct buf *out)
{
    buf_pack_int(out, hardware->node_count);
    buf_pack_int(out, hardware->cpu_count);
    buf_pack_int(out, hardware->gpu_device_count);
    buf_pack_int(out, hardware->nic_count);
    for (int i = 1; i < hardware->node_count; i++)
        buf_pack_int(out, hardware->parents[i]);
    for (int i = 0; i < hardware->cpu_count; i++)
        cpu_pack(&hardware->cpus[i], out);
    for (int i = 0; i < hardware->gpu_device_count; i++)
        gpu_device_pack(&hardware->gpu_devices[i], out);
    for (int i = 0; i < hardware->nic_count; i++)
        nic_pack(&hardware->nics[i], out);
}

static struct hardware *hardware_unpack_sizes(struct reader *reader)
{
    struct hardware *hardware = xcalloc(1, sizeof(*hardware));

    hardware->node_count = reader_int(reader, 1, HARDWARE_NODES_MAX);
    hardware->cpu_count = reader_int(reader, 1, SLOT_CPUS_MAX);
    hardware->gpu_device_count = reader_int(reader, 0, HARDWARE_DEVICES_MAX);
    hardware->nic_count = reader_int(reader, 0, HARDWARE_DEVICES_MAX);
    hardware->parents = xcalloc((size_t)hardware->node_count, sizeof(int));
    hardware->cpus = xcalloc((size_t)hardware->cpu_count, sizeof(struct cpu));
    hardware->gpu_devices =
        xcalloc((size_t)hardware->gpu_device_count, sizeof(struct gpu_device));
    hardware->nics = xcalloc((size_t)hardware->nic_count, sizeof(struct nic));
    return hardware;
}

struct hardware *hardware_unpack(struct reader *reader)
{
    struct hardware *hardware = hardware_unpack_sizes(reader);
    int last_node = hardware->node_count - 1;

    for (int i = 1; i < hardware->node_count; i++)
        hardware->parents[i] = reader_int(reader, 0, i - 1);
    for (int i = 0; i < hardware->cpu_count; i++)
        cpu_unpack(&hardware->cpus[i], last_node, reader);
    for (int i = 0; i < hardware->gpu_device_count; i++)
        gpu_device_unpack(&hardware->gpu_devices[i], last_node, reader);
    for (int i = 0; i < hardware->nic_count; i++)
        nic_unpack(&hardware->nics[i], last_node, reader);
    return hardware;
}

int hardware_common_ancestor(const struct hardware *hardware, int from, int to)
{
    while (from != to) {
        if (from > to)
            from = hardware->parents[from];
        else
            to = hardware->parents[to];
    }
    return from;
}

const struct gpu_device *
hardware_find_gpu_device(const struct hardware *hardware, const char *pci)
{
    for (int i = 0; i < hardware->gpu_device_count; i++) {
        if (strcmp(hardware->gpu_devices[i].pci, pci) == 0)
            return &hardware->gpu_devices[i];
    }
    return NULL;
}
