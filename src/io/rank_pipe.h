/* The pipe from one of a rank's output streams.  It is read only as far as
 * there is credit; beyond that the rank blocks, as on any full pipe. */
#ifndef PCL_IO_RANK_PIPE_H
#define PCL_IO_RANK_PIPE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct event_base;
struct rank_pipe;

/* DATA is borrowed.  A LENGTH of 0 is the end of the stream, at which the
 * callback may destroy the tap. */
typedef void (*rank_pipe_f)(const char *data, size_t length, void *arg);

/* *RANK_FD is the rank's end, close-on-exec, which the caller closes.  NULL
 * with ERROR set on failure. */
struct rank_pipe *rank_pipe_create(struct event_base *loop, size_t credit,
                                   rank_pipe_f callback, void *arg,
                                   int *rank_fd, struct error *error);
void rank_pipe_destroy(struct rank_pipe *rank_pipe);

void rank_pipe_add_credit(struct rank_pipe *rank_pipe, size_t credit);

/* End the stream after what the pipe holds now, whoever still has it open. */
void rank_pipe_finish(struct rank_pipe *rank_pipe);

#endif
