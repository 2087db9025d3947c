/* Recognizes the variables by which a job script selects a step's GPUs itself.
 */
#ifndef PCL_ENV_GPU_SELECTION_H
#define PCL_ENV_GPU_SELECTION_H

#include "base/strv.h"

/* Return whether the assignments in VARIABLES select GPUs. */
bool gpu_selection_is_in(const struct strv *variables);

/* Remove from VARIABLES each selection by the UUID of another slot's GPU. */
void gpu_selection_remove_foreign(struct strv *variables);

#endif
