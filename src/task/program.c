#include "task/program.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/text.h"

/* The kernel reads this much of a script's "#!" line. */
enum { FIRST_LINE_MAX = 256 };

static bool file_is_inside(const char *path, const char *directory)
{
    char *real = realpath(path, NULL);
    bool inside = real && path_is_inside(real, directory);

    free(real);
    return inside;
}

/* Return 0 if PATH is an executable file, or else an errno.  A file under
 * SCRATCH is made executable first. */
static int candidate_check(const char *path, const char *scratch)
{
    struct stat info;

    if (stat(path, &info) < 0)
        return ENOENT;
    if (S_ISDIR(info.st_mode))
        return EISDIR;
    if (!S_ISREG(info.st_mode))
        return EACCES;
    if (!(info.st_mode & S_IXUSR) && scratch && file_is_inside(path, scratch))
        chmod(path, (info.st_mode & ALLPERMS) | S_IXUSR);
    return access(path, X_OK) == 0 ? 0 : EACCES;
}

static void search_list_directories(const struct program_search *search,
                                    struct strv *directories)
{
    char *cwd = getcwd(NULL, 0);

    if (search->name[0] == '/') {
        strv_append(directories, "");
    } else {
        if (!search->scratch && !strchr(search->name, '/'))
            strv_split(directories, search->path ? search->path : _PATH_DEFPATH,
                       ":");
        strv_append(directories, search->directory);
        if (cwd)
            strv_append(directories, cwd);
        if (search->scratch)
            strv_append(directories, search->scratch);
        if (search->scratch && !strchr(search->name, '/'))
            strv_split(directories, search->path ? search->path : _PATH_DEFPATH,
                       ":");
    }
    free(cwd);
}

static char *candidate_path(const struct program_search *search,
                            const char *directory)
{
    if (!directory[0])
        return xstrdup(search->name);
    if (directory[0] == '/')
        return xasprintf("%s/%s", directory, search->name);
    return xasprintf("%s/%s/%s", search->directory, directory, search->name);
}

static void search_set_error(const struct program_search *search, int errnum,
                             struct error *error)
{
    if (errnum == EISDIR)
        error_set_status(error, STATUS_CANNOT_RUN,
                         "cannot run %s: it is a directory", search->name);
    else if (errnum == EACCES) {
        error_set_status(error, STATUS_CANNOT_RUN,
                         "cannot run %s: permission denied", search->name);
        error_set_hint(error, "make it executable with 'chmod +x'");
    } else {
        error_set_status(error, STATUS_NOT_FOUND,
                         "cannot find the program '%s'", search->name);
        error_set_hint(error, "%s",
                       search->scratch
                           ? "add it to transfer_input_files, or give a path "
                             "that exists on every host"
                           : "check its name, and PATH");
    }
}

static int script_check(const char *name, char *line, struct error *error)
{
    char *interpreter = line + strspn(line, "#! \t");
    size_t length = strcspn(line, "\n");

    if (line[length - 1] == '\r') {
        error_set_status(error, STATUS_CANNOT_RUN,
                         "cannot run %s: the script has Windows line endings",
                         name);
        return error_set_hint(error, "convert it with dos2unix");
    }
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    if (!interpreter[0]) {
        error_set_status(error, STATUS_CANNOT_RUN,
                         "cannot run %s: its first line names no interpreter",
                         name);
        return error_set_hint(error, "make that line #!/bin/sh, for example");
    }
    if (interpreter[0] == '/' && access(interpreter, X_OK) < 0) {
        error_set_status(error, STATUS_CANNOT_RUN,
                         "cannot run %s: its interpreter %s is missing", name,
                         interpreter);
        return error_set_hint(error, "correct its first line");
    }
    return 0;
}

static int format_check(const char *name, const char *path, struct error *error)
{
    char start[FIRST_LINE_MAX + 1] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = read(fd, start, FIRST_LINE_MAX);

    file_close(&fd);
    /* A program can be executable without being readable. */
    if (got < 0 || text_starts_with(start, ELFMAG))
        return 0;
    if (text_starts_with(start, "#!"))
        return script_check(name, start, error);
    if (text_starts_with(text_skip_bom(start), "#!")) {
        error_set_status(
            error, STATUS_CANNOT_RUN,
            "cannot run %s: the script starts with a byte order mark", name);
        return error_set_hint(error, "convert it with dos2unix");
    }
    error_set_status(error, STATUS_CANNOT_RUN,
                     "cannot run %s: it is not a Linux program", name);
    return error_set_hint(
        error, "if it is a script, begin it with a line such as #!/bin/sh");
}

char *program_find(const struct program_search *search, struct error *error)
{
    struct strv directories = {0};
    char *path = NULL;
    int search_errnum = ENOENT;

    if (search->name[0])
        search_list_directories(search, &directories);
    for (size_t i = 0; i < directories.count && !path; i++) {
        path = candidate_path(search, directories.items[i]);
        int errnum = candidate_check(path, search->scratch);
        if (errnum) {
            search_errnum = search_errnum == ENOENT ? errnum : search_errnum;
            free(path);
            path = NULL;
        }
    }
    strv_release(&directories);
    if (!path) {
        search_set_error(search, search_errnum, error);
    } else if (format_check(search->name, path, error) < 0) {
        free(path);
        path = NULL;
    }
    return path;
}

/* Append the interpreter in the "#!" line of PATH, and its argument, to WORDS.
 */
static void script_read_interpreter(const char *path, struct strv *words)
{
    char line[FIRST_LINE_MAX + 1] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (read(fd, line, FIRST_LINE_MAX) > 0 && text_starts_with(line, "#!")) {
        char *end = strchrnul(line, '\n');

        while (end[-1] == ' ' || end[-1] == '\t')
            end--;
        *end = '\0';
        char *interpreter = line + strspn(line, "#! \t");
        char *argument = interpreter + strcspn(interpreter, " \t");
        size_t blanks = strspn(argument, " \t");

        *argument = '\0';
        strv_append(words, interpreter);
        if (blanks > 0 && argument[blanks])
            strv_append(words, argument + blanks);
    }
    file_close(&fd);
}

char *program_find_script(const struct program_search *search,
                          struct strv *argv, struct error *error)
{
    char *path = path_resolve(search->directory, search->name);
    struct program_search local = *search;
    struct strv words = {0};
    char *found = NULL;

    local.name = file_is_regular(path) ? path : search->name;
    if (local.name == path && format_check(search->name, path, error) < 0) {
        free(path);
        return NULL;
    }
    if (local.name == path && candidate_check(path, search->scratch) != 0)
        script_read_interpreter(path, &words);
    if (words.count == 0) {
        found = program_find(&local, error);
    } else {
        found = xstrdup(words.items[0]);
        strv_append(&words, path);
        strv_extend(&words, argv->items + 1);
        strv_release(argv);
        strv_extend(argv, words.items);
    }
    strv_release(&words);
    free(path);
    return found;
}
