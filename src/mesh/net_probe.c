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

/* This is long enough for TCP to retransmit a lost packet. */
static const double timeout_seconds = 2;

/* Once one address has responded, any other that works soon will, so the rest
 * get only as long again plus this. */
static const double grace_seconds = 0.1;

struct net_probe_server {
    struct evconnlistener *socket;
    struct net_probe_target target;
};

struct attempt {
    struct net_probe_client *client;
    struct event *readable; /* NULL once the attempt has ended */
};

struct net_probe_client {
    struct net_probe_target target;
    struct attempt attempts[NET_PROBE_ADDRESSES_MAX];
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
    const struct net_probe_server *server = arg;

    send(fd, server->target.token, NET_PROBE_TOKEN_SIZE,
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
    struct net_probe_server *server = xcalloc(1, sizeof(*server));
    server->target.port = listener_port_of(fd);
    text_randomize(server->target.token, NET_PROBE_TOKEN_SIZE);
    server->socket = xcheck(evconnlistener_new(
        loop, accept_cb, server, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC,
        0, fd));
    return server;
}

void net_probe_server_destroy(struct net_probe_server *server)
{
    if (server) {
        evconnlistener_free(server->socket);
        free(server);
    }
}

struct net_probe_target
net_probe_target_of(const struct net_probe_server *server)
{
    return server ? server->target : (struct net_probe_target){0};
}

void net_probe_target_pack(const struct net_probe_target *target,
                           struct buf *out)
{
    buf_pack_int(out, target->port);
    buf_pack_string(out, target->token);
}

struct net_probe_target net_probe_target_unpack(struct reader *reader)
{
    struct net_probe_target target = {.port =
                                          reader_int(reader, 0, UINT16_MAX)};

    reader_copy_string(reader, target.token, sizeof(target.token));
    return target;
}

static void attempt_end(struct attempt *attempt)
{
    if (!attempt->readable)
        return;
    int fd = event_get_fd(attempt->readable);
    event_free(attempt->readable);
    attempt->readable = NULL;
    attempt->client->open_count--;
    close(fd);
}

static void deadline_cb(void *arg)
{
    struct net_probe_client *client = arg;

    for (size_t i = 0; i < COUNT_OF(client->attempts); i++)
        attempt_end(&client->attempts[i]);
    client->callback(client->reached, client->arg);
}

/* A socket also becomes readable when its connection fails. */
static void readable_cb(evutil_socket_t fd, short what, void *arg)
{
    struct attempt *attempt = arg;
    struct net_probe_client *client = attempt->client;
    char token[NET_PROBE_TOKEN_SIZE] = "";

    if (read(fd, token, sizeof(token)) == sizeof(token) &&
        memcmp(token, client->target.token, sizeof(token)) == 0) {
        if (!client->reached)
            timer_start(client->deadline,
                        grace_seconds + timer_now() - client->start);
        client->reached |= 1U << (attempt - client->attempts);
    }
    attempt_end(attempt);
    if (client->open_count == 0)
        timer_start(client->deadline, 0);
}

static void attempt_start(struct attempt *attempt, struct event_base *loop,
                          const char *text)
{
    struct sockaddr_storage address = {0};
    socklen_t size =
        network_parse(text, attempt->client->target.port, &address);
    int fd = socket(address.ss_family,
                    SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || (connect(fd, (struct sockaddr *)&address, size) < 0 &&
                   errno != EINPROGRESS)) {
        file_close(&fd);
        return;
    }
    attempt->readable =
        xcheck(event_new(loop, fd, EV_READ, readable_cb, attempt));
    event_add(attempt->readable, NULL);
    attempt->client->open_count++;
}

struct net_probe_client *net_probe_client_create(
    struct event_base *loop, const struct net_probe_target *target,
    const struct strv *addresses, net_probe_client_f callback, void *arg)
{
    struct net_probe_client *client = xcalloc(1, sizeof(*client));

    client->target = *target;
    client->start = timer_now();
    client->deadline = timer_create_oneshot(loop, deadline_cb, client);
    client->callback = callback;
    client->arg = arg;
    for (size_t i = 0; i < addresses->count && i < NET_PROBE_ADDRESSES_MAX;
         i++) {
        client->attempts[i].client = client;
        attempt_start(&client->attempts[i], loop, addresses->items[i]);
    }
    timer_start(client->deadline, client->open_count ? timeout_seconds : 0);
    return client;
}

void net_probe_client_destroy(struct net_probe_client *client)
{
    if (!client)
        return;
    for (size_t i = 0; i < COUNT_OF(client->attempts); i++)
        attempt_end(&client->attempts[i]);
    timer_destroy(client->deadline);
    free(client);
}
