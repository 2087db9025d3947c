/* Shared by the unit tests: the headers that cmocka requires before its own, a
 * main() that runs a list of tests, and string assertions. */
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

/* Compare the allocated string ACTUAL with EXPECTED, and free ACTUAL. */
#define assert_string_and_free(actual, expected)                               \
    do {                                                                       \
        char *owned = (actual);                                                \
                                                                               \
        assert_string_equal(owned ? owned : "(null)", expected);               \
        free(owned);                                                           \
    } while (0)

#define assert_contains(text, part) assert_non_null(strstr(text, part))

#endif
