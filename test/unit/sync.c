/* Tests of src/sync that the launcher cannot be made to show: a damaged
 * archive, paths that no sender would use, and the limit on the number of
 * files.
 */
#include <unistd.h>

#include "base/file.h"
#include "mesh/message.h"
#include "sync/archive.h"
#include "sync/archiver.h"
#include "sync/extractor.h"
#include "unit.h"

/* Each test runs in a new directory, which has "from/file" and an empty "to".
 */
static int directory_enter(void **state)
{
    char path[] = "/tmp/unit-sync.XXXXXX";
    struct buf text = {0};

    buf_printf(&text, "contents");
    bool is_made = mkdtemp(path) && chdir(path) == 0 &&
                   mkdir("from", S_IRWXU) == 0 && mkdir("to", S_IRWXU) == 0 &&
                   file_create("from/file", &text) == 0;
    buf_release(&text);
    *state = xstrdup(path);
    return is_made ? 0 : -1;
}

static int directory_remove(void **state)
{
    file_remove_tree(*state);
    free(*state);
    return 0;
}

static struct buf archive_create(size_t entries_max, struct file_errors *errors)
{
    struct file_source *source =
        file_source_create_local("from", "/", LINKS_KEEP);
    struct manifest manifest = {0};
    struct buf archive = {0};

    manifest_scan(
        &manifest,
        &(struct manifest_query){.source = source, .entries_max = entries_max},
        errors);
    struct archiver *archiver = archiver_create(source, &manifest, errors);
    assert_true(archiver_write(archiver, &archive));
    archiver_destroy(archiver);
    return archive;
}

/* Extract ARCHIVE into "to", and release it.  Return the number of names there.
 */
static size_t archive_extract(struct buf *archive, enum extract_result expected,
                              struct error *error)
{
    struct merge *merge = merge_create(MERGE_KEEP_BOTH, "to", NULL);
    struct extractor *extractor = extractor_create("to", merge, 1);
    struct reader reader = message_reader(&(struct message){.body = *archive});
    struct strv names = {0};

    assert_int_equal(extractor_read(extractor, &reader), expected);
    *error = extractor_error(extractor);
    extractor_destroy(extractor);
    merge_destroy(merge);
    buf_release(archive);
    file_list("to", &names);
    size_t count = names.count;
    strv_release(&names);
    return count;
}

static void a_file_with_a_wrong_checksum_is_not_kept(void **state)
{
    struct buf archive = archive_create(1, &(struct file_errors){0});
    struct error error;

    *(char *)memmem(archive.data, archive.length, "contents", 8) ^= 1;
    assert_int_equal(archive_extract(&archive, EXTRACT_END, &error), 0);
    assert_contains(error.text, "checksum of 'file'");
    archive = archive_create(1, &(struct file_errors){0});
    assert_int_equal(archive_extract(&archive, EXTRACT_END, &error), 1);
    assert_int_equal(error.status, 0);
}

static void a_name_that_leads_elsewhere_is_malformed(void **state)
{
    static const struct {
        const char *name;
        int depth;
        enum extract_result result;
    } cases[] = {
        {"..", 0, EXTRACT_MALFORMED}, {"../x", 0, EXTRACT_MALFORMED},
        {"/x", 0, EXTRACT_MALFORMED}, {"", 0, EXTRACT_MALFORMED},
        {".", 0, EXTRACT_MALFORMED},  {"x", 1, EXTRACT_MALFORMED},
        {"x", -1, EXTRACT_MALFORMED}, {".pcl.x", 0, EXTRACT_MALFORMED},
        {"..x", 0, EXTRACT_MORE},
    };
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf archive = {0};

        buf_pack_int(&archive, ARCHIVE_DIRECTORY);
        buf_pack_int(&archive, cases[i].depth);
        buf_pack_string(&archive, cases[i].name);
        buf_pack_int(&archive, S_IRWXU);
        buf_pack_int64(&archive, 0);
        buf_pack_int(&archive, 0);
        assert_int_equal(archive_extract(&archive, cases[i].result, &error),
                         cases[i].result == EXTRACT_MORE);
    }
}

static void too_many_files_are_an_error_that_states_the_limit(void **state)
{
    struct file_errors errors = {0};

    assert_int_equal(mkdir("from/directory", S_IRWXU), 0);
    struct buf archive = archive_create(2, &errors);
    assert_int_equal(errors.count, 0);
    buf_release(&archive);
    assert_int_equal(symlink("file", "from/directory/link"), 0);
    archive = archive_create(2, &errors);
    assert_contains(errors.first.text, "more than 2 files");
    assert_contains(errors.first.hint, "--sync-exclude");
    buf_release(&archive);
}

#define DIRECTORY_TEST(name)                                                   \
    cmocka_unit_test_setup_teardown(name, directory_enter, directory_remove)

UNIT_MAIN(DIRECTORY_TEST(a_file_with_a_wrong_checksum_is_not_kept),
          DIRECTORY_TEST(a_name_that_leads_elsewhere_is_malformed),
          DIRECTORY_TEST(too_many_files_are_an_error_that_states_the_limit))
