/* Turns the frames of a thread into text that is the same for all threads that
 * are in the same place, whatever their addresses and depth of recursion. */
#ifndef PCL_STACK_FRAMES_H
#define PCL_STACK_FRAMES_H

#include <stdint.h>

#include "base/buf.h"
#include "base/strv.h"

/* The code at one address.  The struct owns its strings, except for MODULE. */
struct code_location {
    const char *module; /* the name of its file, without the directory */
    uint64_t offset;    /* the address in that file */
    bool is_in_program; /* as opposed to a shared library */
    char *function;     /* NULL if there is no symbol */
    /* "FUNCTION at FILE:LINE" for each inlined function, innermost first, and
     * then for the function itself.  Empty without debug information. */
    struct strv lines;
};

struct frame {
    uint64_t address;
    bool is_recursive; /* the stack has this frame more than once */
    const struct code_location *location;
};

/* A zeroed list is empty.  The caller frees ITEMS. */
struct frames {
    struct frame *items; /* innermost first */
    size_t count;
    bool is_complete; /* the last is the thread's first frame */
};

/* Append the next outer frame, unless it completes a repetition. */
void frames_add(struct frames *frames, uint64_t address);

/* Return whether MODULE is a system library or a part of MPI, whose own frames
 * do not help a user. */
bool module_is_runtime(const char *module);

/* Append a line for each frame that helps a user.  The frames must have their
 * locations.  Return whether any of them is the user's code. */
bool frames_print(const struct frames *frames, struct buf *out);

#endif
