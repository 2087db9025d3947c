/* A growable vector of strings, used for argument lists and environments.  A
 * strv owns its strings.  A zeroed strv is empty; the items of a non-empty one
 * are NULL-terminated and can be passed to execve(). */
#ifndef PCL_BASE_STRV_H
#define PCL_BASE_STRV_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buf.h"

struct strv {
    char **items;
    size_t count;
};

void strv_release(struct strv *strv);

/* Append a copy of TEXT. */
void strv_append(struct strv *strv, const char *text);

/* Append copies of ITEMS, a NULL-terminated array.  ITEMS may be NULL. */
void strv_extend(struct strv *strv, char *const *items);

/* Split TEXT at any of the SEPARATORS, and append the non-empty fields. */
void strv_split(struct strv *strv, const char *text, const char *separators);

bool strv_contains(const struct strv *strv, const char *text);

/* Sort the items in natural order: mlx5_2 comes before mlx5_10. */
void strv_sort(const struct strv *strv);

/* Join the items with commas.  The caller frees the result. */
char *strv_join(const struct strv *strv);

void strv_pack(const struct strv *strv, struct buf *out);

/* Append the items that strv_pack() packed.  An item longer than MAX_LENGTH
 * marks READER as failed. */
void strv_unpack(struct strv *strv, struct reader *reader, size_t max_length);

/* These functions treat STRV as an environment of NAME=VALUE items.
 * strv_getenv() returns NULL if NAME is unset; otherwise its result is valid
 * until NAME is set again. */
const char *strv_getenv(const struct strv *strv, const char *name);
void strv_setenv(struct strv *strv, const char *name, const char *value);
void strv_setenv_int(struct strv *strv, const char *name, int value);
void strv_putenv(struct strv *strv, const char *assignment);
void strv_unsetenv(struct strv *strv, const char *name);

/* Return true if the variable named in ASSIGNMENT ("NAME=VALUE") is set. */
bool strv_has_variable(const struct strv *strv, const char *assignment);

#endif
