#include "plan/binding.h"

#include <stdlib.h>

#include "base/job_limits.h"

struct rank_binding *rank_binding_create(hwloc_const_bitmap_t mask, int threads)
{
    struct rank_binding *binding = xcalloc(1, sizeof(*binding));

    binding->cpus = bitset_copy(mask);
    binding->threads = threads;
    binding->package_rank = -1;
    return binding;
}

void rank_binding_destroy(struct rank_binding *binding)
{
    if (!binding)
        return;
    hwloc_bitmap_free(binding->cpus);
    strv_release(&binding->gpus);
    strv_release(&binding->nics);
    strv_release(&binding->variables);
    strv_release(&binding->reasons);
    free(binding);
}

char *rank_binding_cpus_text(const struct rank_binding *binding)
{
    return binding->is_bound ? bitset_text(binding->cpus) : xstrdup("");
}

void rank_binding_set(struct rank_binding *binding, const char *name,
                      const char *value, const char *reason)
{
    char *assignment = xasprintf("%s=%s", name, value);

    strv_append(&binding->variables, assignment);
    strv_append(&binding->reasons, reason);
    free(assignment);
}

void rank_binding_default(struct rank_binding *binding,
                          const struct strv *user_env, const char *name,
                          const char *value, const char *reason)
{
    if (!strv_getenv(user_env, name))
        rank_binding_set(binding, name, value, reason);
}

void rank_binding_pack(const struct rank_binding *binding, struct buf *out)
{
    bitset_pack(binding->cpus, out);
    buf_pack_int(out, binding->is_bound);
    buf_pack_int(out, binding->threads);
    buf_pack_int(out, binding->package_rank);
    strv_pack(&binding->gpus, out);
    strv_pack(&binding->nics, out);
    strv_pack(&binding->variables, out);
    strv_pack(&binding->reasons, out);
}

struct rank_binding *rank_binding_unpack(struct reader *reader)
{
    struct rank_binding *binding = xcalloc(1, sizeof(*binding));

    binding->cpus = bitset_unpack(reader, SLOT_CPUS_MAX);
    binding->is_bound = reader_bool(reader);
    binding->threads = reader_int(reader, 1, SLOT_CPUS_MAX);
    binding->package_rank = reader_int(reader, -1, RANKS_MAX);
    strv_unpack(&binding->gpus, reader, MESSAGE_TEXT_MAX);
    strv_unpack(&binding->nics, reader, MESSAGE_TEXT_MAX);
    strv_unpack(&binding->variables, reader, MESSAGE_TEXT_MAX);
    strv_unpack(&binding->reasons, reader, MESSAGE_TEXT_MAX);
    reader->failed |= binding->reasons.count != binding->variables.count;
    return binding;
}
