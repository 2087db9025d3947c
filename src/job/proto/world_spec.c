#include "job/proto/world_spec.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/job_limits.h"
#include "base/text.h"

#define NAME_PREFIX "pcl-"

enum { NAME_DIGITS = 32 };

static void name_pack(struct buf *out)
{
    char digits[NAME_DIGITS + 1];

    text_randomize(digits, sizeof(digits));
    buf_pack_string(out, digits);
}

static void name_unpack(char *name, struct reader *reader)
{
    const char *digits = reader_string(reader, NAME_DIGITS);

    reader->failed |= strlen(digits) != NAME_DIGITS;
    snprintf(name, WORLD_STEM_SIZE, NAME_PREFIX "%s", digits);
}

void world_spec_pack(const struct settings *settings, const struct plan *plan,
                     struct buf *out)
{
    settings_pack(settings, out);
    name_pack(out);
    name_pack(out);
    for (int i = 0; i < plan->slot_count; i++) {
        const struct plan_slot *slot = &plan->slots[i];

        inventory_pack(
            slot->inventory,
            slot->rank_count > 0 &&
                plan->apps[plan->ranks[slot->ranks[0]].app].first_slot == i,
            out);
    }
}

static void inventory_restore_details(struct inventory *inventory,
                                      const struct inventory *own)
{
    free(inventory->command);
    free(inventory->directory);
    free(inventory->sandbox);
    inventory->sandbox = xstrdup(own->sandbox);
    inventory->command = xstrdup(own->command);
    inventory->directory = xstrdup(own->directory);
}

struct world_spec *world_spec_unpack(struct reader *reader,
                                     const struct inventory *own,
                                     const struct apps *apps, int slot,
                                     int slot_count)
{
    struct world_spec *spec = xcalloc(1, sizeof(*spec));
    struct error error;

    settings_unpack(&spec->settings, reader);
    name_unpack(spec->name, reader);
    name_unpack(spec->tag, reader);
    spec->job_key = spec->tag + strlen(NAME_PREFIX);
    spec->apps = apps;
    spec->slot_count = slot_count;
    spec->inventories = xcalloc((size_t)slot_count, sizeof(struct inventory));
    for (int i = 0; i < slot_count; i++)
        inventory_unpack(&spec->inventories[i], reader);
    inventory_restore_details(&spec->inventories[slot], own);
    if (reader_finished(reader))
        spec->plan = plan_create(&spec->settings.plan, spec->inventories,
                                 slot_count, &error);
    if (!spec->plan) {
        world_spec_destroy(spec);
        return NULL;
    }
    spec->bindings =
        xcalloc((size_t)spec->plan->rank_count, sizeof(struct rank_binding *));
    return spec;
}

int world_spec_add_bindings(struct world_spec *spec, int slot,
                            struct reader *reader)
{
    const struct plan *plan = spec->plan;

    net_config_unpack(&spec->net_config, reader);
    for (int rank = 0; rank < plan->rank_count && !reader->failed; rank++) {
        if (plan->ranks[rank].slot == slot ||
            plan_server_of(plan, rank) == slot)
            spec->bindings[rank] = rank_binding_unpack(reader);
    }
    return reader_finished(reader) ? 0 : -1;
}

void world_spec_destroy(struct world_spec *spec)
{
    if (!spec)
        return;
    for (int i = 0; spec->plan && i < spec->plan->rank_count; i++)
        rank_binding_destroy(spec->bindings[i]);
    free(spec->bindings);
    plan_destroy(spec->plan);
    spawn_request_release(&spec->spawn);
    if (!spec->first) {
        for (int i = 0; i < spec->slot_count; i++)
            inventory_release(&spec->inventories[i]);
        free(spec->inventories);
        settings_release(&spec->settings);
    }
    free(spec);
}

void world_spec_pack_spawned(const struct spawn_request *spawn,
                             const char *sandbox,
                             const struct rank_map *rank_map,
                             const struct placement *placement, struct buf *out)
{
    buf_pack_int(out, placement->plan->world);
    spawn_request_pack(spawn, out);
    buf_pack_string(out, sandbox);
    rank_map_pack(rank_map, placement->plan->slot_count, out);
    for (int rank = 0; rank < rank_map->rank_count; rank++)
        rank_binding_pack(placement->bindings[rank], out);
}

static void world_spec_unpack_plan(struct world_spec *spec, int world,
                                   struct reader *reader)
{
    struct rank_map rank_map;

    rank_map_unpack(&rank_map, spec->slot_count, reader);
    reader->failed |=
        rank_map.apps[rank_map.rank_count - 1] != spec->spawn.apps.count - 1;
    if (!reader->failed) {
        spec->plan =
            plan_create_from_map(spec->first->plan, world, &rank_map,
                                 spec->settings.plan.counts.cpus_per_rank);
        spec->bindings =
            xcalloc((size_t)rank_map.rank_count, sizeof(struct rank_binding *));
    }
    for (int rank = 0; rank < rank_map.rank_count && !reader->failed; rank++)
        spec->bindings[rank] = rank_binding_unpack(reader);
    rank_map_release(&rank_map);
}

struct world_spec *world_spec_unpack_spawned(const struct world_spec *first,
                                             int slot, struct reader *reader)
{
    struct world_spec *spec = xcalloc(1, sizeof(*spec));
    int world = reader_int(reader, 1, WORLDS_MAX - 1);

    *spec = *first;
    spec->first = first;
    spec->apps = &spec->spawn.apps;
    spec->plan = NULL;
    spec->bindings = NULL;
    spawn_request_unpack(&spec->spawn, reader);
    spawn_request_translate(&spec->spawn,
                            reader_string(reader, INVENTORY_TEXT_MAX),
                            first->inventories[slot].sandbox);
    world_spec_unpack_plan(spec, world, reader);
    if (reader_finished(reader))
        return spec;
    world_spec_destroy(spec);
    return NULL;
}

bool world_spec_has_common_apps(const struct world_spec *spec)
{
    return spec->first || spec->settings.plan.app_count > 0;
}

int world_spec_check_apps(const struct world_spec *spec, struct error *error)
{
    int wanted =
        spec->settings.plan.app_count ? spec->settings.plan.app_count : 1;

    if (spec->first || spec->apps->count == wanted)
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
