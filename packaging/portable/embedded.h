/* Loads the shared objects that are embedded in the portable executable: the
 * launcher itself and every library that it needs, except glibc.
 * build-aux/portable generates the tables of objects. */
#ifndef PCL_PORTABLE_EMBEDDED_H
#define PCL_PORTABLE_EMBEDDED_H

#include <stddef.h>

#include "base/error.h"

struct embedded_object {
    const char *name;
    const void *bytes; /* in a read-only section */
    size_t size;
};

/* Each object follows the objects that it depends on, so the launcher or libdw
 * is the last.  A table ends with an entry whose name is NULL. */
extern const struct embedded_object launcher_table[];
extern const struct embedded_object libdw_table[];

/* Load every object of TABLE for the life of the process, leaving no file,
 * descriptor or environment variable behind.  Return the last one's dlopen()
 * handle, or NULL with ERROR set. */
void *embedded_load_all(const struct embedded_object *table,
                        struct error *error);

#endif
