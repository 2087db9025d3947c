/* The owner's end of query_files.h. */
#include "batch/query_files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timer.h"

/* A launcher that has just started needs a second to create the request file.
 */
enum { LISTEN_SECONDS = 2, CHECK_SECONDS = 4, PAUSE_MILLISECONDS = 10 };

struct client {
    char *request_path;
    char *answer_path;
    int fd;
    double deadline;
    double next_check;
    bool (*is_running)(void *arg);
    void *arg;
};

/* Return false if the file is not there, or is not yet whole. */
static bool client_try_open(struct client *client, struct error *error)
{
    struct stat info;

    client->fd = open(client->request_path,
                      O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (client->fd < 0 && errno == ENOENT)
        return false;
    if (client->fd < 0 || fstat(client->fd, &info) < 0)
        error_set_errno(error, "cannot open %s", client->request_path);
    else if (!S_ISREG(info.st_mode) || info.st_uid != geteuid() ||
             (info.st_mode & (S_IRWXG | S_IRWXO)))
        error_set(error, "%s is not a file that only you can use",
                  client->request_path);
    else if (info.st_size == 0)
        file_close(&client->fd);
    return error->status || client->fd >= 0;
}

static bool client_is_heard(const struct client *client)
{
    struct stat info;

    return fstat(client->fd, &info) == 0 && info.st_nlink > 0;
}

/* Pause, and return whether there is still reason to wait. */
static bool client_pause(struct client *client)
{
    poll(NULL, 0, PAUSE_MILLISECONDS);
    if (timer_now() > client->deadline || !client_is_heard(client))
        return false;
    if (timer_now() < client->next_check)
        return true;
    client->next_check = timer_now() + CHECK_SECONDS;
    return client->is_running(client->arg);
}

/* Clients take turns.  The lock ends with its holder, however that ends. */
static bool client_await_turn(struct client *client, struct error *error)
{
    while (flock(client->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (client_pause(client))
            continue;
        error_set(error, "other requests have kept the job busy for %d s",
                  QUERY_SECONDS);
        error_set_hint(error, "end any --status or --stacks that is suspended");
        return false;
    }
    client->deadline = timer_now() + QUERY_SECONDS;
    return true;
}

/* Fill the file with REQUEST, or with nothing if that is NULL. */
static int client_write(const struct client *client,
                        const struct query_request *request)
{
    struct buf text = {0};

    if (request)
        query_request_pack(request, &text);
    size_t padding = QUERY_REQUEST_MAX - text.length;
    memset(buf_extend(&text, padding), '\n', padding);
    ssize_t written = pwrite(client->fd, text.data, text.length, 0);
    buf_release(&text);
    return written == QUERY_REQUEST_MAX ? 0 : -1;
}

static bool client_await_answer(struct client *client, const char *id,
                                struct query_answer *answer,
                                struct error *error)
{
    bool is_whole = false;

    do {
        struct buf bytes = {0};

        is_whole =
            file_read(client->answer_path, QUERY_ANSWER_MAX, &bytes) == 0 &&
            query_answer_unpack(&bytes, id, answer);
        buf_release(&bytes);
    } while (!is_whole && client_pause(client));
    if (!is_whole) {
        error_set(error, "slot 0's launcher did not answer within %d s",
                  QUERY_SECONDS);
        error_set_hint(
            error, "it may be stopped or cut off from this machine, or a job "
                   "that runs again may still be transferring its input, "
                   "or the disk of the spool or submit directory may be full");
    }
    return is_whole;
}

static enum query_outcome client_ask(struct client *client,
                                     const struct query_request *request,
                                     struct query_answer *answer,
                                     struct error *error)
{
    double listen_deadline = timer_now() + LISTEN_SECONDS;
    bool is_answered = false;

    while (!client_try_open(client, error)) {
        if (timer_now() > listen_deadline)
            return QUERY_UNHEARD;
        poll(NULL, 0, PAUSE_MILLISECONDS);
    }
    if (error->status)
        return QUERY_REFUSED;
    if (client_await_turn(client, error)) {
        if (client_write(client, request) < 0) {
            error_set_errno(error, "cannot write to %s", client->request_path);
            return QUERY_REFUSED;
        }
        is_answered = client_await_answer(client, request->id, answer, error);
        client_write(client, NULL);
    }
    if (is_answered)
        return QUERY_ANSWERED;
    return client_is_heard(client) ? QUERY_UNANSWERED : QUERY_UNHEARD;
}

enum query_outcome query_files_ask(const char *stem,
                                   const struct query_request *request,
                                   bool (*is_running)(void *arg), void *arg,
                                   struct query_answer *answer,
                                   struct error *error)
{
    struct client client = {
        .request_path = xasprintf("%s" QUERY_REQUEST_SUFFIX, stem),
        .answer_path =
            xasprintf("%s" QUERY_ANSWER_INFIX "%s", stem, request->id),
        .fd = -1,
        .deadline = timer_now() + QUERY_SECONDS,
        .next_check = timer_now() + CHECK_SECONDS,
        .is_running = is_running,
        .arg = arg,
    };

    *error = (struct error){0};
    enum query_outcome outcome = client_ask(&client, request, answer, error);
    file_close(&client.fd);
    free(client.answer_path);
    free(client.request_path);
    return outcome;
}
