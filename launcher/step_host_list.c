#include "step_host_list.h"

#include <stdlib.h>
#include <string.h>

#include "base/job_limits.h"
#include "base/text.h"

enum { RANGE_DIGITS_MAX = 9, BRACKETS_MAX = 4 };

static void hosts_append(struct strv *hosts, const char *name, int count)
{
    char *entry = count ? xasprintf("%s:%d", name, count) : xstrdup(name);

    strv_append(hosts, entry);
    free(entry);
}

/* Append a copy of PATTERN for each number of RANGE, as in "7" or "01-03",
 * which replaces its first brackets.  Return false if RANGE is invalid. */
static bool range_expand(char *range, const char *pattern, struct strv *names)
{
    char *dash = strchr(range, '-');
    int first = 0;
    int last = 0;

    if (dash)
        *dash = '\0';
    if (strlen(range) > RANGE_DIGITS_MAX ||
        text_to_int(range, 0, INT32_MAX - 1, &first) < 0 ||
        text_to_int(dash ? dash + 1 : range, first, INT32_MAX - 1, &last) < 0 ||
        (size_t)(last - first) + names->count >= SLOTS_MAX)
        return false;
    for (int number = first; number <= last; number++) {
        char *name = xasprintf("%.*s%0*d%s", (int)strcspn(pattern, "["),
                               pattern, (int)strlen(range), number,
                               strchr(strchr(pattern, '['), ']') + 1);

        strv_append(names, name);
        free(name);
    }
    return true;
}

/* Append what the first brackets of PATTERN stand for. */
static bool pattern_expand_first(const char *pattern, struct strv *names)
{
    const char *inside = strchr(pattern, '[') + 1;
    char *list = xstrndup(inside, strcspn(inside, "]"));
    struct strv ranges = {0};

    strv_split(&ranges, list, ",");
    bool is_valid = strchr(inside, ']') && ranges.count > 0;
    for (size_t i = 0; is_valid && i < ranges.count; i++)
        is_valid = range_expand(ranges.items[i], pattern, names);
    strv_release(&ranges);
    free(list);
    return is_valid;
}

/* Fill in NAMES with what PATTERN, as in "r[1-2]n[1,3]", stands for. */
static bool pattern_expand(const char *pattern, struct strv *names)
{
    bool is_valid = pattern[0] && strlen(pattern) < INVENTORY_TEXT_MAX;

    strv_append(names, pattern);
    for (int i = 0; is_valid && names->items && strchr(names->items[0], '[');
         i++) {
        struct strv expanded = {0};

        is_valid = i < BRACKETS_MAX;
        for (size_t j = 0; is_valid && j < names->count; j++)
            is_valid = pattern_expand_first(names->items[j], &expanded);
        strv_release(names);
        *names = expanded;
    }
    return is_valid;
}

/* ITEM is [USER@]PATTERN, with an optional ":COUNT" or Slurm's "*COUNT".  Open
 * MPI's counts "*" and "auto" ask for all that the host holds. */
static void host_item_parse(struct step_line *line, const char *item, int count,
                            struct strv *hosts)
{
    const char *start = strchr(item, '@') ? strchr(item, '@') + 1 : item;
    size_t length = strcspn(start, ":*");
    char *pattern = xstrndup(start, length);
    const char *rest = start + length + (start[length] != '\0');
    char *number = xstrndup(rest, strcspn(rest, ":"));
    struct strv names = {0};

    if (step_word_is(number, "* auto"))
        count = 0;
    else if (start[length] && text_to_int(number, 1, RANKS_MAX, &count) < 0)
        step_line_expect(line, "HOST or HOST:COUNT", item);
    if (!pattern_expand(pattern, &names) || hosts->count > RANKS_MAX)
        step_line_expect(line, "host names, or ranges such as n[1-3]", item);
    for (size_t i = 0; i < names.count && !line->error.status; i++)
        hosts_append(hosts, names.items[i], count);
    strv_release(&names);
    free(number);
    free(pattern);
}

/* Return the length of the first item of LIST.  A comma between brackets does
 * not end an item. */
static size_t item_length(const char *list)
{
    size_t length = strcspn(list, "[, \t\n");

    while (list[length] == '[') {
        length += strcspn(list + length, "]");
        length += strcspn(list + length, "[, \t\n");
    }
    return length;
}

void host_list_parse(struct step_line *line, const char *list,
                     int default_count, struct strv *hosts)
{
    size_t before = hosts->count;

    for (const char *next = list; *next && !line->error.status;) {
        size_t length = item_length(next);
        char *item = xstrndup(next, length);

        if (length > 0)
            host_item_parse(line, item, default_count, hosts);
        next += length + (next[length] != '\0');
        free(item);
    }
    if (hosts->count == before)
        step_line_expect(line, "a list of hosts", list);
}

/* Return the count that a host file's WORDS give, or COUNT if they give none,
 * or -1 for a host without any slots. */
static int host_words_count(struct step_line *line, const struct strv *words,
                            int count)
{
    for (size_t i = 1; i + 1 < words->count; i++) {
        if (!step_word_is(words->items[i], "slots cpu count"))
            continue;
        if (text_to_int(words->items[i + 1], 0, RANKS_MAX, &count) < 0)
            step_line_expect(line, "a number after 'slots=' in its file",
                             words->items[i + 1]);
        return count ? count : -1;
    }
    return count;
}

/* Words that follow the host, such as max_slots=8 or ifhn=n1-ib, concern the
 * other launchers' own daemons. */
static void host_line_parse(struct step_line *line, const char *text,
                            int default_count, struct strv *hosts)
{
    struct strv words = {0};

    strv_split(&words, text, " \t=");
    int count = host_words_count(line, &words, default_count);
    if (words.count > 0 && words.items[0][0] == '^')
        host_list_parse(line, words.items[0] + 1, 0,
                        &line->request->layout.excluded_hosts);
    else if (words.count > 0 && count >= 0)
        host_list_parse(line, strchr(text, '=') ? words.items[0] : text, count,
                        hosts);
    strv_release(&words);
}

void host_list_read(struct step_line *line, const char *path, int default_count,
                    struct strv *hosts)
{
    struct strv lines = {0};
    size_t before = hosts->count;

    step_line_read_lines(line, path, &lines);
    for (size_t i = 0; i < lines.count && !line->error.status; i++)
        host_line_parse(line, lines.items[i], default_count, hosts);
    if (hosts->count == before)
        step_line_fail(line, "use $PCL_HOSTFILE, or leave the option out",
                       "the file '%.200s' of %s names no host", path,
                       line->spelling);
    strv_release(&lines);
}

struct host_entry {
    const char *name;
    size_t position;
    int count; /* -1 once it has been added to an earlier entry */
};

static int compare_by_position(const void *left, const void *right)
{
    const struct host_entry *a = left;
    const struct host_entry *b = right;

    return (a->position > b->position) - (a->position < b->position);
}

static int compare_by_name(const void *left, const void *right)
{
    const struct host_entry *a = left;
    const struct host_entry *b = right;
    int order = strcmp(a->name, b->name);

    return order ? order : compare_by_position(a, b);
}

static void host_entry_absorb(struct host_entry *entry,
                              struct host_entry *other)
{
    int sum =
        (entry->count ? entry->count : 1) + (other->count ? other->count : 1);

    entry->count = sum < RANKS_MAX ? sum : RANKS_MAX;
    other->count = -1;
}

void host_list_merge(struct strv *hosts)
{
    struct host_entry *entries = xcalloc(hosts->count, sizeof(*entries));
    struct strv merged = {0};

    for (size_t i = 0; i < hosts->count; i++) {
        const char *colon = strchr(hosts->items[i], ':');

        entries[i] = (struct host_entry){hosts->items[i], i, 0};
        if (colon)
            text_to_int(colon + 1, 1, RANKS_MAX, &entries[i].count);
    }
    host_list_remove_counts(hosts);
    qsort(entries, hosts->count, sizeof(*entries), compare_by_name);
    for (size_t i = 1, first = 0; i < hosts->count; i++) {
        if (strcmp(entries[first].name, entries[i].name) == 0)
            host_entry_absorb(&entries[first], &entries[i]);
        else
            first = i;
    }
    qsort(entries, hosts->count, sizeof(*entries), compare_by_position);
    for (size_t i = 0; i < hosts->count; i++) {
        if (entries[i].count >= 0)
            hosts_append(&merged, entries[i].name, entries[i].count);
    }
    free(entries);
    strv_release(hosts);
    *hosts = merged;
}

void host_list_add_counts(struct strv *hosts)
{
    struct strv counted = {0};

    for (size_t i = 0; i < hosts->count; i++)
        hosts_append(&counted, hosts->items[i], !strchr(hosts->items[i], ':'));
    strv_release(hosts);
    *hosts = counted;
}

void host_list_remove_counts(const struct strv *hosts)
{
    for (size_t i = 0; i < hosts->count; i++)
        hosts->items[i][strcspn(hosts->items[i], ":")] = '\0';
}
