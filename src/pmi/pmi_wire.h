/* The text formats of the PMI-1 protocol: requests, the process mapping and
 * barrier groups.  A request is one line of NAME=VALUE words, the first of
 * which is the command.  Nothing here does I/O. */
#ifndef PCL_PMI_PMI_WIRE_H
#define PCL_PMI_PMI_WIRE_H

#include <stddef.h>

#include "plan/plan.h"

enum {
    PMI_LINE_MAX = 4096, /* except for barriers and spawns */
    PMI_ABORT_MAX = 560, /* the bytes of an abort request that are kept */
    PMI_FIELDS_MAX = 16,
    PMI_NO_TAG = -1,
    /* MPICH up to 4.1 cuts a line that it writes or reads to fit this many
     * bytes, which include the newline and a NUL. */
    PMI_CLIENT_LINE_MAX = 1024,
    /* The limits announced to clients.  Each includes the final NUL.  The
     * longest put must fit the line, with 30 bytes for its field names.
     * Otherwise MPICH 4.0 and 4.1 take a smaller limit for values, and cut the
     * process mapping to it. */
    PMI_NAME_MAX = 64,
    PMI_KEY_MAX = 64,
    PMI_VALUE_MAX = PMI_CLIENT_LINE_MAX - PMI_NAME_MAX - PMI_KEY_MAX - 30,
};

#define PMI_GET_REPLY "cmd=get_result rc=0 msg=success value="

/* A client that ignores PMI_VALUE_MAX may store a value or port of up to this
 * many bytes, without the NUL.  The reply for a longer one would not fit. */
enum { PMI_STORED_MAX = PMI_CLIENT_LINE_MAX - sizeof(PMI_GET_REPLY "\n") };

struct pmi_request {
    struct {
        const char *name;
        const char *value;
    } fields[PMI_FIELDS_MAX];
    size_t count;
};

/* Split LINE, which has no newline, in place; REQUEST points into it.  Return
 * 0, or -1 if LINE is not a request. */
int pmi_request_parse(struct pmi_request *request, char *line);

/* Return the value of the field NAME, or NULL if there is none. */
const char *pmi_request_get(const struct pmi_request *request,
                            const char *name);

/* Return whether the LENGTH bytes at LINE begin an abort request. */
bool pmi_line_is_abort(const char *line, size_t length);

/* Parse the first LINE of an abort request in place, however long or malformed
 * it is.  Set *CODE, and return the message, which may be empty. */
const char *pmi_abort_parse(char *line, int *code);

/* Return the value of PMI_process_mapping, from which MPICH and its derivatives
 * learn which ranks share /dev/shm.  The caller frees it. */
char *pmi_process_mapping(const struct plan *plan);

/* Parse the GROUP with which RANK enters a barrier: "WORLD:tag", "NODE:tag",
 * "0,2,5:tag", or NULL for all ranks and PMI_NO_TAG.  Set *TAG, and return an
 * array, indexed by rank, that marks the members.  The caller frees it.  Return
 * NULL if GROUP is malformed or does not include RANK. */
bool *pmi_group_parse(const char *group, const struct plan *plan, int rank,
                      int *tag);

#endif
