/* Follows the changes to a slot's directory during a job script, and records
 * which of them each peer has.  Slot 0's peers are the other slots that have
 * their own directories, and their only peer is slot 0.
 *
 * With inotify, the cost of a call depends only on the number of changes.
 * Without it, each refresh reads the whole tree.  The calls block, and are for
 * one thread at a time. */
#ifndef PCL_SYNC_TRACKER_H
#define PCL_SYNC_TRACKER_H

#include "sync/manifest.h"

struct tracker;

/* The pointers but IS_PEER must outlive the tracker. */
struct tracker_config {
    const char *home;
    bool (*excludes)(const char *path, const void *arg);
    const void *arg;
    int own_slot;
    int slot_count;
    const bool *is_peer; /* by slot */
    bool uses_inotify;
};

/* Every peer is taken to have the directory as it is now.  Return NULL with
 * ERROR set on failure. */
struct tracker *tracker_create(const struct tracker_config *config,
                               struct error *error);
void tracker_destroy(struct tracker *tracker);

/* Find the changes since the last refresh.  With IS_THOROUGH, read the whole
 * tree in any case.  A path that stays unreadable is reported only once. */
void tracker_refresh(struct tracker *tracker, bool is_thorough,
                     struct file_errors *errors);

/* Return once any further change will show, if that depends on the clock. */
void tracker_await_clock(const struct tracker *tracker);

/* The next functions are for sending. */

/* Fill in CHANGES with what any of the COUNT SLOTS lacks, and the directories
 * above that.  A removed directory is listed as one removed file. */
void tracker_list_changes(struct tracker *tracker, const int *slots, int count,
                          struct manifest *changes);

/* Append the paths of those CHANGES that SLOT does not need. */
void tracker_list_unneeded(const struct tracker *tracker, int slot,
                           const struct manifest *changes, struct strv *paths);

/* Move the files that a process has been writing all the time since the last
 * call from CHANGES to PATHS. */
void tracker_take_open_files(const struct tracker *tracker,
                             struct manifest *changes, struct strv *paths);

/* Record that SLOT has all changes so far, except at and below the paths in
 * LACKING. */
void tracker_note_sent(struct tracker *tracker, int slot,
                       const struct strv *lacking);

/* The remaining functions are for receiving from SLOT.  They must be called for
 * a directory before they are for its contents. */

/* Return whether SLOT has had the contents that are now at PATH. */
bool tracker_is_seen(struct tracker *tracker, int slot, const char *path);

/* Rename TEMPORARY, in the directory PARENT, to PATH, which is in that
 * directory too.  Unlike renameat(), this loses no later write of a process
 * that has the old file open.  Return 0, or -1 with errno set. */
int tracker_rename(struct tracker *tracker, int parent, const char *temporary,
                   const char *path);

/* Remove the file or empty directory at PATH, with the same care. */
int tracker_unlink(struct tracker *tracker, const char *path);

enum arrival {
    ARRIVAL_WRITTEN, /* the path now has the slot's file */
    ARRIVAL_TOUCHED, /* it had the same contents, and has taken mode and time */
    ARRIVAL_MODE,    /* it is a directory, whose mode has been set */
    ARRIVAL_EQUAL,   /* it had the same contents, and stays as it was */
    ARRIVAL_COPIED,  /* it has a file that has another path in the slot */
    ARRIVAL_REFUSED, /* it differs from the slot's file, and stays as it was */
};

void tracker_note_arrival(struct tracker *tracker, int slot, const char *path,
                          enum arrival arrival);

/* Remove all at and below PATH that SLOT has seen.  Return whether
 * nothing is left. */
bool tracker_remove_seen(struct tracker *tracker, int slot, const char *path);

#endif
