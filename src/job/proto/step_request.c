#include "job/proto/step_request.h"

#include <stdlib.h>

#include "base/job_limits.h"

enum { MICROSECONDS = 1000 * 1000 };

void step_request_release(struct step_request *request)
{
    world_options_release(&request->options);
    strv_release(&request->layout.excluded_hosts);
    apps_release(&request->apps);
    strv_release(&request->environment);
    free(request->directory);
    request->directory = NULL;
}

static void options_pack(const struct world_options *options, struct buf *out)
{
    const struct rank_request *counts = &options->plan.counts;

    buf_pack_int(out, counts->ranks);
    buf_pack_int(out, counts->ranks_per_slot);
    buf_pack_int(out, counts->ranks_per_gpu);
    buf_pack_int(out, counts->cpus_per_rank);
    buf_pack_int(out, counts->oversubscribe);
    buf_pack_int(out, (int)options->plan.order);
    buf_pack_int(out, (int)options->placement.cpus);
    buf_pack_int(out, (int)options->placement.gpus);
    buf_pack_int(out, options->placement.skip_nic_binding);
    strv_pack(&options->exports, out);
    buf_pack_string(out, options->directory ? options->directory : "");
    buf_pack_int(out, options->keep_going);
    buf_pack_int(out, options->torch);
    buf_pack_int(out, (int)options->buffering);
    buf_pack_int(out, options->is_srun);
}

static void options_unpack(struct world_options *options, struct reader *reader)
{
    struct rank_request *counts = &options->plan.counts;

    counts->ranks = reader_int(reader, 0, RANKS_MAX);
    counts->ranks_per_slot = reader_int(reader, 0, SLOT_RANKS_MAX);
    counts->ranks_per_gpu = reader_int(reader, 0, SLOT_RANKS_MAX);
    counts->cpus_per_rank = reader_int(reader, 0, SLOT_CPUS_MAX);
    counts->oversubscribe = reader_bool(reader);
    options->plan.order = (enum rank_order)reader_int(reader, 0, RANK_BY_SLOT);
    options->placement.cpus =
        (enum cpu_binding)reader_int(reader, 0, BIND_NONE);
    options->placement.gpus =
        (enum gpu_binding)reader_int(reader, 0, GPU_BIND_NONE);
    options->placement.skip_nic_binding = reader_bool(reader);
    strv_unpack(&options->exports, reader, MESSAGE_TEXT_MAX);
    const char *directory = reader_string(reader, MESSAGE_TEXT_MAX);
    options->directory = directory[0] ? xstrdup(directory) : NULL;
    options->keep_going = reader_bool(reader);
    options->torch = reader_bool(reader);
    options->buffering = (enum buffering)reader_int(reader, 0, BUFFERING_FULL);
    options->is_srun = reader_bool(reader);
}

static void layout_pack(const struct step_layout *layout, struct buf *out)
{
    buf_pack_int(out, (int)layout->distribution);
    buf_pack_int(out, layout->ranks_per_turn);
    buf_pack_int(out, layout->slot_count);
    buf_pack_int(out, layout->slot_count_max);
    buf_pack_int(out, layout->first_slot);
    buf_pack_int(out, layout->ranks_per_package);
    buf_pack_int(out, layout->ranks_per_numa);
    buf_pack_int(out, layout->gpus_per_rank);
    buf_pack_int(out, layout->gpus_per_slot);
    buf_pack_int(out, layout->gpu_count);
    buf_pack_int(out, layout->divides_slots);
    buf_pack_int(out, layout->wraps);
    buf_pack_int(out, layout->needs_every_host);
    buf_pack_int(out, layout->overlaps);
    strv_pack(&layout->excluded_hosts, out);
}

static void layout_unpack(struct step_layout *layout, struct reader *reader)
{
    layout->distribution =
        (enum distribution)reader_int(reader, 0, DISTRIBUTE_CYCLIC);
    layout->ranks_per_turn = reader_int(reader, 0, RANKS_MAX);
    layout->slot_count = reader_int(reader, 0, RANKS_MAX);
    layout->slot_count_max = reader_int(reader, 0, RANKS_MAX);
    layout->first_slot = reader_int(reader, 0, RANKS_MAX);
    layout->ranks_per_package = reader_int(reader, 0, RANKS_MAX);
    layout->ranks_per_numa = reader_int(reader, 0, RANKS_MAX);
    layout->gpus_per_rank = reader_int(reader, 0, RANKS_MAX);
    layout->gpus_per_slot = reader_int(reader, 0, RANKS_MAX);
    layout->gpu_count = reader_int(reader, 0, RANKS_MAX);
    layout->divides_slots = reader_bool(reader);
    layout->wraps = reader_bool(reader);
    layout->needs_every_host = reader_bool(reader);
    layout->overlaps = reader_bool(reader);
    strv_unpack(&layout->excluded_hosts, reader, MESSAGE_TEXT_MAX);
}

static void seconds_pack(double seconds, struct buf *out)
{
    buf_pack_int64(out,
                   seconds < 0 ? 0 : 1 + (int64_t)(seconds * MICROSECONDS));
}

/* Return -1 for a time that was negative. */
static double seconds_unpack(struct reader *reader)
{
    int64_t packed = reader_int64(reader);

    reader->failed |=
        packed < 0 || packed > (int64_t)SECONDS_MAX * MICROSECONDS + 1;
    return packed > 0 ? (double)(packed - 1) / MICROSECONDS : -1;
}

void step_request_pack(const struct step_request *request, struct buf *out)
{
    options_pack(&request->options, out);
    layout_pack(&request->layout, out);
    apps_pack(&request->apps, out);
    strv_pack(&request->environment, out);
    buf_pack_string(out, request->directory ? request->directory : "");
    buf_pack_int(out, request->stdin_rank + 1);
    buf_pack_int(out, request->label);
    buf_pack_int(out, request->report);
    buf_pack_int(out, request->dry_run);
    buf_pack_int(out, request->json);
    seconds_pack(request->timeout, out);
    seconds_pack(request->grace, out);
}

void step_request_unpack(struct step_request *request, struct reader *reader)
{
    options_unpack(&request->options, reader);
    layout_unpack(&request->layout, reader);
    apps_unpack(&request->apps, reader);
    strv_unpack(&request->environment, reader, MESSAGE_TEXT_MAX);
    request->directory = xstrdup(reader_string(reader, MESSAGE_TEXT_MAX));
    request->stdin_rank = reader_int(reader, 0, RANKS_MAX) - 1;
    request->label = reader_bool(reader);
    request->report = reader_bool(reader);
    request->dry_run = reader_bool(reader);
    request->json = reader_bool(reader);
    request->timeout = seconds_unpack(reader);
    request->grace = seconds_unpack(reader);
    reader->failed |= request->timeout < 0;
    step_request_count_apps(request);
}

void step_request_count_apps(struct step_request *request)
{
    struct plan_request *plan = &request->options.plan;
    const struct apps *apps = &request->apps;

    plan->counts.ranks = apps->count > 0 ? apps->items[0].ranks : 0;
    plan->app_count = apps->count > 1 ? apps->count : 0;
    for (int i = 0; i < plan->app_count; i++)
        plan->app_ranks[i] = apps->items[i].ranks;
}

/* Return whether REQUEST says how many ranks there are, or on which hosts. */
static bool step_request_has_counts(const struct step_request *request)
{
    const struct rank_request *counts = &request->options.plan.counts;
    const struct step_layout *layout = &request->layout;

    for (int i = 0; i < request->apps.count; i++) {
        if (request->apps.items[i].ranks || request->apps.items[i].hosts.count)
            return true;
    }
    return counts->ranks_per_slot || counts->ranks_per_gpu ||
           layout->ranks_per_package || layout->ranks_per_numa ||
           layout->gpu_count;
}

static void step_request_inherit_counts(struct step_request *request,
                                        const struct rank_request *job)
{
    struct rank_request *counts = &request->options.plan.counts;
    struct step_layout *layout = &request->layout;

    counts->ranks_per_slot = job->ranks_per_slot;
    counts->ranks_per_gpu = layout->gpus_per_rank ? 0 : job->ranks_per_gpu;
    layout->divides_slots = counts->ranks_per_slot || counts->ranks_per_gpu;
    /* The job's total is meant for one program in all of its slots. */
    if (request->apps.count == 1 && !layout->slot_count &&
        !layout->first_slot && !layout->excluded_hosts.count)
        request->apps.items[0].ranks = job->ranks;
    step_request_count_apps(request);
}

void step_request_inherit(struct step_request *request,
                          const struct config *config)
{
    struct world_options *options = &request->options;
    struct rank_request *counts = &options->plan.counts;
    const struct world_options *job = &config->world;

    if (!step_request_has_counts(request))
        step_request_inherit_counts(request, &job->plan.counts);
    if (!counts->cpus_per_rank)
        counts->cpus_per_rank = job->plan.counts.cpus_per_rank;
    request->layout.divides_slots &= !counts->cpus_per_rank;
    counts->oversubscribe |= job->plan.counts.oversubscribe;
    counts->batch = job->plan.counts.batch;
    if (options->placement.cpus == BIND_AUTO)
        options->placement.cpus = job->placement.cpus;
    if (options->placement.gpus == GPU_BIND_AUTO)
        options->placement.gpus = job->placement.gpus;
    options->placement.skip_nic_binding |= job->placement.skip_nic_binding;
    if (options->buffering == BUFFERING_UNSET)
        options->buffering = job->buffering;
    options->keep_going |= job->keep_going;
    options->torch |= job->torch;
    /* PyTorch programs pick their GPU by LOCAL_RANK, so each rank must see all
     * of the step's GPUs in its slot. */
    if (options->torch && options->placement.gpus == GPU_BIND_AUTO)
        options->placement.gpus = GPU_BIND_SLOT;
    request->label |= config->job.label;
    if (request->grace < 0)
        request->grace = config->grace;
}
