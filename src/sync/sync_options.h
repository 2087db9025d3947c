/* The options that say which files move between the slots' directories. */
#ifndef PCL_SYNC_SYNC_OPTIONS_H
#define PCL_SYNC_SYNC_OPTIONS_H

#include <stdbool.h>

#include "base/strv.h"

enum sync_mode { SYNC_AUTO, SYNC_ON, SYNC_OFF };

/* The struct owns its members, which path_normalize() has been applied to. */
struct sync_options {
    enum sync_mode mode;
    struct strv excludes;   /* --sync-exclude */
    struct strv broadcasts; /* --broadcast */
    bool has_steps;         /* the job has a script */
    bool is_restart;        /* the ranks have run before, with --restarts */
};

void sync_options_release(struct sync_options *options);
void sync_options_pack(const struct sync_options *options, struct buf *out);

/* Unpack into OPTIONS, which the caller releases even if READER fails. */
void sync_options_unpack(struct sync_options *options, struct reader *reader);

/* Return whether a pattern matches PATH.  A pattern without a slash is matched
 * against the last component, and any other against the whole path. */
bool sync_options_exclude(const struct sync_options *options, const char *path);

/* Return the path in each slot of the broadcast file PATH, which is a suffix of
 * PATH: all of it, or its last component if it leads out of the directory. */
const char *broadcast_destination(const char *path);

#endif
