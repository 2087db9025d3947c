/* The scenarios of pmix_services that query namespaces, the process table and
 * process sets. */
#include "pmix_services.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

pmix_status_t try_query(const char *key, pmix_info_t qualifier,
                        pmix_value_t **value)
{
    pmix_info_t qualifiers[] = {qualifier, flag_of(PMIX_QUERY_REFRESH_CACHE)};
    char *copy = strdup(key);
    pmix_query_t request = {(char *[]){copy, NULL}, qualifiers, 2};
    static pmix_info_t *results;
    static size_t count;

    if (results)
        PMIX_INFO_FREE(results, count);
    results = NULL;
    pmix_status_t status = PMIx_Query_info(&request, 1, &results, &count);
    PMIx_Value_destruct(&qualifier.value);
    free(copy);
    *value = status == PMIX_SUCCESS ? &results[count - 1].value : NULL;
    return status;
}

const pmix_value_t *query(const char *key, const char *qualifier,
                          const char *text)
{
    pmix_value_t *value = NULL;

    CHECK_PMIX(try_query(key, info_of(qualifier, text, PMIX_STRING), &value));
    return value;
}

void scenario_table(void)
{
    pmix_value_t *near = get_value(proc_of(ALL), PMIX_LOCAL_PROCS);
    pmix_value_t *place = get_value(self, PMIX_LOCAL_RANK);

    CHECK(((pmix_proc_t *)near->data.darray->array)[place->data.uint16].rank ==
          self.rank);
    PMIX_VALUE_RELEASE(place);
    PMIX_VALUE_RELEASE(near);
    barrier();
    CHECK(strstr(
        query(PMIX_QUERY_NAMESPACES, PMIX_NSPACE, self.nspace)->data.string,
        self.nspace));

    const pmix_data_array_t *table =
        query(PMIX_QUERY_PROC_TABLE, PMIX_NSPACE, self.nspace)->data.darray;
    const pmix_proc_info_t *own = (pmix_proc_info_t *)table->array + self.rank;
    CHECK(table->type == PMIX_PROC_INFO && table->size == last_rank + 1);
    CHECK(own->proc.rank == self.rank && own->pid == getpid());
    CHECK(strstr(own->executable_name, "pmix_services") && own->hostname[0]);
    barrier();
}

void scenario_psets(void)
{
    pmix_value_t *own = get_value(self, PMIX_PSET_NAMES);
    size_t count =
        query(PMIX_QUERY_NUM_PSETS, PMIX_NSPACE, self.nspace)->data.size;

    if (self.rank == 0)
        printf("%zu sets: %s\n", count,
               query(PMIX_QUERY_PSET_NAMES, PMIX_NSPACE, self.nspace)
                   ->data.string);
    for (char *rest = own->data.string, *name = NULL;
         (name = strsep(&rest, ","));) {
        const pmix_data_array_t *members =
            query(PMIX_QUERY_PSET_MEMBERSHIP, PMIX_PSET_NAME, name)
                ->data.darray;

        printf("%u is one of %zu from %u in %s\n", self.rank, members->size,
               ((pmix_proc_t *)members->array)->rank, name);
    }
    PMIX_VALUE_RELEASE(own);
}
