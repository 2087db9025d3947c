#include "submit/submit_lines.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define NEEDS_CHIRP "the slots find each other through chirp"

/* The submit commands and job attributes that the launcher's own lines rely on.
 */
static const struct {
    const char *names;
    const char *allowed; /* the values that do no harm */
    const char *hint;
} reserved[] = {
    {"executable cmd arguments args arguments2 shell", "",
     "the job runs the program and arguments of this command line"},
    {"machine_count node_count min_hosts max_hosts", "", "use --slots"},
    {"transfer_input_files transfer_input", "", "use --transfer"},
    {"initialdir iwd job_iwd remote_initialdir", "",
     "run this command in that directory"},
    {"max_materialize max_idle materialize_max_idle", "",
     "all slots must be in the queue at once"},
    {"job_universe", "", "use 'universe = NAME'"},
    {"universe", "parallel vanilla container docker",
     "use parallel, vanilla, container or docker"},
    {"should_transfer_files", "yes no true false",
     "use yes, or no if all hosts share this directory"},
    {"preserve_relative_paths", "true",
     "the inputs must keep their relative names"},
    {"want_io_proxy want_remote_io job_requires_sandbox", "true", NEEDS_CHIRP},
    {"log_xml user_log_use_xml", "false", "--wait reads the log as text"},
    {"cluster cluster_id process proc_id node dollar", "",
     "HTCondor defines that name"},
};

void submit_lines_add(struct strv *lines, const char *text)
{
    struct strv pieces = {0};

    strv_split(&pieces, text_skip_bom(text), "\r\n");
    for (size_t i = 0; i < pieces.count; i++) {
        char *line = pieces.items[i] + strspn(pieces.items[i], " \t");
        size_t length = strlen(line);

        while (length > 0 && isspace((unsigned char)line[length - 1]))
            line[--length] = '\0';
        if (length > 0)
            strv_append(lines, line);
    }
    strv_release(&pieces);
}

/* Return the value in LINE, or NULL if LINE is no assignment. */
static const char *line_value(const char *line)
{
    const char *name = line + (line[0] == '+');
    const char *end = name;

    while (isalnum((unsigned char)*end) || *end == '_' || *end == '.')
        end++;
    const char *equals = end + strspn(end, " \t");
    return end > name && *equals == '=' ? equals + 1 + strspn(equals + 1, " \t")
                                        : NULL;
}

static bool line_sets(const char *line, const char *name)
{
    if (!line_value(line))
        return false;
    if (line[0] == '+')
        line++;
    else if (strncasecmp(line, "my.", strlen("my.")) == 0)
        line += strlen("my.");
    for (; *name; name++) {
        if (tolower((unsigned char)*line) == tolower((unsigned char)*name))
            line++;
        else if (*name != '_')
            return false;
    }
    return strchr("= \t", *line) != NULL;
}

static bool words_contain(const char *words, const char *word)
{
    struct strv list = {0};
    bool is_found = false;

    strv_split(&list, words, " ");
    for (size_t i = 0; i < list.count; i++)
        is_found |= strcasecmp(list.items[i], word) == 0;
    strv_release(&list);
    return is_found;
}

/* Return why LINE, an assignment, is not allowed, or NULL. */
static const char *line_find_objection(const char *line)
{
    const char *hint = NULL;

    for (size_t i = 0; i < COUNT_OF(reserved) && !hint; i++) {
        struct strv names = {0};

        strv_split(&names, reserved[i].names, " ");
        for (size_t j = 0; j < names.count; j++) {
            if (line_sets(line, names.items[j]) &&
                !words_contain(reserved[i].allowed, line_value(line)))
                hint = reserved[i].hint;
        }
        strv_release(&names);
    }
    return hint;
}

int submit_lines_check(const struct strv *lines, struct error *error)
{
    for (size_t i = 0; i < lines->count; i++) {
        const char *line = lines->items[i];
        const char *hint = NULL;

        if (line[strlen(line) - 1] == '\\')
            hint = "a backslash at its end would join the next line to it";
        else if (line_value(line))
            hint = line_find_objection(line);
        else if (line[0] != '#')
            hint = "a line must be 'name = value'; for anything else, edit "
                   "the file that --dry-run prints";
        if (hint) {
            error_set(error, "--submit-line cannot be '%.200s'", line);
            return error_set_hint(error, "%s", hint);
        }
    }
    return 0;
}

const char *submit_lines_find(const struct strv *lines, const char *name)
{
    for (size_t i = lines->count; i > 0; i--) {
        if (line_sets(lines->items[i - 1], name))
            return line_value(lines->items[i - 1]);
    }
    return NULL;
}

bool submit_lines_have(const struct strv *lines, const char *name,
                       const char *words)
{
    const char *value = submit_lines_find(lines, name);

    return value && words_contain(words, value);
}
