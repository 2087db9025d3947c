#include "job/config.h"

#include <limits.h>
#include <stdlib.h>

#include "base/limits.h"

void settings_release(struct settings *settings)
{
    strv_release(&settings->exports);
    free(settings->directory);
    settings->directory = NULL;
}

void settings_pack(const struct settings *settings, struct buf *out)
{
    buf_pack_int(out, settings->plan.share.ranks);
    buf_pack_int(out, settings->plan.share.ranks_per_slot);
    buf_pack_int(out, settings->plan.share.ranks_per_gpu);
    buf_pack_int(out, settings->plan.share.cpus_per_rank);
    buf_pack_int(out, settings->plan.share.oversubscribe);
    buf_pack_int(out, (int)settings->plan.order);
    buf_pack_int(out, settings->dry_run);
    buf_pack_int(out, settings->label);
    buf_pack_int(out, settings->local_output);
    buf_pack_int(out, settings->verbose);
    buf_pack_int(out, settings->peer_timeout_ms);
    buf_pack_string(out, settings->directory ? settings->directory : "");
    strv_pack(&settings->exports, out);
}

void settings_unpack(struct settings *settings, struct reader *reader)
{
    settings->plan.share.ranks = reader_int(reader, 0, RANKS_MAX);
    settings->plan.share.ranks_per_slot = reader_int(reader, 0, SLOT_RANKS_MAX);
    settings->plan.share.ranks_per_gpu = reader_int(reader, 0, SLOT_RANKS_MAX);
    settings->plan.share.cpus_per_rank = reader_int(reader, 0, SLOT_CPUS_MAX);
    settings->plan.share.oversubscribe = reader_bool(reader);
    settings->plan.order =
        (enum rank_order)reader_int(reader, RANK_BY_HOST, RANK_BY_SLOT);
    settings->dry_run = reader_bool(reader);
    settings->label = reader_bool(reader);
    settings->local_output = reader_bool(reader);
    settings->verbose = reader_bool(reader);
    settings->peer_timeout_ms = reader_int(reader, 1, INT_MAX);

    const char *directory = reader_string(reader, SETTING_TEXT_MAX);
    settings->directory = directory[0] ? xstrdup(directory) : NULL;
    strv_unpack(&settings->exports, reader, MESSAGE_TEXT_MAX);
}
