#include "base/mailbox.h"

#include <event2/event.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

struct mailbox_item {
    mailbox_f callback;
    void *arg;
    STAILQ_ENTRY(mailbox_item) entry;
};

struct mailbox {
    int wakeup_fd;
    bool is_edge_triggered;
    struct event *event;
    pthread_mutex_t lock;
    STAILQ_HEAD(, mailbox_item) queue;
};

static struct mailbox_item *mailbox_take(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    struct mailbox_item *item = STAILQ_FIRST(&mailbox->queue);
    if (item)
        STAILQ_REMOVE_HEAD(&mailbox->queue, entry);
    pthread_mutex_unlock(&mailbox->lock);
    return item;
}

void mailbox_drain(struct mailbox *mailbox)
{
    struct mailbox_item *item = NULL;

    /* With epoll, each write is an event, so the counter need not be reset. */
    if (!mailbox->is_edge_triggered)
        eventfd_read(mailbox->wakeup_fd, &(eventfd_t){0});
    while ((item = mailbox_take(mailbox))) {
        item->callback(item->arg);
        free(item);
    }
}

static void wakeup_cb(evutil_socket_t fd, short what, void *arg)
{
    mailbox_drain(arg);
}

struct mailbox *mailbox_create(struct event_base *loop, struct error *error)
{
    int wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (wakeup_fd < 0) {
        error_set_errno(error, "cannot create an eventfd");
        return NULL;
    }
    struct mailbox *mailbox = xcalloc(1, sizeof(*mailbox));
    mailbox->wakeup_fd = wakeup_fd;
    mailbox->is_edge_triggered = event_base_get_features(loop) & EV_FEATURE_ET;
    pthread_mutex_init(&mailbox->lock, NULL);
    STAILQ_INIT(&mailbox->queue);
    mailbox->event = xcheck(event_new(
        loop, wakeup_fd, EV_READ | EV_PERSIST | EV_ET, wakeup_cb, mailbox));
    event_add(mailbox->event, NULL);
    return mailbox;
}

void mailbox_detach(struct mailbox *mailbox)
{
    event_free(mailbox->event);
    mailbox->event = NULL;
}

void mailbox_destroy(struct mailbox *mailbox)
{
    struct mailbox_item *item = NULL;

    if (!mailbox)
        return;
    while ((item = mailbox_take(mailbox)))
        free(item);
    mailbox_detach(mailbox);
    close(mailbox->wakeup_fd);
    pthread_mutex_destroy(&mailbox->lock);
    free(mailbox);
}

void mailbox_post(struct mailbox *mailbox, mailbox_f callback, void *arg)
{
    struct mailbox_item *item = xcalloc(1, sizeof(*item));

    item->callback = callback;
    item->arg = arg;
    pthread_mutex_lock(&mailbox->lock);
    STAILQ_INSERT_TAIL(&mailbox->queue, item, entry);
    pthread_mutex_unlock(&mailbox->lock);
    eventfd_write(mailbox->wakeup_fd, 1);
}
