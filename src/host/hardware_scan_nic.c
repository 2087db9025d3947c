/* Recognizes the HCA ports and Slingshot NICs among hwloc's PCI devices, and
 * works out which fabric each is on.  hwloc records no driver, link rate or
 * transport, so the transport is inferred here from PCI ids and addresses. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "host/hardware_scan.h"

#define STATE_ACTIVE "4"
#define IPV4_GID "0000:0000:0000:0000:0000:ffff:"

enum {
    HCA_PORTS_MAX = 8, /* per HCA */
    GIDS_MAX = 16,
    PCI_CLASS_FABRIC = 0x0208,
    PCI_VENDOR_AMAZON = 0x1d0f,
    PCI_VENDOR_CISCO = 0x1137,
    PCI_VENDOR_PATHSCALE = 0x1fc1,
    PCI_VENDOR_QLOGIC = 0x1077,
    SUBNET_PREFIX_LENGTH = sizeof("fe80:0000:0000:0000") - 1,
    IPV4_SUBNET_LENGTH = sizeof(IPV4_GID "0a00:01") - 1,
};

static bool osdev_is(const struct hwloc_obj *osdev, hwloc_obj_osdev_type_t type)
{
    return osdev->type == HWLOC_OBJ_OS_DEVICE && osdev->name &&
           osdev->attr->osdev.type == type;
}

/* Return hwloc's value of FIELD for an HCA port, or "" if there is none. */
static const char *hca_port_info(hwloc_obj_t osdev, int number,
                                 const char *field)
{
    char name[32];

    snprintf(name, sizeof(name), "Port%d%s", number, field);
    const char *value = hwloc_obj_get_info_by_name(osdev, name);
    return value ? value : "";
}

static void hardware_add_nic(struct hardware *hardware, const struct nic *nic)
{
    if (hardware->nic_count == HARDWARE_DEVICES_MAX)
        return;
    hardware->nics =
        xrealloc(hardware->nics, (size_t)hardware->nic_count + 1, sizeof(*nic));
    hardware->nics[hardware->nic_count++] = *nic;
}

/* Return the port's first GID that begins with PREFIX, or, if HAS_PREFIX is
 * false, the first that does not.  Return "" if there is none. */
static const char *hca_port_find_gid(hwloc_obj_t osdev, int number,
                                     const char *prefix, bool has_prefix)
{
    char field[16];

    for (int i = 0; i < GIDS_MAX; i++) {
        snprintf(field, sizeof(field), "GID%d", i);
        const char *gid = hca_port_info(osdev, number, field);
        if (gid[0] && text_starts_with(gid, prefix) == has_prefix)
            return gid;
    }
    return "";
}

/* Identify NIC's fabric by its GID prefix.  RoCE's routes are unknown, so RoCE
 * ports count as connected only within one IPv4 /24 or IPv6 /64, and an
 * Ethernet port with neither is a fabric of its own.  Mistaking one fabric for
 * two is safe: it only leaves the choice of NIC to MPI. */
static void nic_find_fabric(struct nic *nic, hwloc_obj_t osdev, int number)
{
    const char *gid = hca_port_info(osdev, number, "GID0");
    const char *v4 = hca_port_find_gid(osdev, number, IPV4_GID, true);
    const char *v6 = hca_port_find_gid(osdev, number, "fe80:", false);
    const char *guid = hwloc_obj_get_info_by_name(osdev, "NodeGUID");
    bool is_roce = nic->port.transport == RDMA_ROCE;
    int length = SUBNET_PREFIX_LENGTH;

    if (is_roce && v4[0]) {
        gid = v4;
        length = IPV4_SUBNET_LENGTH;
    } else if (is_roce && v6[0]) {
        gid = v6;
    } else if (rdma_transport_is_ethernet(nic->port.transport)) {
        gid = gid[0] || !guid ? gid : guid;
        length = DEVICE_NAME_SIZE - 1;
    }
    snprintf(nic->fabric, sizeof(nic->fabric), "%.*s", length, gid);
}

/* An Ethernet port has no LID.  An iWARP port's only GID is its MAC address
 * followed by zeros, which hwloc leaves out. */
static enum rdma_transport hca_port_transport(hwloc_obj_t osdev, int number)
{
    const struct hwloc_pcidev_attr_s *pci = &osdev->parent->attr->pcidev;

    if (pci->class_id == PCI_CLASS_FABRIC)
        return RDMA_OMNI_PATH;
    if (pci->vendor_id == PCI_VENDOR_AMAZON)
        return RDMA_EFA;
    if (pci->vendor_id == PCI_VENDOR_CISCO)
        return RDMA_USNIC;
    if (strcmp(hca_port_info(osdev, number, "LID"), "0x0") == 0)
        return hca_port_info(osdev, number, "GID0")[0] ? RDMA_ROCE : RDMA_IWARP;
    return pci->vendor_id == PCI_VENDOR_QLOGIC ||
                   pci->vendor_id == PCI_VENDOR_PATHSCALE
               ? RDMA_TRUE_SCALE
               : RDMA_INFINIBAND;
}

/* Return the name of the network interface on an HCA's port, or "". */
static const char *hca_port_interface(hwloc_obj_t osdev, int number)
{
    for (hwloc_obj_t each = osdev->parent->io_first_child; each;
         each = each->next_sibling) {
        int port = 1;

        text_to_int(hwloc_obj_get_info_by_name(each, "Port"), 1, HCA_PORTS_MAX,
                    &port);
        if (osdev_is(each, HWLOC_OBJ_OSDEV_NETWORK) && port == number)
            return each->name;
    }
    return "";
}

/* hwloc records IP addresses only as RoCE's GIDs, so assume that the other
 * ports have one. */
static struct rdma_port hca_port_describe(hwloc_obj_t osdev, int number)
{
    bool is_active =
        strcmp(hca_port_info(osdev, number, "State"), STATE_ACTIVE) == 0;
    struct rdma_port port = {.transport = hca_port_transport(osdev, number),
                             .state = is_active ? RDMA_USABLE : RDMA_DOWN};

    snprintf(port.name, sizeof(port.name), "%s:%d", osdev->name, number);
    snprintf(port.device, sizeof(port.device), "%s", osdev->name);
    snprintf(port.interface, sizeof(port.interface), "%s",
             hca_port_interface(osdev, number));
    port.has_ip_address = port.transport != RDMA_ROCE ||
                          rdma_gid_is_ip_address(
                              hca_port_find_gid(osdev, number, "fe80:", false));
    return port;
}

static int device_count_verbs(hwloc_obj_t device)
{
    int count = 0;

    for (hwloc_obj_t osdev = device->io_first_child; osdev;
         osdev = osdev->next_sibling)
        count += osdev_is(osdev, HWLOC_OBJ_OSDEV_OPENFABRICS);
    return count;
}

static void scan_verbs(struct hardware *hardware, hwloc_obj_t osdev, int node)
{
    int count = 0;

    while (count < HCA_PORTS_MAX && hca_port_info(osdev, count + 1, "State")[0])
        count++;
    for (int number = 1; number <= count; number++) {
        struct nic nic = {.port = hca_port_describe(osdev, number),
                          .node = node};

        nic_find_fabric(&nic, osdev, number);
        if (!rdma_port_is_for_management(&nic.port, count,
                                         device_count_verbs(osdev->parent)))
            hardware_add_nic(hardware, &nic);
    }
}

static bool device_is_slingshot(const struct hwloc_pcidev_attr_s *pci)
{
    return (pci->vendor_id == 0x17db && pci->device_id == 0x0501) ||
           (pci->vendor_id == 0x1590 && pci->device_id == 0x0371);
}

static void slingshot_read_sysfs(struct rdma_port *port)
{
    char *state_path = xasprintf("/sys/class/net/%s/operstate", port->name);
    char *cxi_path = xasprintf("/sys/class/net/%s/device/cxi", port->name);
    struct buf state = {0};
    struct strv names = {0};

    file_read(state_path, DEVICE_NAME_SIZE, &state);
    if (text_starts_with(buf_text(&state), "down"))
        port->state = RDMA_DOWN;
    file_list(cxi_path, &names);
    if (names.count == 1)
        snprintf(port->device, sizeof(port->device), "%s", names.items[0]);
    strv_release(&names);
    buf_release(&state);
    free(cxi_path);
    free(state_path);
}

/* hwloc shows only a Slingshot NIC's network interface.  The cxi name is
 * derived from PCI order, in which the driver numbers the devices. */
static void scan_slingshot(struct hardware *hardware, hwloc_obj_t osdev,
                           int node, bool is_this_host)
{
    struct nic nic = {
        .port = {.transport = RDMA_SLINGSHOT, .state = RDMA_USABLE},
        .node = node};
    int number = 0;

    for (int i = 0; i < hardware->nic_count; i++)
        number += hardware->nics[i].port.transport == RDMA_SLINGSHOT;
    snprintf(nic.port.name, sizeof(nic.port.name), "%s", osdev->name);
    snprintf(nic.port.device, sizeof(nic.port.device), "cxi%d", number);
    if (is_this_host)
        slingshot_read_sysfs(&nic.port);
    hardware_add_nic(hardware, &nic);
}

void hardware_scan_nics(struct hardware *hardware, hwloc_obj_t device, int node,
                        bool is_this_host)
{
    bool is_slingshot = device_is_slingshot(&device->attr->pcidev);

    for (hwloc_obj_t osdev = device->io_first_child; osdev;
         osdev = osdev->next_sibling) {
        if (is_slingshot && osdev_is(osdev, HWLOC_OBJ_OSDEV_NETWORK)) {
            scan_slingshot(hardware, osdev, node, is_this_host);
            return;
        }
        if (!is_slingshot && osdev_is(osdev, HWLOC_OBJ_OSDEV_OPENFABRICS))
            scan_verbs(hardware, osdev, node);
    }
}

static bool device_is_down(hwloc_obj_t device)
{
    struct hardware found = {0};

    if (device->type == HWLOC_OBJ_PCI_DEVICE)
        hardware_scan_nics(&found, device, 0, false);
    bool is_down = found.nic_count > 0;
    for (int i = 0; i < found.nic_count; i++)
        is_down &= found.nics[i].port.state == RDMA_DOWN;
    free(found.nics);
    return is_down;
}

void hardware_scan_interfaces(hwloc_topology_t topology, struct strv *names)
{
    for (hwloc_obj_t osdev = hwloc_get_next_osdev(topology, NULL); osdev;
         osdev = osdev->next_cousin) {
        if (osdev_is(osdev, HWLOC_OBJ_OSDEV_NETWORK) &&
            !device_is_down(osdev->parent))
            strv_append(names, osdev->name);
    }
}
