/* The fuzz target for the extractor, which parses another slot's files. */
#ifndef PCL_TEST_FUZZ_ARCHIVE_TARGET_H
#define PCL_TEST_FUZZ_ARCHIVE_TARGET_H

#include "base/buf.h"

void sample_archive(struct buf *input);
bool run_archive(const struct buf *input);

#endif
