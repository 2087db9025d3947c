/* Tests of launcher/option_value.c, which parses the values of options. */
#include "option_value.h"

#include "base/alloc.h"
#include "options.h"
#include "unit.h"

static int milliseconds_of(const char *text)
{
    double seconds = 0;

    return option_parse_seconds(text, &seconds) < 0 ? -1
                                                    : (int)(seconds * 1000);
}

static void times_accept_seconds_units_and_colon_notation(void **state)
{
    static const char *const bad[] = {"",    "m",   "-1",      "1e3",   "0x10",
                                      "nan", "inf", "5 m",     "5min",  "1:60",
                                      "1:",  ":1",  "1:2:3:4", "1.2.3", "400d"};

    assert_int_equal(milliseconds_of("90"), 90000);
    assert_int_equal(milliseconds_of("0.5"), 500);
    assert_int_equal(milliseconds_of("5m"), 300000);
    assert_int_equal(milliseconds_of("1.5h"), 5400000);
    assert_int_equal(milliseconds_of("1:30"), 90000);
    assert_int_equal(milliseconds_of("1:30:00"), 5400000);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(milliseconds_of(bad[i]), -1);
}

static void an_invalid_pair_leaves_the_result_unchanged(void **state)
{
    int pair[2] = {0};

    assert_int_equal(option_parse_pair("2/7", '/', 0, 9, pair), 0);
    assert_int_equal(option_parse_pair("3/10", '/', 0, 9, pair), -1);
    assert_int_equal(option_parse_pair("3", '/', 0, 9, pair), -1);
    assert_int_equal(pair[0], 2);
    assert_int_equal(pair[1], 7);
}

/* These are too long for test/e2e/interface.t to wait for. */
static void the_time_limits_keep_their_released_defaults(void **state)
{
    char program[] = "true";
    struct options options;

    options_parse(&options, (char *const[]){program, NULL});
    const struct config config = config_complete(
        &options.config, &(struct slot){.batch = &no_batch_ops});
    assert_int_equal((int)config.join_timeout, 1200);
    assert_int_equal(config.job.peer_timeout_ms, 60000);
    assert_int_equal((int)config.grace, 25);
    assert_int_equal((int)config.timeout, 0);
    options_release(&options);
}

UNIT_MAIN(TEST(times_accept_seconds_units_and_colon_notation),
          TEST(the_time_limits_keep_their_released_defaults),
          TEST(an_invalid_pair_leaves_the_result_unchanged))
