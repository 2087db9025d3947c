/* pmix_client SCENARIO [NUMBER]
 *
 * A PMIx client that uses no MPI.  Every rank runs the scenario, checks the
 * results, and prints "RANK ok". */
#include <hwloc.h>
#include <pmix.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pmix_condor_launch.h"
#include "pmix_helpers.h"

static long number;

static pmix_status_t try_get(pmix_proc_t proc, const char *key,
                             const pmix_info_t *info)
{
    pmix_value_t *value = NULL;
    pmix_status_t status = PMIx_Get(&proc, key, info, info ? 1 : 0, &value);

    if (status == PMIX_SUCCESS)
        PMIX_VALUE_RELEASE(value);
    return status;
}

static void print_key(pmix_rank_t rank, const char *key, const char *level)
{
    pmix_proc_t proc = proc_of(rank);
    pmix_info_t info = info_of(level ? level : PMIX_OPTIONAL, NULL, PMIX_BOOL);
    pmix_value_t *value = NULL;

    printf(" %s=", key);
    if (PMIx_Get(&proc, key, &info, 1, &value) != PMIX_SUCCESS) {
        printf("MISSING");
        return;
    }
    if (value->type == PMIX_STRING)
        printf("%s", value->data.string);
    else
        printf("%u", value->type == PMIX_UINT16 ? value->data.uint16
                                                : value->data.uint32);
    PMIX_VALUE_RELEASE(value);
}

/* Prints the keys of the job, the application, the node and each rank. */
static void scenario_keys(void)
{
    static const char *const job[] = {PMIX_JOB_SIZE,  PMIX_UNIV_SIZE,
                                      PMIX_MAX_PROCS, PMIX_JOB_NUM_APPS,
                                      PMIX_NUM_NODES, PCL_KEY_SLOT_COUNT,
                                      PMIX_JOBID,     PMIX_TMPDIR,
                                      PMIX_NSDIR,     NULL};
    static const char *const app[] = {PMIX_APP_SIZE, PMIX_APPLDR, PMIX_APP_ARGV,
                                      PMIX_WDIR, NULL};
    static const char *const node[] = {PMIX_LOCAL_SIZE, PMIX_NODE_SIZE,
                                       PMIX_LOCALLDR, PMIX_LOCAL_PEERS, NULL};
    static const char *const proc[] = {
        PMIX_GLOBAL_RANK, PMIX_APPNUM,    PMIX_APP_RANK,
        PMIX_LOCAL_RANK,  PMIX_NODE_RANK, PMIX_NODEID,
        PCL_KEY_SLOT,     PMIX_HOSTNAME,  NULL};

    printf("%u job", self.rank);
    for (const char *const *key = job; *key; key++)
        print_key(ALL, *key, NULL);
    printf("\n%u app", self.rank);
    for (const char *const *key = app; *key; key++)
        print_key(ALL, *key, PMIX_APP_INFO);
    printf("\n%u node", self.rank);
    for (const char *const *key = node; *key; key++)
        print_key(ALL, *key, PMIX_NODE_INFO);
    printf("\n%u self", self.rank);
    print_key(self.rank, PMIX_LOCALITY_STRING, NULL);
    for (pmix_rank_t rank = 0; rank < job_size; rank++) {
        printf("\n%u sees", self.rank);
        for (const char *const *key = proc; *key; key++)
            print_key(rank, *key, NULL);
    }
    printf("\n");
}

static void print_nearest_device(pmix_rank_t rank)
{
    pmix_proc_t proc = proc_of(rank);
    pmix_info_t info = info_of(PMIX_OPTIONAL, NULL, PMIX_BOOL);
    pmix_value_t *value = NULL;

    if (PMIx_Get(&proc, PMIX_DEVICE_DISTANCES, &info, 1, &value) !=
        PMIX_SUCCESS)
        return;
    const pmix_device_distance_t *all = value->data.darray->array;
    const pmix_device_distance_t *best = all;
    for (size_t i = 0; i < value->data.darray->size; i++)
        best = all[i].mindist < best->mindist ? &all[i] : best;
    printf(" nearest=%s", best->osname);
    PMIX_VALUE_RELEASE(value);
}

/* Prints the binding keys of each rank in this rank's island. */
static void scenario_place(void)
{
    for (pmix_rank_t rank = 0; rank < job_size; rank++) {
        printf("%u sees %u", self.rank, rank);
        print_key(rank, PMIX_CPUSET, NULL);
        print_key(rank, PMIX_LOCALITY_STRING, NULL);
        print_key(rank, PMIX_PACKAGE_RANK, NULL);
        print_key(rank, PCL_KEY_CPUS, NULL);
        print_nearest_device(rank);
        printf("\n");
    }
}

static void scenario_oversubscribed(void)
{
    print_key(ALL, PMIX_NODE_OVERSUBSCRIBED, PMIX_NODE_INFO);
    printf("\n");
}

static void scenario_topology(void)
{
    pmix_topology_t topology = {0};

    CHECK_PMIX(PMIx_Load_topology(&topology));
    printf("%d packages\n",
           hwloc_get_nbobjs_by_type(topology.topology, HWLOC_OBJ_PACKAGE));
}

/* Queries a rank's slot and returns the status.  If the query succeeds, the
 * slot number must equal the rank. */
static pmix_status_t query_slot(pmix_rank_t rank, const char *key)
{
    pmix_proc_t proc = proc_of(rank);
    pmix_info_t whom = info_of(PMIX_PROCID, &proc, PMIX_PROC);
    char *keys[] = {strdup(key), NULL};
    pmix_query_t query = {.keys = keys, .qualifiers = &whom, .nqual = 1};
    pmix_info_t *answers = NULL;
    size_t count = 0;
    pmix_status_t status = PMIx_Query_info(&query, 1, &answers, &count);

    if (status == PMIX_SUCCESS) {
        CHECK(count == 1 && answers[0].value.data.uint32 == rank);
        PMIX_INFO_FREE(answers, count);
    }
    PMIx_Value_destruct(&whom.value);
    free(keys[0]);
    return status;
}

/* Needs one rank in each slot.  The result of a query about one rank must not
 * be reused for another rank. */
static void scenario_queries(void)
{
    for (pmix_rank_t turn = 0; turn < 2 * job_size; turn++)
        CHECK_PMIX(query_slot(turn % job_size, PCL_KEY_SLOT));
    CHECK(query_slot(job_size, PCL_KEY_SLOT) == PMIX_ERR_NOT_FOUND);
    CHECK(query_slot(0, "no.such.key") == PMIX_ERR_NOT_SUPPORTED);
}

/* Makes NUMBER + 1 incompressible bytes that depend on RANK and KEY. */
static pmix_byte_object_t payload_of(pmix_rank_t rank, const char *key)
{
    pmix_byte_object_t bytes = {malloc((size_t)number + 1), (size_t)number + 1};
    unsigned seed = rank * 256 + (unsigned char)key[0];

    for (size_t i = 0; i < bytes.size; i++)
        bytes.bytes[i] = (char)rand_r(&seed);
    return bytes;
}

static void publish(const char *key)
{
    pmix_byte_object_t bytes = payload_of(self.rank, key);
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = bytes};

    CHECK_PMIX(PMIx_Put(PMIX_GLOBAL, key, &value));
    CHECK_PMIX(PMIx_Commit());
    free(bytes.bytes);
}

/* Checks the value that a rank has put.  With IMMEDIATE the local server may
 * not fetch it from another server, so a fence must have collected it. */
static void verify(pmix_rank_t rank, const char *key, bool immediate)
{
    pmix_byte_object_t expected = payload_of(rank, key);
    pmix_info_t info = info_of(PMIX_IMMEDIATE, &immediate, PMIX_BOOL);
    pmix_proc_t proc = proc_of(rank);
    pmix_value_t *value = NULL;

    CHECK_PMIX(PMIx_Get(&proc, key, &info, 1, &value));
    CHECK(value->data.bo.size == expected.size);
    CHECK(memcmp(value->data.bo.bytes, expected.bytes, expected.size) == 0);
    PMIX_VALUE_RELEASE(value);
    free(expected.bytes);
}

static void fence(const pmix_proc_t *procs, size_t count, bool collect)
{
    pmix_info_t info = info_of(PMIX_COLLECT_DATA, &collect, PMIX_BOOL);

    CHECK_PMIX(PMIx_Fence(procs, count, &info, 1));
}

static void scenario_fence(void)
{
    for (char key[] = "a"; key[0] <= 'c'; key[0]++) {
        publish(key);
        fence(NULL, 0, true);
        for (pmix_rank_t rank = 0; rank < job_size; rank++)
            verify(rank, key, true);
        fence(NULL, 0, false);
    }
}

/* No rank may leave the barrier before every rank has entered it. */
static void scenario_barrier(void)
{
    char name[64];

    for (long round = 0; round <= number; round++) {
        snprintf(name, sizeof(name), "mark.%ld.%u", round, self.rank);
        fclose(fopen(name, "w"));
        fence(NULL, 0, false);
        for (pmix_rank_t rank = 0; rank < job_size; rank++) {
            snprintf(name, sizeof(name), "mark.%ld.%u", round, rank);
            CHECK(access(name, F_OK) == 0);
        }
    }
}

static void fence_done_cb(pmix_status_t status, void *done)
{
    CHECK(status == PMIX_SUCCESS);
    sem_post(done);
}

/* Each rank is in three fences at once, entered in differing orders: with
 * its left neighbour, with its right one, and with all of its parity. */
static void scenario_subsets(void)
{
    pmix_rank_t left = (self.rank + job_size - 1) % job_size;
    pmix_rank_t right = (self.rank + 1) % job_size;
    const pmix_proc_t pairs[2][2] = {{proc_of(left), self},
                                     {self, proc_of(right)}};
    pmix_info_t collect = info_of(PMIX_COLLECT_DATA, NULL, PMIX_BOOL);
    pmix_proc_t *parity = calloc(job_size, sizeof(*parity));
    size_t count = 0;
    sem_t done;

    sem_init(&done, 0, 0);
    for (pmix_rank_t rank = self.rank % 2; rank < job_size; rank += 2)
        parity[count++] = proc_of(rank);
    publish("subset");
    for (unsigned i = 0; i < 2; i++)
        CHECK_PMIX(PMIx_Fence_nb(pairs[(self.rank / 2 + i) % 2], 2, &collect, 1,
                                 fence_done_cb, &done));
    fence(parity, count, true);
    sem_wait(&done);
    sem_wait(&done);
    verify(left, "subset", true);
    verify(right, "subset", true);
    for (size_t i = 0; i < count; i++)
        verify(parity[i].rank, "subset", true);
    free(parity);
    fence(NULL, 0, false);
}

/* No fence carries the data, and a rank's data may be requested before the rank
 * has committed it. */
static void scenario_modex(void)
{
    if (self.rank == last_rank)
        verify(0, "modex", false);
    publish("modex");
    for (pmix_rank_t rank = 0; rank < job_size; rank++)
        verify(rank, "modex", false);
    fence(NULL, 0, false);
}

/* Needs one rank in each slot.  Only rank 1 ever commits anything. */
static void scenario_missing(void)
{
    const pmix_proc_t pair[] = {self, proc_of(job_size + 5)};
    pmix_proc_t unknown = {"no-such-namespace", 0};

    if (self.rank == 1)
        publish("present");
    if (self.rank == 0) {
        CHECK(try_get(proc_of(1), "absent", NULL) == PMIX_ERR_NOT_FOUND);
        CHECK(try_get(proc_of(2), "absent", NULL) == PMIX_ERR_NOT_FOUND);
        CHECK(try_get(proc_of(job_size), "present", NULL) ==
              PMIX_ERR_NOT_FOUND);
        CHECK(try_get(unknown, "present", NULL) == PMIX_ERR_NOT_FOUND);
        CHECK(PMIx_Fence(pair, 2, NULL, 0) != PMIX_SUCCESS);
        verify(1, "present", false);
    }
    fence(NULL, 0, false);
}

/* Rank 1 does nothing until rank 0's get and fence have both timed out.  With a
 * NUMBER, rank 0 tries again only once rank 1 has passed. */
static void scenario_timeout(void)
{
    pmix_info_t limit = info_of(PMIX_TIMEOUT, &(int){1}, PMIX_INT);

    if (self.rank == 0) {
        CHECK(try_get(proc_of(1), "absent", &limit) == PMIX_ERR_TIMEOUT);
        CHECK(PMIx_Fence(NULL, 0, &limit, 1) == PMIX_ERR_TIMEOUT);
        fclose(fopen("timed-out", "w"));
    }
    while (access(self.rank == 0 && number ? "passed" : "timed-out", F_OK) < 0)
        poll(NULL, 0, 5);
    fence(NULL, 0, false);
    fclose(fopen("passed", "w"));
    fence(NULL, 0, false);
}

static void scenario_required(void)
{
    pmix_info_t unknown = info_of("no.such.attribute", NULL, PMIX_BOOL);

    CHECK_PMIX(PMIx_Fence(NULL, 0, &unknown, 1));
    PMIX_INFO_REQUIRED(&unknown);
    CHECK(PMIx_Fence(NULL, 0, &unknown, 1) == PMIX_ERR_NOT_SUPPORTED);
}

static void scenario_abort(void)
{
    fence(NULL, 0, false);
    if (self.rank == last_rank)
        PMIx_Abort((int)number, "reason for the abort", NULL, 0);
    fence(NULL, 0, false);
}

/* The rank NUMBER never enters the fence. */
static void scenario_stall(void)
{
    while (self.rank == number)
        pause();
    fence(NULL, 0, false);
}

static void ignore_cb(pmix_status_t status, void *arg)
{
}

/* The same, but the ranks say when the server has their calls.  The commit
 * waits for the server's reply. */
static void scenario_wait(void)
{
    if (self.rank != number)
        CHECK_PMIX(PMIx_Fence_nb(NULL, 0, NULL, 0, ignore_cb, NULL));
    publish("a");
    printf("%u waits\n", self.rank);
    fflush(stdout);
    pause();
}

/* Each rank reads how it is to end: "crash", "STATUS", or "finalize [STATUS]".
 */
static void scenario_input(void)
{
    char line[16];

    fence(NULL, 0, false);
    printf("%u is ready\n", self.rank);
    fflush(stdout);
    CHECK(fgets(line, sizeof(line), stdin) != NULL);
    signal(SIGSEGV, SIG_DFL); /* ASan's handler would exit instead. */
    if (strcmp(line, "crash\n") == 0)
        raise(SIGSEGV);
    if (strcmp(line, "finalize\n") == 0)
        return;
    if (line[0] == 'f')
        CHECK_PMIX(PMIx_Finalize(NULL, 0));
    _exit((int)strtol(line + strcspn(line, "0123456789"), NULL, 10));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"keys", scenario_keys},
        {"fence", scenario_fence},
        {"barrier", scenario_barrier},
        {"subsets", scenario_subsets},
        {"modex", scenario_modex},
        {"missing", scenario_missing},
        {"timeout", scenario_timeout},
        {"required", scenario_required},
        {"abort", scenario_abort},
        {"stall", scenario_stall},
        {"wait", scenario_wait},
        {"input", scenario_input},
        {"place", scenario_place},
        {"oversubscribed", scenario_oversubscribed},
        {"topology", scenario_topology},
        {"queries", scenario_queries},
        {NULL, NULL},
    };

    number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    scenario_run(scenarios, argv[1]);
    return 0;
}
