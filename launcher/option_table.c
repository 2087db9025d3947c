#include "option_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/job_limits.h"
#include "base/text.h"
#include "batch/local_slots.h"
#include "option_value.h"

#define DURATION "a time such as 90, 5m or 1:30:00"

static const char *set_ranks(struct options *options, const char *value)
{
    return text_to_int(value, 1, RANKS_MAX,
                       &options->config.settings.plan.counts.ranks) < 0
               ? "a number of ranks from 1 to 1048576"
               : NULL;
}

static const char *set_per_slot(struct options *options, const char *value)
{
    return text_to_int(value, 1, SLOT_RANKS_MAX,
                       &options->config.settings.plan.counts.ranks_per_slot) < 0
               ? "a number of ranks from 1 to 16384"
               : NULL;
}

static const char *set_per_gpu(struct options *options, const char *value)
{
    return text_to_int(value, 1, SLOT_RANKS_MAX,
                       &options->config.settings.plan.counts.ranks_per_gpu) < 0
               ? "a number of ranks from 1 to 16384"
               : NULL;
}

static const char *set_cpus_per_rank(struct options *options, const char *value)
{
    return text_to_int(value, 1, SLOT_CPUS_MAX,
                       &options->config.settings.plan.counts.cpus_per_rank) < 0
               ? "a number of CPUs from 1 to 65536"
               : NULL;
}

static const char *set_oversubscribe(struct options *options, const char *value)
{
    options->config.settings.plan.counts.oversubscribe = true;
    return NULL;
}

static const char *set_rank_by(struct options *options, const char *value)
{
    bool by_slot = strcmp(value, "slot") == 0;

    options->config.has_rank_order = true;
    options->config.settings.plan.order = by_slot ? RANK_BY_SLOT : RANK_BY_HOST;
    return by_slot || strcmp(value, "host") == 0 ? NULL : "'host' or 'slot'";
}

static const char *set_separate_slots(struct options *options,
                                      const char *value)
{
    options->config.settings.separate_slots = true;
    return NULL;
}

static const char *set_bind_to(struct options *options, const char *value)
{
    int choice = option_parse_choice(value, "auto core numa none");

    if (choice < 0)
        return "'auto', 'core', 'numa' or 'none'";
    options->config.settings.placement.cpus = (enum cpu_binding)choice;
    return NULL;
}

static const char *set_gpu_bind(struct options *options, const char *value)
{
    int choice = option_parse_choice(value, "own slot none");

    if (choice < 0)
        return "'own', 'slot' or 'none'";
    options->config.settings.placement.gpus =
        (enum gpu_binding)(GPU_BIND_OWN + choice);
    return NULL;
}

static const char *set_nic_bind(struct options *options, const char *value)
{
    int choice = option_parse_choice(value, "near none");

    options->config.settings.placement.leave_nics = choice == 1;
    return choice < 0 ? "'near' or 'none'" : NULL;
}

/* A bare name takes slot 0's value to every slot, as with mpirun. */
static const char *set_export(struct options *options, const char *value)
{
    struct strv *exports = &options->config.settings.exports;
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
    const char *own = getenv(value);
    if (own)
        strv_setenv(exports, value, own);
    return NULL;
}

static const char *set_wdir(struct options *options, const char *value)
{
    if (!value[0] || strlen(value) >= INVENTORY_TEXT_MAX)
        return "the path of a directory, of at most 4095 bytes";
    free(options->config.settings.directory);
    options->config.settings.directory = xstrdup(value);
    return NULL;
}

static const char *set_output(struct options *options, const char *value)
{
    bool local = strcmp(value, "local") == 0;

    options->config.settings.local_output = local;
    return local || strcmp(value, "merged") == 0 ? NULL : "'merged' or 'local'";
}

static const char *set_label(struct options *options, const char *value)
{
    options->config.settings.label = true;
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
               ? "a number of slots from 1 to 4096"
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
    options->config.settings.fabric = (enum fabric)choice;
    return NULL;
}

static const char *set_network(struct options *options, const char *value)
{
    if (!address_list_is_valid(value))
        return "interfaces or subnets, as in eth1 or 10.1.0.0/16, in 1024 "
               "bytes";
    free(options->config.settings.network);
    options->config.settings.network = xstrdup(value);
    return NULL;
}

static const char *set_ignore_memlock(struct options *options,
                                      const char *value)
{
    options->config.settings.ignore_memlock = true;
    return NULL;
}

static const char *set_check(struct options *options, const char *value)
{
    options->config.settings.check = true;
    return NULL;
}

static const char *set_ports(struct options *options, const char *value)
{
    int pair[2];

    if (option_parse_pair(value, '-', 1, UINT16_MAX, pair) < 0 ||
        pair[0] > pair[1])
        return "LO-HI, two ports from 1 to 65535, the lower first";
    options->config.settings.low_port = pair[0];
    options->config.settings.high_port = pair[1];
    return NULL;
}

static const char *set_join_timeout(struct options *options, const char *value)
{
    double seconds = 0;

    if (option_parse_seconds(value, &seconds) < 0 || seconds <= 0)
        return DURATION ", above 0";
    options->config.join_timeout = seconds;
    options->config.has_join_timeout = true;
    return NULL;
}

static const char *set_peer_timeout(struct options *options, const char *value)
{
    double seconds = 0;

    if (option_parse_seconds(value, &seconds) < 0 || seconds < 0.1 ||
        seconds > 7 * 86400)
        return DURATION ", from 0.1 s to 7 days";
    options->config.settings.peer_timeout_ms = (int)(seconds * 1000);
    return NULL;
}

static const char *set_grace(struct options *options, const char *value)
{
    return option_parse_seconds(value, &options->config.grace) < 0 ? DURATION
                                                                   : NULL;
}

static const char *set_timeout(struct options *options, const char *value)
{
    return option_parse_seconds(value, &options->config.timeout) < 0 ? DURATION
                                                                     : NULL;
}

static const char *set_keep_going(struct options *options, const char *value)
{
    options->config.settings.keep_going = true;
    return NULL;
}

static const char *set_torch(struct options *options, const char *value)
{
    options->config.settings.torch = true;
    return NULL;
}

static const char *set_dry_run(struct options *options, const char *value)
{
    options->config.settings.dry_run = true;
    return NULL;
}

static const char *set_report(struct options *options, const char *value)
{
    options->config.report = true;
    return NULL;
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

static const char *set_rank_keys(struct options *options, const char *value)
{
    int choice = option_parse_choice(value, "auto all island");

    if (choice < 0)
        return "'auto', 'all' or 'island'";
    options->config.settings.rank_keys = (enum key_scope)choice;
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
    options->config.settings.verbose = true;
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

const struct option_entry option_table[] = {
    {"np",
     "N",
     {"-n", "--n", "--ntasks"},
     set_ranks,
     "ranks in all (one for each slot CPU)"},
    {"per-slot", "N", {"-ppn", "--ppn"}, set_per_slot, "ranks in each slot"},
    {"per-gpu", "N", {NULL}, set_per_gpu, "ranks for each GPU"},
    {"cpus-per-rank",
     "N",
     {"-c", "--cpus-per-task"},
     set_cpus_per_rank,
     "CPUs for each rank; sets the thread counts"},
    {"oversubscribe",
     NULL,
     {NULL},
     set_oversubscribe,
     "allow more ranks than a slot has CPUs"},
    {"rank-by",
     "host|slot",
     {NULL},
     set_rank_by,
     "number the ranks by host or by slot (host)"},
    {"separate-slots",
     NULL,
     {NULL},
     set_separate_slots,
     "share no memory between the slots of a host"},
    {"bind-to",
     "auto|core|numa|none",
     {NULL},
     set_bind_to,
     "pin ranks to CPUs (auto: if the job owns them)"},
    {"gpu-bind",
     "own|slot|none",
     {NULL},
     set_gpu_bind,
     "GPUs that a rank sees (slot; own if --per-gpu)"},
    {"nic-bind",
     "near|none",
     {NULL},
     set_nic_bind,
     "steer MPI to the nearest ports (near)"},
    {"rank-keys",
     "auto|all|island",
     {NULL},
     set_rank_keys,
     "ranks that PMIx_Get knows (all, unless many)"},
    {"export",
     "NAME[=VALUE]",
     {"-x"},
     set_export,
     "set a variable in every rank"},
    {"wdir",
     "DIR",
     {"-wd", "--wd", "--chdir"},
     set_wdir,
     "start the ranks in DIR"},
    {"output",
     "merged|local",
     {NULL},
     set_output,
     "all at slot 0, or each slot its own (merged)"},
    {"label",
     NULL,
     {"-l", "--tag-output", "-prepend-rank"},
     set_label,
     "begin each line of output with [rank]"},
    {"local",
     NULL,
     {NULL},
     set_local,
     "use only this slot, even in a parallel job"},
    {"slots", "N", {NULL}, set_slots, "rehearse with N slots on this machine"},
    {"slot",
     "I/N",
     {NULL},
     set_slot,
     "be slot I of N that something else started"},
    {"rendezvous",
     "DIR",
     {NULL},
     set_rendezvous,
     "the shared directory in which those meet"},
    {"fabric",
     "auto|ucx|ofi|tcp",
     {NULL},
     set_fabric,
     "what MPI is to use between nodes (auto)"},
    {"ignore-memlock",
     NULL,
     {NULL},
     set_ignore_memlock,
     "run though the limit is too low for RDMA"},
    {"network",
     "IF|CIDR",
     {NULL},
     set_network,
     "for all TCP traffic (one that is shown to work)"},
    {"ports",
     "LO-HI",
     {NULL},
     set_ports,
     "for all TCP traffic (the pool's, or any)"},
    {"join-timeout",
     "TIME",
     {NULL},
     set_join_timeout,
     "for all slots to arrive (1200)"},
    {"peer-timeout",
     "TIME",
     {NULL},
     set_peer_timeout,
     "of silence, after which a slot is lost (60)"},
    {"grace", "TIME", {NULL}, set_grace, "from SIGTERM to SIGKILL (25)"},
    {"timeout", "TIME", {NULL}, set_timeout, "for the ranks to finish (none)"},
    {"keep-going",
     NULL,
     {NULL},
     set_keep_going,
     "a rank that fails does not end the job"},
    {"torch",
     NULL,
     {NULL},
     set_torch,
     "set the variables of PyTorch and torchrun"},
    {"dry-run",
     NULL,
     {NULL},
     set_dry_run,
     "print every rank's place, and start nothing"},
    {"report", NULL, {"--report-bindings"}, set_report, "print that, and run"},
    {"check",
     NULL,
     {NULL},
     set_check,
     "test the hosts and fabric, and start nothing"},
    {"json", NULL, {NULL}, set_json, "print the places or findings as JSON"},
    {"topology",
     "FILE",
     {NULL},
     set_topology,
     "dry-run on the machine in this hwloc XML"},
    {"gpus", "LIST", {NULL}, set_gpus, "dry-run with these GPUs (all)"},
    {"timing", NULL, {NULL}, set_timing, "show how long each phase took"},
    {"verbose",
     NULL,
     {"-v"},
     set_verbose,
     "show the slots and each variable that is set"},
    {"help", NULL, {"-h"}, set_help, "show this help"},
    {"version", NULL, {"-V"}, set_version, "show the version"},
    {NULL, NULL, {NULL}, NULL, NULL},
};
