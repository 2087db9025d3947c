/* The fuzz targets for a query's request and answer, and for a slot's status.
 */
#ifndef PCL_TEST_FUZZ_QUERY_TARGET_H
#define PCL_TEST_FUZZ_QUERY_TARGET_H

#include "base/buf.h"

void sample_query(struct buf *input);
bool run_query(const struct buf *input);
void sample_status(struct buf *input);
bool run_status(const struct buf *input);

#endif
