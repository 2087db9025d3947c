#include "job/leader/report.h"

#include <string.h>

#include "base/text.h"
#include "plan/display.h"

struct report {
    struct leader_output output;
    bool has_noticed[NOTICE_TOPIC_COUNT];
    bool has_warned[CHECK_COUNT];
    struct error failed_spawn; /* the last one */
};

struct report *report_create(struct leader_output output)
{
    struct report *report = xcalloc(1, sizeof(*report));

    report->output = output;
    return report;
}

void report_destroy(struct report *report)
{
    free(report);
}

static PRINTF_LIKE(2, 3) void report_log_msg(const struct report *report,
                                             const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    report->output.log_msg(text, report->output.arg);
    free(text);
}

/* Print ERROR after PREFIX. */
static void report_log_error(const struct report *report, const char *prefix,
                             const struct error *error)
{
    char *text = error_describe(error);

    report_log_msg(report, "%s%s", prefix, text);
    free(text);
}

static void report_differing_commands(const struct report *report,
                                      const struct plan *plan)
{
    for (int i = 0; i < plan->slot_count; i++) {
        const struct plan_slot *slot = &plan->slots[i];
        int first =
            slot->rank_count == 0
                ? i
                : plan->apps[plan->ranks[slot->ranks[0]].app].first_slot;

        if (strcmp(slot->inventory->command,
                   plan->slots[first].inventory->command) != 0) {
            report_log_msg(report,
                           "slots %d and %d are one MPI application but have "
                           "different arguments ('%.100s' and '%.100s'); each "
                           "rank gets its own slot's arguments",
                           first, i, plan->slots[first].inventory->command,
                           slot->inventory->command);
            return;
        }
    }
}

void report_plan(struct report *report, const struct placement *placement,
                 const struct config *config, const struct strv *warnings)
{
    const struct plan *plan = placement->plan;

    for (int i = 0; config->job.verbose && i < plan->slot_count; i++) {
        const struct inventory *inventory = plan->slots[i].inventory;
        char *name = plan_name_slot(plan, i);

        report_log_msg(report, "%s has %d CPU%s", name, inventory->cpus,
                       text_plural(inventory->cpus));
        free(name);
    }
    if (plan->world == MAIN_WORLD)
        report_differing_commands(report, plan);
    for (size_t i = 0; i < warnings->count; i++)
        report_log_msg(report, "%s", warnings->items[i]);
    if (config->job.dry_run || config->report) {
        char *display = config->json ? display_as_json(placement)
                                     : display_as_text(placement);

        report->output.print(display, report->output.arg);
        free(display);
    }
}

static int report_check(const struct report *report,
                        const struct findings *findings, bool as_json,
                        struct error *error)
{
    char *table =
        as_json ? findings_as_json(findings) : findings_as_text(findings);

    report->output.print(table, report->output.arg);
    free(table);
    if (findings_worst(findings, CHECK_COUNT) < SEVERITY_FAILURE)
        return 0;
    error_set(error, "--check found that the job could not run");
    return error_set_hint(error, "see the fix under each failed check");
}

/* Only a memlock failure stops a job.  A network failure is only printed,
 * because the ranks may never use that network. */
int report_findings(struct report *report, const struct findings *findings,
                    const struct config *config, struct error *error)
{
    bool is_refused =
        findings_worst(findings, CHECK_MEMLOCK) == SEVERITY_FAILURE;

    if (config->job.check)
        return report_check(report, findings, config->json, error);
    for (enum check check = 0; check < CHECK_COUNT; check++) {
        if (findings_worst(findings, check) == SEVERITY_OK ||
            (is_refused && check != CHECK_MEMLOCK))
            continue;
        struct error finding = findings_summarize(findings, check);
        if (is_refused)
            *error = finding;
        else if (!report->has_warned[check])
            report_log_error(report, "", &finding);
        report->has_warned[check] |= !is_refused;
    }
    return is_refused ? -1 : 0;
}

void report_notice(struct report *report, enum notice_topic topic,
                   const char *text)
{
    if (!report->has_noticed[topic])
        report_log_msg(report, "%s", text);
    report->has_noticed[topic] = true;
}

bool report_has_notices(const struct report *report)
{
    return memchr(report->has_noticed, true, sizeof(report->has_noticed));
}

void report_stall(struct report *report, int seconds, const char *awaited)
{
    report_log_msg(
        report,
        "a fence (as in MPI_Init or MPI_Finalize) has waited %d s for %s",
        seconds, awaited);
}

/* Do not repeat a message, since a program may retry its spawn in a loop. */
void report_failed_spawn(struct report *report, const char *parent,
                         const struct error *error)
{
    char *prefix = xasprintf("%s could not spawn: ", parent);

    if (strcmp(error->text, report->failed_spawn.text) != 0)
        report_log_error(report, prefix, error);
    free(prefix);
    report->failed_spawn = *error;
}

void report_timing(struct report *report, const struct timing *timing,
                   const struct mesh *mesh)
{
    struct strv lines = {0};

    timing_describe(timing, mesh, &lines);
    for (size_t i = 0; i < lines.count; i++)
        report_log_msg(report, "%s", lines.items[i]);
    strv_release(&lines);
}

void report_memory(struct report *report, int slot, int peak_mib)
{
    report_log_msg(report, "usage: slot %d has used %d MiB so far", slot,
                   peak_mib);
}

void report_usage(struct report *report, const struct usage_table *table,
                  const struct inventory *inventories, bool shows_all)
{
    struct strv lines = {0};

    usage_table_describe(table, inventories, shows_all, &lines);
    for (size_t i = 0; i < lines.count; i++)
        report_log_msg(report, "usage: %s",
                       lines.items[i] + strspn(lines.items[i], " "));
    strv_release(&lines);
}
