#include "base/mailbox.h"

#include <event2/event.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

struct letter {
    mailbox_f callback;
    void *arg;
    STAILQ_ENTRY(letter) entry;
};

struct mailbox {
    int bell;
    struct event *event;
    pthread_mutex_t lock;
    STAILQ_HEAD(, letter) letters;
};

static struct letter *mailbox_take(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    struct letter *letter = STAILQ_FIRST(&mailbox->letters);
    if (letter)
        STAILQ_REMOVE_HEAD(&mailbox->letters, entry);
    pthread_mutex_unlock(&mailbox->lock);
    return letter;
}

void mailbox_drain(struct mailbox *mailbox)
{
    struct letter *letter = NULL;
    eventfd_t rings = 0;

    eventfd_read(mailbox->bell, &rings);
    while ((letter = mailbox_take(mailbox))) {
        letter->callback(letter->arg);
        free(letter);
    }
}

static void bell_cb(evutil_socket_t fd, short what, void *arg)
{
    mailbox_drain(arg);
}

struct mailbox *mailbox_create(struct event_base *loop, struct error *error)
{
    int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (bell < 0) {
        error_set_errno(error, "cannot create an event descriptor");
        return NULL;
    }
    struct mailbox *mailbox = xcalloc(1, sizeof(*mailbox));
    mailbox->bell = bell;
    pthread_mutex_init(&mailbox->lock, NULL);
    STAILQ_INIT(&mailbox->letters);
    mailbox->event =
        xcheck(event_new(loop, bell, EV_READ | EV_PERSIST, bell_cb, mailbox));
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
    struct letter *letter = NULL;

    if (!mailbox)
        return;
    while ((letter = mailbox_take(mailbox)))
        free(letter);
    mailbox_detach(mailbox);
    close(mailbox->bell);
    pthread_mutex_destroy(&mailbox->lock);
    free(mailbox);
}

void mailbox_post(struct mailbox *mailbox, mailbox_f callback, void *arg)
{
    struct letter *letter = xcalloc(1, sizeof(*letter));

    letter->callback = callback;
    letter->arg = arg;
    pthread_mutex_lock(&mailbox->lock);
    STAILQ_INSERT_TAIL(&mailbox->letters, letter, entry);
    pthread_mutex_unlock(&mailbox->lock);
    eventfd_write(mailbox->bell, 1);
}
