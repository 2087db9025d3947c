/* Writes the text of a job's submit file. */
#ifndef PCL_SUBMIT_SUBMIT_FILE_H
#define PCL_SUBMIT_SUBMIT_FILE_H

#include "submit/job_command.h"
#include "submit/job_shape.h"
#include "submit/submit_lines.h"

/* Append the file to OUT.  SHAPE's scheduling must be decided.  Return 0, or -1
 * with ERROR set. */
int submit_file_compose(struct buf *out, const struct submit_request *request,
                        const struct config *config,
                        const struct job_shape *shape,
                        const struct job_command *command, struct error *error);

#endif
