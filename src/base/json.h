/* What the launcher adds to Jansson, which a build may lack. */
#ifndef PCL_BASE_JSON_H
#define PCL_BASE_JSON_H

#include <stdbool.h>

#ifdef HAVE_JANSSON

#include <jansson.h>

/* A string, in which bytes that are not UTF-8 become question marks. */
json_t *json_of_text(const char *text);

#endif

bool json_is_built_in(void);

#endif
