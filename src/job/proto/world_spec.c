#include "job/proto/world_spec.h"

#include <stdlib.h>

#include "base/text.h"
#include "env/gpu_selection.h"

void world_spec_complete(struct world_spec *spec, const struct job_spec *job,
                         const struct apps *apps, int slot)
{
    const char *first_sandbox = inventory_runs_get(&job->runs, 0)->sandbox;
    const char *sandbox = inventory_runs_get(&job->runs, slot)->sandbox;

    spec->job = job;
    spec->apps = spec->number != MAIN_WORLD ? &spec->spawn.apps : apps;
    spec->plan =
        plan_create_from_runs(&job->runs, spec->number, &spec->rank_map);
    spec->bindings = xcalloc_sparse((size_t)spec->plan->rank_count,
                                    sizeof(struct rank_binding *));
    rank_map_release(&spec->rank_map);
    if (spec->number != MAIN_WORLD)
        spawn_request_translate(&spec->spawn, spec->parent_sandbox, sandbox);
    if (spec->step == 0)
        return;
    text_translate_paths(&spec->options.directory, first_sandbox, sandbox);
    strv_translate_paths(&spec->options.exports, first_sandbox, sandbox);
    strv_translate_paths(&spec->options.changes, first_sandbox, sandbox);
    if (slot == 0)
        return;
    gpu_selection_remove_foreign(&spec->options.changes);
    gpu_selection_remove_foreign(&spec->options.exports);
    for (int i = 0; i < spec->spawn.apps.count; i++)
        gpu_selection_remove_foreign(&spec->spawn.apps.items[i].exports);
}

void world_spec_destroy(struct world_spec *spec)
{
    if (!spec)
        return;
    for (int i = 0; spec->plan && i < spec->plan->rank_count; i++)
        rank_binding_destroy(spec->bindings[i]);
    free(spec->bindings);
    plan_destroy(spec->plan);
    rank_map_release(&spec->rank_map);
    free(spec->parent_sandbox);
    spawn_request_release(&spec->spawn);
    world_options_release(&spec->options);
    free(spec);
}

bool world_spec_has_common_apps(const struct world_spec *spec)
{
    return spec->number != MAIN_WORLD || spec->options.plan.app_count > 0;
}

int world_spec_check_apps(const struct world_spec *spec, struct error *error)
{
    int wanted =
        spec->options.plan.app_count ? spec->options.plan.app_count : 1;

    if (spec->number != MAIN_WORLD || spec->apps->count == wanted)
        return 0;
    error_set(error,
              "this slot was given %d program%s, but slot 0 was given %d",
              spec->apps->count, text_plural(spec->apps->count), wanted);
    return error_set_hint(
        error, "either give every slot the same programs, separated by ':', or "
               "use one queue statement for each program");
}

const struct app *world_spec_app(const struct world_spec *spec, int app)
{
    return &spec->apps->items[app < spec->apps->count &&
                                      world_spec_has_common_apps(spec)
                                  ? app
                                  : 0];
}
