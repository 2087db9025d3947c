#include "world/collective.h"

#include <stdlib.h>
#include <string.h>

struct collective {
    struct hub *hub;
    const struct cohort *cohort;
    bool is_by_slot;
    struct buf name;
    bool *slots;   /* that speak for a member */
    bool *awaited; /* those of them that have not been excused */
    fence_f callback;
    void *arg;
    TAILQ_ENTRY(collective) entry;
};

void cohort_release(struct cohort *cohort)
{
    for (int i = 0; i < cohort->count; i++)
        free(cohort->parts[i].ranks);
    free(cohort->parts);
    *cohort = (struct cohort){0};
}

static bool *cohort_ranks_of(struct cohort *cohort, struct world *world)
{
    int at = 0;

    while (at < cohort->count &&
           cohort->parts[at].world->plan->world < world->plan->world)
        at++;
    if (at == cohort->count || cohort->parts[at].world != world) {
        cohort->parts = xrealloc(cohort->parts, (size_t)cohort->count + 1,
                                 sizeof(*cohort->parts));
        for (int i = cohort->count++; i > at; i--)
            cohort->parts[i] = cohort->parts[i - 1];
        cohort->parts[at] = (struct cohort_part){
            world, xcalloc((size_t)world->plan->rank_count, sizeof(bool))};
    }
    return cohort->parts[at].ranks;
}

void cohort_add(struct cohort *cohort, struct world *world, int rank)
{
    bool *ranks = cohort_ranks_of(cohort, world);

    if (rank == COHORT_ALL_RANKS)
        memset(ranks, true, (size_t)world->plan->rank_count);
    else
        ranks[rank] = true;
}

/* The same however the members were listed: each world, and the ranks at which
 * membership starts and stops. */
static void cohort_describe(const struct cohort *cohort, struct buf *name)
{
    for (int i = 0; i < cohort->count; i++) {
        const struct cohort_part *part = &cohort->parts[i];

        buf_pack_int(name, -1 - part->world->plan->world);
        for (int rank = 0; rank < part->world->plan->rank_count; rank++) {
            if (part->ranks[rank] != (rank > 0 && part->ranks[rank - 1]))
                buf_pack_int(name, rank);
        }
    }
}

/* The caller frees the result. */
static bool *collective_mark_slots(const struct collective *collective,
                                   bool with_casualties)
{
    bool *slots = xcalloc((size_t)mesh_slot_count(collective->hub->config.mesh),
                          sizeof(bool));

    for (int i = 0; i < collective->cohort->count; i++) {
        const struct cohort_part *part = &collective->cohort->parts[i];
        const struct plan *plan = part->world->plan;

        for (int rank = 0; rank < plan->rank_count; rank++) {
            if (part->ranks[rank] &&
                (with_casualties || !part->world->clients[rank].is_casualty))
                slots[collective->is_by_slot ? plan->ranks[rank].slot
                                             : plan_server_of(plan, rank)] =
                    true;
        }
    }
    return slots;
}

/* Of the slots that are left, the lowest does it. */
static void collective_excuse(const struct collective *collective)
{
    const struct mesh *mesh = collective->hub->config.mesh;
    const struct fence_entry entry = {&collective->name, collective->slots,
                                      &(struct buf){0}, false, 0};
    bool *living = collective_mark_slots(collective, false);
    bool is_lowest = living[mesh_slot(mesh)] &&
                     !memchr(living, true, (size_t)mesh_slot(mesh));

    for (int slot = 0; slot < mesh_slot_count(mesh) && is_lowest; slot++) {
        if (collective->awaited[slot] && !living[slot]) {
            collective->awaited[slot] = false;
            fences_skip_slot(collective->hub->fences, &entry, slot);
        }
    }
    free(living);
}

static void done_cb(const struct fence_outcome *outcome, void *arg)
{
    struct collective *collective = arg;

    TAILQ_REMOVE(&collective->hub->collectives, collective, entry);
    collective->callback(outcome, collective->arg);
    buf_release(&collective->name);
    free(collective->awaited);
    free(collective->slots);
    free(collective);
}

void collective_enter(struct hub *hub, const struct collective_entry *entry,
                      fence_f callback, void *arg)
{
    struct collective *collective = xcalloc(1, sizeof(*collective));

    *collective = (struct collective){.hub = hub,
                                      .cohort = entry->cohort,
                                      .is_by_slot = entry->is_by_slot,
                                      .callback = callback,
                                      .arg = arg};
    buf_pack_string(&collective->name, entry->kind);
    cohort_describe(entry->cohort, &collective->name);
    collective->slots = collective_mark_slots(collective, true);
    collective->awaited = collective_mark_slots(collective, true);
    TAILQ_INSERT_TAIL(&hub->collectives, collective, entry);
    if (!collective->slots[mesh_slot(hub->config.mesh)]) {
        done_cb(&(struct fence_outcome){.result = FENCE_CANCELLED}, collective);
        return;
    }
    collective_excuse(collective);
    fences_enter(hub->fences,
                 &(struct fence_entry){&collective->name, collective->slots,
                                       entry->data, entry->has_failed,
                                       entry->timeout},
                 done_cb, collective);
}

void collectives_review(const struct hub *hub)
{
    const struct collective *collective = NULL;

    TAILQ_FOREACH (collective, &hub->collectives, entry)
        collective_excuse(collective);
}

static bool cohort_has_world(const struct cohort *cohort,
                             const struct world *world)
{
    for (int i = 0; i < cohort->count; i++) {
        if (cohort->parts[i].world == world)
            return true;
    }
    return false;
}

void collectives_cancel(const struct hub *hub, const struct world *world)
{
    for (struct collective *next = TAILQ_FIRST(&hub->collectives); next;) {
        const struct collective *collective = next;

        next = TAILQ_NEXT(collective, entry);
        if (cohort_has_world(collective->cohort, world))
            fences_leave(hub->fences, collective);
    }
}
