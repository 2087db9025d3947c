#include "batch/condor_config_scan.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

#define SPACES " \t\r\f\v"

enum { FILES_MAX = 128, FILE_SIZE_MAX = 1 << 20 };

struct scan {
    const char *const *words;
    struct strv files; /* to be read in turn */
    bool may_set;
};

static bool text_has_any(const char *text, const char *const *words)
{
    for (; *words; words++) {
        if (strcasestr(text, *words))
            return true;
    }
    return false;
}

static void scan_add_file(struct scan *scan, const char *path)
{
    scan->may_set |= path[0] != '/' || scan->files.count == FILES_MAX;
    if (!scan->may_set && !strv_contains(&scan->files, path))
        strv_append(&scan->files, path);
}

static void scan_add_directory(struct scan *scan, const char *directory)
{
    struct strv paths = {0};

    scan->may_set |= directory[0] != '/';
    file_list_paths(directory, &paths);
    for (size_t i = 0; i < paths.count; i++)
        scan_add_file(scan, paths.items[i]);
    strv_release(&paths);
}

/* REST is what follows a knob's name, and should be "= PATH, PATH". */
static void scan_add_paths(struct scan *scan, const char *rest,
                           void (*add)(struct scan *scan, const char *path))
{
    struct strv paths = {0};

    rest += strspn(rest, SPACES);
    if (rest[0] != '=' || strpbrk(rest, "$|\\")) {
        scan->may_set = true;
        return;
    }
    strv_split(&paths, rest + 1, "," SPACES);
    for (size_t i = 0; i < paths.count; i++)
        add(scan, paths.items[i]);
    strv_release(&paths);
}

static void scan_read_line(struct scan *scan, const char *line)
{
    char *name = xstrndup(line, strcspn(line, "=:" SPACES));
    const char *rest = line + strlen(name);
    /* A name may have a prefix, as in TOOL.LOCAL_CONFIG_FILE. */
    const char *knob = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
    bool is_assignment = rest[strspn(rest, SPACES)] == '=';

    scan->may_set |=
        text_has_any(line, scan->words) ||
        strcasestr(name, "USER_CONFIG_FILE") ||
        strcasestr(name, "PERSISTENT_CONFIG") ||
        (is_assignment ? strchr(name, '$') != NULL
                       : strcasecmp(name + (name[0] == '@'), "include") == 0);
    if (strcasecmp(knob, "LOCAL_CONFIG_FILE") == 0)
        scan_add_paths(scan, rest, scan_add_file);
    else if (strcasecmp(knob, "LOCAL_CONFIG_DIR") == 0)
        scan_add_paths(scan, rest, scan_add_directory);
    free(name);
}

static bool line_is_continued(const char *line)
{
    const char *last = strrchr(line, '\\');

    return last && last[1 + strspn(last + 1, SPACES)] == '\0';
}

/* Return whether a macro or the next line completes the first word of LINE. */
static bool line_hides_name(const char *line)
{
    return strcspn(line, "$\\") < strcspn(line, "=" SPACES);
}

static void scan_read_file(struct scan *scan, const char *path)
{
    struct buf text = {0};
    struct strv lines = {0};
    bool is_continuation = false;

    if (file_read(path, FILE_SIZE_MAX, &text) < 0)
        scan->may_set |= errno == EFBIG;
    strv_split(&lines, buf_text(&text), "\n");
    for (size_t i = 0; i < lines.count && !scan->may_set; i++) {
        /* Within an "if", HTCondor ignores a colon at the start of a line. */
        const char *line = lines.items[i] + strspn(lines.items[i], ":" SPACES);

        if (line[0] == '#')
            continue;
        scan->may_set |= !is_continuation && line_hides_name(line);
        scan_read_line(scan, line);
        is_continuation = line_is_continued(line);
    }
    strv_release(&lines);
    buf_release(&text);
}

static void scan_add_user_file(struct scan *scan)
{
    char text[PATH_MAX];
    struct passwd entry;
    struct passwd *account = NULL;

    getpwuid_r(geteuid(), &entry, text, sizeof(text), &account);
    if (!account)
        return;
    char *path = xasprintf("%s/.condor/user_config", account->pw_dir);
    scan_add_file(scan, path);
    free(path);
}

bool condor_config_may_set(const char *const *words)
{
    static const char prefix[] = "_CONDOR_";
    const char *given = getenv("CONDOR_CONFIG");
    const char *root = given ? given : "/etc/condor/condor_config";
    struct scan scan = {.words = words,
                        .may_set =
                            !file_is_regular(root) || access(root, R_OK) < 0};

    for (char **each = environ; *each; each++) {
        if (strncasecmp(*each, prefix, strlen(prefix)) == 0)
            scan_read_line(&scan, *each + strlen(prefix));
    }
    scan_add_file(&scan, root);
    scan_add_user_file(&scan);
    for (size_t i = 0; i < scan.files.count && !scan.may_set; i++)
        scan_read_file(&scan, scan.files.items[i]);
    strv_release(&scan.files);
    return scan.may_set;
}
