/* Small conversions of text. */
#ifndef PCL_BASE_TEXT_H
#define PCL_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool text_starts_with(const char *text, const char *prefix);

/* Parse all of TEXT as a decimal number in [MIN, MAX]; 0, or -1 with *VALUE
 * untouched.  TEXT may be NULL. */
int text_to_int(const char *text, int min, int max, int *value);

/* A copy with control characters spelled out ("\r", "\x1b"), so that it
 * stays on one line and cannot steer a terminal.  The caller frees it. */
char *text_printable(const char *text);

/* Fill TEXT with SIZE - 1 unguessable hex digits and a NUL. */
void text_randomize(char *text, size_t size);

/* "SIGSEGV", or "signal 40".  The caller frees it. */
char *text_signal_name(int signo);

/* The numbers below COUNT that are marked, as "1-3,7", cut short with "..."
 * when there are many ranges.  The caller frees it. */
char *text_ranges(const bool *marked, int count);

/* "^a,b,c" of the lists "a,b" and "b,c", as MPI libraries spell what not to
 * use.  The caller frees it. */
char *text_extend_exclusion(const char *old, const char *more);

/* The ending of an English plural: "" or "s". */
const char *text_plural(int count);

#endif
