#include "batch/condor_job_attrs.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "batch/condor_chirp.h"

enum { PAUSE_SECONDS = 2, LAST_SECONDS = 3 };

static const char *const names[BULLETIN_ITEM_COUNT] = {
    [BULLETIN_PHASE] = "PclPhase",
    [BULLETIN_SLOTS_JOINED] = "PclSlotsJoined",
    [BULLETIN_RANKS] = "PclRanks",
    [BULLETIN_FAILURE] = "PclFailure",
};

struct bulletin {
    char *chirp_config;
    pthread_t thread;
    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t changed;
    char *unsent[BULLETIN_ITEM_COUNT]; /* expressions, or NULL */
    bool has_news;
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
static bool bulletin_take(struct bulletin *bulletin, int pause,
                          char *expressions[BULLETIN_ITEM_COUNT])
{
    const struct timespec end = time_in(pause);

    pthread_mutex_lock(&bulletin->lock);
    while (!bulletin->is_closing &&
           pthread_cond_timedwait(&bulletin->changed, &bulletin->lock, &end) ==
               0)
        continue;
    while (!bulletin->is_closing && !bulletin->has_news)
        pthread_cond_wait(&bulletin->changed, &bulletin->lock);
    memcpy(expressions, bulletin->unsent, sizeof(bulletin->unsent));
    memset(bulletin->unsent, 0, sizeof(bulletin->unsent));
    bulletin->has_news = false;
    bool is_open = !bulletin->is_closing;
    pthread_mutex_unlock(&bulletin->lock);
    return is_open;
}

/* The phase last, so that whoever sees it finds the rest. */
static void bulletin_send(const struct bulletin *bulletin,
                          char *expressions[BULLETIN_ITEM_COUNT])
{
    struct chirp *chirp = NULL;
    int rc = chirp_connect(bulletin->chirp_config, &chirp);

    for (int item = BULLETIN_ITEM_COUNT - 1; item >= 0; item--) {
        if (rc == 0 && expressions[item])
            rc = chirp_set_attribute(chirp, names[item], expressions[item]);
        free(expressions[item]);
    }
    chirp_destroy(chirp);
}

/* The first pause keeps out of the way of the slots that are joining. */
static void *thread_main(void *arg)
{
    char *expressions[BULLETIN_ITEM_COUNT];

    for (bool is_open = true; is_open;) {
        is_open = bulletin_take(arg, PAUSE_SECONDS, expressions);
        bulletin_send(arg, expressions);
    }
    return NULL;
}

static void bulletin_free(struct bulletin *bulletin)
{
    for (int item = 0; item < BULLETIN_ITEM_COUNT; item++)
        free(bulletin->unsent[item]);
    free(bulletin->chirp_config);
    free(bulletin);
}

struct bulletin *bulletin_create(const struct slot *slot)
{
    const char *config = getenv("_CONDOR_CHIRP_CONFIG");
    const char *node = getenv("_CONDOR_PROCNO");

    /* With --local, every node has a slot 0.  A rank's own launch is not the
     * job. */
    if (!slot->scratch || !config || getenv("PCL_RANK") ||
        (node && strcmp(node, "0") != 0))
        return NULL;
    struct bulletin *bulletin = xcalloc(1, sizeof(*bulletin));
    *bulletin = (struct bulletin){.chirp_config = xstrdup(config),
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER};
    /* An earlier attempt's must not stand. */
    bulletin_set_number(bulletin, BULLETIN_RANKS, 0);
    bulletin_set_text(bulletin, BULLETIN_FAILURE, "");
    if (pthread_create(&bulletin->thread, NULL, thread_main, bulletin) == 0)
        return bulletin;
    bulletin_free(bulletin);
    return NULL;
}

void bulletin_destroy(struct bulletin *bulletin)
{
    const struct timespec end = time_in(LAST_SECONDS);

    if (!bulletin)
        return;
    pthread_mutex_lock(&bulletin->lock);
    bulletin->is_closing = true;
    pthread_cond_signal(&bulletin->changed);
    pthread_mutex_unlock(&bulletin->lock);
    /* A thread that is stuck keeps it until we exit. */
    if (pthread_timedjoin_np(bulletin->thread, NULL, &end) == 0)
        bulletin_free(bulletin);
}

/* Takes EXPRESSION. */
static void bulletin_set(struct bulletin *bulletin, enum bulletin_item item,
                         char *expression)
{
    if (!bulletin) {
        free(expression);
        return;
    }
    pthread_mutex_lock(&bulletin->lock);
    free(bulletin->unsent[item]);
    bulletin->unsent[item] = expression;
    bulletin->has_news = true;
    pthread_cond_signal(&bulletin->changed);
    pthread_mutex_unlock(&bulletin->lock);
}

/* How a backslash is read depends on the ad's dialect, so there is none in it,
 * and no quote that would need one. */
void bulletin_set_text(struct bulletin *bulletin, enum bulletin_item item,
                       const char *text)
{
    char *plain = text_printable(text);

    for (char *letter = plain; (letter = strpbrk(letter, "\"\\"));)
        *letter = *letter == '"' ? '\'' : '/';
    bulletin_set(bulletin, item, xasprintf("\"%.1000s\"", plain));
    free(plain);
}

void bulletin_set_number(struct bulletin *bulletin, enum bulletin_item item,
                         int number)
{
    bulletin_set(bulletin, item, xasprintf("%d", number));
}
