/* A request to run one step: a world that a job script starts by calling
 * mpirun, srun or the launcher.  The client sends it to slot 0's launcher. */
#ifndef PCL_JOB_PROTO_STEP_REQUEST_H
#define PCL_JOB_PROTO_STEP_REQUEST_H

#include "job/proto/config.h"
#include "plan/step_layout.h"

enum { NO_STDIN = -1 };

/* The struct owns its members. */
struct step_request {
    struct world_options options;
    struct step_layout layout;
    struct apps apps;        /* each has a program */
    struct strv environment; /* all that the ranks are to inherit */
    char *directory;         /* the caller's working directory */
    int stdin_rank;          /* or NO_STDIN */
    bool label;
    bool report;
    bool dry_run;
    bool json;
    double timeout; /* 0 for none */
    double grace;   /* negative for the job's */
};

void step_request_release(struct step_request *request);
void step_request_pack(const struct step_request *request, struct buf *out);

/* Unpack into a zeroed REQUEST, which the caller releases even if READER fails.
 */
void step_request_unpack(struct step_request *request, struct reader *reader);

/* Make the rank counts in REQUEST's options agree with its programs.  As in
 * the job's options, app_count is 0 for a single program. */
void step_request_count_apps(struct step_request *request);

/* Fill in what REQUEST leaves open from CONFIG, the options of the job. */
void step_request_inherit(struct step_request *request,
                          const struct config *config);

#endif
