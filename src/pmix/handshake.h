/* The first message of a PMIx client, which the launcher looks at before
 * OpenPMIx reads it.  OpenPMIx tells its host neither which socket a client has
 * nor which release it is of.  Any thread may call these functions. */
#ifndef PCL_PMIX_HANDSHAKE_H
#define PCL_PMIX_HANDSHAKE_H

#include <pmix_common.h>
#include <stdbool.h>

enum { HANDSHAKE_PEEK_MAX = 512 };

struct handshake {
    char bytes[HANDSHAKE_PEEK_MAX + 1]; /* the last is always a NUL */
};

/* Copy what has arrived on the socket FD, and leave it there. */
void handshake_peek(struct handshake *handshake, int fd);

bool handshake_is_from(const struct handshake *handshake,
                       const pmix_proc_t *proc);

bool handshake_is_from_nspace(const struct handshake *handshake,
                              const char *nspace);

/* Return the release (see release.h) of the client, or 0 unless it is PROC. */
int handshake_release(const struct handshake *handshake,
                      const pmix_proc_t *proc);

#endif
