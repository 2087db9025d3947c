/* The scenarios of pmix_services that publish, look up and unpublish names. */
#include "pmix_services.h"

#include <stdio.h>
#include <unistd.h>

static pmix_status_t publish(const char *key, pmix_data_range_t range,
                             pmix_persistence_t persistence)
{
    pmix_info_t info[] = {
        info_of(key, &self.rank, PMIX_UINT32),
        info_of(PMIX_RANGE, &range, PMIX_DATA_RANGE),
        info_of(PMIX_PERSISTENCE, &persistence, PMIX_PERSIST)};

    return PMIx_Publish(info, 3);
}

/* Returns the rank that published KEY, or a negative PMIx status.  It waits up
 * to TIMEOUT seconds for the key, and not at all if TIMEOUT is negative. */
static int look_up(const char *key, int timeout)
{
    pmix_info_t info[] = {info_of(PMIX_WAIT, &(int){0}, PMIX_INT),
                          info_of(PMIX_TIMEOUT, &timeout, PMIX_INT)};
    pmix_pdata_t data = {0};

    snprintf(data.key, sizeof(data.key), "%s", key);
    pmix_status_t status =
        PMIx_Lookup(&data, 1, timeout < 0 ? NULL : info, timeout < 0 ? 0 : 2);
    if (status != PMIX_SUCCESS)
        return status;
    CHECK(data.proc.rank == data.value.data.uint32);
    return (int)data.proc.rank;
}

/* Open MPI 5.0 may pass any byte as the range of a lookup. */
static void look_up_with_each_range(void)
{
    for (int byte = 0; byte <= UINT8_MAX; byte++) {
        pmix_info_t range =
            info_of(PMIX_RANGE, &(uint8_t){(uint8_t)byte}, PMIX_DATA_RANGE);

        CHECK_PMIX(PMIx_Lookup(&(pmix_pdata_t){.key = "ours"}, 1, &range, 1));
    }
    pmix_info_t own =
        info_of(PMIX_RANGE, &(pmix_data_range_t){PMIX_RANGE_PROC_LOCAL},
                PMIX_DATA_RANGE);
    own.flags |= PMIX_INFO_REQD;
    CHECK(PMIx_Lookup(&(pmix_pdata_t){.key = "ours"}, 1, &own, 1) ==
          PMIX_ERR_NOT_FOUND);
}

void scenario_names(void)
{
    if (self.rank == 1) {
        CHECK_PMIX(publish("kept", PMIX_RANGE_SESSION, PMIX_PERSIST_SESSION));
        CHECK_PMIX(
            publish("once", PMIX_RANGE_SESSION, PMIX_PERSIST_FIRST_READ));
    }
    CHECK(look_up("kept", 60) == 1);

    pmix_pdata_t some[] = {{.key = "kept"}, {.key = "absent"}};
    PMIx_Lookup(some, 2, NULL, 0);
    CHECK(some[0].value.type == PMIX_UINT32 &&
          some[1].value.type == PMIX_UNDEF);
    barrier();
    if (self.rank == last_rank) {
        CHECK(look_up("once", -1) == 1);
        CHECK(look_up("once", -1) == PMIX_ERR_NOT_FOUND);
    }
    if (self.rank == 1)
        CHECK_PMIX(PMIx_Unpublish((char *[]){(char[]){"kept"}, NULL}, NULL, 0));
    barrier();
    CHECK(look_up("kept", -1) == PMIX_ERR_NOT_FOUND);
}

void scenario_ranges(void)
{
    pmix_value_t *node = get_value(self, PMIX_NODEID);

    if (self.rank == 0) {
        CHECK_PMIX(
            publish("mine", PMIX_RANGE_PROC_LOCAL, PMIX_PERSIST_SESSION));
        CHECK_PMIX(publish("near", PMIX_RANGE_LOCAL, PMIX_PERSIST_SESSION));
        CHECK_PMIX(publish("ours", PMIX_RANGE_NAMESPACE, PMIX_PERSIST_SESSION));
    }
    barrier();
    CHECK(look_up("mine", -1) == (self.rank == 0 ? 0 : PMIX_ERR_NOT_FOUND));
    CHECK(look_up("near", -1) ==
          (node->data.uint32 == 0 ? 0 : PMIX_ERR_NOT_FOUND));
    CHECK(look_up("ours", -1) == 0);
    if (self.rank == last_rank)
        look_up_with_each_range();
    CHECK(publish("ours", PMIX_RANGE_NAMESPACE, PMIX_PERSIST_SESSION) ==
          PMIX_ERR_DUPLICATE_KEY);
    if (self.rank == last_rank)
        CHECK(look_up("never", 1) == PMIX_ERR_TIMEOUT);
    PMIX_VALUE_RELEASE(node);
}

/* The last rank is a program of its own and exits first.  Only the name that it
 * published for the session may outlive it. */
void scenario_persistence(void)
{
    if (self.rank == last_rank) {
        CHECK_PMIX(publish("rank", PMIX_RANGE_SESSION, PMIX_PERSIST_PROC));
        CHECK_PMIX(publish("app", PMIX_RANGE_SESSION, PMIX_PERSIST_APP));
        CHECK_PMIX(publish("job", PMIX_RANGE_SESSION, PMIX_PERSIST_SESSION));
    }
    barrier();
    while (self.rank == 0 &&
           (look_up("rank", -1) >= 0 || look_up("app", -1) >= 0))
        usleep(1000);
    CHECK(look_up("job", -1) == (int)last_rank);
}
