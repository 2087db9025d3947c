/* The scenarios of pmix_services that spawn ranks, and the scenario that the
 * spawned ranks run. */
#include "pmix_services.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void put_own_name(void)
{
    CHECK_PMIX(PMIx_Put(PMIX_GLOBAL, "who",
                        &(pmix_value_t){PMIX_PROC, {.proc = &self}}));
    CHECK_PMIX(PMIx_Commit());
}

static void expect_name_from(pmix_proc_t proc)
{
    pmix_value_t *who = get_value(proc, "who");

    CHECK(who->data.proc->rank == proc.rank &&
          strcmp(who->data.proc->nspace, proc.nspace) == 0);
    PMIX_VALUE_RELEASE(who);
}

/* Connects rank 0 of the parent world with all of the children, and reads the
 * values that OTHER and this world's rank 0 have put. */
static void connect_and_exchange(pmix_proc_t parent, pmix_proc_t children,
                                 pmix_proc_t other)
{
    const pmix_proc_t procs[] = {parent, children};
    const pmix_info_t collect = flag_of(PMIX_COLLECT_DATA);

    put_own_name();
    CHECK_PMIX(PMIx_Connect(procs, 2, NULL, 0));
    CHECK_PMIX(PMIx_Fence(procs, 2, &collect, 1));
    expect_name_from(other);
    expect_name_from(proc_of(0));
    CHECK_PMIX(PMIx_Disconnect(procs, 2, NULL, 0));
}

void scenario_spawn(void)
{
    pmix_app_t app = {.cmd = strdup(program_invocation_name),
                      .argv = (char *[]){NULL, (char[]){"child"}, NULL},
                      .env = (char *[]){(char[]){"GIFT=given"}, NULL},
                      .maxprocs = 2};
    pmix_proc_t children = {.rank = ALL};

    app.argv[0] = app.cmd;
    if (self.rank == 0) {
        CHECK_PMIX(PMIx_Spawn(NULL, 0, &app, 1, children.nspace));

        pmix_proc_t second = children;
        second.rank = 1;
        connect_and_exchange(self, children, second);
    }
    free(app.cmd);
    barrier();
}

/* Counts the launcher's open descriptors and temporary files. */
static size_t count_launcher_resources(void)
{
    char pattern[PATH_MAX];
    glob_t found;

    snprintf(pattern, sizeof(pattern), "/proc/%d/fd/*", getppid());
    glob(pattern, 0, NULL, &found);
    snprintf(pattern, sizeof(pattern), "%s/pcl.*/*", getenv("TMPDIR"));
    glob(pattern, GLOB_APPEND, NULL, &found);

    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

/* Spawns 200 worlds, and waits until the launcher has released every
 * descriptor, file and namespace of theirs.  A leak makes it wait forever. */
void scenario_many_spawns(void)
{
    size_t before = count_launcher_resources();

    CHECK(before > 0);
    for (int i = 0; i < 200; i++)
        scenario_spawn();
    while (
        count_launcher_resources() > before ||
        strchr(
            query(PMIX_QUERY_NAMESPACES, PMIX_NSPACE, self.nspace)->data.string,
            ','))
        usleep(1000);
}

/* Reads the size of the job's second world, which must have three ranks. */
void scenario_second_world(void)
{
    pmix_proc_t second = proc_of(ALL);

    strrchr(second.nspace, '@')[1] = '2';

    pmix_value_t *size = get_value(second, PMIX_JOB_SIZE);
    CHECK(size->data.uint32 == 3);
    PMIX_VALUE_RELEASE(size);
}

static bool has_own_key(const char *key)
{
    const pmix_info_t optional = flag_of(PMIX_OPTIONAL);
    const pmix_proc_t world = proc_of(ALL);
    pmix_value_t *value = NULL;

    if (PMIx_Get(&world, key, &optional, 1, &value) != PMIX_SUCCESS)
        return false;
    PMIX_VALUE_RELEASE(value);
    return true;
}

void scenario_child(void)
{
    pmix_value_t *parent = get_value(self, PMIX_PARENT_ID);
    const char *gift = getenv("GIFT");

    CHECK(gift && strcmp(gift, "given") == 0 && last_rank == 1);
    CHECK(has_own_key(PMIX_HWLOC_XML_V2) && !has_own_key(PMIX_LOCAL_TOPO) &&
          !has_own_key(PMIX_HWLOC_XML_V1));
    connect_and_exchange(*parent->data.proc, proc_of(ALL), *parent->data.proc);
    PMIX_VALUE_RELEASE(parent);
}
