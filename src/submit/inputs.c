#include "submit/inputs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "submit/quoting.h"
#include "submit/tree_survey.h"

/* A larger directory is taken to be shared storage, if it is outside the
 * current one.  A larger file or directory is taken to be unneeded, if only a
 * script names it. */
enum { INPUT_BYTES_MAX = 1 << 30 };

/* A source is a normalized path.  It is relative if it is in the current
 * directory, which itself is "", and absolute otherwise. */
struct inputs {
    char *home; /* the current directory */
    struct strv files;
    struct strv directories;
    struct strv broadcasts;
    struct strv mentioned; /* relative sources, even those that do not exist */
    struct strv *notices;
};

struct inputs *inputs_create(struct strv *notices, struct error *error)
{
    char *home = getcwd(NULL, 0);

    if (!home) {
        error_set_errno(error, "cannot find the current directory");
        return NULL;
    }
    struct inputs *inputs = xcalloc(1, sizeof(*inputs));
    inputs->home = home;
    inputs->notices = notices;
    return inputs;
}

void inputs_destroy(struct inputs *inputs)
{
    if (!inputs)
        return;
    strv_release(&inputs->files);
    strv_release(&inputs->directories);
    strv_release(&inputs->broadcasts);
    strv_release(&inputs->mentioned);
    free(inputs->home);
    free(inputs);
}

static bool path_has_dots(const char *path)
{
    char *framed = xasprintf("/%s/", path);
    bool has_dots = strstr(framed, "/../") != NULL;

    free(framed);
    return has_dots;
}

bool path_leads_down(const char *path)
{
    return path[0] != '/' && !path_has_dots(path);
}

bool path_is_system(const char *path)
{
    static const char *const roots[] = {
        "/bin", "/cvmfs", "/dev", "/etc",  "/lib", "/lib64", "/nix",
        "/opt", "/proc",  "/run", "/sbin", "/sys", "/usr"};

    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        if (path_is_inside(path, roots[i]))
            return true;
    }
    return false;
}

static bool path_is_within(const char *path, const char *directory)
{
    return strcmp(path, directory) == 0 || path_is_inside(path, directory);
}

/* Resolve the links and dots in the absolute PATH, but keep a file's own name.
 * Return NULL if its directory does not exist.  The caller frees the result. */
static char *path_resolve_directory(const char *path)
{
    const char *name = basename(path);

    if (!path_is_name(name))
        return realpath(path, NULL);
    char *directory = xstrndup(path, (size_t)(name - path));
    char *real = realpath(directory, NULL);
    char *joined = real ? path_resolve(real, name) : NULL;
    char *resolved = joined ? path_normalize(joined) : NULL;

    free(joined);
    free(real);
    free(directory);
    return resolved;
}

/* Return PATH as a source.  The caller frees the result. */
static char *inputs_locate(const struct inputs *inputs, const char *path)
{
    if (path_leads_down(path))
        return path_normalize(path);
    char *joined = path_resolve(inputs->home, path);
    char *typed = path_normalize(joined);
    char *real = path_resolve_directory(typed[0] ? typed : "/");
    const char *source = typed[0] ? typed : "/";

    if (real && (path_has_dots(typed) || path_is_within(real, inputs->home)))
        source = real;
    if (path_is_within(source, inputs->home) && !path_has_dots(source)) {
        source += strlen(inputs->home);
        source += source[0] == '/';
    }
    char *copy = xstrdup(source);
    free(real);
    free(typed);
    free(joined);
    return copy;
}

static const char *source_name(const char *source)
{
    return source[0] == '/' ? basename(source) : source;
}

/* Return the first of SOURCES that is SOURCE or a directory above it, or NULL.
 */
static const char *sources_find_cover(const struct strv *sources,
                                      const char *source)
{
    for (size_t i = 0; i < sources->count; i++) {
        if (path_is_within(source, sources->items[i]))
            return sources->items[i];
    }
    return NULL;
}

/* Return the name in the job of SOURCE, if it is sent already, or else NULL.
 * The caller frees the result. */
static char *inputs_find_name(const struct inputs *inputs, const char *source)
{
    const char *cover = sources_find_cover(&inputs->broadcasts, source);

    if (!cover)
        cover = sources_find_cover(&inputs->directories, source);
    if (!cover && strv_contains(&inputs->files, source))
        cover = source;
    return cover ? xasprintf("%s%s", source_name(cover), source + strlen(cover))
                 : NULL;
}

static void inputs_add_source(struct inputs *inputs, const char *source)
{
    char *name = inputs_find_name(inputs, source);

    if (!name)
        strv_append(file_is_regular(source) ? &inputs->files
                                            : &inputs->directories,
                    source);
    free(name);
}

void inputs_add_broadcast(struct inputs *inputs, const char *path)
{
    char *source = inputs_locate(inputs, path);

    /* An absolute path loses its directories, even within the current one. */
    if (path_leads_down(path) || source[0] == '/' || path_is_name(source))
        strv_append(&inputs->broadcasts, source);
    free(source);
}

bool path_is_sendable(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 &&
           (S_ISREG(info.st_mode) || S_ISDIR(info.st_mode));
}

static void inputs_add_home(struct inputs *inputs)
{
    struct strv names = {0};

    file_list(".", &names);
    strv_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        if (names.items[i][0] != '.' && path_is_sendable(names.items[i]))
            inputs_add_source(inputs, names.items[i]);
    }
    strv_release(&names);
}

int inputs_add_path(struct inputs *inputs, const char *path,
                    struct error *error)
{
    if (strstr(path, "://")) {
        if (!path_is_plain(path))
            return error_set(error, "a submit file cannot list the URL %s",
                             path);
        strv_append(&inputs->files, path);
        return 0;
    }
    if (access(path, R_OK) < 0)
        return error_set_errno(error, "cannot read %s, which --transfer names",
                               path);
    if (!path_is_sendable(path))
        return error_set(error, "--transfer %s names no file or directory",
                         path);
    char *source = inputs_locate(inputs, path);
    if (source[0])
        inputs_add_source(inputs, source);
    else
        inputs_add_home(inputs);
    free(source);
    return 0;
}

static void inputs_note(const struct inputs *inputs, char *text)
{
    if (!strv_contains(inputs->notices, text))
        strv_append(inputs->notices, text);
    free(text);
}

/* A path that does not exist may be an output, or the start of several names.
 */
static void inputs_offer_inside(struct inputs *inputs, const char *source)
{
    char *parent = xstrndup(source, (size_t)(basename(source) - source));
    char *directory = path_normalize(parent);

    strv_append(&inputs->mentioned, source);
    if (path_is_sendable(source))
        inputs_add_source(inputs, source);
    else if (path_is_sendable(parent))
        inputs_add_source(inputs, directory);
    free(directory);
    free(parent);
}

static void inputs_offer_outside(struct inputs *inputs, const char *source)
{
    char *parent = xstrndup(source, (size_t)(basename(source) - source));

    if (file_is_regular(source) ||
        (path_is_sendable(source) && path_depth(source) > 1 &&
         !path_is_inside(inputs->home, source) &&
         tree_survey(source, INPUT_BYTES_MAX).bytes <= INPUT_BYTES_MAX))
        inputs_add_source(inputs, source);
    else if (path_depth(source) > 1 && path_is_sendable(parent))
        inputs_note(inputs,
                    xasprintf("%s is neither sent nor returned, so the execute "
                              "hosts must share it with this one",
                              source));
    free(parent);
}

char *inputs_offer(struct inputs *inputs, const char *path)
{
    char *source = inputs_locate(inputs, path);
    char *name = inputs_find_name(inputs, source);

    if (!name && source[0] != '/') {
        inputs_offer_inside(inputs, source);
        name = xstrdup(source[0] ? source : ".");
    } else if (!name && !path_is_system(source)) {
        inputs_offer_outside(inputs, source);
        name = inputs_find_name(inputs, source);
    }
    free(source);
    return name;
}

/* Return why SOURCE is not sent if only a script names it, or NULL.  Hidden
 * names, such as .ssh and .netrc, are where credentials are kept. */
static const char *source_find_objection(const char *source)
{
    const char *name = source_name(source);

    if (name[0] == '.' || strstr(name, "/."))
        return "hidden";
    const struct tree_survey survey = tree_survey(source, INPUT_BYTES_MAX);
    if (survey.error.status)
        return "not all readable";
    if (survey.bytes > INPUT_BYTES_MAX)
        return "large";
    return NULL;
}

void inputs_guess(struct inputs *inputs, const char *path)
{
    char *source = inputs_locate(inputs, path);
    char *name = inputs_find_name(inputs, source);
    bool is_new = !name && source[0];
    const char *objection = is_new ? source_find_objection(source) : NULL;

    if (objection)
        inputs_note(inputs,
                    xasprintf("a script names %s, which is not sent because it "
                              "is %s; if the job needs it, add --transfer",
                              source, objection));
    else if (is_new)
        free(inputs_offer(inputs, path));
    free(name);
    free(source);
}

/* Return another source than the absolute SOURCE that has its name, or NULL. */
static const char *inputs_find_rival(const struct inputs *inputs,
                                     const char *source)
{
    const struct strv *lists[] = {&inputs->files, &inputs->directories,
                                  &inputs->broadcasts, &inputs->mentioned};

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (size_t j = 0; j < lists[i]->count; j++) {
            const char *other = lists[i]->items[j];

            if (other != source &&
                path_is_within(source_name(other), source_name(source)))
                return other;
        }
    }
    return NULL;
}

static int inputs_list_one(const struct inputs *inputs, const char *source,
                           struct strv *transfers, struct strv *broadcasts,
                           struct error *error)
{
    const char *rival =
        source[0] == '/' ? inputs_find_rival(inputs, source) : NULL;

    if (rival) {
        error_set(error, "%s and %s would both be named %s in the job", source,
                  rival, source_name(source));
        return error_set_hint(error, "make a link of another name to the first "
                                     "in this directory, and use that");
    }
    for (size_t i = 0; source[0] != '/' && i < inputs->directories.count; i++) {
        if (path_is_inside(source, inputs->directories.items[i]))
            return 0;
    }
    if (strstr(source, "://")) {
        strv_append(transfers, source);
        return 0;
    }
    const struct tree_survey survey = tree_survey(source, INT64_MAX);
    if (survey.error.status) {
        *error = survey.error;
        return -1;
    }
    /* HTCondor does not follow a link to a directory. */
    strv_append(path_is_plain(source) && !survey.has_directory_link
                    ? transfers
                    : broadcasts,
                source);
    return 0;
}

int inputs_list(const struct inputs *inputs, struct strv *transfers,
                struct strv *broadcasts, struct error *error)
{
    const struct strv *lists[] = {&inputs->files, &inputs->directories};

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (size_t j = 0; j < lists[i]->count; j++) {
            if (inputs_list_one(inputs, lists[i]->items[j], transfers,
                                broadcasts, error) < 0)
                return -1;
        }
    }
    return 0;
}
