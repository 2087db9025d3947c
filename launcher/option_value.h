/* Parsers for the values of command-line options: durations, choices from a
 * list, and pairs of numbers. */
#ifndef PCL_LAUNCHER_OPTION_VALUE_H
#define PCL_LAUNCHER_OPTION_VALUE_H

enum { DURATION_TEXT_MAX = 64 }; /* bytes */

/* Parse a duration such as "90", "1.5", "90s", "5m", "2h", "1d", "1:30" or
 * "1:30:00".  Return 0, or -1 with *SECONDS unchanged. */
int option_parse_seconds(const char *text, double *seconds);

/* Return the index of TEXT among the space-separated CHOICES, or -1. */
int option_parse_choice(const char *text, const char *choices);

/* Parse two numbers in [MIN, MAX] with SEPARATOR between them, as in "2/7" or
 * "9000-9099".  Return 0, or -1 with PAIR unchanged. */
int option_parse_pair(const char *text, char separator, int min, int max,
                      int pair[2]);

#endif
