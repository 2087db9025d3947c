#include "batch/condor_classad.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/text.h"

/* An ad is read a few times at start-up, so its lines need no index. */
struct classad {
    char *lines; /* each ends in NUL */
    size_t length;
};

struct classad *classad_parse(const char *text, size_t length,
                              struct error *error)
{
    if (length > CLASSAD_SIZE_MAX) {
        error_set(error, "it is larger than %d MiB", CLASSAD_SIZE_MAX >> 20);
        return NULL;
    }
    if (memchr(text, '\0', length)) {
        error_set(error, "it is not text");
        return NULL;
    }
    struct classad *ad = xcalloc(1, sizeof(*ad));
    ad->lines = xstrndup(text, length);
    ad->length = length;
    for (size_t i = 0; i < length; i++) {
        if (ad->lines[i] == '\n')
            ad->lines[i] = '\0';
    }
    return ad;
}

struct classad *classad_load(const char *path, struct error *error)
{
    struct buf text = {0};
    struct classad *ad = NULL;

    if (file_read(path, CLASSAD_SIZE_MAX, &text) == 0)
        ad = classad_parse(buf_text(&text), text.length, error);
    else if (errno == EFBIG)
        error_set(error, "it is larger than %d MiB", CLASSAD_SIZE_MAX >> 20);
    else
        error_set(error, "%s", strerror(errno));
    if (!ad)
        error_reword(error, "cannot read HTCondor's ad %s: %s", path,
                     error->text);
    buf_release(&text);
    return ad;
}

void classad_destroy(struct classad *ad)
{
    if (ad) {
        free(ad->lines);
        free(ad);
    }
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

/* Return NAME's expression, trimmed, or NULL.  The caller frees the result. */
static char *classad_expression(const struct classad *ad, const char *name)
{
    const char *found = NULL;

    for (size_t at = 0; at < ad->length; at += strlen(ad->lines + at) + 1) {
        const char *line = skip_blanks(ad->lines + at);

        if (strncasecmp(line, name, strlen(name)) != 0)
            continue;
        line = skip_blanks(line + strlen(name));
        if (*line == '=')
            found = skip_blanks(line + 1);
    }
    if (!found)
        return NULL;
    size_t length = strlen(found);
    while (length > 0 && isspace((unsigned char)found[length - 1]))
        length--;
    return xstrndup(found, length);
}

int classad_int(const struct classad *ad, const char *name, int min, int max,
                int *value)
{
    char *expression = classad_expression(ad, name);
    char *point = expression ? strchr(expression, '.') : NULL;

    if (point && strcmp(point, ".0") == 0)
        *point = '\0';
    int rc = text_to_int(expression, min, max, value);

    free(expression);
    return rc;
}

bool classad_is_true(const struct classad *ad, const char *name)
{
    char *expression = classad_expression(ad, name);
    int number = 0;
    bool is_true =
        (expression && strcasecmp(expression, "true") == 0) ||
        (classad_int(ad, name, INT_MIN, INT_MAX, &number) == 0 && number != 0);

    free(expression);
    return is_true;
}

/* In ad files a backslash escapes only a quote, and never the closing quote. */
static char *string_unquote(const char *quoted)
{
    size_t length = strlen(quoted);
    struct buf text = {0};

    if (length < 2 || quoted[0] != '"' || quoted[length - 1] != '"')
        return NULL;
    for (size_t i = 1; i < length - 1; i++) {
        if (quoted[i] == '"') {
            buf_release(&text);
            return NULL;
        }
        if (quoted[i] == '\\' && quoted[i + 1] == '"' && i + 2 < length)
            i++;
        buf_append(&text, &quoted[i], 1);
    }
    return buf_take(&text);
}

char *classad_string(const struct classad *ad, const char *name)
{
    char *expression = classad_expression(ad, name);
    char *text = expression ? string_unquote(expression) : NULL;

    free(expression);
    return text;
}

/* A nested ad is written "[ a = 1; b = "x" ]", so it can be parsed like a file
 * once its semicolons are replaced with newlines. */
struct classad *classad_nested(const struct classad *ad, const char *name)
{
    char *text = classad_expression(ad, name);
    size_t length = text ? strlen(text) : 0;
    struct classad *nested = NULL;
    bool is_quoted = false;
    struct error ignored;

    for (size_t i = 1; i < length; i++) {
        is_quoted ^= text[i] == '"' && text[i - 1] != '\\';
        if (text[i] == ';' && !is_quoted)
            text[i] = '\n';
    }
    if (length >= 2 && text[0] == '[' && text[length - 1] == ']')
        nested = classad_parse(text + 1, length - 2, &ignored);
    free(text);
    return nested;
}

/* Append to NAMES the name of each NAME=VALUE in TEXT.  SEPARATOR ends an
 * assignment, except between a pair of QUOTE characters. */
static void assignments_list_names(const char *text, char separator, char quote,
                                   struct strv *names)
{
    while (*text) {
        struct buf word = {0};
        bool quoted = false;

        for (; *text && (quoted || *text != separator); text++) {
            if (*text == quote)
                quoted = !quoted;
            else
                buf_append(&word, text, 1);
        }
        text += *text != '\0';
        char *equals = word.data ? strchr(word.data, '=') : NULL;
        if (equals) {
            *equals = '\0';
            strv_append(names, word.data);
        }
        buf_release(&word);
    }
}

void classad_environment_names(const struct classad *ad, struct strv *names)
{
    char *new_syntax = classad_string(ad, "Environment");
    char *old_syntax = classad_string(ad, "Env");

    if (new_syntax)
        assignments_list_names(new_syntax, ' ', '\'', names);
    if (old_syntax)
        assignments_list_names(old_syntax, ';', '\0', names);
    free(new_syntax);
    free(old_syntax);
}

/* ENTRY is "10.0.0.1-9618" or "[fd00--1]-9618", and is overwritten. */
static void address_append(char *entry, struct strv *addresses)
{
    char *port = strrchr(entry, '-');

    if (!port)
        return;
    *port = '\0';
    entry += entry[0] == '[';
    entry[strcspn(entry, "]")] = '\0';
    for (char *dash = entry; (dash = strchr(dash, '-'));)
        *dash = ':';
    strv_append(addresses, entry);
}

void classad_addresses(const struct classad *ad, struct strv *addresses)
{
    char *contact = classad_string(ad, "MyAddress");
    struct strv fields = {0};
    struct strv entries = {0};

    strv_split(&fields, contact ? contact : "", "<?&>");
    const char *list = strv_getenv(&fields, "addrs");
    strv_split(&entries, list ? list : "", "+");
    for (size_t i = 0; i < entries.count; i++)
        address_append(entries.items[i], addresses);
    strv_release(&entries);
    strv_release(&fields);
    free(contact);
}
