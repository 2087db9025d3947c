#include "io/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mailbox.h"
#include "base/timer.h"

/* Writes are small until the reader has quickly accepted FAST_THRESHOLD bytes.
 * A slow reader would take so long over a large write that it would appear to
 * have stalled. */
enum {
    SLOW_WRITE_SIZE = 16384,
    FAST_WRITE_SIZE = 65536,
    FAST_THRESHOLD = 1 << 20
};
static const double fast_write_seconds = 0.01;

/* With a pipe of the usual 64 KiB, a fast reader and the thread would wake each
 * other for every write. */
enum { FAST_PIPE_SIZE = 256 * 1024 };

struct chunk {
    struct writer *writer;
    struct buf bytes;
    int64_t tag;
    size_t credit;
    int errnum;
    STAILQ_ENTRY(chunk) entry;
};

struct writer {
    int fd;
    pthread_t thread;
    struct mailbox *mailbox;
    atomic_bool has_progressed;
    /* Bytes written since the last slow write.  Only the thread uses this and
     * the next field. */
    size_t fast_bytes;
    bool has_tried_to_enlarge;
    /* Only the event loop uses these fields. */
    writer_f written;
    void *arg;
    size_t backlog;
    /* The lock protects the remaining fields. */
    pthread_mutex_t lock;
    pthread_cond_t wake;
    STAILQ_HEAD(, chunk) queue;
    bool is_writing; /* the thread holds the first chunk's bytes */
    bool is_stopped;
    bool is_detached; /* the thread is to free the writer */
};

static void written_cb(void *arg)
{
    struct chunk *chunk = arg;
    struct writer *writer = chunk->writer;

    writer->backlog--;
    if (writer->written)
        writer->written(chunk->tag, chunk->credit, chunk->errnum, writer->arg);
    buf_release(&chunk->bytes);
    free(chunk);
}

/* Dequeue the first chunk and report it to the loop.  The caller holds the
 * lock. */
static void writer_report_first(struct writer *writer, int errnum)
{
    struct chunk *chunk = STAILQ_FIRST(&writer->queue);

    STAILQ_REMOVE_HEAD(&writer->queue, entry);
    chunk->errnum = errnum;
    mailbox_post(writer->mailbox, written_cb, chunk);
}

/* Report the chunk that was just written, if any, with ERRNUM.  Then wait for
 * the next chunk and move its contents to BYTES.  Return false if the writer
 * has been stopped. */
static bool writer_next(struct writer *writer, int errnum, struct buf *bytes)
{
    pthread_mutex_lock(&writer->lock);
    if (writer->is_writing && !writer->is_stopped)
        writer_report_first(writer, errnum);
    writer->is_writing = false;
    while (!writer->is_stopped && STAILQ_EMPTY(&writer->queue))
        pthread_cond_wait(&writer->wake, &writer->lock);
    if (!writer->is_stopped) {
        struct chunk *chunk = STAILQ_FIRST(&writer->queue);

        *bytes = chunk->bytes;
        chunk->bytes = (struct buf){0};
        writer->is_writing = true;
    }
    bool has_work = writer->is_writing;
    pthread_mutex_unlock(&writer->lock);
    return has_work;
}

/* This does nothing unless the descriptor is a small pipe, and the kernel's
 * limit on the user's pipes allows a larger one. */
static void writer_enlarge_pipe(struct writer *writer)
{
    int size = fcntl(writer->fd, F_GETPIPE_SZ);

    if (size > 0 && size < FAST_PIPE_SIZE)
        fcntl(writer->fd, F_SETPIPE_SZ, FAST_PIPE_SIZE);
    writer->has_tried_to_enlarge = true;
}

/* Return 0, or the errno of the failed write. */
static int writer_write(struct writer *writer, const struct buf *bytes)
{
    for (size_t at = 0; at < bytes->length;) {
        size_t left = bytes->length - at;
        size_t size_max = writer->fast_bytes > FAST_THRESHOLD ? FAST_WRITE_SIZE
                                                              : SLOW_WRITE_SIZE;
        size_t size = left < size_max ? left : size_max;
        double start = timer_now();

        if (file_write_all(writer->fd, bytes->data + at, size) < 0)
            return errno;
        at += size;
        writer->has_progressed = true;
        writer->fast_bytes = timer_now() - start < fast_write_seconds
                                 ? writer->fast_bytes + size
                                 : 0;
        if (writer->fast_bytes > FAST_THRESHOLD &&
            !writer->has_tried_to_enlarge)
            writer_enlarge_pipe(writer);
    }
    return 0;
}

static void writer_free(struct writer *writer)
{
    if (writer->fd > STDERR_FILENO)
        close(writer->fd);
    free(writer);
}

static void *writer_main(void *arg)
{
    struct writer *writer = arg;
    struct buf bytes = {0};
    int errnum = 0;

    while (writer_next(writer, errnum, &bytes)) {
        errnum = errnum ? errnum : writer_write(writer, &bytes);
        buf_release(&bytes);
    }
    /* The flag is final, since it is set only while this thread is writing. */
    if (writer->is_detached)
        writer_free(writer);
    return NULL;
}

struct writer *writer_create(struct event_base *loop, int fd, writer_f written,
                             void *arg, struct error *error)
{
    int own_fd = fd > STDERR_FILENO ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : fd;
    struct mailbox *mailbox = mailbox_create(loop, error);

    if (!mailbox) {
        if (own_fd > STDERR_FILENO)
            close(own_fd);
        return NULL;
    }
    struct writer *writer = xcalloc(1, sizeof(*writer));
    *writer = (struct writer){
        .fd = own_fd,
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
        writer_free(writer);
        return NULL;
    }
    return writer;
}

void writer_give_up(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    writer->is_stopped = true;
    while (!STAILQ_EMPTY(&writer->queue))
        writer_report_first(writer, ETIMEDOUT);
    pthread_cond_signal(&writer->wake);
    pthread_mutex_unlock(&writer->lock);
}

void writer_destroy(struct writer *writer)
{
    if (!writer)
        return;
    pthread_t thread = writer->thread;

    writer_give_up(writer);
    writer->written = NULL;
    mailbox_drain(writer->mailbox);
    mailbox_destroy(writer->mailbox);
    pthread_mutex_lock(&writer->lock);
    bool is_blocked = writer->is_writing;
    if (is_blocked)
        writer->is_detached = true;
    pthread_mutex_unlock(&writer->lock);
    if (is_blocked) {
        pthread_detach(thread);
        return;
    }
    pthread_join(thread, NULL);
    writer_free(writer);
}

void writer_put(struct writer *writer, struct buf *bytes, int64_t tag,
                size_t credit)
{
    struct chunk *chunk = xcalloc(1, sizeof(*chunk));

    *chunk = (struct chunk){
        .writer = writer, .bytes = *bytes, .tag = tag, .credit = credit};
    *bytes = (struct buf){0};
    writer->backlog++;
    pthread_mutex_lock(&writer->lock);
    STAILQ_INSERT_TAIL(&writer->queue, chunk, entry);
    if (writer->is_stopped)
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
