#include "task/container.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/strv.h"
#include "task/script.h"

/* What may stand before a command's name, as assignments and numbers may. */
#define PREAMBLE " command do else env exec nice nohup then time timeout "

/* The options are in lists with a blank on each side of each. */
static const struct runtime {
    const char *names;
    const char *verbs; /* one of which follows the name, or NULL */
    enum container_isolation least;
    const char *isolating_letters;
    const char *isolating_options;
    const char *offline_options;
    const char *valued_options; /* whose value is the next word */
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

static enum container_isolation
option_container_isolation(const struct runtime *runtime, const char *word)
{
    /* In "-eCB/data", what follows a letter that takes a value is that value.
     */
    size_t letters = word[1] == '-' ? 0 : strcspn(word, "BHWoS=");

    if (list_has(runtime->offline_options, word) ||
        (runtime->isolating_letters[0] && strcspn(word, "n") < letters))
        return CONTAINER_ISOLATES_NETWORK;
    if (list_has(runtime->isolating_options, word) ||
        strcspn(word, runtime->isolating_letters) < letters)
        return CONTAINER_ISOLATES_MEMORY;
    return CONTAINER_NONE;
}

/* WORDS follow the runtime's name, and its options end at the first operand. */
static enum container_isolation
runtime_container_isolation(const struct runtime *runtime, char *const *words)
{
    enum container_isolation found = runtime->least;
    bool has_verb = !runtime->verbs;

    for (; *words; words++) {
        if (!has_verb && list_has(runtime->verbs, *words)) {
            has_verb = true;
            continue;
        }
        if (**words != '-')
            break;
        enum container_isolation option =
            option_container_isolation(runtime, *words);
        found = option > found ? option : found;
        words += words[1] && !strchr(*words, '=') &&
                 list_has(runtime->valued_options, *words);
    }
    return has_verb ? found : CONTAINER_NONE;
}

static enum container_isolation command_container_isolation(const char *command)
{
    enum container_isolation found = CONTAINER_NONE;
    struct strv words = {0};
    size_t at = 0;

    strv_split(&words, command, " \t\"'");
    while (at < words.count && (list_has(PREAMBLE, words.items[at]) ||
                                strchr(words.items[at], '=') ||
                                isdigit((unsigned char)words.items[at][0])))
        at++;
    for (size_t i = 0; at < words.count && i < COUNT_OF(runtimes); i++) {
        if (list_has(runtimes[i].names, basename(words.items[at])))
            found =
                runtime_container_isolation(&runtimes[i], &words.items[at + 1]);
    }
    strv_release(&words);
    return found;
}

/* Blank out the comments, and the line ends that a backslash undoes. */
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

enum container_isolation container_guess(char *const *argv)
{
    enum container_isolation found = CONTAINER_NONE;
    struct strv commands = {0};
    struct buf text = {0};

    script_read(argv, &text);
    text_flatten(&text);
    strv_split(&commands, buf_text(&text), "\n;&|");
    for (size_t i = 0; i < commands.count; i++) {
        enum container_isolation each =
            command_container_isolation(commands.items[i]);

        found = each > found ? each : found;
    }
    strv_release(&commands);
    buf_release(&text);
    return found;
}
