/* The launcher takes its signals synchronously: they are blocked from the
 * first line of main(), so none is lost and no system call is interrupted. */
#ifndef PCL_BASE_SIGNALS_H
#define PCL_BASE_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

/* SIGCHLD, and the signals that are passed on to the ranks. */
void signals_handled(sigset_t *set);

/* Block those, and turn SIGPIPE and SIGXFSZ into errors.  Call it before
 * there is a second thread. */
void signals_block(void);

/* Undo that in a child about to exec.  Async-signal-safe. */
void signals_restore(void);

/* Does SIGNO ask the job to end, as SIGTERM does and SIGUSR1 does not? */
bool signals_is_terminating(int signo);

#endif
