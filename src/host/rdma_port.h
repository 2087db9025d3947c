/* Describes one port of an RDMA device by what it is, and says which libraries
 * can use it.  A device's name says nothing about it, because udev renames
 * mlx5_0 to ibp59s0 or rocep59s0.  These functions do no I/O. */
#ifndef PCL_HOST_RDMA_PORT_H
#define PCL_HOST_RDMA_PORT_H

#include <net/if.h>
#include <stdbool.h>

#include "base/buf.h"

enum { RDMA_NAME_SIZE = 72, RDMA_DRIVER_SIZE = 32 };

/* Ports of different transports cannot reach each other.  Among equally fast
 * ones, a later transport is preferred. */
enum rdma_transport {
    RDMA_TRANSPORT_NONE, /* for a port, one that the launcher does not know */
    RDMA_IWARP,
    RDMA_ROCE,
    RDMA_USNIC,
    RDMA_EFA,
    RDMA_TRUE_SCALE, /* InfiniBand, but MPI drives it through PSM */
    RDMA_OMNI_PATH,
    RDMA_INFINIBAND,
    RDMA_SLINGSHOT, /* not a verbs device, so only in a struct hardware */
    RDMA_TRANSPORT_COUNT,
};

/* Ordered from least to most usable.  A host has the state of its best port,
 * and only a host can have the first state or RDMA_NO_UCX_TRANSPORT. */
enum rdma_state {
    RDMA_ABSENT,
    RDMA_DOWN,             /* the port is not active */
    RDMA_FORBIDDEN,        /* the port is active, but cannot be opened */
    RDMA_NO_UCX_TRANSPORT, /* ports open, but UCX has no transport for any */
    RDMA_USABLE,
};

struct rdma_port {
    char name[RDMA_NAME_SIZE];   /* UCX's name: "mlx5_0:1" */
    char device[RDMA_NAME_SIZE]; /* libfabric's name: "mlx5_0" */
    /* The driver of the card, such as "mlx5_core", "hfi1" or "ice".  It is
     * empty for a software device. */
    char driver[RDMA_DRIVER_SIZE];
    /* The network interface that has the port's IP address, or empty. */
    char interface[IF_NAMESIZE];
    enum rdma_transport transport;
    enum rdma_state state;
    int rate;               /* of the link in Mb/s, or 0 if it is unknown */
    bool has_ip_address;    /* other than a link-local one */
    bool is_refused_by_ucx; /* the host's UCX opens other ports, but not this */
};

/* Return a name for messages, such as "InfiniBand". */
const char *rdma_transport_name(enum rdma_transport transport);

/* Return whether TRANSPORT is a feature of general-purpose Ethernet cards. */
bool rdma_transport_is_ethernet(enum rdma_transport transport);

/* Return whether MPI drives TRANSPORT through UCX, and not through libfabric or
 * PSM, when it has them all. */
bool rdma_transport_is_for_ucx(enum rdma_transport transport);

/* Return whether every release of UCX can drive PORT.  UCX warns in every rank
 * if UCX_NET_DEVICES names a port that it lacks. */
bool rdma_port_has_ucx(const struct rdma_port *port);

bool rdma_port_is_mellanox(const struct rdma_port *port);

/* Return whether Open MPI by default prefers its UCX PML because of PORT. */
bool rdma_port_has_open_mpi_ucx(const struct rdma_port *port);

/* Return whether PORT may exist only because the kernel loads an RDMA driver
 * for every Ethernet card that has one.  Such a port is no sign that the site
 * wants jobs to use RDMA. */
bool rdma_port_is_incidental(const struct rdma_port *port);

/* Return whether a device only manages the planes of a multi-plane InfiniBand
 * port (an SMI device), and carries no data.  PORT is one of its PORT_COUNT
 * ports, and its PCI function has DEVICE_COUNT verbs devices. */
bool rdma_port_is_for_management(const struct rdma_port *port, int port_count,
                                 int device_count);

/* Return whether the RoCE port's GID, as sysfs prints it, is an IP address
 * other than a link-local one. */
bool rdma_gid_is_ip_address(const char *gid);

void rdma_port_pack(const struct rdma_port *port, struct buf *out);
void rdma_port_unpack(struct rdma_port *port, struct reader *reader);

#endif
