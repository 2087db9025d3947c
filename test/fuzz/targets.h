/* The fuzz targets.  Each wraps one parser, takes arbitrary bytes, and aborts
 * if an invariant is violated.  test/unit/parsers.c runs the targets on
 * mutations of their samples, and test/fuzz/run runs them under libFuzzer. */
#ifndef PCL_TEST_FUZZ_TARGETS_H
#define PCL_TEST_FUZZ_TARGETS_H

#include "base/buf.h"

struct target {
    const char *name;
    /* Returns whether the parser accepted INPUT. */
    bool (*run)(const struct buf *input);
    /* Append a valid input to INPUT. */
    void (*sample)(struct buf *input);
};

/* Ends with an entry whose name is NULL. */
extern const struct target targets[];

#endif
