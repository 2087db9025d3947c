#include "submit/pool.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "batch/batch_command.h"
#include "submit/quoting.h"

#define SCHEDD_HEADING "-- Schedd: "
#define END_ATTRIBUTES "JobStatus,ExitCode,ExitSignal,HoldReason,HoldReasonCode"
#define PROC_HEADING "** Proc "

/* A busy schedd is slow to accept a job, and an interrupted submission leaves
 * open whether it has. */
enum { SUBMIT_SECONDS = 600, STATUS_HELD = 5 };

void queued_job_release(struct queued_job *job)
{
    free(job->ad);
    free(job->output);
    free(job->error);
    free(job->log);
    *job = (struct queued_job){0};
}

static int command_run(const char *const *argv, double seconds, struct buf *out,
                       struct buf *errors, struct error *error)
{
    int rc = batch_command_run(argv, seconds, out, errors, error);

    if (rc < 0 && errno == ENOENT)
        error_set_hint(error,
                       "use --submit on an HTCondor access point, or add "
                       "HTCondor's commands to PATH");
    return rc;
}

/* Return the name by which slots are dedicated to the schedd that gets this
 * user's jobs, which the caller frees, or NULL with ERROR set.  The schedd
 * looks a single job up without searching its queue. */
static char *schedd_read_dedicated_name(struct error *error)
{
    struct buf text = {0};
    char *name = NULL;
    int rc = command_run((const char *[]){"condor_q", "-totals", "1.0", NULL},
                         POOL_QUERY_SECONDS, &text, NULL, error);
    const char *start = strstr(buf_text(&text), SCHEDD_HEADING);

    if (rc == 0 && start) {
        start += strlen(SCHEDD_HEADING);
        name = xasprintf("DedicatedScheduler@%.*s", (int)strcspn(start, " \n"),
                         start);
    } else if (rc == 0) {
        error_set(error, "condor_q did not print the schedd's name");
        error_set_hint(error, "add --gang, or --submit-line 'universe = "
                              "parallel'");
    }
    buf_release(&text);
    return name;
}

int pool_has_dedicated_scheduler(struct error *error)
{
    struct buf text = {0};
    struct strv names = {0};
    int found = command_run(
        (const char *[]){"condor_status", "-constraint",
                         "isString(DedicatedScheduler) && DynamicSlot =!= true",
                         "-af", "DedicatedScheduler", NULL},
        POOL_QUERY_SECONDS, &text, NULL, error);

    strv_split(&names, buf_text(&text), "\n");
    if (found == 0 && names.count > 0) {
        char *own = schedd_read_dedicated_name(error);

        found = own ? 0 : -1;
        for (size_t i = 0; own && i < names.count; i++)
            found |= strcasecmp(names.items[i], own) == 0;
        free(own);
    }
    strv_release(&names);
    buf_release(&text);
    return found;
}

/* Return slot 0's file in the attribute NAME.  The caller frees the result. */
static char *ad_read_path(const struct classad *ad, const char *name)
{
    char *path = classad_string(ad, name);
    char *node = NULL;

    while (path && (node = strstr(path, NODE_PLACEHOLDER))) {
        const char *rest = node + strlen(NODE_PLACEHOLDER);

        *node = '0';
        memmove(node + 1, rest, strlen(rest) + 1);
    }
    return path ? path : xstrdup("/dev/null");
}

/* TEXT has each proc's ad, after a line such as "** Proc 12.0:". */
static int job_parse(struct queued_job *job, const char *text,
                     struct error *error)
{
    const char *heading = strstr(text, PROC_HEADING);
    const char *start = heading ? strchrnul(heading, '\n') : "";
    const char *end = strstr(start, "\n" PROC_HEADING);
    size_t length = end ? (size_t)(end - start) : strlen(start);
    struct classad *ad = classad_parse(start, length, error);
    int status = 0;

    if (!ad || classad_int(ad, "ClusterId", 1, INT_MAX, &job->cluster) < 0) {
        classad_destroy(ad);
        error_set(error, "condor_submit succeeded, but named no job");
        return error_set_hint(error, "look for the job with condor_q");
    }
    job->ad = xstrndup(start, length);
    job->output = ad_read_path(ad, "Out");
    job->error = ad_read_path(ad, "Err");
    job->log = ad_read_path(ad, "UserLog");
    job->starts_held =
        classad_int(ad, "JobStatus", STATUS_HELD, STATUS_HELD, &status) == 0;
    classad_destroy(ad);
    return 0;
}

/* Return TEXT's words on one line.  The caller frees the result. */
static char *text_unwrap(const char *text)
{
    struct strv words = {0};
    struct buf line = {0};

    strv_split(&words, text, " \t\n");
    for (size_t i = 0; i < words.count; i++)
        buf_printf(&line, "%s%s", i ? " " : "", words.items[i]);
    strv_release(&words);
    return buf_take(&line);
}

int pool_submit(const struct buf *file, struct queued_job *job,
                struct error *error)
{
    struct buf text = {0};
    struct buf errors = {0};
    int fd = memfd_create("submit", 0); /* condor_submit inherits it */

    if (fd < 0 || file_write_all(fd, file->data, file->length) < 0) {
        file_close(&fd);
        return error_set_errno(error, "cannot store the submit file");
    }
    char *path = xasprintf("/proc/self/fd/%d", fd);
    job->submit_time = time(NULL);
    int rc =
        command_run((const char *[]){"condor_submit", "-verbose", path, NULL},
                    SUBMIT_SECONDS, &text, &errors, error);
    char *remarks = text_unwrap(buf_text(&errors));

    if (rc < 0 && remarks[0])
        error_set(error, "condor_submit failed: %s", remarks);
    else if (remarks[0])
        log_msg("condor_submit says: %s", remarks);
    if (rc == 0)
        rc = job_parse(job, buf_text(&text), error);
    free(remarks);
    free(path);
    file_close(&fd);
    buf_release(&errors);
    buf_release(&text);
    return rc;
}

/* condor_rm also fails if it finds nothing to remove, so condor_q decides. */
int pool_remove(int cluster, int first_proc, struct error *error)
{
    char *procs = xasprintf("ClusterId == %d && ProcId >= %d && JobStatus != 3 "
                            "&& JobStatus != 4",
                            cluster, first_proc);
    struct buf text = {0};
    struct error ignored;
    int rc =
        command_run((const char *[]){"condor_rm", "-constraint", procs, NULL},
                    POOL_QUERY_SECONDS, &text, NULL, error);

    buf_release(&text);
    if (rc < 0 &&
        command_run((const char *[]){"condor_q", "-constraint", procs, "-af",
                                     "ProcId", NULL},
                    POOL_QUERY_SECONDS, &text, NULL, &ignored) == 0 &&
        text.length == 0)
        rc = 0;
    buf_release(&text);
    free(procs);
    return rc;
}

int pool_read_job(const char *command, int cluster, struct classad **ad,
                  struct error *error)
{
    char *id = xasprintf("%d.0", cluster);
    struct buf text = {0};
    int rc =
        command_run((const char *[]){command, "-limit", "1", "-long",
                                     "-attributes", END_ATTRIBUTES, id, NULL},
                    POOL_QUERY_SECONDS, &text, NULL, error);

    *ad = rc == 0 && strstr(buf_text(&text), "JobStatus")
              ? classad_parse(text.data, text.length, error)
              : NULL;
    buf_release(&text);
    free(id);
    return rc;
}
