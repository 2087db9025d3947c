/* Routes, hazards and containers: the pure parts of bringing MPI up. */
#include "plan/net_candidates.h"

#include <stdio.h>

#include "base/text.h"
#include "plan/ucx_shm.h"
#include "task/container.h"
#include "unit.h"

enum { HOSTS = 3 };

/* WORD is "10.0.0.1/24", after a "*" if it is preferred, a "#" for a bridge or
 * a "+" if it is secondary.
 */
static struct address address_of(const char *word)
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

/* LAYOUT has a ";" between hosts; EXPECTED has one between routes. */
static void check_routes(const char *layout, const char *expected)
{
    struct addresses hosts[HOSTS] = {0};
    struct strv lists = {0};
    struct buf found = {0};

    strv_split(&lists, layout, ";");
    for (size_t i = 0; i < lists.count; i++) {
        struct strv words = {0};

        strv_split(&words, lists.items[i], " ");
        for (size_t j = 0; j < words.count; j++)
            hosts[i].items[hosts[i].count++] = address_of(words.items[j]);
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
    check_routes("1.0.0.1/24 *2.0.0.1/24; 1.0.0.2/24 *2.0.9.2/24",
                 "2.0.0.1 2.0.9.2; 1.0.0.1 1.0.0.2");
    check_routes("*fd00::1/64 1.0.0.1/8; *fd00::2/64 1.0.0.2/8",
                 "fd00::1 fd00::2; 1.0.0.1 1.0.0.2");
}

static void a_subnet_counts_only_if_all_are_on_it(void **state)
{
    check_routes("1.0.0.1/24 2.0.0.1/23; 2.0.1.2/23 1.0.0.2/24; 2.0.0.3/23",
                 "2.0.0.1 2.0.1.2 2.0.0.3; 1.0.0.1 2.0.1.2 2.0.0.3");
    check_routes("1.0.0.1/24; fd00::2/64", "");
}

static void bridges_and_doubled_addresses_are_passed_over(void **state)
{
    check_routes("*9.0.0.1/8 1.0.0.1/8; *9.0.0.1/8 1.0.0.2/8",
                 "1.0.0.1 1.0.0.2");
    check_routes("1.0.0.1/8 #9.0.0.1/8; 1.0.0.2/8 #9.0.0.2/8",
                 "1.0.0.1 1.0.0.2");
    check_routes("#9.0.0.1/8; 9.0.0.2/8", "9.0.0.1 9.0.0.2");
    check_routes("*#9.0.0.1/8 1.0.0.1/8; *9.0.0.2/8", "9.0.0.1 9.0.0.2");
    check_routes("+9.0.0.1/8 1.0.0.1/8; +9.0.0.2/8 1.0.0.2/8",
                 "1.0.0.1 1.0.0.2");
    check_routes("9.0.0.1/8; 9.0.0.1/8", "");
}

static void the_users_ucx_transports_are_merged_with_ours(void **state)
{
    assert_string_taken(ucx_shm_limit_apply(UCX_SHM_LIMIT_SYSV, ""), "^sysv");
    assert_string_taken(ucx_shm_limit_apply(UCX_SHM_LIMIT_SHARED_MEMORY, "all"),
                        "^sm");
    assert_string_taken(ucx_shm_limit_apply(UCX_SHM_LIMIT_SYSV, "^ud,sysv"),
                        "^ud,sysv");
    assert_string_taken(ucx_shm_limit_apply(UCX_SHM_LIMIT_SHARED_MEMORY, "^ud"),
                        "^ud,sm");
    assert_string_taken(ucx_shm_limit_apply(UCX_SHM_LIMIT_SYSV, "rc,sm,self"),
                        "rc,posix,self");
    assert_string_taken(
        ucx_shm_limit_apply(UCX_SHM_LIMIT_SHARED_MEMORY, "rc,posix,cma,self"),
        "rc,self");
    assert_string_taken(
        ucx_shm_limit_apply(UCX_SHM_LIMIT_SHARED_MEMORY, "shm,self,cuda_copy"),
        "self,cuda_copy,tcp");
}

/* A "|" parts the arguments. */
static void check_guess(const char *command, enum container_isolation expected)
{
    struct strv argv = {0};

    strv_split(&argv, command, "|");
    assert_int_equal(container_guess(argv.items), expected);
    strv_release(&argv);
}

static void a_container_is_told_by_its_command(void **state)
{
    check_guess("./app|--pid|docker", CONTAINER_NONE);
    check_guess("/bin/apptainer|exec|-B|/data|a.sif|app|-C",
                CONTAINER_SHARES_MEMORY);
    check_guess("singularity|-s|exec|-B|/x|-eC|a.sif|app",
                CONTAINER_ISOLATES_MEMORY);
    check_guess("sh|-c|cd x; apptainer run --pid a.sif",
                CONTAINER_ISOLATES_MEMORY);
    check_guess("apptainer|exec|--net|a.sif|app", CONTAINER_ISOLATES_NETWORK);
    check_guess("echo|please|unshare|--net|later", CONTAINER_NONE);
    check_guess("sh|-c|echo hi # was: x; bwrap x", CONTAINER_NONE);
    check_guess("env|A=1|timeout|5|unshare|-rn|app",
                CONTAINER_ISOLATES_NETWORK);
    check_guess("apptainer|exec|-B/scratch/bin|a.sif", CONTAINER_SHARES_MEMORY);
    check_guess("unshare|-r|app|-i", CONTAINER_SHARES_MEMORY);
    check_guess("apptainer|exec|a.sif|app|-i|--net", CONTAINER_SHARES_MEMORY);
}

UNIT_MAIN(TEST(the_batch_systems_network_comes_first),
          TEST(a_subnet_counts_only_if_all_are_on_it),
          TEST(bridges_and_doubled_addresses_are_passed_over),
          TEST(the_users_ucx_transports_are_merged_with_ours),
          TEST(a_container_is_told_by_its_command))
