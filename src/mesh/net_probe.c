#include "mesh/net_probe.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/timer.h"
#include "host/network.h"
#include "mesh/listener.h"

/* Enough for a lost packet to be sent again. */
static const double patience_seconds = 2;

/* Once one address has answered, a live one is not far behind. */
static const double straggler_seconds = 0.1;

struct net_probe_server {
    struct evconnlistener *socket;
    struct net_probe_target probe_target;
};

struct call {
    struct net_probe_client *probe_client;
    struct event *readable; /* NULL once it is over */
};

struct net_probe_client {
    struct net_probe_target probe_target;
    struct call calls[NET_PROBE_CLIENT_ADDRESSES_MAX];
    int open_count;
    unsigned reached;
    double start;
    struct timer *deadline;
    net_probe_client_f callback;
    void *arg;
};

static void accept_cb(struct evconnlistener *socket, evutil_socket_t fd,
                      struct sockaddr *address, int size, void *arg)
{
    const struct net_probe_server *probe_server = arg;

    send(fd, probe_server->probe_target.token, NET_PROBE_TOKEN_SIZE,
         MSG_DONTWAIT | MSG_NOSIGNAL);
    close(fd);
}

struct net_probe_server *net_probe_server_create(struct event_base *loop,
                                                 int low, int high)
{
    struct error ignored;
    int fd = listener_open_socket(
        &(struct listener_config){.low_port = low, .high_port = high},
        &ignored);

    if (fd < 0)
        return NULL;
    struct net_probe_server *probe_server = xcalloc(1, sizeof(*probe_server));
    probe_server->probe_target.port = listener_port_of(fd);
    text_randomize(probe_server->probe_target.token, NET_PROBE_TOKEN_SIZE);
    probe_server->socket = xcheck(evconnlistener_new(
        loop, accept_cb, probe_server,
        LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd));
    return probe_server;
}

void net_probe_server_destroy(struct net_probe_server *probe_server)
{
    if (probe_server) {
        evconnlistener_free(probe_server->socket);
        free(probe_server);
    }
}

struct net_probe_target
net_probe_target_of(const struct net_probe_server *probe_server)
{
    return probe_server ? probe_server->probe_target
                        : (struct net_probe_target){0};
}

void net_probe_target_pack(const struct net_probe_target *probe_target,
                           struct buf *out)
{
    buf_pack_int(out, probe_target->port);
    buf_pack_string(out, probe_target->token);
}

struct net_probe_target net_probe_target_unpack(struct reader *reader)
{
    struct net_probe_target probe_target = {
        .port = reader_int(reader, 0, UINT16_MAX)};

    reader_copy_string(reader, probe_target.token, sizeof(probe_target.token));
    return probe_target;
}

static void call_end(struct call *call)
{
    if (!call->readable)
        return;
    int fd = event_get_fd(call->readable);
    event_free(call->readable);
    call->readable = NULL;
    call->probe_client->open_count--;
    close(fd);
}

static void deadline_cb(void *arg)
{
    struct net_probe_client *probe_client = arg;

    for (size_t i = 0; i < COUNT_OF(probe_client->calls); i++)
        call_end(&probe_client->calls[i]);
    probe_client->callback(probe_client->reached, probe_client->arg);
}

/* A call that fails is readable too. */
static void readable_cb(evutil_socket_t fd, short what, void *arg)
{
    struct call *call = arg;
    struct net_probe_client *probe_client = call->probe_client;
    char token[NET_PROBE_TOKEN_SIZE] = "";

    if (read(fd, token, sizeof(token)) == sizeof(token) &&
        memcmp(token, probe_client->probe_target.token, sizeof(token)) == 0) {
        if (!probe_client->reached)
            timer_start(probe_client->deadline,
                        straggler_seconds + timer_now() - probe_client->start);
        probe_client->reached |= 1U << (call - probe_client->calls);
    }
    call_end(call);
    if (probe_client->open_count == 0)
        timer_start(probe_client->deadline, 0);
}

static void call_start(struct call *call, struct event_base *loop,
                       const char *text)
{
    struct sockaddr_storage address = {0};
    socklen_t size =
        network_parse(text, call->probe_client->probe_target.port, &address);
    int fd = socket(address.ss_family,
                    SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || (connect(fd, (struct sockaddr *)&address, size) < 0 &&
                   errno != EINPROGRESS)) {
        file_close(&fd);
        return;
    }
    call->readable = xcheck(event_new(loop, fd, EV_READ, readable_cb, call));
    event_add(call->readable, NULL);
    call->probe_client->open_count++;
}

struct net_probe_client *net_probe_client_create(
    struct event_base *loop, const struct net_probe_target *probe_target,
    const struct strv *addresses, net_probe_client_f callback, void *arg)
{
    struct net_probe_client *probe_client = xcalloc(1, sizeof(*probe_client));

    probe_client->probe_target = *probe_target;
    probe_client->start = timer_now();
    probe_client->deadline =
        timer_create_oneshot(loop, deadline_cb, probe_client);
    probe_client->callback = callback;
    probe_client->arg = arg;
    for (size_t i = 0;
         i < addresses->count && i < NET_PROBE_CLIENT_ADDRESSES_MAX; i++) {
        probe_client->calls[i].probe_client = probe_client;
        call_start(&probe_client->calls[i], loop, addresses->items[i]);
    }
    timer_start(probe_client->deadline,
                probe_client->open_count ? patience_seconds : 0);
    return probe_client;
}

void net_probe_client_destroy(struct net_probe_client *probe_client)
{
    if (!probe_client)
        return;
    for (size_t i = 0; i < COUNT_OF(probe_client->calls); i++)
        call_end(&probe_client->calls[i]);
    timer_destroy(probe_client->deadline);
    free(probe_client);
}
