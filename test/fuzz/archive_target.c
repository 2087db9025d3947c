#include "archive_target.h"

#include <assert.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "mesh/message.h"
#include "sync/archive.h"
#include "sync/extractor.h"

static void sample_add_entry(struct buf *input, enum archive_record kind,
                             int depth, const char *name)
{
    buf_pack_int(input, (int)kind);
    buf_pack_int(input, depth);
    buf_pack_string(input, name);
    buf_pack_int(input, 0750);
    buf_pack_int64(input, 1000000000);
    buf_pack_int(input, 5);
}

static void sample_add_file(struct buf *input, int depth, const char *name)
{
    struct digest *digest = digest_create();

    digest_add(digest, name, strlen(name));
    const struct checksum checksum = digest_take(digest);
    sample_add_entry(input, ARCHIVE_FILE, depth, name);
    buf_pack_int(input, ARCHIVE_DATA);
    buf_pack_bytes(input, name, strlen(name));
    buf_pack_int(input, ARCHIVE_FILE_END);
    buf_pack_bytes(input, &checksum, sizeof(checksum));
    digest_destroy(digest);
}

/* The sample tries to write through a link of its own, and through "out". */
void sample_archive(struct buf *input)
{
    sample_add_entry(input, ARCHIVE_LINK, 0, "up");
    buf_pack_string(input, "..");
    sample_add_entry(input, ARCHIVE_DIRECTORY, 0, "up");
    sample_add_file(input, 1, "a");
    sample_add_entry(input, ARCHIVE_DIRECTORY, 0, "out");
    sample_add_file(input, 1, "...");
    sample_add_entry(input, ARCHIVE_REMOVED_DIRECTORY, 0, "out");
    sample_add_entry(input, ARCHIVE_REMOVED_FILE, 1, "kept");
    sample_add_file(input, 0, "alias");
    sample_add_entry(input, ARCHIVE_FILE, 0, "cut");
    buf_pack_int(input, ARCHIVE_FILE_ABORT);
    buf_pack_int(input, ARCHIVE_END);
    buf_pack_string(input, "text");
    buf_pack_string(input, "hint");
}

static int check_name_cb(const char *path, const struct stat *info, int type,
                         struct FTW *where)
{
    assert(!text_starts_with(path + where->base, SYNC_TEMPORARY_PREFIX));
    return 0;
}

static bool archive_extract(const struct buf *input, const char *home,
                            enum merge_policy policy)
{
    struct merge *merge = merge_create(policy, home, NULL);
    struct extractor *extractor = extractor_create(home, merge, 1);
    struct reader reader = message_reader(&(struct message){.body = *input});
    bool accepted = extractor_read(extractor, &reader) == EXTRACT_END;

    extractor_destroy(extractor);
    merge_destroy(merge);
    return accepted;
}

static void assert_unchanged(const char *path, const struct stat *old)
{
    struct stat now;

    assert(lstat(path, &now) == 0 && now.st_mode == old->st_mode &&
           now.st_size == old->st_size &&
           now.st_mtim.tv_sec == old->st_mtim.tv_sec);
}

/* The archive is extracted into TOP/home, whose links lead to TOP and to the
 * file TOP/kept.  Nothing in TOP may change, and no temporary file remain. */
bool run_archive(const struct buf *input)
{
    char top[] = "/dev/shm/archive-target.XXXXXX";
    char *home = path_resolve(xcheck(mkdtemp(top)), "home");
    char *kept = path_resolve(top, "kept");
    char *out = path_resolve(home, "out");
    char *alias = path_resolve(home, "alias");
    struct strv names = {0};
    struct stat old[2];

    assert(mkdir(home, S_IRWXU) == 0 &&
           file_create(kept, &(struct buf){0}) == 0 &&
           symlink("..", out) == 0 && symlink("../kept", alias) == 0 &&
           lstat(top, &old[0]) == 0 && lstat(kept, &old[1]) == 0);
    bool accepted = archive_extract(input, home, MERGE_KEEP_BOTH);
    archive_extract(input, home, MERGE_KEEP_OLD);
    archive_extract(input, home, MERGE_REPLACE);
    assert(file_list(top, &names) == 0 && names.count == 2);
    assert_unchanged(top, &old[0]);
    assert_unchanged(kept, &old[1]);
    nftw(home, check_name_cb, 16, FTW_PHYS);
    file_remove_tree(top);
    strv_release(&names);
    free(alias);
    free(out);
    free(kept);
    free(home);
    return accepted;
}
