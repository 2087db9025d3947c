/* The fuzz targets for a step's command lines and for its packed request. */
#ifndef PCL_TEST_FUZZ_STEP_TARGET_H
#define PCL_TEST_FUZZ_STEP_TARGET_H

#include "base/buf.h"

void sample_mpirun(struct buf *input);
bool run_mpirun(const struct buf *input);
void sample_srun(struct buf *input);
bool run_srun(const struct buf *input);
void sample_step(struct buf *input);
bool run_step(const struct buf *input);

#endif
