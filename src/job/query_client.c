#include "job/query_client.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "batch/job_finder.h"
#include "job/leader/job_status.h"

/* Once a job has been found, a batch system that is down must not cause much
 * delay. */
enum { FINDER_COUNT = 3, FIND_SECONDS = 20, SECOND_FIND_SECONDS = 1 };

static const struct job_finder *const finders[FINDER_COUNT] = {
    &local_finder, &condor_finder, &slurm_finder};

struct search {
    char *id;
    int only; /* the finder that the user has named, or -1 */
    struct found_job jobs[FINDER_COUNT];
    int best;
};

/* TEXT is [FINDER:]ID, perhaps with the blanks of a command's output around it.
 * condor_submit prints a cluster with a full stop after it. */
static void search_parse(struct search *search, const char *text)
{
    text += strspn(text, " \t");
    search->only = -1;
    for (int i = 0; i < FINDER_COUNT && search->only < 0; i++) {
        size_t length = strlen(finders[i]->name);

        if (strncasecmp(text, finders[i]->name, length) == 0 &&
            text[length] == ':') {
            search->only = i;
            text += length + 1;
        }
    }
    size_t length = strlen(text);
    while (length > 0 && strchr(" \t\r\n.", text[length - 1]))
        length--;
    search->id = xstrndup(text, length);
    search->best = search->only < 0 ? 0 : search->only;
}

static enum job_match search_note(struct search *search, int index)
{
    if (search->jobs[index].match > search->jobs[search->best].match)
        search->best = index;
    return search->jobs[search->best].match;
}

static void search_run(struct search *search)
{
    enum job_match match = MATCH_NONE;

    for (int i = 0; i < FINDER_COUNT; i++) {
        if (search->only >= 0 && search->only != i)
            continue;
        finders[i]->find(search->id,
                         match == MATCH_LIVE ? SECOND_FIND_SECONDS
                                             : FIND_SECONDS,
                         &search->jobs[i]);
        match = search_note(search, i);
    }
    for (int i = 0; i < FINDER_COUNT && match != MATCH_LIVE; i++) {
        if (search->jobs[i].match == MATCH_UNKNOWN && finders[i]->find_ended) {
            finders[i]->find_ended(search->id, &search->jobs[i]);
            search_note(search, i);
        }
    }
}

/* If the id fits several finders equally, make the best job's error say so. */
static void search_resolve(struct search *search)
{
    struct found_job *best = &search->jobs[search->best];
    struct buf text = {0};
    int count = 0;

    for (int i = 0; i < FINDER_COUNT && search->only < 0; i++) {
        if (search->jobs[i].match != best->match)
            continue;
        if (best->match == MATCH_LIVE)
            buf_printf(&text, "%s%s:%s", count ? " or " : "", finders[i]->name,
                       search->id);
        else
            buf_printf(&text, "%s%s", count ? "; " : "",
                       search->jobs[i].error.text);
        count++;
    }
    if (count > 1 && best->match == MATCH_LIVE) {
        best->phase = NULL;
        error_set(&best->error, "several of your jobs have the id %s",
                  search->id);
        error_set_hint(&best->error, "give %s", text.data);
    } else if (count > 1 && best->match == MATCH_NONE) {
        error_set(&best->error, "'%.80s' does not name a job", search->id);
        error_set_hint(
            &best->error,
            "give the id that condor_q or squeue shows, "
            "such as 1234.0, or the PID of a launcher on this machine");
    } else if (count > 1) {
        error_set(&best->error, "%s", text.data);
    }
    buf_release(&text);
}

/* Print why there is no answer.  A program that reads JSON still gets one
 * object. */
static void print_refusal(const char *phase, const char *message, bool json)
{
    char *object =
        json ? job_status_refusal_as_json(phase ? phase : "unknown", message)
             : NULL;

    log_msg("%s", message);
    if (object)
        file_write_all(STDOUT_FILENO, object, strlen(object));
    free(object);
}

static int print_outcome(const struct found_job *job,
                         const struct query_answer *answer, bool json)
{
    struct error error;

    if (job->error.status) {
        char *message = error_describe(&job->error);

        print_refusal(job->phase, message, json);
        free(message);
        return job->error.status;
    }
    if (answer->status) {
        print_refusal(NULL, buf_text(&answer->text), json);
    } else if (file_write_all(STDOUT_FILENO, answer->text.data,
                              answer->text.length) < 0) {
        error_set_errno(&error, "cannot write to stdout");
        log_error(&error);
        return error.status;
    }
    return answer->status;
}

int query_client_run(const char *job, enum query_kind kind, bool json)
{
    struct query_request request = {.kind = kind, .json = json};
    struct query_answer answer = {0};
    struct search search = {0};

    signals_restore();
    /* The batch system's commands are waited for. */
    signal(SIGCHLD, SIG_DFL);
    if (slurm_finder_relay())
        return EXIT_SUCCESS;
    text_randomize(request.id, sizeof(request.id));
    search_parse(&search, job);
    search_run(&search);
    search_resolve(&search);
    struct found_job *found = &search.jobs[search.best];
    if (!found->error.status)
        finders[search.best]->ask(search.id, found, &request, &answer);
    int status = print_outcome(found, &answer, json);
    buf_release(&answer.text);
    for (int i = 0; i < FINDER_COUNT; i++)
        free(search.jobs[i].address);
    free(search.id);
    return status;
}
