#include "world/collective.h"

#include <stdlib.h>
#include <string.h>

struct collective {
    struct world_table *world_table;
    const struct proc_set *proc_set;
    bool is_by_slot;
    bool has_timeout;
    struct buf name;
    bool *slots;   /* by slot: it represents a member */
    bool *awaited; /* SLOTS without the skipped ones, once a rank has failed */
    fence_f callback;
    void *arg;
    TAILQ_ENTRY(collective) entry;
};

void proc_set_release(struct proc_set *proc_set)
{
    for (int i = 0; i < proc_set->count; i++)
        free(proc_set->parts[i].ranks);
    free(proc_set->parts);
    *proc_set = (struct proc_set){0};
}

static bool *proc_set_ranks_of(struct proc_set *proc_set, struct world *world)
{
    int at = 0;

    while (at < proc_set->count &&
           proc_set->parts[at].world->plan->world < world->plan->world)
        at++;
    if (at == proc_set->count || proc_set->parts[at].world != world) {
        proc_set->parts = xrealloc(proc_set->parts, (size_t)proc_set->count + 1,
                                   sizeof(*proc_set->parts));
        for (int i = proc_set->count++; i > at; i--)
            proc_set->parts[i] = proc_set->parts[i - 1];
        proc_set->parts[at] = (struct proc_set_part){
            world, xcalloc((size_t)world->plan->rank_count, sizeof(bool))};
    }
    return proc_set->parts[at].ranks;
}

void proc_set_add(struct proc_set *proc_set, struct world *world, int rank)
{
    bool *ranks = proc_set_ranks_of(proc_set, world);

    if (rank == PROC_SET_ALL_RANKS)
        memset(ranks, true, (size_t)world->plan->rank_count);
    else
        ranks[rank] = true;
}

/* Append to NAME an encoding of PROC_SET that does not depend on the order in
 * which members were added: each world, followed by the ranks at which
 * membership starts and stops. */
static void proc_set_pack(const struct proc_set *proc_set, struct buf *name)
{
    for (int i = 0; i < proc_set->count; i++) {
        const struct proc_set_part *part = &proc_set->parts[i];

        buf_pack_int(name, -1 - part->world->plan->world);
        for (int rank = 0; rank < part->world->plan->rank_count; rank++) {
            if (part->ranks[rank] != (rank > 0 && part->ranks[rank - 1]))
                buf_pack_int(name, rank);
        }
    }
}

/* Return an array, indexed by slot, that marks the slots which represent a
 * member.  The caller frees it. */
static bool *collective_mark_slots(const struct collective *collective,
                                   bool with_failed_ranks)
{
    bool *slots =
        xcalloc((size_t)mesh_slot_count(collective->world_table->config.mesh),
                sizeof(bool));

    for (int i = 0; i < collective->proc_set->count; i++) {
        const struct proc_set_part *part = &collective->proc_set->parts[i];
        const struct plan *plan = part->world->plan;

        for (int rank = 0; rank < plan->rank_count; rank++) {
            if (part->ranks[rank] &&
                (with_failed_ranks || !part->world->clients[rank].has_failed))
                slots[collective->is_by_slot ? plan->ranks[rank].slot
                                             : plan_server_of(plan, rank)] =
                    true;
        }
    }
    return slots;
}

static bool proc_set_may_have_failures(const struct proc_set *proc_set)
{
    for (int i = 0; i < proc_set->count; i++) {
        if (proc_set->parts[i].world->has_failed_rank)
            return true;
    }
    return false;
}

/* Have the fence skip each slot whose members have all failed.  Only the lowest
 * slot that still has a live member does this. */
static void collective_skip_failed_slots(struct collective *collective)
{
    if (!proc_set_may_have_failures(collective->proc_set))
        return;
    if (!collective->awaited)
        collective->awaited = collective_mark_slots(collective, true);
    const struct mesh *mesh = collective->world_table->config.mesh;
    const struct fence_entry entry = {&collective->name, collective->slots,
                                      &(struct buf){0}, false, 0};
    bool *live_slots = collective_mark_slots(collective, false);
    bool is_lowest = live_slots[mesh_slot(mesh)] &&
                     !memchr(live_slots, true, (size_t)mesh_slot(mesh));

    for (int slot = 0; slot < mesh_slot_count(mesh) && is_lowest; slot++) {
        if (collective->awaited[slot] && !live_slots[slot]) {
            collective->awaited[slot] = false;
            fences_skip_slot(collective->world_table->fences, &entry, slot);
        }
    }
    free(live_slots);
}

static void done_cb(const struct fence_outcome *outcome, void *arg)
{
    struct collective *collective = arg;

    TAILQ_REMOVE(&collective->world_table->collectives, collective, entry);
    world_table_trim_heap_later(collective->world_table);
    collective->callback(outcome, collective->arg);
    buf_release(&collective->name);
    free(collective->awaited);
    free(collective->slots);
    free(collective);
}

void collective_enter(struct world_table *world_table,
                      const struct collective_entry *entry, fence_f callback,
                      void *arg)
{
    struct collective *collective = xcalloc(1, sizeof(*collective));

    *collective = (struct collective){.world_table = world_table,
                                      .proc_set = entry->proc_set,
                                      .is_by_slot = entry->is_by_slot,
                                      .has_timeout = entry->timeout > 0,
                                      .callback = callback,
                                      .arg = arg};
    for (int i = 0; i < entry->proc_set->count; i++) {
        const struct world *world = entry->proc_set->parts[i].world;

        world->ops->gathered(world->arg);
    }
    buf_pack_string(&collective->name, entry->kind);
    proc_set_pack(entry->proc_set, &collective->name);
    collective->slots = collective_mark_slots(collective, true);
    TAILQ_INSERT_TAIL(&world_table->collectives, collective, entry);
    if (!collective->slots[mesh_slot(world_table->config.mesh)]) {
        done_cb(&(struct fence_outcome){.result = FENCE_CANCELLED}, collective);
        return;
    }
    collective_skip_failed_slots(collective);
    fences_enter(world_table->fences,
                 &(struct fence_entry){&collective->name, collective->slots,
                                       entry->data, entry->has_failed,
                                       entry->timeout},
                 done_cb, collective);
}

void collectives_skip_failed_slots(const struct world_table *world_table)
{
    struct collective *collective = NULL;

    TAILQ_FOREACH (collective, &world_table->collectives, entry)
        collective_skip_failed_slots(collective);
}

bool collectives_have_timeout(const struct world_table *world_table)
{
    const struct collective *collective =
        TAILQ_FIRST(&world_table->collectives);

    while (collective && !collective->has_timeout)
        collective = TAILQ_NEXT(collective, entry);
    return collective != NULL;
}

static bool proc_set_has_world(const struct proc_set *proc_set,
                               const struct world *world)
{
    for (int i = 0; i < proc_set->count; i++) {
        if (proc_set->parts[i].world == world)
            return true;
    }
    return false;
}

void collectives_cancel(const struct world_table *world_table,
                        const struct world *world)
{
    for (struct collective *next = TAILQ_FIRST(&world_table->collectives);
         next;) {
        const struct collective *collective = next;

        next = TAILQ_NEXT(collective, entry);
        if (proc_set_has_world(collective->proc_set, world))
            fences_leave(world_table->fences, collective);
    }
}
