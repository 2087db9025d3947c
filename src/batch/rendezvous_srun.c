/* A rendezvous through the Slurm front end (slurm_frontend.h).  Slot 0 writes
 * the record to its stdout as one line, and the front end has srun copy that
 * line to every slot's stdin. */

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "batch/rendezvous.h"
#include "batch/slurm_frontend.h"

struct srun_rendezvous {
    struct rendezvous rendezvous;
    struct buf record;
    bool is_complete;
};

static void text_replace_char(struct buf *text, char from, char to)
{
    for (size_t i = 0; i < text->length; i++) {
        if (text->data[i] == from)
            text->data[i] = to;
    }
}

/* Read the record one byte at a time, because the input after it belongs to
 * rank 0.  Return -1 at end of input or if the record is too long, else 0. */
static int srun_rendezvous_read(struct srun_rendezvous *srun, int timeout_ms)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char byte = 0;

    while (!srun->is_complete && poll(&input, 1, timeout_ms) > 0) {
        if (read(STDIN_FILENO, &byte, 1) != 1 ||
            srun->record.length == RENDEZVOUS_NOTE_MAX)
            return -1;
        srun->is_complete = byte == '\n';
        buf_append(&srun->record, &byte, !srun->is_complete);
    }
    return 0;
}

/* All slots share srun's stderr, so a connect error is logged directly, without
 * its leading tag, instead of being sent to slot 0.  A list of proxies is
 * dropped, since each slot stops reading its stdin after the record. */
static int srun_rendezvous_put(struct rendezvous *rendezvous, const char *name,
                               const struct buf *text, struct error *error)
{
    struct srun_rendezvous *srun = (struct srun_rendezvous *)rendezvous;
    const char *space = strchr(buf_text(text), ' ');
    struct buf line = {0};

    if (strcmp(name, RENDEZVOUS_CONNECT_ERROR) == 0) {
        if (space)
            log_msg("%.*s", (int)strcspn(space + 1, "\n"), space + 1);
        return 0;
    }
    if (strcmp(name, RENDEZVOUS_RECORD) != 0)
        return 0;
    buf_printf(&line, FRONTEND_RECORD "%s", buf_text(text));
    text_replace_char(&line, '\n', '\t');
    buf_append(&line, "\n", 1);
    int rc = file_write_all(STDOUT_FILENO, line.data, line.length);
    buf_wipe(&line);
    if (rc < 0)
        return error_set_errno(error, "cannot write to srun");
    /* Slot 0 receives its own record too, and must consume it before rank 0
     * reads stdin.  It admits no slot until this function has returned. */
    srun_rendezvous_read(srun, FRONTEND_TIMEOUT_SECONDS * 1000);
    buf_wipe(&srun->record);
    return 0;
}

static void stdin_redirect_to_null(void)
{
    int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);

    dup2(null_fd, STDIN_FILENO);
    file_close(&null_fd);
}

static int srun_rendezvous_get(struct rendezvous *rendezvous, const char *name,
                               struct buf *text, struct error *error)
{
    struct srun_rendezvous *srun = (struct srun_rendezvous *)rendezvous;

    if (strcmp(name, RENDEZVOUS_RECORD) != 0)
        return 0;
    if (!srun->is_complete) {
        if (srun_rendezvous_read(srun, 0) < 0) {
            error_set(error,
                      "srun's input ended before slot 0's address arrived");
            return error_set_hint(error, "see the other messages");
        }
        if (!srun->is_complete)
            return 0;
        /* Stop reading, or srun would hold back rank 0's input until this slot
         * had read it too. */
        stdin_redirect_to_null();
        text_replace_char(&srun->record, '\t', '\n');
    }
    buf_append(text, srun->record.data, srun->record.length);
    return 0;
}

/* The failure is sent last, when slot 0 and the slots that had joined are done
 * and the front end's signal cannot disturb them. */
static void srun_rendezvous_destroy(struct rendezvous *rendezvous)
{
    if (rendezvous->failed_status)
        dprintf(STDOUT_FILENO, FRONTEND_FAILED "%d\n",
                rendezvous->failed_status);
    buf_wipe(&((struct srun_rendezvous *)rendezvous)->record);
    free(rendezvous);
}

struct rendezvous *rendezvous_srun_create(int slot, int slot_count,
                                          const char *step)
{
    if (slot == 0)
        dprintf(STDOUT_FILENO, FRONTEND_STEP "%s\n", step ? step : "");
    if (slot_count == 1)
        return NULL;
    struct srun_rendezvous *srun = xcalloc(1, sizeof(*srun));
    srun->rendezvous = (struct rendezvous){.put = srun_rendezvous_put,
                                           .get = srun_rendezvous_get,
                                           .destroy = srun_rendezvous_destroy};
    return &srun->rendezvous;
}
