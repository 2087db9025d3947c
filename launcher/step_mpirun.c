/* The options of Open MPI's mpirun, versions 4 and 5.  Scripts call Hydra by
 * that name too, so its options are read where Open MPI has none alike. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/job_limits.h"
#include "base/text.h"
#include "step_host_list.h"

/* Open MPI takes 0 to mean all that fit. */
static void set_ranks(struct step_line *line, const char *value)
{
    if (strcmp(value, "0") == 0)
        step_line_app(line)->ranks = 0;
    else
        step_set_ranks(line, value);
}

static void set_hosts(struct step_line *line, const char *value)
{
    line->merges_hosts = true;
    if (value[0] == '!')
        host_list_parse(line, value + strspn(value, "!^"), 0,
                        &line->request->layout.excluded_hosts);
    else
        host_list_parse(line, value, 1, &step_line_app(line)->hosts);
}

/* A file before the first program also serves those that name no hosts. */
static void set_host_file(struct step_line *line, const char *value)
{
    line->merges_hosts = true;
    host_list_read(line, value, 0,
                   line->request->apps.count > 1 ? &step_line_app(line)->hosts
                                                 : &line->hosts);
}

static void set_one_per_slot(struct step_line *line, const char *value)
{
    step_set_per_slot(line, "1");
}

static void set_pack(struct step_line *line, const char *value)
{
    line->request->layout.distribution = DISTRIBUTE_PACK;
}

static void set_no_oversubscribe(struct step_line *line, const char *value)
{
    line->request->options.plan.counts.oversubscribe = false;
}

static void map_per_object(struct step_line *line, const char *count,
                           const char *object)
{
    if (step_word_is(object, "node board slot"))
        step_set_per_slot(line, count);
    else if (step_word_is(object, "socket package"))
        step_set_per_package(line, count);
    else if (step_word_is(object, "numa"))
        step_line_set_count(line, count, SLOT_RANKS_MAX,
                            &line->request->layout.ranks_per_numa);
    else if (!step_word_is(object, "core hwthread") || strcmp(count, "1") != 0)
        step_line_fail(line, "count by node, socket or numa",
                       "%s with %.20s ranks for each %.20s is not supported",
                       line->spelling, count, object);
}

/* Apply one word of a mapping.  Return false if it is unknown. */
static bool map_word(struct step_line *line, const char *word)
{
    struct step_layout *layout = &line->request->layout;

    if (strncasecmp(word, "pe=", strlen("pe=")) == 0)
        step_set_cpus_per_rank(line, word + strlen("pe="));
    else if (step_word_is(word, "node"))
        layout->distribution = DISTRIBUTE_CYCLIC;
    else if (step_word_is(word, "span") && !layout->distribution)
        layout->distribution = DISTRIBUTE_SPREAD;
    else if (step_word_is(word, "seq"))
        line->follows_list = true;
    else if (step_word_is(word, "oversubscribe"))
        step_set_oversubscribe(line, NULL);
    else if (step_word_is(word, "nooversubscribe"))
        set_no_oversubscribe(line, NULL);
    else if (step_word_is(word, "nolocal"))
        step_set_no_local(line, NULL);
    else if (step_word_is(word, "socket package numa board l1cache l2cache "
                                "l3cache dist span hwtcpus corecpus inherit "
                                "noinherit ordered"))
        step_ignore(line, word);
    else
        return step_word_is(word, "slot core hwthread");
    return true;
}

static void set_mapping(struct step_line *line, const char *value)
{
    struct strv words = {0};
    size_t next = 0;

    strv_split(&words, value, ":,");
    if (words.count >= 3 && step_word_is(words.items[0], "ppr")) {
        map_per_object(line, words.items[1], words.items[2]);
        next = 3;
    }
    while (next < words.count && map_word(line, words.items[next]))
        next++;
    if (next < words.count || next == 0)
        step_line_refuse(line, value,
                         "use slot, core, socket, numa, node, seq or "
                         "ppr:N:node, with any PE=N or OVERSUBSCRIBE");
    strv_release(&words);
}

static void set_ppr(struct step_line *line, const char *value)
{
    char *mapping = xasprintf("ppr:%s", value);

    set_mapping(line, mapping);
    free(mapping);
}

static void set_ranking(struct step_line *line, const char *value)
{
    char *level = xstrndup(value, strcspn(value, ":"));
    bool by_node = step_word_is(level, "node");

    line->request->layout.ranks_per_turn = by_node;
    line->ranks_by_slot = !by_node;
    if (step_word_is(level, "socket package numa board l1cache l2cache l3cache "
                            "span"))
        step_ignore(line, value);
    else if (!step_word_is(level, "node slot core hwthread fill"))
        step_line_expect(line, "a level such as slot, core or node", value);
    free(level);
}

static void set_bind_core(struct step_line *line, const char *value)
{
    step_set_binding(line, "core");
}

static void set_bind_socket(struct step_line *line, const char *value)
{
    step_set_binding(line, "socket");
}

static void set_bind_none(struct step_line *line, const char *value)
{
    step_set_binding(line, "none");
}

static void set_export(struct step_line *line, const char *value)
{
    step_line_export_item(line, &step_line_app(line)->exports, value);
}

/* Return whether the MCA parameter NAME, set to VALUE, allows oversubscription.
 * Scripts set these where they cannot change the command line. */
static bool parameter_oversubscribes(const char *name, const char *value)
{
    if (step_word_is(name, "rmaps_base_oversubscribe"))
        return step_word_is(value, "1 true yes");
    return step_word_is(name, "rmaps_default_mapping_policy") &&
           strcasestr(value, ":oversubscribe");
}

static void set_runtime_mca(struct step_line *line, const char *value)
{
    if (parameter_oversubscribes(line->key, value))
        step_set_oversubscribe(line, NULL);
    else
        step_ignore(line, line->key);
}

static void set_mca(struct step_line *line, const char *value)
{
    if (parameter_oversubscribes(line->key, value))
        step_set_oversubscribe(line, NULL);
    step_line_export(line, &line->request->options.exports, "OMPI_MCA_",
                     line->key, value);
}

static void set_pmix_mca(struct step_line *line, const char *value)
{
    step_line_export(line, &line->request->options.exports, "PMIX_MCA_",
                     line->key, value);
}

static void set_parameter_files(struct step_line *line, const char *value)
{
    step_line_export(line, &line->request->options.exports, "OMPI_MCA_",
                     "mca_base_param_file_prefix", value);
}

static void set_merge(struct step_line *line, const char *value)
{
    line->streams.merges = true;
}

/* Open MPI's 0 asks for no buffering, 1 for lines and 2 for blocks. */
static void set_buffering(struct step_line *line, const char *value)
{
    if (!step_word_is(value, "0 1 2"))
        step_line_expect(line, "0, 1 or 2", value);
    line->request->options.buffering =
        step_word_is(value, "2") ? BUFFERING_FULL : BUFFERING_LINE;
}

static void set_output(struct step_line *line, const char *value)
{
    struct strv words = {0};

    strv_split(&words, value, ",:");
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];

        if (step_word_is(word, "tag tag-detailed tag-fullname rank"))
            step_set_label(line, NULL);
        else if (step_word_is(word, "merge merge-stderr-to-stdout"))
            set_merge(line, NULL);
        else if (step_word_is(word, "timestamp raw"))
            step_ignore(line, word);
        else
            step_line_refuse(line, word, "redirect the output, and add -l");
    }
    strv_release(&words);
}

static void set_display(struct step_line *line, const char *value)
{
    if (strcasestr(value, "map") || strcasestr(value, "bind"))
        step_set_report(line, NULL);
    else
        step_ignore(line, value);
}

static void set_fault_tolerance(struct step_line *line, const char *value)
{
    if (!step_word_is(value, "no false 0"))
        step_line_refuse(line, value,
                         "use --enable-recovery to let the other ranks go on");
}

static const struct step_option mpirun_options[] = {
    {"n np c", ONE_VALUE, set_ranks, NULL},
    {"N npernode", ONE_VALUE, step_set_per_slot, NULL},
    {"pernode", NO_VALUE, set_one_per_slot, NULL},
    {"npersocket", ONE_VALUE, step_set_per_package, NULL},
    {"cpus-per-proc cpus-per-rank", ONE_VALUE, step_set_cpus_per_rank, NULL},
    {"H host", ONE_VALUE, set_hosts, NULL},
    {"hostfile machinefile default-hostfile", ONE_VALUE, set_host_file, NULL},
    {"nolocal", NO_VALUE, step_set_no_local, NULL},
    {"map-by", ONE_VALUE, set_mapping, NULL},
    {"ppr", ONE_VALUE, set_ppr, NULL},
    {"rank-by", ONE_VALUE, set_ranking, NULL},
    {"bynode loadbalance", NO_VALUE, step_set_cyclic, NULL},
    {"byslot bycore", NO_VALUE, set_pack, NULL},
    {"oversubscribe", NO_VALUE, step_set_oversubscribe, NULL},
    {"nooversubscribe", NO_VALUE, set_no_oversubscribe, NULL},
    {"bind-to", ONE_VALUE, step_set_binding, NULL},
    {"bind-to-core", NO_VALUE, set_bind_core, NULL},
    {"bind-to-socket", NO_VALUE, set_bind_socket, NULL},
    {"bind-to-none", NO_VALUE, set_bind_none, NULL},
    {"x", ONE_VALUE, set_export, NULL},
    {"mca gmca omca gomca", TWO_VALUES, set_mca, NULL},
    {"pmixmca gpmixmca", TWO_VALUES, set_pmix_mca, NULL},
    {"prtemca", TWO_VALUES, set_runtime_mca, NULL},
    {"am", ONE_VALUE, set_parameter_files, NULL},
    {"wdir wd", ONE_VALUE, step_set_directory, NULL},
    {"app", ONE_VALUE, step_set_programs, NULL},
    {"stdin", ONE_VALUE, step_set_stdin, NULL},
    {"tag-output", NO_VALUE, step_set_label, NULL},
    {"merge-stderr-to-stdout", NO_VALUE, set_merge, NULL},
    {"output", ONE_VALUE, set_output, NULL},
    {"stream-buffering", ONE_VALUE, set_buffering, NULL},
    {"timeout", ONE_VALUE, step_set_timeout, NULL},
    {"enable-recovery", NO_VALUE, step_set_keep_going, NULL},
    {"with-ft", ONE_VALUE, set_fault_tolerance, NULL},
    {"report-bindings display-map display-devel-map", NO_VALUE, step_set_report,
     NULL},
    {"display", ONE_VALUE, set_display, NULL},
    {"do-not-launch", NO_VALUE, step_set_dry_run, NULL},
    {"v verbose", NO_VALUE, step_set_verbose, NULL},
    {"h help", OPTIONAL_VALUE, step_set_help, NULL},
    {"V version", NO_VALUE, step_set_version, NULL},
    {"allow-run-as-root q quiet use-hwthread-cpus bysocket noprefix s "
     "preload-binary timestamp-output display-allocation "
     "display-devel-allocation display-topo display-diffable-map d debug-devel "
     "debug-daemons debug-daemons-file leave-session-attached show-progress "
     "disable-recovery do-not-resolve novm use-regexp get-stack-traces "
     "report-state-on-timeout report-child-jobs-separately "
     "no-ready-msg",
     NO_VALUE, step_ignore, NULL},
    {"prefix cpu-set cpu-list slot-list launch-agent tmpdir max-vm-size "
     "personality preload-files forward-signals arch",
     ONE_VALUE, step_ignore, NULL},
    {"rf rankfile", ONE_VALUE, NULL, "use --host, with --map-by seq for order"},
    {"output-filename xml-file", ONE_VALUE, NULL,
     "redirect the output, and add --tag-output"},
    {"xml", NO_VALUE, NULL, "use --tag-output"},
    {"tune", ONE_VALUE, NULL, "give the file's settings as --mca and -x"},
    {"path", ONE_VALUE, NULL, "name the program by its path"},
    {"set-cwd-to-session-dir", NO_VALUE, NULL, "use --wdir"},
    {"xterm debug debugger tv output-proctable stop-on-exec stop-in-init "
     "stop-in-app",
     OPTIONAL_VALUE, NULL, "start the debugger as the step's program"},
    {"continuous max-restarts", OPTIONAL_VALUE, NULL,
     "repeat the step in the script"},
    {"runtime-options", ONE_VALUE, NULL,
     "use --timeout, --enable-recovery or --do-not-launch"},
    {"dvm hnp ompi-server report-uri report-pid report-events add-host "
     "add-hostfile index-argv-by-rank cf cartofile",
     OPTIONAL_VALUE, NULL, "it needs Open MPI's own daemons, so leave it out"},
    {NULL, NO_VALUE, NULL, NULL},
};

static bool variable_oversubscribes(const char *variable)
{
    const char *value = getenv(variable);

    return value &&
           parameter_oversubscribes(variable + strlen("OMPI_MCA_"), value);
}

static void mpirun_finish(struct step_line *line)
{
    struct step_layout *layout = &line->request->layout;

    if (line->ranks_by_slot && layout->distribution == DISTRIBUTE_CYCLIC)
        layout->distribution = DISTRIBUTE_SPREAD;
    if (variable_oversubscribes("OMPI_MCA_rmaps_base_oversubscribe") ||
        variable_oversubscribes("PRTE_MCA_rmaps_default_mapping_policy"))
        step_set_oversubscribe(line, NULL);
    hydra_tool.finish(line);
}

const struct step_tool mpirun_tool = {
    .tables = {mpirun_options, hydra_options},
    .long_dashes = "--",
    .version = "mpirun (Open MPI) 4.1.0",
    .distribution = DISTRIBUTE_PACK,
    .finish = mpirun_finish,
};
