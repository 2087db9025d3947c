/* The text form of --status: the phase, what is amiss, the script and its
 * steps, the table of ranks, and the last output. */
#include "job/leader/job_status.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "job/leader/status_table.h"

enum { SLOTS_NAMED_MAX = 8, STEPS_SHOWN_MAX = 20 };

/* Append a line whose text may come from a user or a rank. */
static void line_print(struct buf *out, const char *format, ...)
    PRINTF_LIKE(2, 3);

static void line_print(struct buf *out, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    char *printable = text_printable(text);
    buf_printf(out, "%s\n", printable);
    free(printable);
    free(text);
}

static void status_print_phase(const struct job_status *status, struct buf *out)
{
    buf_printf(out, "%s", status->phase);
    if (status->task)
        buf_printf(out, " (%s)", status->task);
    buf_printf(out, ": ");
    if (status->rank_count > 0)
        buf_printf(out, "%zu rank%s in ", status->rank_count,
                   text_plural((int)status->rank_count));
    buf_printf(out, "%d slot%s, started ", status->slot_count,
               text_plural(status->slot_count));
    duration_print(status->seconds, out);
    buf_printf(out, " ago\n");
}

/* Each of the next functions returns NULL, or what is to be said about SLOT. */

static char *slot_describe_wait(const struct status_slot *slot)
{
    return slot->host && slot->is_awaited ? xstrdup("is still being waited for")
                                          : NULL;
}

static char *slot_describe_silence(const struct status_slot *slot)
{
    if (slot->is_silent && slot->via)
        return xasprintf("did not answer, but it is reached through slot %d",
                         slot->via);
    return slot->is_silent ? xstrdup("did not answer") : NULL;
}

static char *slot_describe_memory(const struct status_slot *slot)
{
    if (!status_slot_is_near_limit(slot))
        return NULL;
    char *used = text_bytes((uint64_t)slot->memory_bytes);
    char *limit = text_bytes((uint64_t)slot->memory_limit);
    char *text = xasprintf("uses %s of its %s of memory", used, limit);
    free(limit);
    free(used);
    return text;
}

/* Append a line for each of the first slots that DESCRIBE picks, and then list
 * the others after the words REST. */
static void status_print_slots(const struct job_status *status,
                               char *(*describe)(const struct status_slot *),
                               const char *rest, struct buf *out)
{
    bool *is_unnamed = xcalloc((size_t)status->slot_count, sizeof(bool));
    int count = 0;

    for (int i = 0; i < status->slot_count; i++) {
        char *text = describe(&status->slots[i]);

        if (text && count++ < SLOTS_NAMED_MAX)
            line_print(out, "slot %d on %s %s", i, status->slots[i].host, text);
        else
            is_unnamed[i] = text != NULL;
        free(text);
    }
    char *list = text_ranges(is_unnamed, status->slot_count);
    if (*list)
        buf_printf(out, "%s: %s\n", rest, list);
    free(list);
    free(is_unnamed);
}

static void status_print_missing(const struct job_status *status,
                                 struct buf *out)
{
    bool *is_missing = xcalloc((size_t)status->slot_count, sizeof(bool));
    int count = 0;

    for (int i = 0; i < status->slot_count; i++) {
        is_missing[i] = !status->slots[i].host;
        count += is_missing[i];
    }
    char *list = text_ranges(is_missing, status->slot_count);
    if (count > 0)
        buf_printf(out, "slot%s %s %s missing; %d of %d have joined\n",
                   text_plural(count), list, count == 1 ? "is" : "are",
                   status->slot_count - count, status->slot_count);
    free(list);
    free(is_missing);
}

static void script_print(const struct rank_sample *script, struct buf *out)
{
    char *memory = text_bytes((uint64_t)script->memory_bytes);

    buf_printf(out, "the job script (process %d): %s, CPU time ", script->pid,
               activity_name(script->activity));
    duration_print((double)script->cpu_milliseconds / 1000, out);
    buf_printf(out, ", memory %s\n", memory);
    free(memory);
}

static void status_print_steps(const struct job_status *status, struct buf *out)
{
    for (size_t i = 0; i < status->step_count && i < STEPS_SHOWN_MAX; i++) {
        const struct status_step *step = &status->steps[i];

        if (step->number)
            line_print(out, "step %d: %s, %d rank%s: %s", step->number,
                       step->phase, step->rank_count,
                       text_plural(step->rank_count), step->command);
        else
            line_print(out, "a step waits for CPUs or GPUs: %s", step->command);
    }
    if (status->step_count > STEPS_SHOWN_MAX)
        buf_printf(out, "and %zu more steps, which --json lists\n",
                   status->step_count - STEPS_SHOWN_MAX);
}

static void lines_print(const char *title, const struct strv *lines,
                        struct buf *out)
{
    if (lines->count > 0)
        buf_printf(out, "\n%s:\n", title);
    for (size_t i = 0; i < lines->count; i++)
        line_print(out, "  %s", lines->items[i]);
}

/* A step's output is in the script's too, unless the script redirects it. */
static void status_print_output(const struct job_status *status,
                                struct buf *out)
{
    const struct strv *output = &status->output;

    lines_print("the script's last output", &status->script_output, out);
    if (output->count > 0 && !strv_contains(&status->script_output,
                                            output->items[output->count - 1]))
        lines_print(status->script.pid ? "the steps' last output"
                                       : "last output",
                    output, out);
}

char *job_status_as_text(const struct job_status *status)
{
    struct buf out = {0};

    status_print_phase(status, &out);
    status_print_missing(status, &out);
    status_print_slots(status, slot_describe_wait,
                       "these slots are also being waited for", &out);
    status_print_slots(status, slot_describe_silence,
                       "these slots did not answer either", &out);
    status_print_slots(status, slot_describe_memory,
                       "these slots are also near their memory limit", &out);
    for (size_t i = 0; i < status->notes.count; i++)
        line_print(&out, "%s", status->notes.items[i]);
    if (status->script.pid)
        script_print(&status->script, &out);
    status_print_steps(status, &out);
    status_table_print(status, &out);
    status_print_output(status, &out);
    return buf_take(&out);
}
