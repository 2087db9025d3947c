#include "job/proto/protocol_private.h"

#include <limits.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/exit_status.h"
#include "base/job_limits.h"
#include "host/devices.h"
#include "plan/net_candidates.h"

enum { FIELDS_MAX = 7 };

/* A field of struct job_msg.  The kind is at offset 0, so that ends a list. */
struct field {
    size_t offset;
    int max;
};

/* clang-format off */
#define FIELD(name, max) {offsetof(struct job_msg, name), (max)}
#define WORLD FIELD(world, WORLDS_MAX - 1)
#define STEP FIELD(step, WORLDS_MAX - 1)
#define MODE FIELD(mode, STOP_KILL_NO_WAIT)
#define MIB(name) FIELD(usage.name, INT_MAX)
#define STATUS FIELD(status, STATUS_MAX)
#define SIGNAL FIELD(signo, NSIG - 1), FIELD(is_delivered, 1)

/* Urgent messages overtake bulk ones.  A small message is bulk where it must
 * follow something: CLEANED_UP the slot's output, WORLD_END the world's
 * WORLD and the end of its last fence, and STOP_STEP the step's WORLDs. */
static const struct {
    bool is_for_leader;
    enum lane lane;
    struct field fields[FIELDS_MAX + 1];
} kinds[JOB_KIND_COUNT] = {
    [JOB_JOIN]         = {true,  LANE_URGENT, {{0}}},
    [JOB_RESOURCES]    = {true,  LANE_BULK,   {{0}}},
    [JOB_ADDRESSES]    = {true,  LANE_BULK,   {{0}}},
    [JOB_READY]        = {true,  LANE_BULK,   {{0}}},
    [JOB_CONNECTED]    = {true,  LANE_URGENT, {WORLD}},
    [JOB_APP_EXITED]   = {true,  LANE_URGENT, {WORLD, FIELD(app, RANKS_MAX)}},
    [JOB_RANKS_EXITED] = {true,  LANE_URGENT, {WORLD}},
    [JOB_CLEANED_UP]   = {true,  LANE_BULK,   {STEP}},
    [JOB_FAULT]        = {true,  LANE_URGENT, {{0}}},
    [JOB_BLOCKED]      = {true,  LANE_URGENT, {WORLD}},
    [JOB_GOT_SIGNAL]   = {true,  LANE_URGENT, {SIGNAL}},
    [JOB_NOTICE]       = {true,  LANE_URGENT, {{0}}},
    [JOB_STALLED]      = {true,  LANE_URGENT, {WORLD}},
    [JOB_OUTPUT]       = {true,  LANE_BULK,   {{0}}},
    [JOB_INPUT_WANTED] = {true,  LANE_URGENT, {STEP}},
    [JOB_USAGE]        = {true,  LANE_URGENT,
                          {FIELD(usage.is_final, 1),
                           FIELD(usage.cpu_seconds, INT_MAX),
                           FIELD(usage.cpu_milliseconds, 999), MIB(peak),
                           MIB(granted), MIB(near_limit), MIB(near_used)}},
    [JOB_DISCOVER]     = {false, LANE_BULK,   {{0}}},
    [JOB_NET_TEST]     = {false, LANE_BULK,   {{0}}},
    [JOB_ALLOCATION]   = {false, LANE_BULK,   {{0}}},
    [JOB_BINDINGS]     = {false, LANE_BULK,   {{0}}},
    [JOB_WORLD]        = {false, LANE_BULK,   {{0}}},
    [JOB_START]        = {false, LANE_URGENT, {WORLD}},
    [JOB_KILL]         = {false, LANE_URGENT, {WORLD}},
    [JOB_WORLD_END]    = {false, LANE_BULK,   {WORLD}},
    [JOB_SIGNAL]       = {false, LANE_URGENT, {STEP, SIGNAL}},
    [JOB_EARLY_EXIT]   = {false, LANE_URGENT,
                          {WORLD, FIELD(finalize_count, INT_MAX)}},
    [JOB_RANK_FAILED]  = {false, LANE_URGENT,
                          {WORLD, FIELD(rank, RANKS_MAX), STATUS,
                           FIELD(is_killed_on_request, 1)}},
    [JOB_STOP]         = {false, LANE_URGENT, {MODE}},
    [JOB_EXIT]         = {false, LANE_URGENT,
                          {STATUS, FIELD(sequel, SEQUEL_RESTART)}},
    [JOB_CREDIT]       = {false, LANE_URGENT, {{0}}},
    [JOB_INPUT]        = {false, LANE_BULK,   {{0}}},
    [JOB_STOP_STEP]    = {false, LANE_BULK,   {STEP, MODE}},
    [JOB_STEP_END]     = {false, LANE_BULK,   {STEP}},
};
/* clang-format on */

bool protocol_is_for_leader(int kind)
{
    return kind < JOB_KIND_COUNT && kinds[kind].is_for_leader;
}

struct message *protocol_message_create(enum job_kind kind)
{
    return message_create(CHANNEL_JOB, (int)kind, kinds[kind].lane);
}

int reader_result(const struct reader *reader)
{
    return reader_finished(reader) ? 0 : -1;
}

struct message *protocol_pack(const struct job_msg *msg)
{
    struct message *message = protocol_message_create(msg->kind);

    for (const struct field *field = kinds[msg->kind].fields; field->offset;
         field++)
        buf_pack_int(&message->body,
                     *(const int *)((const char *)msg + field->offset));
    return message;
}

int protocol_unpack(const struct message *message, struct job_msg *msg)
{
    struct reader reader = message_reader(message);

    if (message->kind >= JOB_KIND_COUNT)
        return -1;
    *msg = (struct job_msg){.kind = (enum job_kind)message->kind};
    for (const struct field *field = kinds[msg->kind].fields; field->offset;
         field++)
        *(int *)((char *)msg + field->offset) =
            reader_int(&reader, 0, field->max);
    return reader_result(&reader);
}

/* A slot's final USAGE travels with its CLEANED_UP. */
void protocol_send_to_leader(struct mesh *mesh, const struct job_msg *msg)
{
    struct message *message = protocol_pack(msg);

    if (msg->kind == JOB_RANKS_EXITED)
        mesh_reply(mesh, msg->world, message);
    else if (msg->kind == JOB_CLEANED_UP)
        mesh_reply(mesh, msg->step, message);
    else if (msg->kind == JOB_USAGE && msg->usage.is_final)
        mesh_reply(mesh, MESH_NO_ROUND, message);
    else
        mesh_send(mesh, 0, message);
}

void optional_pack(const char *text, struct buf *out)
{
    buf_pack_string(out, text ? text : "");
}

char *optional_unpack(struct reader *reader)
{
    const char *text = reader_string(reader, SETTING_TEXT_MAX);

    return text[0] ? xstrdup(text) : NULL;
}

static void fault_pack(const struct fault *fault, struct buf *out)
{
    buf_pack_int(out, (int)fault->kind);
    buf_pack_int(out, fault->error.status);
    buf_pack_string(out, fault->error.text);
    buf_pack_string(out, fault->error.hint);
    buf_pack_int(out, fault->world);
    buf_pack_int(out, fault->rank);
    buf_pack_int(out, fault->is_exit);
    buf_pack_int(out, (int)fault->state);
    buf_pack_int(out, fault->finalize_count);
    buf_pack_int(out, fault->is_killed_on_request);
}

static void fault_unpack(struct fault *fault, struct reader *reader)
{
    fault->kind = (enum fault_kind)reader_int(reader, 0, FAULT_KIND_COUNT - 1);
    fault->error.status = reader_int(reader, 0, STATUS_MAX);
    reader_copy_string(reader, fault->error.text, sizeof(fault->error.text));
    reader_copy_string(reader, fault->error.hint, sizeof(fault->error.hint));
    fault->world = reader_int(reader, 0, WORLDS_MAX - 1);
    fault->rank = reader_int(reader, 0, RANKS_MAX);
    fault->is_exit = reader_bool(reader);
    fault->state =
        (enum client_state)reader_int(reader, CLIENT_ABSENT, CLIENT_FINALIZED);
    fault->finalize_count = reader_int(reader, 0, INT_MAX);
    fault->is_killed_on_request = reader_bool(reader);
}

/* The options that only the leader uses are left out. */
static void job_options_pack(const struct job_options *options, struct buf *out)
{
    buf_pack_int(out, (int)options->rank_keys);
    buf_pack_int(out, options->dry_run);
    buf_pack_int(out, options->check);
    buf_pack_int(out, (int)options->fabric);
    optional_pack(options->network, out);
    buf_pack_int(out, options->low_port);
    buf_pack_int(out, options->high_port);
    buf_pack_int(out, options->label);
    buf_pack_int(out, options->local_output);
    buf_pack_int(out, options->verbose);
    buf_pack_int(out, options->trace);
    buf_pack_int(out, options->peer_timeout_ms);
    buf_pack_int(out, options->usage);
    sync_options_pack(&options->sync, out);
    buf_pack_int(out, options->has_script);
    buf_pack_int(out, options->restart_limit);
    buf_pack_int(out, options->restart);
}

static void job_options_unpack(struct job_options *options,
                               struct reader *reader)
{
    options->rank_keys =
        (enum key_scope)reader_int(reader, KEYS_AUTO, KEYS_ISLAND);
    options->dry_run = reader_bool(reader);
    options->check = reader_bool(reader);
    options->fabric = (enum fabric)reader_int(reader, FABRIC_AUTO, FABRIC_TCP);
    options->network = optional_unpack(reader);
    options->low_port = reader_int(reader, 0, UINT16_MAX);
    options->high_port = reader_int(reader, options->low_port, UINT16_MAX);
    options->label = reader_bool(reader);
    options->local_output = reader_bool(reader);
    options->verbose = reader_bool(reader);
    options->trace = reader_bool(reader);
    options->peer_timeout_ms = reader_int(reader, 1, INT_MAX);
    options->usage = reader_bool(reader);
    sync_options_unpack(&options->sync, reader);
    options->has_script = reader_bool(reader);
    options->restart_limit = reader_int(reader, 0, INT_MAX);
    options->restart = reader_int(reader, 0, options->restart_limit);
}

struct message *protocol_pack_join(const struct join_msg *join)
{
    struct message *message = protocol_message_create(JOB_JOIN);

    fault_pack(&join->fault, &message->body);
    buf_pack_int(&message->body, join->record_reads);
    buf_pack_int(&message->body, join->restart);
    buf_pack_int(&message->body, join->has_checkpoint);
    ns_ids_pack(&join->ids, &message->body);
    island_dirs_pack(&join->island_dirs, &message->body);
    inventory_pack(&join->inventory, true, &message->body);
    return message;
}

int protocol_unpack_join(const struct message *message, struct join_msg *join)
{
    struct reader reader = message_reader(message);

    fault_unpack(&join->fault, &reader);
    join->record_reads = reader_int(&reader, 0, INT_MAX);
    join->restart = reader_int(&reader, 0, INT_MAX);
    join->has_checkpoint = reader_bool(&reader);
    join->ids = ns_ids_unpack(&reader);
    join->island_dirs = island_dirs_unpack(&reader);
    inventory_unpack(&join->inventory, &reader);
    return reader_result(&reader);
}

void join_msg_release(struct join_msg *join)
{
    island_dirs_release(&join->island_dirs);
    inventory_release(&join->inventory);
}

struct message *protocol_pack_discover(const struct discovery_request *request)
{
    struct message *message = protocol_message_create(JOB_DISCOVER);
    struct buf *out = &message->body;

    buf_pack_int(out, request->island_dirs.pid != 0);
    if (request->island_dirs.pid)
        island_dirs_pack(&request->island_dirs, out);
    buf_pack_int(out, request->wants_hardware);
    buf_pack_int(out, request->has_net_test);
    buf_pack_int(out, request->wants_addresses);
    buf_pack_int(out, request->wants_probe_server);
    buf_pack_int(out, request->wants_pmix_server);
    buf_pack_int(out, request->wants_ucx);
    job_options_pack(&request->options, out);
    strv_pack(&request->exports, out);
    optional_pack(request->directory, out);
    return message;
}

int protocol_unpack_discover(const struct message *message,
                             struct discovery_request *request)
{
    struct reader reader = message_reader(message);

    if (reader_bool(&reader))
        request->island_dirs = island_dirs_unpack(&reader);
    request->wants_hardware = reader_bool(&reader);
    request->has_net_test = reader_bool(&reader);
    request->wants_addresses = reader_bool(&reader);
    request->wants_probe_server = reader_bool(&reader);
    request->wants_pmix_server = reader_bool(&reader);
    request->wants_ucx = reader_bool(&reader);
    job_options_unpack(&request->options, &reader);
    strv_unpack(&request->exports, &reader, MESSAGE_TEXT_MAX);
    request->directory = optional_unpack(&reader);
    return reader_result(&reader);
}

void discovery_request_release(struct discovery_request *request)
{
    island_dirs_release(&request->island_dirs);
    job_options_release(&request->options);
    strv_release(&request->exports);
    free(request->directory);
}

struct message *protocol_pack_resources(const struct discovery_reply *reply)
{
    struct message *message = protocol_message_create(JOB_RESOURCES);
    struct buf *out = &message->body;

    buf_pack_int(out, (int)reply->shm_access);
    buf_pack_int(out, reply->device_classes);
    resources_pack(&reply->resources, out);
    rdma_pack(&reply->rdma, out);
    buf_pack_int(out, reply->reached);
    buf_pack_int(out, reply->hardware != NULL);
    if (reply->hardware)
        hardware_pack(reply->hardware, out);
    return message;
}

int protocol_unpack_resources(const struct message *message,
                              struct discovery_reply *reply)
{
    struct reader reader = message_reader(message);

    reply->shm_access = (enum shm_access)reader_int(&reader, SHM_ACCESS_NONE,
                                                    SHM_ACCESS_DIRECT);
    reply->device_classes = reader_int(&reader, 0, HAS_ALL_DEVICES);
    resources_unpack(&reply->resources, &reader);
    rdma_unpack(&reply->rdma, &reader);
    reply->reached = reader_int(&reader, 0, (1 << NET_CANDIDATES_MAX) - 1);
    if (reader_bool(&reader))
        reply->hardware = hardware_unpack(&reader);
    return reader_result(&reader);
}

void discovery_reply_release(struct discovery_reply *reply)
{
    resources_release(&reply->resources);
    rdma_release(&reply->rdma);
    hardware_destroy(reply->hardware);
}

struct message *protocol_pack_addresses(const struct addresses_msg *msg)
{
    struct message *message = protocol_message_create(JOB_ADDRESSES);

    addresses_pack(&msg->addresses, &message->body);
    net_probe_target_pack(&msg->probe_target, &message->body);
    return message;
}

int protocol_unpack_addresses(const struct message *message,
                              struct addresses_msg *msg)
{
    struct reader reader = message_reader(message);

    addresses_unpack(&msg->addresses, &reader);
    msg->probe_target = net_probe_target_unpack(&reader);
    return reader_result(&reader);
}

struct message *protocol_pack_net_test(const struct net_test_msg *test)
{
    struct message *message = protocol_message_create(JOB_NET_TEST);

    net_probe_target_pack(&test->target, &message->body);
    strv_pack(&test->addresses, &message->body);
    return message;
}

int protocol_unpack_net_test(const struct message *message,
                             struct net_test_msg *test)
{
    struct reader reader = message_reader(message);

    test->target = net_probe_target_unpack(&reader);
    strv_unpack(&test->addresses, &reader, INET6_ADDRSTRLEN);
    return reader_result(&reader);
}

struct message *protocol_pack_allocation(const struct job_spec *spec)
{
    struct message *message = protocol_message_create(JOB_ALLOCATION);

    job_options_pack(&spec->options, &message->body);
    buf_pack_string(&message->body, spec->name);
    buf_pack_string(&message->body, spec->tag);
    inventory_runs_pack(spec->inventories, spec->slot_count, &message->body);
    return message;
}

int protocol_unpack_allocation(const struct message *message,
                               struct job_spec *spec)
{
    struct reader reader = message_reader(message);

    job_options_unpack(&spec->options, &reader);
    reader_copy_string(&reader, spec->name, sizeof(spec->name));
    reader_copy_string(&reader, spec->tag, sizeof(spec->tag));
    reader.failed |= strlen(spec->tag) != sizeof(spec->tag) - 1;
    inventory_runs_unpack(&spec->runs, spec->slot_count, &reader);
    return reader_result(&reader);
}

struct message *protocol_pack_ready(const struct ready_msg *ready)
{
    struct message *message = protocol_message_create(JOB_READY);

    fault_pack(&ready->fault, &message->body);
    buf_pack_int(&message->body, (int)ready->rdma_use);
    findings_pack(&ready->findings, &message->body);
    return message;
}

int protocol_unpack_ready(const struct message *message, const char *host,
                          struct ready_msg *ready)
{
    struct reader reader = message_reader(message);

    fault_unpack(&ready->fault, &reader);
    ready->rdma_use =
        (enum rdma_use)reader_int(&reader, RDMA_USE_NONE, RDMA_USE_ALWAYS);
    findings_unpack(&ready->findings, host, &reader);
    return reader_result(&reader);
}

struct message *protocol_pack_fault(const struct fault *fault)
{
    struct message *message = protocol_message_create(JOB_FAULT);

    fault_pack(fault, &message->body);
    return message;
}

int protocol_unpack_fault(const struct message *message, struct fault *fault)
{
    struct reader reader = message_reader(message);

    fault_unpack(fault, &reader);
    return fault->kind == FAULT_NONE ? -1 : reader_result(&reader);
}

struct message *protocol_pack_notice(enum notice_topic topic,
                                     const char *format, ...)
{
    struct message *message = protocol_message_create(JOB_NOTICE);
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    text[strnlen(text, ERROR_TEXT_MAX)] = '\0';
    buf_pack_int(&message->body, (int)topic);
    buf_pack_string(&message->body, text);
    free(text);
    return message;
}

int protocol_unpack_notice(const struct message *message,
                           enum notice_topic *topic, const char **text)
{
    struct reader reader = message_reader(message);

    *topic = (enum notice_topic)reader_int(&reader, 0, NOTICE_TOPIC_COUNT - 1);
    *text = reader_string(&reader, ERROR_TEXT_MAX);
    return reader_result(&reader);
}
