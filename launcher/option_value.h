/* The values of options, as people type them.  Each parser returns 0, or -1
 * with its results untouched. */
#ifndef PCL_LAUNCHER_OPTION_VALUE_H
#define PCL_LAUNCHER_OPTION_VALUE_H

enum { VALUE_SIZE_MAX = 64 };

/* "90", "1.5", "90s", "5m", "2h", "1d", "1:30" or "1:30:00". */
int option_parse_seconds(const char *text, double *seconds);

/* Unlike the others: the place of TEXT among the CHOICES, which have spaces
 * between them, or -1. */
int option_parse_choice(const char *text, const char *choices);

/* Two numbers in [MIN, MAX] around SEPARATOR, as in "2/7" or "9000-9099". */
int option_parse_pair(const char *text, char separator, int min, int max,
                      int pair[2]);

#endif
