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

struct beacon {
    struct evconnlistener *socket;
    struct beacon_sign sign;
};

struct call {
    struct sounding *sounding;
    struct event *readable; /* NULL once it is over */
};

struct sounding {
    struct beacon_sign sign;
    struct call calls[SOUNDING_ADDRESSES_MAX];
    int open_count;
    unsigned reached;
    double start;
    struct timer *deadline;
    sounding_f callback;
    void *arg;
};

static void accept_cb(struct evconnlistener *socket, evutil_socket_t fd,
                      struct sockaddr *address, int size, void *arg)
{
    const struct beacon *beacon = arg;

    send(fd, beacon->sign.token, BEACON_TOKEN_SIZE,
         MSG_DONTWAIT | MSG_NOSIGNAL);
    close(fd);
}

struct beacon *beacon_create(struct event_base *loop, int low, int high)
{
    struct error ignored;
    int fd = listener_open_socket(
        &(struct listener_config){.low_port = low, .high_port = high},
        &ignored);

    if (fd < 0)
        return NULL;
    struct beacon *beacon = xcalloc(1, sizeof(*beacon));
    beacon->sign.port = listener_port_of(fd);
    text_randomize(beacon->sign.token, BEACON_TOKEN_SIZE);
    beacon->socket = xcheck(evconnlistener_new(
        loop, accept_cb, beacon, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC,
        0, fd));
    return beacon;
}

void beacon_destroy(struct beacon *beacon)
{
    if (beacon) {
        evconnlistener_free(beacon->socket);
        free(beacon);
    }
}

struct beacon_sign beacon_sign_of(const struct beacon *beacon)
{
    return beacon ? beacon->sign : (struct beacon_sign){0};
}

void beacon_sign_pack(const struct beacon_sign *sign, struct buf *out)
{
    buf_pack_int(out, sign->port);
    buf_pack_string(out, sign->token);
}

struct beacon_sign beacon_sign_unpack(struct reader *reader)
{
    struct beacon_sign sign = {.port = reader_int(reader, 0, UINT16_MAX)};

    reader_copy_string(reader, sign.token, sizeof(sign.token));
    return sign;
}

static void call_end(struct call *call)
{
    if (!call->readable)
        return;
    int fd = event_get_fd(call->readable);
    event_free(call->readable);
    call->readable = NULL;
    call->sounding->open_count--;
    close(fd);
}

static void deadline_cb(void *arg)
{
    struct sounding *sounding = arg;

    for (size_t i = 0; i < COUNT_OF(sounding->calls); i++)
        call_end(&sounding->calls[i]);
    sounding->callback(sounding->reached, sounding->arg);
}

/* A call that fails is readable too. */
static void readable_cb(evutil_socket_t fd, short what, void *arg)
{
    struct call *call = arg;
    struct sounding *sounding = call->sounding;
    char token[BEACON_TOKEN_SIZE] = "";

    if (read(fd, token, sizeof(token)) == sizeof(token) &&
        memcmp(token, sounding->sign.token, sizeof(token)) == 0) {
        if (!sounding->reached)
            timer_start(sounding->deadline,
                        straggler_seconds + timer_now() - sounding->start);
        sounding->reached |= 1U << (call - sounding->calls);
    }
    call_end(call);
    if (sounding->open_count == 0)
        timer_start(sounding->deadline, 0);
}

static void call_start(struct call *call, struct event_base *loop,
                       const char *text)
{
    struct sockaddr_storage address = {0};
    socklen_t size = network_parse(text, call->sounding->sign.port, &address);
    int fd = socket(address.ss_family,
                    SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || (connect(fd, (struct sockaddr *)&address, size) < 0 &&
                   errno != EINPROGRESS)) {
        file_close(&fd);
        return;
    }
    call->readable = xcheck(event_new(loop, fd, EV_READ, readable_cb, call));
    event_add(call->readable, NULL);
    call->sounding->open_count++;
}

struct sounding *sounding_create(struct event_base *loop,
                                 const struct beacon_sign *sign,
                                 const struct strv *addresses,
                                 sounding_f callback, void *arg)
{
    struct sounding *sounding = xcalloc(1, sizeof(*sounding));

    sounding->sign = *sign;
    sounding->start = timer_now();
    sounding->deadline = timer_create_oneshot(loop, deadline_cb, sounding);
    sounding->callback = callback;
    sounding->arg = arg;
    for (size_t i = 0; i < addresses->count && i < SOUNDING_ADDRESSES_MAX;
         i++) {
        sounding->calls[i].sounding = sounding;
        call_start(&sounding->calls[i], loop, addresses->items[i]);
    }
    timer_start(sounding->deadline,
                sounding->open_count ? patience_seconds : 0);
    return sounding;
}

void sounding_destroy(struct sounding *sounding)
{
    if (!sounding)
        return;
    for (size_t i = 0; i < COUNT_OF(sounding->calls); i++)
        call_end(&sounding->calls[i]);
    timer_destroy(sounding->deadline);
    free(sounding);
}
