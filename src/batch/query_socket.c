#include "batch/query_socket.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timer.h"
#include "host/network.h"

#define NAME_PREFIX PACKAGE_NAME ".query."

enum { SOCKET_TABLE_MAX = 64 << 20 };

static const struct timeval peer_timeout = {.tv_sec = QUERY_SECONDS};

struct connection {
    const struct query_socket *server;
    struct bufferevent *stream;
    struct query_request request;
    struct query *query; /* while it is being answered */
    LIST_ENTRY(connection) entry;
};

struct query_socket {
    struct event_base *loop;
    int fd;
    struct event *acceptable;
    struct timer *pause; /* after accept() has failed */
    LIST_HEAD(, connection) connections;
    query_f asked;
    void *arg;
};

static socklen_t address_of(pid_t pid, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
                          NAME_PREFIX "%d", pid);

    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
                       (size_t)length);
}

static void connection_destroy(struct connection *connection)
{
    if (connection->query)
        connection->query->deliver = NULL;
    LIST_REMOVE(connection, entry);
    bufferevent_free(connection->stream);
    free(connection);
}

static void written_cb(struct bufferevent *stream, void *connection)
{
    connection_destroy(connection);
}

static void failed_cb(struct bufferevent *stream, short what, void *connection)
{
    connection_destroy(connection);
}

static void deliver_cb(struct query_answer *answer, void *arg)
{
    struct connection *connection = arg;
    struct buf bytes = {0};

    connection->query = NULL;
    query_answer_pack(answer, connection->request.id, &bytes);
    bufferevent_setcb(connection->stream, NULL, written_cb, failed_cb,
                      connection);
    bufferevent_write(connection->stream, bytes.data, bytes.length);
    buf_release(&bytes);
}

static void readable_cb(struct bufferevent *stream, void *arg)
{
    struct connection *connection = arg;
    const struct query_socket *server = connection->server;
    char text[QUERY_REQUEST_MAX + 1] = "";
    ev_ssize_t length = evbuffer_copyout(bufferevent_get_input(stream), text,
                                         QUERY_REQUEST_MAX);

    if (query_request_unpack(text, &connection->request)) {
        bufferevent_disable(stream, EV_READ);
        connection->query = xcalloc(1, sizeof(struct query));
        *connection->query =
            (struct query){connection->request, deliver_cb, connection};
        server->asked(connection->query, server->arg);
    } else if (length == QUERY_REQUEST_MAX || strchr(text, '\n')) {
        connection_destroy(connection);
    }
}

static void resume_cb(void *arg)
{
    const struct query_socket *server = arg;

    event_add(server->acceptable, NULL);
}

static void acceptable_cb(evutil_socket_t listener, short what, void *arg)
{
    struct query_socket *server = arg;
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    /* Without a free descriptor, the listener stays readable. */
    if (fd < 0 && errno != EAGAIN) {
        event_del(server->acceptable);
        timer_start(server->pause, 1);
    }
    if (fd < 0 || socket_own_peer(fd) < 0) {
        file_close(&fd);
        return;
    }
    struct connection *connection = xcalloc(1, sizeof(*connection));
    connection->server = server;
    connection->stream =
        xcheck(bufferevent_socket_new(server->loop, fd, BEV_OPT_CLOSE_ON_FREE));
    LIST_INSERT_HEAD(&server->connections, connection, entry);
    bufferevent_setcb(connection->stream, readable_cb, NULL, failed_cb,
                      connection);
    bufferevent_set_timeouts(connection->stream, &peer_timeout, &peer_timeout);
    bufferevent_enable(connection->stream, EV_READ);
}

struct query_socket *query_socket_create(struct event_base *loop, pid_t pid,
                                         query_f asked, void *arg)
{
    struct sockaddr_un address;
    socklen_t size = address_of(pid, &address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 ||
        listen(fd, SOMAXCONN) < 0) {
        file_close(&fd);
        return NULL;
    }
    struct query_socket *server = xcalloc(1, sizeof(*server));
    *server = (struct query_socket){
        .loop = loop,
        .fd = fd,
        .acceptable = xcheck(
            event_new(loop, fd, EV_READ | EV_PERSIST, acceptable_cb, server)),
        .pause = timer_create_oneshot(loop, resume_cb, server),
        .asked = asked,
        .arg = arg,
    };
    resume_cb(server);
    return server;
}

void query_socket_destroy(struct query_socket *server)
{
    if (!server)
        return;
    for (struct connection *next = LIST_FIRST(&server->connections); next;) {
        struct connection *connection = next;

        next = LIST_NEXT(connection, entry);
        connection_destroy(connection);
    }
    timer_destroy(server->pause);
    event_free(server->acceptable);
    file_close(&server->fd);
    free(server);
}

void query_socket_list(struct pids *pids)
{
    static const char prefix[] = " @" NAME_PREFIX;
    struct buf table = {0};

    file_read("/proc/net/unix", SOCKET_TABLE_MAX, &table);
    for (const char *at = buf_text(&table); (at = strstr(at, prefix));) {
        at += strlen(prefix);
        pid_t pid = (pid_t)strtol(at, NULL, 10);
        if (pid > 0 && !pids_contains(pids, pid))
            pids_add(pids, pid);
    }
    buf_release(&table);
}

int query_socket_connect(pid_t pid)
{
    struct sockaddr_un address;
    socklen_t size = address_of(pid, &address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &peer_timeout,
               sizeof(peer_timeout));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &peer_timeout,
               sizeof(peer_timeout));
    if (connect(fd, (struct sockaddr *)&address, size) < 0) {
        file_close(&fd);
    } else if (socket_own_peer(fd) < 0) {
        file_close(&fd);
        errno = EACCES;
    }
    return fd;
}

int query_socket_ask(int fd, const struct query_request *request,
                     struct query_answer *answer, struct error *error)
{
    struct buf bytes = {0};
    int rc = 0;

    query_request_pack(request, &bytes);
    send(fd, bytes.data, bytes.length, MSG_NOSIGNAL);
    buf_release(&bytes);
    if (file_read_fd(fd, QUERY_ANSWER_MAX, &bytes) < 0 && errno == EAGAIN) {
        error_set(error, "the launcher did not answer within %d s",
                  QUERY_SECONDS);
        rc = error_set_hint(error, "it may be stopped");
    } else if (!query_answer_unpack(&bytes, request->id, answer)) {
        rc = error_set(error, "the launcher ended before it had answered");
    }
    buf_release(&bytes);
    return rc;
}
