#include "job/proto/protocol_private.h"

#include <limits.h>

#include "base/job_limits.h"
#include "io/stream_id.h"

struct message *protocol_pack_world(const struct world_spec *spec,
                                    int slot_count)
{
    struct message *message = protocol_message_create(JOB_WORLD);
    struct buf *out = &message->body;

    buf_pack_int(out, spec->number);
    buf_pack_int(out, spec->options.plan.app_count);
    buf_pack_int(out, spec->options.plan.counts.cpus_per_rank);
    strv_pack(&spec->options.exports, out);
    optional_pack(spec->options.directory, out);
    buf_pack_int(out, spec->options.keep_going);
    buf_pack_int(out, spec->options.torch);
    buf_pack_int(out, (int)spec->options.buffering);
    buf_pack_int(out, spec->options.is_srun);
    buf_pack_int(out, spec->reads_stdin);
    rank_map_pack(&spec->rank_map, slot_count, out);
    buf_pack_int(out, spec->step);
    buf_pack_int(out, spec->stdin_rank);
    buf_pack_int(out, spec->step_rank_count);
    strv_pack(&spec->options.changes, out);
    process_limits_pack(&spec->options.limits, out);
    if (spec->number != MAIN_WORLD) {
        spawn_request_pack(&spec->spawn, out);
        buf_pack_string(out, spec->parent_sandbox);
    }
    return message;
}

int protocol_unpack_world(const struct message *message, int slot_count,
                          struct world_spec *spec)
{
    struct reader reader = message_reader(message);
    struct plan_request *plan = &spec->options.plan;

    spec->number = reader_int(&reader, 0, WORLDS_MAX - 1);
    plan->app_count = reader_int(&reader, 0, APPS_MAX);
    plan->counts.cpus_per_rank = reader_int(&reader, 0, SLOT_CPUS_MAX);
    strv_unpack(&spec->options.exports, &reader, MESSAGE_TEXT_MAX);
    spec->options.directory = optional_unpack(&reader);
    spec->options.keep_going = reader_bool(&reader);
    spec->options.torch = reader_bool(&reader);
    spec->options.buffering =
        (enum buffering)reader_int(&reader, 0, BUFFERING_FULL);
    spec->options.is_srun = reader_bool(&reader);
    spec->reads_stdin = reader_bool(&reader);
    rank_map_unpack(&spec->rank_map, slot_count, &reader);
    spec->is_spawned = spec->rank_map.is_spawned;
    spec->step = reader_int(&reader, 0, spec->number);
    spec->stdin_rank = reader_int(&reader, 0, RANKS_MAX);
    spec->step_rank_count = reader_int(&reader, 1, RANKS_MAX);
    strv_unpack(&spec->options.changes, &reader, MESSAGE_TEXT_MAX);
    spec->options.limits = process_limits_unpack(&reader);
    reader.failed |= spec->is_spawned != (spec->number != spec->step);
    if (spec->number != MAIN_WORLD) {
        spawn_request_unpack(&spec->spawn, &reader);
        spec->parent_sandbox =
            xstrdup(reader_string(&reader, INVENTORY_TEXT_MAX));
        for (int rank = 0; rank < spec->rank_map.rank_count; rank++)
            reader.failed |=
                spec->rank_map.apps[rank] >= spec->spawn.apps.count;
    }
    return reader_result(&reader);
}

struct message *protocol_pack_bindings(const struct net_config *net_config)
{
    struct message *message = protocol_message_create(JOB_BINDINGS);

    net_config_pack(net_config, &message->body);
    return message;
}

void protocol_add_binding(struct message *message,
                          const struct rank_binding *binding)
{
    rank_binding_pack(binding, &message->body);
}

int protocol_unpack_bindings(const struct message *message, int slot,
                             struct world_spec *spec)
{
    const struct plan *plan = spec->plan;
    struct reader reader = message_reader(message);

    net_config_unpack(&spec->net_config, &reader);
    for (int rank = 0; rank < plan->rank_count && !reader.failed; rank++) {
        if (plan->ranks[rank].slot == slot ||
            plan_server_of(plan, rank) == slot)
            spec->bindings[rank] = rank_binding_unpack(&reader);
    }
    return reader_result(&reader);
}

struct message *protocol_pack_stream(enum job_kind kind,
                                     const struct stream_msg *msg)
{
    struct message *message = protocol_message_create(kind);

    buf_pack_int(&message->body, msg->step);
    stream_id_pack(msg->stream, &message->body);
    buf_pack_int(&message->body, (int)msg->length);
    if (kind != JOB_CREDIT)
        buf_append(&message->body, msg->data, msg->length);
    return message;
}

int protocol_unpack_stream(const struct message *message, int slot_count,
                           struct stream_msg *msg)
{
    struct reader reader = message_reader(message);
    size_t length = 0;

    msg->step = reader_int(&reader, 1, WORLDS_MAX - 1);
    msg->stream = stream_id_unpack(&reader, slot_count);
    msg->length = (size_t)reader_int(&reader, 0, INT_MAX);
    msg->data = reader_rest(&reader, &length);
    reader.failed |= length != (message->kind == JOB_CREDIT ? 0 : msg->length);
    return reader_result(&reader);
}
