#include "host/traffic.h"

#include <glob.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "host/procfs.h"

static void digest_add(uint64_t *digest, const void *data, size_t length)
{
    for (size_t i = 0; i < length; i++)
        *digest = (*digest ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
}

/* Add the first two lines of a file.  In /proc/PID/io, the later lines also
 * count the calls that moved nothing. */
static int digest_add_counters(uint64_t *digest, const char *path)
{
    struct buf text = {0};
    struct strv lines = {0};
    int rc = file_read(path, 4096, &text);

    strv_split(&lines, buf_text(&text), "\n");
    for (size_t i = 0; i < lines.count && i < 2; i++)
        digest_add(digest, lines.items[i], strlen(lines.items[i]));
    strv_release(&lines);
    buf_release(&text);
    return rc;
}

static int digest_add_files(uint64_t *digest, const char *pattern)
{
    glob_t found = {0};
    int rc = glob(pattern, 0, NULL, &found) == 0 ? 0 : -1;

    for (size_t i = 0; i < found.gl_pathc; i++)
        rc |= digest_add_counters(digest, found.gl_pathv[i]);
    globfree(&found);
    return rc;
}

/* Add only the pages that are present, because reading another would allocate
 * it. */
static int digest_add_pages(uint64_t *digest, pid_t pid,
                            const struct mapping *mapping)
{
    size_t size = (size_t)getpagesize();
    char *page = xcalloc(1, size);
    int memory = process_open(pid, "mem");
    int page_map = process_open(pid, "pagemap");
    int rc = 0;

    for (uintptr_t at = mapping->start; at < mapping->end && !rc; at += size) {
        uint64_t entry = 0;

        if (pread(page_map, &entry, 8, (off_t)(at / size * 8)) != 8 ||
            (entry >> 63 && pread(memory, page, size, (off_t)at) <= 0))
            rc = -1;
        else if (entry >> 63)
            digest_add(digest, page, size);
    }
    file_close(&page_map);
    file_close(&memory);
    free(page);
    return rc;
}

static int digest_add_mappings(uint64_t *digest, pid_t pid)
{
    struct mappings maps = process_list_mappings(pid);
    int rc = maps.count ? 0 : -1;

    for (size_t i = 0; i < maps.count && !rc; i++) {
        const char *path = maps.items[i].path;
        bool is_device = text_starts_with(path, "anon_inode:") ||
                         (text_starts_with(path, "/dev/") &&
                          !text_starts_with(path, "/dev/shm/") &&
                          !text_starts_with(path, "/dev/zero"));

        /* PSM and OPX bypass verbs, but the port still counts their packets.
         * A Slingshot NIC has no such port. */
        if (text_starts_with(path, "/dev/cxi"))
            rc = -1;
        else if (text_starts_with(path, "/dev/infiniband/") ||
                 text_starts_with(path, "/dev/hfi1") ||
                 text_starts_with(path, "/dev/ipath"))
            rc = digest_add_files(digest, "/sys/class/infiniband/*/ports/*/"
                                          "counters/port_rcv_packets");
        else if (maps.items[i].is_shared_writable && !is_device)
            rc = digest_add_pages(digest, pid, &maps.items[i]);
    }
    mappings_release(&maps);
    return rc;
}

/* Append the inode numbers of PID's sockets to INODES, in decimal. */
static void sockets_list(pid_t pid, struct strv *inodes)
{
    struct strv paths = {0};
    struct stat file;
    char inode[24];

    process_list_descriptors(pid, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        if (stat(paths.items[i], &file) == 0 && S_ISSOCK(file.st_mode)) {
            snprintf(inode, sizeof(inode), "%u", (unsigned)file.st_ino);
            strv_append(inodes, inode);
        }
    }
    strv_release(&paths);
}

static void digest_add_socket(uint64_t *digest, struct nlmsghdr *reply,
                              const struct strv *inodes)
{
    struct inet_diag_msg *socket = NLMSG_DATA(reply);
    size_t left = NLMSG_PAYLOAD(reply, sizeof(*socket));
    struct tcp_info info = {0};
    char inode[24];

    snprintf(inode, sizeof(inode), "%u", socket->idiag_inode);
    if (!strv_contains(inodes, inode))
        return;
    for (struct rtattr *item = (struct rtattr *)(socket + 1);
         RTA_OK(item, left); item = RTA_NEXT(item, left)) {
        size_t length = RTA_PAYLOAD(item);

        if (item->rta_type == INET_DIAG_INFO)
            memcpy(&info, RTA_DATA(item),
                   length < sizeof(info) ? length : sizeof(info));
    }
    digest_add(digest, &info.tcpi_bytes_acked, sizeof(uint64_t));
    digest_add(digest, &info.tcpi_bytes_received, sizeof(uint64_t));
}

/* /proc/PID/io does not count send() and recv(), so ask as ss(8) does. */
static int digest_add_tcp(uint64_t *digest, uint8_t family,
                          const struct strv *inodes)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        .header = {.nlmsg_len = sizeof(request),
                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                   .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
        .body = {.sdiag_family = family,
                 .sdiag_protocol = IPPROTO_TCP,
                 .idiag_ext = 1 << (INET_DIAG_INFO - 1),
                 .idiag_states = ~0U},
    };
    struct nlmsghdr replies[2048];
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    int type = SOCK_DIAG_BY_FAMILY;
    ssize_t left = send(fd, &request, sizeof(request), 0);

    while (left >= 0 && type == SOCK_DIAG_BY_FAMILY) {
        left = recv(fd, replies, sizeof(replies), 0);
        for (struct nlmsghdr *reply = replies; NLMSG_OK(reply, left);
             reply = NLMSG_NEXT(reply, left)) {
            type = reply->nlmsg_type;
            if (type == SOCK_DIAG_BY_FAMILY)
                digest_add_socket(digest, reply, inodes);
            else if (*(int *)NLMSG_DATA(reply) < 0)
                type = NLMSG_ERROR;
        }
    }
    file_close(&fd);
    return type == NLMSG_DONE ? 0 : -1;
}

int traffic_digest(pid_t pid, uint64_t *digest)
{
    char *io = xasprintf("/proc/%d/io", pid);
    struct strv inodes = {0};
    int rc = digest_add_counters(digest, io);

    sockets_list(pid, &inodes);
    rc |= digest_add_tcp(digest, AF_INET, &inodes);
    rc |= digest_add_tcp(digest, AF_INET6, &inodes);
    rc |= digest_add_mappings(digest, pid);
    strv_release(&inodes);
    free(io);
    return rc;
}
