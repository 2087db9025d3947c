/* Keeps the end of a job's output, for --status and for the next attempt. */
#ifndef PCL_IO_OUTPUT_TAIL_H
#define PCL_IO_OUTPUT_TAIL_H

#include "base/strv.h"

enum { OUTPUT_TAIL_SIZE = 2048, OUTPUT_TAIL_LINES = 10 };

/* A zeroed tail is empty.  Its spare half makes moving the bytes rare. */
struct output_tail {
    char bytes[2 * OUTPUT_TAIL_SIZE];
    size_t length;
    bool is_cut;          /* earlier bytes have been dropped */
    bool is_line_open[2]; /* of stdout and stderr; see struct sink_config */
};

void output_tail_put(struct output_tail *tail, const char *data, size_t length);

/* Add the end of the file that FD is open to, if that is a regular file.  FD
 * need not be readable.  This blocks. */
void output_tail_read(struct output_tail *tail, int fd);

/* Append the last lines that are not blank to LINES, as a terminal would leave
 * them: of a line with carriage returns, only the last part counts.  Other
 * control characters stay, except that a NUL becomes a question mark. */
void output_tail_list(const struct output_tail *tail, struct strv *lines);

#endif
