#include "io/writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/file.h"
#include "base/mailbox.h"
#include "base/timer.h"

/* A slow reader gets small writes, so that it is not taken for a stalled one.
 */
enum { SLOW_WRITE_SIZE = 16384, FAST_WRITE_SIZE = 65536, FAST_PROOF = 1 << 20 };
static const double fast_write_seconds = 0.01;

struct piece {
    struct writer *writer;
    struct buf bytes;
    int64_t tag;
    size_t credit;
    int number;
    STAILQ_ENTRY(piece) entry;
};

struct writer {
    int fd;
    pthread_t thread;
    struct mailbox *mailbox;
    atomic_bool has_progressed;
    size_t fast_bytes; /* the thread's alone: since the last slow write */
    /* The loop's alone. */
    writer_f written;
    void *arg;
    size_t backlog;
    /* Under the lock. */
    pthread_mutex_t lock;
    pthread_cond_t wake;
    STAILQ_HEAD(, piece) queue;
    bool is_writing; /* the bytes of the first piece */
    bool is_dismissed;
};

static void written_cb(void *arg)
{
    struct piece *piece = arg;
    struct writer *writer = piece->writer;

    writer->backlog--;
    if (writer->written)
        writer->written(piece->tag, piece->credit, piece->number, writer->arg);
    buf_release(&piece->bytes);
    free(piece);
}

/* Under the lock. */
static void writer_report_first(struct writer *writer, int number)
{
    struct piece *piece = STAILQ_FIRST(&writer->queue);

    STAILQ_REMOVE_HEAD(&writer->queue, entry);
    piece->number = number;
    mailbox_post(writer->mailbox, written_cb, piece);
}

/* Report the piece in hand, if any, with NUMBER, and wait for the next one's
 * BYTES.  Returns false when dismissed. */
static bool writer_next(struct writer *writer, int number, struct buf *bytes)
{
    pthread_mutex_lock(&writer->lock);
    if (writer->is_writing && !writer->is_dismissed)
        writer_report_first(writer, number);
    writer->is_writing = false;
    while (!writer->is_dismissed && STAILQ_EMPTY(&writer->queue))
        pthread_cond_wait(&writer->wake, &writer->lock);
    if (!writer->is_dismissed) {
        struct piece *piece = STAILQ_FIRST(&writer->queue);

        *bytes = piece->bytes;
        piece->bytes = (struct buf){0};
        writer->is_writing = true;
    }
    bool has_work = writer->is_writing;
    pthread_mutex_unlock(&writer->lock);
    return has_work;
}

/* Returns 0 or an errno. */
static int writer_write(struct writer *writer, const struct buf *bytes)
{
    for (size_t at = 0; at < bytes->length;) {
        size_t left = bytes->length - at;
        size_t most =
            writer->fast_bytes > FAST_PROOF ? FAST_WRITE_SIZE : SLOW_WRITE_SIZE;
        size_t size = left < most ? left : most;
        double start = timer_now();

        if (file_write_all(writer->fd, bytes->data + at, size) < 0)
            return errno;
        at += size;
        writer->has_progressed = true;
        writer->fast_bytes = timer_now() - start < fast_write_seconds
                                 ? writer->fast_bytes + size
                                 : 0;
    }
    return 0;
}

static void *writer_main(void *arg)
{
    struct writer *writer = arg;
    struct buf bytes = {0};
    int number = 0;

    while (writer_next(writer, number, &bytes)) {
        number = number ? number : writer_write(writer, &bytes);
        buf_release(&bytes);
    }
    return NULL;
}

struct writer *writer_create(struct event_base *loop, int fd, writer_f written,
                             void *arg, struct error *error)
{
    struct mailbox *mailbox = mailbox_create(loop, error);

    if (!mailbox)
        return NULL;
    struct writer *writer = xcalloc(1, sizeof(*writer));
    *writer = (struct writer){
        .fd = fd,
        .mailbox = mailbox,
        .written = written,
        .arg = arg,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wake = PTHREAD_COND_INITIALIZER,
    };
    STAILQ_INIT(&writer->queue);
    errno = pthread_create(&writer->thread, NULL, writer_main, writer);
    if (errno) {
        error_set_errno(error, "cannot start a thread");
        mailbox_destroy(mailbox);
        free(writer);
        return NULL;
    }
    return writer;
}

void writer_give_up(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    writer->is_dismissed = true;
    while (!STAILQ_EMPTY(&writer->queue))
        writer_report_first(writer, ETIMEDOUT);
    pthread_cond_signal(&writer->wake);
    pthread_mutex_unlock(&writer->lock);
}

void writer_destroy(struct writer *writer)
{
    if (!writer)
        return;
    writer_give_up(writer);
    pthread_mutex_lock(&writer->lock);
    bool is_blocked = writer->is_writing;
    pthread_mutex_unlock(&writer->lock);
    writer->written = NULL;
    mailbox_drain(writer->mailbox);
    mailbox_destroy(writer->mailbox);
    if (is_blocked) {
        pthread_detach(writer->thread); /* it keeps WRITER until we exit */
        return;
    }
    pthread_join(writer->thread, NULL);
    free(writer);
}

void writer_put(struct writer *writer, struct buf *bytes, int64_t tag,
                size_t credit)
{
    struct piece *piece = xcalloc(1, sizeof(*piece));

    *piece = (struct piece){
        .writer = writer, .bytes = *bytes, .tag = tag, .credit = credit};
    *bytes = (struct buf){0};
    writer->backlog++;
    pthread_mutex_lock(&writer->lock);
    STAILQ_INSERT_TAIL(&writer->queue, piece, entry);
    if (writer->is_dismissed)
        writer_report_first(writer, ETIMEDOUT);
    pthread_cond_signal(&writer->wake);
    pthread_mutex_unlock(&writer->lock);
}

size_t writer_backlog(const struct writer *writer)
{
    return writer->backlog;
}

bool writer_has_progressed(struct writer *writer)
{
    return atomic_exchange(&writer->has_progressed, false);
}
