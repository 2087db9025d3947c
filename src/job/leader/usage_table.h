/* Keeps each slot's latest report of its CPU time and memory. */
#ifndef PCL_JOB_LEADER_USAGE_TABLE_H
#define PCL_JOB_LEADER_USAGE_TABLE_H

#include "job/proto/slot_usage.h"
#include "plan/inventory.h"

struct usage_table;

/* SLOT is the leader's, and must outlive the table. */
struct usage_table *usage_table_create(const struct slot *slot);
void usage_table_destroy(struct usage_table *table);

void usage_table_put(struct usage_table *table, int slot,
                     const struct slot_usage *usage);

/* Note that the ranks start now. */
void usage_table_start(struct usage_table *table);

/* Return the largest slot's peak memory so far, in MiB. */
int usage_table_peak(const struct usage_table *table);

/* Call slot_usage_explain() for SLOT, which is lost or evicted. */
bool usage_table_explain(const struct usage_table *table, int slot,
                         struct error *error);

/* Append the lines of --usage to LINES, unless no rank has started.
 * INVENTORIES is by slot.  Most slots of a large job share one row, unless
 * SHOWS_ALL is set. */
void usage_table_describe(const struct usage_table *table,
                          const struct inventory *inventories, bool shows_all,
                          struct strv *lines);

#endif
