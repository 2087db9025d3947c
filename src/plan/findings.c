#include "plan/findings.h"

#include <stdlib.h>
#include <string.h>

#include "base/job_limits.h"
#include "base/json.h"
#include "base/text_table.h"

/* A summary takes no more findings once it has SUMMARY_LENGTH bytes. */
enum { HOSTS_NAMED_MAX = 8, SUMMARY_LENGTH = 450 };

static const char *const check_names[CHECK_COUNT] = {
    "program", "memlock", "files", "shm",  "islands",   "network",
    "hcas",    "fabric",  "ucx",   "gpus", "gpudirect",
};
static const char *const severity_names[] = {"ok", "warning", "failure"};

void findings_release(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->items[i].text);
        free(findings->items[i].hint);
        strv_release(&findings->items[i].hosts);
    }
    free(findings->items);
    *findings = (struct findings){0};
}

/* Return the finding that matches KEY and TEXT, inserting it if there is none.
 * The list stays sorted by check. */
static struct finding *findings_find_or_insert(struct findings *findings,
                                               struct finding_key key,
                                               const char *text)
{
    size_t at = 0;

    for (; at < findings->count && findings->items[at].check <= key.check;
         at++) {
        struct finding *each = &findings->items[at];

        if (each->check == key.check && each->severity == key.severity &&
            strcmp(each->text, text) == 0)
            return each;
    }
    findings->items =
        xrealloc(findings->items, findings->count + 1, sizeof(struct finding));
    memmove(&findings->items[at + 1], &findings->items[at],
            (findings->count++ - at) * sizeof(struct finding));
    findings->items[at] = (struct finding){key.check,
                                           key.severity,
                                           xstrdup(text),
                                           xstrdup(key.hint ? key.hint : ""),
                                           {0}};
    return &findings->items[at];
}

void findings_add(struct findings *findings, struct finding_key key,
                  const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    struct finding *finding = findings_find_or_insert(findings, key, text);
    if (!strv_contains(&finding->hosts, key.host))
        strv_append(&finding->hosts, key.host);
    free(text);
}

void findings_merge(struct findings *findings, const struct findings *more)
{
    for (size_t i = 0; i < more->count; i++) {
        const struct finding *each = &more->items[i];

        for (size_t j = 0; j < each->hosts.count; j++)
            findings_add(findings,
                         (struct finding_key){each->hosts.items[j], each->check,
                                              each->severity, each->hint},
                         "%s", each->text);
    }
}

void findings_add_error(struct findings *findings, struct finding_key key,
                        const struct error *error)
{
    key.hint = error->hint;
    findings_add(findings, key, "%s", error->text);
}

enum severity findings_worst(const struct findings *findings, enum check check)
{
    enum severity worst = SEVERITY_OK;

    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *each = &findings->items[i];

        if ((check == CHECK_COUNT || each->check == check) &&
            each->severity > worst)
            worst = each->severity;
    }
    return worst;
}

/* Return FINDING's hosts as a sorted list, abbreviated if it is long.  The
 * caller frees the result. */
static char *finding_format_hosts(const struct finding *finding)
{
    struct strv named = finding->hosts;

    strv_sort(&named);
    if (named.count <= HOSTS_NAMED_MAX)
        return strv_join(&named);
    named.count = HOSTS_NAMED_MAX;
    char *first = strv_join(&named);
    char *text = xasprintf("%s and %zu more", first,
                           finding->hosts.count - HOSTS_NAMED_MAX);
    free(first);
    return text;
}

struct error findings_summarize(const struct findings *findings,
                                enum check check)
{
    struct error summary = {0};
    struct buf text = {0};

    for (size_t i = 0; i < findings->count && text.length < SUMMARY_LENGTH;
         i++) {
        const struct finding *each = &findings->items[i];

        if (each->check != check || each->severity == SEVERITY_OK)
            continue;
        char *hosts = finding_format_hosts(each);
        if (summary.hint[0] && strcmp(summary.hint, each->hint) != 0)
            buf_printf(&text, "; %s", summary.hint);
        buf_printf(&text, "%son %s: %s", text.length ? "; " : "", hosts,
                   each->text);
        error_set(&summary, "%s", buf_text(&text));
        error_set_hint(&summary, "%s", each->hint);
        free(hosts);
    }
    buf_release(&text);
    return summary;
}

void findings_pack(const struct findings *findings, struct buf *out)
{
    buf_pack_int(out, (int)findings->count);
    for (size_t i = 0; i < findings->count; i++) {
        buf_pack_int(out, (int)findings->items[i].check);
        buf_pack_int(out, (int)findings->items[i].severity);
        buf_pack_string(out, findings->items[i].hint);
        buf_pack_string(out, findings->items[i].text);
    }
}

void findings_unpack(struct findings *findings, const char *host,
                     struct reader *reader)
{
    for (int left = reader_int(reader, 0, INT16_MAX);
         left > 0 && !reader->failed; left--) {
        struct finding_key key = {.host = host};

        key.check = (enum check)reader_int(reader, 0, CHECK_COUNT - 1);
        key.severity =
            (enum severity)reader_int(reader, SEVERITY_OK, SEVERITY_FAILURE);
        key.hint = reader_string(reader, MESSAGE_TEXT_MAX);
        findings_add(findings, key, "%s",
                     reader_string(reader, MESSAGE_TEXT_MAX));
    }
}

char *findings_as_text(const struct findings *findings)
{
    struct text_table *table =
        text_table_create("CHECK\tRESULT\tHOSTS\tFINDING");
    struct buf text = {0};

    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];

        text_table_add_cells(table, check_names[finding->check]);
        text_table_add_cells(table, severity_names[finding->severity]);
        text_table_add_cell(table, finding_format_hosts(finding));
        text_table_add_cell(table, xstrdup(finding->text));
        if (finding->hint[0]) {
            text_table_add_cells(table, "\t\t");
            text_table_add_cell(table, xasprintf("fix: %s", finding->hint));
        }
    }
    text_table_print(table, &text);
    text_table_destroy(table);
    return buf_take(&text);
}

#ifdef HAVE_JANSSON

static json_t *json_of_finding(const struct finding *finding)
{
    json_t *hosts = json_array();

    for (size_t i = 0; i < finding->hosts.count; i++)
        json_array_append_new(hosts, json_of_text(finding->hosts.items[i]));
    /* "cure" is the released name of the field that holds the hint. */
    return json_pack(
        "{s:s, s:s, s:o, s:o, s:o}", "check", check_names[finding->check],
        "result", severity_names[finding->severity], "hosts", hosts, "finding",
        json_of_text(finding->text), "cure", json_of_text(finding->hint));
}

char *findings_as_json(const struct findings *findings)
{
    json_t *list = json_array();

    for (size_t i = 0; i < findings->count; i++)
        json_array_append_new(list, json_of_finding(&findings->items[i]));
    json_t *all = xcheck(
        json_pack("{s:b, s:o}", "ok",
                  findings_worst(findings, CHECK_COUNT) < SEVERITY_FAILURE,
                  "findings", list));
    char *dump = xcheck(json_dumps(all, JSON_INDENT(2)));
    char *text = xasprintf("%s\n", dump);
    free(dump);
    json_decref(all);
    return text;
}

#else

char *findings_as_json(const struct findings *findings)
{
    return NULL;
}

#endif
