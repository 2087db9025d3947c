#include "sync/tracker_private.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>

#include "base/file.h"

void nodes_append(struct nodes *nodes, struct node *node)
{
    if (nodes->count == nodes->capacity) {
        nodes->capacity = 2 * nodes->capacity + 16;
        nodes->items =
            xrealloc(nodes->items, nodes->capacity, sizeof(struct node *));
    }
    nodes->items[nodes->count++] = node;
}

bool node_is_directory(const struct node *node)
{
    return !node->entry.is_removed && S_ISDIR(node->entry.mode);
}

struct nodes node_list_tree(struct node *top)
{
    struct nodes nodes = {0};
    struct node *child = NULL;

    nodes_append(&nodes, top);
    for (size_t i = 0; i < nodes.count; i++) {
        LIST_FOREACH (child, &nodes.items[i]->children, sibling) {
            if (!child->entry.is_removed)
                nodes_append(&nodes, child);
        }
    }
    return nodes;
}

static int paths_compare_cb(const void *a, const void *b)
{
    return strcmp(((const struct manifest_entry *)a)->path,
                  ((const struct manifest_entry *)b)->path);
}

struct node *tracker_find(const struct tracker *tracker, const char *path)
{
    struct node **found = tfind(&(struct manifest_entry){.path = (char *)path},
                                &tracker->by_path, paths_compare_cb);

    return found ? *found : NULL;
}

struct node *tracker_add(struct tracker *tracker, struct node *parent,
                         const char *name)
{
    char *path = path_resolve(parent->entry.path, name);
    struct node *node = tracker_find(tracker, path);

    if (node || tracker->config.excludes(path, tracker->config.arg)) {
        free(path);
        return node;
    }
    node = xcalloc(1, sizeof(*node));
    *node = (struct node){.entry = {.path = path, .is_removed = true},
                          .watch = -1,
                          .parent = parent};
    LIST_INSERT_HEAD(&parent->children, node, sibling);
    TAILQ_INSERT_HEAD(&tracker->log, node, in_log);
    xcheck(tsearch(node, &tracker->by_path, paths_compare_cb));
    tracker->node_count++;
    return node;
}

static void free_node_cb(void *node)
{
    free(((struct node *)node)->entry.path);
    free(node);
}

void tracker_free_node(struct tracker *tracker, struct node *node)
{
    LIST_REMOVE(node, sibling);
    TAILQ_REMOVE(&tracker->log, node, in_log);
    tdelete(node, &tracker->by_path, paths_compare_cb);
    tracker->node_count--;
    free_node_cb(node);
}

void tracker_queue(struct tracker *tracker, struct node *node, int dirty)
{
    if (!node->is_queued)
        TAILQ_INSERT_TAIL(&tracker->queue, node, in_queue);
    node->is_queued = true;
    node->dirty |= dirty;
    node->was_closed |= (dirty & DIRTY_REPLACED) || tracker->has_missed_events;
}

static void tracker_stamp(struct tracker *tracker, struct node *node,
                          int origin, bool is_removed)
{
    tracker->file_count += node->entry.is_removed;
    tracker->file_count -= is_removed;
    node->entry.is_removed = is_removed;
    node->change = (struct stamp){++tracker->version, origin};
    node->contents = node->change;
    if (!node->first_version)
        node->first_version = tracker->version;
    TAILQ_REMOVE(&tracker->log, node, in_log);
    TAILQ_INSERT_TAIL(&tracker->log, node, in_log);
}

static void tracker_record_removal(struct tracker *tracker, struct node *top,
                                   int origin)
{
    struct nodes nodes = node_list_tree(top);

    for (size_t i = 0; i < nodes.count; i++) {
        tracker_unwatch(tracker, nodes.items[i]);
        tracker_stamp(tracker, nodes.items[i], origin, true);
    }
    free(nodes.items);
}

static bool time_is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

void tracker_record(struct tracker *tracker, struct node *node,
                    const struct stat *info, int origin)
{
    if (!node->entry.is_removed &&
        (!info || (node_is_directory(node) && !S_ISDIR(info->st_mode))))
        tracker_record_removal(tracker, node, origin);
    if (!info)
        return;
    tracker_stamp(tracker, node, origin, false);
    manifest_entry_update(&node->entry, info);
    node->is_racy = manifest_time_is_racy(info->st_mtim);
    if (!S_ISDIR(info->st_mode) &&
        time_is_later(info->st_ctim, tracker->newest_ctime))
        tracker->newest_ctime = info->st_ctim;
}

static bool node_is_written(const struct node *node)
{
    return (node->dirty & DIRTY_WRITTEN) ||
           ((node->dirty & DIRTY_REPLACED) && node->is_racy);
}

/* Return whether NODE is a file of which only the mode or the links have
 * changed.  Only events can show that. */
static bool tracker_sees_same_contents(const struct tracker *tracker,
                                       const struct node *node,
                                       const struct stat *info)
{
    return !tracker->has_missed_events && !node->entry.is_removed &&
           S_ISREG(info->st_mode) && !node_is_written(node) &&
           manifest_entry_has_contents(&node->entry, info);
}

/* If events can be trusted, a new ctime without one only shows that a hard link
 * was made or removed. */
static bool tracker_sees_change(const struct tracker *tracker,
                                const struct node *node, struct stat info)
{
    if (node->entry.is_removed ||
        (!S_ISDIR(info.st_mode) && node_is_written(node)))
        return true;
    if (!tracker->has_missed_events && !(node->dirty & DIRTY_NAMED))
        info.st_ctim = node->entry.ctime;
    return !manifest_entry_matches(&node->entry, &info);
}

int tracker_stat(const struct tracker *tracker, const struct node *node,
                 struct stat *info)
{
    *info = (struct stat){0};
    if (!node_is_directory(node->parent))
        return 0;
    if (fstatat(tracker->home, node->entry.path, info, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
    if (!S_ISREG(info->st_mode) && !S_ISDIR(info->st_mode) &&
        !S_ISLNK(info->st_mode))
        info->st_mode = 0;
    return 0;
}

int tracker_compare(struct tracker *tracker, struct node *node)
{
    struct stat info;

    if (tracker_stat(tracker, node, &info) < 0)
        return -1;
    if (S_ISDIR(info.st_mode) && (!node_is_directory(node) || node->has_failed))
        tracker_queue(tracker, node, DIRTY_TREE);
    if (!info.st_mode) {
        tracker_record(tracker, node, NULL, ORIGIN_HERE);
    } else if (tracker_sees_change(tracker, node, info)) {
        const struct stamp contents = node->contents;
        bool has_same_contents =
            tracker_sees_same_contents(tracker, node, &info);

        tracker_record(tracker, node, &info, ORIGIN_HERE);
        if (has_same_contents)
            node->contents = contents;
        tracker->has_changed_hard_link |=
            S_ISREG(info.st_mode) && info.st_nlink > 1;
    }
    node->dirty &= DIRTY_TREE;
    return 0;
}

/* The watch comes first, so that no file is missed by both it and the list. */
static int tracker_list(struct tracker *tracker, struct node *node,
                        struct strv *names)
{
    char *path = path_resolve(tracker->config.home, node->entry.path);

    tracker_watch(tracker, node);
    int rc = file_list(path, names);
    free(path);
    return rc < 0 && errno != ENOENT && errno != ENOTDIR ? -1 : 0;
}

static int tracker_queue_contents(struct tracker *tracker, struct node *node,
                                  struct file_errors *errors)
{
    const char *path = node->parent ? node->entry.path : ".";
    struct strv names = {0};
    struct node *child = NULL;

    if (tracker_list(tracker, node, &names) < 0) {
        file_errors_add(errors, "list", path);
        return -1;
    }
    if (names.count > 0 && path_depth(path) + 1 >= MANIFEST_DEPTH_MAX) {
        file_errors_add_depth(errors, path);
        strv_release(&names);
        return -1;
    }
    LIST_FOREACH (child, &node->children, sibling) {
        if (!child->entry.is_removed)
            tracker_queue(tracker, child, DIRTY_TREE);
    }
    for (size_t i = 0; i < names.count; i++) {
        child = tracker_add(tracker, node, names.items[i]);
        if (child)
            tracker_queue(tracker, child, DIRTY_TREE);
    }
    strv_release(&names);
    return 0;
}

static int tracker_visit(struct tracker *tracker, struct node *node,
                         struct file_errors *errors)
{
    if (node->parent && path_depth(node->entry.path) >= MANIFEST_DEPTH_MAX) {
        file_errors_add_depth(errors, node->parent->entry.path);
        return -1;
    }
    if (node->parent && tracker_compare(tracker, node) < 0) {
        file_errors_add(errors, "read", node->entry.path);
        return -1;
    }
    return node_is_directory(node) && (node->dirty & DIRTY_TREE)
               ? tracker_queue_contents(tracker, node, errors)
               : 0;
}

static bool node_has_queued_ancestor(const struct node *node)
{
    while (node->parent && !node->parent->is_queued)
        node = node->parent;
    return node->parent != NULL;
}

/* A directory goes before its contents, as it may have become a link. */
static void tracker_visit_queue(struct tracker *tracker,
                                struct file_errors *errors)
{
    struct file_errors repeated = {0};

    for (struct node *node; (node = TAILQ_FIRST(&tracker->queue));) {
        if (tracker->file_count > MANIFEST_ENTRIES_MAX &&
            node->entry.is_removed) {
            file_errors_set_count_limit(errors, MANIFEST_ENTRIES_MAX);
            tracker->has_missed_events = true;
        } else if (node_has_queued_ancestor(node)) {
            TAILQ_REMOVE(&tracker->queue, node, in_queue);
            TAILQ_INSERT_TAIL(&tracker->queue, node, in_queue);
            continue;
        } else {
            node->has_failed =
                tracker_visit(tracker, node,
                              node->has_failed ? &repeated : errors) < 0;
        }
        TAILQ_REMOVE(&tracker->queue, node, in_queue);
        node->is_queued = false;
        node->dirty = 0;
    }
}

void tracker_await_clock(const struct tracker *tracker)
{
    struct manifest_entry newest = {.ctime = tracker->newest_ctime};

    if (tracker->inotify < 0)
        manifest_await_clock(&(struct manifest){&newest, 1, 1});
}

/* A write through one hard link raises no event for the others. */
void tracker_refresh(struct tracker *tracker, bool is_thorough,
                     struct file_errors *errors)
{
    tracker_save_unlinked(tracker, is_thorough, errors);
    tracker_read_events(tracker);
    if (!is_thorough && !tracker->has_missed_events)
        tracker_visit_queue(tracker, errors);
    if (is_thorough || tracker->has_missed_events ||
        tracker->has_changed_hard_link) {
        tracker_queue(tracker, &tracker->root, DIRTY_TREE);
        tracker_visit_queue(tracker, errors);
    }
    tracker->has_changed_hard_link = false;
    tracker->has_missed_events =
        tracker->inotify < 0 || tracker->file_count > MANIFEST_ENTRIES_MAX;
    tracker_await_clock(tracker);
}

struct tracker *tracker_create(const struct tracker_config *config,
                               struct error *error)
{
    struct file_errors ignored = {0};
    int home = open(config->home, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (home < 0) {
        error_set_errno(error, "cannot open %s", config->home);
        return NULL;
    }
    struct tracker *tracker = xcalloc(1, sizeof(*tracker));
    *tracker = (struct tracker){
        .config = *config,
        .home = home,
        .root = {.entry.mode = S_IFDIR, .watch = -1},
        .peers = xcalloc((size_t)config->slot_count, sizeof(struct peer)),
        .inotify =
            config->uses_inotify ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1,
    };
    TAILQ_INIT(&tracker->log);
    TAILQ_INIT(&tracker->queue);
    tracker_refresh(tracker, true, &ignored);
    for (int slot = 0; slot < config->slot_count; slot++)
        tracker->peers[slot] =
            (struct peer){.is_present = config->is_peer[slot],
                          .seen = tracker->version,
                          .contact = tracker->version};
    return tracker;
}

void tracker_destroy(struct tracker *tracker)
{
    if (!tracker)
        return;
    tracker_save_unlinked(tracker, true, &(struct file_errors){0});
    for (int slot = 0; slot < tracker->config.slot_count; slot++)
        tracker_clear_marks(tracker, slot);
    tracker_stop_watching(tracker);
    tdestroy(tracker->by_path, free_node_cb);
    file_close(&tracker->home);
    free(tracker->peers);
    free(tracker);
}
