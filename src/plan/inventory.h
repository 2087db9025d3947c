/* The facts about one slot that the plan is computed from: its host, its CPU
 * and GPU counts, and its command.  A slot is one piece of the allocation, with
 * one launcher in it.
 *
 * Slots of one host that can share memory form an island, which MPI sees as one
 * node.  One of them, the server slot, runs the island's PMIx server. */
#ifndef PCL_PLAN_INVENTORY_H
#define PCL_PLAN_INVENTORY_H

#include <stdbool.h>

#include "base/buf.h"

enum { INVENTORY_HOST_MAX = 255, INVENTORY_TEXT_MAX = 4096 };

/* How a slot's ranks can access the directories of the island's server slot.
 * Each level after the first includes the one before. */
enum shm_access {
    SHM_ACCESS_NONE,
    SHM_ACCESS_THROUGH_PROC, /* as /proc/PID/root/... */
    SHM_ACCESS_DEV_SHM,      /* both slots also have the same /dev/shm */
    SHM_ACCESS_DIRECT,       /* both slots also have the same TMPDIR */
};

/* The struct owns its strings. */
struct inventory {
    char *host;
    int host_cpus;
    int cpus;
    /* A batch system granted the CPUs; exceeding them needs --oversubscribe. */
    bool cpus_are_granted;
    /* Slots with the same number run the same MPI application. */
    int application;
    char *command; /* for messages and PMIx; never executed */
    char *directory;
    /* The directory with the slot's copy of the job's files: the scratch
     * directory if there is one, or else the working directory. */
    char *sandbox;
    int dev_shm_id; /* equal in the slots of a host that share /dev/shm */

    /* Resource discovery fills in the remaining fields, which are 0 until
     * then. */
    int gpus;
    int server; /* the earlier slot that this one probed, or its own index */
    enum shm_access shm_access;
};

void inventory_release(struct inventory *inventory);

/* Pack INVENTORY.  Without DETAILS, the command and the directories are packed
 * as empty strings. */
void inventory_pack(const struct inventory *inventory, bool details,
                    struct buf *out);

/* Unpack into INVENTORY, which the caller releases even if READER fails. */
void inventory_unpack(struct inventory *inventory, struct reader *reader);

#endif
