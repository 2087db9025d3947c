/* Sets of small non-negative integers, such as CPUs and ranks.  The sets are
 * hwloc bitmaps.  The caller frees a returned set with hwloc_bitmap_free(). */
#ifndef PCL_BASE_BITSET_H
#define PCL_BASE_BITSET_H

#include <hwloc.h>

#include "base/buf.h"

#define BITSET_EACH(number, set)                                               \
    for (int(number) = hwloc_bitmap_first(set); (number) >= 0;                 \
         (number) = hwloc_bitmap_next(set, number))

NEVER_NULL hwloc_bitmap_t bitset_create(void);
NEVER_NULL hwloc_bitmap_t bitset_copy(hwloc_const_bitmap_t set);

void bitset_add(hwloc_bitmap_t set, int number);
void bitset_remove(hwloc_bitmap_t set, int number);
bool bitset_has(hwloc_const_bitmap_t set, int number);

/* Format SET as a list such as "0-3,8".  The caller frees the result. */
NEVER_NULL char *bitset_text(hwloc_const_bitmap_t set);

void bitset_pack(hwloc_const_bitmap_t set, struct buf *out);

/* Unpack a set.  A number that is not below LIMIT marks READER as failed. */
NEVER_NULL hwloc_bitmap_t bitset_unpack(struct reader *reader, int limit);

#endif
