/* Upper limits on a job's size, and on values in options and messages. */
#ifndef PCL_BASE_JOB_LIMITS_H
#define PCL_BASE_JOB_LIMITS_H

enum {
    SLOTS_MAX = 65536,
    /* In a larger job, other slots do most TLS handshakes for slot 0. */
    SLOTS_WITHOUT_PROXIES_MAX = 127,
    RANKS_MAX = 1048576,
    SLOT_RANKS_MAX = 16384, /* PMIx counts local ranks in 16 bits */
    SPAWN_RANKS_MAX = 65536,
    WORLDS_MAX = 1 << 24,
    SLOT_CPUS_MAX = 65536,
    /* Far longer than any environment variable can be. */
    MESSAGE_TEXT_MAX = 2 << 20,
    SECONDS_MAX = 366 * 24 * 3600,
};

#endif
