#include "job/leader/report.h"

#include <signal.h>
#include <string.h>

#include "base/exit_status.h"
#include "base/text.h"
#include "job/leader/job_result.h"
#include "plan/display.h"

enum { FAILED_RANKS_NAMED_MAX = 10 };

struct report {
    const struct slot *slot;
    struct leader_output output;
    bool has_noticed[NOTICE_TOPIC_COUNT];
    struct job_result result;
    /* Set when a slot other than 0 gets a terminating signal.  Unless slot 0
     * got one too, the ranks' statuses do not show whether the work is
     * finished. */
    struct fault eviction;
    bool is_slot_0_signalled;
    struct fault first_failed_rank; /* without its text, already printed */
    struct error first_failed_rank_error;
    int failed_rank_count;
    struct error failed_spawn; /* the last one */
    struct fault announced;
};

struct report *report_create(const struct slot *slot,
                             struct leader_output output)
{
    struct report *report = xcalloc(1, sizeof(*report));

    report->slot = slot;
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

/* Print ERROR between PREFIX and SUFFIX. */
static void report_log_error(const struct report *report, const char *prefix,
                             const struct error *error, const char *suffix)
{
    char *text = error_describe(error);

    report_log_msg(report, "%s%s%s", prefix, text, suffix);
    free(text);
}

/* Return "rank 4", "ranks 4-7" or "no rank".  The caller frees the result. */
static char *slot_name_ranks(const struct plan_slot *slot)
{
    if (slot->rank_count > 1)
        return xasprintf("ranks %d-%d", slot->ranks[0],
                         slot->ranks[slot->rank_count - 1]);
    return slot->rank_count ? xasprintf("rank %d", slot->ranks[0])
                            : xstrdup("no rank");
}

/* Return "slot 2 on n3 (ranks 4-7)", or less if HOST or PLAN is NULL.  The
 * caller frees the result. */
static char *slot_name(int slot, const char *host, const struct plan *plan)
{
    struct buf name = {0};

    buf_printf(&name, "slot %d%s%s", slot, host ? " on " : "",
               host ? host : "");
    if (plan) {
        char *ranks = slot_name_ranks(&plan->slots[slot]);

        buf_printf(&name, " (%s)", ranks);
        free(ranks);
    }
    return buf_take(&name);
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

    for (int i = 0; config->settings.verbose && i < plan->slot_count; i++) {
        const struct inventory *inventory = plan->slots[i].inventory;
        char *name = slot_name(i, inventory->host, plan);

        report_log_msg(report, "%s has %d CPU%s", name, inventory->cpus,
                       text_plural(inventory->cpus));
        free(name);
    }
    report_differing_commands(report, plan);
    for (size_t i = 0; i < warnings->count; i++)
        report_log_msg(report, "%s", warnings->items[i]);
    if (config->settings.dry_run || config->report) {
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

    if (config->settings.check)
        return report_check(report, findings, config->json, error);
    for (enum check check = 0; check < CHECK_COUNT; check++) {
        if (findings_worst(findings, check) == SEVERITY_OK ||
            (is_refused && check != CHECK_MEMLOCK))
            continue;
        struct error finding = findings_summarize(findings, check);
        if (is_refused)
            *error = finding;
        else
            report_log_error(report, "", &finding, "");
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
        report_log_error(report, prefix, error, "");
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

void report_add(struct report *report, const struct fault *fault)
{
    job_result_add(&report->result, fault);
}

void report_failed_rank(struct report *report, const struct fault *fault)
{
    if (report->failed_rank_count++ == 0) {
        report->first_failed_rank = (struct fault){
            .kind = FAULT_PRIMARY, .error.status = fault->error.status};
        report->first_failed_rank_error = fault->error;
    }
    if (report->failed_rank_count <= FAILED_RANKS_NAMED_MAX)
        report_log_error(report, "", &fault->error,
                         report->failed_rank_count == FAILED_RANKS_NAMED_MAX
                             ? "; the job continues, and further failed ranks "
                               "will not be listed"
                             : "; the job continues");
}

void report_loss(struct report *report, int slot, const char *host,
                 const struct plan *plan, const char *reason)
{
    struct fault fault = {.kind = FAULT_PRIMARY};
    char *name = slot_name(slot, host, plan);

    error_set_status(&fault.error, STATUS_SLOT_LOST, "%s was lost: %s", name,
                     reason);
    report_add(report, &fault);
    free(name);
}

void report_signal(struct report *report, int slot, const char *host, int signo,
                   bool before_start)
{
    struct fault fault = {.kind = FAULT_PRIMARY};
    char *name = slot_name(slot, host, NULL);
    char *signal_name = text_signal_name(signo);

    if (slot == 0) {
        report->is_slot_0_signalled = true;
        error_set_status(&fault.error, STATUS_SIGNALLED + signo,
                         "%s got %s before the ranks started", name,
                         signal_name);
        if (before_start)
            report_add(report, &fault);
    } else if (report->eviction.kind == FAULT_NONE &&
               report->result.blamed.kind == FAULT_NONE) {
        error_set_status(&fault.error, STATUS_SLOT_LOST,
                         "%s was evicted or terminated (%s), so the job is "
                         "worth running again",
                         name, signal_name);
        report->eviction = fault;
    }
    free(signal_name);
    free(name);
}

void report_grace_expired(struct report *report, int slot,
                          const struct plan *plan, int signo, const char *when)
{
    struct fault fault = {.kind = FAULT_PRIMARY};
    char *name = slot_name(slot, plan->slots[slot].inventory->host, plan);
    char *signal_name = text_signal_name(signo);

    error_set_status(&fault.error, STATUS_SIGNALLED + SIGKILL,
                     "%s was still running after %s, and was killed %s", name,
                     signal_name, when);
    report_add(report, &fault);
    free(signal_name);
    free(name);
}

void report_timeout(struct report *report, double seconds, const char *awaited)
{
    struct fault fault = {.kind = FAULT_PRIMARY};

    error_set_status(&fault.error, STATUS_TIMEOUT,
                     "the --timeout of %g s ran out%s%s", seconds,
                     awaited ? " while a fence waited for " : "",
                     awaited ? awaited : "");
    report_add(report, &fault);
}

static const struct fault *report_result(const struct report *report)
{
    if (report->announced.kind != FAULT_NONE)
        return &report->announced;
    if (report->eviction.kind != FAULT_NONE && !report->is_slot_0_signalled)
        return &report->eviction;
    if (report->failed_rank_count > 0 &&
        report->result.blamed.kind == FAULT_NONE)
        return &report->first_failed_rank;
    return &report->result.blamed;
}

void report_refuse(struct report *report, const struct error *error)
{
    if (report->announced.kind == FAULT_NONE) {
        report->announced =
            (struct fault){.kind = FAULT_PRIMARY, .error = *error};
        report_log_error(report, "", error, "");
    }
}

void report_announce(struct report *report)
{
    const struct fault *result = report_result(report);

    if (report->announced.kind != FAULT_NONE || result->kind == FAULT_NONE)
        return;
    report->announced = *result;
    if (result->error.text[0])
        report_log_error(report, "", &result->error,
                         result->kind == FAULT_AFTER_FINALIZE ||
                                 result->error.hint[0]
                             ? ""
                             : "; ending the job");
}

void report_to_batch_system(const struct report *report,
                            struct job_attrs *job_attrs)
{
    const struct error *error = report->announced.error.text[0]
                                    ? &report->announced.error
                                    : &report->first_failed_rank_error;
    char *text = error_describe(error);

    if (text[0])
        slot_log_error(report->slot, error);
    job_attrs_set_text(job_attrs, JOB_ATTR_FAILURE, text);
    free(text);
    job_attrs_set_text(job_attrs, JOB_ATTR_PHASE,
                       report_status(report) ? "failed" : "done");
}

int report_status(const struct report *report)
{
    return report_result(report)->error.status;
}
