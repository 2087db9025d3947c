#include "io/sink.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/timer.h"
#include "io/writer.h"

enum {
    WINDOW_MIN = 4096,
    WINDOW_MAX = 1 << 20,
    WINDOWS_BUDGET = 4 << 20, /* shared by all ranks' stdout streams */
    STALL_CHECK_SECONDS = 3,
    LOG_BACKLOG_MAX = 65536, /* in queued chunks */
};

/* One output descriptor: stdout or stderr. */
struct outlet {
    struct sink *sink;
    const char *name;
    struct line_merge *merge;
    struct writer *writer;
    bool has_failed;
    bool had_backlog; /* at the previous stall check */
};

struct sink {
    struct outlet outlets[2];
    int outlet_count; /* 1 if stdout and stderr are the same file */
    struct output_tail *tail;
    bool *is_line_open;
    bool has_deadline;
    struct timer *stall_timer;
    const struct sink_ops *ops;
    void *arg;
};

size_t sink_window(int rank_count)
{
    int window = WINDOWS_BUDGET / rank_count;

    if (window < WINDOW_MIN)
        return WINDOW_MIN;
    return window > WINDOW_MAX ? WINDOW_MAX : (size_t)window;
}

static const struct outlet *sink_outlet(const struct sink *sink, bool is_stderr)
{
    return &sink->outlets[is_stderr ? sink->outlet_count - 1 : 0];
}

static struct line_merge *sink_merge_for(const struct sink *sink,
                                         int64_t stream)
{
    return sink_outlet(sink, stream_id_from_number(stream).stream != 0)->merge;
}

static void outlet_fail(struct outlet *outlet, int errnum)
{
    if (!outlet->has_failed)
        outlet->sink->ops->failed(outlet->name, errnum, outlet->sink->arg);
    outlet->has_failed = true;
}

static void written_cb(int64_t stream, size_t credit, int errnum, void *arg)
{
    struct outlet *outlet = arg;
    struct sink *sink = outlet->sink;

    size_t due = line_merge_written(outlet->merge, stream, credit);
    if (due > 0 && stream != STREAM_OF_LAUNCHER)
        sink->ops->credit(stream, due, sink->arg);
    if (errnum)
        outlet_fail(outlet, errnum);
    if (sink_is_idle(sink))
        sink->ops->idle(sink->arg);
}

static void emit_cb(int64_t stream, struct buf *bytes, size_t credit, void *arg)
{
    const struct outlet *outlet = arg;

    output_tail_put(outlet->sink->tail, bytes->data, bytes->length);
    writer_put(outlet->writer, bytes, stream, credit);
}

static void stall_cb(void *arg)
{
    struct sink *sink = arg;

    for (int i = 0; i < sink->outlet_count; i++) {
        struct outlet *outlet = &sink->outlets[i];

        if (!writer_has_progressed(outlet->writer) && outlet->had_backlog)
            writer_give_up(outlet->writer);
        outlet->had_backlog = writer_backlog(outlet->writer) > 0;
    }
    timer_start(sink->stall_timer, STALL_CHECK_SECONDS);
}

void sink_set_deadline(struct sink *sink)
{
    if (!sink->has_deadline)
        timer_start(sink->stall_timer, 0);
    sink->has_deadline = true;
}

void sink_give_up(struct sink *sink)
{
    for (int i = 0; i < sink->outlet_count; i++)
        writer_give_up(sink->outlets[i].writer);
}

/* Two writer threads on one pipe or file would split each other's lines. */
static bool descriptors_are_one_file(const int fds[2])
{
    struct stat out;
    struct stat err;

    return fstat(fds[0], &out) == 0 && fstat(fds[1], &err) == 0 &&
           out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

struct sink *sink_create(struct event_base *loop,
                         const struct sink_config *config,
                         const struct sink_ops *ops, void *arg,
                         struct error *error)
{
    struct sink *sink = xcalloc(1, sizeof(*sink));

    sink->outlet_count = descriptors_are_one_file(config->fds) ? 1 : 2;
    sink->stall_timer = timer_create_oneshot(loop, stall_cb, sink);
    sink->tail = config->tail;
    sink->is_line_open = config->is_line_open;
    sink->ops = ops;
    sink->arg = arg;
    for (int i = 0; i < sink->outlet_count; i++) {
        struct outlet *outlet = &sink->outlets[i];
        const struct line_merge_config merge_config = {
            sink_window(config->rank_count), config->label,
            sink->is_line_open && sink->is_line_open[i]};

        outlet->sink = sink;
        outlet->name = i == 0 ? "stdout" : "stderr";
        outlet->merge = line_merge_create(loop, &merge_config, emit_cb, outlet);
        outlet->writer =
            writer_create(loop, config->fds[i], written_cb, outlet, error);
        if (!outlet->writer) {
            sink_destroy(sink);
            return NULL;
        }
    }
    return sink;
}

void sink_destroy(struct sink *sink)
{
    if (!sink)
        return;
    for (int i = 0; i < sink->outlet_count; i++) {
        const struct outlet *outlet = &sink->outlets[i];

        if (sink->is_line_open && outlet->merge)
            sink->is_line_open[i] = line_merge_is_line_open(outlet->merge);
        writer_destroy(outlet->writer);
        line_merge_destroy(outlet->merge);
    }
    timer_destroy(sink->stall_timer);
    free(sink);
}

void sink_take(struct sink *sink, int64_t stream, struct buf *bytes)
{
    if (bytes->length > 0)
        line_merge_take(sink_merge_for(sink, stream), stream, bytes);
    else
        line_merge_end(sink_merge_for(sink, stream), stream);
}

void sink_put(struct sink *sink, int64_t stream, const char *data,
              size_t length)
{
    struct buf bytes = {0};

    buf_append(&bytes, data, length);
    sink_take(sink, stream, &bytes);
}

void sink_end_all(struct sink *sink)
{
    for (int i = 0; i < sink->outlet_count; i++)
        line_merge_end_all(sink->outlets[i].merge);
}

void sink_log_msg(struct sink *sink, const char *text)
{
    char *line = log_format(text);

    sink_put(sink, STREAM_OF_LAUNCHER, line, strlen(line));
    free(line);
}

void sink_print(struct sink *sink, const char *text)
{
    line_merge_put(sink->outlets[0].merge, STREAM_OF_LAUNCHER, text,
                   strlen(text));
}

int sink_write_rank_log(struct sink *sink, bool to_stderr, const char *text)
{
    const struct outlet *outlet = sink_outlet(sink, to_stderr);

    if (writer_backlog(outlet->writer) > LOG_BACKLOG_MAX)
        return -1;
    line_merge_put(outlet->merge, STREAM_OF_LAUNCHER, text, strlen(text));
    return 0;
}

bool sink_is_idle(const struct sink *sink)
{
    for (int i = 0; i < sink->outlet_count; i++) {
        if (writer_backlog(sink->outlets[i].writer) > 0)
            return false;
    }
    return true;
}
