#include "host/rdma.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "host/rdma_sysfs.h"

enum {
    /* docs/fabrics.md has the measurements behind these thresholds. */
    MEMLOCK_ENOUGH_KIB = 64 * 1024,
    MEMLOCK_LEAST_KIB = 32 * 1024,
    CAP_IPC_LOCK_BIT = 14,
    PROC_FILE_MAX = 65536,
};

/* CAP_IPC_LOCK lifts the limit, but only in the initial user namespace, which
 * is recognized by a uid_map that covers every id. */
static bool memlock_is_waived(void)
{
    struct buf status = {0};
    struct buf map = {0};

    file_read("/proc/self/status", PROC_FILE_MAX, &status);
    file_read("/proc/self/uid_map", PROC_FILE_MAX, &map);
    const char *line = strstr(buf_text(&status), "\nCapEff:");
    bool is_waived =
        line && strstr(buf_text(&map), " 4294967295") &&
        strtoull(line + strlen("\nCapEff:"), NULL, 16) >> CAP_IPC_LOCK_BIT & 1;

    buf_release(&map);
    buf_release(&status);
    return is_waived;
}

static int memlock_kib(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    getrlimit(RLIMIT_MEMLOCK, &limit);
    return limit.rlim_max / 1024 >= MEMLOCK_UNLIMITED || memlock_is_waived()
               ? MEMLOCK_UNLIMITED
               : (int)(limit.rlim_max / 1024);
}

void rdma_add_port(struct rdma *rdma, const struct rdma_port *port)
{
    if (rdma->port_count == RDMA_PORTS_MAX)
        return;
    rdma->ports =
        xrealloc(rdma->ports, (size_t)rdma->port_count + 1, sizeof(*port));
    rdma->ports[rdma->port_count++] = *port;
    rdma->state = port->state > rdma->state ? port->state : rdma->state;
}

bool rdma_host_has_slingshot(void)
{
    return access("/sys/class/cxi/cxi0", F_OK) == 0;
}

struct rdma rdma_inspect(void)
{
    struct rdma rdma = {.memlock_kib = memlock_kib()};

    if (!rdma_host_has_slingshot())
        rdma_sysfs_add_ports(&rdma);
    return rdma;
}

void rdma_release(struct rdma *rdma)
{
    free(rdma->ports);
    rdma->ports = NULL;
    rdma->port_count = 0;
}

static bool port_serves(const struct rdma_port *port,
                        enum rdma_transport transport)
{
    return port->state == RDMA_USABLE && port->transport == transport;
}

bool rdma_has_transport(const struct rdma *rdma, enum rdma_transport transport)
{
    for (int i = 0; i < rdma->port_count; i++) {
        if (port_serves(&rdma->ports[i], transport))
            return true;
    }
    return false;
}

bool rdma_is_for_ucx(const struct rdma *rdma)
{
    for (int i = 0; i < rdma->port_count; i++) {
        if (rdma->ports[i].state == RDMA_USABLE &&
            rdma_transport_is_for_ucx(rdma->ports[i].transport))
            return true;
    }
    return false;
}

bool rdma_has_open_mpi_ucx(const struct rdma *rdma,
                           enum rdma_transport transport)
{
    for (int i = 0; i < rdma->port_count; i++) {
        if (port_serves(&rdma->ports[i], transport) &&
            rdma_port_has_open_mpi_ucx(&rdma->ports[i]))
            return true;
    }
    return false;
}

bool rdma_is_incidental(const struct rdma *rdma, enum rdma_transport transport)
{
    for (int i = 0; i < rdma->port_count; i++) {
        if (port_serves(&rdma->ports[i], transport) &&
            !rdma_port_is_incidental(&rdma->ports[i]))
            return false;
    }
    return true;
}

bool rdma_list_ucx_ports(const struct rdma *rdma, enum rdma_transport transport,
                         struct strv *names)
{
    size_t before = names->count;

    for (int i = 0; i < rdma->port_count; i++) {
        if (port_serves(&rdma->ports[i], transport) &&
            rdma_port_has_ucx(&rdma->ports[i]))
            strv_append(names, rdma->ports[i].name);
    }
    if (rdma_transport_is_for_ucx(transport))
        return names->count > before && rdma->state == RDMA_USABLE;
    return transport != RDMA_EFA;
}

bool rdma_lacks_memlock(const struct rdma *rdma)
{
    return rdma->memlock_kib < MEMLOCK_ENOUGH_KIB;
}

bool rdma_memlock_prevents_verbs(const struct rdma *rdma)
{
    return rdma->memlock_kib < MEMLOCK_LEAST_KIB;
}

char *rdma_format_memlock(const struct rdma *rdma)
{
    if (rdma->memlock_kib == MEMLOCK_UNLIMITED)
        return xstrdup("unlimited");
    return rdma->memlock_kib < 2048
               ? xasprintf("%d KiB", rdma->memlock_kib)
               : xasprintf("%d MiB", rdma->memlock_kib / 1024);
}

void rdma_pack(const struct rdma *rdma, struct buf *out)
{
    buf_pack_int(out, (int)rdma->state);
    buf_pack_int(out, rdma->memlock_kib);
    buf_pack_int(out, rdma->port_count);
    for (int i = 0; i < rdma->port_count; i++)
        rdma_port_pack(&rdma->ports[i], out);
}

void rdma_unpack(struct rdma *rdma, struct reader *reader)
{
    rdma->state = (enum rdma_state)reader_int(reader, RDMA_ABSENT, RDMA_USABLE);
    rdma->memlock_kib = reader_int(reader, 0, MEMLOCK_UNLIMITED);
    rdma->port_count = reader_int(reader, 0, RDMA_PORTS_MAX);
    rdma->ports = xcalloc((size_t)rdma->port_count, sizeof(*rdma->ports));
    for (int i = 0; i < rdma->port_count; i++)
        rdma_port_unpack(&rdma->ports[i], reader);
}
