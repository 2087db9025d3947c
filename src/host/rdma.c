#include "host/rdma.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/job_limits.h"
#include "base/text.h"

#define DEVICES "/sys/class/infiniband"
#define VERBS "/sys/class/infiniband_verbs"

enum {
    /* docs/fabrics.md has the measurements behind this threshold. */
    MEMLOCK_NEEDED_KIB = 64 * 1024,
    CAP_IPC_LOCK_BIT = 14,
    PROC_FILE_MAX = 65536,
};

/* Return the contents of the file at PATH, or an empty buffer if it cannot be
 * read.  This function frees PATH. */
static struct buf path_take_contents(char *path)
{
    struct buf text = {0};

    file_read(path, PROC_FILE_MAX, &text);
    free(path);
    return text;
}

/* CAP_IPC_LOCK lifts the limit, but only in the initial user namespace, which
 * is recognized by a uid_map that covers every id. */
static bool memlock_is_waived(void)
{
    struct buf status = path_take_contents(xstrdup("/proc/self/status"));
    struct buf map = path_take_contents(xstrdup("/proc/self/uid_map"));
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

static bool device_can_be_opened(const char *device)
{
    struct strv nodes = {0};
    bool can_open = false;

    file_list(VERBS, &nodes);
    for (size_t i = 0; i < nodes.count && !can_open; i++) {
        struct buf name =
            path_take_contents(xasprintf(VERBS "/%s/ibdev", nodes.items[i]));
        char *path = xasprintf("/dev/infiniband/%s", nodes.items[i]);

        can_open = name.length == strlen(device) + 1 &&
                   text_starts_with(name.data, device) &&
                   access(path, R_OK | W_OK) == 0;
        free(path);
        buf_release(&name);
    }
    strv_release(&nodes);
    return can_open;
}

static void rdma_add_hca_port(struct rdma *rdma, const char *device,
                              const char *port)
{
    static const char *const suffixes[] = {
        [RDMA_DOWN] = " is down",
        [RDMA_FORBIDDEN] = " cannot be opened",
        [RDMA_USABLE] = "",
    };
    struct buf text = path_take_contents(
        xasprintf(DEVICES "/%s/ports/%s/state", device, port));
    enum rdma_state state = RDMA_DOWN;

    if (text_starts_with(buf_text(&text), "4:"))
        state = device_can_be_opened(device) ? RDMA_USABLE : RDMA_FORBIDDEN;
    char *entry = xasprintf("%s:%s%s", device, port, suffixes[state]);
    strv_append(state == RDMA_USABLE ? &rdma->ports : &rdma->unusable_ports,
                entry);
    rdma->state = state > rdma->state ? state : rdma->state;
    rdma->has_forbidden_port |= state == RDMA_FORBIDDEN;
    free(entry);
    buf_release(&text);
}

bool rdma_host_has_slingshot(void)
{
    return access("/sys/class/cxi/cxi0", F_OK) == 0;
}

struct rdma rdma_inspect(void)
{
    struct rdma rdma = {.memlock_kib = memlock_kib()};
    struct strv devices = {0};

    if (!rdma_host_has_slingshot())
        file_list(DEVICES, &devices);
    strv_sort(&devices);
    for (size_t i = 0; i < devices.count; i++) {
        char *path = xasprintf(DEVICES "/%s/ports", devices.items[i]);
        struct strv ports = {0};

        file_list(path, &ports);
        strv_sort(&ports);
        for (size_t j = 0; j < ports.count; j++)
            rdma_add_hca_port(&rdma, devices.items[i], ports.items[j]);
        strv_release(&ports);
        free(path);
    }
    strv_release(&devices);
    return rdma;
}

void rdma_release(struct rdma *rdma)
{
    strv_release(&rdma->ports);
    strv_release(&rdma->unusable_ports);
}

bool rdma_is_for_ucx(const struct rdma *rdma)
{
    static const char *const libfabric_devices[] = {"hfi1", "opap",  "qib",
                                                    "efa",  "rdmap", "usnic"};
    size_t count = rdma->ports.count;

    for (size_t i = 0; i < rdma->ports.count; i++) {
        for (size_t j = 0; j < COUNT_OF(libfabric_devices); j++)
            count -=
                text_starts_with(rdma->ports.items[i], libfabric_devices[j]);
    }
    return count > 0;
}

bool rdma_lacks_memlock(const struct rdma *rdma)
{
    return rdma->memlock_kib < MEMLOCK_NEEDED_KIB;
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
    buf_pack_int(out, rdma->has_forbidden_port);
    strv_pack(&rdma->ports, out);
    strv_pack(&rdma->unusable_ports, out);
}

void rdma_unpack(struct rdma *rdma, struct reader *reader)
{
    rdma->state = (enum rdma_state)reader_int(reader, RDMA_ABSENT, RDMA_USABLE);
    rdma->memlock_kib = reader_int(reader, 0, MEMLOCK_UNLIMITED);
    rdma->has_forbidden_port = reader_bool(reader);
    strv_unpack(&rdma->ports, reader, MESSAGE_TEXT_MAX);
    strv_unpack(&rdma->unusable_ports, reader, MESSAGE_TEXT_MAX);
}
