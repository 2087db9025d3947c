/* Tests of the choice of candidate networks, the limits on UCX's shared-memory
 * transports, and the detection of containers from a command line. */
#include "plan/net_candidates.h"

#include <stdio.h>

#include "base/text.h"
#include "plan/ucx_shm.h"
#include "task/container.h"
#include "unit.h"

enum { HOSTS = 3 };

/* WORD is an address such as "10.0.0.1/24".  The prefix "*" marks it as
 * preferred, "#" as a bridge's, and "+" as secondary. */
static struct address parse_address(const char *word)
{
    struct address address = {.is_preferred = strchr(word, '*') != NULL,
                              .is_bridge = strchr(word, '#') != NULL,
                              .is_secondary = strchr(word, '+') != NULL};

    word += strspn(word, "*#+");
    snprintf(address.text, sizeof(address.text), "%.*s",
             (int)strcspn(word, "/"), word);
    text_to_int(strchr(word, '/') + 1, 0, 128, &address.prefix);
    return address;
}

/* LAYOUT lists each host's addresses, with ";" between hosts.  EXPECTED lists
 * each candidate network's addresses, with ";" between networks. */
static void check_candidates(const char *layout, const char *expected)
{
    struct addresses hosts[HOSTS] = {0};
    struct strv lists = {0};
    struct buf found = {0};

    strv_split(&lists, layout, ";");
    for (size_t i = 0; i < lists.count; i++) {
        struct strv words = {0};

        strv_split(&words, lists.items[i], " ");
        for (size_t j = 0; j < words.count; j++)
            hosts[i].items[hosts[i].count++] = parse_address(words.items[j]);
        strv_release(&words);
    }
    struct net_candidates candidates = net_candidates_find(
        (const struct addresses *[]){&hosts[0], &hosts[1], &hosts[2]},
        (int)lists.count);
    for (int i = 0; i < candidates.count; i++) {
        for (size_t j = 0; j < lists.count; j++)
            buf_printf(&found, "%s%s",
                       j   ? " "
                       : i ? "; "
                           : "",
                       candidates.addresses[i][j]->text);
    }
    assert_string_equal(buf_text(&found), expected);
    net_candidates_release(&candidates);
    buf_release(&found);
    strv_release(&lists);
}

static void the_batch_systems_network_comes_first(void **state)
{
    check_candidates("1.0.0.1/24 *2.0.0.1/24; 1.0.0.2/24 *2.0.9.2/24",
                     "2.0.0.1 2.0.9.2; 1.0.0.1 1.0.0.2");
    check_candidates("*fd00::1/64 1.0.0.1/8; *fd00::2/64 1.0.0.2/8",
                     "fd00::1 fd00::2; 1.0.0.1 1.0.0.2");
}

static void a_subnet_is_a_candidate_only_if_all_hosts_are_on_it(void **state)
{
    check_candidates("1.0.0.1/24 2.0.0.1/23; 2.0.1.2/23 1.0.0.2/24; 2.0.0.3/23",
                     "2.0.0.1 2.0.1.2 2.0.0.3; 1.0.0.1 2.0.1.2 2.0.0.3");
    check_candidates("1.0.0.1/24; fd00::2/64", "");
}

static void bridges_and_duplicate_addresses_are_avoided(void **state)
{
    check_candidates("*9.0.0.1/8 1.0.0.1/8; *9.0.0.1/8 1.0.0.2/8",
                     "1.0.0.1 1.0.0.2");
    check_candidates("1.0.0.1/8 #9.0.0.1/8; 1.0.0.2/8 #9.0.0.2/8",
                     "1.0.0.1 1.0.0.2");
    check_candidates("#9.0.0.1/8; 9.0.0.2/8", "9.0.0.1 9.0.0.2");
    check_candidates("*#9.0.0.1/8 1.0.0.1/8; *9.0.0.2/8", "9.0.0.1 9.0.0.2");
    check_candidates("+9.0.0.1/8 1.0.0.1/8; +9.0.0.2/8 1.0.0.2/8",
                     "1.0.0.1 1.0.0.2");
    check_candidates("9.0.0.1/8; 9.0.0.1/8", "");
}

static void shm_limits_are_merged_into_the_users_ucx_tls(void **state)
{
    assert_string_and_free(ucx_shm_limit_apply(UCX_SHM_LIMIT_SYSV, ""),
                           "^sysv");
    assert_string_and_free(
        ucx_shm_limit_apply(UCX_SHM_LIMIT_SHARED_MEMORY, "all"), "^sm");
    assert_string_and_free(ucx_shm_limit_apply(UCX_SHM_LIMIT_SYSV, "^ud,sysv"),
                           "^ud,sysv");
    assert_string_and_free(
        ucx_shm_limit_apply(UCX_SHM_LIMIT_SHARED_MEMORY, "^ud"), "^ud,sm");
    assert_string_and_free(
        ucx_shm_limit_apply(UCX_SHM_LIMIT_SYSV, "rc,sm,self"), "rc,posix,self");
    assert_string_and_free(
        ucx_shm_limit_apply(UCX_SHM_LIMIT_SHARED_MEMORY, "rc,posix,cma,self"),
        "rc,self");
    assert_string_and_free(
        ucx_shm_limit_apply(UCX_SHM_LIMIT_SHARED_MEMORY, "shm,self,cuda_copy"),
        "self,cuda_copy,tcp");
}

/* The arguments in COMMAND are separated by "|". */
static void check_isolation(const char *command,
                            enum container_isolation expected,
                            bool has_own_network)
{
    struct strv argv = {0};

    strv_split(&argv, command, "|");
    struct container container = container_guess(argv.items);
    assert_int_equal(container.isolation, expected);
    assert_int_equal(container.has_own_network, has_own_network);
    strv_release(&argv);
}

static void container_isolation_is_detected_from_the_command(void **state)
{
    check_isolation("./app|--pid|docker", CONTAINER_NONE, false);
    check_isolation("/bin/apptainer|exec|-B|/data|a.sif|app|-C",
                    CONTAINER_SHARES_MEMORY, false);
    check_isolation("singularity|-s|exec|-B|/x|-eC|a.sif|app",
                    CONTAINER_ISOLATES_MEMORY, false);
    check_isolation("sh|-c|cd x; apptainer run --pid a.sif",
                    CONTAINER_ISOLATES_MEMORY, false);
    check_isolation("apptainer|exec|--net|a.sif|app", CONTAINER_SHARES_MEMORY,
                    true);
    check_isolation("echo|please|unshare|--net|later", CONTAINER_NONE, false);
    check_isolation("sh|-c|echo hi # was: x; bwrap x", CONTAINER_NONE, false);
    check_isolation("env|A=1|timeout|5|unshare|-rn|app",
                    CONTAINER_SHARES_MEMORY, true);
    check_isolation("apptainer|exec|-B/scratch/bin|a.sif",
                    CONTAINER_SHARES_MEMORY, false);
    check_isolation("unshare|-r|app|-i", CONTAINER_SHARES_MEMORY, false);
    check_isolation("apptainer|exec|a.sif|app|-i|--net",
                    CONTAINER_SHARES_MEMORY, false);
}

UNIT_MAIN(TEST(the_batch_systems_network_comes_first),
          TEST(a_subnet_is_a_candidate_only_if_all_hosts_are_on_it),
          TEST(bridges_and_duplicate_addresses_are_avoided),
          TEST(shm_limits_are_merged_into_the_users_ucx_tls),
          TEST(container_isolation_is_detected_from_the_command))
