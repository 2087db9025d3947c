#include "job/proto/config.h"

#include <limits.h>
#include <stdlib.h>

#include "base/job_limits.h"

struct config config_complete(const struct config *config,
                              const struct slot *slot)
{
    struct config completed = *config;
    struct rank_request *counts = &completed.settings.plan.counts;

    counts->batch = slot->batch;
    if (slot->cpus_per_task > 1 && !counts->cpus_per_rank &&
        !counts->ranks_per_slot && !counts->ranks_per_gpu)
        counts->cpus_per_rank = slot->cpus_per_task;
    if (slot->batch->slots_are_tasks && !config->has_rank_order)
        completed.settings.plan.order = RANK_BY_SLOT;
    /* PyTorch programs pick their GPU by LOCAL_RANK, so each rank must see all
     * of the slot's GPUs. */
    if (completed.settings.torch &&
        completed.settings.placement.gpus == GPU_BIND_AUTO)
        completed.settings.placement.gpus = GPU_BIND_SLOT;
    if (slot->tasks_own_gpus && !slot->batch->slots_are_tasks &&
        completed.settings.placement.gpus == GPU_BIND_AUTO)
        completed.settings.placement.gpus = GPU_BIND_OWN;
    if (!config->has_join_timeout)
        completed.join_timeout = slot->batch->join_seconds;
    return completed;
}

void settings_release(struct settings *settings)
{
    strv_release(&settings->exports);
    free(settings->directory);
    free(settings->network);
    settings->directory = NULL;
    settings->network = NULL;
}

void settings_pack(const struct settings *settings, struct buf *out)
{
    buf_pack_int(out, settings->plan.counts.ranks);
    buf_pack_int(out, settings->plan.counts.ranks_per_slot);
    buf_pack_int(out, settings->plan.counts.ranks_per_gpu);
    buf_pack_int(out, settings->plan.counts.cpus_per_rank);
    buf_pack_int(out, settings->plan.counts.oversubscribe);
    buf_pack_int(out, (int)settings->plan.order);
    buf_pack_int(out, settings->plan.app_count);
    for (int i = 0; i < settings->plan.app_count; i++)
        buf_pack_int(out, settings->plan.app_ranks[i]);
    buf_pack_int(out, settings->keep_going);
    buf_pack_int(out, settings->torch);
    buf_pack_int(out, (int)settings->rank_keys);
    buf_pack_int(out, settings->dry_run);
    buf_pack_int(out, settings->check);
    buf_pack_int(out, (int)settings->fabric);
    buf_pack_string(out, settings->network ? settings->network : "");
    buf_pack_int(out, settings->low_port);
    buf_pack_int(out, settings->high_port);
    buf_pack_int(out, settings->label);
    buf_pack_int(out, settings->local_output);
    buf_pack_int(out, settings->verbose);
    buf_pack_int(out, settings->peer_timeout_ms);
    buf_pack_string(out, settings->directory ? settings->directory : "");
    strv_pack(&settings->exports, out);
}

static char *text_unpack_optional(struct reader *reader)
{
    const char *text = reader_string(reader, SETTING_TEXT_MAX);

    return text[0] ? xstrdup(text) : NULL;
}

void settings_unpack(struct settings *settings, struct reader *reader)
{
    settings->plan.counts.ranks = reader_int(reader, 0, RANKS_MAX);
    settings->plan.counts.ranks_per_slot =
        reader_int(reader, 0, SLOT_RANKS_MAX);
    settings->plan.counts.ranks_per_gpu = reader_int(reader, 0, SLOT_RANKS_MAX);
    settings->plan.counts.cpus_per_rank = reader_int(reader, 0, SLOT_CPUS_MAX);
    settings->plan.counts.oversubscribe = reader_bool(reader);
    settings->plan.order =
        (enum rank_order)reader_int(reader, RANK_BY_HOST, RANK_BY_SLOT);
    settings->plan.app_count = reader_int(reader, 0, APPS_MAX);
    for (int i = 0; i < settings->plan.app_count; i++)
        settings->plan.app_ranks[i] = reader_int(reader, 0, RANKS_MAX);
    settings->keep_going = reader_bool(reader);
    settings->torch = reader_bool(reader);
    settings->rank_keys =
        (enum key_scope)reader_int(reader, KEYS_AUTO, KEYS_ISLAND);
    settings->dry_run = reader_bool(reader);
    settings->check = reader_bool(reader);
    settings->fabric = (enum fabric)reader_int(reader, FABRIC_AUTO, FABRIC_TCP);
    settings->network = text_unpack_optional(reader);
    settings->low_port = reader_int(reader, 0, UINT16_MAX);
    settings->high_port = reader_int(reader, settings->low_port, UINT16_MAX);
    settings->label = reader_bool(reader);
    settings->local_output = reader_bool(reader);
    settings->verbose = reader_bool(reader);
    settings->peer_timeout_ms = reader_int(reader, 1, INT_MAX);
    settings->directory = text_unpack_optional(reader);
    strv_unpack(&settings->exports, reader, MESSAGE_TEXT_MAX);
}
