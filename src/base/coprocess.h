/* Talk to a child process in lines, from the loop. */
#ifndef PCL_BASE_COPROCESS_H
#define PCL_BASE_COPROCESS_H

struct event_base;
struct coprocess;

/* LINE is borrowed.  NULL, the last call, says that the child has ended or has
 * been killed for taking too long.  It must not destroy the helper. */
typedef void (*coprocess_f)(const char *line, void *arg);

/* Run PATH, with no shell, for at most SECONDS.  Its stdout and stderr both
 * come to CALLBACK, never before this returns. */
struct coprocess *coprocess_create(struct event_base *loop, const char *path,
                                   char *const *argv, char *const *env,
                                   double seconds, coprocess_f callback,
                                   void *arg);

/* Kills the child. */
void coprocess_destroy(struct coprocess *coprocess);

/* Write LINE and a newline to its stdin, if it is still there to read. */
void coprocess_write_line(const struct coprocess *coprocess, const char *line);

#endif
