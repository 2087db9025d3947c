#include "host/rdma_port.h"

#include <string.h>

#include "base/text.h"

const char *rdma_transport_name(enum rdma_transport transport)
{
    static const char *const names[RDMA_TRANSPORT_COUNT] = {
        [RDMA_TRANSPORT_NONE] = "an unknown transport",
        [RDMA_IWARP] = "iWARP",
        [RDMA_ROCE] = "RoCE",
        [RDMA_USNIC] = "usNIC",
        [RDMA_EFA] = "EFA",
        [RDMA_TRUE_SCALE] = "True Scale",
        [RDMA_OMNI_PATH] = "Omni-Path",
        [RDMA_INFINIBAND] = "InfiniBand",
        [RDMA_SLINGSHOT] = "Slingshot",
    };

    return names[transport];
}

bool rdma_transport_is_ethernet(enum rdma_transport transport)
{
    return transport == RDMA_ROCE || transport == RDMA_IWARP;
}

bool rdma_transport_is_for_ucx(enum rdma_transport transport)
{
    return transport == RDMA_INFINIBAND || transport == RDMA_ROCE;
}

/* UCX's uct_ib_device_is_supported() takes the devices whose node type is a
 * channel adapter.  It takes EFA only from release 1.19 on. */
bool rdma_port_has_ucx(const struct rdma_port *port)
{
    return !port->is_refused_by_ucx &&
           (rdma_transport_is_for_ucx(port->transport) ||
            port->transport == RDMA_OMNI_PATH ||
            port->transport == RDMA_TRUE_SCALE);
}

bool rdma_port_is_mellanox(const struct rdma_port *port)
{
    return text_starts_with(port->driver, "mlx");
}

/* Open MPI's opal_common_ucx_check_device() matches the driver with "mlx*". */
bool rdma_port_has_open_mpi_ucx(const struct rdma_port *port)
{
    return rdma_port_has_ucx(port) && rdma_port_is_mellanox(port);
}

/* A software device exists only if an administrator has created it. */
bool rdma_port_is_incidental(const struct rdma_port *port)
{
    if (!rdma_transport_is_ethernet(port->transport))
        return port->transport == RDMA_TRANSPORT_NONE;
    return port->state == RDMA_DOWN || !port->has_ip_address ||
           (port->driver[0] && !rdma_port_has_open_mpi_ucx(port));
}

/* Neither sysfs nor hwloc shows a device's type.  But an SMI device has a port
 * for each plane and shares the PCI function of its parent, whereas the other
 * devices that share a function have one port. */
bool rdma_port_is_for_management(const struct rdma_port *port, int port_count,
                                 int device_count)
{
    return port->transport == RDMA_INFINIBAND && port_count > 1 &&
           device_count > 1;
}

bool rdma_gid_is_ip_address(const char *gid)
{
    return !text_starts_with(gid, "fe80:") && gid[strspn(gid, "0:")] != '\0';
}

void rdma_port_pack(const struct rdma_port *port, struct buf *out)
{
    buf_pack_string(out, port->name);
    buf_pack_string(out, port->device);
    buf_pack_string(out, port->driver);
    buf_pack_string(out, port->interface);
    buf_pack_int(out, (int)port->transport);
    buf_pack_int(out, (int)port->state);
    buf_pack_int(out, port->rate);
    buf_pack_int(out, port->has_ip_address);
    buf_pack_int(out, port->is_refused_by_ucx);
}

void rdma_port_unpack(struct rdma_port *port, struct reader *reader)
{
    reader_copy_string(reader, port->name, sizeof(port->name));
    reader_copy_string(reader, port->device, sizeof(port->device));
    reader_copy_string(reader, port->driver, sizeof(port->driver));
    reader_copy_string(reader, port->interface, sizeof(port->interface));
    port->transport = (enum rdma_transport)reader_int(
        reader, RDMA_TRANSPORT_NONE, RDMA_TRANSPORT_COUNT - 1);
    port->state = (enum rdma_state)reader_int(reader, RDMA_DOWN, RDMA_USABLE);
    port->rate = reader_int(reader, 0, INT32_MAX);
    port->has_ip_address = reader_bool(reader);
    port->is_refused_by_ucx = reader_bool(reader);
}
