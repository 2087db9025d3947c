#include "host/host.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/limits.h"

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

int host_usable_cpus(void)
{
    cpu_set_t *set = xcheck(CPU_ALLOC(SLOT_CPUS_MAX));
    size_t size = CPU_ALLOC_SIZE(SLOT_CPUS_MAX);
    int count = sched_getaffinity(0, size, set) == 0 ? CPU_COUNT_S(size, set)
                                                     : host_online_cpus();

    CPU_FREE(set);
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
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}
