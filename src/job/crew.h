/* This slot's ranks, and the servers that they talk to, from preparation to
 * the last process's death.  It reports their faults to the lead. */
#ifndef PCL_JOB_CREW_H
#define PCL_JOB_CREW_H

#include <stdbool.h>

#include "batch/slot.h"
#include "job/briefing.h"
#include "job/output.h"
#include "job/survey.h"
#include "ranks/keeper.h"

struct crew;

/* All of it is borrowed, and must outlive the crew. */
struct crew_config {
    struct event_base *loop;
    struct mesh *mesh;
    const struct slot *slot;
    const struct briefing *briefing;
    struct workspace *workspace;
    struct survey *survey;
    const struct keeper *keeper;
    struct output *output;
    char *const *argv;
    /* crew_is_ready() or crew_is_idle() may have become true. */
    void (*progressed)(void *arg);
    void *arg;
};

/* Find the program and start the servers.  NULL with ERROR set on failure. */
struct crew *crew_create(const struct crew_config *config, struct error *error);
void crew_destroy(struct crew *crew);

/* Can the ranks be started?  Another slot's server may have yet to say how. */
bool crew_is_ready(const struct crew *crew);

/* Append the body of the slot's READY. */
void crew_pack_ready(const struct crew *crew, struct buf *out);

/* Would such a crew have the descriptors that it needs?  0, or -1 with ERROR
 * set. */
int crew_check_descriptors(const struct crew_config *config,
                           struct error *error);

/* Start the ranks.  0, or -1 with ERROR set; some may be running then. */
int crew_start(struct crew *crew, struct error *error);

/* Call it on SIGCHLD. */
void crew_reap(struct crew *crew);

void crew_signal(struct crew *crew, int signo);
void crew_note_deserter(struct crew *crew, int rounds);

/* Append this slot's answer to a census. */
void crew_count(const struct crew *crew, struct buf *out);

/* Have the ranks finished their work? */
bool crew_is_idle(const struct crew *crew);

/* Kill all that is left.  Returns whether there was any; if so, call it again
 * after the next reap. */
bool crew_kill(struct crew *crew);

#endif
