/* The launcher's signal mask and dispositions.  Signals are handled
 * synchronously: they are blocked from the start of main(), so none is lost and
 * no system call is interrupted. */
#ifndef PCL_BASE_SIGNALS_H
#define PCL_BASE_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

/* Fill SET with SIGCHLD and the signals that are forwarded to the ranks. */
void signals_handled(sigset_t *set);

/* Block the handled signals.  Ignore SIGPIPE and SIGXFSZ, so that the write
 * returns an error instead, and SIGTTOU.  Call this before starting any
 * thread. */
void signals_block(void);

/* Undo signals_block() in a child that is about to exec.  Async-signal-safe. */
void signals_restore(void);

/* Return true if SIGNO is a request to end the job, as SIGTERM is and SIGUSR1
 * is not. */
bool signals_is_terminating(int signo);

#endif
