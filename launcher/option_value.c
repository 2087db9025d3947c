#include "option_value.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/job_limits.h"
#include "base/strv.h"
#include "base/text.h"

#define DIGITS "0123456789"

static double unit_seconds(const char *unit)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(unit, units[i].name) == 0)
            return units[i].seconds;
    }
    return -1;
}

/* Convert "H:M:S" or "M:S" to seconds.  Return -1 if TEXT is neither. */
static double clock_to_seconds(const char *text)
{
    double total = 0;

    for (int field = 0; field < 3; field++) {
        size_t digits = strspn(text, DIGITS);
        double number = digits ? strtod(text, NULL) : -1;

        if (number < 0 || (field > 0 && number >= 60) ||
            (text[digits] && text[digits] != ':'))
            break;
        total = total * 60 + number;
        if (!text[digits])
            return total;
        text += digits + 1;
    }
    return -1;
}

/* Convert a number with an optional unit to seconds, or return -1. */
static double amount_to_seconds(const char *text)
{
    char *unit = NULL;
    double number = strtod(text, &unit);

    /* Reject the signs, exponents, hex and "nan" that strtod() accepts. */
    if (unit == text || unit != text + strspn(text, DIGITS ".") ||
        unit_seconds(unit) < 0)
        return -1;
    return number * unit_seconds(unit);
}

int option_parse_seconds(const char *text, double *seconds)
{
    if (strnlen(text, DURATION_TEXT_MAX + 1) > DURATION_TEXT_MAX)
        return -1;
    double value =
        strchr(text, ':') ? clock_to_seconds(text) : amount_to_seconds(text);
    if (value < 0 || value > SECONDS_MAX)
        return -1;
    *seconds = value;
    return 0;
}

int option_parse_choice(const char *text, const char *choices)
{
    struct strv words = {0};
    int choice = -1;

    strv_split(&words, choices, " ");
    for (size_t i = 0; i < words.count; i++)
        choice = strcasecmp(text, words.items[i]) == 0 ? (int)i : choice;
    strv_release(&words);
    return choice;
}

int option_parse_pair(const char *text, char separator, int min, int max,
                      int pair[2])
{
    const char *middle = strchr(text, separator);
    int parsed[2] = {0};

    if (!middle)
        return -1;
    char *first = xstrndup(text, (size_t)(middle - text));
    int rc = text_to_int(first, min, max, &parsed[0]) < 0
                 ? -1
                 : text_to_int(middle + 1, min, max, &parsed[1]);
    free(first);
    if (rc == 0)
        memcpy(pair, parsed, sizeof(parsed));
    return rc;
}
