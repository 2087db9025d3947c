/* Runs a child process and exchanges lines of text with it, without blocking
 * the event loop. */
#ifndef PCL_BASE_COPROCESS_H
#define PCL_BASE_COPROCESS_H

struct event_base;
struct coprocess;

/* Called with each line of the child's output; LINE is borrowed.  In the last
 * call LINE is NULL: the child closed its output, timed out, wrote an overlong
 * line or could not be started.  The callback must not destroy the
 * coprocess. */
typedef void (*coprocess_f)(const char *line, void *arg);

/* Run PATH, without a shell, for at most SECONDS.  The child's stdout and
 * stderr both go to CALLBACK, which is never called before this function
 * returns. */
struct coprocess *coprocess_create(struct event_base *loop, const char *path,
                                   char *const *argv, char *const *env,
                                   double seconds, coprocess_f callback,
                                   void *arg);

/* Kill the child if it is still running, and free COPROCESS. */
void coprocess_destroy(struct coprocess *coprocess);

/* Write LINE and a newline to the child's stdin.  Errors are ignored, since the
 * child may have exited. */
void coprocess_write_line(const struct coprocess *coprocess, const char *line);

#endif
