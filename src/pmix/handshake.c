#include "pmix/handshake.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/socket.h>

#include "pmix/release.h"

void handshake_peek(struct handshake *handshake, int fd)
{
    *handshake = (struct handshake){0};
    recv(fd, handshake->bytes, HANDSHAKE_PEEK_MAX, MSG_PEEK | MSG_DONTWAIT);
}

/* A handshake has the client's namespace, a NUL, its rank, and its release as
 * text.  Return that text, or NULL unless the client is PROC. */
static const char *handshake_skip_proc(const struct handshake *handshake,
                                       const pmix_proc_t *proc)
{
    char name[sizeof(pmix_proc_t)];
    size_t length = strlen(proc->nspace) + 1;
    uint32_t rank = htonl(proc->rank);

    memcpy(name, proc->nspace, length);
    memcpy(name + length, &rank, sizeof(rank));
    length += sizeof(rank);

    const char *found =
        memmem(handshake->bytes, HANDSHAKE_PEEK_MAX, name, length);
    return found ? found + length : NULL;
}

bool handshake_is_from(const struct handshake *handshake,
                       const pmix_proc_t *proc)
{
    return handshake_skip_proc(handshake, proc) != NULL;
}

bool handshake_is_from_nspace(const struct handshake *handshake,
                              const char *nspace)
{
    return memmem(handshake->bytes, HANDSHAKE_PEEK_MAX, nspace,
                  strlen(nspace) + 1) != NULL;
}

int handshake_release(const struct handshake *handshake,
                      const pmix_proc_t *proc)
{
    const char *text = handshake_skip_proc(handshake, proc);

    return text ? release_parse(text) : 0;
}
