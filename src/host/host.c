#include "host/host.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/job_limits.h"
#include "base/text.h"

char *host_name(void)
{
    char name[HOST_NAME_MAX + 1] = "";

    gethostname(name, sizeof(name) - 1);
    return xstrdup(name[0] ? name : "localhost");
}

int host_online_cpus(void)
{
    long count = sysconf(_SC_NPROCESSORS_ONLN);

    return count > 0 ? (int)count : 1;
}

hwloc_bitmap_t host_affinity(void)
{
    cpu_set_t *mask = xcheck(CPU_ALLOC(SLOT_CPUS_MAX));
    size_t size = CPU_ALLOC_SIZE(SLOT_CPUS_MAX);
    hwloc_bitmap_t cpus = bitset_create();
    bool is_known = sched_getaffinity(0, size, mask) == 0;
    int left = is_known ? CPU_COUNT_S(size, mask) : host_online_cpus();

    for (int cpu = 0; left > 0; cpu++) {
        if (!is_known || CPU_ISSET_S((size_t)cpu, size, mask)) {
            bitset_add(cpus, cpu);
            left--;
        }
    }
    CPU_FREE(mask);
    return cpus;
}

int host_usable_cpus(void)
{
    hwloc_bitmap_t cpus = host_affinity();
    int count = hwloc_bitmap_weight(cpus);

    hwloc_bitmap_free(cpus);
    return count;
}

int host_spare_descriptors(void)
{
    long limit = sysconf(_SC_OPEN_MAX);
    int open = file_each_descriptor(NULL);

    if (open < 0)
        return errno == EMFILE ? 0 : INT_MAX;
    return (limit < 0 || limit > INT_MAX ? INT_MAX : (int)limit) - open;
}

void host_raise_limits(void)
{
    static const __rlimit_resource_t resources[] = {RLIMIT_NOFILE,
                                                    RLIMIT_MEMLOCK};
    struct rlimit limit;

    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        if (getrlimit(resources[i], &limit) == 0) {
            limit.rlim_cur = limit.rlim_max;
            setrlimit(resources[i], &limit);
        }
    }
}

uint64_t host_used_memory(void)
{
    struct buf text = {0};

    file_read("/proc/meminfo", SIZE_MAX, &text);
    uint64_t kib = text_find_number(buf_text(&text), "AnonPages:", 0) +
                   text_find_number(buf_text(&text), "Shmem:", 0);
    buf_release(&text);
    return kib << 10;
}
