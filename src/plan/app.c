#include "plan/app.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/job_limits.h"
#include "base/text.h"

void apps_release(struct apps *apps)
{
    for (int i = 0; i < apps->count; i++) {
        strv_release(&apps->items[i].argv);
        strv_release(&apps->items[i].exports);
        strv_release(&apps->items[i].hosts);
        free(apps->items[i].directory);
    }
    free(apps->items);
    *apps = (struct apps){0};
}

struct app *apps_append(struct apps *apps)
{
    apps->items =
        xrealloc(apps->items, (size_t)apps->count + 1, sizeof(struct app));
    apps->items[apps->count] = (struct app){0};
    return &apps->items[apps->count++];
}

void app_set_hosts(struct app *app, const char *hosts)
{
    strv_release(&app->hosts);
    strv_split(&app->hosts, hosts, ", ");
}

void app_set_directory(struct app *app, const char *directory)
{
    free(app->directory);
    app->directory = directory[0] ? xstrdup(directory) : NULL;
}

char *argv_describe(char *const *argv, size_t limit)
{
    struct buf line = {0};

    for (; argv && *argv && line.length < limit; argv++)
        buf_printf(&line, "%s%s", line.length ? " " : "", *argv);
    char *text = xstrndup(buf_text(&line), limit);
    buf_release(&line);
    return text;
}

void spawn_request_release(struct spawn_request *spawn)
{
    apps_release(&spawn->apps);
    strv_release(&spawn->kvs_entries);
}

static void app_pack(const struct app *app, struct buf *out)
{
    strv_pack(&app->argv, out);
    buf_pack_int(out, app->ranks);
    strv_pack(&app->exports, out);
    buf_pack_string(out, app->directory ? app->directory : "");
    strv_pack(&app->hosts, out);
}

static void app_unpack(struct app *app, struct reader *reader)
{
    strv_unpack(&app->argv, reader, INT32_MAX);
    app->ranks = reader_int(reader, 0, INT32_MAX);
    strv_unpack(&app->exports, reader, INT32_MAX);
    app_set_directory(app, reader_string(reader, INT32_MAX));
    strv_unpack(&app->hosts, reader, INT32_MAX);
    reader->failed |= app->argv.count == 0;
}

void apps_pack(const struct apps *apps, struct buf *out)
{
    buf_pack_int(out, apps->count);
    for (int i = 0; i < apps->count; i++)
        app_pack(&apps->items[i], out);
}

void apps_unpack(struct apps *apps, struct reader *reader)
{
    for (int count = reader_int(reader, 1, APPS_MAX); count > 0; count--)
        app_unpack(apps_append(apps), reader);
}

void spawn_request_pack(const struct spawn_request *spawn, struct buf *out)
{
    buf_pack_int(out, spawn->parent_world);
    buf_pack_int(out, spawn->parent_rank);
    apps_pack(&spawn->apps, out);
    strv_pack(&spawn->kvs_entries, out);
}

void spawn_request_unpack(struct spawn_request *spawn, struct reader *reader)
{
    spawn->parent_world = reader_int(reader, 0, INT32_MAX);
    spawn->parent_rank = reader_int(reader, 0, RANKS_MAX - 1);
    apps_unpack(&spawn->apps, reader);
    strv_unpack(&spawn->kvs_entries, reader, INT32_MAX);
}

#define SEPARATORS ":;=, \t\n'\"<>|&"

/* Return whether a path may begin at AT in TEXT: after a separator, a short
 * option such as "-o", or a URL's "//" or "///". */
static bool text_may_begin_path(const char *text, const char *at)
{
    const char *word = at;

    while (word > text && at - word <= 3 && !strchr(SEPARATORS "([@", word[-1]))
        word--;
    size_t length = (size_t)(at - word);
    return strspn(word, "/") > length || (length == 2 && word[0] == '-');
}

void text_translate_paths(char **text, const char *from, const char *to)
{
    size_t length = strlen(from);
    struct buf moved = {0};
    const char *rest = *text;

    if (!rest || length < 2 || !to[0] || strcmp(from, to) == 0)
        return;
    for (const char *at = rest; (at = strstr(at, from)); at += length) {
        if (text_may_begin_path(*text, at) &&
            (at[length] == '/' || strchr(SEPARATORS ")]", at[length]))) {
            buf_printf(&moved, "%.*s%s", (int)(at - rest), rest, to);
            rest = at + length;
        }
    }
    buf_printf(&moved, "%s", rest);
    free(*text);
    *text = buf_take(&moved);
}

void strv_translate_paths(const struct strv *texts, const char *from,
                          const char *to)
{
    for (size_t i = 0; i < texts->count; i++)
        text_translate_paths(&texts->items[i], from, to);
}

void spawn_request_translate(struct spawn_request *spawn, const char *from,
                             const char *to)
{
    for (int i = 0; i < spawn->apps.count; i++) {
        struct app *app = &spawn->apps.items[i];

        text_translate_paths(&app->directory, from, to);
        strv_translate_paths(&app->argv, from, to);
        strv_translate_paths(&app->exports, from, to);
    }
}

void spawn_request_resolve_localhost(struct spawn_request *spawn,
                                     const char *host)
{
    for (int i = 0; i < spawn->apps.count; i++) {
        const struct strv *hosts = &spawn->apps.items[i].hosts;

        for (size_t j = 0; j < hosts->count; j++) {
            if (strcmp(hosts->items[j], "localhost") == 0 ||
                text_starts_with(hosts->items[j], "localhost:")) {
                free(hosts->items[j]);
                hosts->items[j] = xstrdup(host);
            }
        }
    }
}
