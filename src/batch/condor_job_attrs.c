#include "batch/condor_job_attrs.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "batch/condor_chirp.h"

enum { PAUSE_SECONDS = 2, LAST_SECONDS = 3 };

static const char *const names[JOB_ATTR_COUNT] = {
    [JOB_ATTR_PHASE] = "PclPhase",
    [JOB_ATTR_SLOTS_JOINED] = "PclSlotsJoined",
    [JOB_ATTR_RANKS] = "PclRanks",
    [JOB_ATTR_FAILURE] = "PclFailure",
};

struct job_attrs {
    char *chirp_config;
    pthread_t thread;
    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t changed;
    char *unsent[JOB_ATTR_COUNT]; /* expressions, or NULL */
    bool has_update;
    bool is_closing;
};

static struct timespec time_in(int seconds)
{
    struct timespec time;

    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_sec += seconds;
    return time;
}

/* Waits for the pause, and for news.  Returns whether more may follow. */
static bool job_attrs_take(struct job_attrs *job_attrs, int pause,
                           char *expressions[JOB_ATTR_COUNT])
{
    const struct timespec end = time_in(pause);

    pthread_mutex_lock(&job_attrs->lock);
    while (!job_attrs->is_closing &&
           pthread_cond_timedwait(&job_attrs->changed, &job_attrs->lock,
                                  &end) == 0)
        continue;
    while (!job_attrs->is_closing && !job_attrs->has_update)
        pthread_cond_wait(&job_attrs->changed, &job_attrs->lock);
    memcpy(expressions, job_attrs->unsent, sizeof(job_attrs->unsent));
    memset(job_attrs->unsent, 0, sizeof(job_attrs->unsent));
    job_attrs->has_update = false;
    bool is_open = !job_attrs->is_closing;
    pthread_mutex_unlock(&job_attrs->lock);
    return is_open;
}

/* The phase last, so that whoever sees it finds the rest. */
static void job_attrs_send(const struct job_attrs *job_attrs,
                           char *expressions[JOB_ATTR_COUNT])
{
    struct chirp *chirp = NULL;
    int rc = chirp_connect(job_attrs->chirp_config, &chirp);

    for (int item = JOB_ATTR_COUNT - 1; item >= 0; item--) {
        if (rc == 0 && expressions[item])
            rc = chirp_set_attribute(chirp, names[item], expressions[item]);
        free(expressions[item]);
    }
    chirp_destroy(chirp);
}

/* The first pause keeps out of the way of the slots that are joining. */
static void *thread_main(void *arg)
{
    char *expressions[JOB_ATTR_COUNT];

    for (bool is_open = true; is_open;) {
        is_open = job_attrs_take(arg, PAUSE_SECONDS, expressions);
        job_attrs_send(arg, expressions);
    }
    return NULL;
}

static void job_attrs_free(struct job_attrs *job_attrs)
{
    for (int item = 0; item < JOB_ATTR_COUNT; item++)
        free(job_attrs->unsent[item]);
    free(job_attrs->chirp_config);
    free(job_attrs);
}

struct job_attrs *job_attrs_create(const struct slot *slot)
{
    const char *config = getenv("_CONDOR_CHIRP_CONFIG");
    const char *node = getenv("_CONDOR_PROCNO");

    /* With --local, every node has a slot 0.  A rank's own launch is not the
     * job. */
    if (!slot->scratch || !config || getenv("PCL_RANK") ||
        (node && strcmp(node, "0") != 0))
        return NULL;
    struct job_attrs *job_attrs = xcalloc(1, sizeof(*job_attrs));
    *job_attrs = (struct job_attrs){.chirp_config = xstrdup(config),
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .changed = PTHREAD_COND_INITIALIZER};
    /* An earlier attempt's must not stand. */
    job_attrs_set_number(job_attrs, JOB_ATTR_RANKS, 0);
    job_attrs_set_text(job_attrs, JOB_ATTR_FAILURE, "");
    if (pthread_create(&job_attrs->thread, NULL, thread_main, job_attrs) == 0)
        return job_attrs;
    job_attrs_free(job_attrs);
    return NULL;
}

void job_attrs_destroy(struct job_attrs *job_attrs)
{
    const struct timespec end = time_in(LAST_SECONDS);

    if (!job_attrs)
        return;
    pthread_mutex_lock(&job_attrs->lock);
    job_attrs->is_closing = true;
    pthread_cond_signal(&job_attrs->changed);
    pthread_mutex_unlock(&job_attrs->lock);
    /* A thread that is stuck keeps it until we exit. */
    if (pthread_timedjoin_np(job_attrs->thread, NULL, &end) == 0)
        job_attrs_free(job_attrs);
}

/* Takes EXPRESSION. */
static void job_attrs_set(struct job_attrs *job_attrs, enum job_attr item,
                          char *expression)
{
    if (!job_attrs) {
        free(expression);
        return;
    }
    pthread_mutex_lock(&job_attrs->lock);
    free(job_attrs->unsent[item]);
    job_attrs->unsent[item] = expression;
    job_attrs->has_update = true;
    pthread_cond_signal(&job_attrs->changed);
    pthread_mutex_unlock(&job_attrs->lock);
}

/* How a backslash is read depends on the ad's dialect, so there is none in it,
 * and no quote that would need one. */
void job_attrs_set_text(struct job_attrs *job_attrs, enum job_attr item,
                        const char *text)
{
    char *plain = text_printable(text);

    for (char *letter = plain; (letter = strpbrk(letter, "\"\\"));)
        *letter = *letter == '"' ? '\'' : '/';
    job_attrs_set(job_attrs, item, xasprintf("\"%.1000s\"", plain));
    free(plain);
}

void job_attrs_set_number(struct job_attrs *job_attrs, enum job_attr item,
                          int number)
{
    job_attrs_set(job_attrs, item, xasprintf("%d", number));
}
