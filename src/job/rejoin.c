#include "job/rejoin.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

/* This holds the memory file's descriptor.  No rank inherits it. */
#define REJOIN_VARIABLE "PCL_REJOIN_FD"

#define OWN_EXECUTABLE "/proc/self/exe"

/* The same executable reads the result, so a struct can be copied whole. */
static void rejoin_pack(const struct rejoin *rejoin, struct buf *out)
{
    const struct successor *successor = &rejoin->successor;

    buf_pack_int(out, rejoin->slot);
    buf_pack_int64(out, rejoin->input_offset);
    buf_pack_bytes(out, &rejoin->attempt, sizeof(rejoin->attempt));
    buf_pack_bytes(out, &rejoin->output_tail, sizeof(rejoin->output_tail));
    buf_pack_int64(out, successor->socket);
    buf_pack_bytes(out, buf_text(&successor->record), successor->record.length);
    buf_pack_int(out, successor->has_proxies);
    buf_pack_bytes(out, buf_text(&successor->proxies),
                   successor->proxies.length);
    buf_append(out, buf_text(&rejoin->files), rejoin->files.length);
}

static bool struct_unpack(void *target, size_t size, struct reader *reader)
{
    size_t length = 0;
    const char *bytes = reader_bytes(reader, &length);

    if (length == size)
        memcpy(target, bytes, size);
    return length == size;
}

static bool rejoin_unpack(struct rejoin *rejoin, const struct buf *packed)
{
    struct reader reader = reader_of(packed->data, packed->length);
    size_t length = 0;

    rejoin->slot = reader_int(&reader, 0, SLOTS_MAX - 1);
    rejoin->input_offset = reader_int64(&reader);
    if (!struct_unpack(&rejoin->attempt, sizeof(rejoin->attempt), &reader) ||
        !struct_unpack(&rejoin->output_tail, sizeof(rejoin->output_tail),
                       &reader))
        return false;
    rejoin->successor.socket = (int)reader_int64(&reader);
    const char *bytes = reader_bytes(&reader, &length);
    buf_append(&rejoin->successor.record, bytes, length);
    rejoin->successor.has_proxies = reader_bool(&reader);
    bytes = reader_bytes(&reader, &length);
    buf_append(&rejoin->successor.proxies, bytes, length);
    bytes = reader_rest(&reader, &length);
    buf_append(&rejoin->files, bytes, length);
    return reader_finished(&reader);
}

int rejoin_load(struct rejoin *rejoin, struct error *error)
{
    const char *number = getenv(REJOIN_VARIABLE);
    struct buf packed = {0};
    int fd = -1;

    *rejoin = (struct rejoin){.successor.socket = -1};
    if (!number) {
        rejoin->input_offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
        return 0;
    }
    rejoin->is_restart = text_to_int(number, 0, INT_MAX, &fd) == 0 &&
                         lseek(fd, 0, SEEK_SET) == 0 &&
                         file_read_fd(fd, SIZE_MAX, &packed) == 0 &&
                         rejoin_unpack(rejoin, &packed);
    buf_wipe(&packed);
    if (!rejoin->is_restart) {
        error_set(error, "cannot read the state of the last attempt");
        return error_set_hint(error, "do not set " REJOIN_VARIABLE);
    }
    close(fd);
    unsetenv(REJOIN_VARIABLE);
    if (rejoin->successor.socket >= 0)
        fcntl(rejoin->successor.socket, F_SETFD, FD_CLOEXEC);
    if (rejoin->slot == 0 && rejoin->input_offset >= 0)
        lseek(STDIN_FILENO, rejoin->input_offset, SEEK_SET);
    return 0;
}

void rejoin_release(struct rejoin *rejoin)
{
    successor_release(&rejoin->successor);
    buf_release(&rejoin->files);
}

/* Leave REJOIN for the next launcher, whose environment is ENV. */
static int rejoin_store(const struct rejoin *rejoin, struct strv *env)
{
    struct buf packed = {0};
    int fd = memfd_create(PACKAGE_NAME, 0);

    rejoin_pack(rejoin, &packed);
    int rc = fd < 0 ? -1 : file_write_all(fd, packed.data, packed.length);
    buf_wipe(&packed);
    strv_setenv_int(env, REJOIN_VARIABLE, fd);
    if (rc == 0 && rejoin->successor.socket >= 0)
        rc = fcntl(rejoin->successor.socket, F_SETFD, 0);
    return rc;
}

/* Append the strings of the file at PATH, each of which ends with a NUL. */
static int strings_read(const char *path, struct strv *strings)
{
    struct buf text = {0};
    int rc = file_read(path, SIZE_MAX, &text);

    for (size_t at = 0; at < text.length; at += strlen(text.data + at) + 1)
        strv_append(strings, text.data + at);
    buf_release(&text);
    return rc;
}

/* The executable's own path gives the process its usual name.  There is no such
 * path once the file has been removed or replaced. */
int rejoin_exec(const struct rejoin *rejoin)
{
    char *path = realpath(OWN_EXECUTABLE, NULL);
    struct strv argv = {0};
    struct strv env = {0};
    struct error error;
    bool has_read = strings_read("/proc/self/cmdline", &argv) == 0 &&
                    strings_read("/proc/self/environ", &env) == 0 && argv.items;

    strv_unsetenv(&env, REJOIN_VARIABLE);
    if (has_read && (!rejoin->is_restart || rejoin_store(rejoin, &env) == 0))
        execve(path ? path : OWN_EXECUTABLE, argv.items, env.items);
    error_set_errno(&error, "cannot start the launcher again %s",
                    rejoin->is_restart ? "for a restart"
                                       : "after a checkpoint");
    log_error(&error);
    strv_release(&env);
    strv_release(&argv);
    free(path);
    return error.status;
}
