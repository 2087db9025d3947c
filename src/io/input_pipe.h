/* Feeds a rank's standard input, one chunk at a time, without blocking. */
#ifndef PCL_IO_INPUT_PIPE_H
#define PCL_IO_INPUT_PIPE_H

#include <stddef.h>

#include "base/error.h"

struct event_base;
struct input_pipe;

/* Create a pipe, and set *RANK_FD to its read end, which is close-on-exec and
 * which the caller closes.  WANTED is called from the loop for each chunk that
 * the pipe can take, until the rank closes its end.  On failure, return NULL
 * with ERROR set. */
struct input_pipe *input_pipe_create(struct event_base *loop,
                                     void (*wanted)(void *arg), void *arg,
                                     int *rank_fd, struct error *error);
void input_pipe_destroy(struct input_pipe *input);

/* Write a copy of the chunk that was wanted.  A LENGTH of 0 ends the input. */
void input_pipe_put(struct input_pipe *input, const char *data, size_t length);

#endif
