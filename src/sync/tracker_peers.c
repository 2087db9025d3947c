/* Records which changes each peer has.  It has those up to its seen version and
 * those that came from it, unless a mark on the node says otherwise. */
#include "sync/tracker_private.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

enum { REMOVED_LIMIT_MIN = 256 };

static struct mark *node_find_mark(const struct node *node, int slot)
{
    struct mark *mark = LIST_FIRST(&node->marks);

    while (mark && mark->slot != slot)
        mark = LIST_NEXT(mark, of_node);
    return mark;
}

static void mark_destroy(struct mark *mark)
{
    if (!mark)
        return;
    LIST_REMOVE(mark, of_node);
    LIST_REMOVE(mark, of_peer);
    free(mark);
}

void tracker_clear_marks(struct tracker *tracker, int slot)
{
    struct mark *next = LIST_FIRST(&tracker->peers[slot].marks);

    for (struct mark *mark; (mark = next);) {
        next = LIST_NEXT(mark, of_peer);
        mark_destroy(mark);
    }
}

static void tracker_mark(struct tracker *tracker, int slot, struct node *node,
                         int64_t version)
{
    struct mark *mark = node_find_mark(node, slot);

    if (!mark) {
        mark = xcalloc(1, sizeof(*mark));
        *mark = (struct mark){.slot = slot, .node = node};
        LIST_INSERT_HEAD(&node->marks, mark, of_node);
        LIST_INSERT_HEAD(&tracker->peers[slot].marks, mark, of_peer);
    }
    mark->version = version;
}

static void tracker_mark_lacking(struct tracker *tracker, int slot,
                                 struct node *top)
{
    struct nodes nodes = node_list_tree(top);

    for (size_t i = 0; i < nodes.count; i++)
        tracker_mark(tracker, slot, nodes.items[i], 0);
    free(nodes.items);
}

/* STAMP is one of NODE's. */
static bool tracker_peer_has(const struct tracker *tracker, int slot,
                             const struct node *node, struct stamp stamp)
{
    const struct mark *mark = node_find_mark(node, slot);

    if (mark)
        return stamp.version <= mark->version;
    return stamp.version <= tracker->peers[slot].seen || stamp.origin == slot;
}

static bool tracker_peer_needs(const struct tracker *tracker, int slot,
                               const struct node *node)
{
    return !tracker_peer_has(tracker, slot, node, node->change) &&
           (!node->entry.is_removed ||
            node->first_version <= tracker->peers[slot].contact);
}

/* The contents of a removed directory are not listed. */
static void nodes_add_change(struct nodes *nodes, struct node *node)
{
    if (!node_is_directory(node->parent))
        return;
    for (; node->parent && !node->is_listed; node = node->parent) {
        node->is_listed = true;
        nodes_append(nodes, node);
    }
}

static void tracker_add_changes(const struct tracker *tracker, int slot,
                                struct nodes *nodes)
{
    const struct peer *peer = &tracker->peers[slot];
    const struct mark *mark = NULL;

    for (struct node *node = TAILQ_LAST(&tracker->log, node_queue);
         node && node->change.version > peer->seen;
         node = TAILQ_PREV(node, node_queue, in_log)) {
        if (tracker_peer_needs(tracker, slot, node))
            nodes_add_change(nodes, node);
    }
    LIST_FOREACH (mark, &peer->marks, of_peer) {
        if (tracker_peer_needs(tracker, slot, mark->node))
            nodes_add_change(nodes, mark->node);
    }
}

void tracker_list_changes(struct tracker *tracker, const int *slots, int count,
                          struct manifest *changes)
{
    struct nodes nodes = {0};

    for (int i = 0; i < count; i++) {
        tracker_add_changes(tracker, slots[i], &nodes);
        tracker->peers[slots[i]].contact = tracker->version;
    }
    for (size_t i = 0; i < nodes.count; i++) {
        struct manifest_entry entry = nodes.items[i]->entry;

        nodes.items[i]->is_listed = false;
        entry.path = xstrdup(entry.path);
        if (entry.is_removed)
            entry.mode = S_IFREG;
        manifest_append(changes, entry);
    }
    manifest_sort(changes);
    free(nodes.items);
}

/* Going backwards, a directory is needed if the last needed entry is inside it.
 */
void tracker_list_unneeded(const struct tracker *tracker, int slot,
                           const struct manifest *changes, struct strv *paths)
{
    const char *needed = "";

    for (size_t i = changes->count; i-- > 0;) {
        const char *path = changes->entries[i].path;

        if (path_is_inside(needed, path) ||
            tracker_peer_needs(tracker, slot, tracker_find(tracker, path)))
            needed = path;
        else
            strv_append(paths, path);
    }
}

void tracker_take_open_files(const struct tracker *tracker,
                             struct manifest *changes, struct strv *paths)
{
    size_t count = 0;

    for (size_t i = 0; i < changes->count; i++) {
        const struct manifest_entry entry = changes->entries[i];
        struct node *node = tracker_find(tracker, entry.path);

        if (S_ISREG(entry.mode) && !entry.is_removed && !node->was_closed &&
            tracker_has_writer(tracker, entry.path)) {
            strv_append(paths, entry.path);
            free(entry.path);
        } else {
            changes->entries[count++] = entry;
        }
        node->was_closed = false;
    }
    changes->count = count;
}

static bool tracker_may_free(const struct tracker *tracker,
                             const struct node *node)
{
    if (!node->entry.is_removed || node->is_queued ||
        !LIST_EMPTY(&node->children) || !LIST_EMPTY(&node->marks))
        return false;
    for (int slot = 0; slot < tracker->config.slot_count; slot++) {
        if (tracker->peers[slot].is_present &&
            tracker_peer_needs(tracker, slot, node))
            return false;
    }
    return true;
}

/* The limit grows with the number of nodes, so that the search costs a constant
 * for each removal. */
static void tracker_free_removed(struct tracker *tracker)
{
    struct node *next = TAILQ_LAST(&tracker->log, node_queue);

    if (tracker->node_count - tracker->file_count < tracker->removed_limit)
        return;
    for (struct node *node; (node = next);) {
        next = TAILQ_PREV(node, node_queue, in_log);
        if (tracker_may_free(tracker, node))
            tracker_free_node(tracker, node);
    }
    tracker->removed_limit = REMOVED_LIMIT_MIN +
                             2 * (tracker->node_count - tracker->file_count) +
                             tracker->file_count / 8;
}

void tracker_note_sent(struct tracker *tracker, int slot,
                       const struct strv *lacking)
{
    tracker->peers[slot].seen = tracker->version;
    tracker->peers[slot].contact = tracker->version;
    tracker_clear_marks(tracker, slot);
    for (size_t i = 0; i < lacking->count; i++) {
        struct node *node = tracker_find(tracker, lacking->items[i]);

        if (node)
            tracker_mark_lacking(tracker, slot, node);
    }
    tracker_free_removed(tracker);
}

/* Return NULL if PATH is not tracked. */
static struct node *tracker_add_path(struct tracker *tracker, const char *path)
{
    const char *name = basename(path);

    if (name == path)
        return tracker_add(tracker, &tracker->root, name);
    char *directory = xstrndup(path, (size_t)(name - path - 1));
    struct node *parent = tracker_find(tracker, directory);
    free(directory);
    return parent ? tracker_add(tracker, parent, name) : NULL;
}

/* Return PATH's node, brought up to date, if SLOT has had its contents. */
static struct node *tracker_find_seen(struct tracker *tracker, int slot,
                                      const char *path)
{
    struct node *node = tracker_add_path(tracker, path);

    tracker_read_events(tracker);
    if (!node || tracker_compare(tracker, node) < 0 || node->entry.is_removed)
        return NULL;
    /* A directory that has yet to be listed may be about to receive files. */
    if (node_is_directory(node) && (node->dirty & DIRTY_TREE))
        tracker_watch(tracker, node);
    return tracker_peer_has(tracker, slot, node, node->contents) ? node : NULL;
}

bool tracker_is_seen(struct tracker *tracker, int slot, const char *path)
{
    return tracker_find_seen(tracker, slot, path) != NULL;
}

/* Record what the launcher itself has just done to NODE, and discount the
 * events of that.  It writes only under temporary names, so an event for a
 * write to a file that it has made is another process's. */
static void tracker_adopt(struct tracker *tracker, struct node *node,
                          int origin)
{
    struct stat info;

    if (tracker_stat(tracker, node, &info) < 0)
        return;
    node->dirty &= DIRTY_TREE;
    tracker_record(tracker, node, info.st_mode ? &info : NULL, origin);
    if (node_is_directory(node))
        tracker_watch(tracker, node);
    tracker_read_events(tracker);
    node->dirty &= info.st_mode ? ~DIRTY_REPLACED : ~DIRTY_WRITTEN;
    node->was_closed = false;
}

static bool tracker_has_mode(const struct tracker *tracker,
                             const struct node *node)
{
    struct stat info;

    return tracker_stat(tracker, node, &info) == 0 &&
           info.st_mode == node->entry.mode;
}

void tracker_note_arrival(struct tracker *tracker, int slot, const char *path,
                          enum arrival arrival)
{
    struct node *node = tracker_add_path(tracker, path);

    if (!node || (arrival == ARRIVAL_MODE && tracker_has_mode(tracker, node)))
        return;
    const struct stamp contents = node->contents;
    if (arrival == ARRIVAL_REFUSED) {
        tracker_mark_lacking(tracker, slot, node);
    } else if (arrival == ARRIVAL_EQUAL) {
        tracker_mark(tracker, slot, node, node->change.version);
    } else {
        tracker_adopt(tracker, node,
                      arrival == ARRIVAL_COPIED ? ORIGIN_HERE : slot);
        mark_destroy(node_find_mark(node, slot));
    }
    if (arrival == ARRIVAL_TOUCHED) {
        node->contents = contents;
        tracker_mark(tracker, slot, node, node->change.version);
    }
    tracker->peers[slot].contact = tracker->version;
}

/* Set NODE's own mode, and with it EXTRA, if it forbids removing its files. */
static void tracker_unlock(const struct tracker *tracker,
                           const struct node *node, mode_t extra)
{
    if (node_is_directory(node) && (node->entry.mode & S_IRWXU) != S_IRWXU)
        (void)!fchmodat(tracker->home, node->entry.path,
                        (node->entry.mode & ALLPERMS) | extra, 0);
}

bool tracker_remove_seen(struct tracker *tracker, int slot, const char *path)
{
    struct node *top = tracker_add_path(tracker, path);

    if (!top)
        return false;
    struct nodes nodes = node_list_tree(top);
    tracker_read_events(tracker);
    for (size_t i = 0; i < nodes.count; i++) {
        tracker_compare(tracker, nodes.items[i]);
        tracker_unlock(tracker, nodes.items[i], S_IRWXU);
    }
    for (size_t i = nodes.count; i-- > 0;) {
        struct node *node = nodes.items[i];

        if (!node->entry.is_removed &&
            tracker_peer_has(tracker, slot, node, node->contents) &&
            tracker_unlink(tracker, node->entry.path) == 0)
            tracker_note_arrival(tracker, slot, node->entry.path,
                                 ARRIVAL_WRITTEN);
        else
            tracker_unlock(tracker, node, 0);
    }
    free(nodes.items);
    return top->entry.is_removed;
}
