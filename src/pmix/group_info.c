#include "pmix/group_info.h"

#include "pmix/info.h"

void group_info_release(struct group_info *group_info)
{
    buf_release(&group_info->blocks);
    buf_release(&group_info->attributes);
}

/* DATA starts with a block of all that the members have ever put, which
 * PMIx_Get can retrieve on demand.  Keep only the rest: the members' info for
 * this group. */
static void group_info_take_blocks(struct group_info *group_info,
                                   const pmix_byte_object_t *data)
{
    struct reader reader = reader_of(data->bytes, data->size);
    pmix_byte_object_t puts = {0};

    item_unpack(&(uint32_t){0}, PMIX_UINT32, &reader);
    item_unpack(&puts, PMIX_BYTE_OBJECT, &reader);
    free(puts.bytes);
    if (!reader.failed)
        buf_append(&group_info->blocks, reader.next, reader.left);
}

/* OpenPMIx 6 puts the rank first.  It replies to no member if it gets back an
 * array without one. */
static bool value_names_its_rank(const pmix_value_t *value)
{
    if (value->type != PMIX_DATA_ARRAY)
        return false;
    const pmix_data_array_t *array = value->data.darray;

    return array && array->type == PMIX_INFO && array->size > 0 &&
           info_is(array->array, PMIX_PROCID);
}

bool group_info_take(struct group_info *group_info, const pmix_info_t *info)
{
    if (info_is(info, PMIX_GROUP_INFO)) {
        if (value_names_its_rank(&info->value))
            item_pack(info, PMIX_INFO, &group_info->attributes);
        return true;
    }
    if (!info_is(info, PMIX_GROUP_ENDPT_DATA) ||
        info->value.type != PMIX_BYTE_OBJECT)
        return false;
    group_info_take_blocks(group_info, &info->value.data.bo);
    return true;
}

void group_info_pack(const struct group_info *group_info, struct buf *out)
{
    buf_pack_bytes(out, group_info->blocks.data, group_info->blocks.length);
    buf_pack_bytes(out, group_info->attributes.data,
                   group_info->attributes.length);
}

static void buf_append_field(struct buf *buf, struct reader *reader)
{
    size_t length = 0;
    const char *bytes = reader_bytes(reader, &length);

    buf_append(buf, bytes, length);
}

void group_info_merge(struct group_info *group_info, struct reader *reader)
{
    buf_append_field(&group_info->blocks, reader);
    buf_append_field(&group_info->attributes, reader);
}

void group_info_add_results(const struct group_info *group_info,
                            struct infolist *results)
{
    const struct buf *blocks = &group_info->blocks;
    struct reader reader =
        reader_of(group_info->attributes.data, group_info->attributes.length);

    if (blocks->length > 0)
        infolist_add(results, PMIX_GROUP_ENDPT_DATA,
                     &(pmix_byte_object_t){blocks->data, blocks->length},
                     PMIX_BYTE_OBJECT);
    infolist_add_packed(results, &reader);
}
