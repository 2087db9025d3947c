/* A slot's look at its host, between joining and the plan: whether it can share
 * memory with an earlier slot, what it holds, and in a host's first slot, the
 * hardware.  canvass.h is the lead's side. */
#ifndef PCL_JOB_SURVEY_H
#define PCL_JOB_SURVEY_H

#include <hwloc.h>

#include "batch/slot.h"
#include "plan/holdings.h"
#include "ranks/doorway.h"

struct survey;

/* The body of a SURVEY message.  All of it is borrowed. */
struct survey_question {
    const struct doorway *doorway; /* of the slot that might serve, or NULL */
    bool wants_hardware;
    const struct strv *exports; /* from -x */
    const char *directory;      /* where the ranks start */
};

/* The body of a SURVEYED message.  It owns its members. */
struct survey_answer {
    enum reach reach;
    struct holdings holdings;
    struct hardware *hardware; /* if it was wanted */
};

void survey_question_pack(const struct survey_question *question,
                          struct buf *out);

/* Fills in a zeroed ANSWER, to be released, even if READER fails. */
void survey_answer_unpack(struct survey_answer *answer, bool has_hardware,
                          struct reader *reader);
void survey_answer_release(struct survey_answer *answer);

/* Borrows SLOT. */
struct survey *survey_create(const struct slot *slot);
void survey_destroy(struct survey *survey);

/* Take in the question.  -1 if it is malformed or a repeat. */
int survey_read(struct survey *survey, struct reader *question);

/* Append the answer.  0, or -1 with ERROR set. */
int survey_take(struct survey *survey, struct buf *answer, struct error *error);

/* The one in the question.  Borrowed. */
const struct doorway *survey_doorway(const struct survey *survey);

/* Hand over the host's topology, loading it only if that has not been done.
 * NULL with ERROR set on failure. */
hwloc_topology_t survey_yield_topology(struct survey *survey,
                                       struct error *error);

#endif
