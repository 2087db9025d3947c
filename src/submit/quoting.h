/* Writes the user's text in HTCondor's submit language, so that the job gets it
 * unchanged. */
#ifndef PCL_SUBMIT_QUOTING_H
#define PCL_SUBMIT_QUOTING_H

#include "base/buf.h"
#include "base/error.h"
#include "base/strv.h"

/* A parallel job's shadow replaces this with the slot's number, in any text. */
#define NODE_PLACEHOLDER "#pArAlLeLnOdE#"

/* Append WORDS to OUT as the value of "arguments".  Return 0, or -1 with ERROR
 * set if HTCondor cannot carry one of them. */
int quote_arguments(const struct strv *words, struct buf *out,
                    struct error *error);

/* Return whether PATH can stand as it is in a command that takes a file or a
 * list of files.  The language has no quotes for those. */
bool path_is_plain(const char *path);

#endif
