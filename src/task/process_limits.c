#include "task/process_limits.h"

#include <sys/resource.h>
#include <sys/stat.h>

static const __rlimit_resource_t resources[PROCESS_LIMIT_COUNT] = {RLIMIT_STACK,
                                                                   RLIMIT_CORE};

struct process_limits process_limits_read(void)
{
    struct process_limits limits = {.is_set = true, .umask = (int)umask(0)};
    struct rlimit limit;

    umask((mode_t)limits.umask);
    for (int i = 0; i < PROCESS_LIMIT_COUNT; i++) {
        getrlimit(resources[i], &limit);
        limits.soft_limits[i] = (int64_t)limit.rlim_cur;
    }
    return limits;
}

void process_limits_apply(const struct process_limits *limits)
{
    struct rlimit limit;

    if (!limits->is_set)
        return;
    umask((mode_t)limits->umask);
    for (int i = 0; i < PROCESS_LIMIT_COUNT; i++) {
        rlim_t wanted = (rlim_t)limits->soft_limits[i];

        getrlimit(resources[i], &limit);
        limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
        setrlimit(resources[i], &limit);
    }
}

void process_limits_pack(const struct process_limits *limits, struct buf *out)
{
    buf_pack_int(out, limits->is_set);
    buf_pack_int(out, limits->umask);
    for (int i = 0; i < PROCESS_LIMIT_COUNT; i++)
        buf_pack_int64(out, limits->soft_limits[i]);
}

struct process_limits process_limits_unpack(struct reader *reader)
{
    struct process_limits limits = {.is_set = reader_bool(reader)};

    limits.umask = reader_int(reader, 0, ACCESSPERMS);
    for (int i = 0; i < PROCESS_LIMIT_COUNT; i++)
        limits.soft_limits[i] = reader_int64(reader);
    return limits;
}
