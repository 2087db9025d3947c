/* Turns the host list of a step into the slots that its ranks may use.  These
 * functions do no I/O. */
#ifndef PCL_PLAN_STEP_HOSTS_H
#define PCL_PLAN_STEP_HOSTS_H

#include "plan/free_cpus.h"
#include "plan/step_layout.h"

/* One slot of one entry of a host list.  An entry's slots are adjacent. */
struct host_slot {
    int slot;
    int quota;         /* the entry's count of ranks, or 0 if it has none */
    bool starts_entry; /* this is the entry's first slot */
    bool is_repeat;    /* an earlier entry has this slot too */
};

struct host_slots {
    struct host_slot *items;
    int count;
    int entry_count;
};

/* Fill in FOUND with the slots of HOSTS, whose entries are NAME or NAME:COUNT,
 * without those that LAYOUT excludes.  An empty list is one entry with all
 * slots, in ORDER.  Return 0, or -1 with ERROR set.  The caller frees FOUND's
 * items in either case. */
int host_slots_find(struct host_slots *found, struct running_worlds worlds,
                    const struct strv *hosts, const struct step_layout *layout,
                    enum rank_order order, struct error *error);

#endif
