/* The parser does not use getopt_long(), which accepts abbreviations (any new
 * option could break one) and cannot distinguish mpirun's -np from "-n p". */
#include "options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/text.h"
#include "batch/slurm.h"
#include "option_compat.h"
#include "option_table.h"
#include "submit/submit.h"

#define SEE_HELP "see '" PACKAGE_NAME " --help'"

enum { HELP_WIDTH = 80, HELP_INDENT = 27 }; /* columns */

/* Record an error, unless an earlier one is recorded.  HINT may be NULL. */
static PRINTF_LIKE(3, 4) void options_error(struct options *options,
                                            const char *hint,
                                            const char *format, ...)
{
    struct error *error = &options->config.config_error;
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    if (!error->status) {
        error_set(error, "%s", text);
        error_set_hint(error, "%s", hint ? hint : "");
    }
    free(text);
}

static void options_set(struct options *options,
                        const struct option_entry *entry, const char *spelling,
                        const char *value)
{
    const char *expected = entry->set(options, value);

    if (option_is_passed_on(entry)) {
        char *name = xasprintf("--%s", entry->name);

        strv_append(&options->submit.options, name);
        if (value)
            strv_append(&options->submit.options, value);
        free(name);
    }
    if (entry->group == OPTION_GROUP_SUBMIT && spelling[0] == '-')
        options->submit_option = entry->name;
    if (expected)
        options_error(options, NULL, "%s needs %s, not '%.80s'", spelling,
                      expected, value);
}

static void options_set_switch(struct options *options,
                               const struct option_entry *entry,
                               const char *variable, const char *value)
{
    /* The words that mean "on" are at the odd indexes. */
    static const char *const words[] = {"0",     "1",    "no",  "yes",
                                        "false", "true", "off", "on"};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(value, words[i]) == 0) {
            if (i % 2 == 1)
                options_set(options, entry, variable, NULL);
            return;
        }
    }
    options_error(options, NULL, "%s needs 1 or 0, not '%.80s'", variable,
                  value);
}

static void options_read_variables(struct options *options)
{
    for (const struct option_entry *entry = option_table; entry->name;
         entry++) {
        char *variable = xasprintf("PCL_OPT_%s", entry->name);

        for (char *letter = variable; *letter; letter++)
            *letter = (char)(*letter == '-' ? '_' : toupper(*letter));
        const char *value = getenv(variable);
        if (value && value[0] && entry->value_name)
            options_set(options, entry, variable, value);
        else if (value && value[0])
            options_set_switch(options, entry, variable, value);
        free(variable);
    }
}

/* Return the entry for SPELLING, or NULL.  As with mpirun, a long option may
 * have one dash. */
static const struct option_entry *option_find(const char *spelling)
{
    const char *name = spelling + (spelling[1] == '-' ? 2 : 1);

    for (const struct option_entry *entry = option_table; entry->name;
         entry++) {
        if (strcmp(name, entry->name) == 0)
            return entry;
        for (size_t i = 0; i < OPTION_ALIASES_MAX && entry->aliases[i]; i++) {
            if (strcmp(spelling, entry->aliases[i]) == 0)
                return entry;
        }
    }
    return NULL;
}

/* Return whether the option may follow a ':', and so apply to one program. */
static bool option_is_per_app(const struct option_entry *entry)
{
    return strcmp(entry->name, "np") == 0 ||
           strcmp(entry->name, "export") == 0 ||
           strcmp(entry->name, "wdir") == 0;
}

/* One option on the command line, as the user typed it. */
struct option_arg {
    char *spelling;
    const char *value; /* attached, as in --np=4 or -n4, or NULL */
    char *const *rest; /* the arguments after the option */
    bool follows_colon;
};

static void options_error_unknown(struct options *options, const char *spelling)
{
    const char *suggestion = option_suggest(spelling);
    char *hint = suggestion ? xasprintf("did you mean --%s?", suggestion)
                            : xstrdup(SEE_HELP);

    options_error(options, hint, "unknown option '%.80s'", spelling);
    free(hint);
}

/* Apply one of the launcher's own options.  Return the number of arguments
 * consumed from ARG->rest. */
static int options_parse_native(struct options *options,
                                const struct option_arg *arg)
{
    const char *spelling = arg->spelling;
    const struct option_entry *entry = option_find(spelling);
    bool takes_next = entry && entry->value_name && !arg->value && arg->rest[0];
    const char *value = takes_next ? arg->rest[0] : arg->value;

    if (!entry)
        options_error_unknown(options, spelling);
    else if (options->is_step && !option_is_per_step(entry))
        options_error(options, "put it before --script in the job's arguments",
                      "%s is for the whole job, and not for one step",
                      spelling);
    else if (arg->follows_colon && !option_is_per_app(entry))
        options_error(
            options, "only -n, -x and --wdir may follow ':'",
            "%s is for the whole job, so put it before the first program",
            spelling);
    else if (entry->value_name && !value)
        options_error(options, NULL, "%s needs a value: %s %s", spelling,
                      spelling, entry->value_name);
    else if (!entry->value_name && value)
        options_error(options, NULL, "%s takes no value", spelling);
    else
        options_set(options, entry, spelling, value);
    return takes_next;
}

/* Append the option's values to VALUES, and return the number of arguments
 * consumed from ARG->rest.  If two are WANTED, one NAME=VALUE argument counts
 * as both, as it does for Hydra's -genv. */
static int option_arg_read_values(const struct option_arg *arg, int wanted,
                                  struct strv *values)
{
    int taken = 0;

    if (arg->value)
        strv_append(values, arg->value);
    else if (wanted > 0 && arg->rest[0])
        strv_append(values, arg->rest[taken++]);
    char *equals = wanted == 2 && values->count == 1
                       ? strchr(values->items[0], '=')
                       : NULL;
    if (equals) {
        *equals = '\0';
        strv_append(values, equals + 1);
    } else if (wanted == 2 && values->count == 1 && arg->rest[taken]) {
        strv_append(values, arg->rest[taken++]);
    }
    return taken;
}

/* Translate and apply another launcher's option.  Return the number of
 * arguments consumed from ARG->rest. */
static int options_parse_compat(struct options *options,
                                const struct option_arg *arg,
                                const struct compat_option *compat)
{
    struct strv values = {0};
    struct strv native = {0};
    int taken = option_arg_read_values(arg, compat->value_count, &values);

    if (compat->translate && (int)values.count < compat->value_count)
        options_error(options, NULL, "%s needs %s", arg->spelling,
                      compat->value_count == 1 ? "a value"
                                               : "a name and a value");
    else if (!compat->translate || !compat->translate(values.items, &native))
        options_error(options, compat->hint, "%s is another launcher's option",
                      arg->spelling);
    for (size_t i = 0; i < native.count; i++)
        i += (size_t)options_parse_native(
            options,
            &(struct option_arg){native.items[i], NULL, native.items + i + 1,
                                 arg->follows_colon});
    strv_release(&native);
    strv_release(&values);
    return taken;
}

/* Apply the option at ARGV[0].  Return the number of arguments consumed. */
static int options_parse_one(struct options *options, char *const *argv,
                             bool follows_colon)
{
    const char *word = argv[0];
    /* A number may be attached to a short option, as in -n4. */
    bool has_number = word[1] != '-' && isdigit((unsigned char)word[2]);
    size_t length = has_number ? 2 : strcspn(word, "=");
    const struct option_arg arg = {xstrndup(word, length),
                                   word[length] ? word + length + !has_number
                                                : NULL,
                                   argv + 1, follows_colon};
    const struct compat_option *compat = compat_option_find(arg.spelling);
    int taken = compat ? options_parse_compat(options, &arg, compat)
                       : options_parse_native(options, &arg);

    free(arg.spelling);
    return 1 + taken;
}

/* Check the options that select the slots.  After an error, fall back to
 * --local, because the launcher cannot know which others to connect to. */
static void options_check_slot(struct options *options)
{
    struct slot_request *slot = &options->config.slot;

    if (slot->local + (slot->local_slot_count > 0) + (slot->count > 0) > 1)
        options_error(
            options, "give only one",
            "--local, --slots and --slot each select the slots to use");
    else if (slot->count > 0 ? !slot->rendezvous_path
                             : slot->rendezvous_path && !slot->gang &&
                                   slurm_find_role() == SLURM_NONE)
        options_error(options, "give both",
                      "--slot I/N and --rendezvous DIR go together");
    else
        return;
    *slot = (struct slot_request){.local = true};
}

static void options_check_combinations(struct options *options)
{
    struct config *config = &options->config;
    const struct rank_request *counts = &config->world.plan.counts;

    if (counts->ranks_per_gpu && counts->ranks_per_slot)
        options_error(
            options, "give only one",
            "--per-gpu and --per-slot each set the number of ranks in a slot");
    if (options->query_count > 1)
        options_error(options, "run a command for each",
                      "only one --status or --stacks can be given");
    if (config->json && !config->job.dry_run && !config->report &&
        !config->job.check && options->query_kind != QUERY_STATUS)
        options_error(options, NULL,
                      "--json needs --dry-run, --report, --check or --status");
    if (config->job.check && (config->job.dry_run || config->report))
        options_error(options, "leave out --dry-run and --report",
                      "--check prints its own table");
    if (config->job.has_script && config->job.local_output)
        options_error(options,
                      "redirect the steps' output in the script instead",
                      "--output local does not apply to --script");
    if (config->json && !json_is_built_in())
        options_error(options, "install Jansson and rebuild the launcher",
                      "--json needs a launcher that was built with Jansson");
    if ((config->slot.topology || config->slot.gpus) && !config->job.dry_run) {
        options_error(options, "add --dry-run", "%s applies only to a dry run",
                      config->slot.topology ? "--topology" : "--gpus");
        config->slot.topology = NULL;
    }
}

/* A variable such as PCL_OPT_WAIT is no error without --submit. */
static void options_check_submit(struct options *options)
{
    const struct config *config = &options->config;
    const struct slot_request *slot = &config->slot;
    const char *unfit = options->queried_job ? "--status and --stacks do"
                        : slot->local        ? "--local does"
                        : slot->count        ? "--slot does"
                        : slot->topology     ? "--topology does"
                        : slot->gpus         ? "--gpus does"
                                             : NULL;

    if (!options->submit.is_wanted) {
        if (options->submit_option)
            options_error(options, "add --submit",
                          "--%s applies only to a submitted job",
                          options->submit_option);
    } else if (unfit) {
        options_error(options, NULL, "%s not go with --submit", unfit);
    } else if (!slot->local_slot_count) {
        options_error(options, "add --slots N",
                      "--submit needs the number of slots");
    } else if (config->json && !config->report && !config->job.check) {
        options_error(options, NULL,
                      "with --submit, --json needs --report or --check");
    } else if (options->submit.waits && config->job.local_output) {
        options_error(options, "give only one",
                      "--wait cannot show the output of --output local");
    }
}

/* Apply the options at the start of ARGV.  Return the position of the program's
 * name, which is after any "--". */
static char *const *options_parse_list(struct options *options,
                                       char *const *argv, bool follows_colon)
{
    while (*argv && argv[0][0] == '-' && argv[0][1] && strcmp(*argv, "--") != 0)
        argv += options_parse_one(options, argv, follows_colon);
    return argv + (*argv && strcmp(*argv, "--") == 0);
}

/* Copy a program's name and arguments into APP.  Return the position of the ':'
 * or NULL that ends them. */
static char *const *app_parse_argv(struct app *app, char *const *argv)
{
    for (; *argv && strcmp(*argv, ":") != 0; argv++)
        strv_append(&app->argv, *argv);
    return argv;
}

/* Parse the options, program and arguments that follow a ':'.  Return the
 * position of the ':' or NULL that ends them. */
static char *const *options_parse_app(struct options *options,
                                      char *const *argv)
{
    struct options local = {.is_step = options->is_step};
    const struct error *error = &local.config.config_error;
    struct app *app = apps_append(&options->config.apps);

    argv = options_parse_list(&local, argv, true);
    if (error->status)
        options_error(options, error->hint, "%s", error->text);
    app->ranks = local.config.world.plan.counts.ranks;
    app->exports = local.config.world.exports;
    app->directory = local.config.world.directory;
    submit_request_release(&local.submit);
    return app_parse_argv(app, argv);
}

static void options_count_apps(struct options *options)
{
    const struct apps *apps = &options->config.apps;
    struct plan_request *plan = &options->config.world.plan;

    plan->app_count = apps->count;
    for (int i = 0; i < apps->count; i++) {
        plan->app_ranks[i] = i ? apps->items[i].ranks : plan->counts.ranks;
        if (apps->items[i].argv.count == 0)
            options_error(options,
                          "to give a program ':' as an argument, use a script",
                          "':' needs a program on each side");
    }
}

static void options_parse_apps(struct options *options, char *const *argv)
{
    struct config *config = &options->config;

    if (argv[0] && options->queried_job)
        options_error(options, NULL, "--%s takes one job and no program",
                      query_kind_name(options->query_kind));
    if (!argv[0] && (!config->job.dry_run || options->submit.is_wanted) &&
        !config->job.check && !options->queried_job)
        options_error(options, SEE_HELP, "no program to run");
    if (config->job.has_script) {
        strv_extend(&apps_append(&config->apps)->argv, argv);
        return;
    }
    argv = app_parse_argv(apps_append(&config->apps), argv);
    while (*argv && config->apps.count < APPS_MAX)
        argv = options_parse_app(options, argv + 1);
    if (*argv)
        options_error(options, NULL,
                      "there are more than %d programs between colons, which "
                      "is the limit",
                      APPS_MAX);
    if (config->apps.count > 1)
        options_count_apps(options);
}

static void options_parse_as(struct options *options, char *const *argv,
                             bool is_step)
{
    *options = (struct options){
        .config = {.job.peer_timeout_ms = 60 * 1000,
                   .arguments = argv,
                   .join_timeout = BATCH_JOIN_SECONDS,
                   .grace = is_step ? -1 : 25},
        .is_step = is_step,
    };
    options_read_variables(options);
    options->verbose_count = 0;
    argv = options_parse_list(options, argv, false);
    options_check_submit(options);
    options_check_slot(options);
    options_check_combinations(options);
    options_parse_apps(options, argv);
}

void options_parse(struct options *options, char *const *argv)
{
    options_parse_as(options, argv, false);
}

void options_parse_step(struct options *options, char *const *argv)
{
    options_parse_as(options, argv, true);
}

void options_release(struct options *options)
{
    job_options_release(&options->config.job);
    world_options_release(&options->config.world);
    apps_release(&options->config.apps);
    submit_request_release(&options->submit);
}

/* Print TEXT as lines of the description column, broken at spaces.  COLUMN is
 * the number of characters already on the first line. */
static void help_print_wrapped(FILE *stream, int column, const char *text)
{
    struct strv words = {0};

    strv_split(&words, text, " ");
    for (size_t i = 0; i < words.count; i++) {
        int length = (int)strlen(words.items[i]);
        int gap = i == 0 ? HELP_INDENT - column : 1;

        /* A long option name leaves no room for the first word. */
        if ((i == 0 && gap < 2) || column + gap + length > HELP_WIDTH) {
            fputc('\n', stream);
            column = 0;
            gap = HELP_INDENT;
        }
        fprintf(stream, "%*s%s", gap, "", words.items[i]);
        column += gap + length;
    }
    fputc('\n', stream);
    strv_release(&words);
}

/* The bash completion parses these lines.  It takes a line that is indented by
 * at most six columns and starts with a dash to be an option. */
static void help_print_option(FILE *stream, const struct option_entry *entry)
{
    bool has_short = entry->aliases[0] && strlen(entry->aliases[0]) == 2;
    int column =
        fprintf(stream, "  %s%s--%s", has_short ? entry->aliases[0] : "",
                has_short ? ", " : "    ", entry->name);

    if (entry->value_name)
        column += fprintf(stream, " %s", entry->value_name);
    help_print_wrapped(stream, column, entry->help);
    if (entry->default_text) {
        char *text = xasprintf("default: %s", entry->default_text);

        help_print_wrapped(stream, 0, text);
        free(text);
    }
}

static const char help_introduction[] =
    "Usage: " PACKAGE_NAME " [options] program [arguments...]\n"
    "         [: [-n N] [-x NAME=VALUE] [--wdir DIR] program "
    "[arguments...]]...\n"
    "       " PACKAGE_NAME " [options] --script script [arguments...]\n"
    "       " PACKAGE_NAME " --status JOB [--json] | --stacks JOB\n"
    "\n"
    "Run an MPI program across the slots of an HTCondor or Slurm job.  A slot "
    "is the\n"
    "part of one host that the job was given; one launcher runs in each slot.\n"
    "Switches (options that take no value) are off by default.\n";

static const char *const help_headings[OPTION_GROUP_COUNT] = {
    [OPTION_GROUP_COMMON] = "Common options",
    [OPTION_GROUP_SUBMIT] = "Submitting a job",
    [OPTION_GROUP_PLACEMENT] = "Placement and binding",
    [OPTION_GROUP_ENVIRONMENT] = "Environment and output",
    [OPTION_GROUP_FILES] = "Files",
    [OPTION_GROUP_NETWORK] = "Network",
    [OPTION_GROUP_FAILURES] = "Timeouts and failures",
    [OPTION_GROUP_DIAGNOSTICS] = "Diagnostics",
    [OPTION_GROUP_SLOTS] = "Selecting slots manually",
};

static const char help_notes[] =
    "\n"
    "TIME is in seconds, or is written like 5m, 2h, 1d or 1:30:00.\n"
    "The variable PCL_OPT_FOO_BAR sets the option --foo-bar; the command line "
    "wins.\n"
    "For details, see 'man " PACKAGE_NAME "'.\n";

static const char help_examples[] =
    "\n"
    "Example: a local test run of four ranks in two simulated slots\n"
    "  " PACKAGE_NAME " --slots 2 --per-slot 2 --label ./my_app\n"
    "\n"
    "Example: the same run on an HTCondor pool\n"
    "  " PACKAGE_NAME " --submit --wait --slots 2 --per-slot 2 --label "
    "./my_app\n"
    "\n"
    "Example: an HTCondor submit file for 32 ranks in four slots\n"
    "  universe = parallel\n"
    "  executable = /usr/local/bin/" PACKAGE_NAME "\n"
    "  arguments = my_app input.dat\n"
    "  transfer_input_files = my_app, input.dat\n"
    "  should_transfer_files = yes\n"
    "  machine_count = 4\n"
    "  request_cpus = 8\n"
    "  output = out\n"
    "  error = err\n"
    "  queue\n";

void options_print_help(FILE *stream)
{
    fputs(help_introduction, stream);
    for (enum option_group group = 0; group < OPTION_GROUP_COUNT; group++) {
        fprintf(stream, "\n%s:\n", help_headings[group]);
        for (const struct option_entry *entry = option_table; entry->name;
             entry++) {
            if (entry->group == group)
                help_print_option(stream, entry);
        }
    }
    fputs(help_notes, stream);
    fputs(help_examples, stream);
}
