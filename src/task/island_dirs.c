#include "task/island_dirs.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/job_limits.h"
#include "base/text.h"

struct island_dirs island_dirs_of(const struct session_dir *session_dir)
{
    return (struct island_dirs){getpid(), xstrdup(session_dir->directory),
                                xstrdup(session_dir->shared_memory)};
}

void island_dirs_release(struct island_dirs *dirs)
{
    free(dirs->directory);
    free(dirs->shared_memory);
    *dirs = (struct island_dirs){0};
}

static char *island_dirs_path(const struct island_dirs *dirs, const char *path,
                              bool is_direct)
{
    return is_direct ? xstrdup(path)
                     : xasprintf("/proc/%d/root%s", dirs->pid, path);
}

struct island_dirs island_dirs_for_access(const struct island_dirs *dirs,
                                          enum shm_access shm_access)
{
    return (struct island_dirs){
        dirs->pid,
        island_dirs_path(dirs, dirs->directory,
                         shm_access >= SHM_ACCESS_DIRECT),
        island_dirs_path(dirs, dirs->shared_memory,
                         shm_access >= SHM_ACCESS_DEV_SHM),
    };
}

/* The directory's name is random, so finding it proves that the path leads to
 * the right slot. */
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

static enum shm_access
island_dirs_compare(const struct island_dirs *plain,
                    const struct island_dirs *through_proc)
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

enum shm_access island_dirs_probe(const struct island_dirs *dirs)
{
    struct island_dirs through_proc =
        island_dirs_for_access(dirs, SHM_ACCESS_THROUGH_PROC);
    enum shm_access shm_access = island_dirs_compare(dirs, &through_proc);

    island_dirs_release(&through_proc);
    return shm_access;
}

void island_dirs_pack(const struct island_dirs *dirs, struct buf *out)
{
    buf_pack_int(out, dirs->pid);
    buf_pack_string(out, dirs->directory);
    buf_pack_string(out, dirs->shared_memory);
}

struct island_dirs island_dirs_unpack(struct reader *reader)
{
    struct island_dirs dirs = {.pid = reader_int(reader, 1, INT32_MAX)};

    dirs.directory = xstrdup(reader_string(reader, MESSAGE_TEXT_MAX));
    dirs.shared_memory = xstrdup(reader_string(reader, MESSAGE_TEXT_MAX));
    return dirs;
}
