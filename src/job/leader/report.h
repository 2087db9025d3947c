/* The leader's messages to the user: warnings as they arise, and at the end the
 * job's exit status with at most one message.  Once that result has been
 * announced, later faults do not change it. */
#ifndef PCL_JOB_LEADER_REPORT_H
#define PCL_JOB_LEADER_REPORT_H

#include <stdbool.h>

#include "batch/condor_job_attrs.h"
#include "job/leader/leader_output.h"
#include "job/leader/timing.h"
#include "job/proto/config.h"
#include "job/proto/protocol.h"
#include "plan/findings.h"

struct report;

/* The result borrows SLOT, and writes through OUTPUT. */
struct report *report_create(const struct slot *slot,
                             struct leader_output output);
void report_destroy(struct report *report);

/* Print the WARNINGS, and as much of the plan as CONFIG asks for. */
void report_plan(struct report *report, const struct placement *placement,
                 const struct config *config, const struct strv *warnings);

/* Print all findings for --check, or else only the problems.  Return 0, or -1
 * with ERROR set if the job must not run. */
int report_findings(struct report *report, const struct findings *findings,
                    const struct config *config, struct error *error);

/* Print a warning; of each TOPIC, only the first.  AWAITED is from
 * hang_report_describe(). */
void report_notice(struct report *report, enum notice_topic topic,
                   const char *text);
void report_stall(struct report *report, int seconds, const char *awaited);

void report_failed_spawn(struct report *report, const char *parent,
                         const struct error *error);

void report_timing(struct report *report, const struct timing *timing,
                   const struct mesh *mesh);

/* Record a fault that may decide the job's result. */
void report_add(struct report *report, const struct fault *fault);

/* Record faults of particular kinds.  HOST and PLAN are NULL while unknown,
 * except that report_grace_expired() needs PLAN. */
void report_loss(struct report *report, int slot, const char *host,
                 const struct plan *plan, const char *reason);
void report_signal(struct report *report, int slot, const char *host, int signo,
                   bool before_start);
void report_grace_expired(struct report *report, int slot,
                          const struct plan *plan, int signo, const char *when);
void report_timeout(struct report *report, double seconds, const char *awaited);

/* Report a failed rank while the job continues.  The first such rank gives the
 * exit status, unless a fault ends the job. */
void report_failed_rank(struct report *report, const struct fault *fault);

/* Announce at once that the job will not run because of ERROR. */
void report_refuse(struct report *report, const struct error *error);

/* Print the job's result, if it is a failure and has not been printed. */
void report_announce(struct report *report);

/* Put the outcome in the batch system's log and in JOB_ATTRS. */
void report_to_batch_system(const struct report *report,
                            struct job_attrs *job_attrs);

int report_status(const struct report *report);

#endif
