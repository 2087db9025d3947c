/* The state of one world: an MPI_COMM_WORLD, which PMIx calls a namespace.
 *
 * A world holds its name, its plan (the map of ranks to slots), and the
 * progress of each rank that this slot's launcher starts or serves.  The PMIx
 * and PMI servers both update it, so the rest of the launcher need not know
 * which protocol a rank uses. */
#ifndef PCL_WORLD_WORLD_H
#define PCL_WORLD_WORLD_H

#include <stdbool.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "host/procfs.h"
#include "plan/binding.h"
#include "plan/plan.h"

enum { WORLD_STEM_SIZE = 37, WORLD_NAME_SIZE = WORLD_STEM_SIZE + 12 };

/* Which ranks have their keys registered with PMIx (--rank-keys): all, or only
 * those of the local island (the slots that share one PMIx server).  KEYS_AUTO
 * registers all unless the world is large. */
enum key_scope { KEYS_AUTO, KEYS_ALL, KEYS_ISLAND };

enum client_state {
    CLIENT_ABSENT, /* the rank has not connected */
    CLIENT_ACTIVE,
    CLIENT_FINALIZED,
};

/* A rank as a client of the PMIx or PMI server. */
struct client {
    enum client_state state;
    /* How often the rank has finalized.  A rank that is a script may run
     * several MPI programs in turn. */
    int finalize_count;
    bool uses_pmix; /* its latest program connected with PMIx, and not PMI-1 */
    int pmix_release; /* of its connected program; see pmix/release.h */
    bool has_fenced;
    bool has_exited;
    bool has_used_names; /* it has sent a request to the name server */
    bool has_failed;     /* it failed, in any slot, and the job continues */
};

/* The process of a rank that runs in this slot. */
struct task {
    const char *program; /* borrowed */
    pid_t pid;           /* 0 until it starts */
    bool is_reaped;
    int wait_status;
    /* The signal that was sent because a rank asked for this one to be killed
     * (PMIx_Job_control), or 0. */
    int requested_signal;
    struct pids clients; /* the one that last connected is among these */
};

/* A record that ranks are waiting in a fence, as far as the PMIx or PMI server
 * knows.  Hang detection reads these records. */
struct wait {
    const bool *members; /* by rank; NULL for the whole world */
    int only_rank;       /* the waiting rank, or -1 for all local members */
    double since;        /* from timer_now() */
    TAILQ_ENTRY(wait) entry;
};

/* Callbacks for a world's events.  ARG is the one given to world_create(). */
struct world_ops {
    /* RANK has connected or finalized. */
    void (*changed)(int rank, void *arg);
    /* RANK has requested an abort.  TEXT is its message, and may be empty. */
    void (*aborted)(int rank, int code, const char *text, void *arg);
    /* RANK violated the protocol, and its connection is closed.  HOW completes
     * the sentence "rank 5 ..."; HINT is a fix, or empty. */
    void (*protocol_error)(int rank, const char *how, const char *hint,
                           void *arg);
    /* Ranks served by this slot have completed a PMIx_Connect. */
    void (*connected)(void *arg);
    /* The local members of a fence or barrier have all entered it. */
    void (*gathered)(void *arg);
};

/* The arguments of world_create().  The two stems are copied; the other
 * pointers are borrowed, and must outlive the world. */
struct world_config {
    const char *name_stem;
    const char *tag_stem;
    const struct plan *plan;
    struct rank_binding *const *bindings;
    const struct apps *apps;
    const struct spawn_request *spawn;
    int slot;
    int step;
};

/* Outside src/world, src/pmi and src/pmix, only TASKS may be modified. */
struct world {
    char name[WORLD_NAME_SIZE]; /* unguessable; see docs/security.md */
    char tag[WORLD_NAME_SIZE];  /* unique, but may appear in file names */
    const struct plan *plan;
    /* By rank.  Set at least for the ranks started or served here. */
    struct rank_binding *const *bindings;
    const struct apps *apps; /* NULL if each slot has its own program */
    const struct spawn_request *spawn; /* NULL for the first world */
    int slot;                          /* this launcher's slot */
    int step;                          /* of a job script, or 0 */
    bool has_pmix_client;
    bool has_failed_rank;   /* one of the clients has_failed */
    struct client *clients; /* by rank */
    struct task *tasks;     /* by rank within the slot */
    int task_count;
    TAILQ_HEAD(, wait) waits; /* oldest first */
    const struct world_ops *ops;
    void *arg;
    TAILQ_ENTRY(world) entry; /* in the world table */
};

struct world *world_create(const struct world_config *config,
                           const struct world_ops *ops, void *arg);
void world_destroy(struct world *world);

/* Write to NAME the name of world NUMBER, which need not be running.  SIBLING
 * is any world of the same job. */
void world_sibling_name(const struct world *sibling, int number,
                        char name[WORLD_NAME_SIZE]);

/* Return whether this slot runs the PMIx server of RANK. */
bool world_serves(const struct world *world, int rank);

/* Return the task of RANK, which must run in this slot. */
struct task *world_task_of(const struct world *world, int rank);

/* Record the STATE of RANK, and call the "changed" callback.  If a second MPI
 * program has connected as RANK, call "protocol_error" instead.  CLIENT_ACTIVE
 * is only for a PMIx client. */
void world_set_state(struct world *world, int rank, enum client_state state);

/* Do the same with CLIENT_ACTIVE, for a PMI-1 client that waits for the
 * caller's reply.  Return false after a protocol error. */
bool world_admit_client(struct world *world, int rank);

/* Record the start and the end of a wait.  The caller sets WAIT's members and
 * only_rank, and keeps WAIT valid until world_end_wait(). */
void world_begin_wait(struct world *world, struct wait *wait);
void world_end_wait(struct world *world, struct wait *wait);

/* Return whether RANK, which this slot starts or serves, is known to be waiting
 * in a fence. */
bool world_is_waiting(const struct world *world, int rank);

#endif
