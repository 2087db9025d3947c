/* A process and its ancestors, as /proc shows them.  They tell in which order a
 * script has started its commands.  The functions block. */
#ifndef PCL_BATCH_LINEAGE_H
#define PCL_BATCH_LINEAGE_H

#include <stdbool.h>

#include "host/procfs.h"

enum { LINEAGE_MAX = 64 };

/* The process is first, and then its ancestors from the parent upward. */
struct lineage {
    pid_t pids[LINEAGE_MAX];
    struct process processes[LINEAGE_MAX];
    int count;
};

/* Fill in LINEAGE, which must be zeroed, from PID up to but without the first
 * process of KNOWN, which may be NULL.  Return that process's index in KNOWN,
 * or -1. */
int lineage_read(struct lineage *lineage, pid_t pid,
                 const struct lineage *known);

/* Return whether OTHER was started before OWN.  OTHER must not be empty, and
 * COMMON is what lineage_read() returned for it, with OWN as the known. */
bool lineage_is_earlier(const struct lineage *other, const struct lineage *own,
                        int common);

/* Return the time in seconds since LINEAGE's process was forked. */
double lineage_age(const struct lineage *lineage);

/* Return the last ancestor in the process's session, or 0 if it has none. */
pid_t lineage_find_script(const struct lineage *lineage);

/* Return whether a shell has evidently started the process, or an ancestor
 * below the script, with "&".  Bash leaves no such evidence for a compound
 * command. */
bool lineage_is_in_background(const struct lineage *lineage);

/* Return whether a thread other than its parent's main one has started the
 * process, or an ancestor below the script, as a thread pool does. */
bool lineage_is_from_thread(const struct lineage *lineage);

/* Wait briefly until the script and the ancestors below it have stopped
 * running, by when they have forked whatever they start at once. */
void lineage_await_script(const struct lineage *lineage);

#endif
