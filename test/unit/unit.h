/* What cmocka needs before its own header, and a main() for a list of tests. */
#ifndef PCL_TEST_UNIT_UNIT_H
#define PCL_TEST_UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) cmocka_unit_test(name)

#define UNIT_MAIN(...)                                                         \
    int main(void)                                                             \
    {                                                                          \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                       \
                                                                               \
        cmocka_set_message_output(CM_OUTPUT_TAP);                              \
        return cmocka_run_group_tests(tests, NULL, NULL) != 0;                 \
    }

/* Compare a string that the caller owns, and free it. */
#define assert_string_taken(actual, expected)                                  \
    do {                                                                       \
        char *taken = (actual);                                                \
                                                                               \
        assert_string_equal(taken ? taken : "(null)", expected);               \
        free(taken);                                                           \
    } while (0)

#define assert_contains(text, part) assert_non_null(strstr(text, part))

#endif
