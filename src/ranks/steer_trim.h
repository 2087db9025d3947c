/* The part of steer.c that spares MPI the search for what no host has. */
#ifndef PCL_RANKS_STEER_TRIM_H
#define PCL_RANKS_STEER_TRIM_H

#include "ranks/steer.h"
#include "ranks/tuner.h"

/* Call it first, while all settings are the user's or the site's. */
void steer_trim(const struct tuner *tuner, const struct steer_config *config);

#endif
