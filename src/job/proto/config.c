#include "job/proto/config.h"

#include <stdlib.h>
#include <sys/param.h>

/* Launchers that restart together only have to execute themselves. */
enum { REJOIN_SECONDS = 60 };

bool attempt_doubts_slot_0(const struct attempt *attempt)
{
    return attempt->has_lost_slot_0 && attempt->restart > 0;
}

/* A slot 0 that is alive gives up on a link within --peer-timeout too. */
static double config_join_timeout(const struct config *config,
                                  const struct slot *slot)
{
    double seconds = config->has_join_timeout ? config->join_timeout
                                              : slot->batch->join_seconds;

    if (attempt_doubts_slot_0(&config->attempt))
        return MIN(seconds, config->job.peer_timeout_ms / 1000.0);
    return slot->has_record ? MIN(seconds, REJOIN_SECONDS) : seconds;
}

struct config config_complete(const struct config *config,
                              const struct slot *slot)
{
    struct config completed = *config;
    struct rank_request *counts = &completed.world.plan.counts;

    counts->batch = slot->batch;
    if (slot->cpus_per_task > 1 && !counts->cpus_per_rank &&
        !counts->ranks_per_slot && !counts->ranks_per_gpu)
        counts->cpus_per_rank = slot->cpus_per_task;
    if (slot->batch->slots_are_tasks && !config->has_rank_order)
        completed.world.plan.order = RANK_BY_SLOT;
    /* PyTorch programs pick their GPU by LOCAL_RANK, so each rank must see all
     * of the slot's GPUs. */
    if (completed.world.torch &&
        completed.world.placement.gpus == GPU_BIND_AUTO)
        completed.world.placement.gpus = GPU_BIND_SLOT;
    if (slot->tasks_own_gpus && !slot->batch->slots_are_tasks &&
        completed.world.placement.gpus == GPU_BIND_AUTO)
        completed.world.placement.gpus = GPU_BIND_OWN;
    completed.join_timeout = config_join_timeout(config, slot);
    if (completed.job.dry_run || completed.job.check) {
        completed.job.sync = (struct sync_options){.mode = SYNC_OFF};
        completed.job.has_script = false;
    }
    completed.job.sync.has_steps = completed.job.has_script;
    completed.job.restart = config->attempt.restart;
    completed.job.sync.is_restart = config->attempt.restart > 0;
    if (completed.job.sync.mode == SYNC_AUTO)
        completed.job.sync.mode =
            transfer_is_whole_job(slot->transfer) ? SYNC_ON : SYNC_OFF;
    return completed;
}

void job_options_release(struct job_options *options)
{
    free(options->network);
    sync_options_release(&options->sync);
    options->network = NULL;
}

void world_options_release(struct world_options *options)
{
    strv_release(&options->exports);
    strv_release(&options->changes);
    free(options->directory);
    options->directory = NULL;
}
