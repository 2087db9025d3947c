/* What the user asked for. */
#ifndef PCL_JOB_PROTO_CONFIG_H
#define PCL_JOB_PROTO_CONFIG_H

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/strv.h"
#include "batch/slot.h"
#include "plan/net_config.h"
#include "plan/placement.h"
#include "world/world.h"

enum { SETTING_TEXT_MAX = 128 * 1024 }; /* Linux's limit for one variable */

/* The options that slot 0 sends to all, since its options govern the job.
 * It owns its members. */
struct settings {
    struct plan_request plan;
    struct placement_request placement; /* not sent: only the lead places */
    bool separate_slots;                /* likewise */
    bool ignore_memlock;                /* likewise */
    enum key_scope rank_keys;
    bool keep_going;
    bool torch;
    bool dry_run;
    bool check;
    enum fabric fabric;
    char *network; /* or NULL */
    int low_port;  /* or 0 */
    int high_port;
    struct strv exports; /* NAME=VALUE */
    char *directory;     /* or NULL */
    bool label;
    bool local_output;
    bool verbose;
    int peer_timeout_ms;
};

struct config {
    struct settings settings;
    struct slot_request slot;
    struct apps apps; /* this slot's; at least one, which may have no program */
    char *const *arguments; /* all of them; borrowed */
    bool has_rank_order;    /* from the user */
    bool report;
    bool json;
    bool timing;
    bool has_join_timeout; /* from the user */
    double join_timeout;
    double grace;
    double timeout; /* or 0 */
    /* What is wrong with the command line, if its status is not 0.  The slot
     * still joins, so that the others hear of it and do not wait. */
    struct error config_error;
};

/* CONFIG, with the defaults that follow from SLOT.  It borrows its members. */
struct config config_complete(const struct config *config,
                              const struct slot *slot);

void settings_release(struct settings *settings);
void settings_pack(const struct settings *settings, struct buf *out);

/* Fills in zeroed SETTINGS, to be released, even if READER fails. */
void settings_unpack(struct settings *settings, struct reader *reader);

#endif
