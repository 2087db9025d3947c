#include "job/leader/status_table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "base/text.h"
#include "base/text_table.h"

/* A few odd ranks get a row each, so that their PIDs show. */
enum { UNFOLDED_MAX = 4, ROWS_MAX = 40, HOSTS_NAMED_MAX = 3 };

/* A run of ranks that are alike, in the sorted copy of all ranks. */
struct group {
    const struct status_rank *ranks;
    size_t count;
};

void duration_print(double seconds, struct buf *out)
{
    long long whole = (long long)seconds;

    if (whole >= 3600)
        buf_printf(out, "%lld:%02lld:%02lld", whole / 3600, whole / 60 % 60,
                   whole % 60);
    else
        buf_printf(out, "%lld:%02lld", whole / 60, whole % 60);
}

const char *activity_name(enum rank_activity activity)
{
    static const char *const names[ACTIVITY_COUNT] = {
        [ACTIVITY_UNKNOWN] = "unknown",     [ACTIVITY_NOT_STARTED] = "starting",
        [ACTIVITY_COMPUTING] = "computing", [ACTIVITY_IDLE] = "idle",
        [ACTIVITY_BLOCKED] = "blocked",     [ACTIVITY_STOPPED] = "stopped",
        [ACTIVITY_EXITED] = "exited",
    };

    return names[activity];
}

/* Return 0 if A and B are alike. */
static int rank_compare_kind(const struct status_rank *a,
                             const struct status_rank *b)
{
    const int differences[] = {
        a->sample.world - b->sample.world,
        (int)a->oddities - (int)b->oddities,
        (int)a->sample.activity - (int)b->sample.activity,
        a->sample.wait_status - b->sample.wait_status,
    };

    for (size_t i = 0; i < COUNT_OF(differences); i++) {
        if (differences[i])
            return differences[i];
    }
    return 0;
}

static int rank_compare(const void *left, const void *right)
{
    const struct status_rank *a = left;
    const struct status_rank *b = right;
    int order = rank_compare_kind(a, b);

    return order ? order : a->sample.rank - b->sample.rank;
}

static int group_weight(const struct group *group)
{
    return ffs((int)(group->ranks->oddities | 1U << ODDITY_COUNT));
}

static int group_compare(const void *left, const void *right)
{
    const struct group *a = left;
    const struct group *b = right;

    if (group_weight(a) != group_weight(b))
        return group_weight(a) - group_weight(b);
    if (a->ranks->sample.world == b->ranks->sample.world &&
        a->count != b->count)
        return a->count < b->count ? -1 : 1;
    return rank_compare(a->ranks, b->ranks);
}

/* Return the group's ranks or its slots, as in "0-3,8". */
static char *group_list(const struct group *group, bool wants_slots)
{
    int end = 0;

    for (size_t i = 0; i < group->count; i++)
        end = MAX(end,
                  MAX(group->ranks[i].slot, group->ranks[i].sample.rank) + 1);
    bool *marked = xcalloc((size_t)end, sizeof(bool));
    for (size_t i = 0; i < group->count; i++)
        marked[wants_slots ? group->ranks[i].slot
                           : group->ranks[i].sample.rank] = true;
    char *list = text_ranges(marked, end);
    free(marked);
    return list;
}

static char *group_list_hosts(const struct group *group,
                              const struct status_slot *slots)
{
    struct strv hosts = {0};

    for (size_t i = 0; i < group->count && hosts.count <= HOSTS_NAMED_MAX;
         i++) {
        const char *host = slots[group->ranks[i].slot].host;

        if (!strv_contains(&hosts, host))
            strv_append(&hosts, host);
    }
    strv_sort(&hosts);
    char *list = hosts.count > HOSTS_NAMED_MAX
                     ? xasprintf("%s,...", hosts.items[0])
                     : strv_join(&hosts);
    strv_release(&hosts);
    return list;
}

static char *amount_format(int64_t amount, bool is_memory)
{
    struct buf text = {0};

    if (is_memory)
        return text_bytes((uint64_t)amount);
    duration_print((double)amount / 1000, &text);
    return buf_take(&text);
}

/* Return the least and the most memory or CPU time of a rank in the group. */
static char *group_span(const struct group *group, bool is_memory)
{
    enum rank_activity activity = group->ranks->sample.activity;
    int64_t least = INT64_MAX;
    int64_t most = 0;

    if (activity == ACTIVITY_UNKNOWN || activity == ACTIVITY_NOT_STARTED ||
        activity == ACTIVITY_EXITED)
        return xstrdup("-");
    for (size_t i = 0; i < group->count; i++) {
        const struct rank_sample *sample = &group->ranks[i].sample;
        int64_t amount =
            is_memory ? sample->memory_bytes : sample->cpu_milliseconds;

        least = MIN(least, amount);
        most = MAX(most, amount);
    }
    char *low = amount_format(least, is_memory);
    char *high = amount_format(most, is_memory);
    char *span = strcmp(low, high) == 0 ? xstrdup(low)
                                        : xasprintf("%s to %s", low, high);
    free(high);
    free(low);
    return span;
}

static char *rank_describe_oddities(const struct status_rank *rank)
{
    static const char *const notes[ODDITY_COUNT] = {
        [ODD_STOPPED] = "stopped by a signal or a debugger",
        [ODD_AWAITED] = "a fence waits for it",
        [ODD_MAYBE_AWAITED] = "a fence may wait for it",
        [ODD_NEAR_LIMIT] = "near its slot's memory limit",
        [ODD_BLOCKED] = "waits for a disk or a file server",
        [ODD_IDLE] = "idle while others compute",
        [ODD_COMPUTING] = "computes while others are idle",
        [ODD_LARGE] = "has far more memory than others",
    };
    int status = rank->sample.wait_status;
    struct buf text = {0};

    if (rank->oddities & 1U << ODD_FAILED && WIFSIGNALED(status)) {
        char *name = text_signal_name(WTERMSIG(status));

        buf_printf(&text, "killed by %s", name);
        free(name);
    } else if (rank->oddities & 1U << ODD_FAILED) {
        buf_printf(&text, "exited with status %d", WEXITSTATUS(status));
    }
    for (unsigned oddity = 0; oddity < ODDITY_COUNT; oddity++) {
        if (rank->oddities & 1U << oddity && notes[oddity])
            buf_printf(&text, "%s%s", text.length ? "; " : "", notes[oddity]);
    }
    return buf_take(&text);
}

static char *rank_name_world(const struct status_rank *rank)
{
    if (rank->step == 0)
        return xasprintf("%d", rank->sample.world);
    if (rank->step == rank->sample.world)
        return xasprintf("step %d", rank->step);
    return xasprintf("%d of step %d", rank->sample.world, rank->step);
}

static void table_add_row(struct text_table *table, const struct group *group,
                          const struct status_slot *slots, bool has_worlds)
{
    const struct status_rank *first = group->ranks;

    if (has_worlds)
        text_table_add_cell(table, rank_name_world(first));
    text_table_add_cell(table, group_list(group, false));
    text_table_add_cell(table, group_list(group, true));
    text_table_add_cell(table, group_list_hosts(group, slots));
    text_table_add_cell(table, group->count == 1 && first->sample.pid
                                   ? xasprintf("%d", first->sample.pid)
                                   : xstrdup("-"));
    text_table_add_cells(table, activity_name(first->sample.activity));
    text_table_add_cell(table, group_span(group, false));
    text_table_add_cell(table, group_span(group, true));
    text_table_add_cell(table, rank_describe_oddities(first));
}

/* Fill in a group for each row, and return their number.  RANKS are sorted. */
static size_t ranks_fold(const struct status_rank *ranks, size_t count,
                         struct group *groups)
{
    size_t group_count = 0;

    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               rank_compare_kind(&ranks[first], &ranks[end]) == 0)
            end++;
        size_t size = ranks[first].oddities && end - first <= UNFOLDED_MAX
                          ? 1
                          : end - first;
        for (size_t i = first; i < end; i += size)
            groups[group_count++] = (struct group){&ranks[i], size};
    }
    qsort(groups, group_count, sizeof(*groups), group_compare);
    return group_count;
}

void status_table_print(const struct job_status *status, struct buf *out)
{
    static const char headings[] =
        "WORLD\tRANKS\tSLOTS\tHOSTS\tPID\tSTATE\tCPU TIME\tMEMORY\tNOTE";
    size_t count = status->rank_count;
    size_t omitted_count = 0;

    if (count == 0)
        return;
    bool has_worlds = status->ranks[count - 1].sample.world != 0;
    struct status_rank *ranks = xcalloc(count, sizeof(*ranks));
    struct group *groups = xcalloc(count, sizeof(*groups));
    struct text_table *table =
        text_table_create(has_worlds ? headings : strchr(headings, '\t') + 1);
    memcpy(ranks, status->ranks, count * sizeof(*ranks));
    qsort(ranks, count, sizeof(*ranks), rank_compare);
    size_t group_count = ranks_fold(ranks, count, groups);
    for (size_t i = 0; i < group_count; i++) {
        if (i < ROWS_MAX)
            table_add_row(table, &groups[i], status->slots, has_worlds);
        else
            omitted_count += groups[i].count;
    }
    buf_printf(out, "\n");
    text_table_print(table, out);
    if (omitted_count > 0)
        buf_printf(out, "  and %zu more rank%s, which --json lists\n",
                   omitted_count, text_plural((int)omitted_count));
    text_table_destroy(table);
    free(groups);
    free(ranks);
}
