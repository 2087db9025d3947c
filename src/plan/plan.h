/* Who runs where?  The plan is a pure function of the slots' inventories and
 * the options, so every launcher works out the same one.
 *
 * A slot's ranks are consecutive, except in a spawned world.  An island is what
 * MPI sees as a node: the slots that one PMIx server serves.  Its ranks need
 * not be consecutive, and the slot that serves it need have none. */
#ifndef PCL_PLAN_PLAN_H
#define PCL_PLAN_PLAN_H

#include <stdbool.h>

#include "base/error.h"
#include "plan/app.h"
#include "plan/inventory.h"
#include "plan/rank_counts.h"
#include "plan/rank_map.h"

enum rank_order { RANK_BY_HOST, RANK_BY_SLOT };

struct plan_request {
    struct rank_request counts;
    enum rank_order order;
    int app_count;           /* of programs between colons, or 0 */
    int app_ranks[APPS_MAX]; /* each 0 for a share of what the others leave */
};

struct plan_rank {
    int slot;
    int local_rank; /* its number within its slot */
    int app;
    int island_rank; /* its number within its island */
    int app_rank;    /* its number within its application */
};

struct plan_slot {
    const struct inventory *inventory;
    int *ranks; /* ascending */
    int rank_count;
    int cpus_per_rank;
    int island;          /* -1 unless it has ranks or serves some */
    int first_host_rank; /* its host's ranks, of any world, before its own */
    int host_rank_count;
    int host_other_rank_count; /* those of them that are of other worlds */
    bool is_oversubscribed;    /* its host has more ranks than CPUs */
};

/* Numbered in the order of their first ranks. */
struct plan_island {
    char *name;                 /* like a host's, and unique in the job */
    int server;                 /* the slot that runs its PMIx server */
    enum shm_access shm_access; /* the least of its slots' */
    int first_rank;
    int rank_count;
};

/* Numbered in the order of their first slots, or as they were given. */
struct plan_app {
    int first_slot;
    int first_rank;
    int rank_count;
};

/* Read-only. */
struct plan {
    int world; /* 0 for the job's first; spawned ones count up */
    const struct inventory *inventories;
    int *ranks_by_slot;
    struct plan_rank *ranks;
    struct plan_slot *slots;
    struct plan_island *islands;
    struct plan_app *apps;
    int rank_count;
    int slot_count;
    int island_count;
    int app_count;
    int capacity; /* how many ranks the allocation has CPUs for */
};

/* The plan borrows INVENTORIES, one for each slot.  NULL with ERROR set if
 * the request cannot be met. */
struct plan *plan_create(const struct plan_request *request,
                         const struct inventory *inventories, int slot_count,
                         struct error *error);

/* For a WORLD that is spawned in the job of FIRST, whose inventories it
 * borrows. */
struct plan *plan_create_from_map(const struct plan *first, int world,
                                  const struct rank_map *rank_map,
                                  int cpus_per_rank);
void plan_destroy(struct plan *plan);

const struct plan_slot *plan_slot_of(const struct plan *plan, int rank);

/* The slot whose PMIx server serves RANK. */
int plan_server_of(const struct plan *plan, int rank);

/* The island that SLOT serves, or NULL. */
const struct plan_island *plan_served_by(const struct plan *plan, int slot);

/* "rank 5 (slot 2 on n3)".  The caller frees it. */
char *plan_name_rank(const struct plan *plan, int rank);

#endif
