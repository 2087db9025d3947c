/* A rendezvous in an anonymous memory file, for the slots that --slots forks.
 * Each note has a fixed offset in the file.  Nothing is left behind, however
 * the slots end. */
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

static int memory_put(struct rendezvous *rendezvous, enum rendezvous_note note,
                      const struct buf *text, struct error *error)
{
    const struct memfd_rendezvous *memory =
        (struct memfd_rendezvous *)rendezvous;

    if (pwrite(memory->fd, buf_text(text), text->length + 1,
               (off_t)note * RENDEZVOUS_NOTE_MAX) < 0)
        return error_set_errno(
            error, "cannot write the rendezvous record for --slots");
    return 0;
}

static int memory_get(struct rendezvous *rendezvous, enum rendezvous_note note,
                      struct buf *text, struct error *error)
{
    const struct memfd_rendezvous *memory =
        (struct memfd_rendezvous *)rendezvous;
    char bytes[RENDEZVOUS_NOTE_MAX];
    ssize_t got = pread(memory->fd, bytes, sizeof(bytes),
                        (off_t)note * RENDEZVOUS_NOTE_MAX);

    if (got < 0)
        return error_set_errno(error,
                               "cannot read the rendezvous record for --slots");
    buf_append(text, bytes, strnlen(bytes, (size_t)got));
    return 0;
}

static void memory_clear(struct rendezvous *rendezvous)
{
    file_close(&((struct memfd_rendezvous *)rendezvous)->fd);
}

static void memory_destroy(struct rendezvous *rendezvous)
{
    memory_clear(rendezvous);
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
    memory->rendezvous = (struct rendezvous){memory_put, memory_get,
                                             memory_clear, memory_destroy};
    memory->fd = fd;
    return &memory->rendezvous;
}
