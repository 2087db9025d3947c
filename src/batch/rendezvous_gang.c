/* A gang's rendezvous: files in the submit directory, reached over chirp.
 *
 * Other users and other gangs may share that directory.  A note is therefore
 * written under a random name and renamed, and is believed only if it is a
 * regular file, private, and has the gang's name inside.  The record of an
 * earlier attempt passes those tests, but no launcher accepts its secret.
 *
 * A proc that has not joined may never run, so nobody would remove a failure
 * note, and there are none; see condor_gang.h instead.  The record also carries
 * proc 0's output settings, since a proc can read no ad but its own. */
#include <stdlib.h>
#include <string.h>

#include "base/exit_status.h"
#include "base/text.h"
#include "base/timer.h"
#include "batch/condor_gang.h"
#include "batch/condor_user_log.h"

enum { PUT_TRIES = 3, RANDOM_NAME_SIZE = 17 };

static const double log_interval_seconds = 1;

struct gang_files {
    struct rendezvous rendezvous;
    struct gang *gang;
    struct transfer *transfer;
    char *stem;
    struct chirp *chirp;  /* NULL between connections */
    struct user_log *log; /* or NULL */
    double next_log_time;
    bool has_record; /* at the last reading */
};

static int files_fail(const struct gang_files *files, int code,
                      struct error *error)
{
    const struct gang *gang = files->gang;

    if (code != CHIRP_DISABLED && code != CHIRP_NO_CONFIG) {
        error_set(error, "the gang cannot meet in %s on the access point: %s",
                  gang->directory,
                  code == CHIRP_NO_SPACE ? "its disk is full"
                                         : chirp_strerror(code));
        return error_set_hint(
            error, "submit from a directory that you can write to and that the "
                   "pool's LIMIT_DIRECTORY_ACCESS allows, or give one to "
                   "--rendezvous");
    }
    if (!gang->wants_chirp) {
        error_set(error, "the gang cannot meet, because the job has no access "
                         "to the submit directory through chirp");
        return error_set_hint(error,
                              "add +WantIOProxy = true to the submit file");
    }
    error_set(error,
              "the gang cannot meet, because the host of proc %d forbids chirp",
              gang->proc);
    return error_set_hint(
        error, "ask the pool's administrator to set ENABLE_CHIRP and "
               "ENABLE_CHIRP_IO to true, or avoid the host with requirements");
}

static int files_connect(struct gang_files *files)
{
    int rc = files->chirp
                 ? 0
                 : chirp_connect(files->gang->chirp_config, &files->chirp);

    if (rc == 0)
        gang_begin(files->gang, files->chirp);
    return rc;
}

static void files_disconnect(struct rendezvous *rendezvous)
{
    struct gang_files *files = (struct gang_files *)rendezvous;

    chirp_destroy(files->chirp);
    files->chirp = NULL;
}

/* Drop the connection if CODE says that it is unusable, and return CODE. */
static int files_check(struct gang_files *files, int code)
{
    if (code == CHIRP_BROKEN)
        files_disconnect(&files->rendezvous);
    return code;
}

/* The shadow runs as the job's owner, so a private file that it can read is the
 * owner's. */
static int files_test_private(const struct gang_files *files, const char *path,
                              bool *is_private)
{
    struct stat info;
    int rc = chirp_lstat(files->chirp, path, &info);

    *is_private = rc == 0 && S_ISREG(info.st_mode) &&
                  (info.st_mode & (S_IRWXG | S_IRWXO)) == 0;
    return rc;
}

/* The file is first made empty, so that a file system without modes never gets
 * the secret. */
static int files_write(struct gang_files *files, const char *path,
                       const struct buf *contents, bool *is_private)
{
    char random[RANDOM_NAME_SIZE];

    text_randomize(random, sizeof(random));
    char *draft = xasprintf("%s.%s", path, random);
    int rc = chirp_put_file(files->chirp, draft, &(struct buf){0});
    if (rc == 0)
        rc = files_test_private(files, draft, is_private);
    if (rc == 0 && *is_private)
        rc = chirp_put_file(files->chirp, draft, contents);
    if (rc == 0 && *is_private)
        rc = chirp_rename(files->chirp, draft, path);
    if (rc < 0 || !*is_private)
        chirp_unlink(files->chirp, draft);
    free(draft);
    return files_check(files, rc);
}

static int files_put(struct rendezvous *rendezvous, const char *name,
                     const struct buf *text, struct error *error)
{
    struct gang_files *files = (struct gang_files *)rendezvous;
    char *path = xasprintf("%s%s", files->stem, name);
    struct buf contents = {0};
    bool is_private = false;
    int rc = CHIRP_TRY_AGAIN;

    buf_pack_string(&contents, files->gang->name);
    transfer_pack_settings(files->transfer, &contents);
    buf_append(&contents, text->data, text->length);
    for (int i = 0; i < PUT_TRIES && chirp_is_transient(rc); i++) {
        rc = files_connect(files);
        if (rc == 0)
            rc = files_write(files, path, &contents, &is_private);
    }
    buf_wipe(&contents);
    free(path);
    if (rc < 0 || is_private)
        return rc < 0 ? files_fail(files, rc, error) : 0;
    error_set(error,
              "the file system of %s on the access point cannot keep the "
              "gang's secret from other users",
              files->gang->directory);
    return error_set_hint(error, "give --rendezvous another directory there");
}

static void files_unpack(struct gang_files *files, const struct buf *contents,
                         bool is_record, struct buf *text)
{
    struct reader reader = reader_of(buf_text(contents), contents->length);
    const char *name = reader_string(&reader, strlen(files->gang->name));
    size_t size = 0;
    const char *settings = reader_bytes(&reader, &size);
    size_t length = 0;
    const char *note = reader_rest(&reader, &length);

    if (reader.failed || strcmp(name, files->gang->name) != 0)
        return;
    buf_append(text, note, length);
    if (is_record) {
        files->has_record = true;
        files->gang->has_found_proc_0 = true;
        transfer_learn_slot_0(files->transfer, reader_of(settings, size));
    }
}

static int files_get(struct rendezvous *rendezvous, const char *name,
                     struct buf *text, struct error *error)
{
    struct gang_files *files = (struct gang_files *)rendezvous;
    char *path = xasprintf("%s%s", files->stem, name);
    bool is_record = strcmp(name, RENDEZVOUS_RECORD) == 0;
    struct buf contents = {0};
    bool is_private = false;
    int rc = files_connect(files);

    files->has_record &= !is_record;
    if (rc == 0)
        rc = files_test_private(files, path, &is_private);
    /* Another user's file is unreadable, and proc 0 will report it. */
    if (is_private && chirp_get_file(files->chirp, path, &contents) == 0)
        files_unpack(files, &contents, is_record, text);
    buf_wipe(&contents);
    free(path);
    files_check(files, rc);
    if (rc == 0 || rc == CHIRP_MISSING || chirp_is_transient(rc))
        return 0;
    return files_fail(files, rc, error);
}

static void files_remove(struct rendezvous *rendezvous, const char *name)
{
    struct gang_files *files = (struct gang_files *)rendezvous;
    char *path = xasprintf("%s%s", files->stem, name);

    if (files_connect(files) == 0)
        files_check(files, chirp_unlink(files->chirp, path));
    free(path);
}

static void files_clear(struct rendezvous *rendezvous)
{
    files_remove(rendezvous, RENDEZVOUS_RECORD);
    files_remove(rendezvous, RENDEZVOUS_PROXIES);
    files_remove(rendezvous, RENDEZVOUS_CONNECT_ERROR);
}

static int departure_explain(const struct departure *departure, int cluster,
                             struct error *error)
{
    char *how = departure->is_removed ? xstrdup("was removed")
                : departure->status >= 0
                    ? xasprintf("has ended with status %d", departure->status)
                    : xstrdup("was killed by a signal");
    bool has_jobs_status = departure->proc == 0 && departure->status > 0;

    error_set_status(error,
                     has_jobs_status ? departure->status : STATUS_SLOT_LOST,
                     "the gang cannot be completed, because job %d.%d %s",
                     cluster, departure->proc, how);
    free(how);
    return error_set_hint(error, "%ssubmit the cluster again",
                          departure->status == STATUS_LAUNCH_FAILED
                              ? "that job's error file has the cause, if it is "
                                "not this file; then "
                              : "");
}

/* A proc that is evicted after it has delivered its files may run again while
 * the others leave.  A wrapper script's status would say nothing of the job. */
static bool files_show_success(const struct gang_files *files,
                               const struct departure *departure)
{
    return files->gang->proc != 0 && files->gang->has_run_before &&
           departure->status == 0 && transfer_is_whole_job(files->transfer);
}

/* While proc 0 is there, it decides for the others. */
static int files_watch(struct rendezvous *rendezvous, struct error *error)
{
    struct gang_files *files = (struct gang_files *)rendezvous;
    struct gang *gang = files->gang;

    if (!files->log || timer_now() < files->next_log_time ||
        files_connect(files) < 0)
        return 0;
    files_check(files, user_log_update(files->log, files->chirp));
    files->next_log_time = timer_now() + log_interval_seconds;
    const struct departure *departure = user_log_departure(files->log);
    if (!departure ||
        (gang->proc != 0 && departure->proc != 0 && files->has_record))
        return 0;
    gang->has_found_proc_0 |= user_log_has_proc_0_run(files->log);
    if (files_show_success(files, departure))
        return RENDEZVOUS_JOB_SUCCEEDED;
    departure_explain(departure, gang->cluster, error);
    if (gang->proc == 0 && gang->has_run_before)
        error_reword(error,
                     "proc 0 was evicted or lost with the job's output and "
                     "files, and %s",
                     error->text);
    return -1;
}

static void files_destroy(struct rendezvous *rendezvous)
{
    struct gang_files *files = (struct gang_files *)rendezvous;

    files_disconnect(rendezvous);
    user_log_destroy(files->log);
    free(files->stem);
    free(files);
}

struct rendezvous *rendezvous_gang_create(struct gang *gang,
                                          struct transfer *transfer)
{
    struct gang_files *files = xcalloc(1, sizeof(*files));

    *files = (struct gang_files){
        .rendezvous = {.put = files_put,
                       .get = files_get,
                       .destroy = files_destroy,
                       .remove = files_remove,
                       .clear = files_clear,
                       .disconnect = files_disconnect,
                       .watch = files_watch,
                       .identity = xstrdup(gang->name),
                       /* The log shows only the end of proc 0's whole job. */
                       .hides_failure =
                           !gang->log || !transfer_is_whole_job(transfer),
                       .may_lose_record = true},
        .gang = gang,
        .transfer = transfer,
        .stem = gang_stem(gang),
        .log = gang->log ? user_log_create(gang->log, gang->cluster) : NULL,
    };
    return &files->rendezvous;
}
