#include "mesh/listener.h"

#include <errno.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "host/host.h"
#include "host/network.h"
#include "mesh/contact.h"

/* Beyond this many unauthenticated peers, the oldest is dropped.  A real
 * launcher needs a few milliseconds to authenticate, and reconnects if
 * dropped. */
enum { UNAUTHENTICATED_MAX = 128, BACKLOG = 4096 };

struct listener {
    struct event_base *loop;
    struct tls *tls;
    struct evconnlistener *socket;
    char *contact;
    struct link *unauthenticated[UNAUTHENTICATED_MAX]; /* oldest first */
    size_t unauthenticated_count;
    size_t unauthenticated_limit;
    const struct listener_ops *ops;
    void *arg;
};

static void listener_forget(struct listener *listener, const struct link *link)
{
    size_t kept = 0;

    for (size_t i = 0; i < listener->unauthenticated_count; i++) {
        if (listener->unauthenticated[i] != link)
            listener->unauthenticated[kept++] = listener->unauthenticated[i];
    }
    listener->unauthenticated_count = kept;
}

static void listener_drop(struct listener *listener, struct link *link)
{
    listener_forget(listener, link);
    link_destroy(link);
}

static void established_cb(struct link *link, void *arg)
{
    struct listener *listener = arg;

    listener_forget(listener, link);
    listener->ops->accepted(link, listener->arg);
}

static void ended_cb(struct link *link, enum link_end end, const char *reason,
                     void *arg)
{
    struct listener *listener = arg;
    struct error error;

    error_set(&error, "%s", reason);
    listener_drop(listener, link);
    if (end == LINK_OTHER_VERSION)
        listener->ops->mismatched(&error, listener->arg);
}

static void accept_cb(struct evconnlistener *socket, evutil_socket_t fd,
                      struct sockaddr *address, int size, void *arg)
{
    static const struct link_ops ops = {.established = established_cb,
                                        .ended = ended_cb};
    struct listener *listener = arg;
    struct link *link = link_accept(listener->loop, listener->tls, fd);

    if (listener->unauthenticated_count == listener->unauthenticated_limit)
        listener_drop(listener, listener->unauthenticated[0]);
    listener->unauthenticated[listener->unauthenticated_count++] = link;
    link_set_owner(link, &ops, listener);
}

static void accept_error_cb(struct evconnlistener *socket, void *arg)
{
    struct listener *listener = arg;
    struct error error;

    /* Any other error affects only the one connection. */
    if (errno != EMFILE && errno != ENFILE)
        return;
    if (listener->unauthenticated_count > 0) {
        listener_drop(listener, listener->unauthenticated[0]);
        return;
    }
    error_set_errno(&error, "cannot accept a connection from another slot");
    listener_pause(listener, true);
    listener->ops->failed(&error, listener->arg);
}

static int socket_listen(const char *host, int port)
{
    struct sockaddr_storage address;
    socklen_t size = network_parse(host, port, &address);
    int fd = socket(address.ss_family,
                    SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (address.ss_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&address, size) < 0 ||
        listen(fd, BACKLOG) < 0)
        file_close(&fd);
    return fd;
}

int listener_open_socket(const struct listener_config *config,
                         struct error *error)
{
    for (int port = config->low_port; port <= config->high_port; port++) {
        int fd =
            socket_listen(config->loopback_only ? "127.0.0.1" : "::", port);

        if (fd < 0 && !config->loopback_only && errno != EADDRINUSE)
            fd = socket_listen("0.0.0.0", port); /* a kernel without IPv6 */
        if (fd >= 0)
            return fd;
        if (errno != EADDRINUSE && errno != EACCES)
            return error_set_errno(error, "cannot listen for the other slots");
    }
    error_set(error, "no port from %d to %d is free", config->low_port,
              config->high_port);
    return error_set_hint(
        error, "give --ports a range with a port for each slot of a host");
}

int listener_port_of(int fd)
{
    struct sockaddr_in6 address = {0}; /* IPv4's port has the same offset */

    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    return ntohs(address.sin6_port);
}

char *listener_describe(int fd, const struct listener_config *config)
{
    struct contact contact = {.network = network_namespace_id(),
                              .port = listener_port_of(fd)};
    struct addresses own = addresses_list(&config->filter);

    /* If the filter matches nothing, advertise the default addresses: the other
     * slots must connect, if only to learn of the error. */
    if (own.count == 0)
        own = addresses_list(&(struct address_filter){0});
    for (int i = 0; i < own.count && !config->loopback_only; i++)
        strv_append(&contact.addresses, own.items[i].text);
    char *text = contact_format(&contact);
    contact_release(&contact);
    return text;
}

struct listener *listener_create(struct event_base *loop, struct tls *tls,
                                 int fd, const struct listener_config *config,
                                 const struct listener_ops *ops, void *arg)
{
    struct listener *listener = xcalloc(1, sizeof(*listener));
    int room = host_spare_descriptors() / 2 + 1;
    listener->unauthenticated_limit =
        room < UNAUTHENTICATED_MAX ? (size_t)room : UNAUTHENTICATED_MAX;
    listener->loop = loop;
    listener->tls = tls;
    listener->ops = ops;
    listener->arg = arg;
    listener->contact = listener_describe(fd, config);
    listener->socket = xcheck(evconnlistener_new(
        loop, accept_cb, listener,
        LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd));
    evconnlistener_set_error_cb(listener->socket, accept_error_cb);
    return listener;
}

void listener_destroy(struct listener *listener)
{
    if (!listener)
        return;
    for (size_t i = 0; i < listener->unauthenticated_count; i++)
        link_destroy(listener->unauthenticated[i]);
    evconnlistener_free(listener->socket);
    free(listener->contact);
    free(listener);
}

const char *listener_contact(const struct listener *listener)
{
    return listener->contact;
}

void listener_pause(struct listener *listener, bool paused)
{
    if (paused)
        evconnlistener_disable(listener->socket);
    else
        evconnlistener_enable(listener->socket);
}
