/* The scenarios of pmix_services that construct groups and connect ranks. */
#include "pmix_services.h"

#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RANKS_MAX = 16 };

struct construction {
    char name[16];
    pmix_proc_t members[2];
    size_t context;
};

static sem_t constructed;

static void constructed_cb(pmix_status_t status, pmix_info_t *info,
                           size_t count, void *arg,
                           pmix_release_cbfunc_t release, void *release_arg)
{
    struct construction *group = arg;

    CHECK_PMIX(status);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(info[i].key, PMIX_GROUP_CONTEXT_ID) == 0)
            group->context = info[i].value.data.size;
    }
    if (release)
        release(release_arg);
    sem_post(&constructed);
}

/* Each rank is in one group with each of its two neighbours, and all of the
 * groups are constructed at once. */
void scenario_groups(void)
{
    pmix_rank_t firsts[] = {self.rank, self.rank ? self.rank - 1 : last_rank};
    pmix_info_t info = flag_of(PMIX_GROUP_ASSIGN_CONTEXT_ID);
    struct construction groups[2] = {0};

    sem_init(&constructed, 0, 0);
    for (int i = 0; i < 2; i++) {
        snprintf(groups[i].name, sizeof(groups[i].name), "pair%u", firsts[i]);
        groups[i].members[0] = proc_of(firsts[i] == last_rank ? 0 : firsts[i]);
        groups[i].members[1] =
            proc_of(firsts[i] == last_rank ? last_rank : firsts[i] + 1);
        CHECK_PMIX(PMIx_Group_construct_nb(groups[i].name, groups[i].members, 2,
                                           &info, 1, constructed_cb,
                                           &groups[i]));
    }
    for (int i = 0; i < 2; i++)
        sem_wait(&constructed);
    for (int i = 0; i < 2; i++)
        printf("%s context %zu\n", groups[i].name, groups[i].context);
    barrier();
}

static bool library_is(const char *version)
{
    return strstr(PMIx_Get_version(), version) != NULL;
}

static pmix_status_t construct(const char *name, const pmix_proc_t *members,
                               size_t count, pmix_info_t attribute,
                               size_t *context)
{
    const pmix_info_t info[] = {attribute,
                                flag_of(PMIX_GROUP_ASSIGN_CONTEXT_ID)};
    pmix_info_t *results = NULL;
    size_t result_count = 0;
    pmix_status_t status = PMIx_Group_construct(
        name, members, count, info, context ? 2 : 1, &results, &result_count);

    for (size_t i = 0; i < result_count && context; i++) {
        if (strcmp(results[i].key, PMIX_GROUP_CONTEXT_ID) == 0)
            *context = results[i].value.data.size;
    }
    return status;
}

static pmix_info_t group_info_of(size_t number)
{
    pmix_info_t info[] = {info_of(PMIX_GROUP_LOCAL_CID, &number, PMIX_SIZE),
                          info_of("number", &number, PMIX_SIZE)};

    return info_of(PMIX_GROUP_INFO, &(pmix_data_array_t){PMIX_INFO, 2, info},
                   PMIX_DATA_ARRAY);
}

static void group_info_expect(pmix_rank_t rank, size_t context, size_t number)
{
    pmix_info_t info = info_of(PMIX_GROUP_CONTEXT_ID, &context, PMIX_SIZE);
    pmix_proc_t member = proc_of(rank);
    pmix_value_t *value = NULL;

    info.flags |= PMIX_INFO_QUALIFIER;
    pmix_status_t status =
        PMIx_Get(&member, PMIX_GROUP_LOCAL_CID, &info, 1, &value);
    /* A server of OpenPMIx 5 drops the qualifier of a key that starts with
     * "pmix". */
    if (status == PMIX_ERR_NOT_FOUND && library_is("OpenPMIx 5."))
        value = NULL;
    else
        CHECK(status == PMIX_SUCCESS && value->data.size == number);
    free(value);
    CHECK_PMIX(PMIx_Get(&member, "number", &info, 1, &value));
    CHECK(value->data.size == number);
    PMIX_VALUE_RELEASE(value);
}

/* All ranks form two groups and bring another number to each, as Open MPI does
 * for a communicator.  They have put data only before the second. */
void scenario_group_info(void)
{
    const pmix_proc_t all = proc_of(ALL);
    size_t contexts[2] = {0};

    CHECK_PMIX(
        construct("first", &all, 1, group_info_of(self.rank), &contexts[0]));
    CHECK_PMIX(PMIx_Put(PMIX_GLOBAL, "put", &(pmix_value_t){PMIX_INT, {0}}));
    CHECK_PMIX(PMIx_Commit());
    CHECK_PMIX(construct("second", &all, 1, group_info_of(job_size + self.rank),
                         &contexts[1]));
    for (pmix_rank_t rank = 0; rank < job_size; rank++) {
        group_info_expect(rank, contexts[0], rank);
        group_info_expect(rank, contexts[1], job_size + rank);
    }
    barrier();
}

void scenario_group_without_context(void)
{
    pmix_proc_t members[RANKS_MAX];

    /* Before OpenPMIx 6, a wildcard would make this a group of one node. */
    CHECK(job_size <= RANKS_MAX);
    for (pmix_rank_t rank = 0; rank < job_size; rank++)
        members[rank] = proc_of(rank);
    CHECK_PMIX(
        construct("all", members, job_size, group_info_of(self.rank), NULL));
    barrier();
}

void scenario_group_destruct(void)
{
    scenario_group_without_context();
    CHECK_PMIX(PMIx_Group_destruct("all", NULL, 0));
    barrier();
}

/* The launcher must refuse each way of forming a group whose members not every
 * rank lists, although the attributes are optional. */
void scenario_group_membership(void)
{
    pmix_proc_t last = proc_of(last_rank);
    const pmix_proc_t others[] = {proc_of(0), proc_of(1), proc_of(2)};
    const pmix_proc_t all = proc_of(ALL);
    const pmix_data_array_t array = {PMIX_PROC, 1, &last};
    size_t context = 0;

    CHECK(construct("bootstrap", &self, 1,
                    info_of("pmix.grp.btstrp", &(size_t){job_size}, PMIX_SIZE),
                    &context) == PMIX_ERR_NOT_SUPPORTED);
    barrier();
    CHECK(construct("ordered", &all, 1,
                    info_of("pmix.grp.finord", &array, PMIX_DATA_ARRAY),
                    &context) == PMIX_ERR_NOT_SUPPORTED);
    if (self.rank <= 2)
        CHECK(construct("added", others, 3,
                        info_of("pmix.grp.add", &array, PMIX_DATA_ARRAY),
                        &context) == PMIX_ERR_NOT_SUPPORTED);
    /* Before OpenPMIx 6, an added member does not call the server. */
    if (self.rank == last_rank && library_is("OpenPMIx 6."))
        CHECK(construct("added", NULL, 0, flag_of("nothing"), NULL) ==
              PMIX_ERR_NOT_SUPPORTED);
    barrier();
}

/* Every rank must get an error, because one has a library of another release.
 */
void scenario_group_refused(void)
{
    const pmix_proc_t all = proc_of(ALL);

    CHECK(construct("all", &all, 1, group_info_of(self.rank), &(size_t){0}) !=
          PMIX_SUCCESS);
    barrier();
}

/* Only rank 0 makes these three collective calls, so each must time out.  It
 * needs a node to itself, or the PMIx library would not pass the calls on. */
void scenario_timeouts(void)
{
    const pmix_proc_t pair[] = {proc_of(0), proc_of(last_rank)};
    pmix_info_t second = info_of(PMIX_TIMEOUT, &(int){1}, PMIX_INT);
    pmix_info_t *results = NULL;
    size_t count = 0;

    if (self.rank == 0) {
        CHECK(PMIx_Connect(pair, 2, &second, 1) == PMIX_ERR_TIMEOUT);
        CHECK(PMIx_Disconnect(pair, 2, &second, 1) == PMIX_ERR_TIMEOUT);
        CHECK(PMIx_Group_construct("late", pair, 2, &second, 1, &results,
                                   &count) == PMIX_ERR_TIMEOUT);
    }
    barrier();
}
