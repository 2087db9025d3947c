/* The user's own lines for the submit file, which --submit-line gives.  Each is
 * "name = value", a comment or blank. */
#ifndef PCL_SUBMIT_SUBMIT_LINES_H
#define PCL_SUBMIT_SUBMIT_LINES_H

#include "base/error.h"
#include "base/strv.h"

/* Append the lines of TEXT to LINES, without the blanks around them. */
void submit_lines_add(struct strv *lines, const char *text);

/* Return 0, or -1 with ERROR set if a line would keep the job from working. */
int submit_lines_check(const struct strv *lines, struct error *error);

/* Return the value in the last line that sets NAME, or NULL.  As in HTCondor,
 * case does not matter, and "request_cpus" also finds "RequestCpus" and
 * "+RequestCpus".  The result is borrowed from LINES. */
const char *submit_lines_find(const struct strv *lines, const char *name);

/* Return whether NAME is set to one of WORDS, which spaces separate. */
bool submit_lines_have(const struct strv *lines, const char *name,
                       const char *words);

#endif
