#include "sync/outbox.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "sync/sync_notices.h"
#include "sync/sync_private.h"

struct outbox {
    struct file_errors errors;
    struct strv bad_links;
};

/* HTCondor returns a link to a file as a copy, and fails on any other link. The
 * link's target may move, so the outbox gets another name of the target. */
static int outbox_add_link(struct outbox *outbox, const char *from,
                           const char *to)
{
    if (!file_is_regular(from)) {
        strv_append(&outbox->bad_links, from);
        return 0;
    }
    char *target = realpath(from, NULL);
    int rc =
        target && (link(target, to) == 0 || symlink(target, to) == 0) ? 0 : -1;
    free(target);
    return rc;
}

/* Make the directories and the links or, with MOVES_FILES, move the files. */
static void outbox_add(struct outbox *outbox,
                       const struct manifest_entry *entry, bool moves_files)
{
    const char *from = entry->path;
    char *to = path_resolve(TRANSFER_OUTBOX, entry->path);
    int rc = 0;

    if (moves_files) {
        rc = S_ISREG(entry->mode) ? rename(from, to) : 0;
    } else if (S_ISDIR(entry->mode)) {
        chmod(from, (entry->mode & ACCESSPERMS) | S_IRWXU);
        rc = mkdir(to, (entry->mode & ACCESSPERMS) | S_IRWXU);
    } else if (S_ISLNK(entry->mode)) {
        rc = outbox_add_link(outbox, from, to);
    }
    if (rc < 0)
        file_errors_add(&outbox->errors, "return", entry->path);
    free(to);
}

/* A restart may have failed before SYNC was configured, and the files of the
 * earlier attempts must return all the same. */
void outbox_fill(const struct file_sync *sync)
{
    struct file_sync view = *sync;
    struct outbox outbox = {0};
    struct manifest changes = {0};
    struct strv notices = {0};
    char here[] = ".";

    view.home = here;
    view.is_in_scratch = true;
    file_sync_scan_changes(&view, file_sync_origin(sync), &changes,
                           &outbox.errors);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < changes.count; i++) {
            if (!changes.entries[i].is_removed)
                outbox_add(&outbox, &changes.entries[i], pass == 1);
        }
    }
    sync_notices_add_links(&outbox.bad_links, &notices);
    if (notices.count > 0)
        log_msg("%s", notices.items[0]);
    if (outbox.errors.count > 0) {
        const struct error error = file_errors_summarize(&outbox.errors);

        log_error(&error);
    }
    strv_release(&notices);
    strv_release(&outbox.bad_links);
    manifest_release(&changes);
}
