#include "base/bitset.h"

hwloc_bitmap_t bitset_create(void)
{
    return xcheck(hwloc_bitmap_alloc());
}

hwloc_bitmap_t bitset_copy(hwloc_const_bitmap_t set)
{
    return xcheck(hwloc_bitmap_dup(set));
}

void bitset_add(hwloc_bitmap_t set, int number)
{
    xcheck(hwloc_bitmap_set(set, (unsigned)number) == 0 ? set : NULL);
}

void bitset_remove(hwloc_bitmap_t set, int number)
{
    hwloc_bitmap_clr(set, (unsigned)number);
}

bool bitset_has(hwloc_const_bitmap_t set, int number)
{
    return hwloc_bitmap_isset(set, (unsigned)number);
}

char *bitset_text(hwloc_const_bitmap_t set)
{
    char *text = NULL;

    hwloc_bitmap_list_asprintf(&text, set);
    return xcheck(text);
}

/* Each range is packed as its first number and the number after its last.  A -1
 * ends the list. */
void bitset_pack(hwloc_const_bitmap_t set, struct buf *out)
{
    for (int first = hwloc_bitmap_first(set); first >= 0;) {
        int end = hwloc_bitmap_next_unset(set, first);

        buf_pack_int(out, first);
        buf_pack_int(out, end);
        first = hwloc_bitmap_next(set, end);
    }
    buf_pack_int(out, -1);
}

hwloc_bitmap_t bitset_unpack(struct reader *reader, int limit)
{
    hwloc_bitmap_t set = bitset_create();
    int first = 0;

    while ((first = reader_int(reader, -1, limit - 1)) >= 0) {
        int end = reader_int(reader, first + 1, limit);

        hwloc_bitmap_set_range(set, (unsigned)first, end - 1);
    }
    return set;
}
