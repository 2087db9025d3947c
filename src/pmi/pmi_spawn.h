/* Parser for the PMI-1 spawn request, which has one block of NAME=VALUE lines
 * for each program, from "mcmd=spawn" to "endcmd".  It does no I/O. */
#ifndef PCL_PMI_PMI_SPAWN_H
#define PCL_PMI_PMI_SPAWN_H

#include "plan/app.h"

enum pmi_spawn_state {
    PMI_SPAWN_UNFINISHED,
    PMI_SPAWN_FINISHED,
    PMI_SPAWN_MALFORMED
};

/* A request that is being parsed.  The struct owns its members. */
struct pmi_spawn {
    struct spawn_request spawn; /* the caller fills in the parent */
    struct strv unknown_keys;   /* MPI_Info keys that are not supported */
    /* The remaining members are private to the parser. */
    struct strv block; /* the lines of the current block */
    size_t size;       /* bytes received so far */
    int block_count;
    int expected_blocks;
    bool is_malformed;
};

struct pmi_spawn *pmi_spawn_create(void);
void pmi_spawn_destroy(struct pmi_spawn *request);

/* Parse the next LINE and return the request's state.  A malformed request
 * stays PMI_SPAWN_UNFINISHED until its last line, so that all of it is
 * consumed. */
enum pmi_spawn_state pmi_spawn_feed(struct pmi_spawn *request,
                                    const char *line);

#endif
