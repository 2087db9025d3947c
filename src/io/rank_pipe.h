/* The pipe from one of a rank's output streams.  It is read only as far as
 * there is credit; beyond that the rank blocks, as on any full pipe. */
#ifndef PCL_IO_RANK_PIPE_H
#define PCL_IO_RANK_PIPE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct event_base;
struct tap;

/* DATA is borrowed.  A LENGTH of 0 is the end of the stream, at which the
 * callback may destroy the tap. */
typedef void (*tap_f)(const char *data, size_t length, void *arg);

/* *RANK_FD is the rank's end, close-on-exec, which the caller closes.  NULL
 * with ERROR set on failure. */
struct tap *tap_create(struct event_base *loop, size_t credit, tap_f callback,
                       void *arg, int *rank_fd, struct error *error);
void tap_destroy(struct tap *tap);

void tap_add_credit(struct tap *tap, size_t credit);

/* End the stream after what the pipe holds now, whoever still has it open. */
void tap_finish(struct tap *tap);

#endif
