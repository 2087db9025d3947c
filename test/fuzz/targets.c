/* The fuzz targets that targets.h describes.  For each parser, sample_NAME()
 * builds a valid input, and run_NAME() parses an input and checks the result.
 */
#include "targets.h"

#include <assert.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "archive_target.h"
#include "base/job_limits.h"
#include "batch/condor_chirp.h"
#include "batch/condor_classad.h"
#include "batch/condor_user_log.h"
#include "exchange/names_server.h"
#include "job/leader/hang_report.h"
#include "job/proto/protocol.h"
#include "mesh/mesh_private.h"
#include "options.h"
#include "plan/display.h"
#include "plan/net_candidates.h"
#include "pmi/pmi.h"
#include "pmi/pmi_kvs.h"
#include "query_target.h"
#include "sample_messages.h"
#include "step_target.h"
#include "wire.h"

/* A socket pair buffers this many bytes without a reader. */
enum { SOCKET_INPUT_MAX = 65536 };

static void sample_ad(struct buf *input)
{
    buf_printf(
        input,
        "Cpus = 4\nEnvironment = \"A=1 B='x y' C=\\\"\"\nEnv = \"D=1;E=2\"\n"
        "MyAddress = "
        "\"<10.0.0.1:9618?addrs=10.0.0.1-9618+[fd00--1]-9618&a=b>\"\n"
        "AssignedGPUs = \"GPU-1a,CUDA2\"\nGPU = [ Pci = \"0:3B:0.0\"; A = 1 "
        "]\n");
}

static void ad_read_gpus(const struct classad *ad)
{
    static const struct gpu_device gpu_devices[] = {
        {.uuid = "GPU-1a-2", .pci = "p"}, {.ordinal = 2, .pci = "q"}};
    struct classad *nested = classad_nested(ad, "GPU");
    char *pci = nested ? classad_string(nested, "Pci") : NULL;
    char *list = classad_string(ad, "AssignedGPUs");
    struct gpus gpus = {0};
    struct error error;

    if (list && gpus_parse(&gpus, list, VENDOR_UNKNOWN, "", &error) == 0) {
        int count = gpus.count;

        if (count > 0)
            gpu_set_from_ad(&gpus.items[0], pci, pci);
        gpus_resolve(&gpus, gpu_devices, COUNT_OF(gpu_devices), GPU_BY_HWLOC);
        assert(gpus_include(&gpus, &gpus) && gpus.count == count);
    }
    gpus_release(&gpus);
    classad_destroy(nested);
    free(list);
    free(pci);
}

static bool run_ad(const struct buf *input)
{
    struct error error;
    struct strv found = {0};
    int cpus = 1;
    struct classad *ad = classad_parse(buf_text(input), input->length, &error);

    if (!ad)
        return false;
    int rc = classad_int(ad, "Cpus", 1, 64, &cpus);
    assert(cpus >= 1 && cpus <= 64);
    classad_environment_names(ad, &found);
    for (size_t i = 0; i < found.count; i++)
        assert(!strchr(found.items[i], '='));
    classad_addresses(ad, &found);
    ad_read_gpus(ad);
    strv_release(&found);
    classad_destroy(ad);
    return rc == 0;
}

static void socket_fill(int fd, const struct buf *input)
{
    send(fd, input->data,
         input->length < SOCKET_INPUT_MAX ? input->length : SOCKET_INPUT_MAX,
         MSG_DONTWAIT);
    shutdown(fd, SHUT_WR);
}

static void sample_chirp(struct buf *input)
{
    buf_printf(input, "10\n1798205472-3\n0\n4\n0\n");
}

/* INPUT is both the starter's replies and the text of a request. */
static bool run_chirp(const struct buf *input)
{
    struct buf reply = {0};
    struct buf note = {0};
    char sent[2 * CHIRP_REQUEST_MAX] = "";
    int ends[2];

    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    socket_fill(ends[1], input);
    struct chirp *chirp = chirp_create(ends[0]);
    int rc = chirp_get_attribute(chirp, "Name", &reply);
    chirp_get_file(chirp, "a b", &reply);
    buf_printf(&note, "note");
    chirp_put_file(chirp, "c", &note);
    assert(reply.length <= input->length);

    recv(ends[1], sent, sizeof(sent), MSG_DONTWAIT);
    chirp_log(chirp, buf_text(input));
    ssize_t got = recv(ends[1], sent, sizeof(sent), MSG_DONTWAIT);
    assert(got <= 0 || memchr(sent, '\n', (size_t)got) == sent + got - 1);
    chirp_destroy(chirp);
    close(ends[1]);
    buf_release(&note);
    buf_release(&reply);
    return rc == 0;
}

static void sample_user_log(struct buf *input)
{
    buf_printf(input, "000 (012.000.000) Job submitted\n...\n"
                      "005 (012.003.000) Job terminated.\n\t(1) Normal "
                      "termination (return value 75)\n...\n");
}

static bool run_user_log(const struct buf *input)
{
    struct user_log *log = user_log_create("log", 12);
    size_t half = input->length / 2;

    user_log_add(log, buf_text(input), half);
    user_log_add(log, buf_text(input) + half, input->length - half);
    const struct departure *departure = user_log_departure(log);
    bool has_departure = departure != NULL;
    assert(!departure || (departure->proc >= 0 && departure->status >= -1 &&
                          departure->status <= UINT8_MAX));
    user_log_destroy(log);
    return has_departure;
}

static void sample_record(struct buf *input)
{
    char secret[CONTACT_RECORD_SECRET_DIGITS + 1] = "";

    memset(secret, 'a', CONTACT_RECORD_SECRET_DIGITS);
    contact_record_format(secret, "boot/7 9000 10.0.0.1 fd00::1", input);
}

static bool run_record(const struct buf *input)
{
    struct contact_record record = {0};
    struct contact_record reparsed = {0};
    struct buf text = {0};
    bool accepted = contact_record_parse(&record, input) == 0;

    if (accepted) {
        char *contact = contact_format(&record.contact);

        contact_record_format(record.secret, contact, &text);
        assert(contact_record_parse(&reparsed, &text) == 0);
        assert(strcmp(reparsed.secret, record.secret) == 0);
        assert(reparsed.contact.port == record.contact.port);
        assert(reparsed.contact.addresses.count ==
               record.contact.addresses.count);
        free(contact);
    }
    contact_record_release(&record);
    contact_record_release(&reparsed);
    buf_release(&text);
    return accepted;
}

/* A job of one slot and two ranks, for the parsers that act on their input. */
struct fixture {
    struct event_base *loop;
    struct mesh *mesh;
    struct world_table *world_table;
    struct rpc *rpc;
    struct name_server *name_server;
    struct inventory inventory;
    struct plan *plan;
};

static void lost_cb(int slot, const char *reason, void *arg)
{
    assert(slot == 0);
}

static void fixture_open(struct fixture *fixture)
{
    static const struct mesh_ops ops = {.lost = lost_cb};
    struct error error;

    fixture->loop = event_base_new();
    fixture->mesh =
        mesh_create(fixture->loop, &(struct mesh_config){.slot_count = 1}, &ops,
                    NULL, &error);
    mesh_seal(fixture->mesh);
    fixture->rpc = rpc_create(fixture->loop, fixture->mesh);
    fixture->name_server = name_server_create(fixture->loop, fixture->rpc);
    fixture->world_table = world_table_create(&(struct world_table_config){
        fixture->loop, fixture->mesh, fixture->rpc, 0, true});
    fixture->inventory = (struct inventory){.host = xstrdup("n1"),
                                            .host_cpus = 2,
                                            .cpus = 2,
                                            .cpus_are_granted = true,
                                            .command = xstrdup("app"),
                                            .directory = xstrdup("/"),
                                            .sandbox = xstrdup("/")};
    fixture->plan =
        plan_create(&(struct plan_request){0}, &fixture->inventory, 1, &error);
}

static void fixture_close(struct fixture *fixture)
{
    world_table_destroy(fixture->world_table);
    name_server_destroy(fixture->name_server);
    rpc_destroy(fixture->rpc);
    plan_destroy(fixture->plan);
    inventory_release(&fixture->inventory);
    mesh_destroy(fixture->mesh);
    event_base_free(fixture->loop);
}

static void sample_add_frame(struct buf *input, struct message *message)
{
    wire_append_frame(input, message, 0, 0);
    message_unref(message);
}

static void sample_mesh(struct buf *input)
{
    struct message *fence = message_create(CHANNEL_FENCE, 0, LANE_BULK);

    for (int kind = 0; kind < JOB_KIND_COUNT; kind++)
        sample_add_frame(input, sample_message_create((enum job_kind)kind));
    buf_pack_string(&fence->body, "name");
    buf_pack_bytes(&fence->body, "\1", 1);
    buf_pack_int(&fence->body, 0);
    sample_add_frame(input, fence);
    sample_add_frame(input, mesh_loss_message(0, "gone"));
    struct message *bundle = sample_bundle_create();
    bundle->channel = CHANNEL_CHECK; /* the fixture has no other slots */
    sample_add_frame(input, bundle);
}

static int bundle_entry_cb(const struct bundle_entry *entry, void *arg)
{
    assert(entry->slot == 1 || entry->slot == 2);
    return 0;
}

/* Unpack MESSAGE as its kind, and run its body through the decoders that other
 * channels use. */
static void body_decode(const struct fixture *fixture,
                        const struct message *message)
{
    struct reader reader = message_reader(message);
    struct hang_report *hang_report = hang_report_create(fixture->plan);
    struct tree *tree = tree_create(3, false);
    struct kvs *kvs = kvs_create();

    message_unref(sample_message_repack(message));
    if (hang_report_add(hang_report, 0, &reader) == 0)
        free(hang_report_describe(hang_report));
    reader = message_reader(message);
    if (tree_unpack(tree, &reader) == 0)
        assert(tree_count_under(tree, 0) == 3);
    bundle_unpack(message, 3, bundle_entry_cb, NULL);
    reader = message_reader(message);
    rank_binding_destroy(rank_binding_unpack(&reader));
    kvs_merge(kvs, message->body.data, message->body.length);
    kvs_destroy(kvs);
    tree_destroy(tree);
    hang_report_destroy(hang_report);
}

static bool run_mesh(const struct buf *input)
{
    struct reader wire = reader_of(input->data, input->length);
    struct frame_decoder decoder = {0};
    enum frame_result result = FRAME_TAKEN;
    struct message *whole = NULL;
    struct error error;
    struct fixture fixture;
    int rc = 0;

    fixture_open(&fixture);
    while (rc == 0 && result == FRAME_TAKEN && wire.left > 0) {
        result = wire_take_frame(&wire, &decoder, SIZE_MAX, &whole, &error);
        if (!whole)
            continue;
        assert(whole->body.length < input->length);
        body_decode(&fixture, whole);
        rc = mesh_dispatch(fixture.mesh, whole, false);
        message_unref(whole);
    }
    bool accepted = rc == 0 && result == FRAME_TAKEN;
    frame_decoder_release(&decoder);
    fixture_close(&fixture);
    return accepted;
}

static void sample_pmi(struct buf *input)
{
    buf_printf(
        input,
        "cmd=init pmi_version=1 pmi_subversion=1\ncmd=get_maxes\ncmd=put "
        "kvsname=k key=a value=b c\ncmd=get kvsname=k key=a\n"
        "cmd=barrier_in\ncmd=barrier_in "
        "group=0,1:7\nmcmd=spawn\nexecname=a\nnprocs=1\narg1=b\ntotspawns="
        "1\nspawnssofar=1\nendcmd\ncmd="
        "publish_name service=s port=p\n"
        "cmd=finalize\ncmd=abort exitcode=3 message=so long\nand more\n");
}

static void changed_cb(int rank, void *arg)
{
    assert(rank == 0 || rank == 1);
}

static void aborted_cb(int rank, int code, const char *text, void *arg)
{
    assert(!strchr(text, '\n'));
}

static void protocol_error_cb(int rank, const char *how, const char *hint,
                              void *accepted)
{
    *(bool *)accepted = false;
}

static void gathered_cb(void *arg)
{
}

/* Both ranks send INPUT. */
static bool run_pmi(const struct buf *input)
{
    static const struct world_ops ops = {changed_cb, aborted_cb,
                                         protocol_error_cb, NULL, gathered_cb};
    struct error error;
    struct fixture fixture;
    bool accepted = true;
    int fds[2];

    fixture_open(&fixture);
    struct world *world = world_create(
        &(struct world_config){
            .name_stem = "name", .tag_stem = "tag", .plan = fixture.plan},
        &ops, &accepted);
    struct pmi *pmi = pmi_create(fixture.world_table, world);
    world_table_add_world(fixture.world_table, world);
    for (int rank = 0; rank < 2; rank++) {
        fds[rank] = pmi_connect(pmi, rank, &error);
        socket_fill(fds[rank], input);
        pmi_sync(pmi, rank);
    }
    world_table_remove_world(fixture.world_table, world);
    pmi_destroy(pmi);
    assert(TAILQ_EMPTY(&world->waits));
    world_destroy(world);
    close(fds[0]);
    close(fds[1]);
    fixture_close(&fixture);
    return accepted;
}

static void sample_add_body(struct buf *input, enum job_kind kind)
{
    struct message *message = sample_message_create(kind);

    buf_append(input, message->body.data, message->body.length);
    message_unref(message);
}

static void sample_addresses(struct buf *input)
{
    sample_add_body(input, JOB_ADDRESSES);
}

static bool run_addresses(const struct buf *input)
{
    struct addresses_msg msg = {0};

    if (protocol_unpack_addresses(&(struct message){.body = *input}, &msg) < 0)
        return false;
    struct net_candidates candidates =
        net_candidates_find((const struct addresses *[]){&msg.addresses}, 1);
    assert(candidates.count <= msg.addresses.count);
    net_candidates_release(&candidates);
    return true;
}

static void sample_discovery(struct buf *input)
{
    sample_add_body(input, JOB_RESOURCES);
}

/* Placement and display must work for every discovery reply that unpacks. */
static bool run_discovery(const struct buf *input)
{
    struct discovery_reply reply = {0};
    struct fixture fixture;

    fixture_open(&fixture);
    bool accepted = protocol_unpack_resources(&(struct message){.body = *input},
                                              &reply) == 0;
    if (accepted && reply.hardware) {
        const struct placement_slot placement_slot = {0, reply.hardware,
                                                      &reply.resources};
        struct placement *placement = placement_create(
            &(struct placement_request){.cpus = BIND_CORE},
            &(struct rank_request){0}, fixture.plan, &placement_slot);

        assert(hwloc_bitmap_isincluded(placement->bindings[0]->cpus,
                                       reply.resources.mask));
        free(display_as_text(placement));
        free(display_as_json(placement));
        placement_destroy(placement);
    }
    discovery_reply_release(&reply);
    fixture_close(&fixture);
    return accepted;
}

static void sample_options(struct buf *input)
{
    buf_printf(input, "-np\n4\n-c2\n--slot=1/"
                      "3\n--rendezvous\nd\n--ports\n9000-9100\n--timeout\n1:30:"
                      "00\n--grace=2.5m\n-x\nA=b\n--rank-by\nslot\napp\n-n\n");
}

/* Each line of INPUT is one command-line argument. */
static bool run_options(const struct buf *input)
{
    struct strv argv = {0};
    struct options options;

    strv_split(&argv, buf_text(input), "\n");
    options_parse(&options, argv.items ? argv.items : (char *const[]){NULL});

    const struct config *config = &options.config;
    bool accepted = config->config_error.status == 0;
    assert(accepted
               ? config->apps.items[0].argv.count > 0 || config->job.dry_run ||
                     config->job.check || options.queried_job
               : config->config_error.text[0] != '\0');
    assert(config->slot.index == 0 || config->slot.index < config->slot.count);
    assert(config->world.plan.counts.ranks <= RANKS_MAX);
    assert(config->join_timeout > 0 && config->join_timeout <= SECONDS_MAX);
    assert(config->timeout >= 0 && config->timeout <= SECONDS_MAX);
    assert(config->job.peer_timeout_ms > 0);
    assert(config->job.low_port <= config->job.high_port);
    options_release(&options);
    strv_release(&argv);
    return accepted;
}

const struct target targets[] = {
    {"ad", run_ad, sample_ad},
    {"chirp", run_chirp, sample_chirp},
    {"user_log", run_user_log, sample_user_log},
    {"record", run_record, sample_record},
    {"mesh", run_mesh, sample_mesh},
    {"pmi", run_pmi, sample_pmi},
    {"options", run_options, sample_options},
    {"addresses", run_addresses, sample_addresses},
    {"discovery", run_discovery, sample_discovery},
    {"archive", run_archive, sample_archive},
    {"mpirun", run_mpirun, sample_mpirun},
    {"srun", run_srun, sample_srun},
    {"step", run_step, sample_step},
    {"query", run_query, sample_query},
    {"status", run_status, sample_status},
    {NULL, NULL, NULL},
};
