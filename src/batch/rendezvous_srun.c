/* Meeting through the front process.  Slot 0 writes the record to its stdout,
 * as one line, and the front has srun bring that to every slot's stdin. */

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

struct relay {
    struct meeting meeting;
    struct buf record;
    bool is_whole;
};

static void text_swap(struct buf *text, char from, char to)
{
    for (size_t i = 0; i < text->length; i++) {
        if (text->data[i] == from)
            text->data[i] = to;
    }
}

static void text_wipe(struct buf *text)
{
    if (text->data)
        explicit_bzero(text->data, text->length);
    buf_release(text);
}

/* All slots have one stderr, so a complaint need not travel. */
static int relay_put(struct meeting *meeting, enum meeting_note note,
                     const struct buf *text, struct error *error)
{
    const char *complaint = strchr(buf_text(text), ' ');
    struct buf line = {0};

    if (note == MEETING_COMPLAINT) {
        if (complaint)
            log_msg("%.*s", (int)strcspn(complaint + 1, "\n"), complaint + 1);
        return 0;
    }
    buf_printf(&line, FRONT_RECORD "%s", buf_text(text));
    text_swap(&line, '\n', '\t');
    buf_append(&line, "\n", 1);
    int rc = file_write_all(STDOUT_FILENO, line.data, line.length);
    text_wipe(&line);
    return rc < 0 ? error_set_errno(error, "cannot write to srun") : 0;
}

/* A byte at a time, since what follows is rank 0's.  -1 at the end of the
 * input. */
static int relay_read(struct relay *relay, int patience_ms)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char byte = 0;

    while (!relay->is_whole && poll(&input, 1, patience_ms) > 0) {
        if (read(STDIN_FILENO, &byte, 1) != 1 ||
            relay->record.length == MEETING_NOTE_MAX)
            return -1;
        relay->is_whole = byte == '\n';
        buf_append(&relay->record, &byte, !relay->is_whole);
    }
    return 0;
}

static void stdin_give_up(void)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

    dup2(nothing, STDIN_FILENO);
    file_close(&nothing);
}

static int relay_get(struct meeting *meeting, enum meeting_note note,
                     struct buf *text, struct error *error)
{
    struct relay *relay = (struct relay *)meeting;

    if (note != MEETING_RECORD)
        return 0;
    if (!relay->is_whole) {
        if (relay_read(relay, 0) < 0)
            return error_set(error, "srun's input ended before slot 0's "
                                    "address came; see the other messages");
        if (!relay->is_whole)
            return 0;
        /* Or srun would hold back rank 0's input until we had read it too. */
        stdin_give_up();
        text_swap(&relay->record, '\t', '\n');
    }
    buf_append(text, relay->record.data, relay->record.length);
    return 0;
}

/* Slot 0 gets its own record back. */
static void relay_clear(struct meeting *meeting)
{
    struct relay *relay = (struct relay *)meeting;

    relay_read(relay, FRONT_PATIENCE_SECONDS * 1000);
    text_wipe(&relay->record);
}

static void relay_destroy(struct meeting *meeting)
{
    text_wipe(&((struct relay *)meeting)->record);
    free(meeting);
}

struct meeting *meeting_front_create(int slot, int slot_count, const char *step)
{
    if (slot == 0)
        dprintf(STDOUT_FILENO, FRONT_STEP "%s\n", step ? step : "");
    if (slot_count == 1)
        return NULL;
    struct relay *relay = xcalloc(1, sizeof(*relay));
    relay->meeting =
        (struct meeting){relay_put, relay_get, relay_clear, relay_destroy};
    return &relay->meeting;
}
