/* Identifies one of the launches that a script in every slot may start at once,
 * by what that launch is likely to have in common in all slots. */
#ifndef PCL_BATCH_LAUNCH_KEY_H
#define PCL_BATCH_LAUNCH_KEY_H

#include <stdbool.h>
#include <sys/types.h>

/* A digest is a hash of some text, from 1 to DIGEST_MAX. */
enum { DIGEST_UNKNOWN = 0, DIGEST_MAX = 0xffffff };

/* Return the digest of TEXT after the text whose digest is PREVIOUS. */
int digest_extend(int previous, const char *text);

/* Whether a script may start other launches while a launcher runs. */
enum launch_overlap {
    OVERLAP_NONE,
    /* The launcher is in the background, perhaps only so that the script can
     * trap signals. */
    OVERLAP_POSSIBLE,
    /* The script has gone on to other commands, or uses threads. */
    OVERLAP_LIKELY,
};

struct launch_key {
    int command; /* a digest of the programs and their arguments */
    /* A digest of the command, the working directory and the variables that the
     * script has set. */
    int context;
    enum launch_overlap overlap;
};

enum launch_match { MATCH_NONE, MATCH_COMMAND, MATCH_CONTEXT };

enum launch_match launch_key_match(struct launch_key first,
                                   struct launch_key second);

/* Return the digest of this process's context, given that of its COMMAND.
 * SCRIPT is the ancestor that the batch system started.  SCRATCH is the
 * directory that the batch system made for the slot, or NULL.  This blocks. */
int launch_key_read_context(int command, pid_t script, const char *scratch);

#endif
