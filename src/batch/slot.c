#include "batch/slot.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/timer.h"
#include "batch/condor.h"
#include "batch/condor_gang.h"
#include "batch/slurm.h"
#include "host/host.h"
#include "host/topology.h"

/* The hints name HTCondor's settings, because --slots is mainly used to test
 * HTCondor jobs. */
const struct batch_ops no_batch_ops = {
    .job_cpus_hint = "raise machine_count or request_cpus",
    .slot_cpus_hint = "raise request_cpus",
    .gpus_hint = "under HTCondor, add request_gpus to the submit file",
    .memory_hint = "raise request_memory",
    .memory_setting = "request_memory = ",
    .join_hint = BATCH_JOIN_HINT,
    .slot_macro = "$(Node)",
    .join_seconds = BATCH_JOIN_SECONDS,
    .failed_join_seconds = 3,
};

static int slot_simulate(struct slot *slot, int count, struct error *error)
{
    slot->count = count;
    slot->cpus = slot->cpus > count ? slot->cpus / count : 1;
    slot->cpus_are_granted = false;
    slot->is_simulated = true;
    slot->rendezvous = rendezvous_memfd_create(error);
    return slot->rendezvous ? 0 : -1;
}

/* Describe the whole host in the topology file at PATH, instead of this one. */
static int slot_describe_from_topology(struct slot *slot, const char *path,
                                       struct error *error)
{
    hwloc_topology_t topology = topology_read(path, &slot->topology, error) == 0
                                    ? topology_parse(&slot->topology, error)
                                    : NULL;

    if (!topology)
        return -1;
    const char *name =
        hwloc_obj_get_info_by_name(hwloc_get_root_obj(topology), "HostName");
    free(slot->host);
    slot->host =
        xstrndup(name && name[0] ? name : basename(path), HOST_NAME_MAX);
    slot->cpus = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    slot->host_cpus = slot->cpus;
    hwloc_topology_destroy(topology);
    return 0;
}

static int slot_override_gpus(struct slot *slot, const char *list,
                              struct error *error)
{
    gpus_release(&slot->gpus);
    slot->gpus_origin = GPUS_FROM_OPTION;
    return gpus_parse(&slot->gpus, list, VENDOR_UNKNOWN, "--gpus", error);
}

/* Return whether the batch system, and not an option, determines the slots. */
static bool request_uses_batch_slots(const struct slot_request *request)
{
    return !request->local && !request->local_slot_count && !request->count;
}

static enum slurm_role request_slurm_role(const struct slot_request *request)
{
    return request_uses_batch_slots(request) && !request->topology &&
                   !request->gang
               ? slurm_find_role()
               : SLURM_NONE;
}

bool slot_needs_frontend(const struct slot_request *request)
{
    return request_slurm_role(request) == SLURM_FRONTEND;
}

static int slot_describe(struct slot *slot, const struct slot_request *request,
                         struct error *error)
{
    enum slurm_role role = request_slurm_role(request);

    if (request->topology)
        return slot_describe_from_topology(slot, request->topology, error);
    if (request->gang && request_uses_batch_slots(request))
        return condor_describe_gang(slot, request->rendezvous_path, error);
    if (role != SLURM_NONE)
        return slurm_describe_slot(slot, role, request->rendezvous_path, error);
    return condor_describe_slot(slot, request_uses_batch_slots(request), error);
}

/* Only the user can tell the jobs apart that use the directory PATH in turn. */
static int slot_open_directory(struct slot *slot, const char *path,
                               struct error *error)
{
    const char *id = getenv("PCL_RENDEZVOUS_ID");

    if (id && (strlen(id) > RENDEZVOUS_ID_MAX || strchr(id, '/'))) {
        error_set(error, "PCL_RENDEZVOUS_ID cannot be part of a file name");
        return error_set_hint(error, "use at most %d characters and no slash",
                              RENDEZVOUS_ID_MAX);
    }
    char *infix = id && id[0] ? xasprintf("%s.", id) : xstrdup("");
    slot->rendezvous = rendezvous_dir_create(path, infix, error);
    free(infix);
    return slot->rendezvous ? 0 : -1;
}

static int slot_locate(struct slot *slot, const struct slot_request *request,
                       struct error *error)
{
    int rc = slot_describe(slot, request, error);

    if (rc < 0 ||
        (request->gpus && slot_override_gpus(slot, request->gpus, error) < 0))
        return -1;
    if (request->local_slot_count)
        return slot_simulate(slot, request->local_slot_count, error);
    if (!request->count)
        return 0;
    slot->index = request->index;
    slot->count = request->count;
    return slot_open_directory(slot, request->rendezvous_path, error);
}

/* Give a launcher that has executed itself a rendezvous of its own, which holds
 * the record that it has brought. */
static int slot_resume(struct slot *slot, const struct slot_request *request,
                       struct error *error)
{
    if (slot->is_simulated)
        slot->index = request->former_index;
    slot->has_record = request->record->length > 0;
    if (!slot->has_record)
        return 0;
    rendezvous_destroy(slot->rendezvous);
    slot->rendezvous = rendezvous_memfd_create(error);
    return slot->rendezvous
               ? rendezvous_put(slot->rendezvous, RENDEZVOUS_RECORD,
                                request->record, error)
               : -1;
}

struct slot *slot_create(const struct slot_request *request,
                         struct error *error)
{
    struct slot *slot = xcalloc(1, sizeof(*slot));

    slot->start_time = timer_now();
    slot->batch = &no_batch_ops;
    slot->count = 1;
    slot->host = host_name();
    slot->host_cpus = host_online_cpus();
    slot->cpus = host_usable_cpus();
    slot->is_restarted = request->record != NULL;
    if (slot_locate(slot, request, error) < 0 ||
        (request->record && slot_resume(slot, request, error) < 0)) {
        slot_finish(slot, error->status, false);
        slot_destroy(slot);
        return NULL;
    }
    slot->cgroup = cgroup_find_memory_limit();
    slot->memory_is_granted = slot->memory_limit > 0;
    if (!slot->memory_is_granted)
        slot->memory_limit = slot->cgroup.limit;
    return slot;
}

void slot_destroy(struct slot *slot)
{
    if (!slot || (slot->rendezvous && slot->rendezvous->is_stuck))
        return;
    transfer_destroy(slot->transfer);
    rendezvous_destroy(slot->rendezvous);
    gang_destroy(slot->gang);
    strv_release(&slot->addresses);
    strv_release(&slot->user_variables);
    cgroup_release(&slot->cgroup);
    gpus_release(&slot->gpus);
    buf_release(&slot->topology);
    free(slot->excluded_interfaces);
    free(slot->host);
    free(slot->scratch);
    free(slot->chirp_config);
    free(slot->query_stem);
    free(slot);
}

/* After a checkpoint, HTCondor starts the launcher again in the same slot. */
void slot_finish(const struct slot *slot, int status, bool is_evicted)
{
    if (slot->gang && !(slot->rendezvous && slot->rendezvous->is_stuck) &&
        !(slot->checkpoint_status && status == slot->checkpoint_status))
        gang_finish(slot->gang, slot->transfer, status, is_evicted);
}

bool slot_can_return(const struct slot *slot)
{
    return slot->batch->slots_can_return && slot->count > 1;
}

bool slot_may_have_gpus(const struct slot *slot)
{
    return slot->gpus_origin == GPUS_UNSTATED || slot->gpus.count > 0;
}

struct address_filter slot_address_filter(const struct slot *slot,
                                          const char *wanted)
{
    return (struct address_filter){wanted, slot->excluded_interfaces,
                                   &slot->addresses};
}

bool slot_is_thread_default(const struct slot *slot, const char *name,
                            const char *value)
{
    int count = 0;

    return text_to_int(value, 1, INT_MAX, &count) == 0 &&
           count == slot->granted_cpus &&
           !strv_contains(&slot->user_variables, name);
}

bool slot_shares_signal(const struct slot *slot, pid_t sender)
{
    return slot->batch->signals_ranks && slot->batch->signals_ranks(sender);
}

/* The starter is the launcher's parent, or is outside its PID namespace. */
bool slot_risks_unnoticed_eviction(const struct slot *slot, pid_t sender)
{
    return slot->index == 0 && slot->count > 1 &&
           (slot->gang || (transfer_is_whole_job(slot->transfer) &&
                           transfer_waits_for_all(slot->transfer))) &&
           (sender == 0 || sender == getppid());
}

void slot_log_error(const struct slot *slot, const struct error *error)
{
    char *text = error_describe(error);

    if (slot->batch->log)
        slot->batch->log(text);
    free(text);
}
