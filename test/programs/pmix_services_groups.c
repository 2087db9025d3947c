/* The scenarios of pmix_services that construct groups and connect ranks. */
#include "pmix_services.h"

#include <semaphore.h>
#include <stdio.h>
#include <string.h>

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
