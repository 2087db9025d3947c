/* An event starts with a line such as "005 (012.003.000) DATE Job terminated.",
 * which holds the event's number and the job's cluster and proc.  It ends with
 * the line "...". */
#include "batch/condor_user_log.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/exit_status.h"

#define EVENT_END "\n...\n"
#define RETURN_VALUE "Normal termination (return value "

enum {
    EVENT_SUBMITTED = 0,
    EVENT_EXECUTING = 1,
    EVENT_TERMINATED = 5,
    EVENT_ABORTED = 9
};

/* Many jobs may share a log, so an update reads at most its last TAIL_SIZE
 * bytes. */
enum { TAIL_SIZE = 1 << 20, READ_SIZE = 64 << 10 };

struct user_log {
    char *path;
    int cluster;
    off_t offset;
    struct buf rest; /* the start of an event */
    bool has_proc_0_run;
    bool has_departure;
    struct departure departure;
};

struct user_log *user_log_create(const char *path, int cluster)
{
    struct user_log *log = xcalloc(1, sizeof(*log));

    log->path = xstrdup(path);
    log->cluster = cluster;
    return log;
}

void user_log_destroy(struct user_log *log)
{
    if (!log)
        return;
    buf_release(&log->rest);
    free(log->path);
    free(log);
}

/* Read the number at *TEXT, and skip it and SEPARATOR.  Return -1 if they are
 * not there. */
static int text_take_number(const char **text, const char *separator)
{
    size_t digits = strspn(*text, "0123456789");
    long number = strtol(*text, NULL, 10);

    if (digits == 0 || number > INT_MAX ||
        strncmp(*text + digits, separator, strlen(separator)) != 0)
        return -1;
    *text += digits + strlen(separator);
    return (int)number;
}

static int event_read_status(const char *event)
{
    const char *text = strstr(event, RETURN_VALUE);

    if (!text)
        return -1;
    text += strlen(RETURN_VALUE);
    int status = text_take_number(&text, ")");
    return status <= STATUS_MAX ? status : -1;
}

/* Whatever precedes the submission of proc 0 is about an earlier cluster of the
 * same number, as from another schedd. */
static void log_add_event(struct user_log *log, const char *event)
{
    int kind = text_take_number(&event, " (");
    int cluster = text_take_number(&event, ".");
    int proc = text_take_number(&event, ".");

    if (cluster != log->cluster || proc < 0)
        return;
    if (kind == EVENT_SUBMITTED && proc == 0)
        log->has_departure = log->has_proc_0_run = false;
    log->has_proc_0_run |=
        proc == 0 && (kind == EVENT_EXECUTING || kind == EVENT_TERMINATED);
    if ((kind == EVENT_TERMINATED || kind == EVENT_ABORTED) &&
        (proc == 0 || !log->has_departure)) {
        log->has_departure = true;
        log->departure = (struct departure){proc, kind == EVENT_ABORTED,
                                            event_read_status(event)};
    }
}

void user_log_add(struct user_log *log, const char *bytes, size_t length)
{
    struct buf *rest = &log->rest;
    size_t start = 0;
    char *end = NULL;

    buf_append(rest, bytes, length);
    while (start < rest->length &&
           (end = memmem(rest->data + start, rest->length - start, EVENT_END,
                         strlen(EVENT_END)))) {
        *end = '\0';
        log_add_event(log, rest->data + start);
        start = (size_t)(end - rest->data) + strlen(EVENT_END);
    }
    /* A log in another format has no such events. */
    buf_consume(rest, rest->length - start > TAIL_SIZE ? rest->length : start);
}

static int log_read_to(struct user_log *log, struct chirp *chirp, off_t size)
{
    int fd = chirp_open(chirp, log->path);

    if (fd < 0)
        return fd;
    char *bytes = xcalloc(READ_SIZE, 1);
    int rc = 1;
    while (rc > 0 && log->offset < size) {
        rc = chirp_read_at(chirp, fd, bytes, READ_SIZE, (int)log->offset);
        if (rc > 0) {
            user_log_add(log, bytes, (size_t)rc);
            log->offset += rc;
        }
    }
    free(bytes);
    return chirp_close(chirp, fd);
}

/* Chirp's offsets are of type int. */
int user_log_update(struct user_log *log, struct chirp *chirp)
{
    struct stat info;
    int rc = chirp_stat(chirp, log->path, &info);

    if (rc < 0 || info.st_size == log->offset || info.st_size > INT_MAX)
        return rc;
    if (info.st_size < log->offset || info.st_size - log->offset > TAIL_SIZE) {
        log->offset = info.st_size > TAIL_SIZE ? info.st_size - TAIL_SIZE : 0;
        buf_release(&log->rest);
    }
    return log_read_to(log, chirp, info.st_size);
}

bool user_log_has_proc_0_run(const struct user_log *log)
{
    return log->has_proc_0_run;
}

const struct departure *user_log_departure(const struct user_log *log)
{
    return log->has_departure ? &log->departure : NULL;
}
