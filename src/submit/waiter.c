/* The waiter polls the job's files, since they may be on NFS.  It asks the
 * schedd only whether a job with a silent log still exists. */
#include "submit/waiter.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/timer.h"
#include "batch/rendezvous.h"
#include "submit/follower.h"
#include "submit/idle_reason.h"
#include "submit/progress.h"

enum {
    POLL_MS = 100,
    FIRST_REASON_SECONDS = 4, /* the interval then doubles */
    REASON_SECONDS_MAX = 300,
    CHECK_SECONDS = 300,
    LOST_LOG_CHECK_SECONDS = 10,
    REMOVE_SECONDS = 120,
    REMOVE_RETRY_MS = 2000,
    LEAVE_SECONDS = 10,   /* for removed jobs to leave the queue */
    STRAGGLE_SECONDS = 2, /* for a gang's other procs to follow proc 0 */
    STILL_WAITING = -1,
};

struct waiter {
    const struct queued_job *job;
    const struct job_shape *shape;
    struct progress *progress;
    struct follower log;
    struct follower streams[2];
    int stream_count;
    int signals;
    int signo; /* that ends the wait, or 0; SIGPIPE for a closed stream */
    struct error write_error;

    /* What the user has been told. */
    int starts;
    bool is_running;
    int joined;
    char *reason;

    double reason_time;
    double reason_seconds;
    double check_time; /* of the last word from the log or the schedd */
};

/* Wait until FD, which may be -1, takes more bytes, and return whether it does.
 * Give up after TIMEOUT_MS or at a signal. */
static bool waiter_poll(struct waiter *waiter, int fd, int timeout_ms)
{
    struct pollfd fds[] = {{.fd = waiter->signals, .events = POLLIN},
                           {.fd = fd, .events = POLLOUT}};
    struct signalfd_siginfo info;

    poll(fds, COUNT_OF(fds), timeout_ms);
    while (fds[0].revents && read(waiter->signals, &info, sizeof(info)) > 0) {
        if (signals_is_terminating((int)info.ssi_signo))
            waiter->signo = (int)info.ssi_signo;
    }
    return fds[1].revents != 0;
}

/* Small writes do not block, so a stalled reader cannot hold up Ctrl-C. */
static void waiter_write(struct waiter *waiter, int fd, const struct buf *bytes)
{
    for (size_t done = 0; done < bytes->length && !waiter->signo;) {
        size_t left = bytes->length - done;
        ssize_t count = waiter_poll(waiter, fd, -1)
                            ? write(fd, bytes->data + done,
                                    left < PIPE_BUF ? left : PIPE_BUF)
                            : 0;

        if (count >= 0) {
            done += (size_t)count;
        } else if (errno == EPIPE) {
            waiter->signo = SIGPIPE;
        } else if (errno != EAGAIN) {
            error_set_errno(&waiter->write_error, "cannot write the output");
            return;
        }
    }
}

/* A file that the user has named may still hold an earlier job's output. */
static bool waiter_trusts(const struct waiter *waiter, const char *path)
{
    struct stat info;

    return waiter->progress->procs[0].starts > 0 ||
           (stat(path, &info) == 0 && info.st_mtime > waiter->job->submit_time);
}

/* Return whether there was any output. */
static bool waiter_copy_output(struct waiter *waiter)
{
    bool has_copied = false;

    for (int i = 0; i < waiter->stream_count && !waiter->signo; i++) {
        struct buf bytes = {0};

        if (waiter_trusts(waiter, waiter->streams[i].path))
            has_copied |= follower_read(&waiter->streams[i], &bytes);
        waiter_write(waiter, STDOUT_FILENO + i, &bytes);
        buf_release(&bytes);
    }
    return has_copied;
}

static void waiter_read_log(struct waiter *waiter)
{
    struct buf bytes = {0};

    while (follower_read(&waiter->log, &bytes)) {
        progress_add_log(waiter->progress, &bytes);
        buf_release(&bytes);
        waiter->check_time = timer_now();
    }
}

/* Notice the end of a job whose log was removed or is not written.  A schedd
 * that does not answer is no reason to give up. */
static void waiter_check_queue(struct waiter *waiter)
{
    int seconds = file_is_regular(waiter->log.path) ? CHECK_SECONDS
                                                    : LOST_LOG_CHECK_SECONDS;
    struct classad *ad = NULL;
    struct error ignored;

    if (timer_now() < waiter->check_time + seconds)
        return;
    if (pool_read_job("condor_q", waiter->job->cluster, &ad, &ignored) == 0) {
        struct proc *first = &waiter->progress->procs[0];
        bool has_left = !ad;

        if (has_left)
            pool_read_job("condor_history", waiter->job->cluster, &ad,
                          &ignored);
        waiter_read_log(waiter);
        if (ad && first->state < PROC_EXITED)
            progress_add_ad(waiter->progress, ad);
        if (has_left && first->state < PROC_EXITED) {
            free(first->reason);
            first->reason =
                xstrdup("neither its log nor the history has its end");
            first->state = PROC_REMOVED;
        }
    }
    classad_destroy(ad);
    waiter->check_time = timer_now();
}

/* Say that the job is in STATE because of REASON, unless that is no news. */
static void waiter_explain(struct waiter *waiter, const char *state,
                           const char *reason)
{
    if (waiter->reason && strcmp(waiter->reason, reason) == 0)
        return;
    log_msg("job %d %s: %s", waiter->job->cluster, state, reason);
    free(waiter->reason);
    waiter->reason = xstrdup(reason);
}

static void waiter_restart_reasons(struct waiter *waiter)
{
    free(waiter->reason);
    waiter->reason = NULL;
    waiter->reason_seconds = FIRST_REASON_SECONDS;
    waiter->reason_time = timer_now() + FIRST_REASON_SECONDS;
}

static void waiter_report_idle(struct waiter *waiter)
{
    const struct proc *idle = progress_find(waiter->progress, PROC_IDLE);
    int running = progress_count(waiter->progress, PROC_RUNNING);

    if (!idle || timer_now() < waiter->reason_time ||
        !file_is_regular(waiter->log.path))
        return;
    char *reason = idle->reason
                       ? xasprintf("its last start failed (%s)", idle->reason)
                       : idle_reason_find(waiter->job, waiter->shape, running);
    char *state = running ? xasprintf("has %d of its %d slots", running,
                                      waiter->shape->slots)
                          : xstrdup("is idle");
    waiter_read_log(waiter);
    if (idle->state == PROC_IDLE)
        waiter_explain(waiter, state, reason);
    if (waiter->reason_seconds * 2 <= REASON_SECONDS_MAX)
        waiter->reason_seconds *= 2;
    waiter->reason_time = timer_now() + waiter->reason_seconds;
    free(state);
    free(reason);
}

static void waiter_report_run(struct waiter *waiter)
{
    const struct progress *progress = waiter->progress;
    const struct proc *first = &progress->procs[0];
    int cluster = waiter->job->cluster;

    if (waiter->is_running && first->state == PROC_IDLE) {
        log_msg("job %d was interrupted, and waits to run again%s%s", cluster,
                first->reason ? ": " : "", first->reason ? first->reason : "");
        waiter_restart_reasons(waiter);
    }
    if (first->starts > waiter->starts && first->starts > 1)
        log_msg("job %d runs again, and may repeat its output", cluster);
    if (progress->joined != waiter->joined && progress->joined > 0 &&
        progress_find(progress, PROC_IDLE))
        log_msg("job %d: %d of %d joined", cluster, progress->joined,
                waiter->shape->slots);
    waiter->starts = first->starts;
    waiter->is_running = first->state == PROC_RUNNING;
    waiter->joined = progress->joined;
}

/* Return the exit status if the hold ends the wait, or else STILL_WAITING. */
static int waiter_judge_hold(struct waiter *waiter, const struct proc *held)
{
    const char *reason = held->reason ? held->reason : "no reason is given";

    if (waiter->shape->outlasts_holds || held->hold_code == HOLD_BY_USER ||
        held->hold_code == HOLD_AT_SUBMISSION) {
        waiter_explain(waiter,
                       held->errors > 1
                           ? "keeps failing"
                           : "is held, and waits for condor_release",
                       reason);
        return STILL_WAITING;
    }
    log_msg("job %d %s, so it is being removed: %s", waiter->job->cluster,
            held->errors > 1 ? "keeps failing" : "is held", reason);
    return STATUS_LAUNCH_FAILED;
}

/* Return the exit status if the job is over, or else STILL_WAITING.  A gang
 * that loses a proc while proc 0 runs is left to proc 0, which can say more. */
static int waiter_judge(struct waiter *waiter)
{
    const struct progress *progress = waiter->progress;
    const struct proc *first = &progress->procs[0];
    const struct proc *exited = progress_find(progress, PROC_EXITED);
    const struct proc *removed = progress_find(progress, PROC_REMOVED);
    const struct proc *held = progress_find(progress, PROC_HELD);

    if (first->signo) {
        char *name = text_signal_name(first->signo);

        log_msg("the launcher of slot 0 was killed by %s", name);
        free(name);
    }
    if (exited == first)
        return first->status;
    if (exited && exited->status && first->state != PROC_RUNNING &&
        !(removed == first && first->starts > 0)) {
        log_msg("slot %d of job %d has ended with status %d, without slot 0",
                (int)(exited - first), waiter->job->cluster, exited->status);
        return exited->status;
    }
    if (removed && first->state != PROC_RUNNING) {
        log_msg("job %d was removed%s%s", waiter->job->cluster,
                removed->reason ? ": " : "",
                removed->reason ? removed->reason : "");
        return STATUS_LAUNCH_FAILED;
    }
    return held ? waiter_judge_hold(waiter, held) : STILL_WAITING;
}

/* Return the job's status, or STILL_WAITING after a signal.  The log is read
 * before the output, so that all output of a job that has ended is copied. */
static int waiter_follow(struct waiter *waiter)
{
    int status = STILL_WAITING;

    while (status == STILL_WAITING && !waiter->signo) {
        waiter_read_log(waiter);
        waiter_check_queue(waiter);
        waiter_report_run(waiter);
        while (waiter_copy_output(waiter))
            waiter_poll(waiter, -1, 0);
        if (!waiter->signo)
            status = waiter_judge(waiter);
        if (status == STILL_WAITING && !waiter->signo) {
            waiter_poll(waiter, -1, POLL_MS);
            waiter_report_idle(waiter);
        }
    }
    return status;
}

/* Return whether the log shows all procs gone within SECONDS. */
static bool waiter_await_departure(struct waiter *waiter, double seconds)
{
    const struct progress *progress = waiter->progress;
    double deadline = timer_now() + seconds;

    while (progress_count(progress, PROC_EXITED) +
               progress_count(progress, PROC_REMOVED) <
           progress->proc_count) {
        if (waiter->signo || timer_now() >= deadline)
            return false;
        waiter_poll(waiter, -1, POLL_MS);
        waiter_read_log(waiter);
    }
    return true;
}

/* Remove what is left of the job.  Another signal gives up on the schedd. */
static void waiter_clear_queue(struct waiter *waiter)
{
    bool has_exited = waiter->progress->procs[0].state == PROC_EXITED;
    double deadline = timer_now() + REMOVE_SECONDS;
    int cluster = waiter->job->cluster;
    struct error error = {0};

    waiter->signo = 0;
    if (waiter_await_departure(waiter, has_exited ? STRAGGLE_SECONDS : 0))
        return;
    for (int tries = 0; pool_remove(cluster, has_exited, &error) < 0; tries++) {
        if (tries == 0)
            log_msg("%s; trying again for %d s", error.text, REMOVE_SECONDS);
        waiter_poll(waiter, -1, REMOVE_RETRY_MS);
        if (waiter->signo || timer_now() > deadline) {
            log_msg("job %d is still in the queue; run 'condor_rm %d'", cluster,
                    cluster);
            return;
        }
    }
    waiter_await_departure(waiter, LEAVE_SECONDS);
}

/* The launchers of a gang that is removed can no longer reach this directory,
 * and leave the files in which they met. */
static void waiter_remove_gang_files(const struct waiter *waiter)
{
    char *pattern =
        xasprintf(RENDEZVOUS_FILE_PREFIX "{,query.}%d@*", waiter->job->cluster);
    glob_t found = {0};

    if (waiter->progress->is_gang &&
        waiter->progress->procs[0].state >= PROC_EXITED)
        glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    free(pattern);
}

static int waiter_finish(struct waiter *waiter, int status)
{
    const struct queued_job *job = waiter->job;
    int signo = waiter->signo;

    if (signo == SIGHUP) {
        log_msg("job %d goes on; its output goes to %s and %s", job->cluster,
                job->output, job->error);
        return STATUS_SIGNALLED + signo;
    }
    if (signo && signo != SIGPIPE)
        log_msg("removing job %d", job->cluster);
    waiter_clear_queue(waiter);
    waiter_remove_gang_files(waiter);
    if (waiter->write_error.status) {
        error_set_hint(&waiter->write_error, "it is in %s and %s", job->output,
                       job->error);
        log_error(&waiter->write_error);
        status = status ? status : waiter->write_error.status;
    }
    return signo ? STATUS_SIGNALLED + signo : status;
}

int waiter_run(const struct queued_job *job, const struct job_shape *shape)
{
    sigset_t handled;

    signals_handled(&handled);
    struct waiter waiter = {
        .job = job,
        .shape = shape,
        .progress = progress_create(job->cluster, shape->slots,
                                    shape->scheduling == SCHEDULING_GANG),
        .log.path = job->log,
        .streams = {{.path = job->output}, {.path = job->error}},
        .stream_count = strcmp(job->output, job->error) == 0 ? 1 : 2,
        .signals = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK),
        .check_time = timer_now(),
    };

    waiter_restart_reasons(&waiter);
    waiter_read_log(&waiter);
    if (job->starts_held && waiter.progress->procs[0].state == PROC_IDLE)
        waiter.progress->procs[0] =
            (struct proc){.state = PROC_HELD,
                          .hold_code = HOLD_AT_SUBMISSION,
                          .reason = xstrdup("it was submitted on hold")};
    int status = waiter_finish(&waiter, waiter_follow(&waiter));
    file_close(&waiter.signals);
    follower_release(&waiter.log);
    for (size_t i = 0; i < COUNT_OF(waiter.streams); i++)
        follower_release(&waiter.streams[i]);
    progress_destroy(waiter.progress);
    free(waiter.reason);
    return status;
}
