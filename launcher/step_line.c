#include "step_line.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/job_limits.h"
#include "base/text.h"
#include "option_value.h"

enum { LIST_FILE_MAX = 64 << 20 }; /* bytes */

void step_line_release(struct step_line *line)
{
    free(line->streams.input);
    free(line->streams.output);
    free(line->streams.errors);
    free(line->spelling);
    free(line->key);
    strv_release(&line->ignored);
    strv_release(&line->hosts);
    strv_release(&line->programs);
    strv_release(&line->kept);
}

void step_line_fail(struct step_line *line, const char *hint,
                    const char *format, ...)
{
    va_list args;

    if (line->error.status)
        return;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    error_set(&line->error, "%s: %s", line->name, text);
    error_set_hint(&line->error, "%s", hint ? hint : "");
    free(text);
}

void step_line_expect(struct step_line *line, const char *expected,
                      const char *value)
{
    step_line_fail(line, NULL, "%s needs %s, not '%.80s'", line->spelling,
                   expected, value);
}

void step_line_refuse(struct step_line *line, const char *value,
                      const char *hint)
{
    step_line_fail(line, hint, "%s%s%.80s is not supported", line->spelling,
                   value ? " " : "", value ? value : "");
}

void step_line_set_count(struct step_line *line, const char *value, int max,
                         int *count)
{
    int before = *count;

    if (text_to_int(value, 1, max, count) < 0)
        step_line_fail(line, NULL,
                       "%s needs a number from 1 to %d, not '%.80s'",
                       line->spelling, max, value);
    else if (before && before != *count && line->request->apps.count > 1)
        step_line_fail(line, "give it once, before the first program",
                       "%s cannot differ between the programs of a step",
                       line->spelling);
}

struct app *step_line_app(const struct step_line *line)
{
    return &line->request->apps.items[line->request->apps.count - 1];
}

void step_line_export(struct step_line *line, struct strv *exports,
                      const char *prefix, const char *name, const char *value)
{
    char *assignment = xasprintf("%s%s=%s", prefix, name, value);

    if (!name[0] || strpbrk(name, "= \t\n"))
        step_line_expect(line, "the name of a variable", name);
    else if (strlen(assignment) > SETTING_TEXT_MAX)
        step_line_expect(line, "a value of at most 128 KiB", value);
    else
        strv_putenv(exports, assignment);
    free(assignment);
}

void step_line_export_item(struct step_line *line, struct strv *exports,
                           const char *item)
{
    size_t length = strcspn(item, "=");
    char *name = xstrndup(item, length);

    if (item[length])
        step_line_export(line, exports, "", name, item + length + 1);
    else
        strv_append(&line->kept, name);
    free(name);
}

void step_line_set_file(struct step_line *line, const char *value, char **path)
{
    if (!value[0])
        step_line_expect(line, "the name of a file", value);
    else if (strchr(value, '%'))
        step_line_refuse(line, value,
                         "name one file, without '%', and label the lines "
                         "with -l");
    free(*path);
    *path = xstrdup(value);
}

void step_line_read_lines(struct step_line *line, const char *path,
                          struct strv *lines)
{
    struct buf text = {0};

    if (line->read_file(path, LIST_FILE_MAX, &text) < 0)
        step_line_fail(line, NULL, "cannot read '%.200s' for %s: %s", path,
                       line->spelling, strerror(errno));
    else
        strv_split(lines, text_skip_bom(buf_text(&text)), "\r\n");
    for (size_t i = 0; i < lines->count; i++)
        lines->items[i][strcspn(lines->items[i], "#")] = '\0';
    buf_release(&text);
}

bool step_word_is(const char *word, const char *words)
{
    return option_parse_choice(word, words) >= 0;
}

void step_ignore(struct step_line *line, const char *value)
{
    char *option = xasprintf("%s%s%.80s", line->spelling, value ? " " : "",
                             value ? value : "");

    strv_append(&line->ignored, option);
    free(option);
}

void step_set_ranks(struct step_line *line, const char *value)
{
    if (text_to_int(value, 1, RANKS_MAX, &step_line_app(line)->ranks) < 0)
        step_line_expect(line, "a number of ranks from 1 to 1048576", value);
}

void step_set_per_slot(struct step_line *line, const char *value)
{
    step_line_set_count(line, value, SLOT_RANKS_MAX,
                        &line->request->options.plan.counts.ranks_per_slot);
}

void step_set_per_package(struct step_line *line, const char *value)
{
    step_line_set_count(line, value, SLOT_RANKS_MAX,
                        &line->request->layout.ranks_per_package);
}

void step_set_cpus_per_rank(struct step_line *line, const char *value)
{
    step_line_set_count(line, value, SLOT_CPUS_MAX,
                        &line->request->options.plan.counts.cpus_per_rank);
}

void step_set_oversubscribe(struct step_line *line, const char *value)
{
    line->request->options.plan.counts.oversubscribe = true;
}

void step_set_cyclic(struct step_line *line, const char *value)
{
    line->request->layout.distribution = DISTRIBUTE_CYCLIC;
}

void step_set_no_local(struct step_line *line, const char *value)
{
    strv_append(&line->request->layout.excluded_hosts, "localhost");
}

/* The three tools' words do not clash, so one list serves them all.  Lists of
 * CPUs name a whole host's, of which a slot may have none. */
void step_set_binding(struct step_line *line, const char *value)
{
    enum cpu_binding *binding = &line->request->options.placement.cpus;
    char *level = xstrndup(value, strcspn(value, ":"));

    if (step_word_is(level, "none no board boards machine"))
        *binding = BIND_NONE;
    else if (step_word_is(level, "core cores hwthread thread threads rank rr "
                                 "l1cache l2cache l1dcache l2dcache"))
        *binding = BIND_CORE;
    else if (step_word_is(level, "numa socket sockets package l3cache ldom "
                                 "ldoms rank_ldom"))
        *binding = BIND_NUMA;
    else if (step_word_is(level, "user cpu-list cpulist map_cpu mask_cpu "
                                 "map_ldom mask_ldom gpu ib"))
        step_ignore(line, value);
    else
        step_line_expect(line, "a level such as none, core, socket or numa",
                         value);
    free(level);
}

void step_set_directory(struct step_line *line, const char *value)
{
    if (!value[0] || strlen(value) >= INVENTORY_TEXT_MAX)
        step_line_expect(line, "the path of a directory", value);
    app_set_directory(step_line_app(line), value);
}

/* Each line of the file is what would stand between two colons. */
void step_set_programs(struct step_line *line, const char *value)
{
    struct strv lines = {0};

    step_line_read_lines(line, value, &lines);
    for (size_t i = 0; i < lines.count; i++) {
        const char *text = lines.items[i] + strspn(lines.items[i], " \t");

        if (text[0] && line->programs.count > 0)
            strv_append(&line->programs, ":");
        strv_split(&line->programs, text, " \t");
    }
    strv_release(&lines);
}

void step_set_stdin(struct step_line *line, const char *value)
{
    int *rank = &line->request->stdin_rank;

    if (step_word_is(value, "none"))
        *rank = NO_STDIN;
    else if (step_word_is(value, "all"))
        step_line_refuse(line, value,
                         "only one rank reads standard input, so let each "
                         "rank open the file");
    else if (text_to_int(value, 0, RANKS_MAX - 1, rank) < 0)
        step_line_expect(line, "one rank or 'none'", value);
}

void step_set_timeout(struct step_line *line, const char *value)
{
    if (option_parse_seconds(value, &line->request->timeout) < 0)
        step_line_expect(line, "a number of seconds", value);
}

void step_set_label(struct step_line *line, const char *value)
{
    line->request->label = true;
}

void step_set_report(struct step_line *line, const char *value)
{
    line->request->report = true;
}

void step_set_dry_run(struct step_line *line, const char *value)
{
    line->request->dry_run = true;
}

void step_set_keep_going(struct step_line *line, const char *value)
{
    line->request->options.keep_going = true;
}

void step_set_verbose(struct step_line *line, const char *value)
{
    line->is_verbose = true;
}

void step_set_help(struct step_line *line, const char *value)
{
    line->answer = ANSWER_HELP;
}

void step_set_version(struct step_line *line, const char *value)
{
    line->answer = ANSWER_VERSION;
}
