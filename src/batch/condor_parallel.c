#include "batch/condor_parallel.h"

#include <limits.h>
#include <stdlib.h>

#include "batch/condor_classad.h"

static void variable_set_number(const char *name, int number)
{
    char *text = xasprintf("%d", number);

    setenv(name, text, false);
    free(text);
}

/* condor_submit adds both attributes only in the parallel universe.  A job
 * that was submitted with -spool has a spool directory in any case. */
static int ad_check_rendezvous(const struct classad *ad, struct error *error)
{
    int date = 0;
    bool has_chirp = classad_is_true(ad, "WantIOProxy");
    bool has_spool = classad_is_true(ad, "JobRequiresSandbox") ||
                     classad_int(ad, "StageInStart", 1, INT_MAX, &date) == 0;

    if (has_chirp && has_spool)
        return 0;
    error_set(error, "the slots of a job with WantParallelScheduling cannot "
                     "rendezvous without chirp and a spool directory");
    return error_set_hint(error, "add %s%s%s to the submit file",
                          has_chirp ? "" : "'+WantIOProxy = true'",
                          has_chirp || has_spool ? "" : " and ",
                          has_spool ? "" : "'+JobRequiresSandbox = true'");
}

static int ad_export(const struct classad *ad, struct error *error)
{
    char *spool = classad_string(ad, "RemoteSpoolDir");
    int node = 0;
    int count = 1;

    if (spool && classad_is_true(ad, "WantParallelScheduling") &&
        classad_int(ad, "Node", 0, INT_MAX, &node) == 0 &&
        classad_int(ad, "CurrentHosts", 1, INT_MAX, &count) == 0) {
        variable_set_number("_CONDOR_PROCNO", node);
        variable_set_number("_CONDOR_NPROCS", count);
        setenv("_CONDOR_REMOTE_SPOOL_DIR", spool, false);
    }
    free(spool);
    return count > 1 ? ad_check_rendezvous(ad, error) : 0;
}

/* An unreadable ad is reported when the slot is described. */
int condor_parallel_export(struct error *error)
{
    const char *path = getenv("_CONDOR_JOB_AD");
    struct error ignored;

    if (!path || getenv("_CONDOR_NPROCS"))
        return 0;
    struct classad *ad = classad_load(path, &ignored);
    int rc = ad ? ad_export(ad, error) : 0;

    classad_destroy(ad);
    return rc;
}
