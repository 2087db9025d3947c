/* One MPI world, which PMIx calls a namespace: its name, its plan, and how
 * far each of the ranks started or served here has come.  The PMIx and PMI
 * servers both write to it, so the job need not know which protocol a rank
 * speaks. */
#ifndef PCL_WORLD_WORLD_H
#define PCL_WORLD_WORLD_H

#include <stdbool.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "plan/binding.h"
#include "plan/plan.h"

enum { WORLD_STEM_SIZE = 37, WORLD_NAME_SIZE = WORLD_STEM_SIZE + 12 };

/* Of which ranks a client is told as it connects. */
enum key_scope { KEYS_AUTO, KEYS_ALL, KEYS_ISLAND };

enum client_state {
    CLIENT_ABSENT, /* it has not connected */
    CLIENT_ACTIVE,
    CLIENT_FINALIZED,
};

struct client {
    enum client_state state;
    int finalize_count; /* times that it has finalized; a script may run two
                           programs */
    bool has_fenced;
    bool has_exited;
    bool has_used_names; /* it has used the registry */
    bool has_failed;     /* it has died, wherever it ran, and the job goes on */
};

/* Of a rank of this slot. */
struct task {
    const char *program; /* borrowed */
    pid_t pid;           /* 0 until it starts */
    bool is_reaped;
    int wait_status;
    int requested_signal; /* the signal by which a rank has asked for its end,
                             or 0 */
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
    void (*protocol_error)(int rank, const char *how, const char *hint,
                           void *arg);
    /* Ranks that are served here have come through PMIx_Connect. */
    void (*connected)(void *arg);
};

/* All of it is borrowed. */
struct world_config {
    const char *name_stem;
    const char *tag_stem;
    const struct plan *plan;
    struct rank_binding *const *bindings;
    const struct apps *apps;
    const struct spawn_request *spawn;
    int slot;
};

/* Read-only outside src/serve, but for the tasks. */
struct world {
    char name[WORLD_NAME_SIZE]; /* unguessable; see docs/security.md */
    char tag[WORLD_NAME_SIZE];  /* unique, but may appear in file names */
    const struct plan *plan;
    struct rank_binding *const
        *bindings; /* by rank; at least those started or served here */
    const struct apps *apps;           /* NULL if each slot has its own one */
    const struct spawn_request *spawn; /* NULL for the first world */
    int slot;
    bool has_pmix_client;
    struct client *clients;   /* by rank */
    struct task *tasks;       /* by rank within the slot */
    TAILQ_HEAD(, wait) waits; /* oldest first */
    const struct world_ops *ops;
    void *arg;
    TAILQ_ENTRY(world) entry; /* in the hub */
};

struct world *world_create(const struct world_config *config,
                           const struct world_ops *ops, void *arg);
void world_destroy(struct world *world);

/* The name of world NUMBER in the job of SIBLING, whether or not it still runs.
 */
void world_sibling_name(const struct world *sibling, int number,
                        char name[WORLD_NAME_SIZE]);

/* Is the PMIx server of RANK in this slot? */
bool world_serves(const struct world *world, int rank);

/* That of RANK, which must be this slot's. */
struct task *world_task_of(const struct world *world, int rank);

void world_set_state(struct world *world, int rank, enum client_state state);

/* WAIT, with its members and only_rank set, is borrowed in between. */
void world_begin_wait(struct world *world, struct wait *wait);
void world_end_wait(struct world *world, struct wait *wait);

/* Is RANK, started or served here, known to be waiting in a fence? */
bool world_is_waiting(const struct world *world, int rank);

#endif
