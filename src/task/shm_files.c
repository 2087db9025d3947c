/* A claim is a symbolic link in the session directory.  Its name has the file's
 * name, and its target is the file's inode number, so that it does not apply to
 * a later file of the same name. */
#include "task/shm_files.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

#define SHM "/dev/shm/"

enum { INODE_TEXT_SIZE = 24, MAPS_MAX = 8 << 20 };

/* libfabric's names are PID:UID:ENDPOINT. */
static bool name_is_from_libfabric(const char *name)
{
    if (!isdigit((unsigned char)name[0]))
        return false;
    char *pattern = xasprintf("+([0-9]):%u:+([0-9])", geteuid());
    bool matches = fnmatch(pattern, name, FNM_EXTMATCH) == 0;
    free(pattern);
    return matches;
}

static bool name_is_from_mpi(const char *name)
{
    static const char *const patterns[] = {
        "mpich_shar_tmp??????", "mpich_shm_*_*", "mpich_vci_*_*",
        "ucx_shm_posix_*",      "psm[23]_shm.*",
    };

    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i], name, FNM_PATHNAME) == 0)
            return true;
    }
    return name_is_from_libfabric(name);
}

/* Write the inode number of the file NAME to INODE.  Return false unless it is
 * a regular file of this user's, with a name that MPI gives. */
static bool name_identify(const char *name, char inode[INODE_TEXT_SIZE])
{
    char *path = xasprintf(SHM "%s", name);
    struct stat status;
    bool is_valid = name_is_from_mpi(name) && lstat(path, &status) == 0 &&
                    S_ISREG(status.st_mode) && status.st_uid == geteuid();

    if (is_valid)
        snprintf(inode, INODE_TEXT_SIZE, "%ju", (uintmax_t)status.st_ino);
    free(path);
    return is_valid;
}

static char *claim_path(const struct session_dir *session_dir, const char *name)
{
    return xasprintf("%s/shm.%s", session_dir->directory, name);
}

static void claim_write(const struct session_dir *session_dir, const char *name,
                        const char *inode)
{
    char *path = claim_path(session_dir, name);

    /* If this fails, the claim exists already or the file is left behind. */
    (void)!symlink(inode, path);
    free(path);
}

static bool claim_exists(const struct session_dir *session_dir,
                         const char *name, const char *inode)
{
    char *path = claim_path(session_dir, name);
    char target[INODE_TEXT_SIZE] = "";
    bool exists = readlink(path, target, sizeof(target) - 1) > 0 &&
                  strcmp(target, inode) == 0;

    free(path);
    return exists;
}

static void file_claim(const struct session_dir *session_dir, const char *name)
{
    char inode[INODE_TEXT_SIZE];

    if (name_identify(name, inode))
        claim_write(session_dir, name, inode);
}

/* A claim with this target covers every name that adds "_NODE" to its own. */
static const char any_node[] = "any-node";

static char *name_to_stem(const char *name)
{
    const char *node = strrchr(name, '_');

    return xstrndup(name, node ? (size_t)(node - name) : 0);
}

static bool file_is_claimed(const struct session_dir *session_dir,
                            const char *name)
{
    char *stem = name_to_stem(name);
    char inode[INODE_TEXT_SIZE];
    bool is_claimed = name_identify(name, inode) &&
                      (claim_exists(session_dir, name, inode) ||
                       claim_exists(session_dir, stem, any_node));

    free(stem);
    return is_claimed;
}

static struct strv world_list_stems(const char *kvs_name)
{
    static const char *const kinds[] = {"shm", "vci"};
    uint32_t hash = 2166136261U; /* FNV-1a */
    struct strv stems = {0};

    for (const char *each = kvs_name; *each; each++)
        hash = (hash ^ (unsigned char)*each) * 16777619U;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        char *stem = xasprintf("mpich_%s_%x", kinds[i], (unsigned)hash);

        strv_append(&stems, stem);
        free(stem);
    }
    return stems;
}

void shm_files_claim_world(const struct session_dir *session_dir,
                           const char *kvs_name)
{
    struct strv stems = world_list_stems(kvs_name);

    for (size_t i = 0; i < stems.count; i++)
        claim_write(session_dir, stems.items[i], any_node);
    strv_release(&stems);
}

void shm_files_remove_world(const struct session_dir *session_dir,
                            const char *kvs_name)
{
    struct strv stems = world_list_stems(kvs_name);
    struct strv names = {0};

    shm_files_list(&names);
    for (size_t i = 0; i < names.count; i++) {
        char *path = xasprintf(SHM "%s", names.items[i]);
        char *stem = name_to_stem(names.items[i]);

        if (strv_contains(&stems, stem))
            unlink(path);
        free(stem);
        free(path);
    }
    for (size_t i = 0; i < stems.count; i++) {
        char *path = claim_path(session_dir, stems.items[i]);

        unlink(path);
        free(path);
    }
    strv_release(&names);
    strv_release(&stems);
}

/* MPICH puts the path in hexadecimal. */
void shm_files_claim_put_cb(const char *value, const void *session_dir)
{
    char path[NAME_MAX] = "";

    for (size_t i = 0; i + 1 < sizeof(path) && value[0] && value[1];
         i++, value += 2) {
        path[i] = (char)strtol((char[]){value[0], value[1], '\0'}, NULL, 16);
        if (i < strlen(SHM) && path[i] != SHM[i])
            return;
    }
    if (text_starts_with(path, SHM))
        file_claim(session_dir, path + strlen(SHM));
}

/* Each slot of the host may have a directory in /dev/shm, so a listing grows
 * with the job.  tmpfs counts a directory's entries in its size, and the
 * directories among them in its links, and so shows if there is no file. */
static bool shm_has_only_directories(void)
{
    enum { TMPFS_ENTRY_SIZE = 20 };
    struct statfs system;
    struct stat status;

    return stat(SHM, &status) == 0 &&
           status.st_size == (off_t)status.st_nlink * TMPFS_ENTRY_SIZE &&
           statfs(SHM, &system) == 0 && system.f_type == TMPFS_MAGIC;
}

void shm_files_list(struct strv *names)
{
    DIR *stream = shm_has_only_directories() ? NULL : opendir(SHM);
    const struct dirent *entry = NULL;
    char inode[INODE_TEXT_SIZE];

    if (!stream)
        return;
    while ((entry = readdir(stream))) {
        if (entry->d_type != DT_DIR && name_identify(entry->d_name, inode))
            strv_append(names, entry->d_name);
    }
    closedir(stream);
}

/* The line of a file that has been removed ends in " (deleted)". */
static void process_claim_mapped(pid_t pid,
                                 const struct session_dir *session_dir)
{
    char *path = xasprintf("/proc/%d/maps", pid);
    struct buf maps = {0};

    file_read(path, MAPS_MAX, &maps);
    for (const char *at = buf_text(&maps); (at = strstr(at, " " SHM));) {
        at += strlen(" " SHM);
        char *name = xstrndup(at, strcspn(at, "\n"));

        file_claim(session_dir, name);
        free(name);
    }
    buf_release(&maps);
    free(path);
}

/* UCX fills a new file before it maps it.  The mode of a descriptor's link
 * shows how the file was opened. */
static void process_claim_open(pid_t pid, const struct session_dir *session_dir)
{
    struct strv paths = {0};

    process_list_descriptors(pid, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        char target[sizeof(SHM) + NAME_MAX] = "";
        struct stat status;

        if (readlink(path, target, sizeof(target) - 1) > 0 &&
            text_starts_with(target, SHM) && lstat(path, &status) == 0 &&
            (status.st_mode & S_IWUSR))
            file_claim(session_dir, target + strlen(SHM));
    }
    strv_release(&paths);
}

/* Return whether it is worth reading the ranks' maps, which is costly.  MPICH
 * 5's files, this job's or another's, are claimed by name instead. */
static bool files_are_unclaimed(const struct session_dir *session_dir)
{
    struct strv names = {0};
    bool found = false;

    shm_files_list(&names);
    for (size_t i = 0; i < names.count && !found; i++)
        found = !text_starts_with(names.items[i], "mpich_shm_") &&
                !text_starts_with(names.items[i], "mpich_vci_") &&
                !file_is_claimed(session_dir, names.items[i]);
    strv_release(&names);
    return found;
}

void shm_files_claim_used(const struct session_dir *session_dir,
                          const struct pids *ranks)
{
    struct pids tree = {0};

    if (ranks->count == 0 || !files_are_unclaimed(session_dir))
        return;
    for (size_t i = 0; i < ranks->count; i++)
        pids_add(&tree, ranks->items[i]);
    process_add_descendants(&tree);
    /* A file is mapped before it is closed, so this order misses none. */
    for (size_t i = 0; i < tree.count; i++) {
        process_claim_open(tree.items[i], session_dir);
        process_claim_mapped(tree.items[i], session_dir);
    }
    pids_release(&tree);
}

void shm_files_claim_tasks(const struct session_dir *session_dir,
                           const struct world *world)
{
    struct pids ranks = {0};

    for (int i = 0; i < world->task_count; i++) {
        if (world->tasks[i].pid && !world->tasks[i].is_reaped)
            pids_add(&ranks, world->tasks[i].pid);
    }
    shm_files_claim_used(session_dir, &ranks);
    pids_release(&ranks);
}

void shm_files_remove(const struct session_dir *session_dir)
{
    struct strv names = {0};

    shm_files_list(&names);
    for (size_t i = 0; i < names.count; i++) {
        char *path = xasprintf(SHM "%s", names.items[i]);

        if (file_is_claimed(session_dir, names.items[i]))
            unlink(path);
        free(path);
    }
    strv_release(&names);
}

void shm_files_prune_claims(const struct session_dir *session_dir)
{
    struct strv names = {0};
    char inode[INODE_TEXT_SIZE];

    file_list(session_dir->directory, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (!text_starts_with(names.items[i], "shm."))
            continue;
        const char *name = names.items[i] + strlen("shm.");
        char *path = claim_path(session_dir, name);

        if (!claim_exists(session_dir, name, any_node) &&
            !name_identify(name, inode))
            unlink(path);
        free(path);
    }
    strv_release(&names);
}
