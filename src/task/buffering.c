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
    bool needs_pipe; /* a command would not write to a terminal */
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

/* The first of tar's ARGUMENTS may be flags without a dash. */
static bool tar_writes_stdout(char *const *arguments)
{
    bool creates = false;
    bool has_file = false;

    for (char *const *each = arguments; *each; each++) {
        const char *word = *each;
        bool is_flags = word[0] == '-' ? word[1] != '-' : each == arguments;

        if (strcmp(word, "-") == 0 || (is_flags && strstr(word, "f-")))
            return true;
        creates |=
            is_flags ? !!strchr(word, 'c') : strcmp(word, "--create") == 0;
        has_file |=
            is_flags ? !!strchr(word, 'f') : text_starts_with(word, "--file");
    }
    return creates && !has_file;
}

static bool compressor_writes_stdout(char *const *arguments)
{
    for (char *const *each = arguments; *each; each++) {
        const char *word = *each;

        if (word[0] == '<' || strcmp(word, "--stdout") == 0 ||
            (word[0] == '-' && word[1] != '-' && strchr(word, 'c')))
            return true;
    }
    return false;
}

/* Return whether the command that starts at WORDS would not write to a
 * terminal.  tar and the compressors refuse one, and nohup writes to a file
 * instead. */
static bool command_needs_pipe(char *const *words, bool reads_pipe)
{
    static const char *const compressors[] = {"gzip", "pigz", "bzip2",
                                              "xz",   "zstd", "lz4"};
    const char *name = basename(words[0]);

    for (size_t i = 0; i < COUNT_OF(compressors); i++) {
        if (strcmp(name, compressors[i]) == 0)
            return reads_pipe || compressor_writes_stdout(words + 1);
    }
    if (strcmp(name, "tar") == 0)
        return !reads_pipe && tar_writes_stdout(words + 1);
    return strcmp(name, "nohup") == 0;
}

/* Only the last command of the shell's PIPELINE has the script's standard
 * output, and only unless that is redirected. */
static bool pipeline_needs_pipe(const char *pipeline)
{
    const char *last = strrchr(pipeline, '|');
    struct strv words = {0};
    bool is_redirected = false;
    bool needs_pipe = false;

    strv_split(&words, last ? last + 1 : pipeline, " \t");
    for (size_t i = 0; i < words.count; i++) {
        is_redirected |= words.items[i][0] == '>';
        needs_pipe |= command_needs_pipe(&words.items[i], last != NULL);
    }
    strv_release(&words);
    return needs_pipe && !is_redirected;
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
