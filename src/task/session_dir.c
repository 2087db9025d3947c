#include "task/session_dir.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

struct workspace *workspace_create(void)
{
    struct workspace *workspace = xcalloc(1, sizeof(*workspace));
    const char *wanted = getenv("TMPDIR");
    /* Absolute, since ranks may start elsewhere. */
    char *resolved = wanted ? realpath(wanted, NULL) : NULL;
    const char *parent = resolved ? resolved : "/tmp";
    char name[13];

    text_randomize(name, sizeof(name));
    workspace->directory = xasprintf("%s/" WORKSPACE_PREFIX "%s", parent, name);
    workspace->shared_memory =
        xasprintf("%s/" WORKSPACE_PREFIX "%s.shm",
                  access("/dev/shm", W_OK) == 0 ? "/dev/shm" : parent, name);
    workspace->hostfile = xasprintf("%s/hosts", workspace->directory);
    free(resolved);
    return workspace;
}

void workspace_destroy(struct workspace *workspace)
{
    if (!workspace)
        return;
    workspace_remove(workspace);
    free(workspace->directory);
    free(workspace->shared_memory);
    free(workspace->hostfile);
    free(workspace);
}

int workspace_make(struct workspace *workspace, struct error *error)
{
    if (workspace->is_made)
        return 0;
    if (mkdir(workspace->directory, 0700) < 0)
        return error_set_errno(error, "cannot create %s (TMPDIR says where)",
                               workspace->directory);
    if (mkdir(workspace->shared_memory, 0700) < 0) {
        error_set_errno(error, "cannot create %s", workspace->shared_memory);
        rmdir(workspace->directory);
        return -1;
    }
    workspace->is_made = true;
    return 0;
}

char *workspace_write_hosts(const struct workspace *workspace, int world,
                            const struct buf *hosts, struct error *error)
{
    char *path = world ? xasprintf("%s.%d", workspace->hostfile, world)
                       : xstrdup(workspace->hostfile);

    if (file_create(path, hosts) == 0)
        return path;
    error_set_errno(error, "cannot write %s (TMPDIR says where)", path);
    free(path);
    return NULL;
}

void workspace_remove(const struct workspace *workspace)
{
    file_remove_tree(workspace->directory);
    file_remove_tree(workspace->shared_memory);
}
