#include "submit/tree_survey.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum { ENTRY_BYTES = 100 << 10 };

static bool path_is_link(const char *path)
{
    struct stat info;

    return lstat(path, &info) == 0 && S_ISLNK(info.st_mode);
}

static bool path_leads_through_link(const char *path)
{
    bool is_found = false;

    for (const char *slash = path;
         !is_found && (slash = strchr(slash + 1, '/'));) {
        char *parent = xstrndup(path, (size_t)(slash - path));

        is_found = path_is_link(parent);
        free(parent);
    }
    return is_found;
}

/* Append the entries of PATH to PATHS, which may own PATH. */
static void survey_visit(struct tree_survey *survey, const char *path,
                         struct strv *paths)
{
    size_t count = paths->count;
    struct stat info = {0};

    if ((stat(path, &info) < 0 || access(path, R_OK) < 0) &&
        !survey->error.status)
        error_set_errno(&survey->error, "cannot read the input %s", path);
    bool is_link = S_ISDIR(info.st_mode) && path_is_link(path);
    survey->has_directory_link |= is_link;
    if (S_ISDIR(info.st_mode) && (!is_link || paths->count == 1))
        file_list_paths(path, paths);
    survey->bytes +=
        info.st_size + (int64_t)(paths->count - count) * ENTRY_BYTES;
}

struct tree_survey tree_survey(const char *path, int64_t bytes_max)
{
    struct tree_survey survey = {
        .has_directory_link = path[0] != '/' && path_leads_through_link(path)};
    struct strv paths = {0};

    strv_append(&paths, path);
    for (size_t i = 0; i < paths.count && survey.bytes <= bytes_max; i++)
        survey_visit(&survey, paths.items[i], &paths);
    strv_release(&paths);
    return survey;
}
