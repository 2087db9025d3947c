/* Helpers that read PMIx attributes (pmix_info_t), and that pack PMIx values
 * for sending to other launchers.  Any thread may call them.  Only src/pmix
 * uses this header. */
#ifndef PCL_PMIX_INFO_H
#define PCL_PMIX_INFO_H

#include <pmix.h>

#include "base/buf.h"

bool info_is(const pmix_info_t *info, const char *key);

bool info_is_required(const pmix_info_t *info);

/* Return whether INFO's key is in KEYS, a NULL-terminated array. */
bool info_is_among(const pmix_info_t *info, const char *const *keys);

/* Return INFO as a flag.  An attribute without a value counts as true. */
bool info_to_bool(const pmix_info_t *info);

/* Return INFO as an int; clients use many integer types for the same attribute.
 * Return 0 for an unsupported type, or a value that is negative or too
 * large. */
int info_to_int(const pmix_info_t *info);

/* Return INFO's string, which INFO still owns, or NULL if it has another
 * type. */
const char *info_to_string(const pmix_info_t *info);

/* Append ITEM, of the PMIx data type TYPE, to OUT in OpenPMIx's encoding. */
pmix_status_t item_pack(const void *item, pmix_data_type_t type,
                        struct buf *out);

/* Unpack a value into the zeroed ITEM, which the caller destructs.  On failure,
 * mark READER as failed. */
void item_unpack(void *item, pmix_data_type_t type, struct reader *reader);

#endif
