#include "task/session_dir.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "task/shm_files.h"

struct session_dir *session_dir_create(void)
{
    struct session_dir *session_dir = xcalloc(1, sizeof(*session_dir));
    const char *tmpdir = getenv("TMPDIR");
    /* Make the path absolute, because ranks may start in another directory. */
    char *resolved = tmpdir ? realpath(tmpdir, NULL) : NULL;
    const char *parent = resolved ? resolved : "/tmp";
    char name[13];

    text_randomize(name, sizeof(name));
    session_dir->directory =
        xasprintf("%s/" SESSION_DIR_PREFIX "%s", parent, name);
    session_dir->shared_memory =
        xasprintf("%s/" SESSION_DIR_PREFIX "%s.shm",
                  access("/dev/shm", W_OK) == 0 ? "/dev/shm" : parent, name);
    session_dir->hostfile = xasprintf("%s/hosts", session_dir->directory);
    /* The start-up file in env/script_env.c relies on this name. */
    session_dir->bin = xasprintf("%s/steps", session_dir->directory);
    free(resolved);
    return session_dir;
}

void session_dir_destroy(struct session_dir *session_dir)
{
    if (!session_dir)
        return;
    if (session_dir->former_directory &&
        chdir(session_dir->former_directory) < 0)
        log_msg("cannot return to %s", session_dir->former_directory);
    session_dir_remove(session_dir);
    free(session_dir->former_directory);
    free(session_dir->directory);
    free(session_dir->shared_memory);
    free(session_dir->hostfile);
    free(session_dir->bin);
    free(session_dir);
}

int session_dir_make(struct session_dir *session_dir, struct error *error)
{
    if (session_dir->is_made)
        return 0;
    if (mkdir(session_dir->directory, 0700) < 0)
        return error_set_errno(error,
                               "cannot create %s (location set by TMPDIR)",
                               session_dir->directory);
    if (mkdir(session_dir->shared_memory, 0700) < 0) {
        error_set_errno(error, "cannot create %s", session_dir->shared_memory);
        rmdir(session_dir->directory);
        return -1;
    }
    session_dir->is_made = true;
    return 0;
}

int session_dir_enter(struct session_dir *session_dir, struct error *error)
{
    char *path = xasprintf("%s/work", session_dir->directory);
    int rc = session_dir_make(session_dir, error);

    session_dir->former_directory = getcwd(NULL, 0);
    if (rc == 0 && (mkdir(path, 0700) < 0 || chdir(path) < 0))
        rc = error_set_errno(error, "cannot create %s (location set by TMPDIR)",
                             path);
    if (rc == 0)
        setenv("PWD", path, 1);
    session_dir->has_work_directory = rc == 0;
    free(path);
    return rc;
}

char *session_dir_write_hosts(const struct session_dir *session_dir, int world,
                              const struct buf *hosts, struct error *error)
{
    char *path = world ? xasprintf("%s.%d", session_dir->hostfile, world)
                       : xstrdup(session_dir->hostfile);

    if (file_create(path, hosts) == 0)
        return path;
    error_set_errno(error, "cannot write %s (location set by TMPDIR)", path);
    free(path);
    return NULL;
}

void session_dir_remove(const struct session_dir *session_dir)
{
    shm_files_remove(session_dir);
    file_remove_tree(session_dir->directory);
    file_remove_tree(session_dir->shared_memory);
}
