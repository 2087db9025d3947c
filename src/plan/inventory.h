/* What one slot brings to the job. */
#ifndef PCL_PLAN_INVENTORY_H
#define PCL_PLAN_INVENTORY_H

#include <stdbool.h>

#include "base/buf.h"

enum { INVENTORY_HOST_MAX = 255, INVENTORY_TEXT_MAX = 4096 };

/* How a slot's ranks can get at the directories of its island's server. */
enum shm_access {
    SHM_ACCESS_NONE,
    SHM_ACCESS_THROUGH_PROC, /* as /proc/PID/root/... */
    SHM_ACCESS_DEV_SHM,      /* that, and /dev/shm is the same for both */
    SHM_ACCESS_DIRECT,       /* that, and so is TMPDIR */
};

/* It owns its strings. */
struct inventory {
    char *host;
    int host_cpus;
    int cpus;
    bool cpus_are_granted; /* more ranks than that need --oversubscribe */
    int application;       /* slots with one number run one MPI application */
    char *command;         /* for people and PMIx to read, never to run */
    char *directory;
    char *sandbox; /* its own copy of the job's files: scratch, or the directory
                    */
    /* From the survey; 0 until then. */
    int gpus;
    int server; /* the earlier slot that it has probed, or its own */
    enum shm_access shm_access;
};

void inventory_release(struct inventory *inventory);

/* Without DETAILS the command and the directories are packed empty. */
void inventory_pack(const struct inventory *inventory, bool details,
                    struct buf *out);

/* Fills in INVENTORY, to be released, even if READER fails. */
void inventory_unpack(struct inventory *inventory, struct reader *reader);

#endif
