/* A thread that runs blocking work on behalf of the event loop, one item at a
 * time and in order, so that a slow file system, driver or access point never
 * delays a heartbeat.  All functions are for the loop's thread.
 *
 * By default, the thread exists only while there is work, because each one
 * counts against the limits on processes.  If those limits allow no thread,
 * worker_submit() does the work itself. */
#ifndef PCL_BASE_WORKER_H
#define PCL_BASE_WORKER_H

#include <stdbool.h>

#include "base/error.h"

struct event_base;
struct worker;

typedef void (*worker_f)(void *arg);

/* Return NULL with ERROR set on failure. */
struct worker *worker_create(struct event_base *loop, struct error *error);

/* Keep WORKER's thread until WORKER is destroyed, for work that leaves state in
 * its thread.  Call this before submitting any. */
void worker_keep_thread(struct worker *worker);

/* Call RUN(ARG) on the worker's thread, and then DONE(ARG), if it is not NULL,
 * from the loop.  Until then, the loop must not touch what RUN writes, nor
 * change or free what it reads. */
void worker_submit(struct worker *worker, worker_f run, worker_f done,
                   void *arg);

/* Wait up to SECONDS for the submitted work, call the DONE callbacks that are
 * outstanding, and destroy WORKER, which may be NULL.  Return false if the work
 * is stuck.  The caller must then exit without freeing what that work uses. */
bool worker_destroy(struct worker *worker, double seconds);

#endif
