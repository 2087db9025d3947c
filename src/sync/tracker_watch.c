/* Turns inotify's events into dirty nodes.  The events are read only when they
 * are needed, since an overflow of the kernel's queue costs just one scan. */
#include "sync/tracker_private.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/file.h"

#define WATCH_MASK                                                             \
    (IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB |                 \
     IN_CLOSE_WRITE | IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK)

enum { EVENTS_SIZE = 16 * 1024 };

static int watches_compare_cb(const void *a, const void *b)
{
    return ((const struct node *)a)->watch - ((const struct node *)b)->watch;
}

static struct node *tracker_find_watch(const struct tracker *tracker, int watch)
{
    struct node **found = tfind(&(struct node){.watch = watch},
                                &tracker->by_watch, watches_compare_cb);

    return found ? *found : NULL;
}

static void tracker_forget_watch(struct tracker *tracker, struct node *node)
{
    tdelete(node, &tracker->by_watch, watches_compare_cb);
    node->watch = -1;
}

void tracker_unwatch(struct tracker *tracker, struct node *node)
{
    if (node->watch < 0)
        return;
    inotify_rm_watch(tracker->inotify, node->watch);
    tracker_forget_watch(tracker, node);
}

void tracker_stop_watching(struct tracker *tracker)
{
    while (tracker->by_watch)
        tracker_forget_watch(tracker, *(struct node **)tracker->by_watch);
    file_close(&tracker->inotify);
    tracker->has_missed_events = true;
}

/* A directory that has been renamed brings its watch with it.  One that is gone
 * or unreadable is dealt with when it is listed. */
void tracker_watch(struct tracker *tracker, struct node *node)
{
    if (tracker->inotify < 0)
        return;
    char *path = path_resolve(tracker->config.home, node->entry.path);
    int watch = inotify_add_watch(tracker->inotify, path, WATCH_MASK);
    if (watch < 0 && errno != ENOENT && errno != ENOTDIR && errno != EACCES)
        tracker_stop_watching(tracker);
    free(path);
    if (watch < 0 || watch == node->watch)
        return;
    struct node *former = tracker_find_watch(tracker, watch);
    if (former)
        tracker_forget_watch(tracker, former);
    tracker_unwatch(tracker, node);
    node->watch = watch;
    xcheck(tsearch(node, &tracker->by_watch, watches_compare_cb));
}

/* Closing is not a change in itself, since many programs open their inputs for
 * writing too.  It is, though, the only sign of a write through mmap(). */
static int event_classify(uint32_t mask)
{
    int dirty = DIRTY_NAMED;

    if (mask & (IN_CREATE | IN_DELETE | IN_MODIFY))
        dirty |= DIRTY_WRITTEN;
    if (mask & (IN_CLOSE_WRITE | IN_MOVED_TO))
        dirty |= DIRTY_REPLACED;
    if ((mask & IN_ISDIR) && (mask & (IN_CREATE | IN_MOVED_TO)))
        dirty |= DIRTY_TREE;
    return dirty;
}

static void tracker_on_event(struct tracker *tracker,
                             const struct inotify_event *event,
                             const char *name)
{
    struct node *parent = tracker_find_watch(tracker, event->wd);

    tracker->has_missed_events |= (event->mask & IN_Q_OVERFLOW) != 0;
    if (parent && (event->mask & IN_IGNORED))
        tracker_forget_watch(tracker, parent);
    struct node *node =
        parent && event->len > 0 ? tracker_add(tracker, parent, name) : NULL;
    if (node)
        tracker_queue(tracker, node, event_classify(event->mask));
}

/* A short read has emptied the queue. */
void tracker_read_events(struct tracker *tracker)
{
    char bytes[EVENTS_SIZE];
    ssize_t length = EVENTS_SIZE;

    while (tracker->inotify >= 0 && length > EVENTS_SIZE / 2) {
        struct inotify_event event;

        length = read(tracker->inotify, bytes, sizeof(bytes));
        for (ssize_t at = 0; at < length;
             at += (ssize_t)(sizeof(event) + event.len)) {
            memcpy(&event, bytes + at, sizeof(event));
            tracker_on_event(tracker, &event, bytes + at + sizeof(event));
        }
    }
}
