/* Keeps OpenPMIx from waiting for a client that has died, in a job that
 * continues without it.
 *
 * When OpenPMIx loses a client, it stops waiting for it in the collectives that
 * have begun, and in later ones over a whole namespace.  A later one that lists
 * the client still waits, until the client is deregistered.  Survivors may
 * begin one at once, and OpenPMIx reports the loss only after a delay.  So
 * dead_clients.c defines shutdown(), which OpenPMIx calls as it notices the
 * loss, and deregisters the client from there.  The collective then completes
 * among the survivors, as it does if the dead client is in another island.
 *
 * OpenPMIx still waits in a group construct that began before the loss, and in
 * a collective that begins at the same instant.  The leader ends such a job
 * when it finds the survivors stalled; see task/stall_probe.h.
 *
 * In any job, the same record of connections delays a world's deregistration
 * until OpenPMIx has noticed the loss of all of its clients.  Each loss also
 * hides the next for a moment; see eof_filter.h.  The record also shows whether
 * OpenPMIx has yet to read an exited rank's finalize; see client_sync.c.
 *
 * Any thread may call these functions. */
#ifndef PCL_PMIX_DEAD_CLIENTS_H
#define PCL_PMIX_DEAD_CLIENTS_H

#include <pmix_server.h>
#include <stdbool.h>

struct dead_clients;

/* The result is never freed, because OpenPMIx's thread outlives the server.
 * Dead clients are deregistered only if KEEP_GOING is set. */
struct dead_clients *dead_clients_create(bool keep_going);

/* Record the connection FD, whose handshake OpenPMIx has yet to read.  If it is
 * from a dead client's successor in the same rank, register that rank again. */
void dead_clients_note_accept(struct dead_clients *dead_clients, int fd);

/* Record that PROC has connected or, if not IS_ACTIVE, finalized. */
void dead_clients_note_state(struct dead_clients *dead_clients,
                             const pmix_proc_t *proc, bool is_active);

/* Return the OpenPMIx release (see release.h) of PROC's newest connection. */
int dead_clients_release_of(struct dead_clients *dead_clients,
                            const pmix_proc_t *proc);

/* Return whether PROC has closed its connection after a request that OpenPMIx
 * may have yet to handle. */
bool dead_clients_has_last_request(struct dead_clients *dead_clients,
                                   const pmix_proc_t *proc);

/* End the connections of NSPACE, or return false if it has none.  Once OpenPMIx
 * has closed them all, server_deregister_cb() is posted. */
bool dead_clients_disconnect(struct dead_clients *dead_clients,
                             const char *nspace);

/* Forget the dead clients of NSPACE, which has been deregistered. */
void dead_clients_forget(struct dead_clients *dead_clients, const char *nspace);

#endif
