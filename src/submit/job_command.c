#include "submit/job_command.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/text.h"
#include "submit/inputs.h"
#include "submit/quoting.h"
#include "submit/script_inputs.h"
#include "submit/submit_lines.h"
#include "task/program.h"

struct composer {
    struct job_command *command;
    const struct config *config;
    struct inputs *inputs;
    struct strv words; /* the arguments from -x on */
    bool has_image;    /* the programs may exist only in a container */
    bool has_modules;  /* Python modules are sent */
    size_t renamed;    /* the number of arguments that were changed */
};

/* The ranks' working directory, here and in the job.  Each may be NULL. */
struct work_directory {
    const char *typed;
    char *name; /* NULL if it is not sent */
};

static PRINTF_LIKE(2, 3) void strv_printf(struct strv *strv, const char *format,
                                          ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    strv_append(strv, text);
    free(text);
}

/* Append the path that leads from DIRECTORY to the top of the job's slot. */
static void directory_add_way_up(const struct work_directory *directory,
                                 struct buf *out)
{
    bool is_below = directory->name && strcmp(directory->name, ".") != 0;

    for (int i = 0; is_below && i <= path_depth(directory->name); i++)
        buf_printf(out, "../");
}

/* Ranks whose directory is not sent use the hosts' own files. */
static bool composer_sends_from(const struct composer *composer,
                                const struct work_directory *directory)
{
    return composer->command->transfers_files &&
           (!directory->typed || directory->name);
}

/* Offer what PATH names for ranks that run in DIRECTORY.  Return the path that
 * they must use in the job, which the caller frees. */
static char *composer_translate(const struct composer *composer,
                                const struct work_directory *directory,
                                const char *path)
{
    if (!path[0] || !composer_sends_from(composer, directory))
        return xstrdup(path);
    char *full = path_resolve(directory->typed, path);
    char *name = inputs_offer(composer->inputs, full);
    struct buf text = {0};

    if (!name || path_leads_down(path)) {
        buf_printf(&text, "%s", path);
    } else {
        directory_add_way_up(directory, &text);
        buf_printf(&text, "%s%s%s", name[0] == '-' ? "./" : "", name,
                   path[strlen(path) - 1] == '/' ? "/" : "");
    }
    free(name);
    free(full);
    return buf_take(&text);
}

/* An argument may be a path, or end in one as --input=FILE does. */
static void composer_add_argument(struct composer *composer,
                                  const struct work_directory *directory,
                                  const char *argument)
{
    char *full = path_resolve(directory->typed, argument);
    const char *equals = strchr(argument, '=');
    const char *path = equals && access(full, F_OK) < 0 ? equals + 1 : argument;
    char *name = composer_translate(composer, directory, path);

    strv_printf(&composer->words, "%.*s%s", (int)(path - argument), argument,
                name);
    if (strcmp(name, path) != 0 && composer->renamed++ == 0)
        strv_printf(&composer->command->notices,
                    "in the job, the argument %s becomes %s", path, name);
    free(name);
    free(full);
}

/* The program of a virtual environment does not work apart from it. */
static bool program_is_in_environment(const char *path)
{
    static const char *const marks[] = {"pyvenv.cfg", "conda-meta"};
    bool is_found = false;

    for (size_t i = 0; i < COUNT_OF(marks) && !is_found; i++) {
        char *mark = xasprintf("%.*s../%s", (int)(basename(path) - path), path,
                               marks[i]);

        is_found = access(mark, F_OK) == 0;
        free(mark);
    }
    return is_found;
}

/* pyenv, asdf and the like put scripts in PATH that run the version manager.
 * A program that was TYPED as a relative path is the user's own. */
static bool program_is_shim(const char *typed, const char *path)
{
    return (typed[0] == '/' || !strchr(typed, '/')) &&
           fnmatch("*/shims/+([!/])", path, FNM_EXTMATCH) == 0;
}

/* Return the job's name for the program TYPED, which is at PATH here.  The
 * caller frees the result. */
static char *composer_name_program(const struct composer *composer,
                                   const char *typed, const char *path)
{
    bool transfers = composer->command->transfers_files;
    bool is_installed = transfers && program_is_in_environment(path);
    bool is_shim = transfers && program_is_shim(typed, path);
    char *name = transfers && !is_installed && !is_shim
                     ? inputs_offer(composer->inputs, path)
                     : NULL;

    if (is_installed && !composer->has_image)
        strv_printf(&composer->command->notices,
                    "%s is part of a Python or conda environment and is not "
                    "sent, so the execute hosts must have it at that path",
                    path);
    else if (is_shim && !composer->has_image)
        strv_printf(&composer->command->notices,
                    "%s is the shim of a version manager such as pyenv and is "
                    "not sent, so the "
                    "execute hosts must have it at that path; otherwise give "
                    "the full path of a program that they have",
                    path);
    if (name) {
        char *relative = xasprintf("./%s", name);

        free(name);
        return relative;
    }
    /* A job's PATH has these directories, but not the user's others. */
    return xstrdup(composer->has_image || path_is_inside(path, "/usr/bin") ||
                           path_is_inside(path, "/bin")
                       ? typed
                       : path);
}

/* Return the path of APP's program here, which the caller frees, or NULL with
 * ERROR set. */
static char *composer_find_program(const struct composer *composer,
                                   const struct app *app, const char *directory,
                                   struct error *error)
{
    const char *name = app->argv.items[0];
    const char *search_path = strv_getenv(&app->exports, "PATH");
    char *home = getcwd(NULL, 0);
    char *absolute = path_resolve(home, directory);
    char *path = path_resolve(absolute, name);

    if (!search_path)
        search_path = strv_getenv(&composer->config->world.exports, "PATH");
    const struct program_search search = {
        name, search_path ? search_path : getenv("PATH"), absolute, NULL};
    if (composer->config->job.has_script && file_is_regular(path)) {
        struct strv argv = {0};

        strv_extend(&argv, app->argv.items);
        char *interpreter = program_find_script(&search, &argv, error);
        if (!interpreter) {
            free(path);
            path = NULL;
        }
        free(interpreter);
        strv_release(&argv);
    } else {
        free(path);
        path = program_find(&search, error);
    }
    free(absolute);
    free(home);
    return path;
}

/* Send what APP's scripts name, as "mpirun ./app input.dat" does.  PROGRAM may
 * be NULL. */
static void composer_scan_scripts(struct composer *composer,
                                  const struct work_directory *directory,
                                  const struct app *app, const char *program)
{
    struct strv paths = {0};

    if (composer_sends_from(composer, directory))
        composer->has_modules |=
            script_inputs_find(program, &app->argv, directory->typed, &paths);
    for (size_t i = 0; i < paths.count; i++)
        inputs_guess(composer->inputs, paths.items[i]);
    strv_release(&paths);
}

static int composer_add_program(struct composer *composer,
                                const struct work_directory *directory,
                                const struct app *app, struct error *error)
{
    const char *typed = app->argv.items[0];
    char *path = composer_find_program(composer, app, directory->typed, error);
    bool may_be_elsewhere =
        path_is_system(typed) ||
        (composer->has_image && (typed[0] == '/' || !strchr(typed, '/')));

    if (!path && (error->status != STATUS_NOT_FOUND || !may_be_elsewhere))
        return -1;
    char *name =
        path ? composer_name_program(composer, typed, path) : xstrdup(typed);
    struct buf text = {0};

    if (name[0] == '.')
        directory_add_way_up(directory, &text);
    strv_printf(&composer->words, "%s%s", buf_text(&text), name);
    for (size_t i = 1; i < app->argv.count; i++)
        composer_add_argument(composer, directory, app->argv.items[i]);
    composer_scan_scripts(composer, directory, app, path);
    buf_release(&text);
    free(name);
    free(path);
    return 0;
}

static void composer_add_option(struct composer *composer, const char *name,
                                const char *value)
{
    strv_append(&composer->words, name);
    strv_append(&composer->words, value);
}

/* Send the directory TYPED, which may be NULL.  The caller frees its name. */
static struct work_directory
composer_send_directory(const struct composer *composer, const char *typed)
{
    return (struct work_directory){typed,
                                   typed && composer->command->transfers_files
                                       ? inputs_offer(composer->inputs, typed)
                                       : NULL};
}

/* A program's own --wdir is relative to that of the whole job, COMMON. */
static int composer_add_app(struct composer *composer,
                            const struct work_directory *common, int index,
                            struct error *error)
{
    const struct app *app = &composer->config->apps.items[index];
    const struct strv *exports =
        index ? &app->exports : &composer->config->world.exports;
    char *typed = path_resolve(common->typed, app->directory);
    struct work_directory directory = composer_send_directory(composer, typed);

    if (index > 0)
        strv_append(&composer->words, ":");
    if (index > 0 && app->ranks) {
        strv_append(&composer->words, "-n");
        strv_printf(&composer->words, "%d", app->ranks);
    }
    for (size_t i = 0; i < exports->count; i++)
        composer_add_option(composer, "-x", exports->items[i]);
    if (index == 0 && common->typed)
        composer_add_option(composer, "--wdir",
                            common->name ? common->name : common->typed);
    if (app->directory) {
        char *name = composer_translate(composer, common, app->directory);

        composer_add_option(composer, "--wdir", name);
        free(name);
    }
    int rc = app->argv.count > 0
                 ? composer_add_program(composer, &directory, app, error)
                 : 0;
    free(directory.name);
    free(typed);
    return rc;
}

/* HTCondor can give the job a file as its standard input, but not a pipe,
 * whose writer may not have begun. */
static void command_find_stdin(struct job_command *command)
{
    char *path = realpath("/proc/self/fd/0", NULL);
    struct stat info;
    bool is_pipe = fstat(STDIN_FILENO, &info) == 0 && S_ISFIFO(info.st_mode);
    int waiting = 0;

    if (isatty(STDIN_FILENO) || ioctl(STDIN_FILENO, FIONREAD, &waiting) < 0)
        waiting = 0;
    if (waiting && path && file_is_regular(path) && path_is_plain(path) &&
        lseek(STDIN_FILENO, 0, SEEK_CUR) == 0)
        command->stdin_path = xstrdup(path);
    else if (waiting || is_pipe)
        strv_append(&command->notices,
                    "the job does not get this standard input; redirect it "
                    "from a file with '<'");
    free(path);
}

static bool config_exports(const struct config *config, const char *assignment)
{
    bool is_found = strv_has_variable(&config->world.exports, assignment);

    for (int i = 0; i < config->apps.count; i++)
        is_found |=
            strv_has_variable(&config->apps.items[i].exports, assignment);
    return is_found;
}

/* Name the variables that would change a local run, and that the job lacks. */
static void command_note_variables(struct job_command *command,
                                   const struct config *config)
{
    static const char pattern[] =
        "@(@(OMP|OMPI_MCA|MPIR_CVAR|MPICH|MV2|I_MPI|UCX|FI|NCCL)_*|"
        "LD_LIBRARY_PATH|LD_PRELOAD|PYTHONPATH)";
    struct strv names = {0};

    for (char **variable = environ; *variable; variable++) {
        char *name = xstrndup(*variable, strcspn(*variable, "="));

        if (fnmatch(pattern, name, FNM_EXTMATCH) == 0 &&
            !config_exports(config, *variable))
            strv_append(&names, name);
        free(name);
    }
    strv_sort(&names);
    char *list = strv_join(&names);
    if (names.count > 0)
        strv_printf(&command->notices,
                    "the job does not inherit %s; add '-x NAME' for each "
                    "variable that it needs",
                    list);
    free(list);
    strv_release(&names);
}

static int composer_run(struct composer *composer,
                        const struct submit_request *request,
                        struct error *error)
{
    const struct config *config = composer->config;
    const struct strv *given = &config->job.sync.broadcasts;
    struct job_command *command = composer->command;
    struct strv broadcasts = {0};
    int rc = 0;

    for (size_t i = 0; i < given->count; i++) {
        if (access(given->items[i], R_OK) < 0)
            return error_set_errno(error,
                                   "cannot read %s, which --broadcast names",
                                   given->items[i]);
        inputs_add_broadcast(composer->inputs, given->items[i]);
    }
    for (size_t i = 0; rc == 0 && i < request->transfers.count; i++)
        rc = inputs_add_path(composer->inputs, request->transfers.items[i],
                             error);
    struct work_directory common =
        composer_send_directory(composer, config->world.directory);
    for (int i = 0; rc == 0 && i < config->apps.count; i++)
        rc = composer_add_app(composer, &common, i, error);
    free(common.name);
    if (rc == 0)
        rc =
            inputs_list(composer->inputs, &command->inputs, &broadcasts, error);
    strv_extend(&command->arguments, request->options.items);
    for (int i = 0; i < config->job.verbose + config->job.trace; i++)
        strv_append(&command->arguments, "-v");
    /* Each slot compiles its copies of the modules to different bytes. */
    if (composer->has_modules)
        strv_split(&command->arguments, "--sync-exclude __pycache__", " ");
    for (size_t i = 0; i < broadcasts.count; i++) {
        strv_append(&command->arguments, "--broadcast");
        strv_append(&command->arguments, broadcasts.items[i]);
    }
    strv_extend(&command->arguments, composer->words.items);
    strv_release(&broadcasts);
    return rc;
}

int job_command_compose(struct job_command *command,
                        const struct submit_request *request,
                        const struct config *config, struct error *error)
{
    const struct strv *lines = &request->lines;
    struct composer composer = {
        .command = command,
        .config = config,
        .has_image = submit_lines_find(lines, "container_image") ||
                     submit_lines_find(lines, "docker_image"),
    };

    command->transfers_files =
        !submit_lines_have(lines, "should_transfer_files", "no false");
    if (!command->transfers_files && request->transfers.count > 0)
        return error_set(error, "--transfer and 'should_transfer_files = no' "
                                "contradict each other");
    composer.inputs = inputs_create(&command->notices, error);
    int rc = composer.inputs ? composer_run(&composer, request, error) : -1;
    if (composer.renamed > 1)
        strv_printf(&command->notices,
                    "%zu more of the arguments change in the same way",
                    composer.renamed - 1);
    if (!submit_lines_find(lines, "input"))
        command_find_stdin(command);
    if (!submit_lines_find(lines, "getenv") &&
        !submit_lines_find(lines, "environment"))
        command_note_variables(command, config);
    strv_release(&composer.words);
    inputs_destroy(composer.inputs);
    return rc;
}

void job_command_release(struct job_command *command)
{
    strv_release(&command->arguments);
    strv_release(&command->inputs);
    strv_release(&command->notices);
    free(command->stdin_path);
}
