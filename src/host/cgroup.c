#include "host/cgroup.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "host/procfs.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

enum { CGROUP_FILE_MAX = 64 << 10 };

/* Return the sum of the numbers after KEYS, a NULL-terminated array, in the
 * file NAME of DIRECTORY. */
static uint64_t read_sum(const char *directory, const char *name,
                         const char *const *keys)
{
    char *path = path_resolve(directory, name);
    struct buf text = {0};
    uint64_t sum = 0;

    file_read(path, CGROUP_FILE_MAX, &text);
    for (; *keys; keys++)
        sum += text_find_number(buf_text(&text), *keys, 0);
    buf_release(&text);
    free(path);
    return sum;
}

/* Return the directory of this process's own group, or NULL. */
static char *find_own_group(int *version)
{
    struct buf text = {0};
    char *path = NULL;

    buf_printf(&text, "\n");
    process_read(getpid(), "cgroup", &text);
    const char *marker = strstr(text.data, ":memory:") ? ":memory:" : "\n0::";
    const char *name = strstr(text.data, marker);
    *version = marker[0] == ':' ? 1 : 2;
    if (name) {
        name += strlen(marker);
        path = xasprintf(CGROUP_ROOT "%s%.*s", *version == 1 ? "/memory" : "",
                         (int)strcspn(name, "\n"), name);
    }
    buf_release(&text);
    return path;
}

struct cgroup cgroup_find_memory_limit(void)
{
    struct cgroup found = {0};
    struct sysinfo host = {0};
    int version = 0;
    char *path = find_own_group(&version);
    const char *name = version == 1 ? "memory.limit_in_bytes" : "memory.max";

    sysinfo(&host);
    uint64_t lowest = (uint64_t)host.totalram * host.mem_unit;
    while (path && strlen(path) >= strlen(CGROUP_ROOT)) {
        uint64_t limit = read_sum(path, name, (const char *[]){"", NULL});

        if (limit > 0 && limit < lowest) {
            cgroup_release(&found);
            found = (struct cgroup){xstrdup(path), limit, version};
            lowest = limit;
        }
        *strrchr(path, '/') = '\0';
    }
    free(path);
    return found;
}

void cgroup_release(struct cgroup *group)
{
    free(group->path);
    *group = (struct cgroup){0};
}

uint64_t cgroup_read_memory(const struct cgroup *group)
{
    return read_sum(group->path, "memory.stat",
                    group->version == 1
                        ? (const char *[]){"total_rss ", "total_shmem ", NULL}
                        : (const char *[]){"anon ", "shmem ", NULL});
}

uint64_t cgroup_count_oom_kills(const struct cgroup *group)
{
    if (!group->path)
        return 0;
    return read_sum(group->path,
                    group->version == 1 ? "memory.oom_control"
                                        : "memory.events",
                    (const char *[]){"oom_kill ", NULL});
}
