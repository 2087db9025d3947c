/* A list of strings that it owns.  A zeroed strv is empty; once it has an
 * item, the items end in NULL and can be passed to execve(). */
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

/* Append copies of ITEMS, which ends in NULL or is NULL. */
void strv_extend(struct strv *strv, char *const *items);

/* Append the non-empty pieces of TEXT between any of the SEPARATORS. */
void strv_split(struct strv *strv, const char *text, const char *separators);

bool strv_contains(const struct strv *strv, const char *text);

/* As people would: mlx5_2 before mlx5_10. */
void strv_sort(const struct strv *strv);

/* The items with commas between them.  The caller frees it. */
char *strv_join(const struct strv *strv);

void strv_pack(const struct strv *strv, struct buf *out);

/* Append what was packed.  READER fails at an item longer than MAX_LENGTH. */
void strv_unpack(struct strv *strv, struct reader *reader, size_t max_length);

/* The list as an environment of NAME=VALUE items.  The value returned is
 * NULL if there is none, and valid until NAME is set again. */
const char *strv_getenv(const struct strv *strv, const char *name);
void strv_setenv(struct strv *strv, const char *name, const char *value);
void strv_setenv_int(struct strv *strv, const char *name, int value);
void strv_putenv(struct strv *strv, const char *assignment);

/* Is the variable that ASSIGNMENT would set there already? */
bool strv_has_variable(const struct strv *strv, const char *assignment);

#endif
