#include "step_options.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "options.h"

enum { HELP_WIDTH = 78 }; /* columns */

static const struct step_tool *tool_find(const char *name)
{
    if (strcmp(name, "mpirun") == 0 || strcmp(name, "mpiexec") == 0)
        return &mpirun_tool;
    if (strcmp(name, "mpiexec.hydra") == 0)
        return &hydra_tool;
    return strcmp(name, "srun") == 0 ? &srun_tool : NULL;
}

bool step_options_know_tool(const char *name)
{
    return tool_find(name) != NULL;
}

static void step_line_copy_environment(const struct step_line *line)
{
    struct strv *environment = &line->request->environment;

    if (!line->drops_environment)
        strv_extend(environment, environ);
    for (size_t i = 0; line->drops_environment && i < line->kept.count; i++) {
        const char *value = getenv(line->kept.items[i]);

        if (value)
            strv_setenv(environment, line->kept.items[i], value);
    }
}

static void step_line_check_stdin(struct step_line *line)
{
    const struct step_request *request = line->request;
    int64_t ranks = 0;

    for (int i = 0; i < request->apps.count; i++) {
        if (request->apps.items[i].ranks == 0)
            return;
        ranks += request->apps.items[i].ranks;
    }
    if (request->stdin_rank >= ranks)
        step_line_fail(line, "ranks count from 0",
                       "the step has no rank %d to read standard input",
                       request->stdin_rank);
}

void step_options_read(struct step_line *line, char *const *argv)
{
    const struct step_tool *tool = tool_find(line->name);

    *line->request = (struct step_request){.grace = -1};
    if (tool)
        step_line_read(line, tool, argv);
    else
        step_line_read_native(line, argv);
    if (line->error.status || line->answer)
        return;
    step_line_check_stdin(line);
    step_line_copy_environment(line);
    step_request_count_apps(line->request);
}

/* Append the spellings of TOOL's options that are ignored, or of those that are
 * read.  A name that an earlier table has is left out. */
static void tool_list_options(const struct step_tool *tool, bool is_ignored,
                              struct strv *listed)
{
    struct strv names = {0};

    for (size_t i = 0; i < STEP_TABLES_MAX && tool->tables[i]; i++) {
        for (const struct step_option *option = tool->tables[i]; option->names;
             option++) {
            struct strv words = {0};

            strv_split(&words, option->names, " ");
            for (size_t j = 0; j < words.count; j++) {
                if (option->apply &&
                    (option->apply == step_ignore) == is_ignored &&
                    !strv_contains(&names, words.items[j]))
                    strv_append(listed, words.items[j]);
            }
            strv_extend(&names, words.items);
            strv_release(&words);
        }
    }
    strv_release(&names);
}

static void tool_print_options(const struct step_tool *tool, bool is_ignored)
{
    struct strv names = {0};
    int column = 0;

    tool_list_options(tool, is_ignored, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];

        if (column + (int)strlen(name) + 2 > HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("  %s%s", name[1] ? tool->long_dashes : "-", name);
    }
    putchar('\n');
    strv_release(&names);
}

/* Programs search this line for the name and the version of a launcher that
 * they know, to choose the options that they pass. */
static void tool_print_version(const struct step_tool *tool)
{
    if (tool)
        printf("%s compatible, from ", tool->version);
    puts(PACKAGE_STRING);
}

static void tool_print_help(const struct step_tool *tool, const char *name)
{
    tool_print_version(tool);
    printf("\nUsage: %s [options] program [arguments...] [: ...]\n\n"
           "Start a step on the slots of this job.  A node is a slot.\n\n"
           "Options that keep their usual meanings:\n",
           name);
    tool_print_options(tool, false);
    puts("\nOptions that are accepted and have no effect:");
    tool_print_options(tool, true);
}

static void step_line_answer(const struct step_line *line)
{
    const struct step_tool *tool = tool_find(line->name);

    if (line->answer == ANSWER_VERSION)
        tool_print_version(tool);
    else if (line->answer == ANSWER_MPI_LIST)
        puts("MPI plugin types are...\n\tnone\n\tpmi2\n\tpmix");
    else if (tool)
        tool_print_help(tool, line->name);
    else
        options_print_help(stdout);
    fflush(stdout);
}

static void step_line_print_notes(const struct step_line *line)
{
    const char *variable = getenv("PCL_OPT_VERBOSE");

    if (!line->is_verbose &&
        !(variable && step_word_is(variable, "1 yes true on")))
        return;
    for (size_t i = 0; i < line->ignored.count; i++)
        log_msg("%s: %s has no effect here", line->name,
                line->ignored.items[i]);
}

static void step_line_redirect(struct step_line *line, const char *path,
                               int flags, int stream)
{
    if (!path || line->error.status)
        return;
    int fd = open(path, flags, 0666);

    if (fd < 0 || dup2(fd, stream) < 0)
        step_line_fail(line, NULL, "cannot open '%.200s': %s", path,
                       strerror(errno));
    if (fd != stream)
        file_close(&fd);
}

/* Standard error goes last, so that a failure still reaches the caller.  Every
 * write appends, because other steps may write to the same file. */
static void step_line_redirect_all(struct step_line *line)
{
    const struct step_streams *streams = &line->streams;
    int flags =
        O_WRONLY | O_CREAT | O_APPEND | (streams->appends ? 0 : O_TRUNC);

    step_line_redirect(line, streams->input, O_RDONLY, STDIN_FILENO);
    step_line_redirect(line, streams->output, flags, STDOUT_FILENO);
    step_line_redirect(line, streams->errors, flags, STDERR_FILENO);
    if (streams->merges && !streams->errors && !line->error.status)
        dup2(STDOUT_FILENO, STDERR_FILENO);
}

static void step_line_prepare(struct step_line *line)
{
    line->request->directory = getcwd(NULL, 0);
    if (!line->request->directory)
        step_line_fail(line, "change to a directory that exists",
                       "cannot use the current directory: %s", strerror(errno));
    step_line_print_notes(line);
    step_line_redirect_all(line);
}

bool step_options_parse(const char *name, char *const *argv,
                        struct step_request *request, int *status)
{
    struct step_line line = {
        .name = name, .request = request, .read_file = file_read};

    step_options_read(&line, argv);
    if (!line.error.status && line.answer)
        step_line_answer(&line);
    else if (!line.error.status)
        step_line_prepare(&line);
    if (line.error.status)
        log_error(&line.error);
    *status = line.error.status;
    bool has_step = !line.error.status && !line.answer;
    step_line_release(&line);
    return has_step;
}
