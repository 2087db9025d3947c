/* Neighbouring fields have different values, so that the golden test notices if
 * two of them change places. */
#include "sample_messages.h"

#include <stdlib.h>

#include "mesh/mesh_private.h"

/* The structs own their strings, which are therefore not const. */
#define TEXT(text) ((char *)(text))
#define STRV(text)                                                             \
    {                                                                          \
        .items = (char *[]){TEXT(text), NULL}, .count = 1                      \
    }

static const struct fault fault = {
    .kind = FAULT_CRASH,
    .error = {.status = 139, .text = "text", .hint = "hint"},
    .world = 2,
    .rank = 3,
    .is_exit = true,
    .state = CLIENT_FINALIZED,
    .finalize_count = 5};
static char *sync_paths[] = {TEXT("*.o"), TEXT("in"), NULL};
static const struct job_options options = {
    .rank_keys = KEYS_ISLAND,
    .check = true,
    .fabric = FABRIC_TCP,
    .network = TEXT("eth0"),
    .low_port = 9000,
    .high_port = 9100,
    .label = true,
    .verbose = true,
    .peer_timeout_ms = 60000,
    .sync = {.mode = SYNC_ON,
             .excludes = {sync_paths, 1},
             .broadcasts = {sync_paths + 1, 1}}};
static const struct inventory inventory = {.host = TEXT("n1"),
                                           .host_cpus = 4,
                                           .cpus = 2,
                                           .cpus_are_granted = true,
                                           .command = TEXT("app"),
                                           .directory = TEXT("/d"),
                                           .sandbox = TEXT("/s"),
                                           .gpus = 3};
static const struct island_dirs dirs = {77, TEXT("/tmp"), TEXT("/shm")};
static const struct addresses addresses = {
    {{"eth0", "10.0.0.1", 24, false, false, true}}, 1};

static struct message *sample_join(void)
{
    return protocol_pack_join(
        &(struct join_msg){fault,
                           6,
                           2,
                           true,
                           {"b", "u", "p", "U", "n", true, false},
                           dirs,
                           inventory});
}

static struct message *sample_discover(void)
{
    return protocol_pack_discover(
        &(struct discovery_request){dirs, true, true, false, true, true, false,
                                    options, STRV("A=b"), TEXT("w")});
}

static struct message *sample_resources(void)
{
    struct cpu cpus[] = {{0, 1, 0, 0, 0}, {1, 2, 1, 1, 1}};
    struct gpu_device gpu_device = {.pci = "p", .node = 2};
    struct nic nic = {
        {"a:1", "a", "d", "i", RDMA_INFINIBAND, RDMA_USABLE, 2500, true, false},
        "f",
        1};
    struct resources resources = {.mask = bitset_create(),
                                  .cpu_ownership = CPU_OWNERSHIP_GRANTED};

    hwloc_bitmap_set_range(resources.mask, 0, 1);
    gpus_append(&resources.gpus, &(struct gpu){.id = "0", .pci = "p"});
    struct message *message = protocol_pack_resources(&(struct discovery_reply){
        .shm_access = SHM_ACCESS_DIRECT,
        .resources = resources,
        .rdma = {.memlock_kib = 64, .ports = &nic.port, .port_count = 1},
        .reached = 3,
        .hardware = &(struct hardware){(int[3]){0}, cpus, &gpu_device, &nic, 3,
                                       2, 1, 1}});
    resources_release(&resources);
    return message;
}

static struct message *sample_addresses(void)
{
    return protocol_pack_addresses(
        &(struct addresses_msg){addresses, {9000, "token"}});
}

static struct message *sample_net_test(void)
{
    struct net_test_msg test = {{.port = 9000}, STRV("10.0.0.1")};

    for (size_t i = 0; i + 1 < sizeof(test.target.token); i++)
        test.target.token[i] = 't';
    return protocol_pack_net_test(&test);
}

static struct message *sample_allocation(void)
{
    struct inventory own = inventory;
    struct job_spec spec = {.options = options,
                            .name = "name",
                            .slot_count = 1,
                            .inventories = &own};

    for (size_t i = 0; i + 1 < sizeof(spec.tag); i++)
        spec.tag[i] = 't';
    return protocol_pack_allocation(&spec);
}

static struct message *sample_world(void)
{
    struct app app = {STRV("app"), 2, STRV("C=d"), TEXT("e"), STRV("n1")};

    return protocol_pack_world(
        &(struct world_spec){
            .number = 4,
            .options = {.plan = {.app_count = 1, .counts.cpus_per_rank = 2},
                        .exports = STRV("A=b"),
                        .directory = TEXT("w"),
                        .keep_going = true,
                        .changes = STRV("B"),
                        .limits = {true, 022, {8, -1}}},
            .reads_stdin = true,
            .is_spawned = true,
            .spawn = {3, 5, {&app, 1}, STRV("k=v")},
            .parent_sandbox = TEXT("/p"),
            .rank_map = {2, 1, 6, (int[2]){0}, (int[2]){0}, (int[]){3}, true},
            .step = 2,
            .stdin_rank = 1,
            .step_rank_count = 7},
        1);
}

static struct message *sample_bindings(void)
{
    const struct rank_binding binding = {.cpus = bitset_create(),
                                         .is_bound = true,
                                         .threads = 2,
                                         .package_rank = 3,
                                         .gpus = STRV("0"),
                                         .nics = STRV("a:1"),
                                         .variables = STRV("A=b"),
                                         .reasons = STRV("why")};
    struct message *message = protocol_pack_bindings(
        &(struct net_config){.network = addresses,
                             .fabric = FABRIC_TCP,
                             .has_rdma = true,
                             .transport = RDMA_ROCE,
                             .master_address = "10.0.0.2",
                             .master_port = 9001});

    bitset_add(binding.cpus, 1);
    protocol_add_binding(message, &binding);
    protocol_add_binding(message, &binding);
    hwloc_bitmap_free(binding.cpus);
    return message;
}

static struct message *sample_ready(void)
{
    struct ready_msg ready = {.fault = fault, .rdma_use = RDMA_USE_ALWAYS};

    findings_add(
        &ready.findings,
        (struct finding_key){"n1", CHECK_FILES, SEVERITY_WARNING, "fix"},
        "few");
    struct message *message = protocol_pack_ready(&ready);
    findings_release(&ready.findings);
    return message;
}

static struct message *sample_fault(void)
{
    return protocol_pack_fault(&fault);
}

static struct message *sample_notice(void)
{
    return protocol_pack_notice(NOTICE_FILES_AT_RISK, "text");
}

static struct message *sample_stream(enum job_kind kind)
{
    return protocol_pack_stream(kind, &(struct stream_msg){2, 3, "text", 4});
}

static struct message *sample_output(void)
{
    return sample_stream(JOB_OUTPUT);
}

static struct message *sample_credit(void)
{
    return sample_stream(JOB_CREDIT);
}

static struct message *sample_input(void)
{
    return sample_stream(JOB_INPUT);
}

static struct message *repack_stream(const struct message *message)
{
    struct stream_msg msg;

    return protocol_unpack_stream(message, 1, &msg) == 0
               ? protocol_pack_stream((enum job_kind)message->kind, &msg)
               : NULL;
}

static struct message *repack_join(const struct message *message)
{
    struct join_msg join = {0};
    struct message *copy = protocol_unpack_join(message, &join) == 0
                               ? protocol_pack_join(&join)
                               : NULL;

    join_msg_release(&join);
    return copy;
}

static struct message *repack_discover(const struct message *message)
{
    struct discovery_request request = {0};
    struct message *copy = protocol_unpack_discover(message, &request) == 0
                               ? protocol_pack_discover(&request)
                               : NULL;

    discovery_request_release(&request);
    return copy;
}

static struct message *repack_resources(const struct message *message)
{
    struct discovery_reply reply = {0};
    struct message *copy = protocol_unpack_resources(message, &reply) == 0
                               ? protocol_pack_resources(&reply)
                               : NULL;

    discovery_reply_release(&reply);
    return copy;
}

static struct message *repack_addresses(const struct message *message)
{
    struct addresses_msg msg = {0};

    return protocol_unpack_addresses(message, &msg) == 0
               ? protocol_pack_addresses(&msg)
               : NULL;
}

static struct message *repack_net_test(const struct message *message)
{
    struct net_test_msg test = {0};
    struct message *copy = protocol_unpack_net_test(message, &test) == 0
                               ? protocol_pack_net_test(&test)
                               : NULL;

    strv_release(&test.addresses);
    return copy;
}

static struct message *repack_allocation(const struct message *message)
{
    struct job_spec spec = {.slot_count = 1};
    struct message *copy = NULL;

    if (protocol_unpack_allocation(message, &spec) == 0) {
        spec.inventories = &spec.runs.items[0].inventory;
        copy = protocol_pack_allocation(&spec);
    }
    job_spec_release(&spec);
    return copy;
}

/* Every world that unpacks must also give a plan. */
static struct message *repack_world(const struct message *message)
{
    struct inventory_run own = {1, inventory};
    const struct job_spec job = {.slot_count = 1, .runs = {&own, 1}};
    struct world_spec *spec = xcalloc(1, sizeof(*spec));
    struct message *copy = NULL;

    if (protocol_unpack_world(message, 1, spec) == 0) {
        copy = protocol_pack_world(spec, 1);
        world_spec_complete(spec, &job, NULL, 0);
    }
    world_spec_destroy(spec);
    return copy;
}

static struct message *repack_bindings(const struct message *message)
{
    struct inventory_run own = {1, inventory};
    const struct job_spec job = {.slot_count = 1, .runs = {&own, 1}};
    struct message *world = sample_world();
    struct world_spec *spec = xcalloc(1, sizeof(*spec));
    struct message *copy = NULL;

    protocol_unpack_world(world, 1, spec);
    world_spec_complete(spec, &job, NULL, 0);
    if (protocol_unpack_bindings(message, 0, spec) == 0) {
        copy = protocol_pack_bindings(&spec->net_config);
        for (int rank = 0; rank < spec->plan->rank_count; rank++)
            protocol_add_binding(copy, spec->bindings[rank]);
    }
    world_spec_destroy(spec);
    message_unref(world);
    return copy;
}

static struct message *repack_ready(const struct message *message)
{
    struct ready_msg ready = {0};
    struct message *copy = protocol_unpack_ready(message, "n1", &ready) == 0
                               ? protocol_pack_ready(&ready)
                               : NULL;

    findings_release(&ready.findings);
    return copy;
}

static struct message *repack_fault(const struct message *message)
{
    struct fault copy = {0};

    return protocol_unpack_fault(message, &copy) == 0
               ? protocol_pack_fault(&copy)
               : NULL;
}

static struct message *repack_notice(const struct message *message)
{
    enum notice_topic topic = NOTICE_SINGLETONS;
    const char *text = NULL;

    return protocol_unpack_notice(message, &topic, &text) == 0
               ? protocol_pack_notice(topic, "%s", text)
               : NULL;
}

/* The other kinds are a struct job_msg. */
static const struct {
    struct message *(*create)(void);
    struct message *(*repack)(const struct message *message);
} kinds[JOB_KIND_COUNT] = {
    [JOB_JOIN] = {sample_join, repack_join},
    [JOB_RESOURCES] = {sample_resources, repack_resources},
    [JOB_ADDRESSES] = {sample_addresses, repack_addresses},
    [JOB_READY] = {sample_ready, repack_ready},
    [JOB_FAULT] = {sample_fault, repack_fault},
    [JOB_NOTICE] = {sample_notice, repack_notice},
    [JOB_DISCOVER] = {sample_discover, repack_discover},
    [JOB_NET_TEST] = {sample_net_test, repack_net_test},
    [JOB_ALLOCATION] = {sample_allocation, repack_allocation},
    [JOB_BINDINGS] = {sample_bindings, repack_bindings},
    [JOB_WORLD] = {sample_world, repack_world},
    [JOB_OUTPUT] = {sample_output, repack_stream},
    [JOB_CREDIT] = {sample_credit, repack_stream},
    [JOB_INPUT] = {sample_input, repack_stream},
};

struct message *sample_message_create(enum job_kind kind)
{
    if (kinds[kind].create)
        return kinds[kind].create();
    return protocol_pack(
        &(struct job_msg){.kind = kind,
                          .step = 2,
                          .world = 4,
                          .rank = 5,
                          .app = 6,
                          .status = 7,
                          .signo = 8,
                          .is_delivered = 1,
                          .finalize_count = 9,
                          .mode = STOP_KILL_NO_WAIT,
                          .usage = {1, 10, 11, 12, 13, 14, 15}});
}

struct message *sample_message_repack(const struct message *message)
{
    struct job_msg msg;

    if (message->kind < JOB_KIND_COUNT && kinds[message->kind].repack)
        return kinds[message->kind].repack(message);
    return protocol_unpack(message, &msg) == 0 ? protocol_pack(&msg) : NULL;
}

struct message *sample_bundle_create(void)
{
    static const enum job_kind sent[] = {JOB_RANKS_EXITED, JOB_USAGE,
                                         JOB_RANKS_EXITED};
    struct message *message =
        message_create(CHANNEL_MESH, MESH_BUNDLE, LANE_URGENT);
    struct bundle bundle = {0};

    for (size_t i = 0; i < COUNT_OF(sent); i++) {
        const struct bundle_entry entry = {1 + (int)i / 2, 7,
                                           sample_message_create(sent[i])};

        bundle_add(&bundle, &entry);
        message_unref(entry.message);
    }
    message->body = bundle_take(&bundle);
    return message;
}
