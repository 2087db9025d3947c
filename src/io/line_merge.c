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

struct stream {
    int64_t number;
    struct buf pending;
    size_t owed;   /* credit */
    size_t burst;  /* bytes put since they last ended in a newline */
    int unwritten; /* pieces emitted */
    bool is_prompting;
    bool is_binary;
    bool has_ended;
    bool is_queued;
    TAILQ_ENTRY(stream) entry;
    LIST_ENTRY(stream) peers;
};

struct merge {
    struct merge_config config;
    void *index; /* a tsearch() tree of the streams */
    LIST_HEAD(,
              stream) streams; /* from their first bytes until they are spent */
    TAILQ_HEAD(, stream) queue;
    struct stream *unfinished; /* whose line the output stands in, or NULL */
    bool is_floor_held;        /* by that stream */
    size_t floor_progress;     /* its bytes since the last review */
    struct timer *floor_review;
    struct timer *prompt;
    merge_emit_f emit;
    void *arg;
};

static int streams_compare(const void *left, const void *right)
{
    const struct stream *a = left;
    const struct stream *b = right;

    return (a->number > b->number) - (a->number < b->number);
}

static struct stream *merge_find(const struct merge *merge, int64_t number)
{
    struct stream *const *node = tfind(&(struct stream){.number = number},
                                       &merge->index, streams_compare);

    return node ? *node : NULL;
}

static struct stream *merge_stream(struct merge *merge, int64_t number)
{
    struct stream *stream = merge_find(merge, number);

    if (!stream) {
        stream = xcalloc(1, sizeof(*stream));
        stream->number = number;
        xcheck(tsearch(stream, &merge->index, streams_compare));
        LIST_INSERT_HEAD(&merge->streams, stream, peers);
    }
    return stream;
}

static void stream_destroy(void *arg)
{
    struct stream *stream = arg;

    LIST_REMOVE(stream, peers);
    buf_release(&stream->pending);
    free(stream);
}

static void merge_drop_if_spent(struct merge *merge, int64_t number)
{
    struct stream *stream = merge_find(merge, number);

    if (stream && stream->has_ended && stream->pending.length == 0 &&
        stream->unwritten == 0 && !stream->is_queued &&
        stream != merge->unfinished) {
        tdelete(stream, &merge->index, streams_compare);
        stream_destroy(stream);
    }
}

/* The same for a rank's two, and -1 for the launcher's. */
static int64_t stream_rank(const struct stream *stream)
{
    return stream->number < 0 ? -1 : stream->number / STREAMS_PER_RANK;
}

/* How much of STREAM may go out now. */
static size_t merge_ready_length(const struct merge *merge,
                                 const struct stream *stream)
{
    const char *text = buf_text(&stream->pending);
    const char *newline = memrchr(text, '\n', stream->pending.length);

    if (newline)
        return (size_t)(newline - text) + 1;
    if (stream->has_ended || stream->is_prompting ||
        stream->pending.length >= merge->config.window / 2 ||
        (stream == merge->unfinished && merge->is_floor_held))
        return stream->pending.length;
    return 0;
}

/* Should STREAM start on a new line, though the last one was not ended?  We
 * add nothing to one rank's own bytes, or to binary data. */
static bool merge_must_break_line(const struct merge *merge,
                                  const struct stream *stream)
{
    const struct stream *last = merge->unfinished;

    if (!last || last == stream)
        return false;
    return merge->config.label || stream_rank(stream) < 0 ||
           (stream_rank(last) != stream_rank(stream) && !last->is_binary);
}

static void lines_label(struct voice voice, const char *text, size_t length,
                        bool continues, struct buf *out)
{
    char label[32];
    size_t label_length =
        (size_t)(voice.world
                     ? snprintf(label, sizeof(label), "[%d.%d] ", voice.world,
                                voice.rank)
                     : snprintf(label, sizeof(label), "[%d] ", voice.rank));

    for (const char *end = text + length; text < end; continues = false) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        const char *next = newline ? newline + 1 : end;

        buf_append(out, label, continues ? 0 : label_length);
        buf_append(out, text, (size_t)(next - text));
        text = next;
    }
}

static void merge_emit(struct merge *merge, struct stream *stream,
                       size_t length)
{
    const char *text = stream->pending.data;
    int64_t last =
        merge->unfinished ? merge->unfinished->number : stream->number;
    bool ends_line = text[length - 1] == '\n';
    struct buf bytes = {0};

    if (merge_must_break_line(merge, stream))
        buf_append(&bytes, "\n", 1);
    if (merge->config.label && stream_rank(stream) >= 0) {
        lines_label(voice_of(stream->number), text, length,
                    merge->unfinished == stream, &bytes);
        buf_consume(&stream->pending, length);
    } else {
        buf_move(&stream->pending, length, &bytes);
    }
    merge->unfinished = ends_line ? NULL : stream;
    merge->is_floor_held = !ends_line && !stream->has_ended;
    merge->floor_progress += length;
    stream->is_prompting &= stream->pending.length > 0;
    stream->unwritten++;
    merge_drop_if_spent(merge, last);
    merge->emit(stream->number, &bytes, length, merge->arg);
    buf_release(&bytes);
}

static void merge_queue(struct merge *merge, struct stream *stream)
{
    if (!stream->is_queued && merge_ready_length(merge, stream) > 0) {
        stream->is_queued = true;
        TAILQ_INSERT_TAIL(&merge->queue, stream, entry);
    }
}

static struct stream *merge_next_speaker(const struct merge *merge)
{
    if (!merge->is_floor_held)
        return TAILQ_FIRST(&merge->queue);
    return merge->unfinished->is_queued ? merge->unfinished : NULL;
}

static void merge_run(struct merge *merge)
{
    struct stream *stream = NULL;

    while ((stream = merge_next_speaker(merge))) {
        size_t length = merge_ready_length(merge, stream);

        TAILQ_REMOVE(&merge->queue, stream, entry);
        stream->is_queued = false;
        int64_t number = stream->number;
        if (length > 0)
            merge_emit(merge, stream, length);
        if ((stream = merge_find(merge, number)))
            merge_queue(merge, stream);
    }
    if (TAILQ_EMPTY(&merge->queue))
        timer_stop(merge->floor_review);
    else
        timer_ensure(merge->floor_review, floor_seconds);
}

/* The holder may be waiting for a rank that is blocked behind it. */
static void floor_review_cb(void *arg)
{
    struct merge *merge = arg;

    if (merge->is_floor_held && merge->unfinished->unwritten == 0 &&
        merge->floor_progress < merge->config.window / 2)
        merge->is_floor_held = false;
    merge->floor_progress = 0;
    merge_run(merge);
}

static void prompt_cb(void *arg)
{
    struct merge *merge = arg;

    for (int number = 0; number < STREAMS_PER_RANK; number++) {
        struct stream *stream = merge_find(merge, number);

        if (stream && stream->pending.length > 0 &&
            stream->burst % STDIO_BLOCK != 0) {
            stream->is_prompting = true;
            merge_queue(merge, stream);
        }
    }
    merge_run(merge);
}

void merge_put(struct merge *merge, int64_t number, const char *data,
               size_t length)
{
    struct stream *stream = merge_stream(merge, number);

    if (length == 0)
        return;
    stream->is_binary = stream->is_binary || memchr(data, '\0', length);
    stream->burst = data[length - 1] == '\n' ? 0 : stream->burst + length;
    stream->is_prompting = false;
    buf_append(&stream->pending, data, length);
    merge_queue(merge, stream);
    merge_run(merge);
    if (stream_rank(stream) == 0 && stream->pending.length > 0)
        timer_start(merge->prompt, prompt_seconds);
}

void merge_end(struct merge *merge, int64_t number)
{
    struct stream *stream = merge_find(merge, number);

    if (!stream)
        return;
    stream->has_ended = true;
    merge_queue(merge, stream);
    if (merge->unfinished == stream && !stream->is_queued)
        merge->is_floor_held = false;
    merge_run(merge);
    merge_drop_if_spent(merge, number);
}

/* Ending one stream may drop another, so their numbers are noted first. */
void merge_end_all(struct merge *merge)
{
    const struct stream *stream = NULL;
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
        merge_end(merge, numbers[--count]);
    free(numbers);
}

/* We keep back less than half a window of bytes, and as much of credit; the
 * source is therefore never left without while we wait for more from it. */
size_t merge_written(struct merge *merge, int64_t number, size_t credit)
{
    struct stream *stream = merge_stream(merge, number);
    size_t owed = stream->owed + credit;
    size_t due =
        owed < merge->config.window / 2 || stream->has_ended ? 0 : owed;

    stream->owed = owed - due;
    stream->unwritten--;
    merge_drop_if_spent(merge, number);
    return due;
}

struct merge *merge_create(struct event_base *loop,
                           const struct merge_config *config, merge_emit_f emit,
                           void *arg)
{
    struct merge *merge = xcalloc(1, sizeof(*merge));

    merge->config = *config;
    LIST_INIT(&merge->streams);
    TAILQ_INIT(&merge->queue);
    merge->floor_review = timer_create_oneshot(loop, floor_review_cb, merge);
    merge->prompt = timer_create_oneshot(loop, prompt_cb, merge);
    merge->emit = emit;
    merge->arg = arg;
    return merge;
}

void merge_destroy(struct merge *merge)
{
    if (!merge)
        return;
    tdestroy(merge->index, stream_destroy);
    timer_destroy(merge->floor_review);
    timer_destroy(merge->prompt);
    free(merge);
}
