/* Which PCI devices lead to a fabric, and to which. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "host/hardware_scan.h"

#define STATE_ACTIVE "4"
#define IPV4_GID "0000:0000:0000:0000:0000:ffff:"

enum {
    HCA_PORTS_MAX = 8, /* of one device */
    GIDS_MAX = 16,
    SUBNET_PREFIX_LENGTH = sizeof("fe80:0000:0000:0000") - 1,
    IPV4_SUBNET_LENGTH = sizeof(IPV4_GID "0a00:01") - 1,
};

static bool entry_is(const struct hwloc_obj *entry, hwloc_obj_osdev_type_t type)
{
    return entry->type == HWLOC_OBJ_OS_DEVICE && entry->name &&
           entry->attr->osdev.type == type;
}

/* Empty if there is none. */
static const char *port_info(hwloc_obj_t entry, int port, const char *field)
{
    char name[32];

    snprintf(name, sizeof(name), "Port%d%s", port, field);
    const char *value = hwloc_obj_get_info_by_name(entry, name);
    return value ? value : "";
}

static void hardware_add_nic(struct hardware *hardware, const struct nic *port)
{
    if (hardware->nic_count == HARDWARE_DEVICES_MAX)
        return;
    hardware->nics = xrealloc(hardware->nics, (size_t)hardware->nic_count + 1,
                              sizeof(*port));
    hardware->nics[hardware->nic_count++] = *port;
}

/* The first that begins with PREFIX if IS_WANTED, or that does not; or "". */
static const char *port_find_gid(hwloc_obj_t entry, int number,
                                 const char *prefix, bool is_wanted)
{
    char field[16];

    for (int i = 0; i < GIDS_MAX; i++) {
        snprintf(field, sizeof(field), "GID%d", i);
        const char *gid = port_info(entry, number, field);
        if (gid[0] && text_starts_with(gid, prefix) == is_wanted)
            return gid;
    }
    return "";
}

/* Nothing tells us RoCE's routes, so we trust only a common IPv4 /24 or IPv6
 * /64, and a port with neither is a fabric of its own.  To take one fabric for
 * two merely leaves the choice to MPI. */
static void port_find_fabric(struct nic *port, hwloc_obj_t entry, int number)
{
    const char *gid = port_info(entry, number, "GID0");
    const char *v4 = port_find_gid(entry, number, IPV4_GID, true);
    const char *v6 = port_find_gid(entry, number, "fe80:", false);
    int length = SUBNET_PREFIX_LENGTH;

    if (port->kind == NIC_ETHERNET && v4[0]) {
        gid = v4;
        length = IPV4_SUBNET_LENGTH;
    } else if (port->kind == NIC_ETHERNET && v6[0]) {
        gid = v6;
    } else if (port->kind == NIC_ETHERNET) {
        length = DEVICE_NAME_SIZE - 1;
    }
    snprintf(port->fabric, sizeof(port->fabric), "%.*s", length, gid);
}

static void scan_verbs(struct hardware *hardware, hwloc_obj_t entry, int node)
{
    for (int number = 1;
         number <= HCA_PORTS_MAX && port_info(entry, number, "State")[0];
         number++) {
        struct nic port = {
            .kind = NIC_INFINIBAND,
            .node = node,
            .is_active =
                strcmp(port_info(entry, number, "State"), STATE_ACTIVE) == 0,
        };

        if (text_starts_with(entry->name, "hfi1"))
            port.kind = NIC_OMNI_PATH;
        else if (strcmp(port_info(entry, number, "LID"), "0x0") == 0)
            port.kind = NIC_ETHERNET;
        snprintf(port.name, sizeof(port.name), "%s:%d", entry->name, number);
        snprintf(port.device, sizeof(port.device), "%s", entry->name);
        port_find_fabric(&port, entry, number);
        hardware_add_nic(hardware, &port);
    }
}

static bool device_is_slingshot(const struct hwloc_pcidev_attr_s *pci)
{
    return (pci->vendor_id == 0x17db && pci->device_id == 0x0501) ||
           (pci->vendor_id == 0x1590 && pci->device_id == 0x0371);
}

static void slingshot_ask_sysfs(struct nic *port)
{
    char *state_path = xasprintf("/sys/class/net/%s/operstate", port->name);
    char *cxi_path = xasprintf("/sys/class/net/%s/device/cxi", port->name);
    struct buf state = {0};
    struct strv names = {0};

    file_read(state_path, DEVICE_NAME_SIZE, &state);
    port->is_active = !text_starts_with(buf_text(&state), "down");
    file_list(cxi_path, &names);
    if (names.count == 1)
        snprintf(port->device, sizeof(port->device), "%s", names.items[0]);
    strv_release(&names);
    buf_release(&state);
    free(cxi_path);
    free(state_path);
}

/* hwloc shows only its network interface.  The driver counts in PCI order. */
static void scan_slingshot(struct hardware *hardware, hwloc_obj_t entry,
                           int node, bool is_this_host)
{
    struct nic port = {.kind = NIC_SLINGSHOT, .node = node, .is_active = true};
    int number = 0;

    for (int i = 0; i < hardware->nic_count; i++)
        number += hardware->nics[i].kind == NIC_SLINGSHOT;
    snprintf(port.name, sizeof(port.name), "%s", entry->name);
    snprintf(port.device, sizeof(port.device), "cxi%d", number);
    if (is_this_host)
        slingshot_ask_sysfs(&port);
    hardware_add_nic(hardware, &port);
}

void hardware_scan_nics(struct hardware *hardware, hwloc_obj_t device, int node,
                        bool is_this_host)
{
    bool is_slingshot = device_is_slingshot(&device->attr->pcidev);

    for (hwloc_obj_t entry = device->io_first_child; entry;
         entry = entry->next_sibling) {
        if (is_slingshot && entry_is(entry, HWLOC_OBJ_OSDEV_NETWORK)) {
            scan_slingshot(hardware, entry, node, is_this_host);
            return;
        }
        if (!is_slingshot && entry_is(entry, HWLOC_OBJ_OSDEV_OPENFABRICS))
            scan_verbs(hardware, entry, node);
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
    for (hwloc_obj_t entry = hwloc_get_next_osdev(topology, NULL); entry;
         entry = entry->next_cousin) {
        if (entry_is(entry, HWLOC_OBJ_OSDEV_NETWORK) &&
            !device_is_down(entry->parent))
            strv_append(names, entry->name);
    }
}
