/* The results of checking the job's hosts, good or bad.  They make up the table
 * of --check, and the warnings and errors at start-up.  Equal findings are
 * stored once, with a list of their hosts.  These functions do no I/O. */
#ifndef PCL_PLAN_FINDINGS_H
#define PCL_PLAN_FINDINGS_H

#include "base/error.h"
#include "base/strv.h"

enum severity {
    SEVERITY_OK,
    SEVERITY_WARNING, /* the job would run, but not as well as it could */
    SEVERITY_FAILURE, /* the job could not run */
};

/* The subjects of the checks, in the order of the --check table. */
enum check {
    CHECK_PROGRAM,
    CHECK_MEMLOCK,
    CHECK_FILES,
    CHECK_DEV_SHM,
    CHECK_ISLANDS,
    CHECK_NETWORK,
    CHECK_HCAS,
    CHECK_FABRIC,
    CHECK_UCX,
    CHECK_GPUS,
    CHECK_GPUDIRECT,
    CHECK_COUNT,
};

struct finding {
    enum check check;
    enum severity severity;
    char *text;
    char *hint; /* how to fix the problem, or empty */
    struct strv hosts;
};

/* A list of findings, read-only outside findings.c.  A zeroed list is empty. */
struct findings {
    struct finding *items;
    size_t count;
};

/* All the attributes of a finding except its text.  The strings are
 * borrowed. */
struct finding_key {
    const char *host;
    enum check check;
    enum severity severity;
    const char *hint; /* or NULL */
};

void findings_release(struct findings *findings);

/* Add a finding, or add KEY's host to an existing finding with the same check,
 * severity and text. */
void findings_add(struct findings *findings, struct finding_key key,
                  const char *format, ...) PRINTF_LIKE(3, 4);

/* Add copies of the findings in MORE. */
void findings_merge(struct findings *findings, const struct findings *more);

/* Add a finding with ERROR's text and hint. */
void findings_add_error(struct findings *findings, struct finding_key key,
                        const struct error *error);

/* Return the highest severity among CHECK's findings, or among all findings if
 * CHECK is CHECK_COUNT. */
enum severity findings_worst(const struct findings *findings, enum check check);

/* Return CHECK's warnings and failures, of which there must be at least one, as
 * one error whose text is "on n1,n2: TEXT". */
struct error findings_summarize(const struct findings *findings,
                                enum check check);

/* Packing omits the hosts.  Unpacking adds each finding to FINDINGS for
 * HOST. */
void findings_pack(const struct findings *findings, struct buf *out);
void findings_unpack(struct findings *findings, const char *host,
                     struct reader *reader);

/* Return the output of --check, which the caller frees.  findings_as_json()
 * returns NULL in a build without Jansson. */
char *findings_as_text(const struct findings *findings);
char *findings_as_json(const struct findings *findings);

#endif
