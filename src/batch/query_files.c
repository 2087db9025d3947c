/* Slot 0's end of query_files.h.  A worker thread makes the chirp requests, one
 * round at a time, and the loop decides what the next round does.
 *
 * Only requests for whole files are used.  HTCondor's starter ends the job if
 * it gets chirp's "open" while it has no connection to the shadow. */
#include "batch/query_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/text.h"
#include "base/timer.h"
#include "base/worker.h"
#include "batch/condor_chirp.h"

/* After an answer, a few rounds are quick, since more clients may be waiting.
 */
enum { QUICK_ROUNDS = 5, ANSWER_TRIES = 5, EXIT_SECONDS = 2 };
static const double pause_seconds = 1;
static const double quick_pause_seconds = 0.1;

struct query_files {
    struct event_base *loop;
    struct query_files_config config; /* without its strings */
    struct timer *pause;              /* NULL once the channel is closing */
    struct worker *worker;            /* NULL until the first round */
    struct query
        *query; /* while it is being answered; there is no round then */
    int quick_rounds;

    /* The worker owns the rest during a round. */
    char *stem;
    char *request_path;
    char *chirp_config;
    int lock_fd; /* -1 until this launcher is the slot's listener */
    struct chirp *chirp;
    bool is_disabled;
    bool may_remove;
    bool may_have_answers;
    struct query_request request; /* the latest */
    bool is_request_new;
    struct buf answer; /* until it has been written */
    int answer_tries;
};

/* A script may run several launchers at once.  They share the slot's chirp
 * configuration, so a lock on that file picks one. */
static bool files_become_listener(struct query_files *files)
{
    if (files->lock_fd >= 0)
        return true;
    files->lock_fd = open(files->chirp_config, O_RDONLY | O_CLOEXEC);
    if (files->lock_fd >= 0 && flock(files->lock_fd, LOCK_EX | LOCK_NB) < 0 &&
        errno == EWOULDBLOCK)
        file_close(&files->lock_fd);
    return files->lock_fd >= 0;
}

/* This also removes the answers of the job's earlier runs. */
static void files_remove_answers(struct query_files *files)
{
    const char *name = strrchr(files->stem, '/') + 1;
    char *directory = xstrndup(files->stem, (size_t)(name - files->stem));
    char *prefix = xasprintf("%s" QUERY_ANSWER_INFIX, name);
    struct buf listing = {0};
    struct strv names = {0};

    chirp_list(files->chirp, directory, &listing);
    strv_split(&names, buf_text(&listing), "\n");
    for (size_t i = 0; i < names.count; i++) {
        if (!text_starts_with(names.items[i], prefix))
            continue;
        char *path = xasprintf("%s%s", directory, names.items[i]);
        chirp_unlink(files->chirp, path);
        free(path);
    }
    files->may_have_answers = false;
    strv_release(&names);
    buf_release(&listing);
    free(prefix);
    free(directory);
}

static int files_write_answer(struct query_files *files)
{
    char *path =
        xasprintf("%s" QUERY_ANSWER_INFIX "%s", files->stem, files->request.id);
    int rc = chirp_put_file(files->chirp, path, &files->answer);

    files->may_have_answers = true;
    if (rc == 0 || ++files->answer_tries == ANSWER_TRIES)
        buf_release(&files->answer);
    free(path);
    return rc;
}

/* In a directory that others can write to, the file might be theirs.  The
 * shadow can read such a file only if its mode admits others. */
static bool files_request_is_private(const struct query_files *files)
{
    struct stat info;

    return chirp_stat(files->chirp, files->request_path, &info) == 0 &&
           (info.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

static int files_read_request(struct query_files *files)
{
    struct query_request request;
    struct buf text = {0};
    int rc = chirp_get_file(files->chirp, files->request_path, &text);
    bool has_request =
        rc == 0 && query_request_unpack(buf_text(&text), &request);
    bool is_served = has_request && strcmp(request.id, files->request.id) == 0;

    if (rc == CHIRP_MISSING) {
        memset(buf_extend(&text, QUERY_REQUEST_MAX), '\n', QUERY_REQUEST_MAX);
        rc = chirp_put_file(files->chirp, files->request_path, &text);
    }
    if (rc == 0 && !is_served && files->may_remove && files->may_have_answers)
        files_remove_answers(files);
    files->is_request_new =
        has_request && !is_served && files_request_is_private(files);
    if (files->is_request_new)
        files->request = request;
    buf_release(&text);
    return rc;
}

/* The connection stays open, because the starter logs each new one. */
static void round_cb(void *arg)
{
    struct query_files *files = arg;

    if (!files_become_listener(files))
        return;
    int rc =
        files->chirp ? 0 : chirp_connect(files->chirp_config, &files->chirp);
    if (rc == 0)
        rc = files->answer.length > 0 ? files_write_answer(files)
                                      : files_read_request(files);
    files->is_disabled = rc == CHIRP_DISABLED || rc == CHIRP_NO_CONFIG;
    if (rc == CHIRP_BROKEN) {
        chirp_destroy(files->chirp);
        files->chirp = NULL;
    }
}

static void deliver_cb(struct query_answer *answer, void *arg)
{
    struct query_files *files = arg;

    files->query = NULL;
    files->quick_rounds = QUICK_ROUNDS;
    files->answer_tries = 0;
    query_answer_pack(answer, files->request.id, &files->answer);
    timer_start(files->pause, 0);
}

static void round_ended_cb(void *arg)
{
    struct query_files *files = arg;

    if (!files->pause || files->is_disabled)
        return;
    if (files->is_request_new) {
        files->is_request_new = false;
        files->query = xcalloc(1, sizeof(struct query));
        *files->query = (struct query){files->request, deliver_cb, files};
        files->config.asked(files->query, files->config.arg);
    } else if (files->quick_rounds > 0 && files->answer.length == 0) {
        files->quick_rounds--;
        timer_start(files->pause, quick_pause_seconds);
    } else {
        timer_start(files->pause, pause_seconds);
    }
}

static void pause_cb(void *arg)
{
    struct query_files *files = arg;
    struct error ignored;

    if (!files->worker)
        files->worker = worker_create(files->loop, &ignored);
    if (!files->worker) {
        timer_start(files->pause, pause_seconds);
        return;
    }
    files->may_remove = files->config.has_started(files->config.arg);
    worker_submit(files->worker, round_cb, round_ended_cb, files);
}

struct query_files *query_files_create(struct event_base *loop,
                                       const struct query_files_config *config)
{
    struct query_files *files = xcalloc(1, sizeof(*files));

    *files = (struct query_files){
        .loop = loop,
        .config = {.asked = config->asked,
                   .has_started = config->has_started,
                   .arg = config->arg},
        .pause = timer_create_oneshot(loop, pause_cb, files),
        .stem = xstrdup(config->stem),
        .request_path = xasprintf("%s" QUERY_REQUEST_SUFFIX, config->stem),
        .chirp_config = xstrdup(config->chirp_config),
        .lock_fd = -1,
        .may_have_answers = true,
    };
    timer_start(files->pause, pause_seconds);
    return files;
}

static void remove_cb(void *arg)
{
    struct query_files *files = arg;

    if (!files->chirp || files->is_disabled)
        return;
    chirp_unlink(files->chirp, files->request_path);
    if (files->may_have_answers)
        files_remove_answers(files);
}

void query_files_destroy(struct query_files *files)
{
    if (!files)
        return;
    if (files->query)
        files->query->deliver = NULL;
    timer_destroy(files->pause);
    files->pause = NULL;
    if (files->worker && files->config.has_started(files->config.arg))
        worker_submit(files->worker, remove_cb, NULL, files);
    /* A stuck thread may still use FILES, so do not free it then. */
    if (!worker_destroy(files->worker, EXIT_SECONDS))
        return;
    chirp_destroy(files->chirp);
    file_close(&files->lock_fd);
    buf_release(&files->answer);
    free(files->chirp_config);
    free(files->request_path);
    free(files->stem);
    free(files);
}
