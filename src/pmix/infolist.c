#include "pmix/infolist.h"

#include "base/alloc.h"
#include "pmix/info.h"

struct infolist infolist_start(void)
{
    return (struct infolist){xcheck(PMIx_Info_list_start()), PMIX_SUCCESS};
}

void infolist_add(struct infolist *infolist, const char *key, const void *value,
                  pmix_data_type_t type)
{
    if (infolist->status == PMIX_SUCCESS)
        infolist->status = PMIx_Info_list_add(infolist->list, key, value, type);
}

void infolist_add_string(struct infolist *infolist, const char *key,
                         const char *value)
{
    infolist_add(infolist, key, value, PMIX_STRING);
}

void infolist_add_joined(struct infolist *infolist, const char *key,
                         struct strv *list)
{
    char *text = strv_join(list);

    infolist_add_string(infolist, key, text);
    free(text);
    strv_release(list);
}

void infolist_add_bool(struct infolist *infolist, const char *key, bool value)
{
    infolist_add(infolist, key, &value, PMIX_BOOL);
}

void infolist_add_u16(struct infolist *infolist, const char *key, int value)
{
    infolist_add(infolist, key, &(uint16_t){(uint16_t)value}, PMIX_UINT16);
}

void infolist_add_u32(struct infolist *infolist, const char *key, int value)
{
    infolist_add(infolist, key, &(uint32_t){(uint32_t)value}, PMIX_UINT32);
}

void infolist_add_rank(struct infolist *infolist, const char *key, int value)
{
    infolist_add(infolist, key, &(pmix_rank_t){(pmix_rank_t)value},
                 PMIX_PROC_RANK);
}

void infolist_add_packed(struct infolist *infolist, struct reader *reader)
{
    while (reader->left > 0 && !reader->failed) {
        pmix_info_t info = {0};

        item_unpack(&info, PMIX_INFO, reader);
        if (!reader->failed && infolist->status == PMIX_SUCCESS)
            infolist->status = PMIx_Info_list_xfer(infolist->list, &info);
        PMIx_Value_destruct(&info.value);
    }
}

pmix_status_t infolist_finish(struct infolist *infolist,
                              pmix_data_array_t *array)
{
    *array = (pmix_data_array_t){0};
    pmix_status_t status = infolist->status == PMIX_SUCCESS
                               ? PMIx_Info_list_convert(infolist->list, array)
                               : infolist->status;

    PMIx_Info_list_release(infolist->list);
    return status;
}

void infolist_nest(struct infolist *infolist, const char *key,
                   struct infolist *inner)
{
    pmix_data_array_t array;
    pmix_status_t status = infolist_finish(inner, &array);

    if (status != PMIX_SUCCESS) {
        infolist->status = status;
        return;
    }
    infolist_add(infolist, key, &array, PMIX_DATA_ARRAY);
    PMIx_Data_array_destruct(&array);
}
