#include "mesh/link.h"

#include <errno.h>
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
    /* Silence is counted in timer ticks, not by the clock, so that a host which
     * was itself stalled does not time out its peers. */
    TICKS_TO_TIMEOUT = 10,
    HANDSHAKE_SECONDS = 10,
    /* About this much bulk data can wait ahead of an urgent message in the TLS
     * stream. */
    BULK_AHEAD_MAX = 128 * 1024,
    /* This much can wait unsent in the kernel's socket buffer, which is 4 ms at
     * 1 Gb/s.  With less, a large fence keeps waiting for space there. */
    UNSENT_MAX = 512 * 1024,
};

struct queued_message {
    struct message *message;
    int to;
    size_t offset;
    STAILQ_ENTRY(queued_message) entry;
};

STAILQ_HEAD(message_queue, queued_message);

struct link {
    struct tls_stream *stream;
    const struct link_ops *ops;
    void *arg;
    int server_slot; /* the slot that we connected to; -1 if we accepted */
    struct message_queue bulk;
    struct message_queue files;
    struct frame_decoder decoder;
    struct traffic *traffic; /* or NULL */
    struct timer *tick;
    double timeout;
    int silent_ticks;
    bool is_authenticated;
    bool is_established;
    bool is_reading;
    bool destroy_pending; /* link_destroy() was called while reading */
};

static void link_end(struct link *link, enum link_end end, const char *reason)
{
    timer_stop(link->tick);
    link->ops->ended(link, end, reason, link->arg);
}

static void queue_pop(struct message_queue *queue)
{
    struct queued_message *queued = STAILQ_FIRST(queue);

    STAILQ_REMOVE_HEAD(queue, entry);
    message_unref(queued->message);
    free(queued);
}

/* Return the queue whose message is to be sent next, or NULL.  A message that
 * has been begun is finished first. */
static struct message_queue *link_next_queue(struct link *link)
{
    const struct queued_message *chunk = STAILQ_FIRST(&link->files);

    if (!STAILQ_EMPTY(&link->bulk) && !(chunk && chunk->offset > 0))
        return &link->bulk;
    return chunk ? &link->files : NULL;
}

/* Encrypt the frame of MESSAGE at OFFSET, and return the next one's offset. */
static size_t link_write_frame(const struct link *link,
                               const struct message *message, int to,
                               size_t offset)
{
    const struct frame frame = frame_encode(message, to, offset);

    tls_stream_write(link->stream, frame.header, sizeof(frame.header),
                     frame.body, frame.length);
    return offset + frame.length;
}

static void link_flush_bulk(struct link *link)
{
    struct message_queue *queue = NULL;

    while (link_next_queue(link) && tls_stream_backlog(link->stream) == 0) {
        while ((queue = link_next_queue(link)) &&
               tls_stream_backlog(link->stream) < BULK_AHEAD_MAX) {
            struct queued_message *queued = STAILQ_FIRST(queue);

            queued->offset = link_write_frame(link, queued->message, queued->to,
                                              queued->offset);
            if (queued->offset == queued->message->body.length)
                queue_pop(queue);
        }
        tls_stream_flush(link->stream);
    }
}

static void link_send_urgent(const struct link *link,
                             const struct message *message, int to)
{
    link_write_frame(link, message, to, 0);
    tls_stream_flush(link->stream);
}

static void flow_add(struct flow *flow, const struct message *message)
{
    flow->messages++;
    flow->bytes += FRAME_HEADER_SIZE + (long long)message->body.length;
}

void link_count_traffic(struct link *link, struct traffic *traffic)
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
    struct queued_message *queued = xcalloc(1, sizeof(*queued));
    queued->message = message_ref(message);
    queued->to = to;
    struct message_queue *queue =
        message->lane == LANE_FILES ? &link->files : &link->bulk;
    STAILQ_INSERT_TAIL(queue, queued, entry);
    link_flush_bulk(link);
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
        link_end(link, LINK_UNREACHABLE, "no response");
    }
}

void link_set_timeout(struct link *link, double seconds)
{
    link->timeout = seconds;
    link->silent_ticks = 0;
    timer_start(link->tick, seconds / TICKS_TO_TIMEOUT);
}

/* After the handshake, check the peer and send a first heartbeat.  In TLS 1.3
 * the client finishes first, so only that heartbeat shows it that the server
 * accepted its key.  Return false if the link has ended. */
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
    /* The peer will act on a message that is sent now, so it gets the full time
     * to respond, however long this link has waited in its backlog. */
    link->silent_ticks = 0;
    link_send_heartbeat(link);
    if (link->ops->authenticated)
        link->ops->authenticated(link, link->arg);
    return true;
}

static void link_on_frame(struct link *link, struct message *message)
{
    link->silent_ticks = 0;
    if (!link->is_established) {
        link->is_established = true;
        link->ops->established(link, link->arg);
    }
    if (message && message->channel != CHANNEL_LINK && !link->destroy_pending) {
        if (link->traffic)
            flow_add(&link->traffic->got, message);
        link->ops->received(link, message, link->arg);
    }
    message_unref(message);
}

static void link_end_with_errno(struct link *link, int errnum)
{
    if (link->is_established)
        link_end(link, LINK_BROKEN, LINK_BROKEN_REASON);
    else if (errnum == ECONNREFUSED || errnum == EHOSTUNREACH ||
             errnum == ENETUNREACH || errnum == ETIMEDOUT)
        link_end(link, LINK_UNREACHABLE, strerror(errnum));
    else
        link_end(link, LINK_BROKEN, "the TLS handshake failed");
}

/* Read into the frame that is being received.  Return as tls_stream_read()
 * does. */
static ssize_t link_read(struct link *link)
{
    size_t size = 0;
    char *room = frame_decoder_room(&link->decoder, &size);

    return tls_stream_read(link->stream, room, size);
}

static void readable_cb(void *arg)
{
    struct link *link = arg;
    ssize_t got = link_read(link);
    int errnum = errno;
    enum frame_result result = FRAME_INCOMPLETE;
    struct error why;

    if (!link_authenticate(link))
        return;
    link->is_reading = true;
    while (link->is_authenticated && got > 0) {
        struct message *message = NULL;

        result =
            frame_decoder_advance(&link->decoder, (size_t)got, &message, &why);
        if (result == FRAME_TAKEN)
            link_on_frame(link, message);
        if (link->destroy_pending || result == FRAME_MALFORMED ||
            result == FRAME_OTHER_VERSION)
            break;
        got = link_read(link);
        errnum = errno;
    }
    link->is_reading = false;

    if (link->destroy_pending)
        link_destroy(link);
    else if (result == FRAME_OTHER_VERSION)
        link_end(link, LINK_OTHER_VERSION, why.text);
    else if (result == FRAME_MALFORMED)
        link_end(link, LINK_BROKEN, why.text);
    else if (got < 0)
        link_end_with_errno(link, errnum);
}

static void drained_cb(void *arg)
{
    link_flush_bulk(arg);
}

static struct link *link_create(struct event_base *loop, struct tls *tls,
                                int fd, int server_slot)
{
    static const struct tls_stream_ops ops = {readable_cb, drained_cb};
    struct link *link = xcalloc(1, sizeof(*link));
    bool is_client = server_slot >= 0;

    link->server_slot = server_slot;
    STAILQ_INIT(&link->bulk);
    STAILQ_INIT(&link->files);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){UNSENT_MAX},
               sizeof(int));
    link->stream = tls_stream_create(
        loop, fd,
        is_client ? tls_client(tls, &link->server_slot) : tls_server(tls), &ops,
        link);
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
        link->destroy_pending = true;
        return;
    }
    while (link_next_queue(link))
        queue_pop(link_next_queue(link));
    frame_decoder_release(&link->decoder);
    timer_destroy(link->tick);
    tls_stream_destroy(link->stream);
    free(link);
}

void link_destroy_at_exit(struct link *link)
{
    /* Leak a duplicate of the socket, which the kernel closes at exit. */
    if (link)
        fcntl(tls_stream_socket(link->stream), F_DUPFD_CLOEXEC, 0);
    link_destroy(link);
}
