/* What has been found of the hosts, good or bad.  Equal findings are kept once,
 * with all of their hosts.  No I/O. */
#ifndef PCL_PLAN_FINDINGS_H
#define PCL_PLAN_FINDINGS_H

#include "base/error.h"
#include "base/strv.h"

enum severity {
    SEVERITY_OK,
    SEVERITY_WARNING, /* the job would run, and not as well as it could */
    SEVERITY_FAILURE, /* the job could not run */
};

/* In the order of the table. */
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
    char *hint; /* empty if none is needed */
    struct strv hosts;
};

/* Read-only.  A zeroed list is empty. */
struct findings {
    struct finding *items;
    size_t count;
};

/* What is found, but for the words. */
struct finding_key {
    const char *host;
    enum check check;
    enum severity severity;
    const char *hint; /* or NULL */
};

void findings_release(struct findings *findings);
void findings_add(struct findings *findings, struct finding_key key,
                  const char *format, ...) PRINTF_LIKE(3, 4);

/* Add a finding with ERROR's text and hint. */
void findings_add_error(struct findings *findings, struct finding_key key,
                        const struct error *error);

/* Of those about CHECK or, with CHECK_COUNT, of all. */
enum severity findings_worst(const struct findings *findings, enum check check);

/* Return CHECK's warnings and failures, of which there must be at least one, as
 * one error whose text is "on n1,n2: TEXT". */
struct error findings_summarize(const struct findings *findings,
                                enum check check);

/* Without their hosts; they are unpacked as HOST's. */
void findings_pack(const struct findings *findings, struct buf *out);
void findings_unpack(struct findings *findings, const char *host,
                     struct reader *reader);

/* For --check.  The caller frees them; the second is NULL without Jansson. */
char *findings_as_text(const struct findings *findings);
char *findings_as_json(const struct findings *findings);

#endif
