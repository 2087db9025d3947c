/* Tests of what a step's command line means, apart from its slots. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../programs/step_site.h"
#include "base/file.h"
#include "unit.h"

/* Replace *REQUEST with that of COMMAND, which must be valid. */
static void request_read(struct step_request *request, const char *command)
{
    struct step_line line;

    step_request_release(request);
    site_read(command, &line, request);
    assert_string_equal(line.error.text, "");
    step_line_release(&line);
}

#define assert_list(strv, expected)                                            \
    assert_string_and_free(strv_join(&(strv)), expected)

static void variables_and_directories_have_scopes(void **state)
{
    struct step_request request = {0};

    request_read(&request,
                 "mpirun -x A=1 -x PATH -wdir d --mca m 1 -n 2 a -n 3 "
                 ": -env B 2 -genv C=3=4 -n 1 b");
    assert_list(request.options.exports, "OMPI_MCA_m=1,C=3=4");
    assert_list(request.apps.items[0].exports, "A=1");
    assert_list(request.apps.items[0].argv, "a,-n,3");
    assert_string_equal(request.apps.items[0].directory, "d");
    assert_list(request.apps.items[1].exports, "B=2");
    assert_null(request.apps.items[1].directory);
    assert_int_equal(request.options.plan.app_count, 2);
    assert_int_equal(request.options.plan.app_ranks[1], 1);
    request_read(&request, "pmix_condor_launch -x A=1 -x PATH a : -x PATH b");
    assert_list(request.options.exports, "A=1");
    assert_int_equal(request.apps.items[1].exports.count, 0);
    step_request_release(&request);
}

static void the_environment_can_be_reduced(void **state)
{
    static const char *const rows[][2] = {
        {"srun --export=NONE a", ""},
        {"srun --export=KEPT,UNSET,A=1 a", "KEPT=yes"},
        {"mpiexec.hydra -genvnone a", ""},
        {"mpiexec.hydra -genvlist UNSET,KEPT a", "KEPT=yes"},
        {"mpiexec.hydra -envlist KEPT a", "KEPT=yes"},
        {"mpirun -genvnone -x KEPT a", "KEPT=yes"},
    };
    struct step_request request = {0};

    setenv("KEPT", "yes", 1);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        request_read(&request, rows[i][0]);
        assert_list(request.environment, rows[i][1]);
    }
    request_read(&request, "srun --export=ALL,A='1,2',B=3 a");
    assert_string_equal(strv_getenv(&request.environment, "KEPT"), "yes");
    assert_string_equal(strv_getenv(&request.options.exports, "A"), "1,2");
    step_request_release(&request);
}

static void time_limits_have_each_tools_units(void **state)
{
    static const struct {
        const char *command;
        int seconds;
    } rows[] = {
        {"srun -t 2 a", 120},        {"srun -t 2:05 a", 125},
        {"srun -t 1:00:01 a", 3601}, {"srun --time=1-2 a", 93600},
        {"srun -t1-0:1:1 a", 86461}, {"srun -t UNLIMITED a", 0},
        {"mpirun --timeout 2 a", 2}, {"pmix_condor_launch --timeout 2m a", 120},
    };
    struct step_request request = {0};

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        request_read(&request, rows[i].command);
        assert_int_equal((int)request.timeout, rows[i].seconds);
    }
    step_request_release(&request);
}

static void only_typed_job_options_are_refused(void **state)
{
    struct step_request request = {0};

    setenv("PCL_OPT_FABRIC", "tcp", 1);
    request_read(&request, "pmix_condor_launch a");
    unsetenv("PCL_OPT_FABRIC");
    assert_true(request.grace < 0);
    step_request_release(&request);
}

static void a_step_inherits_what_it_leaves_open(void **state)
{
    struct config job = {.job.label = true, .grace = 7, .timeout = 9};
    struct step_request request = {0};

    job.world.plan.counts =
        (struct rank_request){.ranks = 5, .cpus_per_rank = 2};
    job.world.placement.cpus = BIND_NUMA;
    request_read(&request, "srun a");
    step_request_inherit(&request, &job);
    assert_int_equal(request.apps.items[0].ranks, 5);
    assert_int_equal(request.options.plan.counts.cpus_per_rank, 2);
    assert_int_equal(request.options.placement.cpus, BIND_NUMA);
    assert_true(request.label && request.grace > 6 && request.timeout < 1);
    request_read(&request, "srun -w n1 -c 1 --cpu-bind=quiet,none a");
    step_request_inherit(&request, &job);
    assert_int_equal(request.apps.items[0].ranks, 0);
    assert_int_equal(request.options.plan.counts.cpus_per_rank, 1);
    assert_int_equal(request.options.placement.cpus, BIND_NONE);
    step_request_release(&request);
}

static void a_request_survives_packing(void **state)
{
    struct step_request request = {0};
    struct step_request copy = {0};
    struct buf first = {0};
    struct buf second = {0};

    request_read(&request, "srun -l -K0 -N2-3 -n4 -c2 -x n9 -w n[08-10] -D d "
                           "-i none -t 1 --overlap --gres=gpu:2 a b");
    request.directory = xstrdup("/here");
    step_request_pack(&request, &first);
    struct reader reader = reader_of(first.data, first.length);
    step_request_unpack(&copy, &reader);
    assert_true(reader_finished(&reader));
    assert_list(copy.apps.items[0].hosts, "n08,n09,n10");
    assert_string_equal(copy.directory, "/here");
    assert_int_equal(copy.stdin_rank, NO_STDIN);
    assert_true(copy.grace < 0 && copy.options.keep_going && copy.label);
    step_request_pack(&copy, &second);
    assert_int_equal(first.length, second.length);
    assert_memory_equal(first.data, second.data, first.length);
    buf_release(&first);
    buf_release(&second);
    step_request_release(&copy);
    step_request_release(&request);
}

/* Parse COMMAND in DIRECTORY, in a process whose streams go to the file "all".
 * If there is a step, write a word to each stream.  Return the status. */
static int command_run(const char *directory, const char *command)
{
    struct step_request request;
    struct strv words = {0};
    int status = 1;

    fflush(stdout);
    if (fork() > 0)
        return wait(&status) > 0 ? WEXITSTATUS(status) : -1;
    int fd =
        chdir(directory) ? -1 : open("all", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd < 0 || dup2(fd, STDOUT_FILENO) < 0 || dup2(fd, STDERR_FILENO) < 0)
        _exit(1);
    strv_split(&words, command, " ");
    if (step_options_parse(words.items[0], words.items + 1, &request,
                           &status)) {
        file_write_all(STDOUT_FILENO, "out ", 4);
        file_write_all(STDERR_FILENO, "err ", 4);
    }
    _exit(status);
}

static void answers_notes_and_files_are_written(void **state)
{
    static const struct {
        const char *command;
        int status;
        const char *file;
        const char *part;
    } rows[] = {
        {"mpiexec --version", 0, "all",
         "(Open MPI) 4.1.0 compatible, from pmix"},
        {"mpiexec.hydra -info", 0, "all", "HYDRA"},
        {"srun -V", 0, "all", "slurm 24"},
        {"mpirun --help", 0, "all", " --oversubscribe"},
        {"srun --mpi=list", 0, "all", "pmix"},
        {"srun --mem=1G -v a", 0, "all", "--mem 1G has no effect"},
        {"srun -o f a", 0, "f", "out err "},
        {"srun -o f -e f --open-mode=append a", 0, "f", "out err out err "},
        {"srun -e f a", 0, "all", "out "},
        {"srun -i missing -e f a", 125, "all", "cannot open 'missing'"},
    };
    char directory[] = "/tmp/pcl-step-options-XXXXXX";

    assert_non_null(mkdtemp(directory));
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char *path = path_resolve(directory, rows[i].file);
        struct buf text = {0};

        assert_int_equal(command_run(directory, rows[i].command),
                         rows[i].status);
        assert_int_equal(file_read(path, SETTING_TEXT_MAX, &text), 0);
        assert_contains(buf_text(&text), rows[i].part);
        buf_release(&text);
        free(path);
    }
    file_remove_tree(directory);
}

UNIT_MAIN(TEST(variables_and_directories_have_scopes),
          TEST(the_environment_can_be_reduced),
          TEST(time_limits_have_each_tools_units),
          TEST(only_typed_job_options_are_refused),
          TEST(a_step_inherits_what_it_leaves_open),
          TEST(a_request_survives_packing),
          TEST(answers_notes_and_files_are_written))
