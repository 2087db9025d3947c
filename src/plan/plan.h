/* The plan maps the ranks of one world (one MPI_COMM_WORLD) to slots, islands
 * and programs.  It is a pure function of the slots' inventories and a rank
 * map, so every launcher computes the same plan.
 *
 * A slot is one piece of the allocation, with one launcher in it.  Its ranks
 * are consecutive, except in a spawned world.  An island is what MPI sees as a
 * node: the slots that share one PMIx server.  An island's ranks need not be
 * consecutive, and the slot that runs its server may have no ranks. */
#ifndef PCL_PLAN_PLAN_H
#define PCL_PLAN_PLAN_H

#include <stdbool.h>

#include "base/error.h"
#include "plan/app.h"
#include "plan/inventory_runs.h"
#include "plan/rank_counts.h"
#include "plan/rank_map.h"

enum rank_order { RANK_BY_HOST, RANK_BY_SLOT };

struct plan_request {
    struct rank_request counts;
    enum rank_order order;
    /* The number of programs between colons, or 0. */
    int app_count;
    /* Each program's -n, or 0 for a share of the ranks that the others
     * leave. */
    int app_ranks[APPS_MAX];
};

/* Every launcher holds these tables for the whole job, so the fields that are
 * bounded by SLOTS_MAX or SLOT_RANKS_MAX have 16 bits. */
struct plan_rank {
    uint16_t slot;
    uint16_t local_rank;  /* the rank's index within its slot */
    uint16_t island_rank; /* the rank's index within its island */
    uint16_t app;
    int app_rank; /* the rank's index within its application */
};

struct plan_slot {
    const struct inventory *inventory;
    int *ranks; /* ascending */
    uint16_t rank_count;
    uint16_t host; /* an index into the plan's hosts */
    int cpus_per_rank;
    int island; /* -1 if the slot has no ranks and runs no PMIx server */
    /* The number of ranks on the host that precede this slot's: all those of
     * other worlds, and this world's in earlier slots. */
    int first_host_rank;
};

/* Hosts are numbered in the order of their first slots. */
struct plan_host {
    int rank_count;       /* of all worlds */
    int other_rank_count; /* of other worlds */
};

/* Islands are numbered in the order of their first ranks. */
struct plan_island {
    int first_rank;
    uint16_t rank_count;
    uint16_t server;    /* the slot that runs its PMIx server */
    uint8_t shm_access; /* the lowest enum shm_access among its slots */
    bool has_host_name; /* see plan_name_island() */
};

/* Applications are numbered in the order in which they were given or, with one
 * for each queue statement, in the order of their first slots. */
struct plan_app {
    int first_slot;
    int first_rank;
    int rank_count;
};

/* A plan is read-only outside plan.c. */
struct plan {
    int world; /* 0 for the job's first world; the others count up */
    bool is_spawned;
    int *ranks_by_slot; /* the storage of each plan_slot's ranks */
    struct plan_rank *ranks;
    struct plan_slot *slots;
    struct plan_host *hosts;
    struct plan_island *islands;
    struct plan_app *apps;
    int rank_count;
    int slot_count;
    int host_count;
    int island_count;
    int app_count;
    int capacity; /* how many ranks the allocation has CPUs for */
};

/* Return the plan of a world that has the slots to itself, or NULL with ERROR
 * set if REQUEST cannot be met.  The plan borrows INVENTORIES, which has one
 * entry for each slot.  The caller destroys the result. */
struct plan *plan_create(const struct plan_request *request,
                         const struct inventory *inventories, int slot_count,
                         struct error *error);

/* Fill in RANK_MAP with the layout of that plan.  Return 0, or -1 with ERROR
 * set.  The caller releases RANK_MAP in either case. */
int plan_map_ranks(const struct plan_request *request,
                   const struct inventory *inventories, int slot_count,
                   struct rank_map *rank_map, struct error *error);

/* Return the plan of world number WORLD, laid out by RANK_MAP.  It borrows
 * INVENTORIES.  The caller destroys the result. */
struct plan *plan_create_from_map(const struct inventory *inventories,
                                  int slot_count, int world,
                                  const struct rank_map *rank_map);

/* Do the same with the inventories in RUNS. */
struct plan *plan_create_from_runs(const struct inventory_runs *runs, int world,
                                   const struct rank_map *rank_map);

void plan_destroy(struct plan *plan);

const struct plan_slot *plan_slot_of(const struct plan *plan, int rank);

/* Return whether SLOT's host has more ranks, of all worlds, than CPUs. */
bool plan_oversubscribes(const struct plan *plan, const struct plan_slot *slot);

/* Return the inventory of the first slot of the queue statement in which APP
 * starts.  Every slot knows that inventory's command and directory. */
const struct inventory *plan_inventory_of_app(const struct plan *plan, int app);

/* Return the slot whose PMIx server serves RANK. */
int plan_server_of(const struct plan *plan, int rank);

/* Return the island whose PMIx server runs in SLOT, or NULL. */
const struct plan_island *plan_served_by(const struct plan *plan, int slot);

/* Return a node name for ISLAND that is unique in the job.  The caller frees
 * the result. */
char *plan_name_island(const struct plan *plan, int island);

/* Return the name of an island that is the only one of HOST.  The caller frees
 * the result. */
char *plan_name_lone_island(const char *host);

/* Return, for each of COUNT slots, whether every plan makes it the only island
 * of its host, if it has ranks.  The caller frees the result. */
bool *plan_find_lone_slots(const struct inventory *inventories, int count);

/* Return RANK's name for messages, such as "rank 5 (slot 2 on n3)".  The caller
 * frees the result. */
char *plan_name_rank(const struct plan *plan, int rank);

/* Return SLOT's name for messages, such as "slot 2 on n3 (ranks 4-7)".  The
 * caller frees the result. */
char *plan_name_slot(const struct plan *plan, int slot);

#endif
