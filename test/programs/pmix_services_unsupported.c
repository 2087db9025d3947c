/* The scenario of pmix_services that makes requests which the launcher must
 * refuse as not supported. */
#include "pmix_services.h"

static pmix_info_t required(pmix_info_t info)
{
    info.flags |= PMIX_INFO_REQD;
    return info;
}

void scenario_unsupported(void)
{
    pmix_info_t novel = required(flag_of("pmix.novel"));
    char name[] = "true";
    pmix_app_t app = {
        .cmd = name, .argv = (char *[]){name, NULL}, .maxprocs = 1};
    pmix_info_t *results = NULL;
    pmix_value_t *value = NULL;
    size_t count = 0;
    pmix_nspace_t child;

    CHECK(PMIx_Allocation_request(PMIX_ALLOC_NEW, &novel, 1, &results,
                                  &count) == PMIX_ERR_NOT_SUPPORTED);
    CHECK(PMIx_Publish(&novel, 1) == PMIX_ERR_NOT_SUPPORTED);
    CHECK(PMIx_Lookup(&(pmix_pdata_t){.key = "a"}, 1, &novel, 1) ==
          PMIX_ERR_NOT_SUPPORTED);
    CHECK(PMIx_Spawn(&novel, 1, &app, 1, child) == PMIX_ERR_NOT_SUPPORTED);
    pmix_info_t silent =
        required(info_of(PMIX_FWD_STDOUT, &(bool){false}, PMIX_BOOL));
    CHECK(PMIx_Spawn(&silent, 1, &app, 1, child) == PMIX_ERR_NOT_SUPPORTED);
    pmix_info_t custom = required(info_of(
        PMIX_RANGE, &(pmix_data_range_t){PMIX_RANGE_CUSTOM}, PMIX_DATA_RANGE));
    CHECK(PMIx_Lookup(&(pmix_pdata_t){.key = "a"}, 1, &custom, 1) ==
          PMIX_ERR_NOT_SUPPORTED);
    CHECK(PMIx_Unpublish(NULL, &custom, 1) == PMIX_ERR_NOT_SUPPORTED);
    CHECK(control_job(self, flag_of(PMIX_JOB_CTRL_CHECKPOINT)) ==
          PMIX_ERR_NOT_SUPPORTED);
    CHECK(try_query(PMIX_QUERY_NAMESPACES, novel, &value) ==
          PMIX_ERR_NOT_SUPPORTED);
    CHECK(try_query(PMIX_QUERY_QUEUE_LIST, flag_of("optional"), &value) ==
          PMIX_ERR_NOT_SUPPORTED);
    barrier();
}
