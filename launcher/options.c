/* getopt_long() will not do: it would take abbreviations, which every new
 * option breaks, and has no way to tell mpirun's -np from -n p. */
#include "options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/text.h"
#include "option_table.h"

#define SEE_HELP "see '" PACKAGE_NAME " --help'"

static PRINTF_LIKE(2, 3) void options_refuse(struct options *options,
                                             const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    if (!options->config.refusal.status)
        error_set(&options->config.refusal, "%s", text);
    free(text);
}

static void options_set(struct options *options,
                        const struct option_entry *entry, const char *spelling,
                        const char *value)
{
    const char *expected = entry->set(options, value);

    if (expected)
        options_refuse(options, "%s needs %s, not '%.80s'", spelling, expected,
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
    options_refuse(options, "%s needs 1 or 0, not '%.80s'", variable, value);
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

/* Take the option at ARGV[0].  Returns how many words it was. */
static int options_take(struct options *options, char *const *argv)
{
    const char *word = argv[0];
    bool has_number =
        word[1] != '-' && isdigit((unsigned char)word[2]); /* -n4 */
    size_t length = has_number ? 2 : strcspn(word, "=");
    const char *value = word[length] ? word + length + !has_number : NULL;
    char *spelling = xstrndup(word, length);
    const struct option_entry *entry = option_find(spelling);
    int taken = 1;

    if (entry && entry->value && !value && argv[1])
        value = argv[taken++];
    if (!entry)
        options_refuse(options, "unknown option '%.80s'; " SEE_HELP, word);
    else if (entry->value && !value)
        options_refuse(options, "%s needs a value: %s %s", spelling, spelling,
                       entry->value);
    else if (!entry->value && value)
        options_refuse(options, "%s takes no value", spelling);
    else
        options_set(options, entry, spelling, value);
    free(spelling);
    return taken;
}

static void options_check_slot(struct options *options)
{
    struct slot_request *slot = &options->config.slot;

    if (slot->local + (slot->rehearsal_count > 0) + (slot->count > 0) > 1)
        options_refuse(options, "--local, --slots and --slot each say which "
                                "slots to use; give only one");
    else if ((slot->count > 0) != (slot->rendezvous != NULL))
        options_refuse(
            options, "--slot I/N and --rendezvous DIR go together; give both");
    else
        return;
    *slot = (struct slot_request){.local = true};
}

static void options_check_plan(struct options *options)
{
    struct config *config = &options->config;
    const struct share_request *share = &config->settings.plan.share;

    if (share->ranks_per_gpu && share->ranks_per_slot)
        options_refuse(options, "--per-gpu and --per-slot each say how many "
                                "ranks a slot gets; give only one");
    if (config->json && !config->settings.dry_run && !config->report &&
        !config->settings.check)
        options_refuse(options, "--json needs --dry-run, --report or --check");
    if (config->settings.check && (config->settings.dry_run || config->report))
        options_refuse(
            options,
            "--check prints its own table; leave out --dry-run and --report");
    if (config->json && !json_is_built_in())
        options_refuse(options, "--json needs a launcher that was built with "
                                "Jansson; install that, and build it again");
    if ((config->slot.topology || config->slot.gpus) &&
        !config->settings.dry_run) {
        options_refuse(options,
                       "%s is for a plan that is not run; add --dry-run",
                       config->slot.topology ? "--topology" : "--gpus");
        config->slot.topology = NULL;
    }
}

static void options_check_command(struct options *options, char *const *argv)
{
    if (!argv[0] && !options->config.settings.dry_run &&
        !options->config.settings.check)
        options_refuse(options, "no program to run; " SEE_HELP);
    for (; *argv; argv++) {
        if (strcmp(*argv, ":") == 0)
            options_refuse(
                options,
                "':' between programs is not supported; give each program its "
                "own queue statement, or pass a ':' argument through a script");
    }
}

void options_parse(struct options *options, char *const *argv)
{
    *options = (struct options){
        .config = {.settings.peer_timeout_ms = 60 * 1000,
                   .join_timeout = 1200,
                   .grace = 25},
    };
    options_read_variables(options);
    while (*argv && argv[0][0] == '-' && argv[0][1] && strcmp(*argv, "--") != 0)
        argv += options_take(options, argv);
    if (*argv && strcmp(*argv, "--") == 0)
        argv++;
    options->config.argv = argv;
    options_check_slot(options);
    options_check_plan(options);
    options_check_command(options, argv);
}

void options_release(struct options *options)
{
    settings_release(&options->config.settings);
}

void options_print_help(FILE *stream)
{
    fputs("Usage: " PACKAGE_NAME " [options] program [arguments...]\n"
          "Run an MPI program across the slots of an HTCondor job.\n\n",
          stream);
    for (const struct option_entry *entry = option_table; entry->name;
         entry++) {
        bool has_short = entry->aliases[0] && strlen(entry->aliases[0]) == 2;
        char *usage =
            xasprintf("%s%s--%s %s", has_short ? entry->aliases[0] : "",
                      has_short ? ", " : "    ", entry->name,
                      entry->value ? entry->value : "");

        fprintf(stream, "  %-33s %s\n", usage, entry->help);
        free(usage);
    }
    fputs("\nDefaults are in brackets.  A TIME is as in 90, 5m or 1:30:00.\n"
          "PCL_OPT_FOO_BAR stands for --foo-bar.  See " PACKAGE_NAME "(1).\n",
          stream);
}
