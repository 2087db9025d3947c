/* The text of the PMI-1 protocol.  A request is one line of NAME=VALUE words,
 * the first of which is the command.  No I/O. */
#ifndef PCL_PMI_PMI_WIRE_H
#define PCL_PMI_PMI_WIRE_H

#include <stddef.h>

#include "plan/plan.h"

enum {
    PMI_LINE_MAX = 4096,
    PMI_FIELDS_MAX = 16,
    PMI_NO_TAG = -1,
    /* Announced to clients; each counts the final NUL. */
    PMI_NAME_MAX = 256,
    PMI_KEY_MAX = 64,
    PMI_VALUE_MAX = 1024,
};

struct pmi_request {
    struct {
        const char *name;
        const char *value;
    } fields[PMI_FIELDS_MAX];
    size_t count;
};

/* Cut up LINE, which has no newline and which REQUEST then points into.
 * 0, or -1 if it is not a request. */
int pmi_request_parse(struct pmi_request *request, char *line);

/* The value of NAME, or NULL. */
const char *pmi_request_get(const struct pmi_request *request,
                            const char *name);

/* The value of PMI_process_mapping, which tells the MPICH family which ranks
 * share /dev/shm.  The caller frees it. */
char *pmi_process_mapping(const struct plan *plan);

/* The members, by rank, of the barrier that RANK enters with GROUP:
 * "WORLD:tag", "NODE:tag", "0,2,5:tag", or NULL for the world and PMI_NO_TAG.
 * The caller frees them.  NULL if it is malformed or leaves out RANK. */
bool *pmi_group_parse(const char *group, const struct plan *plan, int rank,
                      int *tag);

#endif
