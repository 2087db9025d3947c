/* Inspects and arranges the files in a slot's scratch directory, HTCondor's
 * sandbox, for the transfer that condor_transfer.h describes. */
#include "batch/condor_transfer_private.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define WITHDRAWN_NAME ".pcl.withdrawn"
#define CHECKPOINT_MARK ".pcl.checkpoint"

/* The shadow holds a diverted stream in memory. */
enum { DIVERTED_SIZE_MAX = 16 << 20 };

static const char *const stream_files[TRANSFER_STREAM_COUNT] = {
    "_condor_stdout", "_condor_stderr"};

/* Each is a socket, so no checkpoint takes it to another slot. */
static const char *const stream_marks[TRANSFER_STREAM_COUNT] = {
    "." PACKAGE_NAME "-stdout", "." PACKAGE_NAME "-stderr"};

/* INFO is zeroed if there is no such file. */
static struct stat sandbox_stat(const struct transfer *transfer,
                                const char *name)
{
    char *path = path_resolve(transfer->scratch, name);
    struct stat info;

    if (stat(path, &info) < 0)
        info = (struct stat){0};
    free(path);
    return info;
}

static int sandbox_unlink(const struct transfer *transfer, const char *name)
{
    char *path = path_resolve(transfer->scratch, name);
    int rc = unlink(path);

    free(path);
    return rc;
}

/* Make the directories above NAME, and return its absolute path, which the
 * caller frees. */
static char *sandbox_make_parents(const struct transfer *transfer,
                                  const char *name)
{
    char *path = path_resolve(transfer->scratch, name);

    for (char *slash = path + strlen(transfer->scratch);
         (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, ACCESSPERMS);
        *slash = '/';
    }
    return path;
}

/* A NAME that ends in a slash stands for a directory's contents, and so gets an
 * empty directory. */
static void sandbox_make_stand_in(const struct transfer *transfer,
                                  const char *name)
{
    if (name[0] == '/' || strstr(name, "../"))
        return;
    char *path = sandbox_make_parents(transfer, name);
    mknod(path, S_IFSOCK | S_IRUSR | S_IWUSR, 0);
    free(path);
}

/* With MOUNT_UNDER_SCRATCH, the slot's /tmp and /var/tmp are in the sandbox. */
static void sandbox_note_mount(struct transfer *transfer, const char *mount)
{
    const struct stat inside = sandbox_stat(transfer, mount + 1);
    const struct stat outside = sandbox_stat(transfer, mount);

    if (inside.st_mode && inside.st_dev == outside.st_dev &&
        inside.st_ino == outside.st_ino &&
        !transfer_list_mentions(&transfer->own.list, mount + 1))
        strv_append(&transfer->starter_names, mount + 1);
}

static void sandbox_remove_stand_ins(const struct transfer *transfer,
                                     const struct strv *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (S_ISSOCK(sandbox_stat(transfer, list->items[i]).st_mode))
            sandbox_unlink(transfer, list->items[i]);
    }
}

void sandbox_open(struct transfer *transfer)
{
    /* File timestamps come from the coarse clock. */
    clock_gettime(CLOCK_REALTIME_COARSE, &transfer->start);
    for (size_t i = 0; i < TRANSFER_STREAM_COUNT; i++)
        transfer->stream_sizes[i] =
            transfer->is_gang || sandbox_stat(transfer, stream_marks[i]).st_mode
                ? 0
                : sandbox_stat(transfer, stream_files[i]).st_size;
    sandbox_note_mount(transfer, "/tmp");
    sandbox_note_mount(transfer, "/var/tmp");
    if (!transfer->is_whole_job && !transfer->is_gang)
        return;
    sandbox_remove_stand_ins(transfer, &transfer->own.list);
    sandbox_remove_stand_ins(transfer, &transfer->checkpoint_list);
    /* A job that ends early would be held for lack of this output. */
    if (transfer_has_outbox(transfer))
        free(sandbox_make_parents(transfer, TRANSFER_OUTBOX "/"));
}

void transfer_list_missing(const struct transfer *transfer,
                           struct strv *missing)
{
    static const struct strv none = {0};
    const struct strv *list = transfer->index == 0 ? &transfer->own.list
                              : transfer->own.has_list && transfer->knows_slot_0
                                  ? &transfer->own_outputs
                                  : &none;

    for (size_t i = 0; i < list->count; i++) {
        if (!sandbox_stat(transfer, list->items[i]).st_mode)
            strv_append(missing, list->items[i]);
    }
}

void transfer_fill_missing(const struct transfer *transfer)
{
    const struct strv *lists[] = {&transfer->own.list,
                                  &transfer->checkpoint_list};

    for (size_t i = 0; i < COUNT_OF(lists) && transfer->is_parallel; i++) {
        for (size_t j = 0; j < lists[i]->count; j++) {
            if (!sandbox_stat(transfer, lists[i]->items[j]).st_mode)
                sandbox_make_stand_in(transfer, lists[i]->items[j]);
        }
    }
}

/* An entry such as "link/" or "link/file" leads through the link, and works. */
static bool list_sends(const struct strv *list, const char *path)
{
    bool is_sent = false;

    for (size_t i = 0; i < list->count && !is_sent; i++) {
        const char *given = list->items[i];
        char *entry = path_normalize(given);

        is_sent = !entry[0] || path_is_inside(path, entry) ||
                  (strcmp(path, entry) == 0 && given[strlen(given) - 1] != '/');
        free(entry);
    }
    return is_sent;
}

bool transfer_drop_link(const struct transfer *transfer, const char *path)
{
    mode_t mode = sandbox_stat(transfer, path).st_mode;

    return (!mode || S_ISDIR(mode)) && list_sends(&transfer->own.list, path) &&
           sandbox_unlink(transfer, path) == 0;
}

/* A directory can change its parent only if it is writable. */
static void sandbox_withdraw_one(const struct transfer *transfer,
                                 const char *name, const char *directory,
                                 bool may_remove)
{
    char *from = path_resolve(transfer->scratch, name);
    char *to = path_resolve(directory, name);
    struct stat info;

    if (lstat(from, &info) == 0 && S_ISDIR(info.st_mode))
        chmod(from, info.st_mode | S_IWUSR);
    if (rename(from, to) < 0 && may_remove)
        file_remove_tree(from);
    free(to);
    free(from);
}

static void sandbox_restore_own(const struct transfer *transfer,
                                const char *directory)
{
    for (size_t i = 0;
         transfer->knows_slot_0 && i < transfer->own_outputs.count; i++) {
        const char *name = transfer->own_outputs.items[i];
        char *from = path_resolve(directory, name);

        if (name[0] != '/' && access(from, F_OK) == 0) {
            char *to = sandbox_make_parents(transfer, name);

            rename(from, to);
            free(to);
        }
        free(from);
    }
}

/* A second call uses a second directory, so that no name in it is taken. */
char *transfer_withdraw(const struct transfer *transfer, bool may_remove)
{
    char *directory = xasprintf("%s/" WITHDRAWN_NAME "%s", transfer->scratch,
                                may_remove ? ".last" : "");
    struct strv names = {0};

    if (mkdir(directory, S_IRWXU) < 0 && !may_remove) {
        free(directory);
        return NULL;
    }
    file_list(transfer->scratch, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (!transfer_owns(transfer, names.items[i]))
            sandbox_withdraw_one(transfer, names.items[i], directory,
                                 may_remove);
    }
    sandbox_restore_own(transfer, directory);
    if (may_remove &&
        transfer_list_mentions(&transfer->own.list, WITHDRAWN_NAME))
        file_remove_tree(directory);
    transfer_fill_missing(transfer);
    strv_release(&names);
    return directory;
}

void transfer_abandon(const struct transfer *transfer)
{
    if (!transfer_is_whole_job(transfer))
        return;
    if (transfer->index != 0 && (transfer->is_gang || !transfer->waits_for_all))
        free(transfer_withdraw(transfer, true));
    transfer_fill_missing(transfer);
}

void transfer_settle_gang(const struct transfer *transfer, bool has_joined)
{
    if (!transfer || !transfer->is_gang || transfer->index == 0)
        return;
    if (!has_joined)
        transfer_abandon(transfer);
    transfer_fill_missing(transfer);
}

/* After an eviction, a slot starts with the streams of slot 0's checkpoint. */
static bool stream_has_new_bytes(const struct transfer *transfer, size_t stream)
{
    return sandbox_stat(transfer, stream_files[stream]).st_size >
           (transfer->is_whole_job ? transfer->stream_sizes[stream] : 0);
}

/* A job of a gang that has not met slot 0 may still end after it. */
static bool stream_is_shared(const struct transfer *transfer, size_t stream)
{
    return transfer->knows_slot_0 ? transfer->shares_stream[stream]
                                  : transfer->is_gang && transfer->index != 0 &&
                                        transfer->own.streams[stream];
}

static bool stream_can_be_diverted(const struct transfer *transfer,
                                   size_t stream)
{
    return transfer->is_gang &&
           sandbox_stat(transfer, stream_files[stream]).st_size <=
               DIVERTED_SIZE_MAX;
}

static void stream_withhold(const struct transfer *transfer, size_t stream)
{
    sandbox_unlink(transfer, stream_files[stream]);
    sandbox_make_stand_in(transfer, stream_files[stream]);
}

void transfer_settle_streams(const struct transfer *transfer)
{
    if (!transfer || transfer->index == 0 ||
        (!transfer->is_whole_job && !transfer->is_gang))
        return;
    for (size_t i = 0; i < TRANSFER_STREAM_COUNT; i++) {
        if (stream_has_new_bytes(transfer, i) ||
            !sandbox_stat(transfer, stream_files[i]).st_mode ||
            (!stream_is_shared(transfer, i) && transfer->stream_sizes[i] == 0))
            continue;
        stream_withhold(transfer, i);
    }
}

static bool stream_divert(const struct transfer *transfer, size_t stream,
                          struct chirp *chirp, const char *name)
{
    char *path = path_resolve(transfer->scratch, stream_files[stream]);
    struct buf text = {0};
    bool is_saved = file_read(path, DIVERTED_SIZE_MAX, &text) == 0 &&
                    chirp_put_file(chirp, name, &text) == 0;

    if (is_saved)
        stream_withhold(transfer, stream);
    buf_release(&text);
    free(path);
    return is_saved;
}

/* condor_transfer_data fails unless the spool has the file that the ad names.
 * NAME is NULL if there is none. */
static void stream_rename_in_ad(size_t stream, struct chirp *chirp,
                                const char *name)
{
    char *value = xasprintf(
        "\"%s\"", name && !strpbrk(name, "\"\\") ? name : "/dev/null");

    chirp_set_attribute(chirp, stream == 0 ? "Out" : "Err", value);
    free(value);
}

void transfer_divert_streams(const struct transfer *transfer,
                             struct chirp *chirp, bool has_slot_0_run)
{
    for (size_t i = 0; transfer && i < TRANSFER_STREAM_COUNT; i++) {
        if (!stream_is_shared(transfer, i))
            continue;
        char *name =
            xasprintf("%s.slot%d", transfer->own.streams[i], transfer->index);
        bool is_saved = has_slot_0_run && stream_has_new_bytes(transfer, i) &&
                        stream_divert(transfer, i, chirp, name);

        if (transfer->is_spooled &&
            S_ISSOCK(sandbox_stat(transfer, stream_files[i]).st_mode))
            stream_rename_in_ad(i, chirp, is_saved ? name : NULL);
        free(name);
    }
}

void transfer_mark_streams(const struct transfer *transfer)
{
    if (!transfer_is_whole_job(transfer) || transfer->index == 0)
        return;
    for (size_t i = 0; i < TRANSFER_STREAM_COUNT; i++) {
        if (stream_has_new_bytes(transfer, i))
            sandbox_make_stand_in(transfer, stream_marks[i]);
    }
}

void transfer_mark_checkpoint(const struct transfer *transfer)
{
    if (transfer_is_whole_job(transfer))
        sandbox_make_stand_in(transfer, CHECKPOINT_MARK);
}

bool transfer_has_checkpoint(const struct transfer *transfer)
{
    return transfer && (transfer->is_restored ||
                        sandbox_stat(transfer, CHECKPOINT_MARK).st_mode);
}

char *transfer_clashing_stream(const struct transfer *transfer)
{
    for (size_t i = 0; transfer && i < TRANSFER_STREAM_COUNT; i++) {
        if (stream_is_shared(transfer, i) &&
            !stream_can_be_diverted(transfer, i) &&
            (!transfer->is_whole_job || stream_has_new_bytes(transfer, i)))
            return xstrdup(transfer->own.streams[i]);
    }
    return NULL;
}

static bool sandbox_has_output(const struct transfer *transfer,
                               const char *name)
{
    const struct stat info = sandbox_stat(transfer, name);

    if (transfer->own.has_list)
        return info.st_mode != 0;
    if (name[0] == '.' || text_starts_with(name, "_condor_") ||
        !S_ISREG(info.st_mode))
        return false;
    if (info.st_mtim.tv_sec != transfer->start.tv_sec)
        return info.st_mtim.tv_sec > transfer->start.tv_sec;
    return info.st_mtim.tv_nsec > transfer->start.tv_nsec;
}

char *transfer_file_at_risk(const struct transfer *transfer, bool is_gathered)
{
    struct strv names = {0};
    char *found = NULL;

    if (!transfer || transfer->index == 0 || transfer->waits_for_all)
        return NULL;
    if (is_gathered && transfer->is_whole_job)
        strv_extend(&names, transfer->knows_slot_0 ? transfer->own_outputs.items
                                                   : NULL);
    else if (transfer->own.has_list)
        strv_extend(&names, transfer->own.list.items);
    else
        file_list(transfer->scratch, &names);
    for (size_t i = 0; i < names.count && !found; i++) {
        if (sandbox_has_output(transfer, names.items[i]))
            found = xstrdup(names.items[i]);
    }
    for (size_t i = 0; i < TRANSFER_STREAM_COUNT && !found; i++) {
        if (stream_has_new_bytes(transfer, i))
            found = xstrdup(stream_files[i]);
    }
    strv_release(&names);
    return found;
}
