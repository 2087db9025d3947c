#include "job/agent/output.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/log.h"
#include "io/input_pipe.h"
#include "io/rank_pipe.h"
#include "io/sink.h"
#include "job/proto/protocol.h"

/* The id follows the bytes, so that both ends can pass on their buffer. */
enum output_kind {
    OUTPUT_DATA,   /* bytes, stream id; no bytes at the end of the stream */
    OUTPUT_CREDIT, /* stream id, number of bytes */
};

/* An open pipe from a rank's stdout or stderr. */
struct source {
    struct output *output;
    int step;
    int64_t stream;
    struct rank_pipe *rank_pipe;
    bool must_send_end; /* the sink must be sent the end of the stream */
    LIST_ENTRY(source) entry;
};

/* The pipe to the rank that reads a step's standard input. */
struct input {
    struct mesh *mesh;
    int step;
    struct input_pipe *pipe;
    LIST_ENTRY(input) entry;
};

struct output {
    struct output_config config;
    struct sink *sink; /* NULL if the output is written in another slot */
    LIST_HEAD(, source) sources;
    LIST_HEAD(, input) inputs;
    bool lacks_terminals; /* the user has been told so */
};

static void source_destroy(struct source *source)
{
    LIST_REMOVE(source, entry);
    rank_pipe_destroy(source->rank_pipe);
    free(source);
}

static void output_each_source(const struct output *output, int step,
                               void (*visit)(struct source *source))
{
    for (struct source *next = LIST_FIRST(&output->sources); next;) {
        struct source *source = next;

        next = LIST_NEXT(source, entry);
        if (step == 0 || source->step == step)
            visit(source);
    }
}

static void source_send(const struct source *source, struct buf *chunk)
{
    struct message *message = NULL;

    if (source->step != 0) {
        message = protocol_pack_stream(
            JOB_OUTPUT, &(struct stream_msg){source->step, source->stream,
                                             buf_text(chunk), chunk->length});
    } else {
        message = message_create(CHANNEL_OUTPUT, OUTPUT_DATA, LANE_BULK);
        message->body = *chunk;
        *chunk = (struct buf){0};
        stream_id_pack(source->stream, &message->body);
    }
    mesh_send(source->output->config.mesh, 0, message);
}

static void rank_pipe_cb(struct buf *chunk, void *arg)
{
    struct source *source = arg;
    const struct output *output = source->output;
    int step = source->step;
    bool has_ended = chunk->length == 0;

    /* The sink needs the end of a stream only if a line is unfinished, or if
     * the stream is a spawned world's, since those come and go. */
    if (!has_ended)
        source->must_send_end = chunk->data[chunk->length - 1] != '\n' ||
                                stream_id_from_number(source->stream).world > 0;
    if (output->sink && step == 0)
        sink_take(output->sink, source->stream, chunk);
    else if (!has_ended || source->must_send_end)
        source_send(source, chunk);
    if (!has_ended)
        return;
    source_destroy(source);
    if (output_is_drained(output, step))
        output->config.progressed(output->config.arg);
}

/* Credit for a stream that has ended is ignored. */
static void output_add_credit(const struct output *output, int step,
                              int64_t stream, size_t bytes)
{
    const struct source *source = LIST_FIRST(&output->sources);

    while (source && (source->step != step || source->stream != stream))
        source = LIST_NEXT(source, entry);
    if (source)
        rank_pipe_add_credit(source->rank_pipe, bytes);
}

static void credit_cb(int64_t stream, size_t bytes, void *arg)
{
    const struct output *output = arg;

    if (stream_id_from_number(stream).slot == mesh_slot(output->config.mesh)) {
        output_add_credit(output, 0, stream, bytes);
        return;
    }
    struct message *message =
        message_create(CHANNEL_OUTPUT, OUTPUT_CREDIT, LANE_URGENT);
    stream_id_pack(stream, &message->body);
    buf_pack_int(&message->body, (int)bytes);
    mesh_send(output->config.mesh, stream_id_from_number(stream).slot, message);
}

static void failed_cb(const char *name, int number, void *arg)
{
    const struct output *output = arg;
    struct mesh *mesh = output->config.mesh;
    int slot = mesh_slot(mesh);
    const char *host =
        inventory_runs_get(&output->config.job->runs, slot)->host;
    struct fault fault = {.kind = FAULT_LAUNCHER};

    if (number == ETIMEDOUT) {
        mesh_send(mesh, 0,
                  protocol_pack_notice(
                      NOTICE_OUTPUT_DROPPED,
                      "slot %d on %s dropped the rest of its %s, which "
                      "no one was reading",
                      slot, host, name));
        return;
    }
    errno = number;
    /* Like any other program, print nothing for a closed pipe ("| head"). */
    if (number == EPIPE)
        fault.error.status = STATUS_SIGNALLED + SIGPIPE;
    else
        error_set_errno(&fault.error, "slot %d on %s cannot write to %s", slot,
                        host, name);
    mesh_send(mesh, 0, protocol_pack_fault(&fault));
}

static void idle_cb(void *arg)
{
    const struct output *output = arg;

    output->config.progressed(output->config.arg);
}

/* This takes the body of MESSAGE, which has reached its only receiver. */
static int output_on_data(const struct output *output, struct message *message)
{
    struct buf *body = &message->body;

    if (!output->sink || body->length < STREAM_ID_SIZE ||
        message->to != mesh_slot(output->config.mesh))
        return -1;
    size_t length = body->length - STREAM_ID_SIZE;
    struct reader reader = reader_of(body->data + length, STREAM_ID_SIZE);
    int64_t stream =
        stream_id_unpack(&reader, mesh_slot_count(output->config.mesh));

    if (!reader_finished(&reader))
        return -1;
    body->length = length;
    body->data[length] = '\0';
    sink_take(output->sink, stream, body);
    return 0;
}

static int output_on_credit(const struct output *output,
                            const struct message *message)
{
    struct reader reader = message_reader(message);
    int64_t stream =
        stream_id_unpack(&reader, mesh_slot_count(output->config.mesh));
    size_t length = (size_t)reader_int(&reader, 1, INT_MAX);

    if (!reader_finished(&reader))
        return -1;
    output_add_credit(output, 0, stream, length);
    return 0;
}

static int receive_cb(struct message *message, void *arg)
{
    if (message->kind == OUTPUT_DATA)
        return output_on_data(arg, message);
    return message->kind == OUTPUT_CREDIT ? output_on_credit(arg, message) : -1;
}

static int log_cb(struct rpc_id id, struct reader *request, void *arg)
{
    const struct output *output = arg;
    bool to_stderr = reader_bool(request);
    const char *text = reader_string(request, MESSAGE_SIZE_MAX);

    if (!reader_finished(request))
        return -1;
    rpc_reply(output->config.rpc, id,
              sink_write_rank_log(output->sink, to_stderr, text), NULL);
    return 0;
}

struct output *output_create(const struct output_config *config,
                             struct error *error)
{
    static const struct sink_ops ops = {credit_cb, failed_cb, idle_cb};
    const struct job_options *options = &config->job->options;
    struct output *output = xcalloc(1, sizeof(*output));

    output->config = *config;
    LIST_INIT(&output->sources);
    LIST_INIT(&output->inputs);
    if (mesh_slot(config->mesh) == 0 || options->local_output) {
        output->sink =
            sink_create(config->loop,
                        &(struct sink_config){config->rank_count,
                                              options->label,
                                              {STDOUT_FILENO, STDERR_FILENO},
                                              config->tail,
                                              config->tail->is_line_open},
                        &ops, output, error);
        if (!output->sink) {
            output_destroy(output);
            return NULL;
        }
        rpc_register(config->rpc, RPC_LOG, log_cb, output);
    }
    mesh_subscribe(config->mesh, CHANNEL_OUTPUT, receive_cb, output);
    return output;
}

static void output_close_inputs(const struct output *output, int step)
{
    for (struct input *next = LIST_FIRST(&output->inputs); next;) {
        struct input *input = next;

        next = LIST_NEXT(input, entry);
        if (step == 0 || input->step == step) {
            LIST_REMOVE(input, entry);
            input_pipe_destroy(input->pipe);
            free(input);
        }
    }
}

void output_destroy(struct output *output)
{
    if (!output)
        return;
    mesh_subscribe(output->config.mesh, CHANNEL_OUTPUT, NULL, NULL);
    rpc_register(output->config.rpc, RPC_LOG, NULL, NULL);
    sink_destroy(output->sink);
    output_each_source(output, 0, source_destroy);
    output_close_inputs(output, 0);
    free(output);
}

static void input_wanted_cb(void *arg)
{
    const struct input *input = arg;

    mesh_send(input->mesh, 0,
              protocol_pack(&(struct job_msg){.kind = JOB_INPUT_WANTED,
                                              .step = input->step}));
}

static int output_open_input(struct output *output, int step, int *fd,
                             struct error *error)
{
    struct input *input = xcalloc(1, sizeof(*input));

    *input = (struct input){.mesh = output->config.mesh,
                            .step = step,
                            .pipe = input_pipe_create(output->config.loop,
                                                      input_wanted_cb, input,
                                                      fd, error)};
    LIST_INSERT_HEAD(&output->inputs, input, entry);
    return input->pipe ? 0 : -1;
}

static void output_note_no_terminal(struct output *output,
                                    const struct world_spec *spec)
{
    if (output->lacks_terminals || (spec->options.buffering != BUFFERING_LINE &&
                                    !spec->job->options.verbose))
        return;
    int slot = mesh_slot(output->config.mesh);
    char *text =
        xasprintf("slot %d on %s cannot open a pseudo-terminal, so "
                  "some of its ranks buffer their output in blocks",
                  slot, inventory_runs_get(&spec->job->runs, slot)->host);

    output->lacks_terminals = true;
    output_log_msg(output, text);
    free(text);
}

int output_open_rank(struct output *output, const struct world_spec *spec,
                     int rank, bool wants_terminal, int fds[3],
                     struct error *error)
{
    const struct output_config *config = &output->config;
    size_t window = sink_window(spec->step_rank_count);

    for (int i = 0; i < STREAMS_PER_RANK; i++) {
        struct source *source = xcalloc(1, sizeof(*source));

        source->output = output;
        source->step = spec->step;
        source->stream = stream_id_to_number((struct stream_id){
            spec->number - spec->step, mesh_slot(config->mesh), rank, i});
        source->rank_pipe =
            rank_pipe_create(config->loop, window, wants_terminal && i == 0,
                             rank_pipe_cb, source, &fds[i + 1], error);
        if (!source->rank_pipe) {
            free(source);
            return -1;
        }
        LIST_INSERT_HEAD(&output->sources, source, entry);
    }
    if (wants_terminal && !isatty(fds[STDOUT_FILENO]))
        output_note_no_terminal(output, spec);
    if (!spec->reads_stdin || rank != spec->stdin_rank)
        return 0;
    if (spec->step != 0)
        return output_open_input(output, spec->step, &fds[0], error);
    fds[0] = STDIN_FILENO;
    return 0;
}

int output_receive(const struct output *output, const struct message *message)
{
    const struct input *input = NULL;
    struct stream_msg msg;

    if (protocol_unpack_stream(message, mesh_slot_count(output->config.mesh),
                               &msg) < 0)
        return -1;
    if (message->kind == JOB_CREDIT)
        output_add_credit(output, msg.step, msg.stream, msg.length);
    LIST_FOREACH (input, &output->inputs, entry) {
        if (message->kind == JOB_INPUT && input->step == msg.step &&
            input->pipe)
            input_pipe_put(input->pipe, msg.data, msg.length);
    }
    return 0;
}

static void source_finish(struct source *source)
{
    rank_pipe_finish(source->rank_pipe);
}

void output_finish(struct output *output, int step)
{
    output_close_inputs(output, step);
    output_each_source(output, step, source_finish);
}

static void source_cut_off(struct source *source)
{
    rank_pipe_add_credit(source->rank_pipe, INT_MAX);
}

void output_cut_off(struct output *output)
{
    if (!output->sink)
        output_each_source(output, 0, source_cut_off);
}

void output_flush(struct output *output)
{
    if (output->sink)
        sink_end_all(output->sink);
}

void output_set_deadline(struct output *output)
{
    if (output->sink)
        sink_set_deadline(output->sink);
}

void output_log_msg(struct output *output, const char *text)
{
    if (output && output->sink)
        sink_log_msg(output->sink, text);
    else
        log_msg("%s", text);
}

void output_print(struct output *output, const char *text)
{
    sink_print(output->sink, text);
}

bool output_is_drained(const struct output *output, int step)
{
    const struct source *source = LIST_FIRST(&output->sources);

    while (source && step != 0 && source->step != step)
        source = LIST_NEXT(source, entry);
    return !source;
}

bool output_is_written(const struct output *output)
{
    return !output->sink || sink_is_idle(output->sink);
}
