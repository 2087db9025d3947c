#include "pmix/dead_clients.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmix/eof_filter.h"
#include "pmix/handshake.h"
#include "pmix/server_private.h"

struct connection {
    int fd;
    bool is_active;        /* between connect and finalize, or dead */
    bool has_last_request; /* seen unread, after the client had closed */
    pmix_proc_t proc;      /* valid if IS_ACTIVE */
    char *ended_nspace;    /* set once its world has been removed */
    struct handshake handshake;
    LIST_ENTRY(connection) entry;
};

struct dead_clients {
    bool keep_going;
    pthread_mutex_t lock;
    LIST_HEAD(, connection) open;
    LIST_HEAD(, connection) dead;
};

struct dead_clients *dead_clients_create(bool keep_going)
{
    struct dead_clients *dead_clients = xcalloc(1, sizeof(*dead_clients));

    dead_clients->keep_going = keep_going;
    pthread_mutex_init(&dead_clients->lock, NULL);
    LIST_INIT(&dead_clients->open);
    LIST_INIT(&dead_clients->dead);
    return dead_clients;
}

void dead_clients_note_accept(struct dead_clients *dead_clients, int fd)
{
    struct connection *connection = xcalloc(1, sizeof(*connection));
    struct connection *dead = NULL;

    connection->fd = fd;
    handshake_peek(&connection->handshake, fd);
    pthread_mutex_lock(&dead_clients->lock);
    LIST_INSERT_HEAD(&dead_clients->open, connection, entry);
    dead = LIST_FIRST(&dead_clients->dead);
    while (dead && !handshake_is_from(&connection->handshake, &dead->proc))
        dead = LIST_NEXT(dead, entry);
    if (dead) {
        PMIx_server_register_client(&dead->proc, geteuid(), getegid(), NULL,
                                    ignore_completion_cb, NULL);
        LIST_REMOVE(dead, entry);
        free(dead);
    }
    pthread_mutex_unlock(&dead_clients->lock);
}

void dead_clients_note_state(struct dead_clients *dead_clients,
                             const pmix_proc_t *proc, bool is_active)
{
    struct connection *connection = NULL;

    if (!dead_clients->keep_going)
        return;
    pthread_mutex_lock(&dead_clients->lock);
    LIST_FOREACH (connection, &dead_clients->open, entry) {
        if (handshake_is_from(&connection->handshake, proc)) {
            connection->proc = *proc;
            connection->is_active = is_active;
        }
    }
    pthread_mutex_unlock(&dead_clients->lock);
}

int dead_clients_release_of(struct dead_clients *dead_clients,
                            const pmix_proc_t *proc)
{
    int release = 0;

    pthread_mutex_lock(&dead_clients->lock);
    for (const struct connection *connection = LIST_FIRST(&dead_clients->open);
         connection && !release; connection = LIST_NEXT(connection, entry))
        release = handshake_release(&connection->handshake, proc);
    pthread_mutex_unlock(&dead_clients->lock);
    return release;
}

/* OpenPMIx makes the upcall only some time after it has read the request, so a
 * request that has been seen unread counts until the connection is closed. */
static bool connection_has_last_request(struct connection *connection)
{
    struct pollfd input = {.fd = connection->fd, .events = POLLRDHUP};
    int unread_bytes = 0;

    if (poll(&input, 1, 0) > 0)
        ioctl(connection->fd, FIONREAD, &unread_bytes);
    connection->has_last_request |= unread_bytes > 0;
    return connection->has_last_request;
}

bool dead_clients_has_last_request(struct dead_clients *dead_clients,
                                   const pmix_proc_t *proc)
{
    pthread_mutex_lock(&dead_clients->lock);
    struct connection *connection = LIST_FIRST(&dead_clients->open);

    while (connection && !(handshake_is_from(&connection->handshake, proc) &&
                           connection_has_last_request(connection)))
        connection = LIST_NEXT(connection, entry);
    pthread_mutex_unlock(&dead_clients->lock);
    return connection != NULL;
}

void dead_clients_forget(struct dead_clients *dead_clients, const char *nspace)
{
    pthread_mutex_lock(&dead_clients->lock);
    for (struct connection *next = LIST_FIRST(&dead_clients->dead); next;) {
        struct connection *dead = next;

        next = LIST_NEXT(dead, entry);
        if (strcmp(dead->proc.nspace, nspace) == 0) {
            LIST_REMOVE(dead, entry);
            free(dead);
        }
    }
    pthread_mutex_unlock(&dead_clients->lock);
}

bool dead_clients_disconnect(struct dead_clients *dead_clients,
                             const char *nspace)
{
    struct connection *connection = NULL;
    bool has_connection = false;

    pthread_mutex_lock(&dead_clients->lock);
    LIST_FOREACH (connection, &dead_clients->open, entry) {
        if (!handshake_is_from_nspace(&connection->handshake, nspace))
            continue;
        free(connection->ended_nspace);
        connection->ended_nspace = xstrdup(nspace);
        syscall(SYS_shutdown, connection->fd, SHUT_RD);
        has_connection = true;
    }
    pthread_mutex_unlock(&dead_clients->lock);
    return has_connection;
}

/* CLOSED belongs to a removed world, and is no longer in the list. */
static void
dead_clients_note_disconnected(const struct dead_clients *dead_clients,
                               struct connection *closed)
{
    const struct connection *other = LIST_FIRST(&dead_clients->open);

    while (other && !(other->ended_nspace &&
                      strcmp(other->ended_nspace, closed->ended_nspace) == 0))
        other = LIST_NEXT(other, entry);
    if (other)
        free(closed->ended_nspace);
    else
        server_post(server_deregister_cb, closed->ended_nspace);
    closed->ended_nspace = NULL;
}

static bool dead_clients_has_open(const struct dead_clients *dead_clients,
                                  const pmix_proc_t *proc)
{
    const struct connection *connection = LIST_FIRST(&dead_clients->open);

    while (connection && !handshake_is_from(&connection->handshake, proc))
        connection = LIST_NEXT(connection, entry);
    return connection != NULL;
}

static void upcall_loss_handled(pmix_status_t unused, void *arg)
{
    eof_filter_disable();
}

static void dead_clients_note_close(struct dead_clients *dead_clients, int fd)
{
    pthread_mutex_lock(&dead_clients->lock);
    struct connection *connection = LIST_FIRST(&dead_clients->open);

    while (connection && connection->fd != fd)
        connection = LIST_NEXT(connection, entry);
    if (connection) {
        LIST_REMOVE(connection, entry);
        eof_filter_enable();
        openpmix_threadshift(upcall_loss_handled, NULL);
    }
    if (connection && connection->ended_nspace)
        dead_clients_note_disconnected(dead_clients, connection);
    if (connection && connection->is_active &&
        !dead_clients_has_open(dead_clients, &connection->proc)) {
        LIST_INSERT_HEAD(&dead_clients->dead, connection, entry);
        PMIx_server_deregister_client(&connection->proc, ignore_completion_cb,
                                      NULL);
    } else {
        free(connection);
    }
    pthread_mutex_unlock(&dead_clients->lock);
}

/* Replaces the C library's shutdown(), for every socket of the launcher. */
int shutdown(int fd, int how)
{
    const struct server *server = server_get();

    if (server)
        dead_clients_note_close(server->dead_clients, fd);
    return (int)syscall(SYS_shutdown, fd, how);
}
