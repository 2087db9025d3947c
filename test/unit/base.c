/* Tests of src/base: packing, number parsing, log formatting, environment
 * vectors and mailboxes. */
#include <event2/event.h>

#include "base/buf.h"
#include "base/log.h"
#include "base/mailbox.h"
#include "base/strv.h"
#include "base/text.h"
#include "unit.h"

static void packed_fields_unpack_to_the_same_values(void **state)
{
    struct buf buf = {0};
    size_t length = 0;

    buf_pack_int(&buf, -7);
    buf_pack_string(&buf, "text");
    buf_pack_bytes(&buf, "a\0b", 3);
    struct reader reader = reader_of(buf.data, buf.length);
    assert_int_equal(reader_int(&reader, -7, 0), -7);
    assert_string_equal(reader_string(&reader, 4), "text");
    assert_false(reader_finished(&reader));
    assert_memory_equal(reader_bytes(&reader, &length), "a\0b", 3);
    assert_int_equal(length, 3);
    assert_true(reader_finished(&reader));
    buf_release(&buf);
}

static void a_reader_stays_failed_after_a_bad_field(void **state)
{
    struct buf buf = {0};

    buf_pack_string(&buf, "too long");
    buf_pack_int(&buf, 5);
    struct reader reader = reader_of(buf.data, buf.length);
    assert_string_equal(reader_string(&reader, 7), "");
    assert_int_equal(reader_int(&reader, 1, 9), 1);
    assert_false(reader_finished(&reader));
    buf_release(&buf);
}

static void only_decimal_integers_in_range_are_parsed(void **state)
{
    static const char *const bad[] = {
        "",  " 1", "1 ", "+1",  "1x",
        "-", "11", "-1", "0x1", "99999999999999999999",
        NULL};
    int value = 3;

    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(text_to_int(bad[i], 0, 10, &value), -1);
    assert_int_equal(value, 3);
    assert_int_equal(text_to_int("010", 0, 10, &value), 0);
    assert_int_equal(value, 10);
}

static void range_lists_are_merged_and_truncated(void **state)
{
    bool marked[100] = {[1] = true, true, true, [7] = true, [99] = true};

    assert_string_and_free(text_ranges(marked, 100), "1-3,7,99");
    for (int i = 0; i < 100; i++)
        marked[i] = i % 2;
    assert_string_and_free(text_ranges(marked, 100),
                           "1,3,5,7,9,11,13,15,17,19,21,23,25,27,29,31,...");
}

static void log_messages_escape_control_characters(void **state)
{
    assert_string_and_free(log_format("a\nb\r\033[2Jé"),
                           "pmix_condor_launch: a\\nb\\r\\x1b[2Jé\n");
}

static void variables_are_matched_by_whole_name(void **state)
{
    struct strv env = {0};

    strv_putenv(&env, "AB=1");
    assert_null(strv_getenv(&env, "A"));
    strv_setenv(&env, "A", "x=y");
    strv_setenv_int(&env, "AB", 2);
    assert_int_equal(env.count, 2);
    assert_string_equal(strv_getenv(&env, "A"), "x=y");
    assert_string_equal(strv_getenv(&env, "AB"), "2");
    strv_release(&env);
}

static void count_cb(void *arg)
{
    ++*(int *)arg;
}

/* Only epoll has edge-triggered events, and a user can turn it off with
 * EVENT_NOEPOLL.  A loop that stays awake runs until its deadline. */
static void each_post_to_a_mailbox_wakes_the_loop_once(void **state)
{
    for (int has_epoll = 0; has_epoll <= 1; has_epoll++) {
        struct event_config *config = event_config_new();
        struct error error;
        int count = 0;

        if (!has_epoll)
            event_config_avoid_method(config, "epoll");
        struct event_base *loop = event_base_new_with_config(config);
        struct mailbox *mailbox = mailbox_create(loop, &error);

        event_base_loopexit(loop, &(struct timeval){.tv_sec = 10});
        for (int i = 1; i <= 4; i++) {
            mailbox_post(mailbox, count_cb, &count);
            if (i == 2)
                mailbox_drain(mailbox);
            else
                event_base_loop(loop, EVLOOP_NONBLOCK);
            assert_int_equal(count, i);
            assert_false(event_base_got_exit(loop));
        }
        mailbox_destroy(mailbox);
        event_base_free(loop);
        event_config_free(config);
    }
}

UNIT_MAIN(TEST(packed_fields_unpack_to_the_same_values),
          TEST(a_reader_stays_failed_after_a_bad_field),
          TEST(only_decimal_integers_in_range_are_parsed),
          TEST(range_lists_are_merged_and_truncated),
          TEST(log_messages_escape_control_characters),
          TEST(variables_are_matched_by_whole_name),
          TEST(each_post_to_a_mailbox_wakes_the_loop_once))
