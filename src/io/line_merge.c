#include "io/line_merge.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/timer.h"

/* When a rank's stdio buffer fills, it is flushed in the middle of a line, and
 * the rest may come minutes later.  Such output is a multiple of this size,
 * which distinguishes it from a prompt. */
enum { STDIO_BLOCK = 4096 };

/* Copying fewer bytes than this costs less than one more write. */
enum { UNCOPIED_MIN = 65536 };

static const double prompt_seconds = 0.1;
static const double stall_seconds = 2;

struct merge_input {
    int64_t number;
    struct buf pending;
    size_t owed;   /* credit not yet returned to the source */
    size_t burst;  /* bytes received since a chunk last ended in a newline */
    int unwritten; /* chunks emitted but not yet written */
    bool is_prompting;
    bool is_binary;
    bool has_ended;
    bool is_queued;
    TAILQ_ENTRY(merge_input) queue_entry;
    LIST_ENTRY(merge_input) list_entry;
};

struct line_merge {
    struct line_merge_config config;
    void *index; /* a tsearch() tree of the streams */
    /* Each stream is listed from its first bytes until it has ended and all of
     * its bytes are written. */
    LIST_HEAD(, merge_input) streams;
    TAILQ_HEAD(, merge_input) queue; /* streams with bytes ready to emit */
    /* The stream whose incomplete line was emitted last, or NULL. */
    struct merge_input *partial;
    bool is_exclusive;   /* only the partial stream may emit */
    size_t recent_bytes; /* bytes emitted since the last stall check */
    struct timer *stall_timer;
    struct timer *prompt_timer;
    line_merge_emit_f emit;
    void *arg;
};

static int streams_compare(const void *left, const void *right)
{
    const struct merge_input *a = left;
    const struct merge_input *b = right;

    return (a->number > b->number) - (a->number < b->number);
}

static struct merge_input *line_merge_find(const struct line_merge *merge,
                                           int64_t number)
{
    struct merge_input *const *node =
        tfind(&(struct merge_input){.number = number}, &merge->index,
              streams_compare);

    return node ? *node : NULL;
}

static struct merge_input *line_merge_find_or_add(struct line_merge *merge,
                                                  int64_t number)
{
    struct merge_input *stream = line_merge_find(merge, number);

    if (!stream) {
        stream = xcalloc(1, sizeof(*stream));
        stream->number = number;
        xcheck(tsearch(stream, &merge->index, streams_compare));
        LIST_INSERT_HEAD(&merge->streams, stream, list_entry);
    }
    return stream;
}

static void input_destroy(void *arg)
{
    struct merge_input *stream = arg;

    LIST_REMOVE(stream, list_entry);
    buf_release(&stream->pending);
    free(stream);
}

static void line_merge_drop_if_done(struct line_merge *merge, int64_t number)
{
    struct merge_input *stream = line_merge_find(merge, number);

    if (stream && stream->has_ended && stream->pending.length == 0 &&
        stream->unwritten == 0 && !stream->is_queued &&
        stream != merge->partial) {
        tdelete(stream, &merge->index, streams_compare);
        input_destroy(stream);
    }
}

/* Return a key that is the same for a rank's stdout and stderr, and -1 for the
 * launcher's stream. */
static int64_t input_rank(const struct merge_input *stream)
{
    return stream->number < 0 ? -1 : stream->number / STREAMS_PER_RANK;
}

/* Return how many of STREAM's pending bytes may be emitted. */
static size_t line_merge_ready_length(const struct line_merge *merge,
                                      const struct merge_input *stream)
{
    const char *text = buf_text(&stream->pending);
    const char *newline = memrchr(text, '\n', stream->pending.length);

    if (newline)
        return (size_t)(newline - text) + 1;
    if (stream->has_ended || stream->is_prompting ||
        stream->pending.length >= merge->config.window / 2 ||
        (stream == merge->partial && merge->is_exclusive))
        return stream->pending.length;
    return 0;
}

/* Return true if a newline must be inserted between another stream's incomplete
 * line and STREAM's output.  Unless lines are labelled, none is inserted
 * between the two streams of one rank, or between binary data and another
 * rank's output. */
static bool line_merge_must_break_line(const struct line_merge *merge,
                                       const struct merge_input *stream)
{
    const struct merge_input *last = merge->partial;

    if (!last || last == stream)
        return merge->config.is_line_open;
    return merge->config.label || input_rank(stream) < 0 ||
           (input_rank(last) != input_rank(stream) && !last->is_binary);
}

static void lines_label(struct stream_id id, const char *text, size_t length,
                        bool continues, struct buf *out)
{
    char label[32];
    size_t label_length =
        (size_t)(id.world ? snprintf(label, sizeof(label), "[%d.%d] ", id.world,
                                     id.rank)
                          : snprintf(label, sizeof(label), "[%d] ", id.rank));

    for (const char *end = text + length; text < end; continues = false) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        const char *next = newline ? newline + 1 : end;

        buf_append(out, label, continues ? 0 : label_length);
        buf_append(out, text, (size_t)(next - text));
        text = next;
    }
}

static void line_merge_emit(struct line_merge *merge,
                            struct merge_input *stream, size_t length)
{
    const char *text = stream->pending.data;
    int64_t last = merge->partial ? merge->partial->number : stream->number;
    bool ends_line = text[length - 1] == '\n';
    struct buf bytes = {0};

    if (line_merge_must_break_line(merge, stream))
        buf_append(&bytes, "\n", 1);
    if (merge->config.label && input_rank(stream) >= 0) {
        lines_label(stream_id_from_number(stream->number), text, length,
                    merge->partial == stream, &bytes);
        buf_consume(&stream->pending, length);
    } else {
        buf_move(&stream->pending, length, &bytes);
    }
    merge->config.is_line_open = false;
    merge->partial = ends_line ? NULL : stream;
    merge->is_exclusive = !ends_line && !stream->has_ended;
    merge->recent_bytes += length;
    stream->is_prompting &= stream->pending.length > 0;
    stream->unwritten++;
    line_merge_drop_if_done(merge, last);
    merge->emit(stream->number, &bytes, length, merge->arg);
    buf_release(&bytes);
}

static void line_merge_queue(struct line_merge *merge,
                             struct merge_input *stream)
{
    if (!stream->is_queued && line_merge_ready_length(merge, stream) > 0) {
        stream->is_queued = true;
        TAILQ_INSERT_TAIL(&merge->queue, stream, queue_entry);
    }
}

static struct merge_input *
line_merge_next_stream(const struct line_merge *merge)
{
    if (!merge->is_exclusive)
        return TAILQ_FIRST(&merge->queue);
    return merge->partial->is_queued ? merge->partial : NULL;
}

static void line_merge_run(struct line_merge *merge)
{
    struct merge_input *stream = NULL;

    while ((stream = line_merge_next_stream(merge))) {
        size_t length = line_merge_ready_length(merge, stream);

        TAILQ_REMOVE(&merge->queue, stream, queue_entry);
        stream->is_queued = false;
        int64_t number = stream->number;
        if (length > 0)
            line_merge_emit(merge, stream, length);
        if ((stream = line_merge_find(merge, number)))
            line_merge_queue(merge, stream);
    }
    if (TAILQ_EMPTY(&merge->queue))
        timer_stop(merge->stall_timer);
    else
        timer_ensure(merge->stall_timer, stall_seconds);
}

/* Let the other streams proceed if the one with the incomplete line has
 * stalled.  Its rank may be waiting for another rank, whose output is blocked
 * behind that line. */
static void stall_cb(void *arg)
{
    struct line_merge *merge = arg;

    if (merge->is_exclusive && merge->partial->unwritten == 0 &&
        merge->recent_bytes < merge->config.window / 2)
        merge->is_exclusive = false;
    merge->recent_bytes = 0;
    line_merge_run(merge);
}

/* Emit an incomplete line after which rank 0 has paused, since the rank may be
 * waiting for input. */
static void prompt_cb(void *arg)
{
    struct line_merge *merge = arg;

    for (int number = 0; number < STREAMS_PER_RANK; number++) {
        struct merge_input *stream = line_merge_find(merge, number);

        if (stream && stream->pending.length > 0 &&
            stream->burst % STDIO_BLOCK != 0) {
            stream->is_prompting = true;
            line_merge_queue(merge, stream);
        }
    }
    line_merge_run(merge);
}

/* Return whether to emit the start of a line that STREAM has held back, because
 * BYTES end that line and can follow at once.  That saves copying them. */
static bool line_merge_may_emit_ahead(const struct line_merge *merge,
                                      const struct merge_input *stream,
                                      const struct buf *bytes)
{
    return stream->pending.length > 0 && bytes->length >= UNCOPIED_MIN &&
           !stream->has_ended && !merge->is_exclusive && !merge->config.label &&
           memrchr(bytes->data, '\n', bytes->length);
}

void line_merge_take(struct line_merge *merge, int64_t number,
                     struct buf *bytes)
{
    struct merge_input *stream = line_merge_find_or_add(merge, number);
    size_t length = bytes->length;

    if (length == 0)
        return;
    stream->is_binary = stream->is_binary || memchr(bytes->data, '\0', length);
    stream->burst =
        bytes->data[length - 1] == '\n' ? 0 : stream->burst + length;
    stream->is_prompting = false;
    if (line_merge_may_emit_ahead(merge, stream, bytes))
        line_merge_emit(merge, stream, stream->pending.length);
    buf_move(bytes, length, &stream->pending);
    line_merge_queue(merge, stream);
    line_merge_run(merge);
    if (input_rank(stream) == 0 && stream->pending.length > 0)
        timer_start(merge->prompt_timer, prompt_seconds);
}

void line_merge_put(struct line_merge *merge, int64_t number, const char *data,
                    size_t length)
{
    struct buf bytes = {0};

    buf_append(&bytes, data, length);
    line_merge_take(merge, number, &bytes);
}

void line_merge_end(struct line_merge *merge, int64_t number)
{
    struct merge_input *stream = line_merge_find(merge, number);

    if (!stream)
        return;
    stream->has_ended = true;
    line_merge_queue(merge, stream);
    if (merge->partial == stream && !stream->is_queued)
        merge->is_exclusive = false;
    line_merge_run(merge);
    line_merge_drop_if_done(merge, number);
}

/* Ending one stream may free another, so collect their numbers first. */
void line_merge_end_all(struct line_merge *merge)
{
    const struct merge_input *stream = NULL;
    int64_t *numbers = NULL;
    size_t count = 0;

    LIST_FOREACH (stream, &merge->streams, list_entry)
        count++;
    numbers = xcalloc(count, sizeof(*numbers));
    count = 0;
    LIST_FOREACH (stream, &merge->streams, list_entry) {
        if (stream->number != STREAM_OF_LAUNCHER)
            numbers[count++] = stream->number;
    }
    while (count > 0)
        line_merge_end(merge, numbers[--count]);
    free(numbers);
}

bool line_merge_is_line_open(const struct line_merge *merge)
{
    return merge->partial ? merge->config.label || !merge->partial->is_binary
                          : merge->config.is_line_open;
}

/* Less than half a window of bytes is held back, and less than half a window of
 * credit.  So the source always has some credit while we wait for the rest of a
 * line. */
size_t line_merge_written(struct line_merge *merge, int64_t number,
                          size_t credit)
{
    struct merge_input *stream = line_merge_find_or_add(merge, number);
    size_t owed = stream->owed + credit;
    size_t due =
        owed < merge->config.window / 2 || stream->has_ended ? 0 : owed;

    stream->owed = owed - due;
    stream->unwritten--;
    line_merge_drop_if_done(merge, number);
    return due;
}

struct line_merge *line_merge_create(struct event_base *loop,
                                     const struct line_merge_config *config,
                                     line_merge_emit_f emit, void *arg)
{
    struct line_merge *merge = xcalloc(1, sizeof(*merge));

    merge->config = *config;
    LIST_INIT(&merge->streams);
    TAILQ_INIT(&merge->queue);
    merge->stall_timer = timer_create_oneshot(loop, stall_cb, merge);
    merge->prompt_timer = timer_create_oneshot(loop, prompt_cb, merge);
    merge->emit = emit;
    merge->arg = arg;
    return merge;
}

void line_merge_destroy(struct line_merge *merge)
{
    if (!merge)
        return;
    tdestroy(merge->index, input_destroy);
    timer_destroy(merge->stall_timer);
    timer_destroy(merge->prompt_timer);
    free(merge);
}
