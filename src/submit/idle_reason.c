#include "submit/idle_reason.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "batch/batch_command.h"

enum { RESOURCE_COUNT = 4 };

static const struct {
    const char *attribute;
    const char *command;
    const char *unit;
} resources[RESOURCE_COUNT] = {{"Cpus", "request_cpus", ""},
                               {"GPUs", "request_gpus", ""},
                               {"Memory", "request_memory", " MiB"},
                               {"Disk", "request_disk", " KiB"}};

/* The columns of condor_status: these two, and then three for each resource. */
enum { COLUMN_PARTITIONABLE, COLUMN_UNCLAIMED, COLUMN_RESOURCES };
enum { AMOUNT_WANTED, AMOUNT_TOTAL, AMOUNT_FREE, AMOUNT_COUNT };
enum { COLUMN_COUNT = COLUMN_RESOURCES + RESOURCE_COUNT * AMOUNT_COUNT };

/* The sums over the pool's slots that meet the job's other requirements. */
struct census {
    int64_t offers;
    int64_t room; /* for this many of the job's slots, if all were free */
    int64_t free_room;
    int64_t wanted[RESOURCE_COUNT];
    int64_t largest[RESOURCE_COUNT];
};

/* Return the attributes of JOB that its requirements and requests may refer to,
 * as the start of a nested ad.  Within a slot's ad, that slot is then the
 * target. condor_status has -target for this, but release 23.9 ignores it.  The
 * caller frees the result. */
static char *job_nest(const struct queued_job *job)
{
    struct strv lines = {0};
    struct buf text = {0};
    size_t length = 0;

    strv_split(&lines, job->ad, "\n");
    buf_printf(&text, "[TARGET = root");
    while (text.length > length) {
        length = text.length;
        for (size_t i = 0; i < lines.count; i++) {
            char *line = lines.items[i];
            char *name = xstrndup(line, strcspn(line, " ="));

            if (strchr(line, '=') &&
                (fnmatch("Requ@(irements|est*)", name,
                         FNM_EXTMATCH | FNM_CASEFOLD) == 0 ||
                 strcasestr(text.data, name))) {
                buf_printf(&text, "; %s", line);
                line[0] = '\0';
            }
            free(name);
        }
    }
    strv_release(&lines);
    return buf_take(&text);
}

/* Return the expression that gives a slot's line of numbers, which is empty if
 * the slot does not suit JOB.  With requests of 0, the job's Requirements tell
 * that however busy or small the slot is.  The caller frees the result. */
static char *census_columns(const struct queued_job *job)
{
    char *nested = job_nest(job);
    struct buf text = {0};

    buf_printf(&text, "%s", nested);
    for (size_t i = 0; i < RESOURCE_COUNT; i++)
        buf_printf(&text, "; Request%s = 0", resources[i].attribute);
    buf_printf(&text, "].Requirements =!= true ? \"\" : "
                      "join(\" \", int(PartitionableSlot =?= true), "
                      "int(State == \"Unclaimed\" || Activity == \"Idle\")");
    for (size_t i = 0; i < RESOURCE_COUNT; i++) {
        const char *name = resources[i].attribute;

        buf_printf(&text,
                   ", int(%s].Request%s ?: 0), int(TotalSlot%s ?: (%s ?: 0)), "
                   "int(%s ?: 0)",
                   nested, name, name, name, name);
    }
    buf_printf(&text, ")");
    free(nested);
    return buf_take(&text);
}

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static void census_add(struct census *census, char *line)
{
    int64_t columns[COLUMN_COUNT];

    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        char *start = line;

        columns[i] = strtoll(start, &line, 10);
        if (line == start)
            return;
    }
    int64_t room = columns[COLUMN_PARTITIONABLE] ? INT_MAX : 1;
    int64_t free_room = columns[COLUMN_UNCLAIMED] ? room : 0;
    for (size_t i = 0; i < RESOURCE_COUNT; i++) {
        const int64_t *amounts = columns + COLUMN_RESOURCES + i * AMOUNT_COUNT;
        int64_t wanted = amounts[AMOUNT_WANTED];

        if (wanted > 0) {
            room = smaller(room, amounts[AMOUNT_TOTAL] / wanted);
            free_room = smaller(free_room, amounts[AMOUNT_FREE] / wanted);
        }
        census->wanted[i] = wanted;
        if (amounts[AMOUNT_TOTAL] > census->largest[i])
            census->largest[i] = amounts[AMOUNT_TOTAL];
    }
    census->offers++;
    census->room += room;
    census->free_room += free_room;
}

static int census_take(struct census *census, const struct queued_job *job,
                       bool is_gang, struct error *error)
{
    struct buf text = {0};
    struct strv lines = {0};
    const char *constraint =
        is_gang ? "DynamicSlot =!= true"
                : "DynamicSlot =!= true && isString(DedicatedScheduler)";
    char *columns = census_columns(job);
    int rc =
        batch_command_run((const char *[]){"condor_status", "-constraint",
                                           constraint, "-af", columns, NULL},
                          POOL_QUERY_SECONDS, &text, NULL, error);

    strv_split(&lines, buf_text(&text), "\n");
    for (size_t i = 0; i < lines.count; i++)
        census_add(census, lines.items[i]);
    strv_release(&lines);
    buf_release(&text);
    free(columns);
    return rc;
}

static char *census_explain(const struct census *census, int cluster, int slots,
                            int running)
{
    if (census->offers == 0)
        return xasprintf("no machine meets its requirements, which 'condor_q "
                         "%d -af:r Requirements' prints",
                         cluster);
    for (size_t i = 0; i < RESOURCE_COUNT; i++) {
        if (census->wanted[i] > census->largest[i])
            return xasprintf("no machine can meet its %s of %lld%s; the most "
                             "that one offers is %lld%s",
                             resources[i].command, (long long)census->wanted[i],
                             resources[i].unit, (long long)census->largest[i],
                             resources[i].unit);
    }
    if (census->room == 0)
        return xstrdup("no machine can meet all of its requests at once");
    if (census->room < slots)
        return xasprintf("it needs %d slots at once, and even the empty pool "
                         "has room for only %lld",
                         slots, (long long)census->room);
    if (census->free_room < slots - running)
        return xstrdup("the machines that suit it are busy with other jobs");
    return xasprintf("enough machines are free, but HTCondor has not matched "
                     "them yet; if that lasts, see 'condor_q -better-analyze "
                     "%d'",
                     cluster);
}

char *idle_reason_find(const struct queued_job *job,
                       const struct job_shape *shape, int running)
{
    struct census census = {0};
    struct error error = {0};

    if (census_take(&census, job, shape->scheduling == SCHEDULING_GANG,
                    &error) < 0)
        return xasprintf("the reason is unknown, because %s", error.text);
    return census_explain(&census, job->cluster, shape->slots, running);
}
