/* --submit: runs the launcher's command line as an HTCondor job. */
#ifndef PCL_SUBMIT_SUBMIT_H
#define PCL_SUBMIT_SUBMIT_H

#include "job/proto/config.h"
#include "submit/request.h"

/* Print the submit file, or submit it and perhaps wait for the job.  Return the
 * launcher's exit status.  This blocks, and changes the environment. */
int submit_run(const struct submit_request *request,
               const struct config *config);

void submit_request_release(struct submit_request *request);

#endif
