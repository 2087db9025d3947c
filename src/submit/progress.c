/* An event starts with a line such as "005 (012.003.000) DATE Job terminated.",
 * which holds the event's number and the job's cluster and proc.  Indented
 * lines with details follow, and then the line "...". */
#include "submit/progress.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/exit_status.h"

#define EVENT_END "\n...\n"

enum {
    EVENT_SUBMITTED = 0,
    EVENT_EXECUTING = 1,
    EVENT_EVICTED = 4,
    EVENT_TERMINATED = 5,
    EVENT_SHADOW_EXCEPTION = 7,
    EVENT_ABORTED = 9,
    EVENT_HELD = 12,
    EVENT_RELEASED = 13,
    EVENT_REMOTE_ERROR = 21,
    EVENT_RECONNECT_FAILED = 24,
};

/* HTCondor's values of JobStatus. */
enum { JOB_REMOVED = 3, JOB_COMPLETED, JOB_HELD };

struct progress *progress_create(int cluster, int slots, bool is_gang)
{
    struct progress *progress = xcalloc(1, sizeof(*progress));
    int proc_count = is_gang ? slots : 1;

    progress->cluster = cluster;
    progress->is_gang = is_gang;
    progress->procs = xcalloc((size_t)proc_count, sizeof(struct proc));
    progress->proc_count = proc_count;
    return progress;
}

static void progress_reset(struct progress *progress)
{
    for (int i = 0; i < progress->proc_count; i++) {
        free(progress->procs[i].reason);
        progress->procs[i] = (struct proc){0};
    }
    progress->joined = 0;
}

void progress_destroy(struct progress *progress)
{
    if (!progress)
        return;
    progress_reset(progress);
    buf_release(&progress->rest);
    free(progress->procs);
    free(progress);
}

/* Return the number after the first KEY in TEXT, or -1. */
static int text_find_int(const char *text, const char *key)
{
    const char *start = text ? strstr(text, key) : NULL;
    char *end = NULL;

    if (!start)
        return -1;
    start += strlen(key);
    long number = strtol(start, &end, 10);
    return end > start && number >= 0 && number <= INT_MAX ? (int)number : -1;
}

/* The reason is the event's second line. */
static void proc_change(struct proc *proc, enum proc_state state,
                        const char *event)
{
    const char *line = event ? strchrnul(event, '\n') : "";

    line += strspn(line, "\n\t ");
    proc->state = state;
    free(proc->reason);
    proc->reason = *line ? xstrndup(line, strcspn(line, "\n")) : NULL;
}

static void proc_exit(struct proc *proc, int code, int signo)
{
    proc_change(proc, PROC_EXITED, NULL);
    proc->signo = signo > 0 ? signo : 0;
    proc->status = signo > 0   ? STATUS_SIGNALLED + signo
                   : code >= 0 ? code
                               : STATUS_LAUNCH_FAILED;
}

/* An error's text is kept, to explain the eviction that may follow.
 *
 * The parallel universe does not hold a job for an error in a slot, such as a
 * missing input, but starts it again without end.  A second error therefore
 * counts as the hold that its code asks for. */
static void proc_add_error(struct proc *proc, const char *event, bool is_gang)
{
    int code = text_find_int(event, "\n\tCode ");

    if (proc->state == PROC_HELD ||
        (code <= 0 && !strstr(event, " Error from ")))
        return;
    proc_change(proc, proc->state, event);
    if (code > 0 && !is_gang && ++proc->errors > 1) {
        proc->state = PROC_HELD;
        proc->hold_code = code;
    }
}

static void proc_add_event(struct proc *proc, int kind, const char *event)
{
    switch (kind) {
    case EVENT_EXECUTING:
        proc->starts += proc->state != PROC_RUNNING;
        proc_change(proc, PROC_RUNNING, NULL);
        break;
    case EVENT_EVICTED:
        if (proc->state != PROC_HELD)
            proc->state = PROC_IDLE;
        break;
    case EVENT_SHADOW_EXCEPTION:
    case EVENT_RECONNECT_FAILED:
        if (proc->state != PROC_HELD)
            proc_change(proc, PROC_IDLE, event);
        break;
    case EVENT_TERMINATED:
        proc_exit(proc, text_find_int(event, "(return value "),
                  text_find_int(event, "(signal "));
        break;
    case EVENT_ABORTED:
        proc_change(proc, PROC_REMOVED, event);
        break;
    case EVENT_HELD:
        proc_change(proc, PROC_HELD, event);
        proc->hold_code = text_find_int(event, "\n\tCode ");
        break;
    case EVENT_RELEASED:
        proc_change(proc, PROC_IDLE, NULL);
        break;
    default:
        break;
    }
}

/* Whatever precedes the submission of proc 0 is about an earlier cluster of the
 * same number, as from another schedd. */
static void progress_add_event(struct progress *progress, const char *event)
{
    int kind = text_find_int(event, "");
    int index = text_find_int(event, ".");
    const char *joined = strstr(event, " job attribute PclSlotsJoined ");

    if (text_find_int(event, " (") != progress->cluster || index < 0 ||
        index >= progress->proc_count)
        return;
    if (kind == EVENT_SUBMITTED && index == 0)
        progress_reset(progress);
    struct proc *proc = &progress->procs[index];
    if (proc->state < PROC_EXITED && kind == EVENT_REMOTE_ERROR)
        proc_add_error(proc, event, progress->is_gang);
    else if (proc->state < PROC_EXITED)
        proc_add_event(proc, kind, event);
    if (joined)
        progress->joined = text_find_int(joined, " to ");
    if (progress->procs[0].state != PROC_RUNNING)
        progress->joined = 0;
}

void progress_add_log(struct progress *progress, const struct buf *bytes)
{
    struct buf *rest = &progress->rest;
    size_t start = 0;
    char *end = NULL;

    buf_append(rest, bytes->data, bytes->length);
    while (start < rest->length &&
           (end = memmem(rest->data + start, rest->length - start, EVENT_END,
                         strlen(EVENT_END)))) {
        *end = '\0';
        progress_add_event(progress, rest->data + start);
        start = (size_t)(end - rest->data) + strlen(EVENT_END);
    }
    buf_consume(rest, start);
}

void progress_add_ad(struct progress *progress, const struct classad *ad)
{
    struct proc *proc = &progress->procs[0];
    int status = 0;
    int code = -1;
    int signo = 0;

    classad_int(ad, "JobStatus", 0, INT_MAX, &status);
    classad_int(ad, "ExitCode", 0, STATUS_MAX, &code);
    classad_int(ad, "ExitSignal", 1, STATUS_SIGNALLED - 1, &signo);
    if (status == JOB_COMPLETED) {
        proc_exit(proc, code, signo);
    } else if (status == JOB_REMOVED) {
        proc_change(proc, PROC_REMOVED, NULL);
    } else if (status == JOB_HELD) {
        proc_change(proc, PROC_HELD, NULL);
        proc->reason = classad_string(ad, "HoldReason");
        classad_int(ad, "HoldReasonCode", 0, INT_MAX, &proc->hold_code);
    }
}

int progress_count(const struct progress *progress, enum proc_state state)
{
    int count = 0;

    for (int i = 0; i < progress->proc_count; i++)
        count += progress->procs[i].state == state;
    return count;
}

const struct proc *progress_find(const struct progress *progress,
                                 enum proc_state state)
{
    for (int i = 0; i < progress->proc_count; i++) {
        if (progress->procs[i].state == state)
            return &progress->procs[i];
    }
    return NULL;
}
