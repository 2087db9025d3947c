/* What one slot brings to the job. */
#ifndef PCL_PLAN_INVENTORY_H
#define PCL_PLAN_INVENTORY_H

#include <stdbool.h>

#include "base/buf.h"

enum { INVENTORY_HOST_MAX = 255, INVENTORY_TEXT_MAX = 4096 };

/* It owns its strings. */
struct inventory {
    char *host;
    int host_cpus;
    int cpus;
    bool cpus_are_granted; /* more ranks than that need --oversubscribe */
    int application;       /* slots with one number run one MPI application */
    char *command;         /* for people and PMIx to read, never to run */
    char *directory;
};

void inventory_release(struct inventory *inventory);

/* Without DETAILS the command and the directory are packed empty. */
void inventory_pack(const struct inventory *inventory, bool details,
                    struct buf *out);

/* Fills in INVENTORY, to be released, even if READER fails. */
void inventory_unpack(struct inventory *inventory, struct reader *reader);

#endif
