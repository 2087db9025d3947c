#include "sync/sync_notices.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { NAMES_MAX = 20, LINE_NAMES_MAX = 200 };

/* Append the first LIMIT of NAMES to OUT, with commas. */
static void names_print(const struct strv *names, size_t limit, struct buf *out)
{
    for (size_t i = 0; i < names->count && i < limit; i++) {
        char *name = text_printable(names->items[i]);

        buf_printf(out, "%s%s", i ? ", " : "", name);
        free(name);
    }
    if (names->count > limit)
        buf_printf(out, " and %zu more", names->count - limit);
}

static void notices_take(struct strv *notices, struct buf *text)
{
    strv_append(notices, buf_text(text));
    buf_release(text);
}

void sync_notices_add_conflicts(const struct merge *merge, struct strv *notices)
{
    const struct strv *conflicts = merge_conflicts(merge);
    struct strv names = {0};
    struct buf text = {0};

    if (conflicts->count == 0)
        return;
    for (size_t i = 0; i < conflicts->count && names.count < NAMES_MAX; i++) {
        if (!strv_contains(&names, conflicts->items[i]))
            strv_append(&names, conflicts->items[i]);
    }
    buf_printf(&text, "several slots wrote different files named ");
    names_print(&names, NAMES_MAX, &text);
    buf_printf(&text,
               "; the lowest slot's keeps the name, and the others are ");
    names_print(merge_copies(merge), NAMES_MAX, &text);
    notices_take(notices, &text);
    strv_release(&names);
}

void sync_notices_list_copies(const struct transfer *transfer,
                              const struct merge *merge, struct strv *copies)
{
    const struct strv *list = transfer_list(transfer, false);
    const struct strv *conflicts = merge_conflicts(merge);

    for (size_t i = 0; list && i < conflicts->count; i++) {
        const char *copy = merge_copies(merge)->items[i];

        if (strv_contains(list, conflicts->items[i]) &&
            !strv_contains(copies, copy))
            strv_append(copies, copy);
    }
}

/* Sort the top-level names under which CHANGES has files. */
static void changes_split(const struct manifest *changes, struct strv *files,
                          struct strv *directories)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct manifest_entry *entry = &changes->entries[i];
        struct strv *names = strchr(entry->path, '/') ? directories : files;

        if (entry->is_removed || S_ISDIR(entry->mode))
            continue;
        char *top = xstrndup(entry->path, strcspn(entry->path, "/"));
        if (names->count == 0 ||
            strcmp(names->items[names->count - 1], top) != 0)
            strv_append(names, top);
        free(top);
    }
}

static void names_add_unlisted(struct strv *out, const struct strv *names,
                               const struct strv *list)
{
    for (size_t i = 0; i < names->count; i++) {
        if (!list || !transfer_list_mentions(list, names->items[i]))
            strv_append(out, names->items[i]);
    }
}

/* HTCondor splits a list at commas, trims each name, and expands macros. */
static bool name_can_be_listed(const char *name)
{
    char *printable = text_printable(name);
    bool can = strcmp(printable, name) == 0 && !strchr(name, ',') &&
               !strstr(name, "$(") && name[0] != ' ' &&
               name[strlen(name) - 1] != ' ';

    free(printable);
    return can;
}

/* Append the advice to set ATTRIBUTE to the names in LINE. */
static void advice_print(const char *attribute, const struct strv *line,
                         struct buf *out)
{
    if (line->count > LINE_NAMES_MAX) {
        buf_printf(out,
                   "; put all %zu outputs in %s, or have the ranks write into "
                   "one directory and list that",
                   line->count, attribute);
        return;
    }
    for (size_t i = 0; i < line->count; i++) {
        if (name_can_be_listed(line->items[i]))
            continue;
        char *name = text_printable(line->items[i]);
        buf_printf(out,
                   "; no list can name '%s', so have the ranks write into one "
                   "directory, and put that in %s",
                   name, attribute);
        free(name);
        return;
    }
    buf_printf(out, "; put this line in the submit file: %s = ", attribute);
    names_print(line, LINE_NAMES_MAX, out);
}

/* A list of outputs is the user's choice among the top-level files, but not
 * among the copies of a listed file, and it was not written for a checkpoint.
 */
static void notices_add_left(const struct transfer *transfer,
                             const struct manifest *changes,
                             const struct strv *copies, bool is_checkpoint,
                             struct strv *notices)
{
    const struct strv *list = transfer_list(transfer, is_checkpoint);
    struct strv files = {0};
    struct strv directories = {0};
    struct strv left = {0};
    struct buf text = {0};

    changes_split(changes, &files, &directories);
    names_add_unlisted(&left, &directories, list);
    if (is_checkpoint && list && list == transfer_list(transfer, false))
        names_add_unlisted(&left, &files, list);
    for (size_t i = 0; !is_checkpoint && i < copies->count; i++) {
        struct stat info;

        if (lstat(copies->items[i], &info) == 0)
            names_add_unlisted(&left, &(struct strv){&copies->items[i], 1},
                               list);
    }
    if (left.count > 0) {
        const struct strv *kept = list ? list : &files;

        buf_printf(&text, "HTCondor will not %s ",
                   is_checkpoint ? "save in the checkpoint" : "return");
        names_print(&left, NAMES_MAX, &text);
        strv_extend(&left, kept->items);
        advice_print(is_checkpoint ? "transfer_checkpoint_files"
                                   : "transfer_output_files",
                     &left, &text);
        notices_take(notices, &text);
    }
    strv_release(&left);
    strv_release(&directories);
    strv_release(&files);
}

void sync_notices_add_transfer(const struct transfer *transfer,
                               const struct manifest *changes,
                               const struct strv *copies, bool is_checkpoint,
                               struct strv *notices)
{
    struct strv missing = {0};
    struct buf text = {0};

    if (transfer_has_outbox(transfer) && !is_checkpoint)
        return;
    notices_add_left(transfer, changes, copies, is_checkpoint, notices);
    if (!is_checkpoint)
        transfer_list_missing(transfer, &missing);
    if (missing.count > 0) {
        buf_printf(&text, "no rank made ");
        names_print(&missing, NAMES_MAX, &text);
        buf_printf(&text, ", which transfer_output_files lists");
        notices_take(notices, &text);
    }
    strv_release(&missing);
}

void sync_notices_add_links(const struct strv *links, struct strv *notices)
{
    struct buf text = {0};

    if (links->count == 0)
        return;
    buf_printf(&text, "HTCondor cannot return a link to a directory or to "
                      "nothing, so these are left out: ");
    names_print(links, NAMES_MAX, &text);
    notices_take(notices, &text);
}
