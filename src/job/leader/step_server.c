#include "job/leader/step_server.h"
#include "host/network.h"

#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/signals.h"
#include "env/gpu_selection.h"
#include "env/script_env.h"
#include "job/leader/leader_private.h"
#include "job/leader/script_step.h"
#include "job/leader/step_connection.h"

/* Each client that has been accepted costs three descriptors.  Further clients
 * wait, still in order, in the socket's backlog. */
enum { WAITING_MAX = 64 };

static const double accept_retry_seconds = 0.1;

struct step_caller {
    struct step_server *server;
    struct step_connection *connection;
    bool has_request;
    struct step_request request;
    int number; /* of its step, or 0 while it waits */
    struct script_step *step;
    TAILQ_ENTRY(step_caller) entry;
};

struct step_server {
    struct leader *leader;
    const char *bin;
    int fd;
    struct event *acceptable;
    struct timer *admit;               /* NULL once the server is closed */
    TAILQ_HEAD(, step_caller) callers; /* oldest first */
    int waiting_count;
};

static void server_schedule(const struct step_server *server)
{
    if (server->admit)
        timer_start(server->admit, 0);
}

static void caller_destroy(struct step_caller *caller)
{
    struct step_server *server = caller->server;

    TAILQ_REMOVE(&server->callers, caller, entry);
    server->waiting_count -= !caller->step;
    server_schedule(server);
    script_step_destroy(caller->step);
    step_connection_destroy(caller->connection);
    step_request_release(&caller->request);
    free(caller);
}

static int caller_refuse(const struct step_caller *caller,
                         const struct error *error)
{
    char *text = error_describe(error);

    step_connection_send_result(caller->connection, error->status, text);
    free(text);
    return -1;
}

static void step_ended_cb(int status, void *arg)
{
    struct step_caller *caller = arg;

    step_connection_send_result(caller->connection, status, "");
    caller_destroy(caller);
}

/* Start CALLER's step.  Return 0, or -1 with ERROR as from planner_plan(). */
static int caller_start(struct step_caller *caller, struct error *error)
{
    struct leader *leader = caller->server->leader;
    const struct step_request *request = &caller->request;
    const int *fds = step_connection_fds(caller->connection);
    int number = planner_plan(
        leader->planner,
        &(struct world_request){.options = &request->options, .step = request},
        error);

    if (number < 0)
        return -1;
    if (request->stdin_rank >=
        planner_find(leader->planner, number)->plan->rank_count) {
        planner_remove(leader->planner, number);
        return error_set(error,
                         "the step has no rank %d to read its standard input",
                         request->stdin_rank);
    }
    caller->server->waiting_count--;
    caller->number = number;
    caller->step = script_step_create(&(struct script_step_config){
        leader, number, request, {fds[0], fds[1]}, step_ended_cb, caller});
    return 0;
}

/* No step overtakes one that waits, so that a large step gets its turn. */
static void admit_cb(void *arg)
{
    struct step_server *server = arg;
    struct error error;

    for (struct step_caller *next = TAILQ_FIRST(&server->callers); next;) {
        struct step_caller *caller = next;

        next = TAILQ_NEXT(caller, entry);
        if (!caller->has_request || caller->step ||
            caller_start(caller, &error) == 0)
            continue;
        if (!error.status)
            break;
        caller_refuse(caller, &error);
        caller_destroy(caller);
    }
    if (server->waiting_count < WAITING_MAX)
        event_add(server->acceptable, NULL);
}

static bool request_selects_gpus(const struct step_request *request)
{
    bool selects = gpu_selection_is_in(&request->options.changes) ||
                   gpu_selection_is_in(&request->options.exports);

    for (int i = 0; i < request->apps.count; i++)
        selects |= gpu_selection_is_in(&request->apps.items[i].exports);
    return selects;
}

/* Fold what the caller's process adds to its options into the world's. */
static void server_complete_request(const struct step_server *server,
                                    struct step_request *request)
{
    const struct leader *leader = server->leader;
    struct world_options *options = &request->options;
    char *directory = path_resolve(request->directory, options->directory);

    step_request_inherit(request, leader->config);
    request->report |= leader->config->report;
    request->json |= leader->config->json;
    free(options->directory);
    options->directory = directory;
    script_env_list_changes(leader->slot, server->bin, &request->environment,
                            &options->changes);
    if (request_selects_gpus(request))
        options->placement.gpus = GPU_BIND_NONE;
}

static int caller_on_request(struct step_caller *caller, struct reader *body)
{
    const struct step_server *server = caller->server;
    struct step_request *request = &caller->request;
    struct error error;

    if (reader_int(body, 0, INT32_MAX) != MESH_VERSION) {
        error_set(&error, "this " PACKAGE_NAME
                          " is not of the release that runs the job");
        error_set_hint(&error, "call it without a directory, as the script's "
                               "PATH has the right one");
        return caller_refuse(caller, &error);
    }
    const struct process_limits limits = process_limits_unpack(body);
    step_request_unpack(request, body);
    if (!reader_finished(body) ||
        step_connection_fds(caller->connection)[1] < 0) {
        error_set(&error, "the step's request did not arrive whole");
        error_set_hint(&error, "raise 'ulimit -n', or run fewer steps at once");
        return caller_refuse(caller, &error);
    }
    request->options.limits = limits;
    server_complete_request(server, request);
    if (server->waiting_count > 1 &&
        planner_check_step(server->leader->planner, request, &error) < 0)
        return caller_refuse(caller, &error);
    caller->has_request = true;
    server_schedule(server);
    return 0;
}

static int caller_on_signal(const struct step_caller *caller, int signo)
{
    if (caller->step)
        script_step_signal(caller->step, signo, true);
    else if (signals_is_terminating(signo))
        return caller_refuse(
            caller, &(struct error){.status = STATUS_SIGNALLED + signo});
    return 0;
}

static int received_cb(enum step_frame kind, struct reader *body, void *arg)
{
    struct step_caller *caller = arg;

    if (kind == STEP_REQUEST && !caller->has_request)
        return caller_on_request(caller, body);
    if (kind == STEP_SIGNAL)
        return caller_on_signal(caller, reader_int(body, 1, NSIG - 1));
    if (kind != STEP_INPUT || !caller->step || body->left > STEP_INPUT_MAX)
        return -1;
    script_step_put_input(caller->step, body->next, body->left);
    return 0;
}

/* When the job stops, it kills the clients itself, and their steps' last output
 * is still wanted. */
static void connection_ended_cb(void *arg)
{
    struct step_caller *caller = arg;

    if (!caller->step)
        caller_destroy(caller);
    else if (caller->server->admit)
        script_step_abandon(caller->step);
}

static void acceptable_cb(evutil_socket_t listener, short what, void *arg)
{
    static const struct step_connection_ops ops = {received_cb,
                                                   connection_ended_cb};
    struct step_server *server = arg;
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0) {
        event_del(server->acceptable);
        timer_ensure(server->admit, accept_retry_seconds);
        return;
    }
    if (socket_own_peer(fd) < 0) {
        file_close(&fd);
        return;
    }
    struct step_caller *caller = xcalloc(1, sizeof(*caller));
    caller->server = server;
    caller->connection =
        step_connection_create(server->leader->loop, fd, &ops, caller);
    TAILQ_INSERT_TAIL(&server->callers, caller, entry);
    if (++server->waiting_count >= WAITING_MAX)
        event_del(server->acceptable);
}

static const struct step_caller *server_find(const struct step_server *server,
                                             int number)
{
    const struct step_caller *caller = TAILQ_FIRST(&server->callers);

    while (caller && !(caller->step && caller->number == number))
        caller = TAILQ_NEXT(caller, entry);
    return caller;
}

int step_server_receive(const struct step_server *server,
                        const struct message *message)
{
    bool is_output = message->kind == JOB_OUTPUT;
    struct stream_msg output;
    struct job_msg msg;

    if (!server ||
        (is_output ? protocol_unpack_stream(
                         message, server->leader->slot->count, &output)
                   : protocol_unpack(message, &msg)) < 0)
        return -1;
    const struct step_caller *caller =
        server_find(server, is_output ? output.step : msg.step);
    if (caller && is_output)
        script_step_put_output(caller->step, &output);
    else if (caller)
        step_connection_want_input(caller->connection);
    else if (is_output)
        script_step_drop_output(server->leader->mesh, &output);
    return 0;
}

void step_server_note_free_cpus(struct step_server *server)
{
    if (server && server->waiting_count > 0)
        server_schedule(server);
}

void step_server_note_signal(const struct step_server *server, int signo)
{
    for (const struct step_caller *caller =
             server ? TAILQ_FIRST(&server->callers) : NULL;
         caller; caller = TAILQ_NEXT(caller, entry)) {
        if (caller->step)
            script_step_signal(caller->step, signo, false);
    }
}

void step_server_list(const struct step_server *server,
                      void (*listed)(int number, const struct apps *apps,
                                     void *arg),
                      void *arg)
{
    for (const struct step_caller *caller =
             server ? TAILQ_FIRST(&server->callers) : NULL;
         caller; caller = TAILQ_NEXT(caller, entry)) {
        if (caller->has_request)
            listed(caller->number, &caller->request.apps, arg);
    }
}

void step_server_close(struct step_server *server)
{
    const struct step_caller *caller = NULL;

    if (!server)
        return;
    event_del(server->acceptable);
    timer_destroy(server->admit);
    server->admit = NULL;
    TAILQ_FOREACH (caller, &server->callers, entry) {
        if (caller->step)
            script_step_freeze(caller->step);
    }
}

bool step_server_is_written(const struct step_server *server)
{
    const struct step_caller *caller =
        server ? TAILQ_FIRST(&server->callers) : NULL;

    while (caller && (!caller->step || script_step_is_written(caller->step)))
        caller = TAILQ_NEXT(caller, entry);
    return !caller;
}

struct step_server *step_server_create(struct leader *leader, const char *bin,
                                       struct error *error)
{
    struct sockaddr_un address;
    socklen_t size = step_socket_address(bin, &address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 ||
        listen(fd, SOMAXCONN) < 0) {
        error_set_errno(error,
                        "cannot create the socket for the script's steps");
        file_close(&fd);
        return NULL;
    }
    struct step_server *server = xcalloc(1, sizeof(*server));
    *server = (struct step_server){
        .leader = leader,
        .bin = bin,
        .fd = fd,
        .acceptable = xcheck(event_new(leader->loop, fd, EV_READ | EV_PERSIST,
                                       acceptable_cb, server)),
        .admit = timer_create_oneshot(leader->loop, admit_cb, server)};
    TAILQ_INIT(&server->callers);
    event_add(server->acceptable, NULL);
    return server;
}

void step_server_destroy(struct step_server *server)
{
    if (!server)
        return;
    step_server_close(server);
    for (struct step_caller *next = TAILQ_FIRST(&server->callers); next;) {
        struct step_caller *caller = next;

        next = TAILQ_NEXT(caller, entry);
        caller_destroy(caller);
    }
    event_free(server->acceptable);
    file_close(&server->fd);
    free(server);
}
