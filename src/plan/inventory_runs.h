/* The inventories of all of a job's slots.  Every launcher holds them, and most
 * of them are equal, so they are stored as runs. */
#ifndef PCL_PLAN_INVENTORY_RUNS_H
#define PCL_PLAN_INVENTORY_RUNS_H

#include "plan/inventory.h"

/* There is one item for each run of equal slots.  A zeroed struct is empty.  It
 * owns the items. */
struct inventory_runs {
    struct inventory_run {
        int end; /* the slot after the run's last */
        struct inventory inventory;
    } * items;
    int count;
};

void inventory_runs_release(struct inventory_runs *runs);

/* Pack the COUNT entries of INVENTORIES as runs.  Only the first slot of each
 * application gets its details, and only a slot that shares memory its server.
 */
void inventory_runs_pack(const struct inventory *inventories, int count,
                         struct buf *out);

/* Unpack SLOT_COUNT inventories into RUNS, which the caller releases even if
 * READER fails. */
void inventory_runs_unpack(struct inventory_runs *runs, int slot_count,
                           struct reader *reader);

/* Give SLOT a run of its own, with a copy of the details in OWN. */
void inventory_runs_set_details(struct inventory_runs *runs, int slot,
                                const struct inventory *own);

/* The result is borrowed, until the next inventory_runs_set_details(). */
const struct inventory *inventory_runs_get(const struct inventory_runs *runs,
                                           int slot);

#endif
