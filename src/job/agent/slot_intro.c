#include "job/agent/slot_intro.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "env/environment.h"
#include "task/container.h"

static char *path_describe(const char *path)
{
    char *resolved = realpath(path, NULL);

    return resolved ? resolved : xstrdup(".");
}

/* Return a hash of the identity of the directory /dev/shm. */
static int dev_shm_identify(void)
{
    struct stat info = {0};

    stat("/dev/shm", &info);
    return (int)((info.st_dev * 65537 + info.st_ino) % INT32_MAX);
}

struct inventory slot_intro_inventory(const struct slot *slot,
                                      const struct config *config)
{
    const char *wanted = config->world.directory;

    return (struct inventory){
        .host = xstrdup(slot->host),
        .host_cpus = slot->host_cpus,
        .cpus = slot->cpus,
        .cpus_are_granted = slot->cpus_are_granted,
        .application = slot->application,
        .command =
            argv_describe(config->apps.items[0].argv.items, INVENTORY_TEXT_MAX),
        .directory = path_describe(wanted ? wanted : "."),
        .sandbox = path_describe(slot->scratch ? slot->scratch : "."),
        .dev_shm_id = dev_shm_identify(),
    };
}

/* If the directories cannot be made, the other slots' probes fail, and this
 * slot reports the error when it needs the directories itself. */
void slot_intro_locality(const struct slot *slot, const struct config *config,
                         struct session_dir *session_dir, struct join_msg *join)
{
    const struct apps *apps = &config->apps;
    struct error ignored;

    session_dir_make(session_dir, &ignored);
    join->island_dirs = island_dirs_of(session_dir);
    join->ids = ns_ids_read_own();
    join->ids.has_user_shm_dir = environment_sets_shm_dir(environ);
    for (int i = 0; i < apps->count; i++) {
        join->ids.has_contained_ranks |=
            apps->items[i].argv.count > 0 &&
            container_guess(apps->items[i].argv.items).isolation !=
                CONTAINER_NONE;
        join->ids.has_user_shm_dir |=
            environment_sets_shm_dir(apps->items[i].exports.items);
    }
}
