/* Works out which of the situations that rules.c distinguishes hold for the
 * ranks of one program in one slot, and the values that the rules fill in.
 * Private to src/env. */
#ifndef PCL_ENV_SITUATION_H
#define PCL_ENV_SITUATION_H

#include "env/mpi_env.h"
#include "env/params.h"
#include "env/rules.h"

/* The struct owns its lists.  Their items have the form NAME=VALUE, for the
 * "{NAME}" in a rule's value. */
struct situations {
    bool holds[SITUATION_COUNT];
    struct strv values;
    struct strv *rank_values; /* by rank within the slot */
    int rank_count;
};

/* PARAMS has only the user's and the site's settings.  The caller releases the
 * result.  This may block. */
struct situations situations_find(const struct mpi_env_config *config,
                                  struct params *params);
void situations_release(struct situations *situations);

/* The parts of situations_find(), each in a file of its own. */
void situations_find_fabric(struct situations *situations,
                            const struct mpi_env_config *config,
                            struct params *params);
void situations_find_network(struct situations *situations,
                             const struct mpi_env_config *config,
                             struct params *params);
void situations_find_neighbors(struct situations *situations,
                               const struct mpi_env_config *config,
                               struct params *params);

/* Give "{NAME}" the VALUE, and free VALUE. */
void situations_take_value(struct situations *situations, const char *name,
                           char *value);

/* Return whether the program's Open MPI has UCX, and may select it. */
bool open_mpi_can_use_ucx(struct params *params, const struct linkage *linkage);

#endif
