/* A rendezvous through the Slurm front end (slurm_frontend.h).  Slot 0 writes
 * each note to its stdout as one line, and the front end has srun copy that
 * line to every slot's stdin.  The record comes first, and then any list of
 * proxies.
 */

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

enum note { NOTE_RECORD, NOTE_PROXIES, NOTE_COUNT };

struct srun_rendezvous {
    struct rendezvous rendezvous;
    char *frontend_tag; /* or NULL */
    struct buf notes[NOTE_COUNT];
    int read_count; /* of whole notes */
    int note_count; /* that this job has */
};

/* Return the note NAME, or NOTE_COUNT if srun does not carry it. */
static int note_find(const char *name)
{
    if (strcmp(name, RENDEZVOUS_RECORD) == 0)
        return NOTE_RECORD;
    return strcmp(name, RENDEZVOUS_PROXIES) == 0 ? NOTE_PROXIES : NOTE_COUNT;
}

static void text_replace_char(struct buf *text, char from, char to)
{
    for (size_t i = 0; i < text->length; i++) {
        if (text->data[i] == from)
            text->data[i] = to;
    }
}

/* Read up to the end of NOTE one byte at a time, because the input after the
 * notes belongs to rank 0.  Return -1 at end of input or if a note is too long,
 * else 0. */
static int srun_rendezvous_read(struct srun_rendezvous *srun, int note,
                                int timeout_ms)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char byte = 0;

    while (srun->read_count <= note && poll(&input, 1, timeout_ms) > 0) {
        struct buf *text = &srun->notes[srun->read_count];

        if (read(STDIN_FILENO, &byte, 1) != 1 ||
            text->length == RENDEZVOUS_NOTE_MAX)
            return -1;
        buf_append(text, byte == '\t' ? "\n" : &byte, byte != '\n');
        srun->read_count += byte == '\n';
    }
    return 0;
}

/* All slots share srun's stderr, so a connect error is logged directly, without
 * its leading tag, instead of being sent to slot 0. */
static int srun_rendezvous_put(struct rendezvous *rendezvous, const char *name,
                               const struct buf *text, struct error *error)
{
    struct srun_rendezvous *srun = (struct srun_rendezvous *)rendezvous;
    const char *space = strchr(buf_text(text), ' ');
    int note = note_find(name);
    struct buf line = {0};

    if (strcmp(name, RENDEZVOUS_CONNECT_ERROR) == 0 && space)
        log_msg("%.*s", (int)strcspn(space + 1, "\n"), space + 1);
    if (note >= srun->note_count)
        return 0;
    buf_printf(&line, FRONTEND_NOTE "%s", buf_text(text));
    text_replace_char(&line, '\n', '\t');
    buf_append(&line, "\n", 1);
    int rc = file_write_all(STDOUT_FILENO, line.data, line.length);
    buf_wipe(&line);
    if (rc < 0)
        return error_set_errno(error, "cannot write to srun");
    /* Slot 0 receives its own note too, and must consume it before rank 0 reads
     * stdin.  The slots' joining cannot end until this function has returned.
     */
    srun_rendezvous_read(srun, note, FRONTEND_TIMEOUT_SECONDS * 1000);
    buf_wipe(&srun->notes[note]);
    return 0;
}

/* A slot other than 0 must stop reading, or srun would hold back rank 0's input
 * until this slot had read it too. */
static void srun_rendezvous_disconnect(struct rendezvous *rendezvous)
{
    int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);

    dup2(null_fd, STDIN_FILENO);
    file_close(&null_fd);
}

static int srun_rendezvous_get(struct rendezvous *rendezvous, const char *name,
                               struct buf *text, struct error *error)
{
    struct srun_rendezvous *srun = (struct srun_rendezvous *)rendezvous;
    int note = note_find(name);

    if (note >= srun->note_count)
        return 0;
    if (srun->read_count <= note) {
        if (srun_rendezvous_read(srun, note, 0) < 0) {
            error_set(error,
                      "srun's input ended before slot 0's address arrived");
            return error_set_hint(error, "see the other messages");
        }
        if (srun->read_count == srun->note_count)
            srun_rendezvous_disconnect(rendezvous);
    }
    if (srun->read_count > note)
        buf_append(text, srun->notes[note].data, srun->notes[note].length);
    return 0;
}

/* The failure is sent last, when slot 0 and the slots that had joined are done
 * and the front end's signal cannot disturb them. */
static void srun_rendezvous_destroy(struct rendezvous *rendezvous)
{
    struct srun_rendezvous *srun = (struct srun_rendezvous *)rendezvous;

    if (rendezvous->failed_status && srun->frontend_tag)
        dprintf(STDOUT_FILENO, "%s" FRONTEND_FAILED "%d\n", srun->frontend_tag,
                rendezvous->failed_status);
    for (int note = 0; note < NOTE_COUNT; note++)
        buf_wipe(&srun->notes[note]);
    free(srun->frontend_tag);
    free(srun);
}

struct rendezvous *rendezvous_srun_create(int slot, int slot_count,
                                          const char *step,
                                          const char *frontend_tag)
{
    bool has_proxies = frontend_tag && slot_count > SLOTS_WITHOUT_PROXIES_MAX;

    if (slot == 0 && has_proxies)
        dprintf(STDOUT_FILENO, "%s" FRONTEND_HAS_PROXIES "\n", frontend_tag);
    if (slot == 0)
        dprintf(STDOUT_FILENO, FRONTEND_STEP "%s\n", step ? step : "");
    if (slot_count == 1)
        return NULL;
    struct srun_rendezvous *srun = xcalloc(1, sizeof(*srun));
    srun->rendezvous = (struct rendezvous){.put = srun_rendezvous_put,
                                           .get = srun_rendezvous_get,
                                           .destroy = srun_rendezvous_destroy,
                                           .uses_stdio = true};
    if (slot != 0)
        srun->rendezvous.disconnect = srun_rendezvous_disconnect;
    srun->frontend_tag = frontend_tag ? xstrdup(frontend_tag) : NULL;
    srun->note_count = has_proxies ? 2 : 1;
    return &srun->rendezvous;
}
