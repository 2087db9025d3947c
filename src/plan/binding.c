#include "plan/binding.h"

#include <stdlib.h>

#include "base/job_limits.h"

struct place *place_create(hwloc_const_bitmap_t mask, int threads)
{
    struct place *place = xcalloc(1, sizeof(*place));

    place->cpus = bitset_copy(mask);
    place->threads = threads;
    place->package_rank = -1;
    return place;
}

void place_destroy(struct place *place)
{
    if (!place)
        return;
    hwloc_bitmap_free(place->cpus);
    strv_release(&place->gpus);
    strv_release(&place->nics);
    strv_release(&place->variables);
    strv_release(&place->reasons);
    free(place);
}

char *place_cpus_text(const struct place *place)
{
    return place->is_bound ? bitset_text(place->cpus) : xstrdup("");
}

void place_set(struct place *place, const char *name, const char *value,
               const char *reason)
{
    char *assignment = xasprintf("%s=%s", name, value);

    strv_append(&place->variables, assignment);
    strv_append(&place->reasons, reason);
    free(assignment);
}

void place_default(struct place *place, const struct strv *presets,
                   const char *name, const char *value, const char *reason)
{
    if (!strv_getenv(presets, name))
        place_set(place, name, value, reason);
}

void place_pack(const struct place *place, struct buf *out)
{
    bitset_pack(place->cpus, out);
    buf_pack_int(out, place->is_bound);
    buf_pack_int(out, place->threads);
    buf_pack_int(out, place->package_rank);
    strv_pack(&place->gpus, out);
    strv_pack(&place->nics, out);
    strv_pack(&place->variables, out);
    strv_pack(&place->reasons, out);
}

struct place *place_unpack(struct reader *reader)
{
    struct place *place = xcalloc(1, sizeof(*place));

    place->cpus = bitset_unpack(reader, SLOT_CPUS_MAX);
    place->is_bound = reader_bool(reader);
    place->threads = reader_int(reader, 1, SLOT_CPUS_MAX);
    place->package_rank = reader_int(reader, -1, RANKS_MAX);
    strv_unpack(&place->gpus, reader, MESSAGE_TEXT_MAX);
    strv_unpack(&place->nics, reader, MESSAGE_TEXT_MAX);
    strv_unpack(&place->variables, reader, MESSAGE_TEXT_MAX);
    strv_unpack(&place->reasons, reader, MESSAGE_TEXT_MAX);
    reader->failed |= place->reasons.count != place->variables.count;
    return place;
}
