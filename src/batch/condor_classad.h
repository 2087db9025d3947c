/* Reads the job and machine ClassAds that HTCondor's starter writes to files
 * for a job.
 *
 * Only literals are understood.  An attribute that holds any other expression
 * reads as absent.  Names are case-insensitive, and if an attribute is defined
 * twice, the last definition counts. */
#ifndef PCL_BATCH_CONDOR_CLASSAD_H
#define PCL_BATCH_CONDOR_CLASSAD_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/strv.h"

enum { CLASSAD_SIZE_MAX = 16 << 20 };

/* The value of a job ad's JobUniverse. */
enum { UNIVERSE_PARALLEL = 11 };

struct classad;

/* Parse an ad from TEXT, which is copied, or from the file at PATH.  The caller
 * destroys the result.  Return NULL with ERROR set on failure. */
struct classad *classad_parse(const char *text, size_t length,
                              struct error *error);
struct classad *classad_load(const char *path, struct error *error);
void classad_destroy(struct classad *ad);

/* If attribute NAME is a whole number in [MIN, MAX], which may be written
 * "8.0", set *VALUE and return 0.  Otherwise return -1 and leave *VALUE
 * alone. */
int classad_int(const struct classad *ad, const char *name, int min, int max,
                int *value);

/* Return whether attribute NAME is true, or a number other than 0. */
bool classad_is_true(const struct classad *ad, const char *name);

/* Return the value of attribute NAME, or NULL if it is not a string.  The
 * caller frees the result. */
char *classad_string(const struct classad *ad, const char *name);

/* Return the nested ad in attribute NAME, or NULL.  The caller destroys the
 * result. */
struct classad *classad_nested(const struct classad *ad, const char *name);

/* Append to NAMES the environment variables that a job ad sets for the job. */
void classad_environment_names(const struct classad *ad, struct strv *names);

/* Append to ADDRESSES the numeric IP addresses in a machine ad's MyAddress. */
void classad_addresses(const struct classad *ad, struct strv *addresses);

#endif
