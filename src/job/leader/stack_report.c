#include "job/leader/stack_report.h"

#include <stdlib.h>

#include "base/text.h"
#include "job/leader/leader_private.h"
#include "stack/collector.h"

/* The extra time is for the levels of the mesh. */
enum { REPLY_MILLISECONDS = COLLECTOR_SECONDS * 1000 + 1500 };

struct stack_report {
    const struct leader *leader;
    int step;
    size_t stacks_max;
    stack_report_f done; /* NULL once it must not run */
    void *arg;
};

/* Append whose stack GROUP is, as in "step 2, ranks 0-1,3".  The world may have
 * ended since. */
static void group_print_ranks(const struct stack_report *report,
                              const struct stack_group *group, struct buf *out)
{
    const struct planned_world *world =
        planner_find(report->leader->planner, group->world);
    int step = world ? world->step : 0;
    int first = hwloc_bitmap_first(group->ranks);
    int count = hwloc_bitmap_weight(group->ranks);
    char *ranks = bitset_text(group->ranks);

    if (step != report->step)
        buf_printf(out, "step %d, ", step);
    if (group->world != step)
        buf_printf(out, "world %d, ", group->world);
    if (group->world == MAIN_WORLD && report->leader->config->job.has_script)
        buf_printf(out, "the job script (process %d)", group->pid);
    else if (count == 1 && world && first < world->plan->rank_count)
        buf_printf(out, "rank %d (slot %d on %s, process %d)", first,
                   world->plan->ranks[first].slot,
                   plan_slot_of(world->plan, first)->inventory->host,
                   group->pid);
    else
        buf_printf(out, "rank%s %s", text_plural(count), ranks);
    free(ranks);
}

/* The smallest groups are the likeliest cause of a hang, and the largest shows
 * what the others wait in. */
static void set_print_groups(const struct stack_report *report,
                             const struct stack_set *set, struct buf *out)
{
    size_t omitted_count = 0;
    int omitted_rank_count = 0;

    stack_set_sort(set);
    for (size_t i = 0; i < set->count; i++) {
        const struct stack_group *group = &set->groups[i];

        if (i + 1 >= report->stacks_max && i + 1 < set->count) {
            omitted_count++;
            omitted_rank_count += hwloc_bitmap_weight(group->ranks);
            continue;
        }
        group_print_ranks(report, group, out);
        buf_printf(out, ": %s", group->text);
    }
    if (omitted_count > 0)
        buf_printf(out, "not shown: %d rank%s in %zu other place%s\n",
                   omitted_rank_count, text_plural(omitted_rank_count),
                   omitted_count, text_plural((int)omitted_count));
}

static void set_print_missing_slots(const struct stack_report *report,
                                    const struct stack_set *set,
                                    struct buf *out)
{
    const struct leader *leader = report->leader;
    const struct step *step = leader_find_step(leader, report->step);
    hwloc_bitmap_t unnamed = bitset_create();
    size_t named_count = 0;

    for (int slot = 0; step && slot < leader->slot->count; slot++) {
        if (bitset_has(set->slots, slot) ||
            (report->step != 0 && !step->is_used[slot]))
            continue;
        if (named_count++ >= report->stacks_max) {
            bitset_add(unnamed, slot);
            continue;
        }
        char *name = step_name_slot(step, slot, true);
        buf_printf(out, "%s did not answer", name);
        if (slot != 0 && mesh_next_hop(leader->mesh, slot) != slot &&
            !bitset_has(set->slots, mesh_next_hop(leader->mesh, slot)))
            buf_printf(out, ", but it is reached through slot %d",
                       mesh_next_hop(leader->mesh, slot));
        buf_printf(out, "\n");
        free(name);
    }
    char *rest = bitset_text(unnamed);
    if (*rest)
        buf_printf(out, "these slots did not answer either: %s\n", rest);
    free(rest);
    hwloc_bitmap_free(unnamed);
}

static void replied_cb(int status, struct reader *reply, void *arg)
{
    const struct stack_report *report = arg;
    struct buf text = {0};

    if (!report->done)
        return;
    struct stack_set *set = stack_set_create();
    if (stack_set_merge(set, report->leader->slot->count, reply) == 0) {
        set_print_missing_slots(report, set, &text);
        set_print_groups(report, set, &text);
    }
    report->done(buf_text(&text), report->arg);
    stack_set_destroy(set);
    buf_release(&text);
}

struct stack_report *stack_report_create(const struct leader *leader, int step,
                                         size_t stacks_max, stack_report_f done,
                                         void *arg)
{
    struct stack_report *report = xcalloc(1, sizeof(*report));
    struct buf request = {0};

    *report = (struct stack_report){leader, step, stacks_max, done, arg};
    buf_pack_int(&request, step);
    buf_pack_int(&request, REPLY_MILLISECONDS);
    rpc_call(leader->rpc, 0, RPC_STACKS, &request, replied_cb, report);
    buf_release(&request);
    return report;
}

void stack_report_destroy(struct stack_report *report)
{
    if (report) {
        report->done = NULL;
        rpc_cancel(report->leader->rpc, report);
        free(report);
    }
}
