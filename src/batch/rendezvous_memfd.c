/* A rendezvous in an anonymous memory file, for the slots that --slots forks.
 * Each kind of note has a fixed offset in the file.
 * Nothing is left behind, however the slots end. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "batch/rendezvous.h"

struct memfd_rendezvous {
    struct rendezvous rendezvous;
    int fd;
};

static off_t note_offset(const char *name)
{
    if (strcmp(name, RENDEZVOUS_RECORD) == 0)
        return 0;
    return (off_t)RENDEZVOUS_NOTE_MAX *
           (strcmp(name, RENDEZVOUS_PROXIES) == 0 ? 2 : 1);
}

static int memory_put(struct rendezvous *rendezvous, const char *name,
                      const struct buf *text, struct error *error)
{
    const struct memfd_rendezvous *memory =
        (struct memfd_rendezvous *)rendezvous;

    if (pwrite(memory->fd, buf_text(text), text->length + 1,
               note_offset(name)) < 0)
        return error_set_errno(
            error, "cannot write the rendezvous record for --slots");
    return 0;
}

static int memory_get(struct rendezvous *rendezvous, const char *name,
                      struct buf *text, struct error *error)
{
    const struct memfd_rendezvous *memory =
        (struct memfd_rendezvous *)rendezvous;
    char bytes[RENDEZVOUS_NOTE_MAX];
    ssize_t got = pread(memory->fd, bytes, sizeof(bytes), note_offset(name));

    if (got < 0)
        return error_set_errno(error,
                               "cannot read the rendezvous record for --slots");
    buf_append(text, bytes, strnlen(bytes, (size_t)got));
    return 0;
}

static void memory_disconnect(struct rendezvous *rendezvous)
{
    file_close(&((struct memfd_rendezvous *)rendezvous)->fd);
}

static void memory_destroy(struct rendezvous *rendezvous)
{
    memory_disconnect(rendezvous);
    free(rendezvous);
}

struct rendezvous *rendezvous_memfd_create(struct error *error)
{
    int fd = memfd_create(PACKAGE_NAME, MFD_CLOEXEC);

    if (fd < 0) {
        error_set_errno(error, "cannot create the rendezvous for --slots");
        return NULL;
    }
    struct memfd_rendezvous *memory = xcalloc(1, sizeof(*memory));
    memory->rendezvous = (struct rendezvous){.put = memory_put,
                                             .get = memory_get,
                                             .destroy = memory_destroy,
                                             .disconnect = memory_disconnect};
    memory->fd = fd;
    return &memory->rendezvous;
}
