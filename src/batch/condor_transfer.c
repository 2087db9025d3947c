#include "batch/condor_transfer_private.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "batch/condor_chirp.h"

static const struct {
    const char *attribute; /* in the shadow's job ad, which is node 0's */
    const char *original;  /* in this slot's ad, as the starter renames it */
} streams[TRANSFER_STREAM_COUNT] = {{"Out", "OriginalOut"},
                                    {"Err", "OriginalErr"}};

static bool strings_are_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool ad_has_string(const struct classad *ad, const char *name,
                          const char *expected)
{
    char *value = classad_string(ad, name);
    bool equal = strings_are_equal(value, expected);

    free(value);
    return equal;
}

static char *text_trim(char *text)
{
    size_t length = strlen(text);

    while (length > 0 && strchr(" \t", text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

/* Append the files in the attribute NAME to LIST.  Return whether AD has it. */
static bool ad_read_list(const struct classad *ad, const char *name,
                         struct strv *list)
{
    char *text = classad_string(ad, name);
    bool has_list = text != NULL;
    struct strv fields = {0};

    strv_split(&fields, text ? text : "", ",");
    for (size_t i = 0; i < fields.count; i++) {
        const char *field = text_trim(fields.items[i]);

        if (field[0])
            strv_append(list, field);
    }
    strv_release(&fields);
    free(text);
    return has_list;
}

static void ad_read_remaps(const struct classad *ad, struct strv *remaps)
{
    char *text = classad_string(ad, "TransferOutputRemaps");
    struct strv fields = {0};

    strv_split(&fields, text ? text : "", ";");
    for (size_t i = 0; i < fields.count; i++) {
        char *equals = strchr(fields.items[i], '=');

        if (equals) {
            *equals = '\0';
            strv_setenv(remaps, text_trim(fields.items[i]),
                        text_trim(equals + 1));
        }
    }
    strv_release(&fields);
    free(text);
}

/* The starter's copy of an ad has the original directory and streams under
 * other names. */
static void settings_read(struct output_settings *settings,
                          const struct classad *ad, bool is_starters)
{
    settings->has_list = ad_read_list(ad, "TransferOutput", &settings->list);
    ad_read_remaps(ad, &settings->remaps);
    settings->destination = classad_string(ad, "OutputDestination");
    if (!settings->destination)
        settings->destination =
            classad_string(ad, is_starters ? "OrigIwd" : "Iwd");
    for (size_t i = 0; i < TRANSFER_STREAM_COUNT; i++)
        settings->streams[i] = classad_string(
            ad, is_starters ? streams[i].original : streams[i].attribute);
}

static void settings_release(struct output_settings *settings)
{
    strv_release(&settings->list);
    strv_release(&settings->remaps);
    free(settings->destination);
    for (size_t i = 0; i < TRANSFER_STREAM_COUNT; i++)
        free(settings->streams[i]);
}

/* A container may have the scratch directory at another path than the ad's, as
 * with SINGULARITY_TARGET_DIR, and then perhaps only at that path. */
static bool ad_runs_in(const struct classad *ad, const char *scratch)
{
    char *iwd = classad_string(ad, "Iwd");
    struct stat named;
    struct stat actual;
    bool runs_in = iwd && scratch && stat(scratch, &actual) == 0;

    if (runs_in && stat(iwd, &named) == 0)
        runs_in =
            named.st_dev == actual.st_dev && named.st_ino == actual.st_ino;
    else if (runs_in)
        runs_in = ad_has_string(ad, "ShouldTransferFiles", "YES");
    free(iwd);
    return runs_in;
}

static bool parent_is_starter(void)
{
    char *path = xasprintf("/proc/%d/comm", (int)getppid());
    struct buf name = {0};
    bool is_starter = file_read(path, NAME_MAX, &name) == 0 &&
                      strcmp(buf_text(&name), "condor_starter\n") == 0;

    buf_release(&name);
    free(path);
    return is_starter;
}

/* With condor_submit -spool, the procs' files meet in the submit directory only
 * when the user fetches them. */
static void transfer_adapt_to_gang(struct transfer *transfer,
                                   const struct classad *ad)
{
    char *submit_directory = classad_string(ad, "SUBMIT_Iwd");

    transfer->is_gang = true;
    transfer->waits_for_all = true;
    transfer->is_whole_job |= parent_is_starter();
    transfer->is_restored =
        classad_int(ad, "CheckpointNumber", 0, INT_MAX, &(int){0}) == 0;
    if (submit_directory) {
        transfer->is_spooled = true;
        free(transfer->own.destination);
        transfer->own.destination = submit_directory;
    }
}

struct transfer *transfer_create(const struct classad *ad, const char *scratch,
                                 int index, int count, bool is_gang)
{
    if (!ad_runs_in(ad, scratch))
        return NULL;

    struct transfer *transfer = xcalloc(1, sizeof(*transfer));
    const char *config = getenv("_CONDOR_CHIRP_CONFIG");
    char *executable = classad_string(ad, "Cmd");
    char *proxy = classad_string(ad, "X509UserProxy");
    int universe = 0;
    int proc = 0;

    transfer->scratch = xstrdup(scratch);
    transfer->chirp_config = config ? xstrdup(config) : NULL;
    transfer->index = index;
    transfer->is_parallel =
        count > 1 || classad_int(ad, "JobUniverse", UNIVERSE_PARALLEL,
                                 UNIVERSE_PARALLEL, &universe) == 0;
    transfer->waits_for_all =
        ad_has_string(ad, "ParallelShutdownPolicy", "WAIT_FOR_ALL");
    transfer->is_whole_job =
        executable &&
        strcmp(basename(executable), program_invocation_short_name) == 0;
    transfer->is_first_proc = classad_int(ad, "ProcId", 0, 0, &proc) == 0;
    settings_read(&transfer->own, ad, true);
    /* The starter does not rename a file that it streams, and the other procs
     * of a gang must not overwrite that either. */
    for (size_t i = 0; i < TRANSFER_STREAM_COUNT; i++) {
        if (is_gang && index == 0 && !transfer->own.streams[i])
            transfer->own.streams[i] = classad_string(ad, streams[i].attribute);
    }
    if (is_gang)
        transfer_adapt_to_gang(transfer, ad);
    transfer->has_checkpoint_list =
        ad_read_list(ad, "TransferCheckpoint", &transfer->checkpoint_list);
    if (proxy)
        strv_append(&transfer->starter_names, basename(proxy));
    if (executable && transfer->is_whole_job)
        strv_append(&transfer->starter_names, basename(executable));
    sandbox_open(transfer);
    free(proxy);
    free(executable);
    return transfer;
}

void transfer_destroy(struct transfer *transfer)
{
    if (!transfer)
        return;
    settings_release(&transfer->own);
    strv_release(&transfer->checkpoint_list);
    strv_release(&transfer->starter_names);
    strv_release(&transfer->own_outputs);
    free(transfer->scratch);
    free(transfer->chirp_config);
    free(transfer);
}

static void ad_text_fetch(struct buf *text, struct chirp *chirp,
                          const char *name)
{
    struct buf value = {0};

    if (chirp_get_attribute(chirp, name, &value) == 0)
        buf_printf(text, "%s = %s\n", name, buf_text(&value));
    buf_release(&value);
}

/* Within one queue statement, only $(Node) can make a setting differ, so a slot
 * asks the shadow only for those that it has itself. */
static struct classad *transfer_fetch_slot_0(const struct transfer *transfer,
                                             struct chirp *chirp)
{
    const struct output_settings *own = &transfer->own;
    bool needs_all = !transfer->is_first_proc;
    struct buf text = {0};
    struct error ignored;

    for (size_t i = 0; i < TRANSFER_STREAM_COUNT; i++) {
        if (own->streams[i])
            ad_text_fetch(&text, chirp, streams[i].attribute);
    }
    if (needs_all || own->has_list)
        ad_text_fetch(&text, chirp, "TransferOutput");
    if (needs_all || own->remaps.count > 0)
        ad_text_fetch(&text, chirp, "TransferOutputRemaps");
    if (needs_all || (own->destination && own->destination[0] != '/'))
        ad_text_fetch(&text, chirp, "OutputDestination");
    if (transfer->has_checkpoint_list)
        ad_text_fetch(&text, chirp, "TransferCheckpoint");
    if (needs_all)
        ad_text_fetch(&text, chirp, "Iwd");
    struct classad *ad = classad_parse(buf_text(&text), text.length, &ignored);
    buf_release(&text);
    return ad;
}

static bool remaps_differ(const struct output_settings *a,
                          const struct output_settings *b, const char *name)
{
    return !strings_are_equal(strv_getenv(&a->remaps, name),
                              strv_getenv(&b->remaps, name));
}

static void transfer_add_own_output(struct transfer *transfer,
                                    const char *entry)
{
    char *path = path_normalize(entry);

    strv_append(&transfer->own_outputs, path);
    free(path);
}

static void transfer_compare(struct transfer *transfer,
                             const struct output_settings *slot_0)
{
    const struct output_settings *own = &transfer->own;
    bool goes_elsewhere = slot_0->destination && own->destination &&
                          strcmp(slot_0->destination, own->destination) != 0;

    for (size_t i = 0; i < TRANSFER_STREAM_COUNT; i++)
        transfer->shares_stream[i] =
            own->streams[i] &&
            strings_are_equal(own->streams[i], slot_0->streams[i]) &&
            !(transfer->is_gang && goes_elsewhere && own->streams[i][0] != '/');
    transfer->is_separate =
        (slot_0->has_list && !own->has_list) || goes_elsewhere;
    for (size_t i = 0; i < own->list.count; i++) {
        const char *entry = own->list.items[i];

        if (!strv_contains(&slot_0->list, entry) ||
            remaps_differ(own, slot_0, entry) ||
            remaps_differ(own, slot_0, basename(entry)))
            transfer_add_own_output(transfer, entry);
    }
    for (size_t i = 0; !own->has_list && i < own->remaps.count; i++) {
        char *name =
            xstrndup(own->remaps.items[i], strcspn(own->remaps.items[i], "="));

        if (remaps_differ(own, slot_0, name))
            transfer_add_own_output(transfer, name);
        free(name);
    }
}

static void transfer_compare_checkpoints(struct transfer *transfer,
                                         const struct strv *list)
{
    const struct strv *saved = transfer_list(transfer, true);

    for (size_t i = 0; i < transfer->checkpoint_list.count; i++)
        transfer->has_own_checkpoint |=
            !strv_contains(list, transfer->checkpoint_list.items[i]);
    for (size_t i = 0; i < transfer->own_outputs.count; i++)
        transfer->has_own_checkpoint |=
            !saved ||
            transfer_list_mentions(saved, transfer->own_outputs.items[i]);
}

void transfer_query_slot_0(struct transfer *transfer)
{
    struct output_settings slot_0 = {0};
    struct strv checkpoint_list = {0};
    struct chirp *chirp = NULL;

    if (!transfer || transfer->index == 0 || transfer->is_gang ||
        chirp_connect(transfer->chirp_config, &chirp) < 0)
        return;
    struct classad *ad = transfer_fetch_slot_0(transfer, chirp);
    if (ad) {
        settings_read(&slot_0, ad, false);
        transfer_compare(transfer, &slot_0);
        ad_read_list(ad, "TransferCheckpoint", &checkpoint_list);
        transfer_compare_checkpoints(transfer, &checkpoint_list);
        transfer->knows_slot_0 = true;
    }
    strv_release(&checkpoint_list);
    settings_release(&slot_0);
    classad_destroy(ad);
    chirp_destroy(chirp);
}

void transfer_pack_settings(const struct transfer *transfer, struct buf *out)
{
    struct buf bytes = {0};

    if (transfer && transfer->index == 0) {
        const struct output_settings *own = &transfer->own;

        buf_pack_int(&bytes, own->has_list);
        strv_pack(&own->list, &bytes);
        strv_pack(&own->remaps, &bytes);
        strv_pack(&transfer->checkpoint_list, &bytes);
        buf_pack_string(&bytes, own->destination ? own->destination : "");
        for (size_t i = 0; i < TRANSFER_STREAM_COUNT; i++)
            buf_pack_string(&bytes, own->streams[i] ? own->streams[i] : "");
    }
    buf_pack_bytes(out, buf_text(&bytes), bytes.length);
    buf_release(&bytes);
}

/* Return a copy of the next string, or NULL if that is empty. */
static char *reader_take_path(struct reader *reader)
{
    const char *path = reader_string(reader, CLASSAD_SIZE_MAX);

    return path[0] ? xstrdup(path) : NULL;
}

void transfer_learn_slot_0(struct transfer *transfer, struct reader contents)
{
    struct output_settings slot_0 = {0};
    struct strv checkpoint_list = {0};

    if (!transfer || transfer->index == 0 || transfer->knows_slot_0)
        return;
    slot_0.has_list = reader_bool(&contents);
    strv_unpack(&slot_0.list, &contents, CLASSAD_SIZE_MAX);
    strv_unpack(&slot_0.remaps, &contents, CLASSAD_SIZE_MAX);
    strv_unpack(&checkpoint_list, &contents, CLASSAD_SIZE_MAX);
    slot_0.destination = reader_take_path(&contents);
    for (size_t i = 0; i < TRANSFER_STREAM_COUNT; i++)
        slot_0.streams[i] = reader_take_path(&contents);
    if (reader_finished(&contents)) {
        transfer_compare(transfer, &slot_0);
        transfer_compare_checkpoints(transfer, &checkpoint_list);
        transfer->knows_slot_0 = true;
    }
    strv_release(&checkpoint_list);
    settings_release(&slot_0);
}

bool transfer_is_whole_job(const struct transfer *transfer)
{
    return transfer && transfer->is_whole_job;
}

bool transfer_waits_for_all(const struct transfer *transfer)
{
    return transfer && transfer->waits_for_all;
}

bool transfer_is_separate(const struct transfer *transfer)
{
    return transfer && transfer->knows_slot_0 && transfer->is_separate;
}

bool transfer_has_own_checkpoint(const struct transfer *transfer)
{
    return transfer && transfer->knows_slot_0 && transfer->has_own_checkpoint;
}

bool transfer_contains(const struct transfer *transfer, const char *path)
{
    return transfer && (strcmp(path, transfer->scratch) == 0 ||
                        path_is_inside(path, transfer->scratch));
}

bool transfer_owns(const struct transfer *transfer, const char *path)
{
    static const char starter_pattern[] =
        "@(_condor_*|.condor_*|.docker_*|.@(job|machine|update|execution_"
        "overlay)"
        ".ad?(.tmp)|.chirp.config|.starter.log*|." PACKAGE_NAME "*)";

    if (!transfer)
        return false;
    if (transfer->knows_slot_0 && strv_contains(&transfer->own_outputs, path))
        return true;
    return strv_contains(&transfer->starter_names, path) ||
           (strchr("._", path[0]) &&
            fnmatch(starter_pattern, path, FNM_EXTMATCH | FNM_PATHNAME) == 0);
}

const struct strv *transfer_list(const struct transfer *transfer,
                                 bool is_checkpoint)
{
    if (is_checkpoint && transfer->has_checkpoint_list)
        return &transfer->checkpoint_list;
    return transfer->own.has_list ? &transfer->own.list : NULL;
}

bool transfer_has_outbox(const struct transfer *transfer)
{
    return transfer && transfer->own.list.count == 1 &&
           strcmp(transfer->own.list.items[0], TRANSFER_OUTBOX) == 0;
}

bool transfer_list_mentions(const struct strv *list, const char *path)
{
    bool is_found = false;

    for (size_t i = 0; i < list->count && !is_found; i++) {
        char *entry = path_normalize(list->items[i]);

        is_found = !entry[0] || strcmp(entry, path) == 0 ||
                   path_is_inside(entry, path) || path_is_inside(path, entry);
        free(entry);
    }
    return is_found;
}
