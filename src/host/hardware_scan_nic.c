/* Recognizes the HCA ports and Slingshot NICs among hwloc's PCI devices, and
 * works out which fabric each is on. */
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
 * ports count as connected only within one IPv4 /24 or IPv6 /64, and a port
 * with neither is a fabric of its own.  Mistaking one fabric for two is safe:
 * it only leaves the choice of NIC to MPI. */
static void nic_find_fabric(struct nic *nic, hwloc_obj_t osdev, int number)
{
    const char *gid = hca_port_info(osdev, number, "GID0");
    const char *v4 = hca_port_find_gid(osdev, number, IPV4_GID, true);
    const char *v6 = hca_port_find_gid(osdev, number, "fe80:", false);
    int length = SUBNET_PREFIX_LENGTH;

    if (nic->kind == NIC_ETHERNET && v4[0]) {
        gid = v4;
        length = IPV4_SUBNET_LENGTH;
    } else if (nic->kind == NIC_ETHERNET && v6[0]) {
        gid = v6;
    } else if (nic->kind == NIC_ETHERNET) {
        length = DEVICE_NAME_SIZE - 1;
    }
    snprintf(nic->fabric, sizeof(nic->fabric), "%.*s", length, gid);
}

static void scan_verbs(struct hardware *hardware, hwloc_obj_t osdev, int node)
{
    for (int number = 1;
         number <= HCA_PORTS_MAX && hca_port_info(osdev, number, "State")[0];
         number++) {
        struct nic nic = {
            .kind = NIC_INFINIBAND,
            .node = node,
            .is_active = strcmp(hca_port_info(osdev, number, "State"),
                                STATE_ACTIVE) == 0,
        };

        if (text_starts_with(osdev->name, "hfi1"))
            nic.kind = NIC_OMNI_PATH;
        else if (strcmp(hca_port_info(osdev, number, "LID"), "0x0") == 0)
            nic.kind = NIC_ETHERNET;
        snprintf(nic.name, sizeof(nic.name), "%s:%d", osdev->name, number);
        snprintf(nic.device, sizeof(nic.device), "%s", osdev->name);
        nic_find_fabric(&nic, osdev, number);
        hardware_add_nic(hardware, &nic);
    }
}

static bool device_is_slingshot(const struct hwloc_pcidev_attr_s *pci)
{
    return (pci->vendor_id == 0x17db && pci->device_id == 0x0501) ||
           (pci->vendor_id == 0x1590 && pci->device_id == 0x0371);
}

static void slingshot_read_sysfs(struct nic *nic)
{
    char *state_path = xasprintf("/sys/class/net/%s/operstate", nic->name);
    char *cxi_path = xasprintf("/sys/class/net/%s/device/cxi", nic->name);
    struct buf state = {0};
    struct strv names = {0};

    file_read(state_path, DEVICE_NAME_SIZE, &state);
    nic->is_active = !text_starts_with(buf_text(&state), "down");
    file_list(cxi_path, &names);
    if (names.count == 1)
        snprintf(nic->device, sizeof(nic->device), "%s", names.items[0]);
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
    struct nic nic = {.kind = NIC_SLINGSHOT, .node = node, .is_active = true};
    int number = 0;

    for (int i = 0; i < hardware->nic_count; i++)
        number += hardware->nics[i].kind == NIC_SLINGSHOT;
    snprintf(nic.name, sizeof(nic.name), "%s", osdev->name);
    snprintf(nic.device, sizeof(nic.device), "cxi%d", number);
    if (is_this_host)
        slingshot_read_sysfs(&nic);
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
        is_down &= !found.nics[i].is_active;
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
