/* Reads the memory controller of this process's control group, in version 1 or
 * 2 of the kernel's interface. */
#ifndef PCL_HOST_CGROUP_H
#define PCL_HOST_CGROUP_H

#include <stdint.h>

/* A zeroed structure means that no group limits the process's memory. */
struct cgroup {
    char *path;     /* of the group's directory */
    uint64_t limit; /* in bytes */
    int version;
};

/* Find the group with the lowest memory limit among this process's group and
 * its ancestors.  A limit above the host's memory does not count.  The caller
 * releases the result. */
struct cgroup cgroup_find_memory_limit(void);
void cgroup_release(struct cgroup *group);

/* Return the bytes of the group's anonymous and shared memory.  The pages of
 * files are left out, since the kernel drops them to stay within the limit. */
uint64_t cgroup_read_memory(const struct cgroup *group);

/* Return how many processes the kernel has killed for lack of memory in GROUP,
 * which may be zeroed. */
uint64_t cgroup_count_oom_kills(const struct cgroup *group);

#endif
