#include "mesh/dial.h"

#include <errno.h>
#include <string.h>

#include "base/timer.h"
#include "host/network.h"

static const double stagger_seconds = 0.1;

struct dial {
    struct event_base *loop;
    struct tls *tls;
    int slot;
    int port;
    struct strv addresses;
    struct link **links; /* by address; NULL unless connecting */
    struct message *greeting;
    size_t limit; /* of the addresses to try */
    size_t started;
    size_t failed;
    enum link_end end;
    struct buf reasons;
    struct timer *next_timer;
    dial_f callback;
    void *arg;
};

/* Give up ownership of LINK, and return the index of its address. */
static size_t dial_take_link(struct dial *dial, const struct link *link)
{
    size_t index = 0;

    while (dial->links[index] != link)
        index++;
    dial->links[index] = NULL;
    return index;
}

static void dial_note_failure(struct dial *dial, size_t index,
                              enum link_end end, const char *reason)
{
    dial->failed++;
    buf_printf(&dial->reasons, "%s%s port %d: %s",
               dial->reasons.length ? "; " : "", dial->addresses.items[index],
               dial->port, reason);
    if (end == LINK_BROKEN)
        dial->end = end;
    timer_start(dial->next_timer, 0);
}

/* The greeting saves a round trip by not waiting for the peer's heartbeat.  It
 * must arrive only once, so the other addresses are given up. */
static void authenticated_cb(struct link *link, void *arg)
{
    struct dial *dial = arg;

    for (size_t i = 0; i < dial->started; i++) {
        if (dial->links[i] && dial->links[i] != link) {
            link_destroy(dial->links[i]);
            dial->links[i] = NULL;
            dial->failed++;
        }
    }
    dial->limit = dial->started;
    link_send(link, dial->greeting, 0);
}

static void established_cb(struct link *link, void *arg)
{
    struct dial *dial = arg;

    dial_take_link(dial, link);
    dial->callback(link, LINK_BROKEN, "", dial->arg);
}

static void ended_cb(struct link *link, enum link_end end, const char *reason,
                     void *arg)
{
    struct dial *dial = arg;
    size_t index = dial_take_link(dial, link);

    if (end == LINK_OTHER_VERSION)
        dial->callback(NULL, end, reason, dial->arg);
    else
        dial_note_failure(dial, index, end, reason);
    link_destroy(link);
}

static void dial_connect(struct dial *dial, size_t index)
{
    static const struct link_ops ops = {.authenticated = authenticated_cb,
                                        .established = established_cb,
                                        .ended = ended_cb};
    struct sockaddr_storage address;
    socklen_t size =
        network_parse(dial->addresses.items[index], dial->port, &address);

    dial->links[index] =
        link_connect(dial->loop, dial->tls, dial->slot, &address, size);
    if (!dial->links[index]) {
        dial_note_failure(dial, index, LINK_UNREACHABLE, strerror(errno));
        return;
    }
    link_set_owner(dial->links[index], &ops, dial);
    timer_start(dial->next_timer, stagger_seconds);
}

static void next_cb(void *arg)
{
    struct dial *dial = arg;

    if (dial->started < dial->limit)
        dial_connect(dial, dial->started++);
    else if (dial->failed == dial->limit)
        dial->callback(NULL, dial->end,
                       dial->failed ? dial->reasons.data
                                    : "its host has no network address",
                       dial->arg);
}

struct dial *dial_create(struct event_base *loop, struct tls *tls, int slot,
                         const struct contact *contact,
                         struct message *greeting, dial_f callback, void *arg)
{
    struct dial *dial = xcalloc(1, sizeof(*dial));
    char *network = network_namespace_id();

    *dial = (struct dial){.loop = loop,
                          .tls = tls,
                          .slot = slot,
                          .port = contact->port,
                          .greeting = greeting,
                          .end = LINK_UNREACHABLE,
                          .callback = callback,
                          .arg = arg};
    if (strcmp(network, contact->network) == 0)
        strv_append(&dial->addresses, "127.0.0.1");
    free(network);
    strv_extend(&dial->addresses, contact->addresses.items);
    dial->limit = dial->addresses.count;
    dial->links = xcalloc(dial->addresses.count, sizeof(struct link *));
    dial->next_timer = timer_create_oneshot(loop, next_cb, dial);
    timer_start(dial->next_timer, 0);
    return dial;
}

void dial_destroy(struct dial *dial)
{
    if (!dial)
        return;
    for (size_t i = 0; i < dial->started; i++)
        link_destroy(dial->links[i]);
    free(dial->links);
    message_unref(dial->greeting);
    strv_release(&dial->addresses);
    buf_release(&dial->reasons);
    timer_destroy(dial->next_timer);
    free(dial);
}

char *dial_last_error(const struct dial *dial)
{
    struct buf text = {0};
    bool has_connected = dial->end == LINK_BROKEN;

    buf_append(&text, dial->reasons.data, dial->reasons.length);
    for (size_t i = 0; i < dial->started; i++) {
        if (!dial->links[i])
            continue;
        has_connected |= link_is_connected(dial->links[i]);
        buf_printf(&text, "%s%s port %d: no response", text.length ? "; " : "",
                   dial->addresses.items[i], dial->port);
    }
    if (has_connected)
        buf_release(&text);
    return text.data;
}
