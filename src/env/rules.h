/* The table of what the launcher tells each communication library, and when.
 * mpi_env.c applies it, -v prints its reasons, and the table in docs/fabrics.md
 * is printed from it. */
#ifndef PCL_ENV_RULES_H
#define PCL_ENV_RULES_H

#include <stddef.h>

/* situation.c decides which of these hold.  The table has a sentence for each.
 */
enum situation {
    ALWAYS,
    OVERSUBSCRIBED,
    KEEPS_GOING,
    SEES_SLURM_TASKS,
    ONE_SLOT_ON_HOST,
    SLOTS_SHARE_HOST,

    NO_GPU,
    NO_OFI_WANTED,
    NO_OPENIB_WANTED,
    NO_UCX_WANTED,
    UCX_WITHOUT_FABRIC,
    UCX_WITHOUT_DEVICES,

    RDMA_DISABLED,
    RDMA_RULED_OUT,
    MIXED_DRIVERS,
    USES_TCP,
    OPEN_MPI_ON_TCP_BETWEEN_HOSTS,
    ASKS_FOR_TCP,
    ASKS_FOR_UCX,
    ASKS_FOR_UCX_WITH_RDMA,
    ASKS_FOR_UCX_IT_LINKS,
    ASKS_FOR_OFI,
    ASKS_FOR_OFI_IT_LINKS,
    ASKS_FOR_OFI_WITHOUT_RDMA,
    UCX_HAS_THE_HCA,
    OPEN_MPI_4_ON_TCP,
    OPEN_MPI_5_WITHOUT_UCX,
    OPEN_MPI_5_ON_OFI_SOCKETS,
    NICS_ARE_PLACED,

    HAS_NETWORK,
    NEEDS_INTERFACE_INCLUDED,
    NEEDS_INTERFACES_EXCLUDED,
    UCX_DEVICES_ARE_KNOWN,
    UCX_ON_IPV6,
    ON_BRIDGE,
    MAY_USE_IPV6,
    HAS_PORTS,
    UCX_HAS_PORTS,

    UCX_SHM_FAILS,
    DEV_SHM_DIFFERS,
    DEV_SHM_DIFFERS_ON_OMNI_PATH,
    DEV_SHM_DIFFERS_ON_EFA,
    SLOTS_SHARE_OMNI_PATH,
    GPU_LISTS_DIFFER,
    GPU_SLOTS_ARE_APART,
    IN_CONTAINERS,
    CONTAINERS_SHARE_MEMORY,
    CONTAINERS_ISOLATE_MEMORY,

    SITUATION_COUNT,
};

/* No action changes a parameter that Open MPI's override file sets. */
enum rule_action {
    /* Set the variable, unless the user, the site or an earlier rule has. */
    RULE_SET,
    /* Do the same, with a value for each rank. */
    RULE_SET_FOR_RANK,
    /* Set it also in spite of an exclude list in a file, as distributions
     * ship. */
    RULE_SELECT,
    /* Set it in spite of any file, but not of a variable. */
    RULE_INSIST,
    /* Add the value to the exclude list, unless there is an include list. */
    RULE_EXCLUDE,
    /* Set it to a value that is derived from the user's. */
    RULE_AMEND,
    /* The rank's binding sets it (see plan/placement.h).  Withhold that value
     * if the user or the site has a setting. */
    RULE_PLACE,
};

struct rule {
    enum rule_action action;
    const char *variables; /* separated by spaces; all get the value */
    const char *value;     /* each "{name}" is filled in by situation.c */
    /* Other parameters, separated by spaces.  The user's or the site's setting
     * of any of them cancels the rule. */
    const char *unless;
    const char *versions; /* the libraries and releases that need the rule */
    const char *reader;   /* the functions that read it in their source */
};

enum { GROUP_RULES_MAX = 8 };

struct rule_group {
    enum situation situation;
    const char *when; /* the situation, in words */
    const char *why;  /* for -v */
    /* The list ends at a rule without variables. */
    struct rule rules[GROUP_RULES_MAX + 1];
};

/* The groups, in the order in which they are applied. */
extern const struct rule_group rule_groups[];
extern const size_t rule_group_count;

#endif
