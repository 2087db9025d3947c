/* The JSON form of --dry-run and --report. */
#include "plan/display.h"

#ifdef HAVE_JANSSON

#include <string.h>

#include "base/json.h"

static json_t *json_of_gpus(const struct placement *placement, int rank)
{
    json_t *list = json_array();

    for (size_t i = 0; i < placement->bindings[rank]->gpus.count; i++) {
        const struct gpu *gpu = placement_gpu_of(placement, rank, i);

        json_array_append_new(list, json_pack("{s:o, s:o}", "id",
                                              json_of_text(gpu->id), "pci",
                                              json_of_text(gpu->pci)));
    }
    return list;
}

static json_t *json_of_nics(const struct rank_binding *binding)
{
    json_t *list = json_array();

    for (size_t i = 0; i < binding->nics.count; i++)
        json_array_append_new(list, json_of_text(binding->nics.items[i]));
    return list;
}

static json_t *json_of_variables(const struct placement *placement, int rank)
{
    const struct rank_binding *binding = placement->bindings[rank];
    const struct resources *resources = placement_resources_of(placement, rank);
    json_t *object = json_object();

    for (size_t i = 0; i < binding->variables.count; i++) {
        const char *variable = binding->variables.items[i];
        char *name = xstrndup(variable, strcspn(variable, "="));

        json_object_set_new(object, name,
                            json_of_text(variable + strlen(name) + 1));
        free(name);
    }
    if (!strv_getenv(&resources->user_env, "OMP_NUM_THREADS"))
        json_object_set_new(object, "OMP_NUM_THREADS",
                            json_sprintf("%d", binding->threads));
    return object;
}

static json_t *json_of_rank(const struct placement *placement, int rank)
{
    const struct plan_slot *slot = plan_slot_of(placement->plan, rank);
    const struct rank_binding *binding = placement->bindings[rank];
    char *cpus = rank_binding_cpus_text(binding);
    json_t *object = json_pack(
        "{s:i, s:i, s:o, s:i, s:s, s:o, s:o, s:o, s:{s:s, s:s*, s:s*}}", "rank",
        rank, "slot", placement->plan->ranks[rank].slot, "host",
        json_of_text(slot->inventory->host), "island", slot->island, "cpus",
        cpus, "gpus", json_of_gpus(placement, rank), "nics",
        json_of_nics(binding), "env", json_of_variables(placement, rank), "why",
        "cpus", binding->cpus_reason, "gpus", binding->gpus_reason, "nics",
        binding->nics_reason);

    free(cpus);
    return xcheck(object);
}

char *display_as_json(const struct placement *placement)
{
    struct buf text = {0};

    /* Dump each rank on its own line, so that only one rank's JSON object is in
     * memory at a time. */
    buf_printf(&text, "{\"ranks\": [");
    for (int rank = 0; rank < placement->plan->rank_count; rank++) {
        json_t *object = json_of_rank(placement, rank);
        char *line = xcheck(json_dumps(object, 0));

        buf_printf(&text, "%s\n  %s", rank ? "," : "", line);
        free(line);
        json_decref(object);
    }
    buf_printf(&text, "\n]}\n");
    return buf_take(&text);
}

#else

char *display_as_json(const struct placement *placement)
{
    return NULL;
}

#endif
