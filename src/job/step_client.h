/* The process that a job script starts as mpirun, srun or the launcher.  It has
 * slot 0's launcher run a step, passes on its signals and input, and exits with
 * the step's status. */
#ifndef PCL_JOB_STEP_CLIENT_H
#define PCL_JOB_STEP_CLIENT_H

#include "job/proto/step_request.h"

/* Connect to the launcher of the job script that this process belongs to.
 * Return the socket, or -1 if there is no such script. */
int step_client_connect(void);

/* Return whether this process was started by one of the links that a launcher
 * has made for its script. */
bool step_client_is_script_command(void);

/* Run REQUEST through the socket FD, and return the exit status.  The handled
 * signals of base/signals.h must be blocked. */
int step_client_run(int fd, const struct step_request *request);

#endif
