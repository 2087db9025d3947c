#include "task/buffering.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* These bound the time that a search takes on a network file system. */
enum { WORDS_MAX = 256, FILES_MAX = 48, LOADER_RUNS_MAX = 4 };
enum { SCRIPT_LENGTH_MAX = 64 << 10 };

/* The search of a command, and of the scripts that it names, for MPI. */
struct search {
    const struct ldd_query *query;
    const struct strv *env;
    struct strv path;  /* the directories of PATH */
    struct strv words; /* those that have been looked up */
    struct strv files; /* those that the words name, to be examined in turn */
    int loader_runs;
    bool has_mpi;
    bool needs_pipe; /* a command would refuse to write to a terminal */
};

static bool search_add_file(struct search *search, const char *directory,
                            const char *name)
{
    char *path = path_resolve(directory, name);
    bool exists = file_is_regular(path);

    if (exists && search->files.count < FILES_MAX &&
        !strv_contains(&search->files, path))
        strv_append(&search->files, path);
    free(path);
    return exists;
}

/* WORD is from a script in DIRECTORY.  It may start with a variable, as in
 * "$HERE/solver", so its last component is tried too. */
static void search_add_word(struct search *search, const char *directory,
                            const char *word)
{
    const char *working = search->query->directory;

    if (word[0] == '-' || search->words.count == WORDS_MAX ||
        strv_contains(&search->words, word))
        return;
    strv_append(&search->words, word);
    bool is_found = search_add_file(search, working, word);
    if (!is_found && strchr(word, '/'))
        is_found = search_add_file(search, working, basename(word));
    if (!is_found && strcmp(directory, working) != 0)
        is_found = search_add_file(search, directory, basename(word));
    for (size_t i = 0;
         !is_found && !strpbrk(word, "/$") && i < search->path.count; i++)
        is_found = search_add_file(search, search->path.items[i], word);
}

/* Return whether the shell's PIPELINE writes an archive or compressed data to
 * its standard output.  The programs that do so refuse a terminal. */
static bool pipeline_needs_pipe(const char *pipeline)
{
    static const char *const compressors[] = {"gzip", "pigz", "bzip2",
                                              "xz",   "zstd", "lz4"};
    const char *last = strrchr(pipeline, '|');
    struct strv words = {0};
    bool has_tar = false;
    bool has_compressor = false;
    bool needs_pipe = false;

    strv_split(&words, last ? last + 1 : pipeline, " \t");
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];

        if (word[0] == '>') {
            needs_pipe = false;
            break;
        }
        has_tar |= strcmp(basename(word), "tar") == 0;
        for (size_t j = 0; j < COUNT_OF(compressors); j++)
            has_compressor |= strcmp(basename(word), compressors[j]) == 0;
        needs_pipe |= has_tar && !last && strcmp(word, "-") == 0;
        needs_pipe |=
            has_compressor &&
            (last || word[0] == '<' || strcmp(word, "--stdout") == 0 ||
             (word[0] == '-' && word[1] != '-' && strchr(word, 'c')));
    }
    strv_release(&words);
    return needs_pipe;
}

static void search_read_shell_line(struct search *search, const char *directory,
                                   const char *line)
{
    struct strv pipelines = {0};
    struct strv words = {0};

    strv_split(&pipelines, line, ";&");
    for (size_t i = 0; i < pipelines.count; i++)
        search->needs_pipe |= pipeline_needs_pipe(pipelines.items[i]);
    strv_split(&words, line, " \t\r;&|<>(){}[]\"'`=\\");
    for (size_t i = 0; i < words.count; i++)
        search_add_word(search, directory, words.items[i]);
    strv_release(&words);
    strv_release(&pipelines);
}

/* Follow an import of a module that lies beside the script. */
static void search_read_python_line(struct search *search,
                                    const char *directory, const char *line)
{
    if (!text_starts_with(line, "import ") && !text_starts_with(line, "from "))
        return;
    const char *module = strchr(line, ' ') + 1;
    char *name = xasprintf("%.*s.py", (int)strcspn(module, " ,;\r"), module);

    search_add_file(search, directory, name);
    free(name);
}

static void search_read_script(struct search *search, const char *directory,
                               const char *text, bool is_python)
{
    struct strv lines = {0};

    strv_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i] + strspn(lines.items[i], " \t");

        if (line[0] == '#')
            continue;
        search->has_mpi |= strstr(line, "mpi4py") || strstr(line, "petsc4py");
        if (is_python)
            search_read_python_line(search, directory, line);
        else
            search_read_shell_line(search, directory, line);
    }
    strv_release(&lines);
}

/* A program may have MPI only through another library.  Asking the loader takes
 * a millisecond, which the system's own tools are spared. */
static void search_read_program(struct search *search, char *path)
{
    char *const argv[] = {path, NULL};
    const struct ldd_query query = {path, argv, search->query->directory,
                                    search->query->cache};

    search->has_mpi = ldd_mentions_mpi(&query);
    if (search->has_mpi || path_is_inside(path, "/usr/bin") ||
        path_is_inside(path, "/bin") ||
        search->loader_runs++ >= LOADER_RUNS_MAX)
        return;
    struct linkage linkage = ldd_run(&query, NULL, search->env);
    search->has_mpi = linkage.program_has_mpi;
    linkage_release(&linkage);
}

static void search_read_file(struct search *search, char *path)
{
    char *text = xcalloc(SCRIPT_LENGTH_MAX + 1, 1);
    char *directory = xstrndup(path, (size_t)(basename(path) - path));
    const char *suffix = strrchr(path, '.') ? strrchr(path, '.') : "";
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    (void)!read(fd, text, SCRIPT_LENGTH_MAX);
    file_close(&fd);
    bool has_interpreter = text_starts_with(text, "#!");
    bool is_python = strcmp(suffix, ".py") == 0 ||
                     (has_interpreter && memmem(text, strcspn(text, "\n"),
                                                "python", strlen("python")));
    if (is_python || has_interpreter || strcmp(suffix, ".sh") == 0)
        search_read_script(search, directory, text, is_python);
    else if (text_starts_with(text, ELFMAG) && !search->has_mpi)
        search_read_program(search, path);
    free(directory);
    free(text);
}

bool buffering_wants_terminal(enum buffering buffering, bool is_mpi,
                              const struct ldd_query *query,
                              const struct strv *env)
{
    if (buffering == BUFFERING_LINE || buffering == BUFFERING_FULL)
        return buffering == BUFFERING_LINE;
    if (is_mpi)
        return true;
    struct search search = {.query = query, .env = env};
    const char *path = strv_getenv(env, "PATH");
    struct buf command = {0};

    strv_split(&search.path, path ? path : "", ":");
    buf_printf(&command, "%s", query->path);
    for (char *const *word = query->argv + 1; *word; word++)
        buf_printf(&command, " %s", *word);
    search_add_file(&search, query->directory, query->path);
    search_read_script(&search, query->directory, buf_text(&command), false);
    for (size_t i = 0; i < search.files.count; i++)
        search_read_file(&search, search.files.items[i]);
    buf_release(&command);
    strv_release(&search.files);
    strv_release(&search.words);
    strv_release(&search.path);
    return search.has_mpi && !search.needs_pipe;
}

void buffering_set_variables(struct strv *env, const struct strv *exports)
{
    static const char *const settings[] = {"TERM=dumb", "PAGER=cat",
                                           "GIT_PAGER=cat"};

    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (!strv_has_variable(exports, settings[i]))
            strv_putenv(env, settings[i]);
    }
}
