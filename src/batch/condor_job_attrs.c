#include "batch/condor_job_attrs.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "batch/condor_chirp.h"
#include "batch/condor_gang.h"

enum { PAUSE_SECONDS = 2, FLUSH_SECONDS = 3 };

static const char *const names[JOB_ATTR_COUNT] = {
    [JOB_ATTR_PHASE] = "PclPhase",
    [JOB_ATTR_SLOTS_JOINED] = "PclSlotsJoined",
    [JOB_ATTR_RANKS] = "PclRanks",
    [JOB_ATTR_FAILURE] = "PclFailure",
    [JOB_ATTR_PEAK_MEMORY] = "PclPeakMemory",
    [JOB_ATTR_GANG_FILES] = "PclGangFiles",
    [JOB_ATTR_RESTARTS] = "PclRestarts",
};

struct job_attrs {
    char *chirp_config;
    int gang_size; /* or 0 */
    int cluster;
    bool labels_batch_name;
    bool labels_description;
    pthread_t thread;
    pthread_mutex_t lock; /* protects the fields below */
    pthread_cond_t changed;
    char *unsent[JOB_ATTR_COUNT]; /* expressions, or NULL */
    bool has_update;
    bool is_closing;
};

static struct timespec deadline_after(int seconds)
{
    struct timespec time;

    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_sec += seconds;
    return time;
}

/* Wait PAUSE seconds and then for an update, and move the unsent values to
 * EXPRESSIONS.  Closing ends both waits.  Return whether more may follow. */
static bool job_attrs_take(struct job_attrs *attrs, int pause,
                           char *expressions[JOB_ATTR_COUNT])
{
    const struct timespec end = deadline_after(pause);

    pthread_mutex_lock(&attrs->lock);
    while (!attrs->is_closing &&
           pthread_cond_timedwait(&attrs->changed, &attrs->lock, &end) == 0)
        continue;
    while (!attrs->is_closing && !attrs->has_update)
        pthread_cond_wait(&attrs->changed, &attrs->lock);
    memcpy(expressions, attrs->unsent, sizeof(attrs->unsent));
    memset(attrs->unsent, 0, sizeof(attrs->unsent));
    attrs->has_update = false;
    bool is_open = !attrs->is_closing;
    pthread_mutex_unlock(&attrs->lock);
    return is_open;
}

static int job_attrs_send_one(const struct job_attrs *attrs,
                              struct chirp *chirp, enum job_attr attr,
                              const char *expression)
{
    int rc = 0;

    if (attr != JOB_ATTR_LABEL)
        return chirp_set_attribute(chirp, names[attr], expression);
    if (attrs->labels_batch_name)
        rc = chirp_set_attribute(chirp, "JobBatchName", expression);
    if (attrs->labels_description && rc == 0)
        rc = chirp_set_attribute(chirp, "JobDescription", expression);
    return rc;
}

/* Send and free EXPRESSIONS.  PclPhase goes last, so that anyone who sees a new
 * phase also finds the attributes that belong to it. */
static void job_attrs_send(const struct job_attrs *attrs,
                           char *expressions[JOB_ATTR_COUNT])
{
    struct chirp *chirp = NULL;
    int rc = chirp_connect(attrs->chirp_config, &chirp);

    for (int attr = JOB_ATTR_COUNT - 1; attr >= 0; attr--) {
        if (rc == 0 && expressions[attr])
            rc = job_attrs_send_one(attrs, chirp, (enum job_attr)attr,
                                    expressions[attr]);
        free(expressions[attr]);
    }
    chirp_destroy(chirp);
}

/* The pause before the first update leaves the shadow free for the slots that
 * are joining. */
static void *thread_main(void *arg)
{
    char *expressions[JOB_ATTR_COUNT];

    for (bool is_open = true; is_open;) {
        is_open = job_attrs_take(arg, PAUSE_SECONDS, expressions);
        job_attrs_send(arg, expressions);
    }
    return NULL;
}

static void job_attrs_free(struct job_attrs *attrs)
{
    for (int attr = 0; attr < JOB_ATTR_COUNT; attr++)
        free(attrs->unsent[attr]);
    free(attrs->chirp_config);
    free(attrs);
}

struct job_attrs *job_attrs_create(const struct slot *slot)
{
    if (!slot->chirp_config)
        return NULL;
    struct job_attrs *attrs = xcalloc(1, sizeof(*attrs));
    *attrs = (struct job_attrs){.chirp_config = xstrdup(slot->chirp_config),
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER};
    /* Overwrite any values left by an earlier run of this job. */
    job_attrs_set_number(attrs, JOB_ATTR_RANKS, 0);
    job_attrs_set_text(attrs, JOB_ATTR_FAILURE, "");
    if (slot->gang) {
        attrs->gang_size = slot->count;
        attrs->cluster = slot->gang->cluster;
        attrs->labels_batch_name = !slot->gang->has_batch_name;
        attrs->labels_description = !slot->gang->has_description;
        job_attrs_set_text(attrs, JOB_ATTR_GANG_FILES, slot->query_stem);
    }
    if (pthread_create(&attrs->thread, NULL, thread_main, attrs) == 0)
        return attrs;
    job_attrs_free(attrs);
    return NULL;
}

void job_attrs_destroy(struct job_attrs *attrs)
{
    const struct timespec end = deadline_after(FLUSH_SECONDS);

    if (!attrs)
        return;
    pthread_mutex_lock(&attrs->lock);
    attrs->is_closing = true;
    pthread_cond_signal(&attrs->changed);
    pthread_mutex_unlock(&attrs->lock);
    /* A stuck thread may still use ATTRS, so do not free it then. */
    if (pthread_timedjoin_np(attrs->thread, NULL, &end) == 0)
        job_attrs_free(attrs);
}

/* Queue EXPRESSION for sending, and take ownership of it. */
static void job_attrs_set(struct job_attrs *attrs, enum job_attr attr,
                          char *expression)
{
    if (!attrs) {
        free(expression);
        return;
    }
    pthread_mutex_lock(&attrs->lock);
    free(attrs->unsent[attr]);
    attrs->unsent[attr] = expression;
    attrs->has_update = true;
    pthread_cond_signal(&attrs->changed);
    pthread_mutex_unlock(&attrs->lock);
}

/* ClassAd dialects read a backslash differently, so replace backslashes, and
 * the quotes that would need one. */
void job_attrs_set_text(struct job_attrs *attrs, enum job_attr attr,
                        const char *text)
{
    char *plain = text_printable(text);

    for (char *letter = plain; (letter = strpbrk(letter, "\"\\"));)
        *letter = *letter == '"' ? '\'' : '/';
    job_attrs_set(attrs, attr, xasprintf("\"%.1000s\"", plain));
    free(plain);
}

void job_attrs_set_number(struct job_attrs *attrs, enum job_attr attr,
                          int number)
{
    job_attrs_set(attrs, attr, xasprintf("%d", number));
    if (attrs && attrs->gang_size && attr == JOB_ATTR_SLOTS_JOINED)
        job_attrs_set(attrs, JOB_ATTR_LABEL,
                      number < attrs->gang_size
                          ? xasprintf("\"%d: %d of %d" JOB_LABEL_END "\"",
                                      attrs->cluster, number, attrs->gang_size)
                          : xstrdup("undefined"));
}
