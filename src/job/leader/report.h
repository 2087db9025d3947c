/* What the leader prints while the job starts and runs: the plan, the findings
 * and notices.  The message about the job's result comes from leader_logic.h.
 */
#ifndef PCL_JOB_LEADER_REPORT_H
#define PCL_JOB_LEADER_REPORT_H

#include "job/leader/leader_output.h"
#include "job/leader/timing.h"
#include "job/leader/usage_table.h"
#include "job/proto/protocol.h"
#include "plan/placement.h"

struct report;

struct report *report_create(struct leader_output output);
void report_destroy(struct report *report);

/* Print the WARNINGS, and as much of PLACEMENT as CONFIG asks for. */
void report_plan(struct report *report, const struct placement *placement,
                 const struct config *config, const struct strv *warnings);

/* Print all of a world's FINDINGS for --check, and otherwise its warnings,
 * except on topics that an earlier world has warned of.  Return 0, or -1 with
 * ERROR set if the world must not start. */
int report_findings(struct report *report, const struct findings *findings,
                    const struct config *config, struct error *error);

/* Print TEXT, unless a notice on TOPIC has been printed. */
void report_notice(struct report *report, enum notice_topic topic,
                   const char *text);

bool report_has_notices(const struct report *report);

/* Print that a fence has waited SECONDS for the ranks described by AWAITED. */
void report_stall(struct report *report, int seconds, const char *awaited);

/* Print why the rank named PARENT could not spawn, unless that was just
 * printed. */
void report_failed_spawn(struct report *report, const char *parent,
                         const struct error *error);

void report_timing(struct report *report, const struct timing *timing,
                   const struct mesh *mesh);

void report_memory(struct report *report, int slot, int peak_mib);
void report_usage(struct report *report, const struct usage_table *table,
                  const struct inventory *inventories, bool shows_all);

#endif
