#include "submit/submit_file.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "batch/condor_transfer.h"
#include "submit/quoting.h"

enum { STEM_LENGTH_MAX = 64 };

struct file_text {
    struct buf *out;
    const struct strv *lines; /* the user's */
    const struct job_shape *shape;
    const struct config *config;
};

/* Write "NAME = VALUE", unless the user's lines set NAME. */
static PRINTF_LIKE(3, 4) void file_default(const struct file_text *file,
                                           const char *name, const char *format,
                                           ...)
{
    va_list args;

    va_start(args, format);
    char *value = xvasprintf(format, args);
    va_end(args);
    if (!submit_lines_find(file->lines, name + (name[0] == '+')))
        buf_printf(file->out, "%s = %s\n", name, value);
    free(value);
}

static bool file_is_gang(const struct file_text *file)
{
    return file->shape->scheduling == SCHEDULING_GANG;
}

static bool file_is_parallel_universe(const struct file_text *file)
{
    return !file_is_gang(file) && !file->shape->container &&
           (!submit_lines_find(file->lines, "universe") ||
            submit_lines_have(file->lines, "universe", "parallel"));
}

/* Only the parallel universe defines $(Node), as this placeholder. */
static const char *file_slot_suffix(const struct file_text *file)
{
    if (!file->config->job.local_output)
        return "";
    if (file_is_gang(file))
        return ".$(Process)";
    return file_is_parallel_universe(file) ? ".$(Node)" : "." NODE_PLACEHOLDER;
}

static void file_add_slots(const struct file_text *file)
{
    const struct job_shape *shape = file->shape;
    bool is_parallel_universe = file_is_parallel_universe(file);

    buf_printf(file->out, "universe = %s\n",
               shape->container       ? shape->container
               : is_parallel_universe ? "parallel"
                                      : "vanilla");
    if (!is_parallel_universe)
        file_default(file, "+WantIOProxy", "true");
    if (!is_parallel_universe && !file_is_gang(file)) {
        buf_printf(file->out, "WantParallelScheduling = true\n");
        file_default(file, "+JobRequiresSandbox", "true");
    }
    if (shape->container && strcmp(shape->container, "docker") == 0)
        file_default(file, "docker_network_type", "host");
    if (!file_is_gang(file))
        buf_printf(file->out, "machine_count = %d\n", shape->slots);
    file_default(file, "request_cpus", "%d", shape->cpus);
    if (shape->gpus)
        file_default(file, "request_gpus", "%d", shape->gpus);
}

static int file_add_command(const struct file_text *file,
                            const struct job_command *command,
                            struct error *error)
{
    char *launcher = realpath("/proc/self/exe", NULL);
    struct strv words = {0};
    int rc = 0;

    if (!launcher)
        return error_set_errno(error, "cannot find the launcher's own file");
    if (!path_is_plain(launcher)) {
        error_set(error, "a submit file cannot name the launcher, %s",
                  launcher);
        rc = error_set_hint(error, "copy it to a path without commas, quotes, "
                                   "backslashes or dollar signs");
    }
    if (file_is_gang(file) && !file->config->slot.gang)
        strv_append(&words, "--gang");
    if (file->shape->ranks_per_slot && !file->config->job.has_script) {
        char *option = xasprintf("--per-slot %d", file->shape->ranks_per_slot);

        strv_split(&words, option, " ");
        free(option);
    }
    strv_extend(&words, command->arguments.items);
    buf_printf(file->out, "executable = %s\narguments = ", launcher);
    if (rc == 0)
        rc = quote_arguments(&words, file->out, error);
    buf_printf(file->out, "\n");
    strv_release(&words);
    free(launcher);
    return rc;
}

/* The user's lines on outputs and checkpoints keep HTCondor's meaning. */
static bool file_has_output_lines(const struct file_text *file)
{
    static const char *const names[] = {
        "transfer_output_files", "transfer_output_remaps", "output_destination",
        "output_directory", "checkpoint_exit_code"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (submit_lines_find(file->lines, names[i]))
            return true;
    }
    return submit_lines_have(file->lines, "when_to_transfer_output",
                             "on_exit_or_evict");
}

static void file_add_transfers(const struct file_text *file,
                               const struct job_command *command)
{
    const struct job_options *job = &file->config->job;
    bool is_gathered = job->sync.mode != SYNC_OFF;

    if (command->stdin_path)
        file_default(file, "input", "%s", command->stdin_path);
    file_default(file, "should_transfer_files", "yes");
    if (!command->transfers_files)
        return;
    /* HTCondor would look for an absolute executable inside the image. */
    if (file->shape->container)
        file_default(file, "transfer_executable", "true");
    for (size_t i = 0; i < command->inputs.count; i++)
        buf_printf(file->out, "%s%s%s", i ? ", " : "transfer_input_files = ",
                   command->inputs.items[i],
                   i + 1 < command->inputs.count ? "" : "\n");
    file_default(file, "preserve_relative_paths", "true");
    if (is_gathered && !file_has_output_lines(file))
        buf_printf(file->out,
                   "# The next two lines return every new or changed file, in "
                   "any directory.\n"
                   "transfer_output_files = " TRANSFER_OUTBOX "\n"
                   "transfer_output_remaps = \"" TRANSFER_OUTBOX " = .\"\n");
    if ((!is_gathered || job->local_output) && !file_is_gang(file))
        file_default(file, "+ParallelShutdownPolicy", "\"WAIT_FOR_ALL\"");
}

static bool names_have_outputs(const struct strv *names, const char *stem)
{
    char *pattern = xasprintf("%s.[0-9]*.@(out|err|log)", stem);
    bool is_found = false;

    for (size_t i = 0; i < names->count && !is_found; i++)
        is_found = fnmatch(pattern, names->items[i], FNM_EXTMATCH) == 0;
    free(pattern);
    return is_found;
}

/* Name the output after the program.  The job's id is not known yet, and
 * another pool may have used it, so no file may have the stem with any id.  The
 * caller frees the result. */
static char *config_choose_stem(const struct config *config)
{
    const struct strv *argv = &config->apps.items[0].argv;
    char *base = xstrndup(argv->count ? basename(argv->items[0]) : "check",
                          STEM_LENGTH_MAX);
    struct strv names = {0};

    for (char *letter = base; *letter; letter++) {
        if (!isalnum((unsigned char)*letter) &&
            (letter == base || !strchr(".-", *letter)))
            *letter = '_';
    }
    char *stem = xstrdup(base);
    file_list(".", &names);
    for (int number = 2; names_have_outputs(&names, stem); number++) {
        free(stem);
        stem = xasprintf("%s-%d", base, number);
    }
    strv_release(&names);
    free(base);
    return stem;
}

/* Every slot that streams would empty the files when it starts, so only slot 0
 * streams. */
static void file_add_streams(const struct file_text *file, bool waits)
{
    static const char *const commands[][2] = {{"stream_output", "+StreamOut"},
                                              {"stream_error", "+StreamErr"}};
    bool is_gang = file_is_gang(file);
    char *stem = config_choose_stem(file->config);
    const char *slot = file_slot_suffix(file);

    file_default(file, "output", "%s.$(Cluster)%s.out", stem, slot);
    file_default(file, "error", "%s.$(Cluster)%s.err", stem, slot);
    file_default(file, "log", "%s.$(Cluster).log", stem);
    for (size_t i = 0; waits && i < COUNT_OF(commands); i++) {
        if (!submit_lines_find(file->lines, commands[i][0]))
            file_default(file, commands[i][1], "%s == 0",
                         is_gang ? "ProcId" : "Node");
    }
    free(stem);
}

int submit_file_compose(struct buf *out, const struct submit_request *request,
                        const struct config *config,
                        const struct job_shape *shape,
                        const struct job_command *command, struct error *error)
{
    const struct file_text file = {out, &request->lines, shape, config};
    char *description = job_shape_describe(shape);

    buf_printf(out, "# This is %s.\n", description);
    free(description);
    file_add_slots(&file);
    if (file_add_command(&file, command, error) < 0)
        return -1;
    file_add_transfers(&file, command);
    file_add_streams(&file, request->waits);
    for (size_t i = 0; i < request->lines.count; i++) {
        const struct strv line = {&request->lines.items[i], 1};

        if (!submit_lines_find(&line, "universe"))
            buf_printf(out, "%s\n", line.items[0]);
    }
    if (file_is_gang(&file))
        buf_printf(out, "queue %d\n", shape->slots);
    else
        buf_printf(out, "queue\n");
    return 0;
}
