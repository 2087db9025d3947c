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

/* Return the number after KEY in the file NAME of DIRECTORY, or 0. */
static uint64_t read_number(const char *directory, const char *name,
                            const char *key)
{
    char *path = path_resolve(directory, name);
    struct buf text = {0};

    file_read(path, CGROUP_FILE_MAX, &text);
    uint64_t number = text_find_number(buf_text(&text), key, 0);
    buf_release(&text);
    free(path);
    return number;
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
        uint64_t limit = read_number(path, name, "");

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
