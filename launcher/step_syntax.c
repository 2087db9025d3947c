/* Splits another launcher's command line into options and programs, and applies
 * each option from that tool's tables. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "step_host_list.h"

/* Return whether one of NAMES is the LENGTH bytes of TYPED or, with IS_PREFIX,
 * is a long name that starts with them. */
static bool names_match(const char *names, const char *typed, size_t length,
                        bool is_prefix)
{
    while (*names) {
        size_t size = strcspn(names, " ");

        if ((is_prefix ? size > 1 && size >= length : size == length) &&
            memcmp(names, typed, length) == 0)
            return true;
        names += size + (names[size] == ' ');
    }
    return false;
}

static const struct step_option *tool_find(const struct step_tool *tool,
                                           const char *typed, size_t length)
{
    for (size_t i = 0; i < STEP_TABLES_MAX && tool->tables[i]; i++) {
        for (const struct step_option *option = tool->tables[i]; option->names;
             option++) {
            if (names_match(option->names, typed, length, false))
                return option;
        }
    }
    return NULL;
}

static void step_line_spell(struct step_line *line, char *spelling)
{
    free(line->spelling);
    line->spelling = spelling;
}

static void step_line_fail_unknown(struct step_line *line)
{
    char *hint = xasprintf("see '%s --help'", line->name);

    step_line_fail(line, hint, "unknown option '%.80s'", line->spelling);
    free(hint);
}

/* Split off the first of two values.  One NAME=VALUE counts as both. */
static const char *step_line_take_key(struct step_line *line, const char *first,
                                      char *const **rest)
{
    size_t length = strcspn(first, "=");

    free(line->key);
    line->key = xstrndup(first, length);
    if (first[length])
        return first + length + 1;
    return **rest ? *(*rest)++ : NULL;
}

/* Apply OPTION, which may be NULL, with the ATTACHED value or else with those
 * that it needs from REST.  Return the position after them. */
static char *const *step_line_apply(struct step_line *line,
                                    const struct step_option *option,
                                    const char *attached, char *const *rest)
{
    if (!option) {
        step_line_fail_unknown(line);
        return rest;
    }
    bool needs_value =
        option->values == ONE_VALUE || option->values == TWO_VALUES;
    const char *value = attached || !needs_value || !*rest ? attached : *rest++;

    if (option->values == TWO_VALUES && value)
        value = step_line_take_key(line, value, &rest);
    if (!option->apply)
        step_line_refuse(line, NULL, option->hint);
    else if (needs_value && !value)
        step_line_fail(line, NULL, "%s needs %s", line->spelling,
                       option->values == ONE_VALUE ? "a value"
                                                   : "a name and a value");
    else if (option->values == NO_VALUE && value)
        step_line_fail(line, NULL, "%s takes no value", line->spelling);
    else
        option->apply(line, value);
    return rest;
}

/* Any name may have one dash or two, and a number may be attached to it. */
static char *const *read_mpirun_option(struct step_line *line,
                                       const struct step_tool *tool,
                                       char *const *argv)
{
    const char *name = argv[0] + (argv[0][1] == '-' ? 2 : 1);
    size_t length = strcspn(name, "=");
    const struct step_option *option = tool_find(tool, name, length);
    const char *attached = name[length] ? name + length + 1 : NULL;
    size_t letters = strcspn(name, "=0123456789");

    if (!option && isdigit((unsigned char)name[letters]) &&
        tool_find(tool, name, letters)) {
        length = letters;
        option = tool_find(tool, name, length);
        attached = name + length;
    }
    step_line_spell(line, xstrndup(argv[0], (size_t)(name - argv[0]) + length));
    return step_line_apply(line, option, attached, argv + 1);
}

static const struct step_option *
step_line_find_abbreviated(struct step_line *line, const struct step_tool *tool,
                           const char *typed, size_t length)
{
    const struct step_option *found = NULL;

    for (const struct step_option *option = tool->tables[0]; option->names;
         option++) {
        if (!names_match(option->names, typed, length, true))
            continue;
        if (found)
            step_line_fail(line, "spell it out", "%.80s is ambiguous",
                           line->spelling);
        found = option;
    }
    return line->error.status ? NULL : found;
}

static char *const *read_long_option(struct step_line *line,
                                     const struct step_tool *tool,
                                     char *const *argv)
{
    const char *name = argv[0] + 2;
    size_t length = strcspn(name, "=");
    const struct step_option *option =
        length > 1 ? tool_find(tool, name, length) : NULL;

    step_line_spell(line, xstrndup(argv[0], 2 + length));
    if (!option)
        option = step_line_find_abbreviated(line, tool, name, length);
    return step_line_apply(line, option,
                           name[length] ? name + length + 1 : NULL, argv + 1);
}

/* The first letter that can have a value takes the rest of the word. */
static char *const *read_short_options(struct step_line *line,
                                       const struct step_tool *tool,
                                       char *const *argv)
{
    for (const char *letter = argv[0] + 1; *letter; letter++) {
        const struct step_option *option = tool_find(tool, letter, 1);

        step_line_spell(line, xasprintf("-%c", *letter));
        if (!option || option->values != NO_VALUE)
            return step_line_apply(line, option, letter[1] ? letter + 1 : NULL,
                                   argv + 1);
        step_line_apply(line, option, NULL, argv + 1);
    }
    return argv + 1;
}

/* Apply the options at the start of ARGV, and return the position after them
 * and after any "--". */
static char *const *step_line_read_options(struct step_line *line,
                                           const struct step_tool *tool,
                                           char *const *argv)
{
    while (*argv && argv[0][0] == '-' && argv[0][1] && !line->error.status &&
           !line->answer) {
        if (strcmp(*argv, "--") == 0)
            return argv + 1;
        if (!tool->uses_getopt)
            argv = read_mpirun_option(line, tool, argv);
        else if (argv[0][1] == '-')
            argv = read_long_option(line, tool, argv);
        else
            argv = read_short_options(line, tool, argv);
    }
    return argv;
}

/* ARGV starts after the options of the first program. */
static void step_line_read_apps(struct step_line *line,
                                const struct step_tool *tool, char *const *argv)
{
    struct apps *apps = &line->request->apps;

    while (!line->error.status && !line->answer) {
        struct app *app = step_line_app(line);

        for (; *argv && strcmp(*argv, ":") != 0; argv++)
            strv_append(&app->argv, *argv);
        if (app->argv.count == 0)
            step_line_fail(line, NULL, "%s",
                           *argv || apps->count > 1
                               ? "':' needs a program on each side"
                               : "no program to run");
        if (!*argv)
            return;
        if (apps->count == APPS_MAX)
            step_line_fail(line, NULL, "a step has at most %d programs",
                           APPS_MAX);
        apps_append(apps);
        argv = step_line_read_options(line, tool, argv + 1);
    }
}

static void step_line_finish_hosts(const struct step_line *line)
{
    const struct apps *apps = &line->request->apps;

    for (int i = 0; i < apps->count; i++) {
        struct strv *hosts = &apps->items[i].hosts;

        if (hosts->count == 0)
            strv_extend(hosts, line->hosts.items);
        if (line->follows_list)
            host_list_add_counts(hosts);
        else if (line->merges_hosts && hosts->count > 1)
            host_list_merge(hosts);
    }
}

void step_line_read(struct step_line *line, const struct step_tool *tool,
                    char *const *argv)
{
    line->request->layout.distribution = tool->distribution;
    apps_append(&line->request->apps);
    argv = step_line_read_options(line, tool, argv);

    /* The words are moved, since an option among them could add to them. */
    struct strv programs = line->programs;
    line->programs = (struct strv){0};
    bool has_both = programs.count > 0 && *argv;
    if (programs.count > 0 && !has_both)
        argv = step_line_read_options(line, tool, programs.items);
    step_line_read_apps(line, tool, argv);
    if (has_both || line->programs.count > 0)
        step_line_fail(line, "put all programs in one file, or none",
                       "a file of programs cannot be combined with others");
    if (line->has_program_environment && line->request->apps.count > 1)
        step_line_fail(line, "use -genvnone or -genvlist",
                       "-envnone and -envlist cannot apply to one of several "
                       "programs");
    strv_release(&programs);
    step_line_finish_hosts(line);
    if (tool->finish && !line->error.status && !line->answer)
        tool->finish(line);
}
