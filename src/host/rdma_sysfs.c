#include "host/rdma_sysfs.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "host/address.h"

#define DEVICES "/sys/class/infiniband"
#define VERBS "/sys/class/infiniband_verbs"

enum {
    PORT_ACTIVE = 4,
    /* The kernel fills a port's table of GIDs from the start. */
    GIDS_MAX = 32,
    GIGABITS_MAX = 1000000,
};

/* The kernel's enum rdma_node_type. */
enum node_type {
    NODE_RNIC = 4,
    NODE_USNIC,
    NODE_USNIC_UDP,
    NODE_UNSPECIFIED,
};

/* The first line of a sysfs file, or the last component of a link's target.  It
 * is empty if it cannot be read. */
struct attribute {
    char text[RDMA_NAME_SIZE];
};

static struct attribute attribute_read(const char *format, ...)
    PRINTF_LIKE(1, 2);

static struct attribute attribute_read(const char *format, ...)
{
    struct attribute attribute = {""};
    struct buf contents = {0};
    char path[PATH_MAX];
    char target[PATH_MAX] = "";
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    const char *text = file_read(path, PATH_MAX, &contents) < 0 &&
                               readlink(path, target, sizeof(target) - 1) > 0
                           ? basename(target)
                           : buf_text(&contents);
    snprintf(attribute.text, sizeof(attribute.text), "%.*s",
             (int)strcspn(text, "\n"), text);
    buf_release(&contents);
    return attribute;
}

/* Return the number that ATTRIBUTE starts with, as in "4: ACTIVE", or 0. */
static long attribute_number(struct attribute attribute)
{
    return strtol(attribute.text, NULL, 10);
}

/* Return the sorted names in DEVICE's subdirectory PATH.  The caller releases
 * the result. */
static struct strv device_list(const char *device, const char *path)
{
    char *directory = xasprintf(DEVICES "/%s/%s", device, path);
    struct strv names = {0};

    file_list(directory, &names);
    strv_sort(&names);
    free(directory);
    return names;
}

/* Append to DEVICES the names of those that this process may open. */
static void devices_list_accessible(struct strv *devices)
{
    struct strv nodes = {0};

    file_list(VERBS, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        struct attribute device =
            attribute_read(VERBS "/%s/ibdev", nodes.items[i]);
        char *path = xasprintf("/dev/infiniband/%s", nodes.items[i]);

        if (access(path, R_OK | W_OK) == 0)
            strv_append(devices, device.text);
        free(path);
    }
    strv_release(&nodes);
}

/* Omni-Path and True Scale report the link layer and node type of InfiniBand,
 * so only their drivers tell them apart. */
static enum rdma_transport port_read_transport(const struct rdma_port *port,
                                               const char *directory)
{
    long type =
        attribute_number(attribute_read(DEVICES "/%s/node_type", port->device));
    struct attribute link_layer = attribute_read("%s/link_layer", directory);

    if (strcmp(port->driver, "efa") == 0)
        return RDMA_EFA;
    if (strcmp(port->driver, "hfi1") == 0)
        return RDMA_OMNI_PATH;
    if (strcmp(port->driver, "ib_qib") == 0)
        return RDMA_TRUE_SCALE;
    if (type == NODE_RNIC)
        return RDMA_IWARP;
    if (type == NODE_USNIC || type == NODE_USNIC_UDP)
        return RDMA_USNIC;
    if (type >= NODE_UNSPECIFIED)
        return RDMA_TRANSPORT_NONE;
    return strcmp(link_layer.text, "Ethernet") == 0 ? RDMA_ROCE
                                                    : RDMA_INFINIBAND;
}

/* The file has a line such as "2.5 Gb/sec (1X SDR)". */
static int port_read_rate(const char *directory)
{
    struct attribute rate = attribute_read("%s/rate", directory);
    double gigabits = strtod(rate.text, NULL);

    return gigabits > 0 && gigabits < GIGABITS_MAX ? (int)(gigabits * 1000) : 0;
}

static void port_set_interface(struct rdma_port *port, const char *interface)
{
    snprintf(port->interface, sizeof(port->interface), "%.*s", IF_NAMESIZE - 1,
             interface);
    port->has_ip_address = true;
}

/* A RoCE port has a GID for each address of its interface, and of the VLANs and
 * bonds above that. */
static void port_find_gid_address(struct rdma_port *port, const char *directory)
{
    for (int i = 0; i < GIDS_MAX && !port->has_ip_address; i++) {
        struct attribute gid = attribute_read("%s/gids/%d", directory, i);

        if (rdma_gid_is_ip_address(gid.text)) {
            struct attribute interface =
                attribute_read("%s/gid_attrs/ndevs/%d", directory, i);

            port_set_interface(port, interface.text);
        }
    }
}

static void port_try_interface(struct rdma_port *port, const char *interface)
{
    if (interface[0] && !port->has_ip_address &&
        addresses_list(&(struct address_filter){.wanted = interface}).count > 0)
        port_set_interface(port, interface);
}

/* Look at the card's interfaces on port NUMBER, and at their bonds. */
static void port_find_interface_address(struct rdma_port *port, long number)
{
    struct strv interfaces = device_list(port->device, "device/net");

    for (size_t i = 0; i < interfaces.count; i++) {
        char *directory = xasprintf(DEVICES "/%s/device/net/%s", port->device,
                                    interfaces.items[i]);
        struct attribute bond = attribute_read("%s/master", directory);

        if (attribute_number(attribute_read("%s/dev_port", directory)) ==
            number - 1) {
            port_try_interface(port, interfaces.items[i]);
            port_try_interface(port, bond.text);
        }
        free(directory);
    }
    strv_release(&interfaces);
}

static struct rdma_port port_read(const char *device, const char *number,
                                  bool is_accessible)
{
    char *directory = xasprintf(DEVICES "/%s/ports/%s", device, number);
    struct attribute driver =
        attribute_read(DEVICES "/%s/device/driver", device);
    struct rdma_port port = {.state = RDMA_DOWN};

    snprintf(port.name, sizeof(port.name), "%s:%s", device, number);
    snprintf(port.device, sizeof(port.device), "%s", device);
    snprintf(port.driver, sizeof(port.driver), "%.*s", RDMA_DRIVER_SIZE - 1,
             driver.text);
    port.transport = port_read_transport(&port, directory);
    if (attribute_number(attribute_read("%s/state", directory)) ==
        PORT_ACTIVE) {
        port.state = is_accessible ? RDMA_USABLE : RDMA_FORBIDDEN;
        port.rate = port_read_rate(directory);
        if (port.transport == RDMA_ROCE)
            port_find_gid_address(&port, directory);
        else
            port_find_interface_address(&port, strtol(number, NULL, 10));
    }
    free(directory);
    return port;
}

static void rdma_add_device(struct rdma *rdma, const char *device,
                            bool is_accessible)
{
    struct strv numbers = device_list(device, "ports");
    struct strv siblings = device_list(device, "device/infiniband");

    for (size_t i = 0; i < numbers.count; i++) {
        struct rdma_port port =
            port_read(device, numbers.items[i], is_accessible);

        if (!rdma_port_is_for_management(&port, (int)numbers.count,
                                         (int)siblings.count))
            rdma_add_port(rdma, &port);
    }
    strv_release(&siblings);
    strv_release(&numbers);
}

void rdma_sysfs_add_ports(struct rdma *rdma)
{
    struct strv devices = {0};
    struct strv accessible = {0};

    file_list(DEVICES, &devices);
    strv_sort(&devices);
    devices_list_accessible(&accessible);
    for (size_t i = 0; i < devices.count; i++)
        rdma_add_device(rdma, devices.items[i],
                        strv_contains(&accessible, devices.items[i]));
    strv_release(&accessible);
    strv_release(&devices);
}
