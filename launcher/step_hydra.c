/* The options of Hydra, the mpiexec of MPICH, with those that Intel MPI adds.
 */
#include <stdlib.h>
#include <string.h>

#include "base/job_limits.h"
#include "option_value.h"
#include "step_host_list.h"

static void set_per_host(struct step_line *line, const char *value)
{
    step_set_per_slot(line, value);
    line->request->layout.wraps = true;
}

static void set_host(struct step_line *line, const char *value)
{
    host_list_parse(line, value, 1, &step_line_app(line)->hosts);
}

static void set_hosts(struct step_line *line, const char *value)
{
    host_list_parse(line, value, 1, &line->hosts);
}

static void set_host_file(struct step_line *line, const char *value)
{
    host_list_read(line, value, 1, &line->hosts);
}

static void set_global_variable(struct step_line *line, const char *value)
{
    step_line_export(line, &line->request->options.exports, "", line->key,
                     value);
}

static void set_variable(struct step_line *line, const char *value)
{
    step_line_export(line, &step_line_app(line)->exports, "", line->key, value);
}

static void set_all_variables(struct step_line *line, const char *value)
{
    line->drops_environment = false;
}

static void set_global_list(struct step_line *line, const char *value)
{
    line->drops_environment = true;
    strv_split(&line->kept, value ? value : "", ",");
}

static void set_list(struct step_line *line, const char *value)
{
    line->has_program_environment = true;
    set_global_list(line, value);
}

static void set_global_directory(struct step_line *line, const char *value)
{
    free(line->request->options.directory);
    line->request->options.directory = value[0] ? xstrdup(value) : NULL;
}

static void set_gpus_per_rank(struct step_line *line, const char *value)
{
    struct step_request *request = line->request;

    if (strcmp(value, "0") == 0) {
        request->options.placement.gpus = GPU_BIND_NONE;
    } else if (!step_word_is(value, "auto")) {
        step_line_set_count(line, value, SLOT_RANKS_MAX,
                            &request->layout.gpus_per_rank);
        request->options.placement.gpus = GPU_BIND_OWN;
    }
}

static void set_output(struct step_line *line, const char *value)
{
    step_line_set_file(line, value, &line->streams.output);
}

static void set_errors(struct step_line *line, const char *value)
{
    step_line_set_file(line, value, &line->streams.errors);
}

const struct step_option hydra_options[] = {
    {"n np", ONE_VALUE, step_set_ranks, NULL},
    {"ppn perhost grr", ONE_VALUE, set_per_host, NULL},
    {"rr", NO_VALUE, step_set_cyclic, NULL},
    {"host", ONE_VALUE, set_host, NULL},
    {"hosts hostlist", ONE_VALUE, set_hosts, NULL},
    {"f hostfile machinefile machine", ONE_VALUE, set_host_file, NULL},
    {"nolocal skip-launch-node", NO_VALUE, step_set_no_local, NULL},
    {"bind-to", ONE_VALUE, step_set_binding, NULL},
    {"gpus-per-proc g", ONE_VALUE, set_gpus_per_rank, NULL},
    {"genv", TWO_VALUES, set_global_variable, NULL},
    {"env", TWO_VALUES, set_variable, NULL},
    {"genvall envall", NO_VALUE, set_all_variables, NULL},
    {"genvnone", NO_VALUE, set_global_list, NULL},
    {"genvlist", ONE_VALUE, set_global_list, NULL},
    {"envnone", NO_VALUE, set_list, NULL},
    {"envlist", ONE_VALUE, set_list, NULL},
    {"wdir", ONE_VALUE, step_set_directory, NULL},
    {"gwdir", ONE_VALUE, set_global_directory, NULL},
    {"configfile", ONE_VALUE, step_set_programs, NULL},
    {"s", ONE_VALUE, step_set_stdin, NULL},
    {"l prepend-rank", NO_VALUE, step_set_label, NULL},
    {"prepend-pattern", ONE_VALUE, step_set_label, NULL},
    {"outfile-pattern outfile", ONE_VALUE, set_output, NULL},
    {"errfile-pattern errfile", ONE_VALUE, set_errors, NULL},
    {"disable-auto-cleanup", NO_VALUE, step_set_keep_going, NULL},
    {"print-rank-map", NO_VALUE, step_set_report, NULL},
    {"v verbose", NO_VALUE, step_set_verbose, NULL},
    {"h help", NO_VALUE, step_set_help, NULL},
    {"V version info", NO_VALUE, step_set_version, NULL},
    {"enable-x disable-x print-all-exitcodes profile pmi-port ordered-output "
     "enable-auto-cleanup enable-hostname-propagation "
     "disable-hostname-propagation silent-abort noconf cleanup",
     NO_VALUE, step_ignore, NULL},
    {"map-by membind topolib launcher launcher-exec bootstrap bootstrap-exec "
     "bootstrap-exec-args r rsh rmk demux iface localhost usize order-nodes "
     "branch-count binding",
     ONE_VALUE, step_ignore, NULL},
    {"nameserver", ONE_VALUE, NULL,
     "the launcher serves published names itself, so leave it out"},
    {"path gpath", ONE_VALUE, NULL, "name the program by its path"},
    {"genvexcl envexcl", ONE_VALUE, NULL, "use env -u before the command"},
    {"gdb gdba gtool gtoolfile trace t check_mpi aps mps tune", OPTIONAL_VALUE,
     NULL, "start the tool as the step's program, or preload its library"},
    {NULL, NO_VALUE, NULL, NULL},
};

static void hydra_finish(struct step_line *line)
{
    const char *timeout = getenv("MPIEXEC_TIMEOUT");

    if (timeout && line->request->timeout <= 0)
        option_parse_seconds(timeout, &line->request->timeout);
}

const struct step_tool hydra_tool = {
    .tables = {hydra_options},
    .long_dashes = "-",
    .version = "HYDRA build details:\n    Version: 4.0.0",
    .distribution = DISTRIBUTE_PACK,
    .finish = hydra_finish,
};
