#include "pmix/infolist.h"

#include "base/alloc.h"

struct keys keys_start(void)
{
    return (struct keys){xcheck(PMIx_Info_list_start()), PMIX_SUCCESS};
}

void keys_add(struct keys *keys, const char *key, const void *value,
              pmix_data_type_t type)
{
    if (keys->status == PMIX_SUCCESS)
        keys->status = PMIx_Info_list_add(keys->list, key, value, type);
}

void keys_add_string(struct keys *keys, const char *key, const char *value)
{
    keys_add(keys, key, value, PMIX_STRING);
}

void keys_take_list(struct keys *keys, const char *key, struct strv *list)
{
    char *text = strv_join(list);

    keys_add_string(keys, key, text);
    free(text);
    strv_release(list);
}

void keys_add_bool(struct keys *keys, const char *key, bool value)
{
    keys_add(keys, key, &value, PMIX_BOOL);
}

void keys_add_u16(struct keys *keys, const char *key, int value)
{
    keys_add(keys, key, &(uint16_t){(uint16_t)value}, PMIX_UINT16);
}

void keys_add_u32(struct keys *keys, const char *key, int value)
{
    keys_add(keys, key, &(uint32_t){(uint32_t)value}, PMIX_UINT32);
}

void keys_add_rank(struct keys *keys, const char *key, int value)
{
    keys_add(keys, key, &(pmix_rank_t){(pmix_rank_t)value}, PMIX_PROC_RANK);
}

pmix_status_t keys_finish(struct keys *keys, pmix_data_array_t *array)
{
    *array = (pmix_data_array_t){0};
    pmix_status_t status = keys->status == PMIX_SUCCESS
                               ? PMIx_Info_list_convert(keys->list, array)
                               : keys->status;

    PMIx_Info_list_release(keys->list);
    return status;
}

void keys_nest(struct keys *keys, const char *key, struct keys *inner)
{
    pmix_data_array_t array;
    pmix_status_t status = keys_finish(inner, &array);

    if (status != PMIX_SUCCESS) {
        keys->status = status;
        return;
    }
    keys_add(keys, key, &array, PMIX_DATA_ARRAY);
    PMIx_Data_array_destruct(&array);
}
