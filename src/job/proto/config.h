/* The launcher's options, as parsed from the command line and the environment,
 * and the wire format of those that slot 0 sends to the other slots. */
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

/* The options that govern the whole job.  Slot 0 sends its values to every
 * slot.  The struct owns its members. */
struct settings {
    struct plan_request plan;
    /* These three are not sent, because only the leader uses them. */
    struct placement_request placement;
    bool separate_slots;
    bool ignore_memlock;
    /* The rest are sent, as is plan. */
    enum key_scope rank_keys;
    bool keep_going;
    bool torch;
    bool dry_run;
    bool check;
    enum fabric fabric;
    char *network; /* or NULL */
    int low_port;  /* 0 without --ports */
    int high_port;
    struct strv exports; /* NAME=VALUE */
    char *directory;     /* or NULL */
    bool label;
    bool local_output;
    bool verbose;
    int peer_timeout_ms;
};

/* All of one launcher's options. */
struct config {
    struct settings settings;
    struct slot_request slot;
    /* This slot's programs.  There is at least one, whose argv may be empty. */
    struct apps apps;
    char *const *arguments; /* the whole command line; borrowed */
    bool has_rank_order;    /* the user chose the order */
    bool report;
    bool json;
    bool timing;
    bool has_join_timeout; /* the user chose the timeout */
    double join_timeout;
    double grace;
    double timeout; /* 0 for none */
    /* The error in the command line; the status is 0 if there is none.  A slot
     * with an error still joins, so that the others do not wait for it. */
    struct error config_error;
};

/* Return a copy of CONFIG with the defaults that depend on SLOT filled in.  The
 * copy borrows CONFIG's members. */
struct config config_complete(const struct config *config,
                              const struct slot *slot);

void settings_release(struct settings *settings);
void settings_pack(const struct settings *settings, struct buf *out);

/* Fill in SETTINGS, which must be zeroed.  The caller releases it even if
 * READER fails. */
void settings_unpack(struct settings *settings, struct reader *reader);

#endif
