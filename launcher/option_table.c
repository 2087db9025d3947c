#include "option_table.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/job_limits.h"
#include "base/text.h"
#include "batch/local_slots.h"
#include "option_value.h"
#include "submit/submit_lines.h"

#define EXPECTED_TIME "a time such as 90, 5m or 1:30:00"

static const char *set_ranks(struct options *options, const char *value)
{
    return text_to_int(value, 1, RANKS_MAX,
                       &options->config.world.plan.counts.ranks) < 0
               ? "a number of ranks from 1 to 1048576"
               : NULL;
}

static const char *set_per_slot(struct options *options, const char *value)
{
    return text_to_int(value, 1, SLOT_RANKS_MAX,
                       &options->config.world.plan.counts.ranks_per_slot) < 0
               ? "a number of ranks from 1 to 16384"
               : NULL;
}

static const char *set_per_gpu(struct options *options, const char *value)
{
    return text_to_int(value, 1, SLOT_RANKS_MAX,
                       &options->config.world.plan.counts.ranks_per_gpu) < 0
               ? "a number of ranks from 1 to 16384"
               : NULL;
}

static const char *set_cpus_per_rank(struct options *options, const char *value)
{
    return text_to_int(value, 1, SLOT_CPUS_MAX,
                       &options->config.world.plan.counts.cpus_per_rank) < 0
               ? "a number of CPUs from 1 to 65536"
               : NULL;
}

static const char *set_oversubscribe(struct options *options, const char *value)
{
    options->config.world.plan.counts.oversubscribe = true;
    return NULL;
}

static const char *set_rank_by(struct options *options, const char *value)
{
    bool by_slot = strcmp(value, "slot") == 0;

    options->config.has_rank_order = true;
    options->config.world.plan.order = by_slot ? RANK_BY_SLOT : RANK_BY_HOST;
    return by_slot || strcmp(value, "host") == 0 ? NULL : "'host' or 'slot'";
}

static const char *set_separate_slots(struct options *options,
                                      const char *value)
{
    options->config.job.separate_slots = true;
    return NULL;
}

static const char *set_bind_to(struct options *options, const char *value)
{
    int choice = option_parse_choice(value, "auto core numa none");

    if (choice < 0)
        return "'auto', 'core', 'numa' or 'none'";
    options->config.world.placement.cpus = (enum cpu_binding)choice;
    return NULL;
}

static const char *set_gpu_bind(struct options *options, const char *value)
{
    int choice = option_parse_choice(value, "own slot none");

    if (choice < 0)
        return "'own', 'slot' or 'none'";
    options->config.world.placement.gpus =
        (enum gpu_binding)(GPU_BIND_OWN + choice);
    return NULL;
}

static const char *set_nic_bind(struct options *options, const char *value)
{
    int choice = option_parse_choice(value, "near none");

    options->config.world.placement.skip_nic_binding = choice == 1;
    return choice < 0 ? "'near' or 'none'" : NULL;
}

/* As with mpirun, a NAME with no value exports the launcher's own value.  Only
 * slot 0's options are used, so every rank gets the value from slot 0. */
static const char *set_export(struct options *options, const char *value)
{
    struct strv *exports = &options->config.world.exports;
    size_t name_length = strcspn(value, "=");

    if (name_length == 0 || strcspn(value, " \t\n") < name_length ||
        strlen(value) > SETTING_TEXT_MAX)
        return "NAME or NAME=VALUE, of at most 128 KiB";
    if (strcspn(value, ",") < name_length || strcmp(value, "NONE") == 0)
        return "one variable, unlike srun's; repeat -x NAME=VALUE for more";
    if (value[name_length]) {
        strv_putenv(exports, value);
        return NULL;
    }
    const char *inherited = getenv(value);
    if (inherited && !options->is_step)
        strv_setenv(exports, value, inherited);
    return NULL;
}

static const char *set_wdir(struct options *options, const char *value)
{
    if (!value[0] || strlen(value) >= INVENTORY_TEXT_MAX)
        return "the path of a directory, of at most 4095 bytes";
    free(options->config.world.directory);
    options->config.world.directory = xstrdup(value);
    return NULL;
}

static const char *set_output(struct options *options, const char *value)
{
    bool local = strcmp(value, "local") == 0;

    options->config.job.local_output = local;
    return local || strcmp(value, "merged") == 0 ? NULL : "'merged' or 'local'";
}

static const char *set_buffering(struct options *options, const char *value)
{
    int choice = option_parse_choice(value, "auto line full");

    if (choice < 0)
        return "'auto', 'line' or 'full'";
    options->config.world.buffering = (enum buffering)(BUFFERING_AUTO + choice);
    return NULL;
}

static const char *set_label(struct options *options, const char *value)
{
    options->config.job.label = true;
    return NULL;
}

static const char *set_gang(struct options *options, const char *value)
{
    options->config.slot.gang = true;
    return NULL;
}

static const char *set_local(struct options *options, const char *value)
{
    options->config.slot.local = true;
    return NULL;
}

static const char *set_slots(struct options *options, const char *value)
{
    return text_to_int(value, 1, LOCAL_SLOTS_MAX,
                       &options->config.slot.local_slot_count) < 0
               ? "a number of slots from 1 to 16384"
               : NULL;
}

static const char *set_slot(struct options *options, const char *value)
{
    int pair[2];

    if (option_parse_pair(value, '/', 0, SLOTS_MAX, pair) < 0 ||
        pair[0] >= pair[1])
        return "I/N, with I from 0 to N-1 and N at most 65536";
    options->config.slot.index = pair[0];
    options->config.slot.count = pair[1];
    return NULL;
}

static const char *set_rendezvous(struct options *options, const char *value)
{
    options->config.slot.rendezvous_path = value;
    return NULL;
}

static const char *set_fabric(struct options *options, const char *value)
{
    int choice = option_parse_choice(value, "auto ucx ofi tcp");

    if (choice < 0)
        return "'auto', 'ucx', 'ofi' or 'tcp'";
    options->config.job.fabric = (enum fabric)choice;
    return NULL;
}

static const char *set_network(struct options *options, const char *value)
{
    if (!address_list_is_valid(value))
        return "interfaces or subnets, such as eth1 or 10.1.0.0/16, of at most "
               "1024 bytes";
    free(options->config.job.network);
    options->config.job.network = xstrdup(value);
    return NULL;
}

static const char *set_ignore_memlock(struct options *options,
                                      const char *value)
{
    options->config.job.ignore_memlock = true;
    return NULL;
}

static const char *set_check(struct options *options, const char *value)
{
    options->config.job.check = true;
    return NULL;
}

static const char *set_ports(struct options *options, const char *value)
{
    int pair[2];

    if (option_parse_pair(value, '-', 1, UINT16_MAX, pair) < 0 ||
        pair[0] > pair[1])
        return "LO-HI, two ports from 1 to 65535, the lower first";
    options->config.job.low_port = pair[0];
    options->config.job.high_port = pair[1];
    return NULL;
}

static const char *set_join_timeout(struct options *options, const char *value)
{
    double seconds = 0;

    if (option_parse_seconds(value, &seconds) < 0 || seconds <= 0)
        return EXPECTED_TIME ", above 0";
    options->config.join_timeout = seconds;
    options->config.has_join_timeout = true;
    return NULL;
}

static const char *set_peer_timeout(struct options *options, const char *value)
{
    double seconds = 0;

    if (option_parse_seconds(value, &seconds) < 0 || seconds < 0.1 ||
        seconds > 7 * 86400)
        return EXPECTED_TIME ", from 0.1 s to 7 days";
    options->config.job.peer_timeout_ms = (int)(seconds * 1000);
    return NULL;
}

static const char *set_grace(struct options *options, const char *value)
{
    return option_parse_seconds(value, &options->config.grace) < 0
               ? EXPECTED_TIME
               : NULL;
}

static const char *set_timeout(struct options *options, const char *value)
{
    return option_parse_seconds(value, &options->config.timeout) < 0
               ? EXPECTED_TIME
               : NULL;
}

static const char *set_restarts(struct options *options, const char *value)
{
    return text_to_int(value, 0, 1000000, &options->config.job.restart_limit) <
                   0
               ? "a number of restarts from 0 to 1000000"
               : NULL;
}

static const char *set_keep_going(struct options *options, const char *value)
{
    options->config.world.keep_going = true;
    return NULL;
}

static const char *set_script(struct options *options, const char *value)
{
    options->config.job.has_script = true;
    return NULL;
}

static const char *set_strict(struct options *options, const char *value)
{
    options->config.job.strict = true;
    return NULL;
}

static const char *set_sync(struct options *options, const char *value)
{
    int choice = option_parse_choice(value, "auto on off");

    if (choice < 0)
        return "'auto', 'on' or 'off'";
    options->config.job.sync.mode = (enum sync_mode)choice;
    return NULL;
}

/* Append PATH to PATHS, unless it is there.  Return false if it names no file.
 */
static bool paths_add(struct strv *paths, const char *path)
{
    char *normal = path_normalize(path);
    bool is_valid = strlen(normal) < PATH_MAX && path_is_name(basename(normal));

    if (is_valid && !strv_contains(paths, normal))
        strv_append(paths, normal);
    free(normal);
    return is_valid;
}

static const char *set_sync_exclude(struct options *options, const char *value)
{
    return paths_add(&options->config.job.sync.excludes, value)
               ? NULL
               : "a pattern such as '*.tmp' or 'cache/*'";
}

static const char *set_broadcast(struct options *options, const char *value)
{
    return paths_add(&options->config.job.sync.broadcasts, value)
               ? NULL
               : "a path that ends in the name of a file or directory";
}

static const char *set_submit(struct options *options, const char *value)
{
    options->submit.is_wanted = true;
    return NULL;
}

static const char *set_wait(struct options *options, const char *value)
{
    options->submit.waits = true;
    return NULL;
}

static const char *set_transfer(struct options *options, const char *value)
{
    if (!value[0])
        return "the path of a file or directory";
    strv_append(&options->submit.transfers, value);
    return NULL;
}

static const char *set_submit_line(struct options *options, const char *value)
{
    submit_lines_add(&options->submit.lines, value);
    return NULL;
}

static const char *set_torch(struct options *options, const char *value)
{
    options->config.world.torch = true;
    return NULL;
}

static const char *set_dry_run(struct options *options, const char *value)
{
    options->config.job.dry_run = true;
    return NULL;
}

static const char *set_report(struct options *options, const char *value)
{
    options->config.report = true;
    return NULL;
}

static const char *set_query(struct options *options, enum query_kind kind,
                             const char *job)
{
    if (job[0] == '-')
        return "a job's id as the next word";
    options->query_count++;
    options->queried_job = job;
    options->query_kind = kind;
    return NULL;
}

static const char *set_status(struct options *options, const char *value)
{
    return set_query(options, QUERY_STATUS, value);
}

static const char *set_stacks(struct options *options, const char *value)
{
    return set_query(options, QUERY_STACKS, value);
}

static const char *set_json(struct options *options, const char *value)
{
    options->config.json = true;
    return NULL;
}

static const char *set_timing(struct options *options, const char *value)
{
    options->config.timing = true;
    return NULL;
}

static const char *set_usage(struct options *options, const char *value)
{
    options->config.job.usage = true;
    return NULL;
}

static const char *set_rank_keys(struct options *options, const char *value)
{
    int choice = option_parse_choice(value, "auto all island");

    if (choice < 0)
        return "'auto', 'all' or 'island'";
    options->config.job.rank_keys = (enum key_scope)choice;
    return NULL;
}

static const char *set_topology(struct options *options, const char *value)
{
    options->config.slot.topology = value;
    return NULL;
}

static const char *set_gpus(struct options *options, const char *value)
{
    options->config.slot.gpus = value;
    return NULL;
}

static const char *set_verbose(struct options *options, const char *value)
{
    options->config.job.verbose = true;
    options->config.job.trace = ++options->verbose_count > 1;
    return NULL;
}

static const char *set_help(struct options *options, const char *value)
{
    options->wants_help = true;
    return NULL;
}

static const char *set_version(struct options *options, const char *value)
{
    options->wants_version = true;
    return NULL;
}

/* Table order is the order in which PCL_OPT_ variables are applied and in which
 * --help lists a group's options.  It also breaks ties in option_suggest(). */
const struct option_entry option_table[] = {
    {.name = "np",
     .value_name = "N",
     .aliases = {"-n", "--n", "--ntasks"},
     .set = set_ranks,
     .group = OPTION_GROUP_COMMON,
     .help = "start N ranks in total",
     .default_text = "one rank per CPU of each slot"},
    {.name = "per-slot",
     .value_name = "N",
     .aliases = {"-ppn", "--ppn"},
     .set = set_per_slot,
     .group = OPTION_GROUP_COMMON,
     .help = "start N ranks in each slot",
     .default_text = "ranks are spread over the slots by their size"},
    {.name = "per-gpu",
     .value_name = "N",
     .set = set_per_gpu,
     .group = OPTION_GROUP_COMMON,
     .help = "start N ranks for each GPU",
     .default_text = "GPUs do not affect the number of ranks"},
    {.name = "cpus-per-rank",
     .value_name = "N",
     .aliases = {"-c", "--cpus-per-task"},
     .set = set_cpus_per_rank,
     .group = OPTION_GROUP_COMMON,
     .help = "give each rank N CPUs, and set OMP_NUM_THREADS and similar "
             "variables to N",
     .default_text = "the slot's CPUs divided by its ranks"},
    {.name = "oversubscribe",
     .set = set_oversubscribe,
     .group = OPTION_GROUP_PLACEMENT,
     .help = "allow more ranks than a slot has CPUs"},
    {.name = "rank-by",
     .value_name = "host|slot",
     .set = set_rank_by,
     .group = OPTION_GROUP_PLACEMENT,
     .help =
         "give each host consecutive ranks, or number the ranks in slot order",
     .default_text = "host (slot if srun starts the launcher)"},
    {.name = "separate-slots",
     .set = set_separate_slots,
     .group = OPTION_GROUP_PLACEMENT,
     .help = "make each slot its own MPI node, with no shared memory between "
             "the slots of a host"},
    {.name = "bind-to",
     .value_name = "auto|core|numa|none",
     .set = set_bind_to,
     .group = OPTION_GROUP_PLACEMENT,
     .help = "bind each rank to cores or to NUMA nodes; auto binds to cores "
             "only if the job has exclusive use of them",
     .default_text = "auto"},
    {.name = "gpu-bind",
     .value_name = "own|slot|none",
     .set = set_gpu_bind,
     .group = OPTION_GROUP_PLACEMENT,
     .help = "make visible to a rank only its own GPUs, or all of its slot's "
             "GPUs; none sets no GPU variable",
     .default_text = "slot; own with --per-gpu or Slurm's --gpus-per-task, "
                     "unless --torch is given"},
    {.name = "nic-bind",
     .value_name = "near|none",
     .set = set_nic_bind,
     .group = OPTION_GROUP_PLACEMENT,
     .help = "make MPI use the NICs nearest to each rank, or let MPI choose",
     .default_text = "near"},
    {.name = "rank-keys",
     .value_name = "auto|all|island",
     .set = set_rank_keys,
     .group = OPTION_GROUP_ENVIRONMENT,
     .help = "let PMIx_Get return the keys of all ranks, or only of those on "
             "the caller's node, which starts large jobs faster",
     .default_text = "auto (all, up to 2048 ranks on 256 nodes)"},
    {.name = "export",
     .value_name = "NAME[=VALUE]",
     .aliases = {"-x"},
     .set = set_export,
     .group = OPTION_GROUP_COMMON,
     .help = "set an environment variable in every rank, to VALUE or to its "
             "value in slot 0; may be repeated",
     .default_text = "ranks inherit their own slot's environment"},
    {.name = "wdir",
     .value_name = "DIR",
     .aliases = {"-wd", "--wd", "--chdir"},
     .set = set_wdir,
     .group = OPTION_GROUP_ENVIRONMENT,
     .help = "start the ranks in the working directory DIR",
     .default_text = "the launcher's working directory"},
    {.name = "output",
     .value_name = "merged|local",
     .set = set_output,
     .group = OPTION_GROUP_ENVIRONMENT,
     .help = "send all ranks' output to slot 0, or leave it in each rank's own "
             "slot",
     .default_text = "merged"},
    {.name = "buffering",
     .value_name = "auto|line|full",
     .set = set_buffering,
     .group = OPTION_GROUP_ENVIRONMENT,
     .help = "have the ranks write standard output by the line, as -u does, or "
             "in blocks",
     .default_text = "auto (by the line for MPI programs)"},
    {.name = "label",
     .aliases = {"-l", "--tag-output", "-prepend-rank"},
     .set = set_label,
     .group = OPTION_GROUP_COMMON,
     .help = "prefix each line of output with [rank]"},
    {.name = "gang",
     .set = set_gang,
     .group = OPTION_GROUP_SLOTS,
     .help =
         "use the vanilla jobs of this HTCondor cluster as the slots; needs "
         "+WantIOProxy = true"},
    {.name = "local",
     .set = set_local,
     .group = OPTION_GROUP_SLOTS,
     .help = "use only this slot, even in a parallel job"},
    {.name = "script",
     .set = set_script,
     .group = OPTION_GROUP_COMMON,
     .help = "run the program once, as a job script whose mpirun, mpiexec and "
             "srun commands start ranks in the job's slots"},
    {.name = "slots",
     .value_name = "N",
     .set = set_slots,
     .group = OPTION_GROUP_COMMON,
     .help = "do a local test run: simulate a job of N slots on this machine",
     .default_text = "the batch job's slots, or else one slot"},
    {.name = "submit",
     .set = set_submit,
     .group = OPTION_GROUP_SUBMIT,
     .help = "with --slots, run this command as an HTCondor job, and print the "
             "job's id; with --dry-run, print the submit file instead"},
    {.name = "wait",
     .set = set_wait,
     .group = OPTION_GROUP_SUBMIT,
     .help = "show the submitted job's output as it comes, and exit with its "
             "status"},
    {.name = "transfer",
     .value_name = "PATH",
     .set = set_transfer,
     .group = OPTION_GROUP_SUBMIT,
     .help = "send this file or directory with the submitted job; may be "
             "repeated",
     .default_text = "the program, and the files that its arguments name"},
    {.name = "submit-line",
     .value_name = "TEXT",
     .set = set_submit_line,
     .group = OPTION_GROUP_SUBMIT,
     .help = "add this line, such as 'request_memory = 4GB', to the submit "
             "file; may be repeated",
     .default_text = "none"},
    {.name = "slot",
     .value_name = "I/N",
     .set = set_slot,
     .group = OPTION_GROUP_SLOTS,
     .help = "run as slot I (from 0) of N launchers that you start yourself; "
             "needs --rendezvous",
     .default_text = "the batch system numbers the slots"},
    {.name = "rendezvous",
     .value_name = "DIR",
     .set = set_rendezvous,
     .group = OPTION_GROUP_SLOTS,
     .help = "shared directory through which launchers started with --slot, "
             "--gang or by srun find each other",
     .default_text = "the submit directory (none for --slot)"},
    {.name = "fabric",
     .value_name = "auto|ucx|ofi|tcp",
     .set = set_fabric,
     .group = OPTION_GROUP_NETWORK,
     .help = "select the transport that MPI uses between nodes; auto lets MPI "
             "choose, unless only some hosts have RDMA",
     .default_text = "auto"},
    {.name = "ignore-memlock",
     .set = set_ignore_memlock,
     .group = OPTION_GROUP_NETWORK,
     .help = "run even if the locked-memory limit is too low for RDMA"},
    {.name = "network",
     .value_name = "IF|CIDR",
     .set = set_network,
     .group = OPTION_GROUP_NETWORK,
     .help = "use only these interfaces or subnets for TCP, in the launcher "
             "and in MPI",
     .default_text = "the best network that connects all hosts"},
    {.name = "ports",
     .value_name = "LO-HI",
     .set = set_ports,
     .group = OPTION_GROUP_NETWORK,
     .help = "listen only on these TCP ports, in the launcher and in MPI",
     .default_text = "the HTCondor pool's port range, or any port"},
    {.name = "join-timeout",
     .value_name = "TIME",
     .set = set_join_timeout,
     .group = OPTION_GROUP_FAILURES,
     .help = "give up if the slots have not all joined after TIME",
     .default_text = "1200 s (120 s if srun starts the launcher)"},
    {.name = "peer-timeout",
     .value_name = "TIME",
     .set = set_peer_timeout,
     .group = OPTION_GROUP_FAILURES,
     .help = "give up on a slot that has been silent for TIME",
     .default_text = "60 s"},
    {.name = "grace",
     .value_name = "TIME",
     .set = set_grace,
     .group = OPTION_GROUP_FAILURES,
     .help = "after forwarding SIGTERM, SIGINT or SIGHUP to the ranks, wait "
             "TIME before sending SIGKILL",
     .default_text = "25 s"},
    {.name = "timeout",
     .value_name = "TIME",
     .set = set_timeout,
     .group = OPTION_GROUP_FAILURES,
     .help = "end the job if the ranks run for longer than TIME",
     .default_text = "0 (no limit)"},
    {.name = "restarts",
     .value_name = "N",
     .set = set_restarts,
     .group = OPTION_GROUP_FAILURES,
     .help = "after a failed rank, or a lost slot of a gang, start the ranks "
             "again, up to N times",
     .default_text = "0"},
    {.name = "keep-going",
     .set = set_keep_going,
     .group = OPTION_GROUP_FAILURES,
     .help = "let the other ranks continue when a rank fails"},
    {.name = "strict",
     .set = set_strict,
     .group = OPTION_GROUP_FAILURES,
     .help = "exit with 125 after a notice of singletons, or of files that "
             "conflict or will not return"},
    {.name = "sync",
     .value_name = "auto|on|off",
     .set = set_sync,
     .group = OPTION_GROUP_FILES,
     .help = "when the ranks end, bring every slot's new and changed files to "
             "slot 0",
     .default_text = "auto (on if the launcher is an HTCondor job's executable "
                     "and HTCondor transfers the files)"},
    {.name = "sync-exclude",
     .value_name = "GLOB",
     .set = set_sync_exclude,
     .group = OPTION_GROUP_FILES,
     .help = "leave the files that match GLOB where they are; may be repeated",
     .default_text = "none"},
    {.name = "broadcast",
     .value_name = "PATH",
     .set = set_broadcast,
     .group = OPTION_GROUP_FILES,
     .help = "read this file or directory once from the submit directory, and "
             "give every slot a copy; may be repeated",
     .default_text = "none"},
    {.name = "torch",
     .set = set_torch,
     .group = OPTION_GROUP_ENVIRONMENT,
     .help = "set the variables that PyTorch and torchrun need"},
    {.name = "dry-run",
     .set = set_dry_run,
     .group = OPTION_GROUP_DIAGNOSTICS,
     .help = "print each rank's placement, and start no ranks"},
    {.name = "report",
     .aliases = {"--report-bindings"},
     .set = set_report,
     .group = OPTION_GROUP_DIAGNOSTICS,
     .help = "print each rank's placement, then run"},
    {.name = "check",
     .set = set_check,
     .group = OPTION_GROUP_DIAGNOSTICS,
     .help = "test the hosts and the network, and start no ranks"},
    {.name = "status",
     .value_name = "JOB",
     .set = set_status,
     .group = OPTION_GROUP_DIAGNOSTICS,
     .help = "show what a running job's ranks are doing; JOB is an HTCondor or "
             "Slurm job id, or a local launcher's PID",
     .default_text = "none"},
    {.name = "stacks",
     .value_name = "JOB",
     .set = set_stacks,
     .group = OPTION_GROUP_DIAGNOSTICS,
     .help = "show the stacks of a running job's ranks",
     .default_text = "none"},
    {.name = "json",
     .set = set_json,
     .group = OPTION_GROUP_DIAGNOSTICS,
     .help = "make --dry-run, --report, --check or --status print JSON"},
    {.name = "topology",
     .value_name = "FILE",
     .set = set_topology,
     .group = OPTION_GROUP_DIAGNOSTICS,
     .help = "with --dry-run, plan for the machine that this hwloc XML file "
             "describes",
     .default_text = "this machine"},
    {.name = "gpus",
     .value_name = "LIST",
     .set = set_gpus,
     .group = OPTION_GROUP_DIAGNOSTICS,
     .help = "with --dry-run, assume that the slot has the GPUs with these "
             "comma-separated ids",
     .default_text = "all of the slot's GPUs"},
    {.name = "timing",
     .set = set_timing,
     .group = OPTION_GROUP_DIAGNOSTICS,
     .help = "print how long each phase of the job took"},
    {.name = "usage",
     .set = set_usage,
     .group = OPTION_GROUP_DIAGNOSTICS,
     .help = "at the end, print each slot's CPU time and peak memory, and "
             "suggest a memory request"},
    {.name = "verbose",
     .aliases = {"-v"},
     .set = set_verbose,
     .group = OPTION_GROUP_DIAGNOSTICS,
     .help = "log each slot as it joins, and each variable that is added to "
             "the ranks' environment; with -v -v, also each change of state"},
    {.name = "help",
     .aliases = {"-h"},
     .set = set_help,
     .group = OPTION_GROUP_COMMON,
     .help = "print this help and exit"},
    {.name = "version",
     .aliases = {"-V"},
     .set = set_version,
     .group = OPTION_GROUP_COMMON,
     .help = "print the version and exit"},
    {.name = NULL},
};

bool option_is_per_step(const struct option_entry *entry)
{
    return option_parse_choice(
               entry->name,
               "np per-slot per-gpu cpus-per-rank oversubscribe rank-by local "
               "bind-to gpu-bind nic-bind export wdir label grace timeout "
               "buffering keep-going torch dry-run report json verbose help "
               "version") >= 0;
}

/* The job's -x, --wdir and -v are written from their results. */
bool option_is_passed_on(const struct option_entry *entry)
{
    return entry->group != OPTION_GROUP_SUBMIT &&
           option_parse_choice(entry->name,
                               "slots dry-run export wdir verbose") < 0;
}
