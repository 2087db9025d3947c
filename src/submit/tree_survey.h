/* Examines an input of a job, with all that is below it, before it is sent. */
#ifndef PCL_SUBMIT_TREE_SURVEY_H
#define PCL_SUBMIT_TREE_SURVEY_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct tree_survey {
    /* Each entry adds 100 KiB, so that a limit also bounds the survey's time.
     */
    int64_t bytes;
    /* In the tree or, if its path is relative, on the way to it. */
    bool has_directory_link;
    struct error error; /* of the first entry that cannot be read */
};

/* Examine PATH, but stop once the size exceeds BYTES_MAX. */
struct tree_survey tree_survey(const char *path, int64_t bytes_max);

#endif
