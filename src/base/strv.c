#include "base/strv.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

void strv_release(struct strv *strv)
{
    for (size_t i = 0; i < strv->count; i++)
        free(strv->items[i]);
    free(strv->items);
    *strv = (struct strv){0};
}

static void strv_adopt(struct strv *strv, char *text)
{
    strv->items = xrealloc(strv->items, strv->count + 2, sizeof(char *));
    strv->items[strv->count++] = text;
    strv->items[strv->count] = NULL;
}

void strv_append(struct strv *strv, const char *text)
{
    strv_adopt(strv, xstrdup(text));
}

void strv_extend(struct strv *strv, char *const *items)
{
    for (; items && *items; items++)
        strv_append(strv, *items);
}

void strv_split(struct strv *strv, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);

        strv_adopt(strv, xstrndup(text, length));
        text += length;
    }
}

bool strv_contains(const struct strv *strv, const char *text)
{
    for (size_t i = 0; i < strv->count; i++) {
        if (strcmp(strv->items[i], text) == 0)
            return true;
    }
    return false;
}

static int items_compare(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

void strv_sort(const struct strv *strv)
{
    if (strv->count > 1)
        qsort(strv->items, strv->count, sizeof(char *), items_compare);
}

char *strv_join(const struct strv *strv)
{
    struct buf text = {0};

    for (size_t i = 0; i < strv->count; i++)
        buf_printf(&text, "%s%s", i ? "," : "", strv->items[i]);
    return buf_take(&text);
}

void strv_pack(const struct strv *strv, struct buf *out)
{
    buf_pack_int(out, (int)strv->count);
    for (size_t i = 0; i < strv->count; i++)
        buf_pack_string(out, strv->items[i]);
}

void strv_unpack(struct strv *strv, struct reader *reader, size_t max_length)
{
    for (int left = reader_int(reader, 0, INT_MAX); left > 0 && !reader->failed;
         left--)
        strv_append(strv, reader_string(reader, max_length));
}

static char **strv_find(const struct strv *strv, const char *name,
                        size_t length)
{
    for (size_t i = 0; i < strv->count; i++) {
        const char *item = strv->items[i];

        if (strncmp(item, name, length) == 0 && item[length] == '=')
            return &strv->items[i];
    }
    return NULL;
}

const char *strv_getenv(const struct strv *strv, const char *name)
{
    char **item = strv_find(strv, name, strlen(name));

    return item ? *item + strlen(name) + 1 : NULL;
}

static void strv_assign(struct strv *strv, char *assignment)
{
    char **item = strv_find(strv, assignment, strcspn(assignment, "="));

    if (item) {
        free(*item);
        *item = assignment;
    } else {
        strv_adopt(strv, assignment);
    }
}

void strv_setenv(struct strv *strv, const char *name, const char *value)
{
    strv_assign(strv, xasprintf("%s=%s", name, value));
}

void strv_setenv_int(struct strv *strv, const char *name, int value)
{
    strv_assign(strv, xasprintf("%s=%d", name, value));
}

void strv_putenv(struct strv *strv, const char *assignment)
{
    strv_assign(strv, xstrdup(assignment));
}

bool strv_has_variable(const struct strv *strv, const char *assignment)
{
    return strv_find(strv, assignment, strcspn(assignment, "=")) != NULL;
}

void strv_unsetenv(struct strv *strv, const char *name)
{
    size_t length = strlen(name);

    for (size_t i = strv->count; i-- > 0;) {
        if (strncmp(strv->items[i], name, length) != 0 ||
            strv->items[i][length] != '=')
            continue;
        free(strv->items[i]);
        memmove(strv->items + i, strv->items + i + 1,
                (strv->count-- - i) * sizeof(char *));
    }
}
