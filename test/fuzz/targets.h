/* Every parser, wrapped so that it takes any bytes and aborts if one of its
 * promises is broken.  The unit tests feed these seeded mutations of the
 * samples; 'test/fuzz/run' hands them to libFuzzer. */
#ifndef PCL_TEST_FUZZ_TARGETS_H
#define PCL_TEST_FUZZ_TARGETS_H

#include "base/buf.h"

struct target {
    const char *name;
    /* Returns whether the parser accepted INPUT. */
    bool (*run)(const struct buf *input);
    /* Append an input that it accepts. */
    void (*sample)(struct buf *input);
};

/* Ends with an entry whose name is NULL. */
extern const struct target targets[];

#endif
