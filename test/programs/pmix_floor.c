/* pmix_floor FILE NODE/NODES EACH PROGRAM [ARGUMENT...]
 *
 * The floor of the benchmarks: a PMIx server whose host does next to nothing.
 * It registers one namespace of NODES x EACH ranks, starts this node's ranks,
 * and waits for them.  It exits with 0 if they all did.
 *
 * The servers of a job must run on one kernel, because they complete a fence
 * inside the upcall, through FILE, which they all map.  FILE must be new for
 * each job, and is not used if NODES is 1.  Every fence must include all nodes,
 * and collect at most 64 MiB. */
#include <errno.h>
#include <fcntl.h>
#include <hwloc.h>
#include <limits.h>
#include <linux/futex.h>
#include <pmix.h>
#include <pmix_server.h>
#include <spawn.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/file.h"
#include "pmix/infolist.h"
#include "pmix_helpers.h"

enum { DATA_MAX = 64 << 20, BARRIER_SECONDS = 120 };

/* Fences alternate between two areas, because a server may enter the next fence
 * while another still reads the last. */
struct shared {
    atomic_uint arrived;
    atomic_uint generation;
    atomic_size_t length[2];
    char data[2][DATA_MAX];
};

/* These are global because upcalls have no argument for them. */
static struct shared *shared;
static unsigned node_count;

static void shared_map(const char *path)
{
    int fd = node_count > 1 ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)
                            : memfd_create("floor", MFD_CLOEXEC);

    CHECK(fd >= 0 && ftruncate(fd, sizeof(*shared)) == 0);
    shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(shared != MAP_FAILED);
    close(fd);
}

static void shared_barrier(void)
{
    unsigned generation = shared->generation;

    if (++shared->arrived == node_count) {
        shared->arrived = 0;
        shared->length[(generation + 1) % 2] = 0;
        shared->generation++;
        syscall(SYS_futex, &shared->generation, FUTEX_WAKE, INT_MAX);
    }
    while (shared->generation == generation)
        CHECK(syscall(SYS_futex, &shared->generation, FUTEX_WAIT, generation,
                      &(struct timespec){BARRIER_SECONDS, 0}) == 0 ||
              errno != ETIMEDOUT);
}

static pmix_status_t upcall_fence(const pmix_proc_t procs[], size_t proc_count,
                                  const pmix_info_t info[], size_t info_count,
                                  char *data, size_t length,
                                  pmix_modex_cbfunc_t callback, void *arg)
{
    unsigned area = shared->generation % 2;
    size_t offset = atomic_fetch_add(&shared->length[area], length);

    CHECK(offset + length <= DATA_MAX);
    if (length > 0)
        memcpy(shared->data[area] + offset, data, length);
    free(data);
    shared_barrier();
    callback(PMIX_SUCCESS, shared->data[area], shared->length[area], arg, NULL,
             NULL);
    return PMIX_SUCCESS;
}

/* The ranks share the server's topology, as they do under the launcher, since
 * each would otherwise discover its own. */
static void server_start(const char *directory, const char *name)
{
    static pmix_server_module_t upcalls = {.fence_nb = upcall_fence};
    static char source[] = "hwloc:" HWLOC_VERSION;
    static pmix_topology_t topology = {.source = source};
    hwloc_topology_t machine = NULL;

    setenv("HWLOC_PLUGINS_PATH", "", 1);
    CHECK(hwloc_topology_init(&machine) == 0 &&
          hwloc_topology_load(machine) == 0);
    unsetenv("HWLOC_PLUGINS_PATH");
    topology.topology = machine;
    pmix_info_t info[] = {
        info_of(PMIX_SERVER_TMPDIR, directory, PMIX_STRING),
        info_of(PMIX_SYSTEM_TMPDIR, directory, PMIX_STRING),
        info_of(PMIX_HOSTNAME, name, PMIX_STRING),
        flag_of(PMIX_SERVER_SHARE_TOPOLOGY),
        {.key = PMIX_TOPOLOGY2, .value = {PMIX_TOPO, {.topo = &topology}}},
    };
    CHECK_PMIX(PMIx_server_init(&upcalls, info, COUNT_OF(info)));
}

/* OpenPMIx derives the keys of each node and rank from these two maps. */
static void nspace_add_maps(struct infolist *infolist, unsigned each)
{
    struct buf names = {0};
    struct buf ranks = {0};
    char *map = NULL;

    for (unsigned node = 0; node < node_count; node++)
        buf_printf(&names, "%sn%u", node ? "," : "", node + 1);
    for (unsigned rank = 0; rank < node_count * each; rank++)
        buf_printf(&ranks, "%s%u", rank % each ? "," : ";", rank);
    CHECK_PMIX(PMIx_generate_regex(names.data, &map));
    infolist_add(infolist, PMIX_NODE_MAP, map, PMIX_REGEX);
    free(map);
    CHECK_PMIX(PMIx_generate_ppn(buf_text(&ranks) + 1, &map));
    infolist_add(infolist, PMIX_PROC_MAP, map, PMIX_REGEX);
    free(map);
    buf_release(&names);
    buf_release(&ranks);
}

static void nspace_register(const char *directory, unsigned each)
{
    struct infolist infolist = infolist_start();
    int size = (int)(node_count * each);
    pmix_data_array_t array;

    infolist_add_u32(&infolist, PMIX_JOB_SIZE, size);
    infolist_add_u32(&infolist, PMIX_UNIV_SIZE, size);
    infolist_add_u32(&infolist, PMIX_MAX_PROCS, size);
    infolist_add_u32(&infolist, PMIX_APPNUM, 0);
    infolist_add_string(&infolist, PMIX_TMPDIR, directory);
    infolist_add_string(&infolist, PMIX_NSDIR, directory);
    infolist_add_bool(&infolist, PMIX_TDIR_RMCLEAN, true);
    nspace_add_maps(&infolist, each);
    CHECK_PMIX(infolist_finish(&infolist, &array));
    CHECK(PMIx_server_register_nspace(self.nspace, (int)each, array.array,
                                      array.size, NULL,
                                      NULL) == PMIX_OPERATION_SUCCEEDED);
    PMIx_Data_array_destruct(&array);
}

static void rank_start(pmix_rank_t rank, char **argv)
{
    pmix_proc_t proc = proc_of(rank);
    char **variables = xcalloc(1, sizeof(char *));
    pid_t pid = 0;

    CHECK(PMIx_server_register_client(&proc, geteuid(), getegid(), NULL, NULL,
                                      NULL) == PMIX_OPERATION_SUCCEEDED);
    CHECK_PMIX(PMIx_server_setup_fork(&proc, &variables));
    for (char **each = variables; *each; each++)
        putenv(*each);
    free(variables);
    CHECK(posix_spawnp(&pid, argv[0], NULL, NULL, argv, environ) == 0);
}

int main(int argc, char **argv)
{
    char directory[] = "/dev/shm/pmix_floor.XXXXXX";
    char name[16];
    char *rest = NULL;
    int failures = 0;

    CHECK(argc > 4);
    unsigned node = (unsigned)strtoul(argv[2], &rest, 10);
    unsigned each = (unsigned)strtoul(argv[3], NULL, 10);
    CHECK(*rest == '/');
    node_count = (unsigned)strtoul(rest + 1, NULL, 10);
    CHECK(node < node_count && each > 0 && mkdtemp(directory));
    self = (pmix_proc_t){.nspace = "floor", .rank = node * each};
    snprintf(name, sizeof(name), "n%u", node + 1);
    setenv("PMIX_MCA_gds", "hash", 0);
    setenv("PMIX_MCA_psec", "native", 0);
    setenv("OMPI_MCA_btl_sm_backing_directory", directory, 1);
    setenv("OMPI_MCA_btl_vader_backing_directory", directory, 1);

    alloc_tune();
    shared_map(argv[1]);
    server_start(directory, name);
    nspace_register(directory, each);
    for (unsigned i = 0; i < each; i++)
        rank_start(node * each + i, argv + 4);
    for (int status = 0; wait(&status) > 0;)
        failures += status != 0;
    /* The reader of a FIFO that all nodes write to must not see it closed
     * before the last node has opened it. */
    shared_barrier();
    file_remove_tree(directory);
    return failures > 0;
}
