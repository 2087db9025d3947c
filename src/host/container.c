#include "host/container.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

enum { SCRIPT_SIZE_MAX = 65536 };

/* The options are in lists with a blank on each side of each. */
static const struct runtime {
    const char *names;
    const char *verbs; /* one of which follows the name, or NULL */
    enum containment least;
    const char *isolating_letters;
    const char *isolating_options;
    const char *offline_options;
    const char *valued_options; /* whose value is the next word */
} runtimes[] = {
    {" apptainer singularity ", " exec run ", CONTAINMENT_LIGHT, "cCip",
     " --contain --containall --compat --ipc --pid --oci ", " --net ",
     " -B --bind -H --home -W --workdir -o --overlay -S --scratch --cwd --pwd "
     "--env --env-file --mount --no-mount --network --hostname "},
    {" unshare ", NULL, CONTAINMENT_LIGHT, "mip",
     " --mount --mount-proc --ipc --pid ", " --net ", ""},
    {" ch-run shifter ", NULL, CONTAINMENT_LIGHT, "", "", "", ""},
    {" enroot ", " start ", CONTAINMENT_LIGHT, "", "", "", ""},
    {" bwrap ", NULL, CONTAINMENT_FULL, "", "", " --unshare-net ", ""},
    {" podman docker ", " run ", CONTAINMENT_FULL, "", "", "", ""},
};

static bool list_has(const char *list, const char *word)
{
    char *padded = xasprintf(" %.*s ", (int)strcspn(word, "="), word);
    bool has = strstr(list, padded) != NULL;

    free(padded);
    return has;
}

static enum containment option_containment(const struct runtime *runtime,
                                           const char *word)
{
    if (list_has(runtime->offline_options, word))
        return CONTAINMENT_OFFLINE;
    if (list_has(runtime->isolating_options, word) ||
        (word[1] != '-' && strpbrk(word, runtime->isolating_letters)))
        return CONTAINMENT_FULL;
    return CONTAINMENT_NONE;
}

/* WORDS follow the runtime's name, and its options end at the first operand. */
static enum containment runtime_containment(const struct runtime *runtime,
                                            char *const *words)
{
    enum containment found = runtime->least;
    bool has_verb = !runtime->verbs;

    for (; *words; words++) {
        if (!has_verb && list_has(runtime->verbs, *words)) {
            has_verb = true;
            continue;
        }
        if (**words != '-')
            break;
        enum containment option = option_containment(runtime, *words);
        found = option > found ? option : found;
        words += words[1] && !strchr(*words, '=') &&
                 list_has(runtime->valued_options, *words);
    }
    return has_verb ? found : CONTAINMENT_NONE;
}

static enum containment words_containment(const struct strv *words)
{
    enum containment found = CONTAINMENT_NONE;

    for (size_t i = 0; i < words->count; i++) {
        for (size_t j = 0; j < COUNT_OF(runtimes); j++) {
            enum containment each =
                list_has(runtimes[j].names, basename(words->items[i]))
                    ? runtime_containment(&runtimes[j], &words->items[i + 1])
                    : CONTAINMENT_NONE;

            found = each > found ? each : found;
        }
    }
    return found;
}

static void words_add_lines(struct strv *words, const char *text)
{
    struct strv lines = {0};

    strv_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        if (lines.items[i][strspn(lines.items[i], " \t")] != '#')
            strv_split(words, lines.items[i], " \t;\\\"'");
    }
    strv_release(&lines);
}

enum containment container_guess(char *const *argv)
{
    struct strv words = {0};
    struct buf script = {0};

    if (argv[0] && file_is_regular(argv[0]) &&
        file_read(argv[0], SCRIPT_SIZE_MAX, &script) == 0 &&
        text_starts_with(buf_text(&script), "#!"))
        words_add_lines(&words, script.data);
    for (; *argv; argv++)
        words_add_lines(&words, *argv);
    enum containment found = words_containment(&words);
    buf_release(&script);
    strv_release(&words);
    return found;
}
