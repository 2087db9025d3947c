/* Talk to a child process in lines, from the loop. */
#ifndef PCL_BASE_COPROCESS_H
#define PCL_BASE_COPROCESS_H

struct event_base;
struct helper;

/* LINE is borrowed.  NULL, the last call, says that the child has ended or has
 * been killed for taking too long.  It must not destroy the helper. */
typedef void (*helper_f)(const char *line, void *arg);

/* Run PATH, with no shell, for at most SECONDS.  Its stdout and stderr both
 * come to CALLBACK, never before this returns. */
struct helper *helper_create(struct event_base *loop, const char *path,
                             char *const *argv, char *const *env,
                             double seconds, helper_f callback, void *arg);

/* Kills the child. */
void helper_destroy(struct helper *helper);

/* Write LINE and a newline to its stdin, if it is still there to read. */
void helper_tell(const struct helper *helper, const char *line);

#endif
