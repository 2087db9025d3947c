/* getopt_long() will not do: it would take abbreviations, which every new
 * option breaks, and has no way to tell mpirun's -np from -n p. */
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

#define SEE_HELP "see '" PACKAGE_NAME " --help'"

static PRINTF_LIKE(2, 3) void options_error(struct options *options,
                                            const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    if (!options->config.config_error.status)
        error_set(&options->config.config_error, "%s", text);
    free(text);
}

static void options_set(struct options *options,
                        const struct option_entry *entry, const char *spelling,
                        const char *value)
{
    const char *expected = entry->set(options, value);

    if (expected)
        options_error(options, "%s needs %s, not '%.80s'", spelling, expected,
                      value);
}

static void options_set_switch(struct options *options,
                               const struct option_entry *entry,
                               const char *variable, const char *value)
{
    static const char *const words[] = {"0",     "1",    "no",  "yes",
                                        "false", "true", "off", "on"};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(value, words[i]) == 0) {
            if (i % 2 == 1)
                entry->set(options, NULL);
            return;
        }
    }
    options_error(options, "%s needs 1 or 0, not '%.80s'", variable, value);
}

static void options_read_variables(struct options *options)
{
    for (const struct option_entry *entry = option_table; entry->name;
         entry++) {
        char *variable = xasprintf("PCL_OPT_%s", entry->name);

        for (char *letter = variable; *letter; letter++)
            *letter = (char)(*letter == '-' ? '_' : toupper(*letter));
        const char *value = getenv(variable);
        if (value && value[0] && entry->value)
            options_set(options, entry, variable, value);
        else if (value && value[0])
            options_set_switch(options, entry, variable, value);
        free(variable);
    }
}

/* As with mpirun, a long option may have one dash. */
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

static bool option_suits_one_app(const struct option_entry *entry)
{
    return strcmp(entry->name, "np") == 0 ||
           strcmp(entry->name, "export") == 0 ||
           strcmp(entry->name, "wdir") == 0;
}

/* An option as it was typed. */
struct option_arg {
    char *spelling;
    const char *value; /* one that is joined to it, or NULL */
    char *const *rest; /* the words that follow */
    bool is_for_one_app;
};

static void options_error_unknown(struct options *options, const char *spelling)
{
    const char *guess = option_suggest(spelling);

    if (guess)
        options_error(options, "unknown option '%.80s'; did you mean --%s?",
                      spelling, guess);
    else
        options_error(options, "unknown option '%.80s'; " SEE_HELP, spelling);
}

/* These return how many of the following words they took. */
static int options_take_own(struct options *options,
                            const struct option_arg *arg)
{
    const char *spelling = arg->spelling;
    const struct option_entry *entry = option_find(spelling);
    bool takes_next = entry && entry->value && !arg->value && arg->rest[0];
    const char *value = takes_next ? arg->rest[0] : arg->value;

    if (!entry)
        options_error_unknown(options, spelling);
    else if (arg->is_for_one_app && !option_suits_one_app(entry))
        options_error(options,
                      "%s is for the whole job, so put it before the first "
                      "program; only -n, -x and --wdir may follow ':'",
                      spelling);
    else if (entry->value && !value)
        options_error(options, "%s needs a value: %s %s", spelling, spelling,
                      entry->value);
    else if (!entry->value && value)
        options_error(options, "%s takes no value", spelling);
    else
        options_set(options, entry, spelling, value);
    return takes_next;
}

/* Hydra's -genv also takes NAME=VALUE as one word. */
static int option_arg_gather_values(const struct option_arg *arg, int wanted,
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

static int options_take_compat(struct options *options,
                               const struct option_arg *arg,
                               const struct compat_option *compat)
{
    struct strv values = {0};
    struct strv ours = {0};
    int taken = option_arg_gather_values(arg, compat->value_count, &values);

    if (compat->translate && (int)values.count < compat->value_count)
        options_error(options, "%s needs %s", arg->spelling,
                      compat->value_count == 1 ? "a value"
                                               : "a name and a value");
    else if (!compat->translate || !compat->translate(values.items, &ours))
        options_error(options, "%s is another launcher's option; %s",
                      arg->spelling, compat->advice);
    for (size_t i = 0; i < ours.count; i++)
        i += (size_t)options_take_own(
            options,
            &(struct option_arg){ours.items[i], NULL, ours.items + i + 1,
                                 arg->is_for_one_app});
    strv_release(&ours);
    strv_release(&values);
    return taken;
}

/* Take the option at ARGV[0].  Returns how many words it was. */
static int options_take(struct options *options, char *const *argv,
                        bool is_for_one_app)
{
    const char *word = argv[0];
    bool has_number =
        word[1] != '-' && isdigit((unsigned char)word[2]); /* -n4 */
    size_t length = has_number ? 2 : strcspn(word, "=");
    const struct option_arg arg = {xstrndup(word, length),
                                   word[length] ? word + length + !has_number
                                                : NULL,
                                   argv + 1, is_for_one_app};
    const struct compat_option *compat = compat_option_find(arg.spelling);
    int taken = compat ? options_take_compat(options, &arg, compat)
                       : options_take_own(options, &arg);

    free(arg.spelling);
    return 1 + taken;
}

static void options_check_slot(struct options *options)
{
    struct slot_request *slot = &options->config.slot;

    if (slot->local + (slot->local_slot_count > 0) + (slot->count > 0) > 1)
        options_error(options, "--local, --slots and --slot each say which "
                               "slots to use; give only one");
    else if (slot->count > 0
                 ? !slot->rendezvous_path
                 : slot->rendezvous_path && slurm_find_role() == SLURM_NONE)
        options_error(options,
                      "--slot I/N and --rendezvous DIR go together; give both");
    else
        return;
    *slot = (struct slot_request){.local = true};
}

static void options_check_plan(struct options *options)
{
    struct config *config = &options->config;
    const struct rank_request *counts = &config->settings.plan.counts;

    if (counts->ranks_per_gpu && counts->ranks_per_slot)
        options_error(options, "--per-gpu and --per-slot each say how many "
                               "ranks a slot gets; give only one");
    if (config->json && !config->settings.dry_run && !config->report &&
        !config->settings.check)
        options_error(options, "--json needs --dry-run, --report or --check");
    if (config->settings.check && (config->settings.dry_run || config->report))
        options_error(
            options,
            "--check prints its own table; leave out --dry-run and --report");
    if (config->json && !json_is_built_in())
        options_error(options, "--json needs a launcher that was built with "
                               "Jansson; install that, and build it again");
    if ((config->slot.topology || config->slot.gpus) &&
        !config->settings.dry_run) {
        options_error(options,
                      "%s is for a plan that is not run; add --dry-run",
                      config->slot.topology ? "--topology" : "--gpus");
        config->slot.topology = NULL;
    }
}

static char *const *options_take_all(struct options *options, char *const *argv,
                                     bool is_for_one_app)
{
    while (*argv && argv[0][0] == '-' && argv[0][1] && strcmp(*argv, "--") != 0)
        argv += options_take(options, argv, is_for_one_app);
    return argv + (*argv && strcmp(*argv, "--") == 0);
}

/* Returns the colon that ends them, or the end. */
static char *const *app_take_words(struct app *app, char *const *argv)
{
    for (; *argv && strcmp(*argv, ":") != 0; argv++)
        strv_append(&app->argv, *argv);
    return argv;
}

/* What follows a colon. */
static char *const *options_take_app(struct options *options, char *const *argv)
{
    struct options own = {0};
    struct app *app = apps_append(&options->config.apps);

    argv = options_take_all(&own, argv, true);
    if (own.config.config_error.status)
        options_error(options, "%s", own.config.config_error.text);
    app->ranks = own.config.settings.plan.counts.ranks;
    app->exports = own.config.settings.exports;
    app->directory = own.config.settings.directory;
    return app_take_words(app, argv);
}

static void options_count_apps(struct options *options)
{
    const struct apps *apps = &options->config.apps;
    struct plan_request *plan = &options->config.settings.plan;

    plan->app_count = apps->count;
    for (int i = 0; i < apps->count; i++) {
        plan->app_ranks[i] = i ? apps->items[i].ranks : plan->counts.ranks;
        if (apps->items[i].argv.count == 0)
            options_error(options,
                          "':' needs a program on each side; to give a "
                          "program ':' as an argument, use a script");
    }
}

static void options_take_apps(struct options *options, char *const *argv)
{
    struct config *config = &options->config;

    if (!argv[0] && !config->settings.dry_run && !config->settings.check)
        options_error(options, "no program to run; " SEE_HELP);
    argv = app_take_words(apps_append(&config->apps), argv);
    while (*argv && config->apps.count < APPS_MAX)
        argv = options_take_app(options, argv + 1);
    if (*argv)
        options_error(options,
                      "there are more than %d programs between colons, which "
                      "is the limit",
                      APPS_MAX);
    if (config->apps.count > 1)
        options_count_apps(options);
}

void options_parse(struct options *options, char *const *argv)
{
    *options = (struct options){
        .config = {.settings.peer_timeout_ms = 60 * 1000,
                   .arguments = argv,
                   .join_timeout = 1200,
                   .grace = 25},
    };
    options_read_variables(options);
    argv = options_take_all(options, argv, false);
    options_check_slot(options);
    options_check_plan(options);
    options_take_apps(options, argv);
}

void options_release(struct options *options)
{
    settings_release(&options->config.settings);
    apps_release(&options->config.apps);
}

void options_print_help(FILE *stream)
{
    fputs(
        "Usage: " PACKAGE_NAME " [options] program [arguments...]\n"
        "         [: [-n N] [-x NAME=VALUE] [--wdir DIR] program "
        "[arguments...]]...\n"
        "Run an MPI program across the slots of an HTCondor or Slurm job.\n\n",
        stream);
    for (const struct option_entry *entry = option_table; entry->name;
         entry++) {
        bool has_short = entry->aliases[0] && strlen(entry->aliases[0]) == 2;
        char *arg = xasprintf("%s%s--%s %s", has_short ? entry->aliases[0] : "",
                              has_short ? ", " : "    ", entry->name,
                              entry->value ? entry->value : "");

        fprintf(stream, "  %-33s %s\n", arg, entry->help);
        free(arg);
    }
    fputs("\nDefaults are in brackets.  A TIME is as in 90, 5m or 1:30:00.\n"
          "PCL_OPT_FOO_BAR stands for --foo-bar.  See " PACKAGE_NAME "(1).\n",
          stream);
}
