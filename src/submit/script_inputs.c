#include "submit/script_inputs.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "submit/inputs.h"

#define WORD_SEPARATORS " \t\r\"'`;&|<>()=,"
#define SCRIPT_NAMES "*.@(py|sh|bash)"

enum { SCRIPT_SIZE_MAX = 1 << 20 };

struct search {
    const char *directory;
    struct strv *paths;
    struct strv scripts; /* the files to read */
    struct strv roots;   /* the directories in which Python finds modules */
    struct strv stems;   /* the modules that have been looked for */
    bool has_modules;
};

static void strv_add_once(struct strv *strv, const char *text)
{
    if (!strv_contains(strv, text))
        strv_append(strv, text);
}

static bool name_matches(const char *path, const char *pattern)
{
    return fnmatch(pattern, basename(path), FNM_EXTMATCH) == 0;
}

static bool file_is_script(const char *path)
{
    char start[sizeof("#!")] = "";
    int fd = file_is_regular(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool is_script =
        read(fd, start, sizeof(start) - 1) > 0 &&
        (strcmp(start, "#!") == 0 || name_matches(path, SCRIPT_NAMES));

    file_close(&fd);
    return is_script;
}

/* Python looks for modules beside the script that it was given. */
static void search_add_script(struct search *search, const char *path)
{
    if (path_is_system(path) || !file_is_script(path))
        return;
    char *parent = xstrndup(path, (size_t)(basename(path) - path));

    strv_add_once(&search->scripts, path);
    strv_add_once(&search->roots, parent);
    free(parent);
}

/* Append the regular files that match PATTERN to FILES. */
static void files_match(const char *pattern, struct strv *files)
{
    glob_t found = {0};

    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (file_is_regular(found.gl_pathv[i]))
            strv_append(files, found.gl_pathv[i]);
    }
    globfree(&found);
}

/* STEM is the path of a module without ".py", or that of a package. */
static void search_add_module_at(struct search *search, const char *stem)
{
    char *module = xasprintf("%s.py", stem);
    char *members = xasprintf("%s/*.py", stem);
    char *nested = xasprintf("%s/*/*.py", stem);
    struct strv files = {0};

    files_match(members, &files);
    files_match(nested, &files);
    if (files.count > 0)
        strv_add_once(search->paths, stem);
    if (file_is_regular(module)) {
        strv_add_once(search->paths, module);
        strv_append(&files, module);
    }
    for (size_t i = 0; i < files.count; i++)
        strv_add_once(&search->scripts, files.items[i]);
    search->has_modules |= files.count > 0;
    strv_release(&files);
    free(nested);
    free(members);
    free(module);
}

/* NAME is a module's, such as "solver.mesh". */
static void search_add_module(struct search *search, const char *name)
{
    int length = 0;

    while (isalnum((unsigned char)name[length]) || name[length] == '_')
        length++;
    for (size_t i = 0; length > 0 && i < search->roots.count; i++) {
        char *stem = xasprintf("%s%.*s", search->roots.items[i], length, name);

        if (!strv_contains(&search->stems, stem)) {
            strv_append(&search->stems, stem);
            search_add_module_at(search, stem);
        }
        free(stem);
    }
}

/* WORD has a slash.  It is a directory, or a name in one that is not literal or
 * does not exist yet, as in "data/$i.dat" or "results/log". */
static void search_add_directory(struct search *search, const char *word)
{
    char *parent = xstrndup(word, (size_t)(basename(word) - word));
    const char *candidates[] = {word, parent};
    bool is_found = false;

    for (size_t i = 0; i < COUNT_OF(candidates) && !is_found; i++) {
        char *name = path_normalize(candidates[i]);
        char *path = path_resolve(search->directory, name);

        is_found = name[0] && path_is_sendable(path);
        if (is_found)
            strv_add_once(search->paths, path);
        free(path);
        free(name);
    }
    free(parent);
}

/* A pattern needs an extension, since a lone "*" may be a multiplication. */
static bool word_is_pattern(const char *word)
{
    const char *name = strncmp(word, "./", 2) == 0 ? word + 2 : word;

    return !strchr(name, '/') && strpbrk(name, "*?") &&
           name_matches(name, "?*.+([[:alnum:]])");
}

static void search_add_word(struct search *search, const char *word)
{
    char *path = path_resolve(search->directory, word);

    if (file_is_regular(path)) {
        strv_add_once(search->paths, path);
        search_add_script(search, path);
    } else if (word_is_pattern(word)) {
        files_match(path, search->paths);
    } else if (strchr(word, '/')) {
        search_add_directory(search, word);
    }
    free(path);
}

static void search_read_line(struct search *search, const char *line)
{
    struct strv words = {0};
    bool lists_modules = false;

    strv_split(&words, line, WORD_SEPARATORS);
    for (size_t i = 0; i < words.count && words.items[i][0] != '#'; i++) {
        const char *word = words.items[i];
        const char *previous = i > 0 ? words.items[i - 1] : "";

        if (lists_modules || strcmp(previous, "-m") == 0 ||
            (i == 1 && strcmp(previous, "from") == 0))
            search_add_module(search, word);
        lists_modules |= i == 0 && strcmp(word, "import") == 0;
        if (path_leads_down(word))
            search_add_word(search, word);
    }
    strv_release(&words);
}

static void search_read_text(struct search *search, const char *text)
{
    struct strv lines = {0};

    strv_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++)
        search_read_line(search, lines.items[i]);
    strv_release(&lines);
}

static void search_read_script(struct search *search, const char *path)
{
    struct buf text = {0};

    if (file_read(path, SCRIPT_SIZE_MAX, &text) == 0)
        search_read_text(search, buf_text(&text));
    buf_release(&text);
}

bool script_inputs_find(const char *program, const struct strv *argv,
                        const char *directory, struct strv *paths)
{
    struct search search = {.directory = directory, .paths = paths};
    char *root = directory ? xasprintf("%s/", directory) : xstrdup("");

    strv_append(&search.roots, root);
    if (program)
        search_add_script(&search, program);
    for (size_t i = 1; i < argv->count; i++) {
        char *path = path_resolve(directory, argv->items[i]);

        if (strcmp(argv->items[i - 1], "-c") == 0)
            search_read_text(&search, argv->items[i]);
        else if (strcmp(argv->items[i - 1], "-m") == 0)
            search_add_module(&search, argv->items[i]);
        search_add_script(&search, path);
        free(path);
    }
    for (size_t i = 0; i < search.scripts.count; i++)
        search_read_script(&search, search.scripts.items[i]);
    strv_release(&search.scripts);
    strv_release(&search.roots);
    strv_release(&search.stems);
    free(root);
    return search.has_modules;
}
