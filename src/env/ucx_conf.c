#include "env/ucx_conf.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"

enum { FILE_SIZE_MAX = 1 << 20 };

static void settings_add_line(struct strv *settings, const char *line)
{
    struct strv words = {0};

    strv_split(&words, line, "= \t\r");
    if (words.count > 1 && text_starts_with(words.items[0], "UCX_"))
        strv_setenv(settings, words.items[0], words.items[1]);
    strv_release(&words);
}

static void settings_add_file(struct strv *settings, const char *directory)
{
    char *path = xasprintf("%s/ucx.conf", directory);
    struct buf text = {0};
    struct strv lines = {0};

    file_read(path, FILE_SIZE_MAX, &text);
    strv_split(&lines, buf_text(&text), "\n");
    for (size_t i = 0; i < lines.count; i++)
        settings_add_line(settings, lines.items[i]);
    strv_release(&lines);
    buf_release(&text);
    free(path);
}

void ucx_conf_read(const struct strv *env, const char *directory,
                   struct strv *settings)
{
    /* This is UCX's order, in which the last setting wins. */
    const char *directories[] = {"/etc/ucx", strv_getenv(env, "HOME"),
                                 strv_getenv(env, "UCX_CONFIG_DIR"), directory};

    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        if (directories[i])
            settings_add_file(settings, directories[i]);
    }
}
