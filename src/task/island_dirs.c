#include "task/island_dirs.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/job_limits.h"
#include "base/text.h"

struct doorway doorway_of(const struct workspace *workspace)
{
    return (struct doorway){getpid(), xstrdup(workspace->directory),
                            xstrdup(workspace->shared_memory)};
}

void doorway_release(struct doorway *doorway)
{
    free(doorway->directory);
    free(doorway->shared_memory);
    *doorway = (struct doorway){0};
}

static char *doorway_path(const struct doorway *doorway, const char *path,
                          bool is_direct)
{
    return is_direct ? xstrdup(path)
                     : xasprintf("/proc/%d/root%s", doorway->pid, path);
}

struct doorway doorway_for(const struct doorway *doorway,
                           enum shm_access shm_access)
{
    return (struct doorway){
        doorway->pid,
        doorway_path(doorway, doorway->directory,
                     shm_access >= SHM_ACCESS_DIRECT),
        doorway_path(doorway, doorway->shared_memory,
                     shm_access >= SHM_ACCESS_DEV_SHM),
    };
}

/* The directory's name is random, so to find it is to have found the slot. */
static bool directory_is_writable(const char *directory)
{
    char *path = xasprintf("%s/probe.%d", directory, getpid());
    bool is_writable = file_create(path, &(struct buf){0}) == 0;

    unlink(path);
    free(path);
    return is_writable;
}

static bool paths_are_one_file(const char *left, const char *right)
{
    struct stat a;
    struct stat b;

    return stat(left, &a) == 0 && stat(right, &b) == 0 &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static enum shm_access doorway_compare(const struct doorway *plain,
                                       const struct doorway *through_proc)
{
    if (!directory_is_writable(through_proc->shared_memory) ||
        !directory_is_writable(through_proc->directory))
        return SHM_ACCESS_NONE;
    if (!text_starts_with(plain->shared_memory, "/dev/shm/") ||
        !paths_are_one_file(plain->shared_memory, through_proc->shared_memory))
        return SHM_ACCESS_THROUGH_PROC;
    return paths_are_one_file(plain->directory, through_proc->directory)
               ? SHM_ACCESS_DIRECT
               : SHM_ACCESS_DEV_SHM;
}

enum shm_access doorway_probe(const struct doorway *doorway)
{
    struct doorway through_proc = doorway_for(doorway, SHM_ACCESS_THROUGH_PROC);
    enum shm_access shm_access = doorway_compare(doorway, &through_proc);

    doorway_release(&through_proc);
    return shm_access;
}

void doorway_pack(const struct doorway *doorway, struct buf *out)
{
    buf_pack_int(out, doorway->pid);
    buf_pack_string(out, doorway->directory);
    buf_pack_string(out, doorway->shared_memory);
}

struct doorway doorway_unpack(struct reader *reader)
{
    struct doorway doorway = {.pid = reader_int(reader, 1, INT32_MAX)};

    doorway.directory = xstrdup(reader_string(reader, MESSAGE_TEXT_MAX));
    doorway.shared_memory = xstrdup(reader_string(reader, MESSAGE_TEXT_MAX));
    return doorway;
}
