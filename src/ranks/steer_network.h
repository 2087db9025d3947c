/* The part of steer.c that is about TCP's interface and ports. */
#ifndef PCL_RANKS_STEER_NETWORK_H
#define PCL_RANKS_STEER_NETWORK_H

#include "ranks/steer.h"
#include "ranks/tuner.h"

void steer_network(const struct tuner *tuner,
                   const struct steer_config *config);

#endif
