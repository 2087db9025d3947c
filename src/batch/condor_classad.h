/* The job and machine ads that HTCondor's starter writes beside a job.
 *
 * Only literals are understood.  An attribute that holds any other
 * expression reads as absent.  Names are case-insensitive, and the last of
 * two definitions counts. */
#ifndef PCL_BATCH_CONDOR_CLASSAD_H
#define PCL_BATCH_CONDOR_CLASSAD_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/strv.h"

enum { CLASSAD_SIZE_MAX = 16 << 20 };

struct classad;

/* Both copy what they need.  NULL with ERROR set on failure. */
struct classad *classad_parse(const char *text, size_t length,
                              struct error *error);
struct classad *classad_load(const char *path, struct error *error);
void classad_destroy(struct classad *ad);

/* 0, or -1 with *VALUE untouched unless NAME is a whole number in [MIN, MAX],
 * which may be written "8.0". */
int classad_int(const struct classad *ad, const char *name, int min, int max,
                int *value);

/* NULL unless NAME is a string.  The caller frees it. */
char *classad_string(const struct classad *ad, const char *name);

/* The ad that is NAME's value, or NULL.  The caller destroys it. */
struct classad *classad_nested(const struct classad *ad, const char *name);

/* Append the names of the variables that a job ad sets for the job. */
void classad_environment_names(const struct classad *ad, struct strv *names);

/* Append the numeric addresses in a machine ad's MyAddress. */
void classad_addresses(const struct classad *ad, struct strv *addresses);

#endif
