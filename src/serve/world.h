/* One MPI world, which PMIx calls a namespace: its name, its plan, and how
 * far each of the ranks started or served here has come.  The PMIx and PMI
 * servers both write to it, so the job need not know which protocol a rank
 * speaks. */
#ifndef PCL_SERVE_WORLD_H
#define PCL_SERVE_WORLD_H

#include <stdbool.h>
#include <sys/queue.h>

#include "plan/place.h"
#include "plan/plan.h"

enum { WORLD_NAME_SIZE = 40 };

enum client_state {
    CLIENT_ABSENT, /* it has not connected */
    CLIENT_ACTIVE,
    CLIENT_FINALIZED,
};

struct client {
    enum client_state state;
    int rounds; /* times that it has finalized; a script may run two programs */
    bool has_fenced;
    bool has_exited;
};

/* Ranks that are waiting in a fence, as far as a server can tell. */
struct wait {
    const bool *members; /* by rank; NULL for the whole world */
    int only_rank;       /* the one that waits, or -1 for all members here */
    double since;
    TAILQ_ENTRY(wait) entry;
};

struct world_ops {
    /* RANK has connected or finalized. */
    void (*changed)(int rank, void *arg);
    /* TEXT is the rank's own, and may be empty. */
    void (*aborted)(int rank, int code, const char *text, void *arg);
    /* RANK broke the protocol, and is no longer served. */
    void (*misbehaved)(int rank, const char *how, void *arg);
};

/* Read-only but for the functions below. */
struct world {
    char name[WORLD_NAME_SIZE]; /* unguessable; see docs/security.md */
    char tag[WORLD_NAME_SIZE];  /* unique, but may appear in file names */
    const struct plan *plan;
    struct place *const *places; /* by rank; of those started or served here */
    int slot;
    bool has_pmix_client;
    struct client *clients;   /* by rank */
    TAILQ_HEAD(, wait) waits; /* oldest first */
    const struct world_ops *ops;
    void *arg;
};

/* Borrows PLAN and PLACES. */
struct world *world_create(const char *name, const char *tag,
                           const struct plan *plan, struct place *const *places,
                           int slot, const struct world_ops *ops, void *arg);
void world_destroy(struct world *world);

/* Is the PMIx server of RANK in this slot? */
bool world_serves(const struct world *world, int rank);

void world_set_state(struct world *world, int rank, enum client_state state);
void world_note_exit(struct world *world, int rank);

/* WAIT, with its members and only_rank set, is borrowed in between. */
void world_begin_wait(struct world *world, struct wait *wait);
void world_end_wait(struct world *world, struct wait *wait);

/* Is RANK, started or served here, known to be waiting in a fence? */
bool world_is_waiting(const struct world *world, int rank);

#endif
