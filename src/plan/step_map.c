#include "plan/step_map.h"

#include <stdlib.h>
#include <string.h>

#include "base/job_limits.h"
#include "base/text.h"
#include "plan/step_deal.h"

/* Consecutive programs with the same host list, which are placed as one. */
struct app_group {
    int first_app;
    int end_app;
    bool names_hosts;
    struct host_slots hosts;
    int first_rank;
    int ranks;
};

struct mapper {
    struct running_worlds worlds;
    const struct apps *apps;
    struct step_cost cost;
    struct app_group *groups;
    int group_count;
    const struct app_group *unmet; /* the group that last failed to fit */
    int *app_ranks;                /* by program */
    int *limits;                   /* by slot, or NULL */
    int *rooms;                    /* by slot */
    int *used;                     /* by slot */
};

static bool hosts_equal(const struct strv *a, const struct strv *b)
{
    bool is_equal = a->count == b->count;

    for (size_t i = 0; is_equal && i < a->count; i++)
        is_equal = strcmp(a->items[i], b->items[i]) == 0;
    return is_equal;
}

static int mapper_form_groups(struct mapper *mapper, enum rank_order order,
                              struct error *error)
{
    const struct app *apps = mapper->apps->items;

    for (int i = 0; i < mapper->apps->count; i++) {
        if (i > 0 && hosts_equal(&apps[i - 1].hosts, &apps[i].hosts)) {
            mapper->groups[mapper->group_count - 1].end_app++;
            continue;
        }
        struct app_group *group = &mapper->groups[mapper->group_count++];

        *group = (struct app_group){.first_app = i,
                                    .end_app = i + 1,
                                    .names_hosts = apps[i].hosts.count > 0};
        if (host_slots_find(&group->hosts, mapper->worlds, &apps[i].hosts,
                            mapper->cost.layout, order, error) < 0)
            return -1;
    }
    return 0;
}

/* HELD is NULL for the empty allocation. */
static void mapper_measure_rooms(const struct mapper *mapper,
                                 const struct slot_amount *held, int factor)
{
    for (int i = 0; i < mapper->worlds.slot_count; i++)
        mapper->rooms[i] =
            step_cost_room(&mapper->cost, &mapper->worlds.inventories[i],
                           held ? held[i] : (struct slot_amount){0}, factor);
}

static bool mapper_may_oversubscribe(const struct mapper *mapper)
{
    return mapper->cost.counts->oversubscribe ||
           !mapper->worlds.inventories[0].cpus_are_granted;
}

/* Every slot of a step that asks for a total of GPUs needs one of them. */
static int mapper_most_slots(const struct mapper *mapper)
{
    const struct step_layout *layout = mapper->cost.layout;

    if (layout->slot_count_max || layout->slot_count)
        return layout->slot_count_max ? layout->slot_count_max
                                      : layout->slot_count;
    return layout->gpu_count;
}

static int compare_descending(const void *left, const void *right)
{
    return *(const int *)right - *(const int *)left;
}

/* Add up SIZES, by slot, over as many of GROUP's slots as the step may use. */
static int64_t mapper_sum_slots(const struct mapper *mapper,
                                const struct app_group *group, const int *sizes)
{
    int *listed = xcalloc((size_t)group->hosts.count, sizeof(int));
    int most = mapper_most_slots(mapper);
    int64_t sum = 0;
    int count = 0;

    for (int i = 0; i < group->hosts.count; i++) {
        if (!group->hosts.items[i].is_repeat)
            listed[count++] = sizes[group->hosts.items[i].slot];
    }
    if (most && most < count) {
        qsort(listed, (size_t)count, sizeof(int), compare_descending);
        count = most;
    }
    for (int i = 0; i < count; i++)
        sum += listed[i];
    free(listed);
    return sum;
}

/* Return how many ranks GROUP has if its programs do not say. */
static int64_t mapper_default_ranks(const struct mapper *mapper,
                                    const struct app_group *group)
{
    const struct step_layout *layout = mapper->cost.layout;
    int per_gpu = mapper->cost.counts->ranks_per_gpu;
    int64_t listed = 0;

    if (layout->gpu_count && !mapper->cost.counts->ranks_per_slot)
        return layout->gpus_per_rank
                   ? layout->gpu_count / layout->gpus_per_rank
                   : (int64_t)layout->gpu_count * (per_gpu ? per_gpu : 1);
    if (mapper->limits)
        return mapper_sum_slots(mapper, group, mapper->limits);
    int64_t room = mapper_sum_slots(mapper, group, mapper->rooms);
    for (int i = 0; i < group->hosts.count; i++) {
        const struct host_slot *item = &group->hosts.items[i];

        if (!item->quota)
            listed += mapper->rooms[item->slot];
        else if (item->starts_entry)
            listed += item->quota;
    }
    /* A host file's counts are often CPUs, of which a rank may need several. */
    bool is_exact = step_cost_cpus_per_rank(&mapper->cost) == 1 &&
                    !mapper_most_slots(mapper) &&
                    !step_cost_names_gpus(&mapper->cost);
    return is_exact || listed < room ? listed : room;
}

/* Let GROUP's programs without a count divide what the others leave. */
static void mapper_size_apps(const struct mapper *mapper,
                             const struct app_group *group)
{
    int *ranks = mapper->app_ranks;
    int unsized = 0;

    for (int i = group->first_app; i < group->end_app; i++)
        unsized += ranks[i] == 0;
    if (unsized == 0)
        return;
    int64_t left = mapper_default_ranks(mapper, group);
    /* Only a count that the user gave may leave some of -N's slots unused. */
    if (left < mapper->cost.layout->slot_count)
        left = mapper->cost.layout->slot_count;
    for (int i = 0; i < mapper->apps->count; i++) {
        if (!group->names_hosts ||
            (i >= group->first_app && i < group->end_app))
            left -= ranks[i];
    }
    for (int i = group->first_app; i < group->end_app && unsized > 0; i++) {
        if (ranks[i] > 0)
            continue;
        int64_t share = (left + unsized - 1) / unsized;
        ranks[i] = share < 1           ? 1
                   : share > RANKS_MAX ? RANKS_MAX + 1
                                       : (int)share;
        left -= ranks[i];
        unsized--;
    }
}

static int mapper_count_ranks(struct mapper *mapper, struct error *error)
{
    int64_t total = 0;

    for (int i = 0; i < mapper->apps->count; i++)
        mapper->app_ranks[i] = mapper->apps->items[i].ranks;
    if (mapper->app_ranks[0] == 0)
        mapper->app_ranks[0] = mapper->cost.counts->ranks;
    mapper_measure_rooms(mapper, NULL, mapper_may_oversubscribe(mapper));
    for (int i = 0; i < 2 * mapper->group_count; i++) {
        const struct app_group *group =
            &mapper->groups[i % mapper->group_count];

        if (group->names_hosts == (i < mapper->group_count))
            mapper_size_apps(mapper, group);
    }
    for (int i = 0; i < mapper->group_count; i++) {
        struct app_group *group = &mapper->groups[i];

        group->first_rank = (int)total;
        for (int app = group->first_app; app < group->end_app; app++)
            total += mapper->app_ranks[app];
        if (total > RANKS_MAX) {
            error_set(error,
                      "the step would have more than %d ranks, which is the "
                      "limit",
                      RANKS_MAX);
            return error_set_hint(error, "use -n to start fewer ranks");
        }
        group->ranks = (int)total - group->first_rank;
    }
    mapper->cost.rank_count = (int)total;
    return 0;
}

/* Try to fill in SLOTS, by rank.  The groups that name hosts go first, so that
 * the others do not use up those hosts. */
static bool mapper_try(struct mapper *mapper, const struct slot_amount *held,
                       int factor, int *slots)
{
    mapper_measure_rooms(mapper, held, factor);
    memset(mapper->used, 0, (size_t)mapper->worlds.slot_count * sizeof(int));
    for (int i = 0; i < 2 * mapper->group_count; i++) {
        const struct app_group *group =
            &mapper->groups[i % mapper->group_count];
        const struct deal deal = {
            .layout = mapper->cost.layout,
            .hosts = &group->hosts,
            .slot_count = mapper->worlds.slot_count,
            .ranks = group->ranks,
            .slot_count_max = mapper_most_slots(mapper),
            .is_oversubscribed = factor > 0,
            .rooms = mapper->rooms,
            .limits = mapper->limits,
            .used = mapper->used,
        };

        if (group->names_hosts == (i < mapper->group_count) &&
            !deal_ranks(&deal, slots + group->first_rank)) {
            mapper->unmet = group;
            return false;
        }
    }
    return true;
}

/* Return the least oversubscription with which the step fits in the empty
 * allocation, which is 0 for none, or -1 if it does not fit. */
static int mapper_find_factor(struct mapper *mapper, int *slots)
{
    for (int factor = 0; factor < 2 * SLOT_RANKS_MAX;
         factor += 1 + factor / 4) {
        if (mapper_try(mapper, NULL, factor, slots))
            return factor;
    }
    return -1;
}

static const struct batch_ops *mapper_batch(const struct mapper *mapper)
{
    const struct batch_ops *batch = mapper->cost.counts->batch;

    return batch ? batch : &no_batch_ops;
}

static const char *group_owner(const struct app_group *group)
{
    return group->names_hosts ? "the hosts named have" : "the job has";
}

static int mapper_refuse_cpus(const struct mapper *mapper, struct error *error)
{
    const struct app_group *group = mapper->unmet;
    int cpus = step_cost_cpus_per_rank(&mapper->cost);
    int most = mapper_most_slots(mapper);
    int room = (int)mapper_sum_slots(mapper, group, mapper->rooms);
    int ranks = group->names_hosts ? group->ranks : mapper->cost.rank_count;

    if (room >= ranks) {
        error_set(error,
                  "the step puts more ranks of %d CPU%s in a slot than "
                  "the slot has room for",
                  cpus, text_plural(cpus));
        return error_set_hint(
            error,
            "lower the ranks for each node or host, %s, or add "
            "--oversubscribe",
            mapper_batch(mapper)->slot_cpus_hint);
    }
    error_set(error, "the step needs %d rank%s of %d CPU%s, but %s room for %d",
              ranks, text_plural(ranks), cpus, text_plural(cpus),
              group_owner(group), room);
    if (most)
        error_reword(error, "%s in %d slot%s", error->text, most,
                     text_plural(most));
    return error_set_hint(
        error, "use fewer ranks or CPUs per rank, %s, or add --oversubscribe",
        room ? rank_request_hint(mapper->cost.counts)
             : mapper_batch(mapper)->slot_cpus_hint);
}

/* Explain why the step would not fit however many CPUs its slots had. */
static int mapper_refuse_shape(const struct mapper *mapper, struct error *error)
{
    const struct app_group *group = mapper->unmet;
    int wanted = mapper->cost.layout->slot_count;
    int slots = 0;
    int gpus = 0;

    for (int i = 0; i < group->hosts.count; i++) {
        const struct host_slot *item = &group->hosts.items[i];

        slots += !item->is_repeat;
        gpus +=
            item->is_repeat ? 0 : mapper->worlds.inventories[item->slot].gpus;
    }
    if (wanted > slots) {
        error_set(error, "the step needs %d nodes, but %s %d slot%s for it",
                  wanted, group_owner(group), slots, text_plural(slots));
        return error_set_hint(error, "lower -N, or give the job more slots");
    }
    if (step_cost_names_gpus(&mapper->cost)) {
        error_set(error,
                  "the step's %d rank%s cannot get the GPUs asked for, since "
                  "%s %d GPU%s in %d slot%s",
                  group->ranks, text_plural(group->ranks), group_owner(group),
                  gpus, text_plural(gpus), slots, text_plural(slots));
        return error_set_hint(error, "use fewer ranks or GPUs, or %s",
                              mapper_batch(mapper)->gpus_hint);
    }
    error_set(error,
              "the step needs %d rank%s, which is more than its ranks per node "
              "give in the slots that it may use",
              group->ranks, text_plural(group->ranks));
    return error_set_hint(error, "lower -n, or raise the ranks per node");
}

static int mapper_choose_slots(struct mapper *mapper,
                               const struct slot_amount *held, int *slots,
                               struct error *error)
{
    int factor = mapper_find_factor(mapper, slots);

    if (factor < 0)
        return mapper_refuse_shape(mapper, error);
    if (factor > 0 && !mapper_may_oversubscribe(mapper)) {
        mapper_try(mapper, NULL, 0, slots);
        return mapper_refuse_cpus(mapper, error);
    }
    if (mapper->worlds.count == 0 || mapper_try(mapper, held, factor, slots) ||
        (mapper->cost.layout->overlaps &&
         mapper_try(mapper, NULL, factor, slots)))
        return 0;
    return error_set_status(error, 0,
                            "other steps hold the CPUs or GPUs that it needs");
}

static int mapper_run(struct mapper *mapper, const struct slot_amount *held,
                      struct rank_map *rank_map, struct error *error)
{
    if (mapper_count_ranks(mapper, error) < 0)
        return -1;
    rank_map->rank_count = mapper->cost.rank_count;
    rank_map->slots = xcalloc((size_t)rank_map->rank_count, sizeof(int));
    rank_map->apps = xcalloc((size_t)rank_map->rank_count, sizeof(int));
    for (int app = 0, rank = 0; app < mapper->apps->count; app++) {
        for (int i = 0; i < mapper->app_ranks[app]; i++)
            rank_map->apps[rank++] = app;
    }
    return mapper_choose_slots(mapper, held, rank_map->slots, error);
}

int step_map_ranks(struct running_worlds worlds, struct step_demand demand,
                   const struct slot_amount *held, struct rank_map *rank_map,
                   struct error *error)
{
    size_t app_count = (size_t)demand.apps->count;
    struct mapper mapper = {
        .worlds = worlds,
        .apps = demand.apps,
        .cost = {&demand.plan->counts, demand.layout,
                 demand.gpus != GPU_BIND_NONE, 0},
        .groups = xcalloc(app_count, sizeof(struct app_group)),
        .app_ranks = xcalloc(app_count, sizeof(int)),
        .rooms = xcalloc((size_t)worlds.slot_count, sizeof(int)),
        .used = xcalloc((size_t)worlds.slot_count, sizeof(int)),
    };

    mapper.limits = step_cost_limits(&mapper.cost, worlds);
    int rc = mapper_form_groups(&mapper, demand.plan->order, error);
    if (rc == 0)
        rc = mapper_run(&mapper, held, rank_map, error);
    for (int i = 0; i < mapper.group_count; i++)
        free(mapper.groups[i].hosts.items);
    free(mapper.groups);
    free(mapper.app_ranks);
    free(mapper.limits);
    free(mapper.rooms);
    free(mapper.used);
    return rc;
}
