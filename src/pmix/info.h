/* Reading PMIx's attributes, and carrying its values over the mesh.  Any
 * thread. Private to src/serve. */
#ifndef PCL_PMIX_INFO_H
#define PCL_PMIX_INFO_H

#include <pmix.h>

#include "base/buf.h"

bool info_is(const pmix_info_t *info, const char *key);

bool info_is_required(const pmix_info_t *info);

/* KEYS ends in NULL. */
bool info_is_among(const pmix_info_t *info, const char *const *keys);

/* A flag without a value is set. */
bool info_to_bool(const pmix_info_t *info);

/* Callers use any type of number.  0 for another value, or one below 0. */
int info_to_int(const pmix_info_t *info);

/* Borrowed, or NULL if it is no string. */
const char *info_to_string(const pmix_info_t *info);

/* Append ITEM, of the library's TYPE, in the library's own encoding. */
pmix_status_t item_pack(const void *item, pmix_data_type_t type,
                        struct buf *out);

/* Fill in a zeroed ITEM, which the caller destructs.  READER may fail. */
void item_unpack(void *item, pmix_data_type_t type, struct reader *reader);

#endif
