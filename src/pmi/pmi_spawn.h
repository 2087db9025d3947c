/* The text of PMI-1's spawn request: for each program a block of NAME=VALUE
 * lines, from "mcmd=spawn" to "endcmd".  No I/O. */
#ifndef PCL_PMI_PMI_SPAWN_H
#define PCL_PMI_PMI_SPAWN_H

#include "plan/app.h"

enum pmi_spawn_state {
    PMI_SPAWN_UNFINISHED,
    PMI_SPAWN_FINISHED,
    PMI_SPAWN_MALFORMED
};

/* It owns its members. */
struct pmi_spawn {
    struct spawn_request spawn; /* without its parent */
    struct strv unknown_keys;   /* of MPI's info */
    /* The rest is private. */
    struct strv block;
    size_t size;
    int block_count;
    int total;
    bool is_malformed;
};

struct pmi_spawn *pmi_spawn_create(void);
void pmi_spawn_destroy(struct pmi_spawn *request);

/* Take the next LINE.  A malformed request is still read to its end. */
enum pmi_spawn_state pmi_spawn_feed(struct pmi_spawn *request,
                                    const char *line);

#endif
