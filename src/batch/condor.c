#include "batch/condor.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/job_limits.h"
#include "base/text.h"
#include "batch/condor_chirp.h"
#include "batch/condor_classad.h"
#include "batch/condor_config.h"
#include "batch/condor_gang.h"
#include "batch/condor_parallel.h"
#include "batch/query_files.h"

/* Newer pools have a nested ad for each GPU, "GPUs_GPU_c4a646d7".  Older ones
 * have attributes such as "CUDA0DevicePciBusId". */
static void condor_describe_gpu(const struct classad *ad, struct gpu *gpu)
{
    char *name = xasprintf("GPUs_%s", gpu->id);

    for (char *letter = name; *letter; letter++)
        *letter = isalnum((unsigned char)*letter) ? *letter : '_';
    struct classad *nested = classad_nested(ad, name);
    const char *prefix = nested ? "" : name + strlen("GPUs_");
    char *pci_name = xasprintf("%sDevicePciBusId", prefix);
    char *uuid_name = xasprintf("%sDeviceUuid", prefix);
    char *pci = classad_string(nested ? nested : ad, pci_name);
    char *uuid = classad_string(nested ? nested : ad, uuid_name);

    gpu_set_from_ad(gpu, pci, uuid);
    classad_destroy(nested);
    free(uuid);
    free(pci);
    free(uuid_name);
    free(pci_name);
    free(name);
}

static int condor_read_gpus(struct slot *slot, const struct classad *ad,
                            struct error *error)
{
    char *assigned = classad_string(ad, "AssignedGPUs");
    const char *list = assigned ? assigned : getenv("_CONDOR_AssignedGPUs");
    int rc = gpus_parse(&slot->gpus, list ? list : "", VENDOR_UNKNOWN,
                        "HTCondor's AssignedGPUs", error);

    slot->gpus_origin = GPUS_ASSIGNED;
    for (int i = 0; i < slot->gpus.count; i++)
        condor_describe_gpu(ad, &slot->gpus.items[i]);
    free(assigned);
    return rc;
}

static int condor_read_machine_ad(struct slot *slot, struct error *error)
{
    const char *path = getenv("_CONDOR_MACHINE_AD");
    struct classad *ad = classad_load(path, error);
    int megabytes = 0;

    if (!ad)
        return -1;
    /* Cpus is what was granted, which may differ from the job's RequestCpus. */
    int rc = classad_int(ad, "Cpus", 1, SLOT_CPUS_MAX, &slot->cpus);
    if (rc < 0)
        error_set(error,
                  "HTCondor's machine ad %s has no Cpus between 1 and %d", path,
                  SLOT_CPUS_MAX);
    else
        rc = condor_read_gpus(slot, ad, error);
    classad_int(ad, "TotalCpus", 1, SLOT_CPUS_MAX, &slot->offered_cpus);
    classad_int(ad, "Memory", 1, INT32_MAX, &megabytes);
    slot->memory_limit = (uint64_t)megabytes << 20;
    slot->granted_cpus = slot->cpus;
    slot->cpus_are_granted = true;
    classad_addresses(ad, &slot->addresses);
    classad_destroy(ad);
    return rc;
}

static int condor_read_job_ad(struct slot *slot, bool whole_job,
                              struct error *error)
{
    const char *path = getenv("_CONDOR_JOB_AD");

    if (!path)
        return 0;
    struct classad *ad = classad_load(path, error);
    if (!ad)
        return -1;
    classad_int(ad, "ProcId", 0, INT32_MAX, &slot->application);
    classad_environment_names(ad, &slot->user_variables);
    if (whole_job) {
        classad_int(ad, "SuccessCheckpointExitCode", 1, STATUS_MAX,
                    &slot->checkpoint_status);
        slot->transfer = transfer_create(ad, slot->scratch, slot->index,
                                         slot->count, slot->gang != NULL);
    }
    classad_destroy(ad);
    return 0;
}

/* HTCondor transfers everything in the spool directory to a starting slot as
 * input, including the rendezvous files.  Remove those copies, which may be
 * stale and contain a secret. */
static void condor_remove_rendezvous_copies(const char *scratch)
{
    struct strv names = {0};

    file_list(scratch, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (!text_starts_with(names.items[i], RENDEZVOUS_FILE_PREFIX))
            continue;
        char *path = xasprintf("%s/%s", scratch, names.items[i]);
        unlink(path);
        free(path);
    }
    strv_release(&names);
}

static int condor_locate_slot(struct slot *slot, struct error *error)
{
    const char *count = getenv("_CONDOR_NPROCS");

    if (!count)
        return 0;
    if (text_to_int(count, 1, SLOTS_MAX, &slot->count) < 0 ||
        text_to_int(getenv("_CONDOR_PROCNO"), 0, slot->count - 1,
                    &slot->index) < 0) {
        error_set(error,
                  "_CONDOR_PROCNO and _CONDOR_NPROCS are not a valid slot "
                  "number and slot count (at most %d slots)",
                  SLOTS_MAX);
        return error_set_hint(error, "use --local to run in this slot alone");
    }
    return 0;
}

static int condor_open_rendezvous(struct slot *slot, struct error *error)
{
    const char *spool = getenv("_CONDOR_REMOTE_SPOOL_DIR");

    if (slot->count == 1)
        return 0;
    if (!spool) {
        error_set(error, "_CONDOR_REMOTE_SPOOL_DIR is not set, so the slots "
                         "cannot rendezvous");
        return error_set_hint(
            error,
            "keep HTCondor's variables in the environment, or use --local");
    }
    condor_config_read_network(slot);
    slot->rendezvous =
        rendezvous_spool_create(spool, getenv("_CONDOR_CHIRP_CONFIG"), error);
    return slot->rendezvous ? 0 : -1;
}

/* With --local, the launcher on every node is slot 0, so check the node number.
 * A launcher that a rank has started does not speak for the job, but that of a
 * job that a rank has submitted does. */
static void condor_describe_access_point(struct slot *slot, bool whole_job)
{
    const char *config = getenv("_CONDOR_CHIRP_CONFIG");
    const char *node = getenv("_CONDOR_PROCNO");
    const char *count = getenv("_CONDOR_NPROCS");
    const char *spool = getenv("_CONDOR_REMOTE_SPOOL_DIR");

    if (!config || (node && strcmp(node, "0") != 0) ||
        (getenv("PCL_RANK") &&
         !strv_contains(&slot->user_variables, "PCL_RANK")))
        return;
    slot->chirp_config = xstrdup(config);
    slot->query_stem = spool ? xasprintf("%s/" QUERY_FILE_PREFIX, spool) : NULL;
    slot->has_other_nodes = !whole_job && count && strcmp(count, "1") != 0;
}

static void condor_log(const char *text)
{
    struct chirp *chirp = NULL;

    if (chirp_connect(getenv("_CONDOR_CHIRP_CONFIG"), &chirp) == 0)
        chirp_log(chirp, text);
    chirp_destroy(chirp);
}

static const struct batch_ops condor_ops = {
    .job_cpus_hint = "raise machine_count or request_cpus",
    .slot_cpus_hint = "raise request_cpus",
    .gpus_hint = "under HTCondor, add request_gpus to the submit file",
    .memory_hint = "raise request_memory",
    .memory_setting = "request_memory = ",
    .join_hint = BATCH_JOIN_HINT,
    .slot_macro = "$(Node)",
    .join_seconds = BATCH_JOIN_SECONDS,
    /* The other slots are sure to start, after their input transfer. */
    .failed_join_seconds = 60,
    .log = condor_log,
    .find_site_mpi = condor_config_find_mpi,
};

static int condor_read_ads(struct slot *slot, bool whole_job,
                           struct error *error)
{
    const char *scratch = getenv("_CONDOR_SCRATCH_DIR");

    if (!getenv("_CONDOR_MACHINE_AD"))
        return 0;
    slot->batch = &condor_ops;
    slot->scratch = realpath(scratch ? scratch : ".", NULL);
    if (!slot->scratch)
        return error_set_errno(error,
                               "cannot find HTCondor's scratch directory %s",
                               scratch ? scratch : ".");
    condor_remove_rendezvous_copies(slot->scratch);
    if (condor_read_job_ad(slot, whole_job, error) < 0)
        return -1;
    condor_describe_access_point(slot, whole_job);
    return condor_read_machine_ad(slot, error);
}

/* The job ad comes early, since a failure must leave the sandbox in order. */
int condor_describe_slot(struct slot *slot, bool whole_job, struct error *error)
{
    bool lacks_lines = condor_parallel_export(error) < 0 && whole_job;

    if (whole_job && condor_locate_slot(slot, error) < 0)
        return -1;
    if (condor_read_ads(slot, whole_job, error) < 0 || lacks_lines ||
        condor_open_rendezvous(slot, error) < 0) {
        transfer_abandon(slot->transfer);
        return -1;
    }
    return 0;
}

static const struct batch_ops gang_ops = {
    .job_cpus_hint = "raise the count after 'queue', or request_cpus",
    .slot_cpus_hint = "raise request_cpus",
    .gpus_hint = "under HTCondor, add request_gpus to the submit file",
    .memory_hint = "raise request_memory",
    .memory_setting = "request_memory = ",
    .join_hint = "if those procs have not run, the pool has too few free slots "
                 "that match, so queue fewer or raise --join-timeout; if they "
                 "have, give all procs the same initialdir or --rendezvous",
    .slot_0_hint =
        "if proc 0 has not run, the pool has too few free slots that "
        "match, so queue fewer or raise --join-timeout; if it has, "
        "give all procs the same initialdir or --rendezvous",
    .slot_macro = "$(Process)",
    .join_seconds = BATCH_JOIN_SECONDS,
    /* The other slots may never start, and the schedd removes them. */
    .failed_join_seconds = 5,
    .slots_can_return = true,
    .log = condor_log,
    .find_site_mpi = condor_config_find_mpi,
};

/* Leave SLOT's gang NULL if the job has a parallel shadow. */
static int condor_locate_gang(struct slot *slot, const char *directory,
                              struct error *error)
{
    const char *path = getenv("_CONDOR_JOB_AD");

    if (getenv("_CONDOR_NPROCS"))
        return 0;
    if (!path || !getenv("_CONDOR_MACHINE_AD")) {
        error_set(error, "--gang needs an HTCondor job, and _CONDOR_JOB_AD or "
                         "_CONDOR_MACHINE_AD is not set");
        return error_set_hint(error,
                              "to try the job on this machine, add --slots N; "
                              "under Slurm, leave out --gang");
    }
    struct classad *ad = classad_load(path, error);
    bool is_parallel = ad && classad_is_true(ad, "WantParallelScheduling");
    slot->gang = ad && !is_parallel ? gang_create(ad, directory, error) : NULL;
    classad_destroy(ad);
    if (!slot->gang)
        return is_parallel ? 0 : -1;
    slot->index = slot->gang->proc;
    slot->count = slot->gang->count;
    return 0;
}

static void condor_open_gang(struct slot *slot)
{
    slot->batch = &gang_ops;
    slot->application = 0;
    if (slot->index != 0) {
        free(slot->chirp_config);
        slot->chirp_config = NULL;
    }
    free(slot->query_stem);
    slot->query_stem = slot->chirp_config ? gang_query_stem(slot->gang) : NULL;
    if (slot->count == 1)
        return;
    condor_config_read_network(slot);
    slot->rendezvous = rendezvous_gang_create(slot->gang, slot->transfer);
}

int condor_describe_gang(struct slot *slot, const char *directory,
                         struct error *error)
{
    int rc = condor_locate_gang(slot, directory, error);
    struct error later;

    if (rc == 0 && !slot->gang)
        return condor_describe_slot(slot, true, error);
    if (condor_read_ads(slot, true, rc < 0 ? &later : error) < 0 || rc < 0) {
        transfer_abandon(slot->transfer);
        return -1;
    }
    condor_open_gang(slot);
    return 0;
}
