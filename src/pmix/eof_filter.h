/* Makes OpenPMIx notice the loss of one client at a time.
 *
 * If a lost client was the last that a collective waited for, OpenPMIx queues
 * the collective's completion.  If it loses a participant before that has run,
 * it queues the completion again, and frees the collective twice.  That happens
 * whenever ranks are killed together.  So eof_filter.c defines read(), which
 * can hide the end of a connection until the next turn of OpenPMIx's loop. */
#ifndef PCL_PMIX_EOF_FILTER_H
#define PCL_PMIX_EOF_FILTER_H

/* Until the filter is disabled, the calling thread gets EAGAIN from a socket
 * that has ended or failed. */
void eof_filter_enable(void);

/* Any thread may call this. */
void eof_filter_disable(void);

#endif
