#include "mesh/link.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/queue.h>

#include "base/file.h"
#include "base/timer.h"
#include "mesh/frame.h"
#include "mesh/tls_stream.h"

enum {
    /* Silence is counted in our own ticks, not by the clock, so that a host
     * which was itself stalled does not blame its peers. */
    TICKS_TO_TIMEOUT = 10,
    HANDSHAKE_SECONDS = 10,
    /* At most this much bulk waits ahead of an urgent message, once in the
     * stream and once in the kernel's. */
    BULK_AHEAD_MAX = 128 * 1024,
};

struct queued_message {
    struct message *message;
    int to;
    size_t offset;
    STAILQ_ENTRY(queued_message) entry;
};

struct link {
    struct tls_stream *stream;
    struct evbuffer *in;
    struct evbuffer *out; /* empty between calls */
    const struct link_ops *ops;
    void *arg;
    int called_slot; /* or -1 if we answered */
    STAILQ_HEAD(, queued_message) bulk;
    struct message *partial;
    struct traffic *traffic; /* or NULL */
    struct timer *tick;
    double timeout;
    int silent_ticks;
    bool is_authenticated;
    bool is_established;
    bool is_reading;
    bool is_doomed; /* destroyed while reading */
};

static void link_end(struct link *link, enum link_end end, const char *reason)
{
    timer_stop(link->tick);
    link->ops->ended(link, end, reason, link->arg);
}

static void link_drop_queued_message(struct link *link)
{
    struct queued_message *queued_message = STAILQ_FIRST(&link->bulk);

    STAILQ_REMOVE_HEAD(&link->bulk, entry);
    message_unref(queued_message->message);
    free(queued_message);
}

static void link_pump(struct link *link)
{
    while (!STAILQ_EMPTY(&link->bulk) &&
           tls_stream_backlog(link->stream) == 0) {
        while (!STAILQ_EMPTY(&link->bulk) &&
               evbuffer_get_length(link->out) < BULK_AHEAD_MAX) {
            struct queued_message *queued_message = STAILQ_FIRST(&link->bulk);

            queued_message->offset =
                frame_encode(queued_message->message, queued_message->to,
                             queued_message->offset, link->out);
            if (queued_message->offset == queued_message->message->body.length)
                link_drop_queued_message(link);
        }
        tls_stream_write(link->stream, link->out);
    }
}

static void link_send_urgent(const struct link *link,
                             const struct message *message, int to)
{
    frame_encode(message, to, 0, link->out);
    tls_stream_write(link->stream, link->out);
}

static void flow_add(struct flow *flow, const struct message *message)
{
    flow->messages++;
    flow->bytes += FRAME_HEADER_SIZE + (long long)message->body.length;
}

void link_count_in(struct link *link, struct traffic *traffic)
{
    link->traffic = traffic;
}

void link_send(struct link *link, struct message *message, int to)
{
    if (link->traffic)
        flow_add(&link->traffic->sent, message);
    if (message->lane == LANE_URGENT) {
        link_send_urgent(link, message, to);
        return;
    }
    struct queued_message *queued_message = xcalloc(1, sizeof(*queued_message));
    queued_message->message = message_ref(message);
    queued_message->to = to;
    STAILQ_INSERT_TAIL(&link->bulk, queued_message, entry);
    link_pump(link);
}

static void link_send_heartbeat(struct link *link)
{
    struct message heartbeat = {.channel = CHANNEL_LINK, .lane = LANE_URGENT};

    link_send_urgent(link, &heartbeat, 0);
}

static void tick_cb(void *arg)
{
    struct link *link = arg;
    struct error why;

    if (++link->silent_ticks < TICKS_TO_TIMEOUT) {
        if (link->is_authenticated)
            link_send_heartbeat(link);
        timer_start(link->tick, link->timeout / TICKS_TO_TIMEOUT);
    } else if (link->is_established) {
        error_set(&why, "it was silent for %g s (see --peer-timeout)",
                  link->timeout);
        link_end(link, LINK_BROKEN, why.text);
    } else {
        link_end(link, LINK_UNREACHABLE, "no answer");
    }
}

void link_set_timeout(struct link *link, double seconds)
{
    link->timeout = seconds;
    link->silent_ticks = 0;
    timer_start(link->tick, seconds / TICKS_TO_TIMEOUT);
}

/* Each side greets with a heartbeat.  In TLS 1.3 the caller finishes first,
 * so only the greeting tells it that it was let in. */
static bool link_authenticate(struct link *link)
{
    if (link->is_authenticated ||
        !SSL_is_init_finished(tls_stream_session(link->stream)))
        return true;
    if (!tls_is_authenticated(tls_stream_session(link->stream))) {
        link_end(link, LINK_BROKEN, "it does not have the job's secret");
        return false;
    }
    link->is_authenticated = true;
    link_send_heartbeat(link);
    return true;
}

static void link_accept_frame(struct link *link, struct message *message)
{
    link->silent_ticks = 0;
    if (!link->is_established) {
        link->is_established = true;
        link->ops->established(link, link->arg);
    }
    if (message && message->channel != CHANNEL_LINK && !link->is_doomed) {
        if (link->traffic)
            flow_add(&link->traffic->got, message);
        link->ops->received(link, message, link->arg);
    }
    message_unref(message);
}

static void link_end_for(struct link *link, int number)
{
    if (link->is_established)
        link_end(link, LINK_BROKEN,
                 "its launcher was killed or its connection broke");
    else if (number == ECONNREFUSED || number == EHOSTUNREACH ||
             number == ENETUNREACH || number == ETIMEDOUT)
        link_end(link, LINK_UNREACHABLE, strerror(number));
    else
        link_end(link, LINK_BROKEN, "the TLS handshake failed");
}

static void readable_cb(void *arg)
{
    struct link *link = arg;
    int number = tls_stream_read(link->stream, link->in);
    enum frame_result result = FRAME_TAKEN;
    struct error why;

    if (!link_authenticate(link))
        return;
    link->is_reading = true;
    while (link->is_authenticated && result == FRAME_TAKEN &&
           !link->is_doomed) {
        struct message *message = NULL;

        result = frame_decode(link->in, &link->partial, &message, &why);
        if (result == FRAME_TAKEN)
            link_accept_frame(link, message);
    }
    link->is_reading = false;

    if (link->is_doomed)
        link_destroy(link);
    else if (result == FRAME_OTHER_VERSION)
        link_end(link, LINK_OTHER_VERSION, why.text);
    else if (result == FRAME_MALFORMED)
        link_end(link, LINK_BROKEN, why.text);
    else if (number)
        link_end_for(link, number);
}

static void drained_cb(void *arg)
{
    link_pump(arg);
}

static struct link *link_create(struct event_base *loop, struct tls *tls,
                                int fd, int called_slot)
{
    static const struct tls_stream_ops ops = {readable_cb, drained_cb};
    struct link *link = xcalloc(1, sizeof(*link));
    bool calls = called_slot >= 0;

    link->called_slot = called_slot;
    STAILQ_INIT(&link->bulk);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){BULK_AHEAD_MAX},
               sizeof(int));
    link->in = xcheck(evbuffer_new());
    link->out = xcheck(evbuffer_new());
    link->stream = tls_stream_create(
        loop, fd, calls ? tls_client(tls, &link->called_slot) : tls_server(tls),
        &ops, link);
    link->tick = timer_create_oneshot(loop, tick_cb, link);
    link_set_timeout(link, HANDSHAKE_SECONDS);
    return link;
}

struct link *link_accept(struct event_base *loop, struct tls *tls, int fd)
{
    return link_create(loop, tls, fd, -1);
}

struct link *link_connect(struct event_base *loop, struct tls *tls, int slot,
                          const struct sockaddr_storage *address,
                          socklen_t size)
{
    int fd = socket(address->ss_family,
                    SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd >= 0 && connect(fd, (const struct sockaddr *)address, size) < 0 &&
        errno != EINPROGRESS)
        file_close(&fd);
    return fd < 0 ? NULL : link_create(loop, tls, fd, slot);
}

bool link_is_connected(const struct link *link)
{
    struct sockaddr_storage peer;

    return getpeername(tls_stream_socket(link->stream),
                       (struct sockaddr *)&peer,
                       &(socklen_t){sizeof(peer)}) == 0;
}

void link_set_owner(struct link *link, const struct link_ops *ops, void *arg)
{
    link->ops = ops;
    link->arg = arg;
}

void link_destroy(struct link *link)
{
    if (!link)
        return;
    if (link->is_reading) {
        link->is_doomed = true;
        return;
    }
    while (!STAILQ_EMPTY(&link->bulk))
        link_drop_queued_message(link);
    message_unref(link->partial);
    timer_destroy(link->tick);
    tls_stream_destroy(link->stream);
    evbuffer_free(link->in);
    evbuffer_free(link->out);
    free(link);
}

void link_destroy_at_exit(struct link *link)
{
    /* The copy is never closed: the kernel does that. */
    if (link)
        fcntl(tls_stream_socket(link->stream), F_DUPFD_CLOEXEC, 0);
    link_destroy(link);
}
