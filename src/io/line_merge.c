#include "io/line_merge.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/timer.h"

/* A stdio buffer that has filled up ends anywhere in a line, and the rest may
 * be minutes away.  Its size gives it away; a prompt's is any other. */
enum { STDIO_BLOCK = 4096 };

static const double prompt_seconds = 0.1;
static const double floor_seconds = 2;

struct line_merge_input {
    int64_t number;
    struct buf pending;
    size_t owed;   /* credit */
    size_t burst;  /* bytes put since they last ended in a newline */
    int unwritten; /* pieces emitted */
    bool is_prompting;
    bool is_binary;
    bool has_ended;
    bool is_queued;
    TAILQ_ENTRY(line_merge_input) entry;
    LIST_ENTRY(line_merge_input) peers;
};

struct line_merge {
    struct line_merge_config config;
    void *index; /* a tsearch() tree of the streams */
    LIST_HEAD(, line_merge_input)
        streams; /* from their first bytes until they are spent */
    TAILQ_HEAD(, line_merge_input) queue;
    struct line_merge_input
        *unfinished;       /* whose line the output stands in, or NULL */
    bool is_line_open;     /* by that stream */
    size_t floor_progress; /* its bytes since the last review */
    struct timer *floor_review;
    struct timer *prompt;
    line_merge_emit_f emit;
    void *arg;
};

static int streams_compare(const void *left, const void *right)
{
    const struct line_merge_input *a = left;
    const struct line_merge_input *b = right;

    return (a->number > b->number) - (a->number < b->number);
}

static struct line_merge_input *line_merge_find(const struct line_merge *merge,
                                                int64_t number)
{
    struct line_merge_input *const *node =
        tfind(&(struct line_merge_input){.number = number}, &merge->index,
              streams_compare);

    return node ? *node : NULL;
}

static struct line_merge_input *line_merge_stream(struct line_merge *merge,
                                                  int64_t number)
{
    struct line_merge_input *stream = line_merge_find(merge, number);

    if (!stream) {
        stream = xcalloc(1, sizeof(*stream));
        stream->number = number;
        xcheck(tsearch(stream, &merge->index, streams_compare));
        LIST_INSERT_HEAD(&merge->streams, stream, peers);
    }
    return stream;
}

static void input_destroy(void *arg)
{
    struct line_merge_input *stream = arg;

    LIST_REMOVE(stream, peers);
    buf_release(&stream->pending);
    free(stream);
}

static void line_merge_drop_if_spent(struct line_merge *merge, int64_t number)
{
    struct line_merge_input *stream = line_merge_find(merge, number);

    if (stream && stream->has_ended && stream->pending.length == 0 &&
        stream->unwritten == 0 && !stream->is_queued &&
        stream != merge->unfinished) {
        tdelete(stream, &merge->index, streams_compare);
        input_destroy(stream);
    }
}

/* The same for a rank's two, and -1 for the launcher's. */
static int64_t input_rank(const struct line_merge_input *stream)
{
    return stream->number < 0 ? -1 : stream->number / STREAMS_PER_RANK;
}

/* How much of STREAM may go out now. */
static size_t line_merge_ready_length(const struct line_merge *merge,
                                      const struct line_merge_input *stream)
{
    const char *text = buf_text(&stream->pending);
    const char *newline = memrchr(text, '\n', stream->pending.length);

    if (newline)
        return (size_t)(newline - text) + 1;
    if (stream->has_ended || stream->is_prompting ||
        stream->pending.length >= merge->config.window / 2 ||
        (stream == merge->unfinished && merge->is_line_open))
        return stream->pending.length;
    return 0;
}

/* Should STREAM start on a new line, though the last one was not ended?  We
 * add nothing to one rank's own bytes, or to binary data. */
static bool line_merge_must_break_line(const struct line_merge *merge,
                                       const struct line_merge_input *stream)
{
    const struct line_merge_input *last = merge->unfinished;

    if (!last || last == stream)
        return false;
    return merge->config.label || input_rank(stream) < 0 ||
           (input_rank(last) != input_rank(stream) && !last->is_binary);
}

static void lines_label(struct stream_id stream_id, const char *text,
                        size_t length, bool continues, struct buf *out)
{
    char label[32];
    size_t label_length =
        (size_t)(stream_id.world
                     ? snprintf(label, sizeof(label), "[%d.%d] ",
                                stream_id.world, stream_id.rank)
                     : snprintf(label, sizeof(label), "[%d] ", stream_id.rank));

    for (const char *end = text + length; text < end; continues = false) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        const char *next = newline ? newline + 1 : end;

        buf_append(out, label, continues ? 0 : label_length);
        buf_append(out, text, (size_t)(next - text));
        text = next;
    }
}

static void line_merge_emit(struct line_merge *merge,
                            struct line_merge_input *stream, size_t length)
{
    const char *text = stream->pending.data;
    int64_t last =
        merge->unfinished ? merge->unfinished->number : stream->number;
    bool ends_line = text[length - 1] == '\n';
    struct buf bytes = {0};

    if (line_merge_must_break_line(merge, stream))
        buf_append(&bytes, "\n", 1);
    if (merge->config.label && input_rank(stream) >= 0) {
        lines_label(stream_id_from_number(stream->number), text, length,
                    merge->unfinished == stream, &bytes);
        buf_consume(&stream->pending, length);
    } else {
        buf_move(&stream->pending, length, &bytes);
    }
    merge->unfinished = ends_line ? NULL : stream;
    merge->is_line_open = !ends_line && !stream->has_ended;
    merge->floor_progress += length;
    stream->is_prompting &= stream->pending.length > 0;
    stream->unwritten++;
    line_merge_drop_if_spent(merge, last);
    merge->emit(stream->number, &bytes, length, merge->arg);
    buf_release(&bytes);
}

static void line_merge_queue(struct line_merge *merge,
                             struct line_merge_input *stream)
{
    if (!stream->is_queued && line_merge_ready_length(merge, stream) > 0) {
        stream->is_queued = true;
        TAILQ_INSERT_TAIL(&merge->queue, stream, entry);
    }
}

static struct line_merge_input *
line_merge_next_speaker(const struct line_merge *merge)
{
    if (!merge->is_line_open)
        return TAILQ_FIRST(&merge->queue);
    return merge->unfinished->is_queued ? merge->unfinished : NULL;
}

static void line_merge_run(struct line_merge *merge)
{
    struct line_merge_input *stream = NULL;

    while ((stream = line_merge_next_speaker(merge))) {
        size_t length = line_merge_ready_length(merge, stream);

        TAILQ_REMOVE(&merge->queue, stream, entry);
        stream->is_queued = false;
        int64_t number = stream->number;
        if (length > 0)
            line_merge_emit(merge, stream, length);
        if ((stream = line_merge_find(merge, number)))
            line_merge_queue(merge, stream);
    }
    if (TAILQ_EMPTY(&merge->queue))
        timer_stop(merge->floor_review);
    else
        timer_ensure(merge->floor_review, floor_seconds);
}

/* The holder may be waiting for a rank that is blocked behind it. */
static void floor_review_cb(void *arg)
{
    struct line_merge *merge = arg;

    if (merge->is_line_open && merge->unfinished->unwritten == 0 &&
        merge->floor_progress < merge->config.window / 2)
        merge->is_line_open = false;
    merge->floor_progress = 0;
    line_merge_run(merge);
}

static void prompt_cb(void *arg)
{
    struct line_merge *merge = arg;

    for (int number = 0; number < STREAMS_PER_RANK; number++) {
        struct line_merge_input *stream = line_merge_find(merge, number);

        if (stream && stream->pending.length > 0 &&
            stream->burst % STDIO_BLOCK != 0) {
            stream->is_prompting = true;
            line_merge_queue(merge, stream);
        }
    }
    line_merge_run(merge);
}

void line_merge_put(struct line_merge *merge, int64_t number, const char *data,
                    size_t length)
{
    struct line_merge_input *stream = line_merge_stream(merge, number);

    if (length == 0)
        return;
    stream->is_binary = stream->is_binary || memchr(data, '\0', length);
    stream->burst = data[length - 1] == '\n' ? 0 : stream->burst + length;
    stream->is_prompting = false;
    buf_append(&stream->pending, data, length);
    line_merge_queue(merge, stream);
    line_merge_run(merge);
    if (input_rank(stream) == 0 && stream->pending.length > 0)
        timer_start(merge->prompt, prompt_seconds);
}

void line_merge_end(struct line_merge *merge, int64_t number)
{
    struct line_merge_input *stream = line_merge_find(merge, number);

    if (!stream)
        return;
    stream->has_ended = true;
    line_merge_queue(merge, stream);
    if (merge->unfinished == stream && !stream->is_queued)
        merge->is_line_open = false;
    line_merge_run(merge);
    line_merge_drop_if_spent(merge, number);
}

/* Ending one stream may drop another, so their numbers are noted first. */
void line_merge_end_all(struct line_merge *merge)
{
    const struct line_merge_input *stream = NULL;
    int64_t *numbers = NULL;
    size_t count = 0;

    LIST_FOREACH (stream, &merge->streams, peers)
        count++;
    numbers = xcalloc(count, sizeof(*numbers));
    count = 0;
    LIST_FOREACH (stream, &merge->streams, peers) {
        if (stream->number != STREAM_OF_LAUNCHER)
            numbers[count++] = stream->number;
    }
    while (count > 0)
        line_merge_end(merge, numbers[--count]);
    free(numbers);
}

/* We keep back less than half a window of bytes, and as much of credit; the
 * source is therefore never left without while we wait for more from it. */
size_t line_merge_written(struct line_merge *merge, int64_t number,
                          size_t credit)
{
    struct line_merge_input *stream = line_merge_stream(merge, number);
    size_t owed = stream->owed + credit;
    size_t due =
        owed < merge->config.window / 2 || stream->has_ended ? 0 : owed;

    stream->owed = owed - due;
    stream->unwritten--;
    line_merge_drop_if_spent(merge, number);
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
    merge->floor_review = timer_create_oneshot(loop, floor_review_cb, merge);
    merge->prompt = timer_create_oneshot(loop, prompt_cb, merge);
    merge->emit = emit;
    merge->arg = arg;
    return merge;
}

void line_merge_destroy(struct line_merge *merge)
{
    if (!merge)
        return;
    tdestroy(merge->index, input_destroy);
    timer_destroy(merge->floor_review);
    timer_destroy(merge->prompt);
    free(merge);
}
