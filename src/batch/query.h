/* A query is a question that a job's owner asks of the running job, as with
 * --status.  Slot 0's launcher answers it with text that is ready to print, so
 * the two ends need not be of one version.  Queries travel over a local socket
 * (query_socket.h) or through files on the access point (query_files.h):
 *
 *     the request    ID KIND text|json NEWLINE
 *     the answer     ID STATUS LENGTH NEWLINE, and LENGTH bytes
 */
#ifndef PCL_BATCH_QUERY_H
#define PCL_BATCH_QUERY_H

#include "base/buf.h"

enum query_kind {
    QUERY_UNKNOWN, /* from a later version */
    QUERY_STATUS,
    QUERY_STACKS,
    QUERY_KIND_COUNT,
};

enum {
    QUERY_ID_SIZE = 17,
    QUERY_REQUEST_MAX = 128,
    QUERY_ANSWER_MAX = 512 << 20,
    QUERY_SECONDS = 20, /* how long a client waits for its answer */
};

struct query_request {
    char id[QUERY_ID_SIZE]; /* random hex digits */
    enum query_kind kind;
    bool json;
};

struct query_answer {
    int status; /* the client's exit status; unless 0, TEXT is one message */
    struct buf text;
};

/* A request in the launcher, while it is being answered. */
struct query {
    struct query_request request;
    /* Set by the channel, and cleared if that closes first. */
    void (*deliver)(struct query_answer *answer, void *channel);
    void *channel;
};

/* Start to answer QUERY.  Call query_finish() exactly once, now or later. */
typedef void (*query_f)(struct query *query, void *arg);

/* Send a copy of TEXT as the answer, and free QUERY.  TEXT is whole lines for
 * stdout if STATUS is 0, and otherwise a message without a newline.  The client
 * and the channel may be gone by now. */
void query_finish(struct query *query, int status, const char *text);

/* Return the name of KIND, which is also that of its option. */
const char *query_kind_name(enum query_kind kind);

void query_request_pack(const struct query_request *request, struct buf *out);

/* Return whether TEXT starts with a whole request, and if so fill in REQUEST.
 */
bool query_request_unpack(const char *text, struct query_request *request);

void query_answer_pack(const struct query_answer *answer, const char *id,
                       struct buf *out);

/* Return whether IN starts with the whole answer to the request ID.  If so,
 * fill in ANSWER, whose text the caller releases. */
bool query_answer_unpack(const struct buf *in, const char *id,
                         struct query_answer *answer);

#endif
