/* A rendezvous in the job's spool directory on the access point, over chirp.
 *
 * The spool outlives an eviction or a hold, so a note's file name identifies
 * the attempt to run the job, by its JobCurrentStartDate.  That attribute is
 * read through chirp, which always uses node 0's ad, because the slots' ad
 * files can disagree.  NumShadowStarts would not do: it also grows when a
 * restarted schedd reconnects. */
#include <stdlib.h>
#include <string.h>

#include "base/strv.h"
#include "base/text.h"
#include "batch/condor_chirp.h"
#include "batch/query_files.h"
#include "batch/rendezvous.h"

enum { ATTEMPT_DIGITS_MAX = 20, PUT_TRIES = 3 };

struct spool {
    struct rendezvous rendezvous;
    char *directory;
    char *config;
    struct chirp *chirp; /* NULL between connections */
    char *attempt;       /* NULL until known */
};

static int spool_fail(int code, struct error *error)
{
    if (code == CHIRP_DISABLED || code == CHIRP_NO_CONFIG) {
        error_set(error,
                  "the slots cannot rendezvous because chirp is disabled");
        return error_set_hint(
            error, "remove any '+WantIOProxy = false' from the submit file, or "
                   "ask the pool's administrator to set ENABLE_CHIRP, "
                   "ENABLE_CHIRP_IO and ENABLE_CHIRP_UPDATES to true");
    }
    return error_set(
        error, "the slots cannot rendezvous in the job's spool directory: %s",
        chirp_strerror(code));
}

static int spool_read_attempt(struct spool *spool)
{
    struct buf date = {0};
    int rc = chirp_get_attribute(spool->chirp, "JobCurrentStartDate", &date);
    size_t digits = strspn(buf_text(&date), "0123456789");

    if (rc == 0 && (digits == 0 || digits > ATTEMPT_DIGITS_MAX))
        rc = CHIRP_UNKNOWN;
    if (rc == 0)
        spool->attempt = xstrndup(date.data, digits);
    buf_release(&date);
    return rc;
}

static int spool_connect(struct spool *spool)
{
    int rc = spool->chirp ? 0 : chirp_connect(spool->config, &spool->chirp);

    return rc < 0 || spool->attempt ? rc : spool_read_attempt(spool);
}

static void spool_disconnect(struct spool *spool)
{
    chirp_destroy(spool->chirp);
    spool->chirp = NULL;
}

/* The attempt must be known.  The caller frees the result. */
static char *spool_path(const struct spool *spool, const char *name)
{
    return xasprintf("%s/" RENDEZVOUS_FILE_PREFIX "%s.%s", spool->directory,
                     spool->attempt, name);
}

/* Write SOURCE to the note NAME or, if SOURCE is NULL, read the file into
 * TARGET. Return 0 or a CHIRP_ code. */
static int spool_transfer(struct spool *spool, const char *name,
                          const struct buf *source, struct buf *target)
{
    int rc = spool_connect(spool);

    if (rc == 0) {
        char *path = spool_path(spool, name);

        rc = source ? chirp_put_file(spool->chirp, path, source)
                    : chirp_get_file(spool->chirp, path, target);
        free(path);
    }
    if (rc == CHIRP_BROKEN)
        spool_disconnect(spool);
    return rc;
}

static int spool_put(struct rendezvous *rendezvous, const char *name,
                     const struct buf *text, struct error *error)
{
    int rc = CHIRP_TRY_AGAIN;

    for (int i = 0; i < PUT_TRIES && chirp_is_transient(rc); i++)
        rc = spool_transfer((struct spool *)rendezvous, name, text, NULL);
    return rc < 0 ? spool_fail(rc, error) : 0;
}

static int spool_get(struct rendezvous *rendezvous, const char *name,
                     struct buf *text, struct error *error)
{
    int rc = spool_transfer((struct spool *)rendezvous, name, NULL, text);

    if (rc == 0 || rc == CHIRP_MISSING || chirp_is_transient(rc))
        return 0;
    return spool_fail(rc, error);
}

static void spool_list_files(struct spool *spool, struct strv *files)
{
    struct buf listing = {0};

    if (spool_connect(spool) == 0 &&
        chirp_list(spool->chirp, spool->directory, &listing) == CHIRP_BROKEN)
        spool_disconnect(spool);
    strv_split(files, buf_text(&listing), "\n");
    buf_release(&listing);
}

static void spool_list(struct rendezvous *rendezvous, struct strv *names)
{
    struct spool *spool = (struct spool *)rendezvous;
    struct strv files = {0};

    spool_list_files(spool, &files);
    if (files.count == 0)
        return;
    char *prefix = xasprintf(RENDEZVOUS_FILE_PREFIX "%s.", spool->attempt);
    for (size_t i = 0; i < files.count; i++) {
        if (text_starts_with(files.items[i], prefix))
            strv_append(names, files.items[i] + strlen(prefix));
    }
    free(prefix);
    strv_release(&files);
}

static void spool_remove(struct rendezvous *rendezvous, const char *name)
{
    struct spool *spool = (struct spool *)rendezvous;

    if (spool_connect(spool) < 0)
        return;
    char *path = spool_path(spool, name);
    if (chirp_unlink(spool->chirp, path) == CHIRP_BROKEN)
        spool_disconnect(spool);
    free(path);
}

static void spool_clear(struct rendezvous *rendezvous)
{
    struct spool *spool = (struct spool *)rendezvous;
    struct strv names = {0};

    spool_list_files(spool, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (!text_starts_with(names.items[i], RENDEZVOUS_FILE_PREFIX) ||
            text_starts_with(names.items[i], QUERY_FILE_PREFIX))
            continue;
        char *path = xasprintf("%s/%s", spool->directory, names.items[i]);
        chirp_unlink(spool->chirp, path);
        free(path);
    }
    strv_release(&names);
}

static void spool_close(struct rendezvous *rendezvous)
{
    spool_disconnect((struct spool *)rendezvous);
}

static void spool_destroy(struct rendezvous *rendezvous)
{
    struct spool *spool = (struct spool *)rendezvous;

    spool_disconnect(spool);
    free(spool->directory);
    free(spool->config);
    free(spool->attempt);
    free(spool);
}

struct rendezvous *rendezvous_spool_create(const char *directory,
                                           const char *chirp_config,
                                           struct error *error)
{
    if (!chirp_config) {
        spool_fail(CHIRP_NO_CONFIG, error);
        return NULL;
    }
    struct spool *spool = xcalloc(1, sizeof(*spool));
    spool->rendezvous = (struct rendezvous){
        .put = spool_put,
        .get = spool_get,
        .destroy = spool_destroy,
        .list = spool_list,
        .remove = spool_remove,
        .clear = spool_clear,
        .disconnect = spool_close,
        .identity = xstrdup(directory),
        .is_input = true,
        .may_lose_record = true,
    };
    spool->directory = xstrdup(directory);
    spool->config = xstrdup(chirp_config);
    return &spool->rendezvous;
}
