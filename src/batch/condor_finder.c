/* Finds an HTCondor job with condor_q and condor_history, and asks it through
 * its spool directory, or a gang's submit directory (query_files.h). */
#include "batch/job_finder.h"

#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "batch/condor_classad.h"
#include "batch/condor_gang.h"
#include "batch/query_files.h"

static const char attributes[] =
    "ClusterId,ProcId,Owner,OsUser,JobStatus,JobUniverse,HoldReason,ExitCode,"
    "ExitSignal,NumShadowStarts,GlobalJobId,PclPhase,PclFailure,"
    "TotalSubmitProcs,Iwd,Args,Arguments,PclGangFiles,WantParallelScheduling";

/* HTCondor's values of JobStatus. */
enum {
    CONDOR_IDLE = 1,
    CONDOR_RUNNING,
    CONDOR_REMOVED,
    CONDOR_COMPLETED,
    CONDOR_HELD,
    CONDOR_TRANSFERRING_OUTPUT,
    CONDOR_SUSPENDED,
};

enum { SPOOL_FANOUT = 10000, COMMAND_SECONDS = 5 };

/* What the queue or the history says.  An absent string is empty. */
struct job_ad {
    int cluster;
    int proc;
    int status;
    int universe;
    int starts;
    int exit_code; /* or -1 */
    int exit_signal;
    char *owner;
    char *hold_reason;
    char *global_id;
    char *phase;
    char *failure;
    char *gang_stem; /* see query_files.h; NULL unless the job is of a gang */
};

static void job_ad_release(struct job_ad *ad)
{
    free(ad->owner);
    free(ad->hold_reason);
    free(ad->global_id);
    free(ad->phase);
    free(ad->failure);
    free(ad->gang_stem);
    *ad = (struct job_ad){0};
}

static char *classad_text(const struct classad *classad, const char *name)
{
    char *text = classad_string(classad, name);

    return text ? text : xstrdup("");
}

static bool job_ad_parse(struct job_ad *ad, const struct buf *text)
{
    struct error ignored;
    struct classad *classad =
        classad_parse(buf_text(text), text->length, &ignored);
    bool is_job = classad && classad_int(classad, "ClusterId", 1, INT_MAX,
                                         &ad->cluster) == 0;

    if (is_job) {
        ad->exit_code = -1;
        classad_int(classad, "ProcId", 0, INT_MAX, &ad->proc);
        classad_int(classad, "JobStatus", 0, INT_MAX, &ad->status);
        classad_int(classad, "JobUniverse", 0, INT_MAX, &ad->universe);
        if (classad_is_true(classad, "WantParallelScheduling"))
            ad->universe = UNIVERSE_PARALLEL;
        classad_int(classad, "NumShadowStarts", 0, INT_MAX, &ad->starts);
        classad_int(classad, "ExitCode", 0, INT_MAX, &ad->exit_code);
        classad_int(classad, "ExitSignal", 1, INT_MAX, &ad->exit_signal);
        /* Where there is an OsUser, the account may differ from the owner. */
        ad->owner = classad_string(classad, "OsUser");
        if (!ad->owner)
            ad->owner = classad_text(classad, "Owner");
        ad->hold_reason = classad_text(classad, "HoldReason");
        ad->global_id = classad_text(classad, "GlobalJobId");
        ad->phase = classad_text(classad, "PclPhase");
        ad->failure = classad_text(classad, "PclFailure");
        ad->gang_stem = ad->universe == UNIVERSE_PARALLEL
                            ? NULL
                            : gang_find_query_stem(classad);
    }
    classad_destroy(classad);
    return is_job;
}

/* Read the first ad that COMMAND has for ID.  If there is none, return false
 * with JOB's error set. */
static bool job_ad_read_first(struct job_ad *ad, const char *command,
                              const char *id, double seconds,
                              struct found_job *job)
{
    const char *argv[] = {command,       "-limit",   "1", "-long",
                          "-attributes", attributes, id,  NULL};
    struct buf text = {0};
    int rc = found_job_run(job, argv, seconds, &text);
    bool is_found = rc == 0 && job_ad_parse(ad, &text);

    if (rc == 0 && !is_found)
        found_job_refuse(job, MATCH_UNKNOWN, "unknown",
                         "HTCondor has no job %s here", id);
    buf_release(&text);
    return is_found;
}

/* Proc 0 stands for all procs of a parallel job or a gang.  If a script starts
 * the launcher, only proc 0's ad may show that there is a gang. */
static bool job_ad_read(struct job_ad *ad, const char *command, const char *id,
                        double seconds, struct found_job *job)
{
    if (!job_ad_read_first(ad, command, id, seconds, job))
        return false;
    if (ad->proc == 0)
        return true;
    bool is_part = ad->universe == UNIVERSE_PARALLEL || ad->gang_stem;
    char *first_id = xasprintf("%d.0", ad->cluster);
    struct job_ad first = {0};
    struct found_job ignored;
    bool is_found = job_ad_read_first(&first, command, first_id, seconds,
                                      is_part ? job : &ignored);

    if (is_part || first.gang_stem) {
        job_ad_release(ad);
        *ad = first;
    } else {
        job_ad_release(&first);
    }
    free(first_id);
    return is_found || !is_part;
}

/* Without an account's name, the files' permissions still decide. */
static bool job_ad_is_foreign(const struct job_ad *ad)
{
    struct passwd entry;
    struct passwd *account = NULL;
    char text[16384];

    getpwuid_r(geteuid(), &entry, text, sizeof(text), &account);
    return account && *ad->owner && strcmp(ad->owner, account->pw_name) != 0;
}

static void job_ad_describe_end(const struct job_ad *ad, struct buf *out)
{
    if (ad->status == CONDOR_REMOVED)
        buf_printf(out, "was removed");
    else if (ad->exit_code >= 0)
        buf_printf(out, "has finished with status %d", ad->exit_code);
    else if (ad->exit_signal)
        buf_printf(out, "has finished with signal %d", ad->exit_signal);
    else
        buf_printf(out, "has finished");
    if (*ad->failure)
        buf_printf(out, ": %s", ad->failure);
}

/* Append why a job of the user's cannot be asked, and return its phase.  Return
 * NULL if it can. */
static const char *job_ad_describe(const struct job_ad *ad, struct buf *out)
{
    switch (ad->status) {
    case CONDOR_IDLE:
        buf_printf(out, "is idle");
        if (ad->starts > 0)
            buf_printf(out, " after %d start%s%s%s", ad->starts,
                       text_plural(ad->starts),
                       *ad->failure ? ", and its last run ended with: " : "",
                       ad->failure);
        else
            buf_printf(out, "; 'condor_q -better-analyze %d' may say why",
                       ad->cluster);
        return "idle";
    case CONDOR_HELD:
        buf_printf(out, "is held: %s", ad->hold_reason);
        return "held";
    case CONDOR_SUSPENDED:
        buf_printf(out, "is suspended");
        return "suspended";
    case CONDOR_REMOVED:
    case CONDOR_COMPLETED:
        job_ad_describe_end(ad, out);
        return "finished";
    default:
        if (ad->universe == UNIVERSE_PARALLEL || ad->gang_stem)
            return NULL;
        buf_printf(out, "is not in the parallel universe, nor a gang that has "
                        "started; if it runs this "
                        "launcher, use condor_ssh_to_job, and give the "
                        "launcher's PID there");
        return "unknown";
    }
}

static void job_ad_judge(const struct job_ad *ad, struct found_job *job)
{
    struct buf why = {0};
    const char *phase = job_ad_describe(ad, &why);
    bool has_ended =
        ad->status == CONDOR_REMOVED || ad->status == CONDOR_COMPLETED;

    job->match = MATCH_LIVE;
    job->error = (struct error){0};
    if (job_ad_is_foreign(ad))
        found_job_refuse(job, MATCH_FOREIGN, "unknown",
                         "HTCondor job %d.%d belongs to %s, and only its owner "
                         "can look inside it",
                         ad->cluster, ad->proc, ad->owner);
    else if (phase)
        found_job_refuse(job, has_ended ? MATCH_ENDED : MATCH_LIVE, phase,
                         "HTCondor job %d.%d %s", ad->cluster, ad->proc,
                         why.data);
    buf_release(&why);
}

/* Return the first line of ARGV's output, or "".  The caller frees it. */
static char *command_read_line(const char *const *argv)
{
    struct found_job ignored;
    struct buf text = {0};

    if (found_job_run(&ignored, argv, COMMAND_SECONDS, &text) < 0)
        buf_release(&text);
    char *line = xstrndup(buf_text(&text), strcspn(buf_text(&text), "\n"));
    buf_release(&text);
    return line;
}

/* The job ad does not have its spool directory, so follow the schedd's rule.
 * The caller frees the result. */
static char *cluster_find_spool(int cluster)
{
    char *id = xasprintf("%d.0", cluster);
    char *expression = command_read_line(
        (const char *[]){"condor_config_val", "ALTERNATE_JOB_SPOOL", NULL});
    char *base = *expression ? command_read_line((const char *[]){
                                   "condor_q", id, "-af", expression, NULL})
                             : NULL;

    if (!base || base[0] != '/') {
        free(base);
        base = command_read_line(
            (const char *[]){"condor_config_val", "SPOOL", NULL});
    }
    char *spool = xasprintf("%s/%d/0/cluster%d.proc0.subproc0", base,
                            cluster % SPOOL_FANOUT, cluster);
    free(base);
    free(expression);
    free(id);
    return spool;
}

static void job_locate(struct found_job *job, const struct job_ad *ad)
{
    const char *stem = ad->gang_stem;
    char *directory =
        stem ? xstrndup(stem, strlen(stem) - strlen(basename(stem)))
             : cluster_find_spool(ad->cluster);

    job->address =
        stem ? xstrdup(stem) : xasprintf("%s/" QUERY_FILE_PREFIX, directory);
    if (access(directory, X_OK) < 0) {
        error_set_errno(&job->error,
                        "cannot enter %s, the %s directory of HTCondor job "
                        "%d.0",
                        directory, stem ? "submit" : "spool", ad->cluster);
        error_set_hint(&job->error, "run this on the job's access point, %.*s",
                       (int)strcspn(ad->global_id, "#"), ad->global_id);
    }
    free(directory);
}

/* An id is CLUSTER or CLUSTER.PROC.  condor_q would take other text for an
 * owner or an option. */
static bool id_is_valid(const char *id)
{
    size_t length = strcspn(id, ".");
    char *cluster = xstrndup(id, length);
    int number = 0;
    bool is_valid =
        text_to_int(cluster, 1, INT_MAX, &number) == 0 &&
        (!id[length] || text_to_int(id + length + 1, 0, INT_MAX, &number) == 0);

    free(cluster);
    return is_valid;
}

static void condor_find(const char *id, double seconds, struct found_job *job)
{
    struct job_ad ad = {0};

    if (!id_is_valid(id)) {
        found_job_refuse(job, MATCH_NONE, "unknown",
                         "'%.80s' is not an HTCondor job id", id);
    } else if (job_ad_read(&ad, "condor_q", id, seconds, job)) {
        job_ad_judge(&ad, job);
        if (!job->error.status)
            job_locate(job, &ad);
    }
    job_ad_release(&ad);
}

/* A failure to read the history adds nothing to what is known. */
static void condor_find_ended(const char *id, struct found_job *job)
{
    struct found_job ignored;
    struct job_ad ad = {0};

    if (job_ad_read(&ad, "condor_history", id, COMMAND_SECONDS, &ignored))
        job_ad_judge(&ad, job);
    job_ad_release(&ad);
}

/* A job that is being asked, and what the queue has last said about it. */
struct watched_job {
    const char *id;
    struct found_job now; /* has an error if the job no longer runs */
    bool has_launcher_ended;
};

static bool is_running_cb(void *arg)
{
    struct watched_job *watched = arg;
    struct job_ad ad = {0};

    if (job_ad_read(&ad, "condor_q", watched->id, COMMAND_SECONDS,
                    &watched->now)) {
        job_ad_judge(&ad, &watched->now);
        watched->has_launcher_ended =
            strcmp(ad.phase, "done") == 0 || strcmp(ad.phase, "failed") == 0;
    } else {
        /* A schedd that does not answer is no reason to give up. */
        watched->now = (struct found_job){0};
        condor_find_ended(watched->id, &watched->now);
    }
    job_ad_release(&ad);
    return !watched->now.error.status;
}

static void job_explain_silence(struct found_job *job,
                                const struct watched_job *watched)
{
    if (watched->has_launcher_ended) {
        found_job_refuse(job, MATCH_LIVE, "stopping",
                         "HTCondor job %s is still running, but its launcher "
                         "has ended",
                         watched->id);
        return;
    }
    found_job_refuse(job, MATCH_LIVE, "unknown",
                     "HTCondor job %s is running, but no " PACKAGE_NAME
                     " listens in its slot 0",
                     watched->id);
    error_set_hint(&job->error,
                   "that slot is transferring its input, output or checkpoint, "
                   "or the job does not run this release of the launcher, or "
                   "chirp is disabled "
                   "by '+WantIOProxy = false' or the pool's ENABLE_CHIRP_IO");
}

static void condor_ask(const char *id, struct found_job *job,
                       const struct query_request *request,
                       struct query_answer *answer)
{
    struct watched_job watched = {.id = id};
    enum query_outcome outcome = query_files_ask(
        job->address, request, is_running_cb, &watched, answer, &job->error);

    if (outcome == QUERY_ANSWERED)
        return;
    if (watched.now.error.status || !is_running_cb(&watched)) {
        job->error = watched.now.error;
        job->phase = watched.now.phase;
    } else if (outcome == QUERY_UNHEARD) {
        job_explain_silence(job, &watched);
    }
}

const struct job_finder condor_finder = {"condor", condor_find,
                                         condor_find_ended, condor_ask};
