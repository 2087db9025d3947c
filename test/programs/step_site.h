/* An allocation in which the tests of steps start command lines. */
#ifndef PCL_TEST_UNIT_STEP_SITE_H
#define PCL_TEST_UNIT_STEP_SITE_H

#include "plan/step_share.h"
#include "step_options.h"

enum { SITE_SLOTS_MAX = 8, SITE_STEPS_MAX = 64 };

struct site_step {
    struct step_share *share;
    struct plan *plan;
    struct placement *placement;
    bool is_running[SITE_SLOTS_MAX];
};

struct site {
    struct hardware *hardware;
    struct inventory inventories[SITE_SLOTS_MAX];
    struct resources resources[SITE_SLOTS_MAX];
    struct placement_slot slots[SITE_SLOTS_MAX];
    int slot_count;
    struct config job; /* what the steps inherit */
    struct site_step steps[SITE_STEPS_MAX];
    struct running_world worlds[SITE_STEPS_MAX];
    struct error error; /* of the last step that did not start */
};

/* Return an allocation with a slot on each of the space-separated HOSTS.  Each
 * host is a MACHINE (see machine.h), and its slots divide its CPUs and GPUs. */
struct site *site_create(const char *machine, const char *hosts);
void site_destroy(struct site *site);

/* Read the space-separated COMMAND into LINE and REQUEST, which the caller
 * releases.  The files that it can name are in step_site.c. */
void site_read(const char *command, struct step_line *line,
               struct step_request *request);

/* Start COMMAND.  Return NULL, with SITE's error set, if it does not start. */
struct site_step *site_start(struct site *site, const char *command);
void site_step_end(struct site_step *step);
struct running_worlds site_running(struct site *site);

/* Start COMMAND, and check the outcome against EXPECTED: a digit for each
 * rank's slot, "waits", or a part of the error. */
struct site_step *site_check(struct site *site, const char *command,
                             const char *expected);

#endif
