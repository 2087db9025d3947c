#include "base/worker.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <time.h>

#include "base/job_limits.h"
#include "base/mailbox.h"

enum { NANOSECONDS = 1000000000 };

/* This is longer than the interval of the launcher's polls. */
static const double default_idle_seconds = 1.5;

struct work {
    worker_f run;
    worker_f done;
    void *arg;
    STAILQ_ENTRY(work) entry;
};

struct worker {
    struct mailbox *mailbox;
    double idle_seconds;
    pthread_t thread;
    bool has_thread;      /* THREAD has yet to be joined */
    pthread_mutex_t lock; /* protects the fields below */
    pthread_cond_t changed;
    STAILQ_HEAD(, work) queue;
    bool is_running; /* the thread will look at the queue again */
    bool is_closing;
};

static struct timespec time_after(double seconds)
{
    struct timespec time;

    clock_gettime(CLOCK_REALTIME, &time);
    long long nanoseconds = time.tv_nsec + (long long)(seconds * NANOSECONDS);
    time.tv_sec += (time_t)(nanoseconds / NANOSECONDS);
    time.tv_nsec = (long)(nanoseconds % NANOSECONDS);
    return time;
}

/* Wait up to SECONDS for the next item.  Return NULL if none has come. */
static struct work *worker_take(struct worker *worker, double seconds)
{
    const struct timespec deadline = time_after(seconds);
    int errnum = seconds > 0 ? 0 : ETIMEDOUT;

    pthread_mutex_lock(&worker->lock);
    while (STAILQ_EMPTY(&worker->queue) && !worker->is_closing && errnum == 0)
        errnum =
            pthread_cond_timedwait(&worker->changed, &worker->lock, &deadline);
    struct work *work = STAILQ_FIRST(&worker->queue);
    if (work)
        STAILQ_REMOVE_HEAD(&worker->queue, entry);
    else
        worker->is_running = false;
    pthread_mutex_unlock(&worker->lock);
    return work;
}

static void worker_serve(struct worker *worker, double seconds)
{
    struct work *work = NULL;

    while ((work = worker_take(worker, seconds))) {
        work->run(work->arg);
        if (work->done)
            mailbox_post(worker->mailbox, work->done, work->arg);
        free(work);
    }
}

static void *thread_main(void *worker)
{
    worker_serve(worker, ((struct worker *)worker)->idle_seconds);
    return NULL;
}

struct worker *worker_create(struct event_base *loop, struct error *error)
{
    struct mailbox *mailbox = mailbox_create(loop, error);

    if (!mailbox)
        return NULL;
    struct worker *worker = xcalloc(1, sizeof(*worker));
    *worker = (struct worker){.mailbox = mailbox,
                              .idle_seconds = default_idle_seconds,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&worker->queue);
    return worker;
}

void worker_keep_thread(struct worker *worker)
{
    worker->idle_seconds = SECONDS_MAX;
}

static void worker_start(struct worker *worker)
{
    if (worker->has_thread)
        pthread_join(worker->thread, NULL);
    worker->has_thread =
        pthread_create(&worker->thread, NULL, thread_main, worker) == 0;
    if (!worker->has_thread)
        worker_serve(worker, 0);
}

void worker_submit(struct worker *worker, worker_f run, worker_f done,
                   void *arg)
{
    struct work *work = xcalloc(1, sizeof(*work));

    *work = (struct work){.run = run, .done = done, .arg = arg};
    pthread_mutex_lock(&worker->lock);
    STAILQ_INSERT_TAIL(&worker->queue, work, entry);
    bool needs_thread = !worker->is_running && !worker->is_closing;
    worker->is_running |= needs_thread;
    pthread_mutex_unlock(&worker->lock);
    if (needs_thread)
        worker_start(worker);
    else
        pthread_cond_signal(&worker->changed);
}

bool worker_destroy(struct worker *worker, double seconds)
{
    const struct timespec deadline = time_after(seconds);

    if (!worker)
        return true;
    pthread_mutex_lock(&worker->lock);
    worker->is_closing = true;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->changed);
    if (worker->has_thread &&
        pthread_timedjoin_np(worker->thread, NULL, &deadline) != 0) {
        mailbox_detach(worker->mailbox);
        return false;
    }
    mailbox_drain(worker->mailbox);
    /* A DONE callback may have submitted more, which is dropped. */
    for (struct work *work; (work = worker_take(worker, 0));)
        free(work);
    mailbox_destroy(worker->mailbox);
    free(worker);
    return true;
}
