#include "host/namespaces.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

static void id_read_link(char *id, const char *path)
{
    if (readlink(path, id, NS_ID_SIZE - 1) < 0)
        id[0] = '\0';
}

struct ns_ids ns_ids_read_own(void)
{
    struct ns_ids ids = {0};
    struct buf boot = {0};

    file_read("/proc/sys/kernel/random/boot_id", 64, &boot);
    snprintf(ids.boot, sizeof(ids.boot), "%.*s",
             (int)strcspn(buf_text(&boot), " \n"), buf_text(&boot));
    buf_release(&boot);
    /* The kernel lets a process open another's /proc files only if both the
     * user and the group match. */
    snprintf(ids.user, sizeof(ids.user), "%u:%u", geteuid(), getegid());
    id_read_link(ids.pid_namespace, "/proc/self/ns/pid");
    id_read_link(ids.user_namespace, "/proc/self/ns/user");
    id_read_link(ids.network_namespace, "/proc/self/ns/net");
    return ids;
}

void ns_ids_pack(const struct ns_ids *ids, struct buf *out)
{
    buf_pack_string(out, ids->boot);
    buf_pack_string(out, ids->user);
    buf_pack_string(out, ids->pid_namespace);
    buf_pack_string(out, ids->user_namespace);
    buf_pack_string(out, ids->network_namespace);
    buf_pack_int(out, ids->has_contained_ranks);
    buf_pack_int(out, ids->has_user_shm_dir);
}

struct ns_ids ns_ids_unpack(struct reader *reader)
{
    struct ns_ids ids;

    reader_copy_string(reader, ids.boot, NS_ID_SIZE);
    reader_copy_string(reader, ids.user, NS_ID_SIZE);
    reader_copy_string(reader, ids.pid_namespace, NS_ID_SIZE);
    reader_copy_string(reader, ids.user_namespace, NS_ID_SIZE);
    reader_copy_string(reader, ids.network_namespace, NS_ID_SIZE);
    ids.has_contained_ranks = reader_bool(reader);
    ids.has_user_shm_dir = reader_bool(reader);
    return ids;
}
