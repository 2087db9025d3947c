/* Tests of src/batch: the ClassAd reader, the chirp client, the reader of user
 * logs, the scan of HTCondor's configuration and Slurm's task counts. */
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "batch/condor_chirp.h"
#include "batch/condor_classad.h"
#include "batch/condor_config_scan.h"
#include "batch/condor_user_log.h"
#include "batch/slurm.h"
#include "unit.h"

static struct classad *parse_ad(const char *text)
{
    struct error error;

    return classad_parse(text, strlen(text), &error);
}

static void only_literal_attributes_are_read_from_an_ad(void **state)
{
    struct classad *ad =
        parse_ad("CpusBusy = 9\ncpus = 2\nCPUS = 4 \nMemory = 2 * 8\n"
                 "Path = \"C:\\a \\\"b\\\"\\\"\nBoth = \"a\" + \"b\"");
    int value = 0;

    assert_int_equal(classad_int(ad, "Cpus", 1, 64, &value), 0);
    assert_int_equal(value, 4);
    assert_int_equal(classad_int(ad, "Memory", 1, 64, &value), -1);
    assert_string_and_free(classad_string(ad, "Path"), "C:\\a \"b\"\\");
    assert_null(classad_string(ad, "Both"));
    assert_null(classad_string(ad, "Absent"));
    classad_destroy(ad);
}

static void variable_names_and_addresses_are_read_from_an_ad(void **state)
{
    static const char *const expected[] = {"A", "B", "D", "10.0.0.1",
                                           "fd00::1"};
    struct classad *ad = parse_ad(
        "Environment = \"A=1 B='x C=''y' D=\"\n"
        "MyAddress = "
        "\"<10.0.0.1:9618?addrs=10.0.0.1-9618+[fd00--1]-9618&alias=n1>\"");
    struct strv found = {0};

    classad_environment_names(ad, &found);
    classad_addresses(ad, &found);
    assert_int_equal(found.count, COUNT_OF(expected));
    for (size_t i = 0; i < found.count; i++)
        assert_string_equal(found.items[i], expected[i]);
    strv_release(&found);
    classad_destroy(ad);
}

static void an_oversized_ad_is_refused(void **state)
{
    struct error error;

    assert_null(classad_load("/dev/zero", &error));
    assert_contains(error.text, "larger than 16 MiB");
}

/* Create a chirp client that will read REPLIES.  *STARTER receives the other
 * end of its socket. */
static struct chirp *chirp_with_replies(const char *replies, int *starter)
{
    int ends[2];

    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    send(ends[1], replies, strlen(replies), 0);
    shutdown(ends[1], SHUT_WR);
    *starter = ends[1];
    return chirp_create(ends[0]);
}

static void chirp_arguments_cannot_inject_a_request(void **state)
{
    char sent[256] = "";
    int starter = -1;
    struct chirp *chirp = chirp_with_replies("0\n-3\n", &starter);

    assert_int_equal(chirp_log(chirp, "x\nunlink y"), 0);
    assert_int_equal(chirp_unlink(chirp, "a\nb"), CHIRP_DENIED);
    assert_int_equal(chirp_unlink(chirp, "a b\\"), CHIRP_MISSING);
    recv(starter, sent, sizeof(sent) - 1, 0);
    assert_string_equal(sent, "ulog x\\\\nunlink\\ y\nunlink a\\ b\\\\\n");
    chirp_destroy(chirp);
    close(starter);
}

static void a_malformed_chirp_reply_breaks_the_connection(void **state)
{
    static const char *const replies[] = {"1048577\n0\n", "5\nab", "ok\n0\n",
                                          "00000000000000000\n"};
    struct buf out = {0};
    int starter = -1;

    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        struct chirp *chirp = chirp_with_replies(replies[i], &starter);

        assert_int_equal(chirp_get_file(chirp, "f", &out), CHIRP_BROKEN);
        assert_int_equal(chirp_unlink(chirp, "f"), CHIRP_BROKEN);
        assert_int_equal(out.length, 0);
        chirp_destroy(chirp);
        close(starter);
    }
}

static void slurm_repeat_counts_are_expanded(void **state)
{
    static const int counts[] = {4, 4, 3, 1, 1, 1, -1};
    static const char *const malformed[] = {
        "", "4(x0)", "4(x2", "(x2)", "x", "4(x99999999999)", "-1"};

    for (int i = 0; i < (int)COUNT_OF(counts); i++)
        assert_int_equal(slurm_count_at("4(x2),3,1(x3)", i), counts[i]);
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_int_equal(slurm_count_at(malformed[i], 0), -1);
}

static void log_add_in_pieces(struct user_log *log, const char *text,
                              size_t size)
{
    for (; *text; text += strnlen(text, size))
        user_log_add(log, text, strnlen(text, size));
}

static void a_departure_is_read_from_a_log_in_pieces_of_any_size(void **state)
{
    for (size_t size = 1; size < 300; size++) {
        struct user_log *log = user_log_create("log", 12);

        log_add_in_pieces(log,
                          "009 (012.000.000) Job was aborted.\n...\n"
                          "000 (012.000.000) Job submitted\n...\n"
                          "009 (112.000.000) Job was aborted.\n...\n"
                          "004 (012.001.000) Job was evicted.\n...\n"
                          "008 (012.000.000) 009 (012.000.000) x\n...\n"
                          "009 (012.003.000) Job was aborted.\n..",
                          size);
        assert_null(user_log_departure(log));
        assert_false(user_log_has_proc_0_run(log));
        log_add_in_pieces(log, ".\n009 (012.002.000) Job was aborted.\n...\n",
                          size);
        assert_int_equal(user_log_departure(log)->proc, 3);
        assert_true(user_log_departure(log)->is_removed);
        log_add_in_pieces(log, "001 (012.000.000) Job executing\n...\n", size);
        assert_true(user_log_has_proc_0_run(log));
        log_add_in_pieces(log,
                          "005 (012.000.000) Job terminated.\n\t(1) Normal "
                          "termination (return value 7)\n...\n",
                          size);
        assert_int_equal(user_log_departure(log)->proc, 0);
        assert_int_equal(user_log_departure(log)->status, 7);
        user_log_destroy(log);
    }
}

static void config_write(const char *directory, const char *name,
                         const char *text)
{
    char *path = path_resolve(directory, name);
    struct buf bytes = {0};

    for (; *text; text++) {
        if (*text == '~')
            buf_printf(&bytes, "%s", directory);
        else
            buf_append(&bytes, text, 1);
    }
    unlink(path);
    assert_int_equal(file_create(path, &bytes), 0);
    buf_release(&bytes);
    free(path);
}

/* A tilde stands for the test's directory. */
static void a_knob_is_unset_only_if_no_file_could_set_it(void **state)
{
    static const struct {
        const char *text;
        bool may_set;
    } cases[] = {
        {"# IN_LOWPORT = 2000\nINCLUDE = $(RELEASE_DIR)/include\n", false},
        {"use security : recommended\nif $(X)\nendif\n", false},
        {"REQUIRE_LOCAL_CONFIG_FILE = $(X)\nLOCAL_CONFIG_FILE=~/root\n", false},
        {"  startd.in_lowport=2000\n", true},
        {"LOCAL_CONFIG_FILE = ~/absent, ~/ports\r\n", true},
        {"tool.local_config_dir = ~\n", true},
        {"LOCAL_CONFIG_FILE = /etc/$(HOSTNAME).local\n", true},
        {"LOCAL_CONFIG_FILE = /bin/generate|\n", true},
        {"LOCAL_CONFIG_FILE = ~/absent \\\n ~/ports\n", true},
        {"LOCAL_CONFIG_FILE @=end\n~/ports\n@end\n", true},
        {"LOCAL_CONFIG_FILE = relative\n", true},
        {"include ifexist : ~/absent\n", true},
        {"@Include:~/absent\n", true},
        {"USER_CONFIG_FILE = other\n", true},
        {"PERSISTENT_CONFIG_DIR = ~\n", true},
        {"IN_$(LOW)PORT = 2000\n", true},
        {"IN_$(LOW)PORT @=end\n2000\n@end\n", true},
        {"IN_LOW\\\r\nPORT = 2000\n", true},
        {"START = $(A) && \\\r\n# why\n $(B)\n", false},
        {"if true\n:include : ~/ports\nendif\n", true},
        {":if true\n:LOCAL_CONFIG_FILE = ~/ports\n:endif\n", true},
    };
    static const char *const words[] = {"LOWPORT", NULL};
    char directory[] = "/tmp/unit_batch.XXXXXX";

    assert_non_null(mkdtemp(directory));
    char *root = path_resolve(directory, "root");
    char *inner = path_resolve(directory, "config.d");
    assert_int_equal(mkdir(inner, 0700), 0);
    setenv("CONDOR_CONFIG", root, 1);
    assert_true(condor_config_may_set(words));
    config_write(directory, "root", "LOCAL_CONFIG_DIR = ~/none,~/config.d\n");
    config_write(directory, "ports", "IN_LOWPORT = 2000\n");
    assert_false(condor_config_may_set(words));
    setenv("_condor_IN_LOWPORT", "2000", 1);
    assert_true(condor_config_may_set(words));
    unsetenv("_condor_IN_LOWPORT");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        config_write(directory, "config.d/site", cases[i].text);
        if (condor_config_may_set(words) != cases[i].may_set)
            fail_msg("wrong for %s", cases[i].text);
    }
    file_remove_tree(directory);
    free(inner);
    free(root);
}

UNIT_MAIN(TEST(slurm_repeat_counts_are_expanded),
          TEST(only_literal_attributes_are_read_from_an_ad),
          TEST(variable_names_and_addresses_are_read_from_an_ad),
          TEST(a_knob_is_unset_only_if_no_file_could_set_it),
          TEST(an_oversized_ad_is_refused),
          TEST(a_departure_is_read_from_a_log_in_pieces_of_any_size),
          TEST(chirp_arguments_cannot_inject_a_request),
          TEST(a_malformed_chirp_reply_breaks_the_connection))
