/* What the lead tells the user: notices as they come, and in the end one
 * status with at most one message.  Once that has been announced, nothing
 * changes it. */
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

/* Borrows its arguments; it speaks through AGENT. */
struct report *report_create(const struct slot *slot,
                             struct leader_output output);
void report_destroy(struct report *report);

/* Say the WARNINGS, and show as much of the plan as CONFIG asks for. */
void report_plan(struct report *report, const struct placement *placement,
                 const struct config *config, const struct strv *warnings);

/* Print them all for --check, or else say what is amiss.  0, or -1 with ERROR
 * set if the job is to end for it. */
int report_findings(struct report *report, const struct findings *findings,
                    const struct config *config, struct error *error);

/* Notices.  AWAITED is from hang_report_describe(). */
void report_notice(struct report *report, enum notice_topic topic,
                   const char *text);
void report_stall(struct report *report, int seconds, const char *awaited);

void report_failed_spawn(struct report *report, const char *parent,
                         const struct error *error);

void report_timing(struct report *report, const struct timing *timing,
                   const struct mesh *mesh);

/* Evidence for the verdict.  HOST and PLAN are NULL while unknown. */
void report_add(struct report *report, const struct fault *fault);

void report_loss(struct report *report, int slot, const char *host,
                 const struct plan *plan, const char *reason);
void report_signal(struct report *report, int slot, const char *host, int signo,
                   bool before_start);
void report_grace_expired(struct report *report, int slot,
                          const struct plan *plan, int signo, const char *when);
void report_timeout(struct report *report, double seconds, const char *awaited);

/* A rank has failed, and the job goes on.  The first gives the status, unless
 * something worse does. */
void report_failed_rank(struct report *report, const struct fault *fault);

/* The job will not run for ERROR; announce that now. */
void report_refuse(struct report *report, const struct error *error);

/* Print the verdict, if it is a failure and has not been printed. */
void report_announce(struct report *report);

/* Put the outcome in the batch system's log and in JOB_ATTRS. */
void report_to_batch_system(const struct report *report,
                            struct job_attrs *job_attrs);

int report_status(const struct report *report);

#endif
