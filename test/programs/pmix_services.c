/* pmix_services SCENARIO
 *
 * A bare PMIx client of what a host serves besides fences, for four ranks or
 * more. Each that lives to the end prints "RANK ok". */
#include <glob.h>
#include <limits.h>
#include <pmix.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pmix_condor_launch.h"

#define CHECK(condition) check(condition, #condition, __LINE__)
#define PASS(call) check((call) == PMIX_SUCCESS, #call, __LINE__)
#define ALL PMIX_RANK_WILDCARD

enum { EVENT_CODE = PMIX_EXTERNAL_ERR_BASE - 1, EVENTS_MAX = 16 };

static const char *program;
static pmix_proc_t self;
static pmix_rank_t last;

/* Filled on the library's thread, and counted by the semaphore. */
static struct {
    pmix_status_t code;
    pmix_proc_t about; /* the affected rank, or else the source */
    char text[16];
} events[EVENTS_MAX];
static size_t events_heard;
static sem_t bell;

static void check(bool passed, const char *what, int line)
{
    if (!passed) {
        fprintf(stderr, "rank %u: line %d: %s\n", self.rank, line, what);
        exit(99);
    }
}

static pmix_proc_t proc_of(pmix_rank_t rank)
{
    pmix_proc_t proc = self;

    proc.rank = rank;
    return proc;
}

static pmix_info_t info_of(const char *key, const void *value,
                           pmix_data_type_t type)
{
    pmix_info_t info = {0};

    PMIx_Info_load(&info, key, value, type);
    return info;
}

static pmix_info_t flag_of(const char *key)
{
    return info_of(key, &(bool){true}, PMIX_BOOL);
}

static pmix_info_t required(pmix_info_t info)
{
    info.flags |= PMIX_INFO_REQD;
    return info;
}

static void barrier(void)
{
    PASS(PMIx_Fence(NULL, 0, NULL, 0));
}

static pmix_value_t *get(pmix_proc_t proc, const char *key)
{
    pmix_value_t *value = NULL;

    PASS(PMIx_Get(&proc, key, NULL, 0, &value));
    return value;
}

static pmix_status_t publish(const char *key, pmix_data_range_t range,
                             pmix_persistence_t persistence)
{
    pmix_info_t info[] = {
        info_of(key, &self.rank, PMIX_UINT32),
        info_of(PMIX_RANGE, &range, PMIX_DATA_RANGE),
        info_of(PMIX_PERSISTENCE, &persistence, PMIX_PERSIST)};

    return PMIx_Publish(info, 3);
}

/* Its publisher's rank, or a status.  It waits unless TIMEOUT is negative. */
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

static void play_names(void)
{
    if (self.rank == 1) {
        PASS(publish("kept", PMIX_RANGE_SESSION, PMIX_PERSIST_SESSION));
        PASS(publish("once", PMIX_RANGE_SESSION, PMIX_PERSIST_FIRST_READ));
    }
    CHECK(look_up("kept", 60) == 1);
    barrier();
    if (self.rank == last) {
        CHECK(look_up("once", -1) == 1);
        CHECK(look_up("once", -1) == PMIX_ERR_NOT_FOUND);
    }
    if (self.rank == 1)
        PASS(PMIx_Unpublish((char *[]){(char[]){"kept"}, NULL}, NULL, 0));
    barrier();
    CHECK(look_up("kept", -1) == PMIX_ERR_NOT_FOUND);
}

static void play_ranges(void)
{
    pmix_value_t *node = get(self, PMIX_NODEID);

    if (self.rank == 0) {
        PASS(publish("mine", PMIX_RANGE_PROC_LOCAL, PMIX_PERSIST_SESSION));
        PASS(publish("near", PMIX_RANGE_LOCAL, PMIX_PERSIST_SESSION));
        PASS(publish("ours", PMIX_RANGE_NAMESPACE, PMIX_PERSIST_SESSION));
    }
    barrier();
    CHECK(look_up("mine", -1) == (self.rank == 0 ? 0 : PMIX_ERR_NOT_FOUND));
    CHECK(look_up("near", -1) ==
          (node->data.uint32 == 0 ? 0 : PMIX_ERR_NOT_FOUND));
    CHECK(look_up("ours", -1) == 0);
    CHECK(publish("ours", PMIX_RANGE_NAMESPACE, PMIX_PERSIST_SESSION) ==
          PMIX_ERR_DUPLICATE_KEY);
    if (self.rank == last)
        CHECK(look_up("never", 1) == PMIX_ERR_TIMEOUT);
    PMIX_VALUE_RELEASE(node);
}

/* The last rank, which is a program of its own, leaves first. */
static void play_persistence(void)
{
    if (self.rank == last) {
        PASS(publish("rank", PMIX_RANGE_SESSION, PMIX_PERSIST_PROC));
        PASS(publish("app", PMIX_RANGE_SESSION, PMIX_PERSIST_APP));
        PASS(publish("job", PMIX_RANGE_SESSION, PMIX_PERSIST_SESSION));
    }
    barrier();
    while (self.rank == 0 &&
           (look_up("rank", -1) >= 0 || look_up("app", -1) >= 0))
        usleep(1000);
    CHECK(look_up("job", -1) == (int)last);
}

struct construction {
    char name[16];
    pmix_proc_t members[2];
    size_t context;
};

static void constructed_cb(pmix_status_t status, pmix_info_t *info,
                           size_t count, void *arg,
                           pmix_release_cbfunc_t release, void *release_arg)
{
    struct construction *group = arg;

    PASS(status);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(info[i].key, PMIX_GROUP_CONTEXT_ID) == 0)
            group->context = info[i].value.data.size;
    }
    if (release)
        release(release_arg);
    sem_post(&bell);
}

/* Each is in a group with either neighbour, and all of them form at once. */
static void play_groups(void)
{
    pmix_rank_t firsts[] = {self.rank, self.rank ? self.rank - 1 : last};
    pmix_info_t info = flag_of(PMIX_GROUP_ASSIGN_CONTEXT_ID);
    struct construction groups[2] = {0};

    for (int i = 0; i < 2; i++) {
        snprintf(groups[i].name, sizeof(groups[i].name), "pair%u", firsts[i]);
        groups[i].members[0] = proc_of(firsts[i] == last ? 0 : firsts[i]);
        groups[i].members[1] =
            proc_of(firsts[i] == last ? last : firsts[i] + 1);
        PASS(PMIx_Group_construct_nb(groups[i].name, groups[i].members, 2,
                                     &info, 1, constructed_cb, &groups[i]));
    }
    for (int i = 0; i < 2; i++)
        sem_wait(&bell);
    for (int i = 0; i < 2; i++)
        printf("%s context %zu\n", groups[i].name, groups[i].context);
    barrier();
}

static void event_cb(size_t id, pmix_status_t code, const pmix_proc_t *source,
                     pmix_info_t info[], size_t count, pmix_info_t results[],
                     size_t result_count,
                     pmix_event_notification_cbfunc_fn_t done, void *arg)
{
    CHECK(events_heard < EVENTS_MAX);
    events[events_heard].code = code;
    events[events_heard].about = *source;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(info[i].key, PMIX_EVENT_AFFECTED_PROC) == 0)
            events[events_heard].about = *info[i].value.data.proc;
        if (strcmp(info[i].key, "text") == 0)
            snprintf(events[events_heard].text, sizeof(events[0].text), "%s",
                     info[i].value.data.string);
    }
    events_heard++;
    done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, arg);
    sem_post(&bell);
}

static void listen_for(pmix_status_t code)
{
    CHECK(PMIx_Register_event_handler(&code, 1, NULL, 0, event_cb, NULL,
                                      NULL) >= 0);
    barrier();
}

/* The index of the next one. */
static size_t event_await(void)
{
    static size_t taken;

    while (sem_wait(&bell) < 0)
        continue;
    return taken++;
}

static void raised_cb(pmix_status_t status, void *raised)
{
    sem_post(raised);
}

static void event_raise(const char *text, pmix_data_range_t range,
                        pmix_proc_t target)
{
    pmix_info_t info[] = {info_of("text", text, PMIX_STRING),
                          info_of(PMIX_EVENT_CUSTOM_RANGE, &target, PMIX_PROC)};
    sem_t raised;

    sem_init(&raised, 0, 0);
    PASS(PMIx_Notify_event(EVENT_CODE, &self, range, info,
                           range == PMIX_RANGE_CUSTOM ? 2 : 1, raised_cb,
                           &raised));
    sem_wait(&raised);
    PMIx_Value_destruct(&info[0].value);
    PMIx_Value_destruct(&info[1].value);
}

static void event_expect(const char *text)
{
    size_t index = event_await();

    CHECK(events[index].code == EVENT_CODE && events[index].about.rank == 0);
    CHECK(strcmp(events[index].text, text) == 0);
}

/* Events keep their order, so the last shows that no other one came. */
static void play_events(void)
{
    pmix_value_t *node = get(self, PMIX_NODEID);

    listen_for(EVENT_CODE);
    if (self.rank == 0) {
        event_raise("node", PMIX_RANGE_LOCAL, self);
        event_raise("last", PMIX_RANGE_CUSTOM, proc_of(last));
        event_raise("world", PMIX_RANGE_NAMESPACE, self);
    } else {
        if (node->data.uint32 == 0)
            event_expect("node");
        if (self.rank == last)
            event_expect("last");
        event_expect("world");
    }
    barrier();
    PMIX_VALUE_RELEASE(node);
}

static void play_log(void)
{
    pmix_info_t lines[] = {
        info_of(PMIX_LOG_STDOUT, "logged out\n", PMIX_STRING),
        info_of(PMIX_LOG_STDERR, "logged err\n", PMIX_STRING)};

    for (int i = 0; i < 2; i++) {
        if (self.rank == last)
            PASS(PMIx_Log(&lines[i], 1, NULL, 0));
        PMIx_Value_destruct(&lines[i].value);
    }
    barrier();
}

static pmix_status_t control(pmix_proc_t target, pmix_info_t order)
{
    pmix_info_t *results = NULL;
    size_t count = 0;

    return PMIx_Job_control(&target, 1, &order, 1, &results, &count);
}

static void ring(int signo)
{
    sem_post(&bell);
}

static void play_signal(void)
{
    signal(SIGUSR1, ring);
    barrier();
    if (self.rank == 0)
        PASS(control(proc_of(last),
                     info_of(PMIX_JOB_CTRL_SIGNAL, &(int){SIGUSR1}, PMIX_INT)));
    if (self.rank == last)
        event_await();
    barrier();
    CHECK(sem_trywait(&bell) < 0);
}

static void expect_death_of_last(void)
{
    size_t index = event_await();

    CHECK(events[index].about.rank == last &&
          strcmp(events[index].about.nspace, self.nspace) == 0);
}

static void play_kill(void)
{
    listen_for(PMIX_ERR_PROC_ABORTED_BY_SIG);
    if (self.rank == 0)
        PASS(control(proc_of(last), flag_of(PMIX_JOB_CTRL_KILL)));
    while (self.rank == last)
        pause();
    expect_death_of_last();
}

/* A fence of all does not wait for the dead. */
static void play_survive(void)
{
    listen_for(PMIX_ERR_PROC_ABORTED_BY_SIG);
    if (self.rank == last)
        raise(SIGKILL);
    expect_death_of_last();

    pmix_status_t status = PMIx_Fence(NULL, 0, NULL, 0);
    CHECK(status == PMIX_SUCCESS || status == PMIX_ERR_PARTIAL_SUCCESS);
}

/* The answer is valid until the next. */
static pmix_status_t try_query(const char *key, pmix_info_t qualifier,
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

static const pmix_value_t *query(const char *key, const char *qualifier,
                                 const char *text)
{
    pmix_value_t *value = NULL;

    PASS(try_query(key, info_of(qualifier, text, PMIX_STRING), &value));
    return value;
}

static void play_table(void)
{
    pmix_value_t *near = get(proc_of(ALL), PMIX_LOCAL_PROCS);
    pmix_value_t *place = get(self, PMIX_LOCAL_RANK);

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
    CHECK(table->type == PMIX_PROC_INFO && table->size == last + 1);
    CHECK(own->proc.rank == self.rank && own->pid == getpid());
    CHECK(strstr(own->executable_name, "pmix_services") && own->hostname[0]);
    barrier();
}

static void play_psets(void)
{
    pmix_value_t *own = get(self, PMIX_PSET_NAMES);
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

static void put_own_rank(void)
{
    PASS(PMIx_Put(PMIX_GLOBAL, "who",
                  &(pmix_value_t){PMIX_UINT32, {.uint32 = self.rank}}));
    PASS(PMIx_Commit());
}

/* Rank 0 of the parents, and all of the children. */
static void meet(pmix_proc_t parent, pmix_proc_t children, pmix_proc_t other)
{
    const pmix_proc_t procs[] = {parent, children};

    put_own_rank();
    PASS(PMIx_Connect(procs, 2, NULL, 0));

    pmix_value_t *who = get(other, "who");
    CHECK(who->data.uint32 == other.rank);
    PMIX_VALUE_RELEASE(who);
    PASS(PMIx_Disconnect(procs, 2, NULL, 0));
}

static void play_spawn(void)
{
    pmix_app_t app = {.cmd = strdup(program),
                      .argv = (char *[]){NULL, (char[]){"child"}, NULL},
                      .env = (char *[]){(char[]){"GIFT=given"}, NULL},
                      .maxprocs = 2};
    pmix_proc_t children = {.rank = ALL};

    app.argv[0] = app.cmd;
    if (self.rank == 0) {
        PASS(PMIx_Spawn(NULL, 0, &app, 1, children.nspace));

        pmix_proc_t second = children;
        second.rank = 1;
        meet(self, children, second);
    }
    free(app.cmd);
    barrier();
}

/* The launcher's descriptors, and its files. */
static size_t launcher_count_holdings(void)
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

/* It never ends if something is left of them. */
static void play_brood(void)
{
    size_t before = launcher_count_holdings();

    CHECK(before > 0);
    for (int i = 0; i < 200; i++)
        play_spawn();
    while (
        launcher_count_holdings() > before ||
        strchr(
            query(PMIX_QUERY_NAMESPACES, PMIX_NSPACE, self.nspace)->data.string,
            ','))
        usleep(1000);
}

static void play_child(void)
{
    pmix_value_t *parent = get(self, PMIX_PARENT_ID);
    const char *gift = getenv("GIFT");

    CHECK(gift && strcmp(gift, "given") == 0 && last == 1);
    meet(*parent->data.proc, proc_of(ALL), *parent->data.proc);
    PMIX_VALUE_RELEASE(parent);
}

/* The first rank is alone in all three, and has a node to itself. */
static void play_timeouts(void)
{
    const pmix_proc_t pair[] = {proc_of(0), proc_of(last)};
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

/* The last is asked to end, and crashes instead. */
static void play_defiance(void)
{
    signal(SIGTERM, ring);
    barrier();
    if (self.rank == 0)
        PASS(control(proc_of(last), flag_of(PMIX_JOB_CTRL_TERMINATE)));
    if (self.rank == last) {
        event_await();
        raise(SIGUSR2);
    }
}

static void play_declined(void)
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
    CHECK(control(self, flag_of(PMIX_JOB_CTRL_CHECKPOINT)) ==
          PMIX_ERR_NOT_SUPPORTED);
    CHECK(try_query(PMIX_QUERY_NAMESPACES, novel, &value) ==
          PMIX_ERR_NOT_SUPPORTED);
    CHECK(try_query(PMIX_QUERY_QUEUE_LIST, flag_of("optional"), &value) ==
          PMIX_ERR_NOT_SUPPORTED);
    barrier();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenarios[] = {
        {"names", play_names},
        {"ranges", play_ranges},
        {"persistence", play_persistence},
        {"groups", play_groups},
        {"events", play_events},
        {"log", play_log},
        {"signal", play_signal},
        {"kill", play_kill},
        {"survive", play_survive},
        {"table", play_table},
        {"psets", play_psets},
        {"spawn", play_spawn},
        {"child", play_child},
        {"declined", play_declined},
        {"brood", play_brood},
        {"timeouts", play_timeouts},
        {"defiance", play_defiance},
    };
    size_t chosen = 0;

    program = argv[0];
    while (strcmp(argv[1], scenarios[chosen].name) != 0)
        CHECK(++chosen < sizeof(scenarios) / sizeof(scenarios[0]));
    sem_init(&bell, 0, 0);
    PASS(PMIx_Init(&self, NULL, 0));

    pmix_value_t *size = get(proc_of(ALL), PMIX_JOB_SIZE);
    last = size->data.uint32 - 1;
    PMIX_VALUE_RELEASE(size);
    scenarios[chosen].play();
    PASS(PMIx_Finalize(NULL, 0));
    printf("%u ok\n", self.rank);
    return 0;
}
