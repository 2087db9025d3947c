/* The callbacks through which the leader writes to slot 0's standard streams.
 * Slot 0's agent owns those streams, and job.c connects the two, so that the
 * leader does not depend on the agent. */
#ifndef PCL_JOB_LEADER_LEADER_OUTPUT_H
#define PCL_JOB_LEADER_LEADER_OUTPUT_H

#include <stdbool.h>

struct leader_output {
    /* Write one of the launcher's messages to stderr. */
    void (*log_msg)(const char *text, void *arg);
    /* Write whole lines to stdout. */
    void (*print)(const char *text, void *arg);
    /* Write the ranks' unfinished lines, since no more output will arrive. */
    void (*flush)(void *arg);
    /* Return whether all output that has reached slot 0 has been written. */
    bool (*is_written)(void *arg);
    void *arg;
};

#endif
