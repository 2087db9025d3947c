#include "job/output.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>

#include "base/log.h"
#include "base/status.h"
#include "job/protocol.h"
#include "ranks/sink.h"
#include "ranks/tap.h"

enum output_kind {
    OUTPUT_DATA,   /* stream, bytes; none at the end of the stream */
    OUTPUT_CREDIT, /* stream, amount */
};

struct source {
    struct tap *tap;
    bool is_in_line; /* its last byte was not a newline */
};

struct output {
    struct event_base *loop;
    struct mesh *mesh;
    const struct plan *plan;
    struct sink *sink; /* NULL if it is elsewhere */
    struct source *sources;
    int first_stream;
    int stream_count;
    int open_count;
    output_f progressed;
    void *arg;
};

static struct source *output_source(const struct output *output, int stream)
{
    int index = stream - output->first_stream;

    return index >= 0 && index < output->stream_count ? &output->sources[index]
                                                      : NULL;
}

static void output_send(const struct output *output, int stream,
                        const char *data, size_t length)
{
    struct message *message =
        message_create(CHANNEL_OUTPUT, OUTPUT_DATA, LANE_BULK);

    buf_pack_int(&message->body, stream);
    buf_append(&message->body, data, length);
    mesh_send(output->mesh, 0, message);
}

static void tap_cb(int stream, const char *data, size_t length, void *arg)
{
    struct output *output = arg;
    struct source *source = output_source(output, stream);

    /* The end of a stream matters to the sink only within a line. */
    if (output->sink)
        sink_put(output->sink, stream, data, length);
    else if (length > 0 || source->is_in_line)
        output_send(output, stream, data, length);
    if (length > 0)
        source->is_in_line = data[length - 1] != '\n';
    else if (--output->open_count == 0)
        output->progressed(output->arg);
}

static void credit_cb(int stream, size_t bytes, void *arg)
{
    const struct output *output = arg;
    const struct source *source = output_source(output, stream);

    if (source) {
        tap_add_credit(source->tap, bytes);
        return;
    }
    struct message *message =
        message_create(CHANNEL_OUTPUT, OUTPUT_CREDIT, LANE_URGENT);
    buf_pack_int(&message->body, stream);
    buf_pack_int(&message->body, (int)bytes);
    mesh_send(output->mesh, output->plan->ranks[stream / STREAMS_PER_RANK].slot,
              message);
}

static void failed_cb(const char *name, int number, void *arg)
{
    const struct output *output = arg;
    int slot = mesh_slot(output->mesh);
    const char *host = output->plan->slots[slot].inventory->host;
    struct fault fault = {.kind = FAULT_CAUSE};

    if (number == ETIMEDOUT) {
        protocol_send_notice(output->mesh, NOTICE_OUTPUT_DROPPED,
                             "slot %d on %s dropped the rest of its %s, which "
                             "no one was reading",
                             slot, host, name);
        return;
    }
    errno = number;
    /* "| head" is not worth a message, as for any other program. */
    if (number == EPIPE)
        fault.error.status = STATUS_SIGNALLED + SIGPIPE;
    else
        error_set_errno(&fault.error, "slot %d on %s cannot write to %s", slot,
                        host, name);
    protocol_send_fault(output->mesh, &fault);
}

static void idle_cb(void *arg)
{
    const struct output *output = arg;

    output->progressed(output->arg);
}

static int receive_cb(struct message *message, void *arg)
{
    const struct output *output = arg;
    struct reader reader = message_reader(message);
    int stream =
        reader_int(&reader, 0, STREAMS_PER_RANK * output->plan->rank_count - 1);
    const struct source *source = output_source(output, stream);
    size_t length = 0;

    if (message->kind == OUTPUT_DATA && output->sink && !source &&
        !reader.failed) {
        const char *data = reader_rest(&reader, &length);

        sink_put(output->sink, stream, data, length);
        return 0;
    }
    length = (size_t)reader_int(&reader, 1, INT_MAX);
    if (message->kind != OUTPUT_CREDIT || !reader_finished(&reader) ||
        !source || !source->tap)
        return -1;
    tap_add_credit(source->tap, length);
    return 0;
}

struct output *output_create(struct event_base *loop, struct mesh *mesh,
                             const struct briefing *briefing,
                             output_f progressed, void *arg,
                             struct error *error)
{
    static const struct sink_ops ops = {credit_cb, failed_cb, idle_cb};
    const struct plan *plan = briefing->plan;
    const struct plan_slot *slot = &plan->slots[mesh_slot(mesh)];
    struct output *output = xcalloc(1, sizeof(*output));

    *output = (struct output){
        .loop = loop,
        .mesh = mesh,
        .plan = plan,
        .first_stream = STREAMS_PER_RANK * slot->first_rank,
        .stream_count = STREAMS_PER_RANK * slot->rank_count,
        .progressed = progressed,
        .arg = arg,
    };
    output->sources =
        xcalloc((size_t)output->stream_count, sizeof(struct source));
    if (mesh_slot(mesh) == 0 || briefing->settings.local_output) {
        output->sink =
            sink_create(loop, plan->rank_count, briefing->settings.label, &ops,
                        output, error);
        if (!output->sink) {
            output_destroy(output);
            return NULL;
        }
    }
    mesh_subscribe(mesh, CHANNEL_OUTPUT, receive_cb, output);
    return output;
}

void output_destroy(struct output *output)
{
    if (!output)
        return;
    mesh_subscribe(output->mesh, CHANNEL_OUTPUT, NULL, NULL);
    sink_destroy(output->sink);
    for (int i = 0; i < output->stream_count; i++)
        tap_destroy(output->sources[i].tap);
    free(output->sources);
    free(output);
}

int output_open_rank(struct output *output, int rank, int fds[2],
                     struct error *error)
{
    for (int i = 0; i < STREAMS_PER_RANK; i++) {
        int stream = STREAMS_PER_RANK * rank + i;
        struct source *source = output_source(output, stream);

        source->tap = tap_create(output->loop, stream,
                                 sink_window(output->plan->rank_count), tap_cb,
                                 output, &fds[i], error);
        if (!source->tap)
            return -1;
        output->open_count++;
    }
    return 0;
}

void output_finish(struct output *output)
{
    for (int i = 0; i < output->stream_count; i++) {
        if (output->sources[i].tap)
            tap_finish(output->sources[i].tap);
    }
}

void output_cut_off(struct output *output)
{
    for (int i = 0; i < output->stream_count && !output->sink; i++) {
        if (output->sources[i].tap)
            tap_add_credit(output->sources[i].tap, INT_MAX);
    }
}

void output_flush(struct output *output)
{
    if (output->sink)
        sink_end_all(output->sink);
}

void output_hurry(struct output *output)
{
    if (output->sink)
        sink_hurry(output->sink);
}

void output_say(struct output *output, const char *text)
{
    if (output && output->sink)
        sink_say(output->sink, text);
    else
        log_say("%s", text);
}

void output_print(struct output *output, const char *text)
{
    sink_print(output->sink, text);
}

bool output_is_drained(const struct output *output)
{
    return output->open_count == 0;
}

bool output_is_written(const struct output *output)
{
    return !output->sink || sink_is_idle(output->sink);
}
