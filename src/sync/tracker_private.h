/* What the files behind tracker.h share:
 *
 *     tracker.c        the tree of nodes, and its comparison with the disk
 *     tracker_watch.c  inotify, which says which nodes to compare
 *     tracker_peers.c  which changes each peer has
 *     tracker_open.c   the files that processes have open for writing */
#ifndef PCL_SYNC_TRACKER_PRIVATE_H
#define PCL_SYNC_TRACKER_PRIVATE_H

#include <sys/queue.h>

#include "sync/tracker.h"

/* The origin of a change that no peer has made. */
enum { ORIGIN_HERE = -1 };

/* The reasons to compare a node with the disk. */
enum {
    DIRTY_NAMED = 1,    /* an event has named it */
    DIRTY_WRITTEN = 2,  /* it has changed, whatever its attributes say */
    DIRTY_REPLACED = 4, /* it may have changed without an event for a write */
    DIRTY_TREE = 8,     /* all below it is to be compared too */
};

struct stamp {
    int64_t version; /* counts the tracker's changes from 1 */
    int origin;      /* a slot, or ORIGIN_HERE */
};

/* An exception to what a peer's seen version says of one node. */
struct mark {
    int slot;
    int64_t version; /* that the peer has; 0 if its file is different */
    struct node *node;
    LIST_ENTRY(mark) of_node;
    LIST_ENTRY(mark) of_peer;
};

struct peer {
    bool is_present;
    int64_t seen;    /* it has all changes up to this version */
    int64_t contact; /* it has no file that was first made after this one */
    LIST_HEAD(, mark) marks;
};

/* A path.  It stays after its file's removal until no peer has that file. */
struct node {
    struct manifest_entry entry; /* the root's path is NULL */
    struct stamp change;         /* its version is 0 if no file was ever seen */
    struct stamp contents;       /* the last change that was not only a touch */
    int64_t first_version;
    int watch; /* or -1 */
    int dirty;
    bool is_queued;
    bool is_racy;    /* a further write might have left the same mtime */
    bool was_closed; /* by a writer, perhaps, since it was last sent */
    bool is_listed;
    bool has_failed;
    struct node *parent;
    LIST_HEAD(, node) children;
    LIST_HEAD(, mark) marks;
    LIST_ENTRY(node) sibling;
    TAILQ_ENTRY(node) in_log;
    TAILQ_ENTRY(node) in_queue;
};

TAILQ_HEAD(node_queue, node);

struct tracker {
    struct tracker_config config;
    int home;
    struct node root;
    void *by_path; /* a tsearch() tree */
    size_t node_count;
    size_t file_count;    /* of the nodes that are not removed */
    size_t removed_limit; /* at which to look for nodes to free */
    int64_t version;
    struct node_queue log;   /* in the order of their last changes */
    struct node_queue queue; /* the dirty nodes */
    LIST_HEAD(, unlinked_file) unlinked_files;
    struct peer *peers; /* by slot */

    int inotify;    /* or -1 */
    void *by_watch; /* a tsearch() tree */
    bool has_missed_events;
    bool has_changed_hard_link;
    struct timespec newest_ctime;
};

/* A growing array.  A zeroed one is empty, and the caller frees its items. */
struct nodes {
    struct node **items;
    size_t count;
    size_t capacity;
};

/* tracker.c */

void nodes_append(struct nodes *nodes, struct node *node);
bool node_is_directory(const struct node *node);

/* Return TOP and the nodes of the files below it, parents first. */
struct nodes node_list_tree(struct node *top);

struct node *tracker_find(const struct tracker *tracker, const char *path);

/* Find or make the node for NAME in PARENT.  Return NULL if it is excluded. */
struct node *tracker_add(struct tracker *tracker, struct node *parent,
                         const char *name);
void tracker_free_node(struct tracker *tracker, struct node *node);
void tracker_queue(struct tracker *tracker, struct node *node, int dirty);

/* Record the state in INFO as a change.  With NULL, record the removal of NODE
 * and of all below it. */
void tracker_record(struct tracker *tracker, struct node *node,
                    const struct stat *info, int origin);

/* Compare NODE with the disk, but not what is below it.  Return 0, or -1 with
 * errno set. */
int tracker_compare(struct tracker *tracker, struct node *node);

/* The mode in INFO is 0 if there is nothing to track at NODE. */
int tracker_stat(const struct tracker *tracker, const struct node *node,
                 struct stat *info);

/* tracker_watch.c */
void tracker_watch(struct tracker *tracker, struct node *node);
void tracker_unwatch(struct tracker *tracker, struct node *node);
void tracker_read_events(struct tracker *tracker);
void tracker_stop_watching(struct tracker *tracker);

/* tracker_open.c */
bool tracker_has_writer(const struct tracker *tracker, const char *path);

/* Save each unlinked file that has been written to as NAME.slotN, and forget
 * it.  Unless IS_LAST, a file that is still open is left for a later call. */
void tracker_save_unlinked(struct tracker *tracker, bool is_last,
                           struct file_errors *errors);

/* tracker_peers.c */
void tracker_clear_marks(struct tracker *tracker, int slot);

#endif
