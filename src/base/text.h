/* Small utilities that parse and format strings. */
#ifndef PCL_BASE_TEXT_H
#define PCL_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool text_starts_with(const char *text, const char *prefix);

/* Return TEXT after its UTF-8 byte order mark, which Windows editors write. */
const char *text_skip_bom(const char *text);

/* Parse all of TEXT as a decimal number in [MIN, MAX].  Return 0, or -1 with
 * *VALUE unchanged if TEXT is invalid or NULL. */
int text_to_int(const char *text, int min, int max, int *value);

/* Return a copy of TEXT with control characters escaped ("\r", "\x1b"), so that
 * it stays on one line and cannot control a terminal.  The caller frees the
 * result. */
char *text_printable(const char *text);

/* Fill TEXT with SIZE - 1 cryptographically random hex digits and a NUL. */
void text_randomize(char *text, size_t size);

/* Return a name such as "SIGSEGV" or "signal 40".  The caller frees it. */
char *text_signal_name(int signo);

/* Format the indexes at which MARKED, an array of COUNT, is true, as in
 * "1-3,7".  A long list is cut short with "...".  The caller frees the
 * result. */
char *text_ranges(const bool *marked, int count);

/* Merge two comma-separated lists into an exclusion list in the syntax of Open
 * MPI and UCX: "a,b" and "b,c" give "^a,b,c".  The caller frees the result. */
char *text_extend_exclusion(const char *old, const char *more);

/* Format an amount of memory, as in "1.5 GiB".  The caller frees the result. */
char *text_bytes(uint64_t bytes);

/* Return the English plural suffix for COUNT: "" or "s". */
const char *text_plural(int count);

/* Return the number that follows KEY, and any blanks, at the start of a line of
 * TEXT.  Return FALLBACK if there is none. */
uint64_t text_find_number(const char *text, const char *key, uint64_t fallback);

#endif
