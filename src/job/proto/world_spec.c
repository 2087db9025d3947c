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

void briefing_pack(const struct settings *settings, const struct plan *plan,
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

struct briefing *briefing_unpack(struct reader *reader,
                                 const struct inventory *own,
                                 const struct apps *apps, int slot,
                                 int slot_count)
{
    struct briefing *briefing = xcalloc(1, sizeof(*briefing));
    struct error error;

    settings_unpack(&briefing->settings, reader);
    name_unpack(briefing->name, reader);
    name_unpack(briefing->tag, reader);
    briefing->job_key = briefing->tag + strlen(NAME_PREFIX);
    briefing->apps = apps;
    briefing->slot_count = slot_count;
    briefing->inventories =
        xcalloc((size_t)slot_count, sizeof(struct inventory));
    for (int i = 0; i < slot_count; i++)
        inventory_unpack(&briefing->inventories[i], reader);
    inventory_restore_details(&briefing->inventories[slot], own);
    if (reader_finished(reader))
        briefing->plan = plan_create(&briefing->settings.plan,
                                     briefing->inventories, slot_count, &error);
    if (!briefing->plan) {
        briefing_destroy(briefing);
        return NULL;
    }
    briefing->bindings = xcalloc((size_t)briefing->plan->rank_count,
                                 sizeof(struct rank_binding *));
    return briefing;
}

int briefing_add_bindings(struct briefing *briefing, int slot,
                          struct reader *reader)
{
    const struct plan *plan = briefing->plan;

    net_config_unpack(&briefing->net_config, reader);
    for (int rank = 0; rank < plan->rank_count && !reader->failed; rank++) {
        if (plan->ranks[rank].slot == slot ||
            plan_server_of(plan, rank) == slot)
            briefing->bindings[rank] = rank_binding_unpack(reader);
    }
    return reader_finished(reader) ? 0 : -1;
}

void briefing_destroy(struct briefing *briefing)
{
    if (!briefing)
        return;
    for (int i = 0; briefing->plan && i < briefing->plan->rank_count; i++)
        rank_binding_destroy(briefing->bindings[i]);
    free(briefing->bindings);
    plan_destroy(briefing->plan);
    spawn_request_release(&briefing->spawn);
    if (!briefing->first) {
        for (int i = 0; i < briefing->slot_count; i++)
            inventory_release(&briefing->inventories[i]);
        free(briefing->inventories);
        settings_release(&briefing->settings);
    }
    free(briefing);
}

void briefing_pack_spawned(const struct spawn_request *spawn,
                           const char *sandbox, const struct rank_map *rank_map,
                           const struct placement *placement, struct buf *out)
{
    buf_pack_int(out, placement->plan->world);
    spawn_request_pack(spawn, out);
    buf_pack_string(out, sandbox);
    rank_map_pack(rank_map, placement->plan->slot_count, out);
    for (int rank = 0; rank < rank_map->rank_count; rank++)
        rank_binding_pack(placement->bindings[rank], out);
}

static void briefing_unpack_plan(struct briefing *briefing, int world,
                                 struct reader *reader)
{
    struct rank_map rank_map;

    rank_map_unpack(&rank_map, briefing->slot_count, reader);
    reader->failed |= rank_map.apps[rank_map.rank_count - 1] !=
                      briefing->spawn.apps.count - 1;
    if (!reader->failed) {
        briefing->plan =
            plan_create_from_map(briefing->first->plan, world, &rank_map,
                                 briefing->settings.plan.counts.cpus_per_rank);
        briefing->bindings =
            xcalloc((size_t)rank_map.rank_count, sizeof(struct rank_binding *));
    }
    for (int rank = 0; rank < rank_map.rank_count && !reader->failed; rank++)
        briefing->bindings[rank] = rank_binding_unpack(reader);
    rank_map_release(&rank_map);
}

struct briefing *briefing_unpack_spawned(const struct briefing *first, int slot,
                                         struct reader *reader)
{
    struct briefing *briefing = xcalloc(1, sizeof(*briefing));
    int world = reader_int(reader, 1, WORLDS_MAX - 1);

    *briefing = *first;
    briefing->first = first;
    briefing->apps = &briefing->spawn.apps;
    briefing->plan = NULL;
    briefing->bindings = NULL;
    spawn_request_unpack(&briefing->spawn, reader);
    spawn_request_translate(&briefing->spawn,
                            reader_string(reader, INVENTORY_TEXT_MAX),
                            first->inventories[slot].sandbox);
    briefing_unpack_plan(briefing, world, reader);
    if (reader_finished(reader))
        return briefing;
    briefing_destroy(briefing);
    return NULL;
}

bool briefing_has_common_apps(const struct briefing *briefing)
{
    return briefing->first || briefing->settings.plan.app_count > 0;
}

int briefing_check_apps(const struct briefing *briefing, struct error *error)
{
    int wanted = briefing->settings.plan.app_count
                     ? briefing->settings.plan.app_count
                     : 1;

    if (briefing->first || briefing->apps->count == wanted)
        return 0;
    return error_set(
        error,
        "it was given %d program%s, and slot 0 %d; use either ':' between "
        "programs, alike in every slot, or a queue statement for each",
        briefing->apps->count, text_plural(briefing->apps->count), wanted);
}

const struct app *briefing_app(const struct briefing *briefing, int app)
{
    return &briefing->apps->items[app < briefing->apps->count &&
                                          briefing_has_common_apps(briefing)
                                      ? app
                                      : 0];
}
