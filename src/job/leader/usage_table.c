#include "job/leader/usage_table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/text_table.h"
#include "base/timer.h"

/* The suggested request is the peak with a margin, rounded up. */
enum { MARGIN_PERCENT = 20, REQUEST_STEP_MIB = 128 };

/* A job of more than ROWS_MAX slots shows EXTREME_ROWS for each extreme. */
enum { ROWS_MAX = 32, EXTREME_ROWS = 4 };

enum column { CPUS, CPU_TIME, CPU_USE, GRANTED, PEAK, COLUMN_COUNT };

static const struct {
    int decimals;
    const char *unit;
} formats[COLUMN_COUNT] = {
    [CPUS] = {0, ""},        [CPU_TIME] = {1, " s"}, [CPU_USE] = {0, "%"},
    [GRANTED] = {0, " MiB"}, [PEAK] = {0, " MiB"},
};

/* The figures of a slot, or the ranges of those of several.  A figure that is
 * not known is negative, which makes a lost slot the least busy. */
struct figures {
    double low[COLUMN_COUNT];
    double high[COLUMN_COUNT];
    bool is_shown; /* in a row of its own */
};

struct usage_row {
    struct slot_usage usage;
    double end_time; /* of the final report */
};

struct usage_table {
    const struct slot *slot;
    struct usage_row *rows; /* by slot */
    double start_time;      /* of the ranks, or 0 */
    int peak;
};

struct usage_table *usage_table_create(const struct slot *slot)
{
    struct usage_table *table = xcalloc(1, sizeof(*table));

    table->slot = slot;
    table->rows = xcalloc((size_t)slot->count, sizeof(*table->rows));
    return table;
}

void usage_table_destroy(struct usage_table *table)
{
    if (table)
        free(table->rows);
    free(table);
}

void usage_table_put(struct usage_table *table, int slot,
                     const struct slot_usage *usage)
{
    table->rows[slot] = (struct usage_row){*usage, timer_now()};
    table->peak = MAX(table->peak, usage->peak);
}

void usage_table_start(struct usage_table *table)
{
    if (table->start_time <= 0)
        table->start_time = timer_now();
}

int usage_table_peak(const struct usage_table *table)
{
    return table->peak;
}

bool usage_table_explain(const struct usage_table *table, int slot,
                         struct error *error)
{
    return slot_usage_explain(&table->rows[slot].usage, table->slot->batch,
                              error);
}

static struct figures usage_table_figures(const struct usage_table *table,
                                          int slot, int cpus)
{
    const struct slot_usage *usage = &table->rows[slot].usage;
    double time = usage->cpu_seconds + usage->cpu_milliseconds / 1000.0;
    double offered = (table->rows[slot].end_time - table->start_time) * cpus;
    struct figures figures = {
        .low = {
            [CPUS] = cpus,
            [CPU_TIME] = usage->is_final ? time : -1,
            [CPU_USE] =
                usage->is_final && offered > 0 ? 100 * time / offered : -1,
            [GRANTED] = usage->granted ? usage->granted : -1,
            [PEAK] = usage->peak ? usage->peak : -1,
        }};

    memcpy(figures.high, figures.low, sizeof(figures.high));
    return figures;
}

static void figures_merge(struct figures *range, const struct figures *slot)
{
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        double value = slot->low[column];

        if (value >= 0 &&
            (range->low[column] < 0 || value < range->low[column]))
            range->low[column] = value;
        range->high[column] = MAX(range->high[column], value);
    }
}

/* Choose the slots for which SIGN times the figure in COLUMN is greatest. */
static void figures_show_extreme(struct figures *slots, int count,
                                 enum column column, int sign)
{
    for (int row = 0; row < EXTREME_ROWS; row++) {
        int best = -1;

        for (int i = 0; i < count; i++) {
            if (!slots[i].is_shown &&
                (best < 0 ||
                 sign * slots[i].low[column] > sign * slots[best].low[column]))
                best = i;
        }
        if (best >= 0)
            slots[best].is_shown = true;
    }
}

static char *figures_describe(const struct figures *figures, enum column column)
{
    if (figures->high[column] < 0)
        return xstrdup(column == CPU_TIME ? "lost" : "-");
    int decimals = formats[column].decimals;
    char *low = xasprintf("%.*f", decimals, figures->low[column]);
    char *high = xasprintf("%.*f", decimals, figures->high[column]);
    char *text = strcmp(low, high) == 0
                     ? xasprintf("%s%s", low, formats[column].unit)
                     : xasprintf("%s-%s%s", low, high, formats[column].unit);

    free(high);
    free(low);
    return text;
}

/* This function frees NAME. */
static void figures_add_row(const struct figures *figures, char *name,
                            const char *host, struct text_table *text)
{
    text_table_add_cell(text, name);
    text_table_add_cell(text, xstrdup(host));
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        text_table_add_cell(text, figures_describe(figures, column));
}

static void usage_table_add_rows(const struct usage_table *table,
                                 const struct inventory *inventories,
                                 bool shows_all, struct text_table *text)
{
    int count = table->slot->count;
    struct figures *slots = xcalloc((size_t)count, sizeof(*slots));
    struct figures others = {0};
    int other_count = 0;

    for (int i = 0; i < count; i++) {
        slots[i] = usage_table_figures(table, i, inventories[i].cpus);
        slots[i].is_shown = shows_all || count <= ROWS_MAX;
    }
    figures_show_extreme(slots, count, PEAK, 1);
    figures_show_extreme(slots, count, CPU_USE, 1);
    figures_show_extreme(slots, count, CPU_USE, -1);
    for (int i = 0; i < count; i++) {
        if (slots[i].is_shown)
            figures_add_row(&slots[i], xasprintf("%d", i), inventories[i].host,
                            text);
        else if (other_count++ == 0)
            others = slots[i];
        else
            figures_merge(&others, &slots[i]);
    }
    if (other_count > 0)
        figures_add_row(&others, xasprintf("%d others", other_count),
                        "(see -v)", text);
    free(slots);
}

/* A slot that ended at its limit may have been stopped from using more. */
static char *usage_table_suggest(const struct usage_table *table)
{
    const struct slot *slot = table->slot;
    int64_t request = (int64_t)table->peak * (100 + MARGIN_PERCENT) / 100;
    bool is_at_limit = false;

    for (int i = 0; i < slot->count; i++)
        is_at_limit |= table->rows[i].usage.near_limit > 0;
    if (slot->batch->slots_are_tasks)
        request = howmany(request, slot->cpus);
    return xasprintf(
        "the largest slot's peak was %d MiB, which suggests %s%jdM%s",
        table->peak, slot->batch->memory_setting,
        (intmax_t)roundup(MAX(request, 1), REQUEST_STEP_MIB),
        is_at_limit ? " or more, as a slot was at its limit" : "");
}

void usage_table_describe(const struct usage_table *table,
                          const struct inventory *inventories, bool shows_all,
                          struct strv *lines)
{
    if (table->start_time <= 0)
        return;
    struct text_table *text = text_table_create(
        "slot\thost\tCPUs\tCPU time\tCPU use\tgranted memory\tpeak memory");
    char *suggestion = usage_table_suggest(table);
    struct buf out = {0};

    usage_table_add_rows(table, inventories, shows_all, text);
    text_table_print(text, &out);
    buf_printf(&out, "%s", suggestion);
    strv_split(lines, buf_text(&out), "\n");
    buf_release(&out);
    free(suggestion);
    text_table_destroy(text);
}
