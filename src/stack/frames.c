#include "stack/frames.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "host/libraries.h"

enum { CYCLE_LENGTH_MAX = 16, INNER_LINES_MAX = 32, OUTER_LINES_MAX = 16 };

static bool frames_end_in_repetition(const struct frames *frames, size_t length)
{
    for (size_t i = frames->count - length; i < frames->count; i++) {
        if (frames->items[i].address != frames->items[i - length].address)
            return false;
    }
    return true;
}

void frames_add(struct frames *frames, uint64_t address)
{
    frames->items =
        xrealloc(frames->items, frames->count + 1, sizeof(struct frame));
    frames->items[frames->count++] = (struct frame){.address = address};
    for (size_t length = 1;
         length <= CYCLE_LENGTH_MAX && 2 * length <= frames->count; length++) {
        if (!frames_end_in_repetition(frames, length))
            continue;
        frames->count -= length;
        for (size_t i = frames->count - length; i < frames->count; i++)
            frames->items[i].is_recursive = true;
        return;
    }
}

bool module_is_runtime(const char *module)
{
    return library_is_system(module) || library_is_mpi(module);
}

/* The name finds an MPI library that is linked statically. */
static bool location_is_mpi(const struct code_location *location)
{
    return library_is_mpi(location->module) ||
           (location->function &&
            text_starts_with(location->function, "PMPI_"));
}

/* Return the name by which programs call FUNCTION, whose symbol may be that of
 * the profiling interface or of Open MPI's Fortran binding.  The caller frees
 * the result. */
static char *mpi_function_name(const char *function)
{
    size_t length = strlen(function);

    if (text_starts_with(function, "ompi_") &&
        strcmp(function + length - 2, "_f") == 0)
        return xstrndup(function + 1, length - 3);
    return xstrdup(function + (strncasecmp(function, "pmpi_", 5) == 0));
}

/* The offset in the innermost frame changes while the thread runs. */
static char *location_describe(const struct code_location *location,
                               bool is_innermost)
{
    if (location->function) {
        char *name = location_is_mpi(location)
                         ? mpi_function_name(location->function)
                         : xstrdup(location->function);
        char *text = xasprintf("%s in %s", name, location->module);

        free(name);
        return text;
    }
    if (is_innermost || module_is_runtime(location->module))
        return xasprintf("?? in %s", location->module);
    return xasprintf("?? in %s+0x%" PRIx64, location->module, location->offset);
}

/* Append FRAME's lines to LINES, outermost first. */
static void frame_add_lines(const struct frame *frame, bool is_innermost,
                            struct strv *lines)
{
    const struct code_location *location = frame->location;
    size_t count = location_is_mpi(location) ? 0 : location->lines.count;

    for (size_t i = count ? count : 1; i-- > 0;) {
        char *text = count ? xstrdup(location->lines.items[i])
                           : location_describe(location, is_innermost);
        char *line =
            xasprintf("%s%s%s", text, i + 1 < count ? " (inlined)" : "",
                      frame->is_recursive ? " (recursive)" : "");

        if (lines->count == 0 ||
            strcmp(lines->items[lines->count - 1], line) != 0)
            strv_append(lines, line);
        free(line);
        free(text);
    }
}

/* Return the number of frames without those that start the thread. */
static size_t frames_count_own(const struct frames *frames)
{
    size_t count = frames->count;

    if (frames->is_complete && count > 1)
        count--;
    while (count > 1 &&
           library_is_system(frames->items[count - 1].location->module))
        count--;
    return count;
}

static void lines_print_reversed(const struct strv *lines, struct buf *out)
{
    for (size_t i = lines->count; i-- > 0;) {
        if (i < OUTER_LINES_MAX || lines->count - i <= INNER_LINES_MAX) {
            char *printable = text_printable(lines->items[i]);

            buf_printf(out, "    %s\n", printable);
            free(printable);
        } else if (i == OUTER_LINES_MAX) {
            buf_printf(out, "    ...\n");
        }
    }
}

/* Ranks that wait in the same MPI call are at ever different places within it,
 * so the frames below that call are left out, up to any callback into the
 * program. */
bool frames_print(const struct frames *frames, struct buf *out)
{
    const struct code_location *mpi_call = NULL;
    struct strv lines = {0};
    bool has_user_code = false;

    if (!frames->is_complete)
        strv_append(&lines, "(the callers are unknown)");
    for (size_t i = frames_count_own(frames); i-- > 0;) {
        const struct code_location *location = frames->items[i].location;

        if (mpi_call && (mpi_call->is_in_program || !location->is_in_program))
            continue;
        mpi_call = location_is_mpi(location) ? location : NULL;
        has_user_code |= location->is_in_program || location->lines.count > 0;
        frame_add_lines(&frames->items[i], i == 0, &lines);
    }
    lines_print_reversed(&lines, out);
    strv_release(&lines);
    return has_user_code;
}
