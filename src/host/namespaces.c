#include "host/namespaces.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

static void word_read_link(char *word, const char *path)
{
    if (readlink(path, word, IDENTITY_WORD_SIZE - 1) < 0)
        word[0] = '\0';
}

struct identity identity_take(void)
{
    struct identity identity = {0};
    struct buf boot = {0};

    file_read("/proc/sys/kernel/random/boot_id", 64, &boot);
    snprintf(identity.boot, sizeof(identity.boot), "%.*s",
             (int)strcspn(buf_text(&boot), " \n"), buf_text(&boot));
    buf_release(&boot);
    /* The kernel lets one process into another's /proc only if both match. */
    snprintf(identity.user, sizeof(identity.user), "%u:%u", geteuid(),
             getegid());
    word_read_link(identity.pid_namespace, "/proc/self/ns/pid");
    word_read_link(identity.user_namespace, "/proc/self/ns/user");
    word_read_link(identity.network_namespace, "/proc/self/ns/net");
    return identity;
}

void identity_pack(const struct identity *identity, struct buf *out)
{
    buf_pack_string(out, identity->boot);
    buf_pack_string(out, identity->user);
    buf_pack_string(out, identity->pid_namespace);
    buf_pack_string(out, identity->user_namespace);
    buf_pack_string(out, identity->network_namespace);
    buf_pack_int(out, identity->has_contained_ranks);
    buf_pack_int(out, identity->has_own_backing);
}

struct identity identity_unpack(struct reader *reader)
{
    struct identity identity;

    reader_copy_string(reader, identity.boot, IDENTITY_WORD_SIZE);
    reader_copy_string(reader, identity.user, IDENTITY_WORD_SIZE);
    reader_copy_string(reader, identity.pid_namespace, IDENTITY_WORD_SIZE);
    reader_copy_string(reader, identity.user_namespace, IDENTITY_WORD_SIZE);
    reader_copy_string(reader, identity.network_namespace, IDENTITY_WORD_SIZE);
    identity.has_contained_ranks = reader_bool(reader);
    identity.has_own_backing = reader_bool(reader);
    return identity;
}
