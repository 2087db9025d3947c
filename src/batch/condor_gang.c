#include "batch/condor_gang.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/job_limits.h"
#include "base/text.h"
#include "batch/condor_job_attrs.h"
#include "batch/query_files.h"

#define REMOVAL_RULE "OtherJobRemoveRequirements"
#define ENDED "PclEnded"
/* Every rule of the launcher's starts with this text. */
#define RULE_START "ClusterId =?= "

enum { SCHEDD_NAME_MAX = 100 };

/* GlobalJobId is "SCHEDD#CLUSTER.PROC#TIME". */
static char *ad_name_gang(const struct classad *ad, int cluster)
{
    char *id = classad_string(ad, "GlobalJobId");
    char *schedd = xstrndup(id ? id : "", SCHEDD_NAME_MAX);

    schedd[strcspn(schedd, "#")] = '\0';
    for (char *letter = schedd; *letter; letter++) {
        if (!isalnum((unsigned char)*letter) && !strchr("@._-", *letter))
            *letter = '_';
    }
    char *name = xasprintf("%d@%s", cluster, schedd);
    free(schedd);
    free(id);
    return name;
}

/* The starter's copy of the ad has the original directory under another name,
 * if the job runs in its scratch directory. */
static char *ad_read_iwd(const struct classad *ad)
{
    char *iwd = classad_string(ad, "OrigIwd");

    return iwd ? iwd : classad_string(ad, "Iwd");
}

/* With condor_submit -spool, each proc's IWD is its own spool directory, and
 * the procs meet in that of proc 0. */
static char *gang_default_directory(const struct gang *gang, const char *iwd)
{
    char *own = xasprintf("/%d/cluster%d.proc%d.subproc0", gang->proc,
                          gang->cluster, gang->proc);
    const char *tail = strstr(iwd, own);
    char *directory = tail && strlen(tail) == strlen(own)
                          ? xasprintf("%.*s/0/cluster%d.proc0.subproc0",
                                      (int)(tail - iwd), iwd, gang->cluster)
                          : xstrdup(iwd);

    free(own);
    return directory;
}

/* Return whether the string NAME is set, and lacks the text OURS. */
static bool ad_has_users(const struct classad *ad, const char *name,
                         const char *ours)
{
    char *value = classad_string(ad, name);
    bool is_users = value && value[0] && !strstr(value, ours);

    free(value);
    return is_users;
}

static int gang_read_size(struct gang *gang, const struct classad *ad,
                          struct error *error)
{
    int limit = 0;

    if (classad_int(ad, "ClusterId", 1, INT_MAX, &gang->cluster) < 0 ||
        classad_int(ad, "TotalSubmitProcs", 1, INT_MAX, &gang->count) < 0 ||
        classad_int(ad, "ProcId", 0, gang->count - 1, &gang->proc) < 0) {
        error_set(error, "--gang cannot tell the size of the cluster, because "
                         "the job ad has no valid ClusterId, ProcId and "
                         "TotalSubmitProcs");
        return error_set_hint(error,
                              "submit the jobs with one 'queue N' statement, "
                              "and not through the grid universe or a router");
    }
    if (gang->count > SLOTS_MAX) {
        error_set(error, "the cluster has %d jobs, and a gang has at most %d",
                  gang->count, SLOTS_MAX);
        return error_set_hint(error, "queue fewer, with a larger request_cpus");
    }
    if (classad_int(ad, "JobMaterializeLimit", 1, gang->count - 1, &limit) < 0)
        return 0;
    error_set(error,
              "the gang needs all %d jobs at once, but max_materialize lets "
              "only %d into the queue",
              gang->count, limit);
    return error_set_hint(error, "remove max_materialize from the submit file");
}

struct gang *gang_create(const struct classad *ad, const char *directory,
                         struct error *error)
{
    struct gang *gang = xcalloc(1, sizeof(*gang));
    const char *config = getenv("_CONDOR_CHIRP_CONFIG");

    if (gang_read_size(gang, ad, error) < 0) {
        gang_destroy(gang);
        return NULL;
    }
    char *iwd = ad_read_iwd(ad);
    char *log = classad_string(ad, "UserLog");
    gang->name = ad_name_gang(ad, gang->cluster);
    gang->directory = directory ? path_resolve(iwd, directory)
                                : gang_default_directory(gang, iwd ? iwd : ".");
    gang->log = log && log[0] ? path_resolve(iwd, log) : NULL;
    gang->chirp_config = config ? xstrdup(config) : NULL;
    gang->wants_chirp = classad_is_true(ad, "WantIOProxy");
    gang->has_run_before =
        classad_int(ad, "NumShadowStarts", 2, INT_MAX, &(int){0}) == 0;
    gang->has_removal_rule = ad_has_users(ad, REMOVAL_RULE, RULE_START);
    gang->has_batch_name = ad_has_users(ad, "JobBatchName", JOB_LABEL_END);
    gang->has_description = ad_has_users(ad, "JobDescription", JOB_LABEL_END);
    free(log);
    free(iwd);
    return gang;
}

void gang_destroy(struct gang *gang)
{
    if (!gang)
        return;
    free(gang->name);
    free(gang->directory);
    free(gang->log);
    free(gang->chirp_config);
    free(gang);
}

char *gang_stem(const struct gang *gang)
{
    return xasprintf("%s/" RENDEZVOUS_FILE_PREFIX "%s.", gang->directory,
                     gang->name);
}

char *gang_query_stem(const struct gang *gang)
{
    return xasprintf("%s/" QUERY_FILE_PREFIX ".%s", gang->directory,
                     gang->name);
}

static bool ad_has_gang_option(const struct classad *ad)
{
    char *arguments = classad_string(ad, "Arguments");
    struct strv words = {0};

    if (!arguments)
        arguments = classad_string(ad, "Args");
    strv_split(&words, arguments ? arguments : "", " \t'");
    bool has_option = strv_contains(&words, "--gang");
    strv_release(&words);
    free(arguments);
    return has_option;
}

/* PclGangFiles is needed for --rendezvous.  It comes second, because it takes a
 * moment to appear, and does not keep every character of a path. */
char *gang_find_query_stem(const struct classad *ad)
{
    struct error ignored;
    struct gang *gang = gang_create(ad, NULL, &ignored);

    if (!gang)
        return NULL;
    char *usual = gang_query_stem(gang);
    char *request = xasprintf("%s" QUERY_REQUEST_SUFFIX, usual);
    bool is_usual = access(request, F_OK) == 0;
    char *stem = is_usual ? NULL : classad_string(ad, "PclGangFiles");

    if (!stem && (is_usual || ad_has_gang_option(ad)))
        stem = xstrdup(usual);
    free(request);
    free(usual);
    gang_destroy(gang);
    return stem;
}

/* CONDITION selects among the other procs of the cluster. */
static void gang_set_removal_rule(const struct gang *gang, struct chirp *chirp,
                                  const char *condition)
{
    char *rule = xasprintf("\"" RULE_START "%d && ProcId != %d && (%s)\"",
                           gang->cluster, gang->proc, condition);

    if (!gang->has_removal_rule)
        chirp_set_attribute(chirp, REMOVAL_RULE, rule);
    free(rule);
}

/* A JobStatus of 1 is idle, and 5 is held. */
void gang_begin(struct gang *gang, struct chirp *chirp)
{
    struct buf ended = {0};

    if (gang->has_begun)
        return;
    gang->has_begun = true;
    if (gang->proc == 0)
        gang_set_removal_rule(gang, chirp,
                              "JobStatus == 1 || JobStatus == 5 || " ENDED
                              " =!= true");
    else if (chirp_get_attribute(chirp, ENDED, &ended) == 0 &&
             strcmp(buf_text(&ended), "true") == 0)
        chirp_set_attribute(chirp, ENDED, "false");
    buf_release(&ended);
}

/* Proc 0 may have died without removing its files.  If it lives, it writes them
 * again. */
static void gang_remove_files(const struct gang *gang, struct chirp *chirp)
{
    char *stem = gang_stem(gang);
    char *query_stem = gang_query_stem(gang);
    char *paths[] = {xasprintf("%s" RENDEZVOUS_RECORD, stem),
                     xasprintf("%s" RENDEZVOUS_PROXIES, stem),
                     xasprintf("%s" RENDEZVOUS_CONNECT_ERROR, stem),
                     xasprintf("%s" QUERY_REQUEST_SUFFIX, query_stem)};

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        chirp_unlink(chirp, paths[i]);
        free(paths[i]);
    }
    free(query_stem);
    free(stem);
}

/* An idle proc 0 that has run before is left to run again and report the
 * failure, provided that a log will tell it of that. */
static void gang_finish_other(const struct gang *gang, struct chirp *chirp,
                              const struct transfer *transfer, int status)
{
    if (status == STATUS_SLOT_LOST)
        gang_remove_files(gang, chirp);
    if (status != 0 && !(gang->has_found_proc_0 && gang->log))
        gang_set_removal_rule(gang, chirp, "JobStatus == 1");
    transfer_divert_streams(transfer, chirp, gang->has_found_proc_0);
}

void gang_finish(struct gang *gang, const struct transfer *transfer, int status,
                 bool is_evicted)
{
    struct chirp *chirp = NULL;

    if (gang->count == 1 || (gang->proc == 0 && gang->has_begun) ||
        chirp_connect(gang->chirp_config, &chirp) < 0)
        return;
    if (gang->proc == 0)
        gang_begin(gang, chirp);
    else
        gang_finish_other(gang, chirp, transfer, status);
    if (gang->proc != 0 && !is_evicted)
        chirp_set_attribute(chirp, ENDED, "true");
    chirp_destroy(chirp);
}
