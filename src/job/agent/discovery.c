#include "job/agent/discovery.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/job_limits.h"
#include "base/text.h"
#include "env/ucx_conf.h"
#include "host/devices.h"
#include "host/hardware_scan.h"
#include "host/host.h"
#include "host/topology.h"
#include "host/ucx_probe.h"
#include "job/agent/discovery_gpus.h"
#include "job/proto/protocol.h"

struct survey {
    struct event_base *loop;
    struct mesh *mesh;
    const struct slot *slot;
    bool is_asked;
    struct survey_question question; /* it points to the next two */
    struct island_dirs island_dirs;
    struct settings settings;
    struct strv env; /* as the ranks will find it, but for what we add */
    hwloc_topology_t topology;
    struct survey_answer answer;
    struct ucx_probe *probe;
    struct net_probe_server *probe_server;
    struct net_probe_client *probe_client;
};

void survey_question_pack(const struct survey_question *question,
                          struct buf *out)
{
    buf_pack_int(out, question->island_dirs != NULL);
    if (question->island_dirs)
        island_dirs_pack(question->island_dirs, out);
    buf_pack_int(out, question->wants_hardware);
    buf_pack_int(out, question->wants_addresses);
    buf_pack_int(out, question->wants_probe_server);
    buf_pack_int(out, question->wants_ucx);
    settings_pack(question->settings, out);
}

/* HTCondor's thread count is not the user's, and is left out. */
static void survey_foresee_env(struct survey *survey)
{
    const struct strv *exports = &survey->settings.exports;

    for (char **each = environ; *each; each++) {
        if (!text_starts_with(*each, "OMP_NUM_THREADS=") ||
            !slot_is_thread_default(survey->slot, "OMP_NUM_THREADS",
                                    getenv("OMP_NUM_THREADS")))
            strv_append(&survey->env, *each);
    }
    for (size_t i = 0; i < exports->count; i++)
        strv_putenv(&survey->env, exports->items[i]);
}

int survey_read(struct survey *survey, struct reader *question)
{
    if (survey->is_asked)
        return -1;
    survey->is_asked = true;
    if (reader_bool(question)) {
        survey->island_dirs = island_dirs_unpack(question);
        survey->question.island_dirs = &survey->island_dirs;
    }
    survey->question.wants_hardware = reader_bool(question);
    survey->question.wants_addresses = reader_bool(question);
    survey->question.wants_probe_server = reader_bool(question);
    survey->question.wants_ucx = reader_bool(question);
    survey->question.settings = &survey->settings;
    settings_unpack(&survey->settings, question);
    survey_foresee_env(survey);
    return reader_finished(question) ? 0 : -1;
}

void survey_answer_pack(const struct survey_answer *answer, bool has_hardware,
                        struct buf *out)
{
    buf_pack_int(out, (int)answer->shm_access);
    buf_pack_int(out, answer->device_classes);
    resources_pack(&answer->resources, out);
    rdma_pack(&answer->rdma, out);
    addresses_pack(&answer->addresses, out);
    net_probe_target_pack(&answer->probe_target, out);
    if (has_hardware)
        hardware_pack(answer->hardware, out);
}

void survey_answer_unpack(struct survey_answer *answer, bool has_hardware,
                          struct reader *reader)
{
    answer->shm_access =
        (enum shm_access)reader_int(reader, SHM_ACCESS_NONE, SHM_ACCESS_DIRECT);
    answer->device_classes = reader_int(reader, 0, HAS_ALL_DEVICES);
    resources_unpack(&answer->resources, reader);
    rdma_unpack(&answer->rdma, reader);
    addresses_unpack(&answer->addresses, reader);
    answer->probe_target = net_probe_target_unpack(reader);
    if (has_hardware)
        answer->hardware = hardware_unpack(reader);
}

void survey_answer_release(struct survey_answer *answer)
{
    resources_release(&answer->resources);
    rdma_release(&answer->rdma);
    hardware_destroy(answer->hardware);
}

struct survey *survey_create(struct event_base *loop, struct mesh *mesh,
                             const struct slot *slot)
{
    struct survey *survey = xcalloc(1, sizeof(*survey));

    survey->loop = loop;
    survey->mesh = mesh;
    survey->slot = slot;
    return survey;
}

void survey_close(struct survey *survey)
{
    ucx_probe_destroy(survey->probe);
    net_probe_client_destroy(survey->probe_client);
    net_probe_server_destroy(survey->probe_server);
    survey->probe = NULL;
    survey->probe_client = NULL;
    survey->probe_server = NULL;
}

void survey_destroy(struct survey *survey)
{
    if (!survey)
        return;
    survey_close(survey);
    if (survey->topology)
        hwloc_topology_destroy(survey->topology);
    survey_answer_release(&survey->answer);
    island_dirs_release(&survey->island_dirs);
    settings_release(&survey->settings);
    strv_release(&survey->env);
    free(survey);
}

const struct rdma *survey_rdma(const struct survey *survey)
{
    return &survey->answer.rdma;
}

const struct gpus *survey_gpus(const struct survey *survey)
{
    return &survey->answer.resources.gpus;
}

static int survey_load(struct survey *survey, struct error *error)
{
    const struct slot *slot = survey->slot;
    bool with_gpus = slot->gpus_origin == GPUS_UNSTATED || slot->gpus.count > 0;

    if (!survey->topology)
        survey->topology = slot->topology.length > 0
                               ? topology_parse(&slot->topology, error)
                               : topology_load(with_gpus, error);
    return survey->topology ? 0 : -1;
}

hwloc_topology_t survey_yield_topology(struct survey *survey,
                                       struct error *error)
{
    hwloc_topology_t topology =
        survey_load(survey, error) == 0 ? survey->topology : NULL;

    survey->topology = NULL;
    return topology;
}

const struct island_dirs *survey_island_dirs(const struct survey *survey)
{
    return &survey->island_dirs;
}

static void survey_find_user_env(const struct survey *survey,
                                 struct strv *user_env)
{
    struct strv files = {0};

    if (survey->slot->topology.length == 0)
        ucx_conf_read(&survey->env,
                      survey->settings.directory ? survey->settings.directory
                                                 : ".",
                      &files);
    resources_select_user_env(user_env, &files);
    resources_select_user_env(user_env, &survey->env);
    strv_release(&files);
}

static void survey_suppose_share(struct survey *survey)
{
    struct resources *resources = &survey->answer.resources;

    resources->cpu_ownership = CPU_OWNERSHIP_ASSUMED;
    resources->mask =
        bitset_copy(hwloc_topology_get_topology_cpuset(survey->topology));
    hardware_scan_interfaces(survey->topology, &resources->interfaces);
}

static int survey_find_share(struct survey *survey, struct error *error)
{
    const struct slot *slot = survey->slot;
    const struct settings *settings = &survey->settings;
    const struct address_filter filter =
        slot_address_filter(slot, settings->network);
    struct survey_answer *answer = &survey->answer;

    answer->resources.cpu_ownership =
        slot->cpus_are_granted ? CPU_OWNERSHIP_GRANTED : CPU_OWNERSHIP_NONE;
    answer->resources.offered_cpus = slot->offered_cpus;
    answer->resources.mask = host_affinity();
    answer->device_classes = device_classes_detect() |
                             (answer->resources.gpus.count > 0 ? HAS_GPU : 0);
    answer->rdma = rdma_inspect();
    answer->addresses = addresses_list(&filter);
    if (settings->network && answer->addresses.count == 0)
        return error_set(
            error,
            "--network %.200s names no interface that is up and has "
            "an address there; 'ip address' lists them",
            settings->network);
    addresses_name_interfaces(&answer->addresses,
                              &answer->resources.interfaces);
    if (!survey->question.wants_addresses)
        answer->addresses.count = 0;
    if (survey->question.wants_probe_server)
        survey->probe_server = net_probe_server_create(
            survey->loop,
            settings->low_port ? settings->low_port : slot->low_port,
            settings->low_port ? settings->high_port : slot->high_port);
    answer->probe_target = net_probe_target_of(survey->probe_server);
    return 0;
}

static int survey_find_gpus(struct survey *survey, struct error *error)
{
    struct survey_answer *answer = &survey->answer;

    if (survey_list_gpus(survey->slot, &answer->resources, error) < 0)
        return -1;
    if (survey->question.wants_hardware ||
        survey_needs_hardware(survey->slot, &answer->resources)) {
        if (survey_load(survey, error) < 0)
            return -1;
        answer->hardware = hardware_scan(survey->topology);
    }
    survey_resolve_gpus(survey->slot, &answer->resources, answer->hardware);
    return 0;
}

static void survey_send(const struct survey *survey)
{
    struct message *message =
        message_create(CHANNEL_JOB, JOB_RESOURCES, LANE_BULK);

    survey_answer_pack(&survey->answer, survey->question.wants_hardware,
                       &message->body);
    mesh_send(survey->mesh, 0, message);
}

static void probed_cb(const struct ucx_result *result, void *arg)
{
    struct survey *survey = arg;

    if (!result->is_finished)
        return;
    if (!result->is_absent && !ucx_result_has_rdma(result))
        survey->answer.rdma.state = RDMA_NO_UCX_TRANSPORT;
    survey_send(survey);
}

int survey_take(struct survey *survey, struct error *error)
{
    struct survey_answer *answer = &survey->answer;

    survey_find_user_env(survey, &answer->resources.user_env);
    if (survey_find_gpus(survey, error) < 0)
        return -1;
    if (survey->slot->topology.length > 0)
        survey_suppose_share(survey);
    else if (survey_find_share(survey, error) < 0)
        return -1;
    if (survey->question.island_dirs)
        answer->shm_access = island_dirs_probe(&survey->island_dirs);
    /* Under a low limit UCX would fail for a reason that we know already. */
    if (survey->question.wants_ucx && rdma_is_for_ucx(&answer->rdma) &&
        !rdma_lacks_memlock(&answer->rdma))
        survey->probe = ucx_probe_create(survey->loop, survey->env.items, NULL,
                                         false, probed_cb, survey);
    else
        survey_send(survey);
    return 0;
}

static void sounded_cb(unsigned reached, void *arg)
{
    const struct survey *survey = arg;

    protocol_send_int(survey->mesh, 0, JOB_NET_RESULT, (int)reached);
}

int survey_sound(struct survey *survey, struct reader *order)
{
    struct net_probe_target probe_target = net_probe_target_unpack(order);
    struct strv addresses = {0};

    strv_unpack(&addresses, order, INET6_ADDRSTRLEN);
    bool is_valid = reader_finished(order) && !survey->probe_client;
    if (is_valid)
        survey->probe_client = net_probe_client_create(
            survey->loop, &probe_target, &addresses, sounded_cb, survey);
    strv_release(&addresses);
    return is_valid ? 0 : -1;
}
