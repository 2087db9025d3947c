#include "pmix/info.h"

#include <limits.h>
#include <string.h>

bool info_is(const pmix_info_t *info, const char *key)
{
    return strcmp(info->key, key) == 0;
}

bool info_is_required(const pmix_info_t *info)
{
    return info->flags & PMIX_INFO_REQD;
}

bool info_is_among(const pmix_info_t *info, const char *const *keys)
{
    while (*keys && !info_is(info, *keys))
        keys++;
    return *keys != NULL;
}

bool info_to_bool(const pmix_info_t *info)
{
    return info->value.type == PMIX_UNDEF ||
           (info->value.type == PMIX_BOOL && info->value.data.flag);
}

int info_to_int(const pmix_info_t *info)
{
    const pmix_value_t *value = &info->value;

    switch (value->type) {
    case PMIX_UINT8:
    case PMIX_DATA_RANGE:
    case PMIX_PERSIST:
        return value->data.uint8;
    case PMIX_UINT16:
        return value->data.uint16;
    case PMIX_INT:
    case PMIX_INT32:
    case PMIX_UINT:
    case PMIX_UINT32:
        return value->data.integer > 0 ? value->data.integer : 0;
    case PMIX_SIZE:
        return value->data.size <= INT_MAX ? (int)value->data.size : 0;
    case PMIX_INT64:
    case PMIX_UINT64:
        return value->data.uint64 <= INT_MAX ? (int)value->data.uint64 : 0;
    default:
        return 0;
    }
}

const char *info_to_string(const pmix_info_t *info)
{
    return info->value.type == PMIX_STRING ? info->value.data.string : NULL;
}

/* Cast away const for OpenPMIx's pack and unpack functions, whose signatures
 * lack it although they do not modify their input. */
static void *pointer_unconst(const void *pointer)
{
    return (union {
               const void *constant;
               void *writable;
           }){.constant = pointer}
        .writable;
}

pmix_status_t item_pack(const void *item, pmix_data_type_t type,
                        struct buf *out)
{
    pmix_data_buffer_t buffer = {0};
    pmix_status_t status =
        PMIx_Data_pack(NULL, &buffer, pointer_unconst(item), 1, type);

    buf_append(out, buffer.base_ptr, buffer.bytes_used);
    free(buffer.base_ptr);
    return status;
}

void item_unpack(void *item, pmix_data_type_t type, struct reader *reader)
{
    char *bytes = pointer_unconst(reader->next);
    pmix_data_buffer_t buffer = {bytes, bytes + reader->left, bytes,
                                 reader->left, reader->left};

    if (reader->failed || reader->left == 0 ||
        PMIx_Data_unpack(NULL, &buffer, item, &(int32_t){1}, type) !=
            PMIX_SUCCESS) {
        reader->failed = true;
        return;
    }
    reader->next = buffer.unpack_ptr;
    reader->left -= (size_t)(buffer.unpack_ptr - bytes);
}
