/* The releases of OpenPMIx, and how a client's is read from its handshake. */
#include "unit.h"

#include <sys/socket.h>
#include <unistd.h>

#include "pmix/handshake.h"
#include "pmix/release.h"

static void a_release_is_parsed_from_each_form_that_openpmix_gives(void **state)
{
    assert_int_equal(release_parse("5.0.11"), RELEASE(5, 0, 11));
    assert_int_equal(release_parse("6.1.1rc2"), RELEASE(6, 1, 1));
    assert_int_equal(release_parse("OpenPMIx 4.2.2 (PMIx Standard: 4.2)"),
                     RELEASE(4, 2, 2));
    assert_int_equal(release_parse(""), 0);
    assert_int_equal(release_parse("6.1"), 0);
    assert_int_equal(release_parse("6.1.99999999999999999999"), 0);
    assert_string_and_free(release_format(RELEASE(5, 0, 11)), "5.0.11");
    assert_true(release_of_server() >= RELEASE(4, 2, 0));
}

static void a_group_reply_is_readable_within_each_of_three_formats(void **state)
{
    static const int formats[][2] = {{RELEASE(4, 0, 0), RELEASE(4, 2, 3)},
                                     {RELEASE(4, 2, 4), RELEASE(5, 0, 11)},
                                     {RELEASE(6, 0, 0), RELEASE(6, 1, 0)}};

    for (int i = 0; i < 6; i++) {
        for (int j = 0; j < 6; j++) {
            int client = formats[i / 2][i % 2];
            int server = formats[j / 2][j % 2];

            assert_int_equal(release_reads_group_reply(client, server, true),
                             i / 2 == j / 2);
            assert_int_equal(release_reads_group_reply(client, server, false),
                             i / 2 <= j / 2);
        }
    }
    assert_true(release_reads_group_reply(0, RELEASE(6, 1, 0), true));
}

static void a_handshake_gives_the_release_of_its_own_rank_only(void **state)
{
    static const char message[] = "native\0job@1\0\0\0\0\7"
                                  "6.1.0\0v61";
    struct handshake handshake;
    int ends[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_int_equal(write(ends[0], message, sizeof(message)), sizeof(message));
    handshake_peek(&handshake, ends[1]);
    assert_int_equal(handshake_release(&handshake, &(pmix_proc_t){"job@1", 7}),
                     RELEASE(6, 1, 0));
    assert_int_equal(handshake_release(&handshake, &(pmix_proc_t){"job@1", 6}),
                     0);
    assert_true(handshake_is_from_nspace(&handshake, "job@1"));
    assert_false(handshake_is_from_nspace(&handshake, "job@"));
    close(ends[0]);
    close(ends[1]);
}

UNIT_MAIN(TEST(a_release_is_parsed_from_each_form_that_openpmix_gives),
          TEST(a_group_reply_is_readable_within_each_of_three_formats),
          TEST(a_handshake_gives_the_release_of_its_own_rank_only))
