/* The shared objects that the portable executable carries.  build-aux/portable
 * writes the table. */
#ifndef PCL_PORTABLE_CARGO_H
#define PCL_PORTABLE_CARGO_H

#include <stddef.h>

#include "base/error.h"

struct cargo {
    const char *name;
    const void *bytes; /* in a read-only section */
    size_t size;
};

/* Each comes after those that it needs, so the launcher is last.  Then comes an
 * entry with no name. */
extern const struct cargo cargo_table[];

/* Load them all, for good.  No file, descriptor or variable is left behind.
 * Returns the launcher's handle, or NULL. */
void *cargo_load_all(struct error *error);

#endif
