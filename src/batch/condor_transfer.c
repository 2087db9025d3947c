#include "batch/condor_transfer.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "batch/condor_chirp.h"

static const struct {
    const char *attribute; /* in the shadow's job ad, which is node 0's */
    const char *original;  /* in this slot's ad, as the starter renames it */
    const char *file;
} streams[] = {
    {"Out", "OriginalOut", "_condor_stdout"},
    {"Err", "OriginalErr", "_condor_stderr"},
};

struct transfer {
    char *scratch;
    char *chirp_config;
    struct timespec start;
    bool waits_for_all;
    char *listed;      /* transfer_output_files; NULL means all new files */
    bool is_whole_job; /* no wrapper script writes after the launcher */
    char *stream_names[COUNT_OF(streams)];
    atomic_bool is_shared[COUNT_OF(streams)]; /* node 0 uses the same name */
};

static bool ad_has_string(const struct classad *ad, const char *name,
                          const char *expected)
{
    char *value = classad_string(ad, name);
    bool equal = value && strcmp(value, expected) == 0;

    free(value);
    return equal;
}

/* Return whether node 0's file name for STREAM is NAME. */
static bool stream_is_shared(size_t stream, const char *name,
                             struct chirp *chirp)
{
    struct buf line = {0};
    struct error ignored;

    buf_printf(&line, "Name = ");
    chirp_get_attribute(chirp, streams[stream].attribute, &line);
    struct classad *node0_ad = classad_parse(line.data, line.length, &ignored);
    bool is_shared = node0_ad && ad_has_string(node0_ad, "Name", name);
    classad_destroy(node0_ad);
    buf_release(&line);
    return is_shared;
}

struct transfer *transfer_create(const struct classad *ad, const char *scratch)
{
    char *iwd = classad_string(ad, "Iwd");
    char *real_iwd = iwd ? realpath(iwd, NULL) : NULL;
    bool is_in_scratch = real_iwd && strcmp(real_iwd, scratch) == 0;

    free(real_iwd);
    free(iwd);
    if (!is_in_scratch)
        return NULL;

    struct transfer *transfer = xcalloc(1, sizeof(*transfer));
    char *executable = classad_string(ad, "Cmd");
    transfer->scratch = xstrdup(scratch);
    /* File timestamps come from the coarse clock. */
    clock_gettime(CLOCK_REALTIME_COARSE, &transfer->start);
    transfer->waits_for_all =
        ad_has_string(ad, "ParallelShutdownPolicy", "WAIT_FOR_ALL");
    transfer->listed = classad_string(ad, "TransferOutput");
    transfer->is_whole_job =
        executable &&
        strcmp(basename(executable), program_invocation_short_name) == 0;
    free(executable);
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        transfer->stream_names[i] = classad_string(ad, streams[i].original);
    const char *config = getenv("_CONDOR_CHIRP_CONFIG");
    transfer->chirp_config = config ? xstrdup(config) : NULL;
    return transfer;
}

void transfer_query_streams(struct transfer *transfer)
{
    struct chirp *chirp = NULL;

    if (transfer)
        chirp_connect(transfer->chirp_config, &chirp);
    for (size_t i = 0; chirp && i < COUNT_OF(streams); i++)
        transfer->is_shared[i] =
            transfer->stream_names[i] &&
            stream_is_shared(i, transfer->stream_names[i], chirp);
    chirp_destroy(chirp);
}

void transfer_destroy(struct transfer *transfer)
{
    if (!transfer)
        return;
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        free(transfer->stream_names[i]);
    free(transfer->scratch);
    free(transfer->chirp_config);
    free(transfer->listed);
    free(transfer);
}

static int transfer_stat(const struct transfer *transfer, const char *name,
                         struct stat *info)
{
    char *path = xasprintf("%s/%s", transfer->scratch, name);
    int rc = stat(path, info);

    free(path);
    return rc;
}

static bool transfer_has_bytes(const struct transfer *transfer,
                               const char *name)
{
    struct stat info;

    return transfer_stat(transfer, name, &info) == 0 && info.st_size > 0;
}

static bool transfer_is_output(const struct transfer *transfer,
                               const char *name)
{
    struct stat info;

    if (transfer_stat(transfer, name, &info) < 0)
        return false;
    if (transfer->listed)
        return true;
    /* The starter's own files have these prefixes. */
    if (name[0] == '.' || text_starts_with(name, "_condor_") ||
        !S_ISREG(info.st_mode))
        return false;
    if (info.st_mtim.tv_sec != transfer->start.tv_sec)
        return info.st_mtim.tv_sec > transfer->start.tv_sec;
    return info.st_mtim.tv_nsec > transfer->start.tv_nsec;
}

char *transfer_file_at_risk(const struct transfer *transfer)
{
    struct strv names = {0};
    char *found = NULL;

    if (!transfer || transfer->waits_for_all)
        return NULL;
    if (transfer->listed)
        strv_split(&names, transfer->listed, ", ");
    else
        file_list(transfer->scratch, &names);
    for (size_t i = 0; i < names.count && !found; i++) {
        if (transfer_is_output(transfer, names.items[i]))
            found = xstrdup(names.items[i]);
    }
    for (size_t i = 0; i < COUNT_OF(streams) && !found; i++) {
        if (transfer_has_bytes(transfer, streams[i].file))
            found = xstrdup(streams[i].file);
    }
    strv_release(&names);
    return found;
}

/* Removing a stream's file is safe only if it will stay empty.  With
 * transfer_output_files, HTCondor also treats a missing stream as an error. */
static bool transfer_can_remove_stream(const struct transfer *transfer,
                                       size_t stream)
{
    return transfer->is_whole_job && !transfer->listed &&
           !transfer_has_bytes(transfer, streams[stream].file);
}

char *transfer_clashing_stream(const struct transfer *transfer)
{
    for (size_t i = 0; transfer && i < COUNT_OF(streams); i++) {
        if (transfer->is_shared[i] && !transfer_can_remove_stream(transfer, i))
            return xstrdup(transfer->stream_names[i]);
    }
    return NULL;
}

void transfer_remove_empty_streams(const struct transfer *transfer)
{
    for (size_t i = 0; transfer && i < COUNT_OF(streams); i++) {
        if (!transfer->is_shared[i] || !transfer_can_remove_stream(transfer, i))
            continue;
        char *path = xasprintf("%s/%s", transfer->scratch, streams[i].file);
        unlink(path);
        free(path);
    }
}
