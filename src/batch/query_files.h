/* Carries queries (query.h) to an HTCondor job, through files on the access
 * point.  Their names start with a stem, which both ends know:
 *
 *     STEM.request     Slot 0 creates this file to show that it listens, and
 *                      reads it through chirp.  A client locks it, writes its
 *                      request, and blanks that out again when it is done.
 *     STEM.answer.ID   Slot 0 writes this file, and removes it once the request
 *                      is gone.
 *
 * HTCondor sends the spool directory to each starting slot, and holds the job
 * if a file vanishes or shrinks meanwhile.  The request file therefore has a
 * fixed size, and nothing is removed until all slots have started. */
#ifndef PCL_BATCH_QUERY_FILES_H
#define PCL_BATCH_QUERY_FILES_H

#include "base/error.h"
#include "batch/query.h"
#include "batch/rendezvous.h"

/* The start of a stem's last component.  In a directory that several jobs
 * share, the job's cluster must follow it. */
#define QUERY_FILE_PREFIX RENDEZVOUS_FILE_PREFIX "query"
#define QUERY_REQUEST_SUFFIX ".request"
#define QUERY_ANSWER_INFIX ".answer."

/* query_files.c: slot 0's end. */

struct event_base;
struct query_files;

struct query_files_config {
    const char *stem; /* an absolute path on the access point */
    const char *chirp_config;
    query_f asked;
    /* Return whether every slot of the job has had its input. */
    bool (*has_started)(void *arg);
    void *arg;
};

/* Begin to listen after a second, so that a short job pays nothing.  Of several
 * launchers in one slot, one listens at a time.  The strings are copied. */
struct query_files *query_files_create(struct event_base *loop,
                                       const struct query_files_config *config);

/* Remove the files, waiting a few seconds at most.  FILES may be NULL. */
void query_files_destroy(struct query_files *files);

/* query_files_client.c: the owner's end. */

enum query_outcome {
    QUERY_ANSWERED,
    QUERY_UNHEARD,    /* no launcher listens, or it has stopped listening */
    QUERY_UNANSWERED, /* in time, or before the job has ended */
    QUERY_REFUSED,    /* the files cannot be used */
};

/* Send REQUEST and wait for ANSWER, whose text the caller releases.  Every few
 * seconds, give up unless IS_RUNNING(ARG).  ERROR is set for the last two
 * outcomes. */
enum query_outcome query_files_ask(const char *stem,
                                   const struct query_request *request,
                                   bool (*is_running)(void *arg), void *arg,
                                   struct query_answer *answer,
                                   struct error *error);

#endif
