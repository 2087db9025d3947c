#include "job/briefing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
    snprintf(name, WORLD_NAME_SIZE, NAME_PREFIX "%s", digits);
}

void briefing_pack(const struct settings *settings, const struct plan *plan,
                   struct buf *out)
{
    settings_pack(settings, out);
    name_pack(out);
    name_pack(out);
    for (int i = 0; i < plan->slot_count; i++) {
        const struct plan_slot *slot = &plan->slots[i];

        inventory_pack(slot->inventory,
                       slot->app >= 0 && plan->apps[slot->app].first_slot == i,
                       out);
    }
}

static void inventory_restore_details(struct inventory *inventory,
                                      const struct inventory *own)
{
    free(inventory->command);
    free(inventory->directory);
    inventory->command = xstrdup(own->command);
    inventory->directory = xstrdup(own->directory);
}

struct briefing *briefing_unpack(struct reader *reader,
                                 const struct inventory *own, int slot,
                                 int slot_count)
{
    struct briefing *briefing = xcalloc(1, sizeof(*briefing));
    struct error error;

    settings_unpack(&briefing->settings, reader);
    name_unpack(briefing->name, reader);
    name_unpack(briefing->tag, reader);
    briefing->job_key = briefing->tag + strlen(NAME_PREFIX);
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
    briefing->places =
        xcalloc((size_t)briefing->plan->rank_count, sizeof(struct place *));
    return briefing;
}

int briefing_add_places(struct briefing *briefing, int slot,
                        struct reader *reader)
{
    const struct plan *plan = briefing->plan;

    wiring_unpack(&briefing->wiring, reader);
    for (int rank = 0; rank < plan->rank_count && !reader->failed; rank++) {
        if (plan->ranks[rank].slot == slot ||
            plan_server_of(plan, rank) == slot)
            briefing->places[rank] = place_unpack(reader);
    }
    return reader_finished(reader) ? 0 : -1;
}

void briefing_destroy(struct briefing *briefing)
{
    if (!briefing)
        return;
    for (int i = 0; briefing->plan && i < briefing->plan->rank_count; i++)
        place_destroy(briefing->places[i]);
    free(briefing->places);
    plan_destroy(briefing->plan);
    for (int i = 0; i < briefing->slot_count; i++)
        inventory_release(&briefing->inventories[i]);
    free(briefing->inventories);
    settings_release(&briefing->settings);
    free(briefing);
}

char *briefing_name_rank(const struct plan *plan, int rank)
{
    return xasprintf("rank %d (slot %d on %s)", rank, plan->ranks[rank].slot,
                     plan_slot_of(plan, rank)->inventory->host);
}
