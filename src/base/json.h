/* Utilities for Jansson, the JSON library, which is optional at build time. */
#ifndef PCL_BASE_JSON_H
#define PCL_BASE_JSON_H

#include <stdbool.h>

#ifdef HAVE_JANSSON

#include <jansson.h>

/* Return a new JSON string.  If TEXT is not valid UTF-8, all of its non-ASCII
 * bytes become question marks.  The caller owns the reference. */
json_t *json_of_text(const char *text);

#endif

/* Return true if the launcher was built with Jansson. */
bool json_is_built_in(void);

#endif
