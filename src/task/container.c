#include "task/container.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/strv.h"
#include "task/script.h"

/* Words that may precede a command's name, as assignments and numbers may. */
#define COMMAND_PREFIXES                                                       \
    " command do else env exec nice nohup then time timeout "

/* The known container runtimes.  In the lists of names and options, every word
 * has a space on each side. */
static const struct runtime {
    const char *names;
    const char *subcommands; /* one must follow the name, unless NULL */
    enum container_isolation base_isolation;
    const char *isolating_letters;  /* short options that isolate memory */
    const char *isolating_options;  /* long options that isolate memory */
    const char *network_options;    /* long options that isolate the network */
    const char *options_with_value; /* these take the next word as a value */
} runtimes[] = {
    {" apptainer singularity ", " exec run ", CONTAINER_SHARES_MEMORY, "cCip",
     " --contain --containall --compat --ipc --pid --oci ", " --net ",
     " -B --bind -H --home -W --workdir -o --overlay -S --scratch --cwd --pwd "
     "--env --env-file --mount --no-mount --network --hostname "},
    {" unshare ", NULL, CONTAINER_SHARES_MEMORY, "mip",
     " --mount --mount-proc --ipc --pid ", " --net ", ""},
    {" ch-run shifter ", NULL, CONTAINER_SHARES_MEMORY, "", "", "", ""},
    {" enroot ", " start ", CONTAINER_SHARES_MEMORY, "", "", "", ""},
    {" bwrap ", NULL, CONTAINER_ISOLATES_MEMORY, "", "", " --unshare-net ", ""},
    {" podman docker ", " run ", CONTAINER_ISOLATES_MEMORY, "", "", "", ""},
};

static bool list_has(const char *list, const char *word)
{
    char *padded = xasprintf(" %.*s ", (int)strcspn(word, "="), word);
    bool has = strstr(list, padded) != NULL;

    free(padded);
    return has;
}

static void container_merge(struct container *container, struct container other)
{
    if (other.isolation > container->isolation)
        container->isolation = other.isolation;
    container->has_own_network |= other.has_own_network;
}

static struct container option_guess(const struct runtime *runtime,
                                     const char *word)
{
    /* In a cluster of short options such as "-eCB/data", everything after a
     * letter that takes a value is that value. */
    size_t letters = word[1] == '-' ? 0 : strcspn(word, "BHWoS=");
    bool isolates_memory = list_has(runtime->isolating_options, word) ||
                           strcspn(word, runtime->isolating_letters) < letters;

    return (struct container){
        isolates_memory ? CONTAINER_ISOLATES_MEMORY : CONTAINER_NONE,
        list_has(runtime->network_options, word) ||
            (runtime->isolating_letters[0] && strcspn(word, "n") < letters)};
}

/* WORDS are the arguments after the runtime's name.  The runtime's options end
 * at the first operand. */
static struct container runtime_guess(const struct runtime *runtime,
                                      char *const *words)
{
    struct container found = {.isolation = runtime->base_isolation};
    bool has_subcommand = !runtime->subcommands;

    for (; *words; words++) {
        if (!has_subcommand && list_has(runtime->subcommands, *words)) {
            has_subcommand = true;
            continue;
        }
        if (**words != '-')
            break;
        container_merge(&found, option_guess(runtime, *words));
        words += words[1] && !strchr(*words, '=') &&
                 list_has(runtime->options_with_value, *words);
    }
    return has_subcommand ? found : (struct container){0};
}

static struct container command_guess(const char *command)
{
    struct container found = {0};
    struct strv words = {0};
    size_t at = 0;

    strv_split(&words, command, " \t\"'");
    while (at < words.count && (list_has(COMMAND_PREFIXES, words.items[at]) ||
                                strchr(words.items[at], '=') ||
                                isdigit((unsigned char)words.items[at][0])))
        at++;
    for (size_t i = 0; at < words.count && i < COUNT_OF(runtimes); i++) {
        if (list_has(runtimes[i].names, basename(words.items[at])))
            found = runtime_guess(&runtimes[i], &words.items[at + 1]);
    }
    strv_release(&words);
    return found;
}

/* Replace shell comments and backslash line continuations with spaces. */
static void text_flatten(struct buf *text)
{
    for (size_t i = 1; i < text->length; i++) {
        char *at = &text->data[i];

        if (at[0] == '#' && isspace((unsigned char)at[-1]))
            memset(at, ' ', strcspn(at, "\n"));
        else if (at[0] == '\\' && at[1] == '\n')
            memset(at, ' ', 2);
    }
}

struct container container_guess(char *const *argv)
{
    struct container found = {0};
    struct strv commands = {0};
    struct buf text = {0};

    script_read(argv, &text);
    text_flatten(&text);
    strv_split(&commands, buf_text(&text), "\n;&|");
    for (size_t i = 0; i < commands.count; i++)
        container_merge(&found, command_guess(commands.items[i]));
    strv_release(&commands);
    buf_release(&text);
    return found;
}
