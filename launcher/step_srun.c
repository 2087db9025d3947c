/* The options of Slurm's srun.  Its input variables are not read, because in a
 * Slurm allocation they describe the launchers and not the script's steps. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/job_limits.h"
#include "base/text.h"
#include "option_value.h"
#include "step_host_list.h"

/* Call APPLY for each item of the comma-separated LIST. */
static void list_apply(struct step_line *line, const char *list,
                       void (*apply)(struct step_line *, const char *))
{
    struct strv items = {0};

    strv_split(&items, list, ",");
    for (size_t i = 0; i < items.count; i++)
        apply(line, items.items[i]);
    strv_release(&items);
}

static void set_nodes(struct step_line *line, const char *value)
{
    struct step_layout *layout = &line->request->layout;
    int pair[2] = {0};

    if (text_to_int(value, 1, SLOTS_MAX, &pair[0]) == 0)
        pair[1] = pair[0];
    else if (option_parse_pair(value, '-', 1, SLOTS_MAX, pair) < 0 ||
             pair[0] > pair[1])
        step_line_expect(line, "a number of nodes, or MIN-MAX", value);
    layout->slot_count = pair[0];
    layout->slot_count_max = pair[1];
}

static void set_relative(struct step_line *line, const char *value)
{
    if (text_to_int(value, 0, SLOTS_MAX, &line->request->layout.first_slot) < 0)
        step_line_expect(line, "the number of a node, from 0", value);
}

static void hosts_replace(struct step_line *line, const char *value,
                          bool is_file, struct strv *hosts)
{
    strv_release(hosts);
    if (is_file)
        host_list_read(line, value, 0, hosts);
    else if (value[0])
        host_list_parse(line, value, 0, hosts);
}

static void set_node_list(struct step_line *line, const char *value)
{
    hosts_replace(line, value, strchr(value, '/'), &step_line_app(line)->hosts);
}

static void set_node_file(struct step_line *line, const char *value)
{
    hosts_replace(line, value, true, &step_line_app(line)->hosts);
}

static void set_exclude(struct step_line *line, const char *value)
{
    hosts_replace(line, value, strchr(value, '/'),
                  &line->request->layout.excluded_hosts);
}

/* Only the first level concerns nodes.  The others order a node's CPUs. */
static void set_distribution(struct step_line *line, const char *value)
{
    struct step_layout *layout = &line->request->layout;
    char *level = xstrndup(value, strcspn(value, ":,"));
    const char *comma = strchr(value, ',');

    line->follows_list = step_word_is(level, "arbitrary");
    layout->distribution = DISTRIBUTE_SPREAD;
    if (text_starts_with(level, "plane="))
        step_line_set_count(line, level + strlen("plane="), RANKS_MAX,
                            &layout->ranks_per_turn);
    else if (step_word_is(level, "cyclic"))
        layout->distribution = DISTRIBUTE_CYCLIC;
    else if (!step_word_is(level, "block * arbitrary pack nopack"))
        step_line_expect(line, "block, cyclic, plane=N or arbitrary", value);
    if (line->follows_list || step_word_is(level, "pack") ||
        (comma && step_word_is(comma + 1, "pack") &&
         step_word_is(level, "block *")))
        layout->distribution = DISTRIBUTE_PACK;
    free(level);
}

static void set_overlap(struct step_line *line, const char *value)
{
    line->request->layout.overlaps = true;
}

/* Return whether the word at the start of *VALUE is one of WORDS, and if so
 * move past it. */
static bool value_skip(const char **value, const char *words)
{
    size_t length = strcspn(*value, ",");
    char *word = xstrndup(*value, length);
    bool is_there = step_word_is(word, words);

    if (is_there)
        *value += length + ((*value)[length] == ',');
    free(word);
    return is_there;
}

static void set_cpu_binding(struct step_line *line, const char *value)
{
    if (value_skip(&value, "v verbose"))
        step_set_report(line, NULL);
    value_skip(&value, "q quiet");
    char *level = xstrndup(value, strcspn(value, ","));
    if (level[0])
        step_set_binding(line, level);
    free(level);
}

/* VALUE is [TYPE:]COUNT.  The slots were matched to a type already. */
static void gpus_set_count(struct step_line *line, const char *value,
                           int *count)
{
    const char *number = strrchr(value, ':') ? strrchr(value, ':') + 1 : value;

    if (strcmp(number, "0") == 0)
        line->request->options.placement.gpus = GPU_BIND_NONE;
    else
        step_line_set_count(line, number, RANKS_MAX, count);
}

static void set_gpus(struct step_line *line, const char *value)
{
    gpus_set_count(line, value, &line->request->layout.gpu_count);
}

static void set_gpus_per_node(struct step_line *line, const char *value)
{
    gpus_set_count(line, value, &line->request->layout.gpus_per_slot);
}

static void set_gpus_per_task(struct step_line *line, const char *value)
{
    gpus_set_count(line, value, &line->request->layout.gpus_per_rank);
}

static void set_tasks_per_gpu(struct step_line *line, const char *value)
{
    step_line_set_count(line, value, SLOT_RANKS_MAX,
                        &line->request->options.plan.counts.ranks_per_gpu);
}

static void set_cpus_per_gpu(struct step_line *line, const char *value)
{
    step_line_set_count(line, value, SLOT_CPUS_MAX, &line->cpus_per_gpu);
}

static void set_resource(struct step_line *line, const char *item)
{
    const char *last = strrchr(item, ':') ? strrchr(item, ':') + 1 : item;
    bool has_count = last[strspn(last, "0123456789")] == '\0';

    if (step_word_is(item, "none"))
        set_gpus_per_node(line, "0");
    else if (strcmp(item, "gpu") == 0 || text_starts_with(item, "gpu:"))
        set_gpus_per_node(line, has_count ? last : "1");
    else
        step_ignore(line, item);
}

static void set_resources(struct step_line *line, const char *value)
{
    list_apply(line, value, set_resource);
}

static void set_task_resource(struct step_line *line, const char *item)
{
    const char *equals = strrchr(item, '=');

    if (text_starts_with(item, "cpu=") || text_starts_with(item, "cpu:"))
        step_set_cpus_per_rank(line, item + strlen("cpu="));
    else if (text_starts_with(item, "gres/gpu") ||
             text_starts_with(item, "gres:gpu"))
        set_gpus_per_task(line, equals ? equals + 1 : item);
    else
        step_ignore(line, item);
}

static void set_task_resources(struct step_line *line, const char *value)
{
    list_apply(line, value, set_task_resource);
}

static void set_gpu_binding(struct step_line *line, const char *value)
{
    value_skip(&value, "verbose");
    char *type = xstrndup(value, strcspn(value, ":"));

    line->shows_all_gpus = step_word_is(type, "none");
    if (step_word_is(type, "closest single per_task map_gpu mask_gpu"))
        line->request->options.placement.gpus = GPU_BIND_OWN;
    else if (type[0] && !line->shows_all_gpus)
        step_line_expect(line, "none, closest, single:N or per_task:N", value);
    if (step_word_is(type, "map_gpu mask_gpu"))
        step_ignore(line, value);
    free(type);
}

/* Copy the first item of LIST to ITEM, without the quotes that protect its
 * commas.  Return the position of the next item. */
static const char *export_item_copy(const char *list, struct buf *item)
{
    char quote = '\0';

    for (; *list && (quote || *list != ','); list++) {
        if (*list == quote)
            quote = '\0';
        else if (!quote && strchr("'\"", *list) && strchr(list + 1, *list))
            quote = *list;
        else
            buf_append(item, list, 1);
    }
    return list + (*list == ',');
}

static void set_export(struct step_line *line, const char *value)
{
    struct strv *exports = &line->request->options.exports;

    strv_release(exports);
    strv_release(&line->kept);
    line->drops_environment = true;
    while (*value) {
        struct buf item = {0};

        value = export_item_copy(value, &item);
        if (step_word_is(buf_text(&item), "ALL"))
            line->drops_environment = false;
        else if (!step_word_is(buf_text(&item), "NONE NIL"))
            step_line_export_item(line, exports, buf_text(&item));
        buf_release(&item);
    }
}

static bool text_is_number(const char *text)
{
    return text[0] && text[strspn(text, "0123456789")] == '\0';
}

static void set_input(struct step_line *line, const char *value)
{
    if (step_word_is(value, "none all") || text_is_number(value))
        step_set_stdin(line, value);
    else
        step_line_set_file(line, value, &line->streams.input);
}

static void stream_set(struct step_line *line, const char *value, char **path)
{
    if (text_is_number(value))
        step_line_refuse(line, value,
                         "label the lines with -l, and filter them");
    else if (step_word_is(value, "none"))
        step_line_set_file(line, "/dev/null", path);
    else if (!step_word_is(value, "all -"))
        step_line_set_file(line, value, path);
}

static void set_output(struct step_line *line, const char *value)
{
    stream_set(line, value, &line->streams.output);
    line->streams.merges = line->streams.output != NULL;
}

static void set_errors(struct step_line *line, const char *value)
{
    stream_set(line, value, &line->streams.errors);
}

static void set_open_mode(struct step_line *line, const char *value)
{
    line->streams.appends = step_word_is(value, "append a");
    if (!line->streams.appends && !step_word_is(value, "truncate t"))
        step_line_expect(line, "'append' or 'truncate'", value);
}

/* Return the seconds in M, M:S, H:M:S, D-H, D-H:M or D-H:M:S, or -1. */
static double time_to_seconds(const char *text)
{
    static const double units[] = {86400, 3600, 60, 1};
    struct strv fields = {0};
    const char *dash = strchr(text, '-');
    double seconds = 0;

    strv_split(&fields, text, "-:");
    size_t first = dash ? 0 : fields.count == 3 ? 1 : 2;
    bool is_valid = fields.count > (dash != NULL) &&
                    first + fields.count <= COUNT_OF(units) &&
                    (!dash || (dash == text + strlen(fields.items[0]) &&
                               dash == strrchr(text, '-')));
    for (size_t i = 0;
         is_valid && i < fields.count && first + i < COUNT_OF(units); i++) {
        int number = 0;

        is_valid = text_to_int(fields.items[i], 0, INT32_MAX, &number) == 0;
        seconds += number * units[first + i];
    }
    strv_release(&fields);
    return is_valid ? seconds : -1;
}

static void set_time(struct step_line *line, const char *value)
{
    double seconds = step_word_is(value, "unlimited infinite -1")
                         ? 0
                         : time_to_seconds(value);

    if (seconds < 0)
        step_line_expect(line, "minutes, or a time such as 1:30:00 or 2-12",
                         value);
    else
        line->request->timeout = seconds > SECONDS_MAX ? 0 : seconds;
}

static void set_kill_on_bad_exit(struct step_line *line, const char *value)
{
    line->request->options.keep_going = value && strcmp(value, "0") == 0;
}

static void set_unbuffered(struct step_line *line, const char *value)
{
    line->request->options.buffering = BUFFERING_LINE;
}

/* Every rank is offered both PMIx and PMI, whichever is named. */
static void set_mpi(struct step_line *line, const char *value)
{
    if (strcmp(value, "list") == 0)
        line->answer = ANSWER_MPI_LIST;
    else
        step_ignore(line, value);
}

static const struct step_option srun_options[] = {
    {"n ntasks", ONE_VALUE, step_set_ranks, NULL},
    {"N nodes", ONE_VALUE, set_nodes, NULL},
    {"c cpus-per-task", ONE_VALUE, step_set_cpus_per_rank, NULL},
    {"ntasks-per-node tasks-per-node", ONE_VALUE, step_set_per_slot, NULL},
    {"ntasks-per-socket", ONE_VALUE, step_set_per_package, NULL},
    {"w nodelist", ONE_VALUE, set_node_list, NULL},
    {"F nodefile", ONE_VALUE, set_node_file, NULL},
    {"x exclude", ONE_VALUE, set_exclude, NULL},
    {"r relative", ONE_VALUE, set_relative, NULL},
    {"m distribution", ONE_VALUE, set_distribution, NULL},
    {"O overcommit s oversubscribe", NO_VALUE, step_set_oversubscribe, NULL},
    {"overlap", NO_VALUE, set_overlap, NULL},
    {"cpu-bind cpu_bind", ONE_VALUE, set_cpu_binding, NULL},
    {"G gpus", ONE_VALUE, set_gpus, NULL},
    {"gpus-per-node", ONE_VALUE, set_gpus_per_node, NULL},
    {"gpus-per-task", ONE_VALUE, set_gpus_per_task, NULL},
    {"ntasks-per-gpu", ONE_VALUE, set_tasks_per_gpu, NULL},
    {"cpus-per-gpu", ONE_VALUE, set_cpus_per_gpu, NULL},
    {"gres", ONE_VALUE, set_resources, NULL},
    {"tres-per-task", ONE_VALUE, set_task_resources, NULL},
    {"gpu-bind", ONE_VALUE, set_gpu_binding, NULL},
    {"export", ONE_VALUE, set_export, NULL},
    {"D chdir", ONE_VALUE, step_set_directory, NULL},
    {"i input", ONE_VALUE, set_input, NULL},
    {"o output", ONE_VALUE, set_output, NULL},
    {"e error", ONE_VALUE, set_errors, NULL},
    {"open-mode", ONE_VALUE, set_open_mode, NULL},
    {"l label", NO_VALUE, step_set_label, NULL},
    {"t time", ONE_VALUE, set_time, NULL},
    {"K kill-on-bad-exit", OPTIONAL_VALUE, set_kill_on_bad_exit, NULL},
    {"mpi", ONE_VALUE, set_mpi, NULL},
    {"test-only", NO_VALUE, step_set_dry_run, NULL},
    {"v verbose", NO_VALUE, step_set_verbose, NULL},
    {"h help usage", NO_VALUE, step_set_help, NULL},
    {"V version", NO_VALUE, step_set_version, NULL},
    {"u unbuffered", NO_VALUE, set_unbuffered, NULL},
    {"exact whole Q quiet E preserve-env X disable-status "
     "quit-on-interrupt contiguous spread-job use-min-nodes stepmgr",
     NO_VALUE, step_ignore, NULL},
    {"exclusive k no-kill bcast compress send-libs nice propagate resv-ports "
     "oom-kill-step",
     OPTIONAL_VALUE, step_ignore, NULL},
    {"hint mem mem-per-cpu mem-per-gpu mem-bind mem_bind threads-per-core "
     "ntasks-per-core cores-per-socket sockets-per-node B extra-node-info "
     "mincpus tmp cpu-freq gpu-freq accel-bind gres-flags tres-bind S "
     "core-spec thread-spec network switches segment W wait J job-name jobid A "
     "account p partition q qos C constraint prefer reservation L licenses M "
     "clusters cluster-constraint comment extra wckey mcs-label priority "
     "time-min mail-type mail-user acctg-freq profile slurmd-debug msg-timeout "
     "T threads treewidth bcast-exclude",
     ONE_VALUE, step_ignore, NULL},
    {"multi-prog", NO_VALUE, NULL,
     "put ':' between the programs, each with its own -n"},
    {"het-group pack-group", ONE_VALUE, NULL, "choose the nodes with -w or -r"},
    {"gpus-per-socket", ONE_VALUE, NULL, "use --gpus-per-node"},
    {"pty x11", OPTIONAL_VALUE, NULL,
     "a job script has no terminal or display"},
    {"prolog epilog task-prolog task-epilog", ONE_VALUE, NULL,
     "run those commands in the script, or in a wrapper of the program"},
    {"container container-id container-image container-mounts", ONE_VALUE, NULL,
     "start the container's runtime, such as apptainer exec, as the program"},
    {"I immediate b begin deadline d dependency H hold signal", OPTIONAL_VALUE,
     NULL, "a step starts when its CPUs are free, so time it in the script"},
    {"Z no-allocate external-launcher bb bbf reboot delay-boot", OPTIONAL_VALUE,
     NULL, "it needs Slurm's own daemons, so leave it out"},
    {NULL, NO_VALUE, NULL, NULL},
};

static void srun_finish_hosts(struct step_line *line)
{
    struct step_request *request = line->request;
    const struct apps *apps = &request->apps;

    if (line->follows_list && apps->items[0].hosts.count == 0)
        step_line_fail(line, "list each rank's host with -w",
                       "--distribution=arbitrary needs a list of hosts");
    if (request->layout.slot_count && apps->count > 1)
        step_line_fail(line, "give each program -n, and -w for its hosts",
                       "-N is not supported with several programs");
    if (line->follows_list)
        request->layout.slot_count = request->layout.slot_count_max = 0;
    for (int i = 0; i < apps->count && !line->follows_list; i++) {
        host_list_remove_counts(&apps->items[i].hosts);
        request->layout.needs_every_host |= apps->items[i].hosts.count > 0;
    }
}

/* Turn --cpus-per-gpu into CPUs for each rank. */
static void srun_finish_cpus(const struct step_line *line)
{
    struct rank_request *counts = &line->request->options.plan.counts;
    const struct step_layout *layout = &line->request->layout;
    int64_t ranks = line->request->apps.items[0].ranks;
    int64_t gpus = layout->gpu_count;

    if (layout->gpus_per_slot) {
        gpus = layout->gpus_per_slot;
        if (counts->ranks_per_slot)
            ranks = counts->ranks_per_slot;
        else if (layout->slot_count)
            gpus *= layout->slot_count;
    }
    if (layout->gpus_per_rank || counts->ranks_per_gpu || !gpus || !ranks) {
        gpus = layout->gpus_per_rank ? layout->gpus_per_rank : 1;
        ranks = counts->ranks_per_gpu ? counts->ranks_per_gpu : 1;
    }
    int64_t cpus = line->cpus_per_gpu * gpus / ranks;
    if (cpus > 0 && !counts->cpus_per_rank)
        counts->cpus_per_rank =
            cpus < SLOT_CPUS_MAX ? (int)cpus : SLOT_CPUS_MAX;
}

/* With --gpu-bind=none, a step still holds the GPUs that it counts. */
static void srun_finish_gpus(const struct step_line *line)
{
    const struct step_layout *layout = &line->request->layout;
    struct world_options *options = &line->request->options;
    bool counts_gpus = layout->gpus_per_rank || layout->gpus_per_slot ||
                       layout->gpu_count || options->plan.counts.ranks_per_gpu;

    if (line->shows_all_gpus)
        options->placement.gpus = counts_gpus ? GPU_BIND_SLOT : GPU_BIND_NONE;
    else if (layout->gpus_per_rank && options->placement.gpus == GPU_BIND_AUTO)
        options->placement.gpus = GPU_BIND_OWN;
}

/* The files' names are relative to the directory of --chdir. */
static void srun_finish_streams(struct step_line *line)
{
    char **paths[] = {&line->streams.input, &line->streams.output,
                      &line->streams.errors};

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        char *path = *paths[i];

        if (path)
            *paths[i] =
                path_resolve(line->request->apps.items[0].directory, path);
        free(path);
    }
}

static void srun_finish(struct step_line *line)
{
    line->request->options.is_srun = true;
    srun_finish_hosts(line);
    srun_finish_cpus(line);
    srun_finish_gpus(line);
    srun_finish_streams(line);
}

const struct step_tool srun_tool = {
    .tables = {srun_options},
    .uses_getopt = true,
    .long_dashes = "--",
    .version = "slurm 24.11.0",
    .distribution = DISTRIBUTE_SPREAD,
    .finish = srun_finish,
};
