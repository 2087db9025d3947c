/* Finds a Slurm job with squeue and sacct.  To ask it, srun starts a relay, the
 * launcher itself, as one more step on the job's nodes.  The relay that is on
 * slot 0's node passes the request to the local socket (query_socket.h), and
 * prints the packed answer. */
#include "batch/job_finder.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/capture.h"
#include "base/file.h"
#include "base/text.h"
#include "batch/query_socket.h"

/* The relay's variables: the packed request, and the step or "". */
#define RELAY_REQUEST "PCL_RELAY_REQUEST"
#define RELAY_STEP "PCL_RELAY_STEP"

enum { COMMAND_SECONDS = 5, SRUN_SECONDS = QUERY_SECONDS + 10 };

/* The words of squeue's line.  The job's id differs from an array task's. */
enum {
    WORD_JOB,
    WORD_UID,
    WORD_USER,
    WORD_STATE,
    WORD_NODES,
    WORD_REASON,
    WORD_TASK
};
#define SQUEUE_FORMAT "--format=%A|%U|%u|%T|%D|%r|%K"

/* The job's script is a step whose processes have no SLURM_STEP_ID. */
#define BATCH_STEP "batch"

/* Return the step in ID, which is JOB[.STEP], or "". */
static const char *id_step(const char *id)
{
    const char *dot = strchr(id, '.');

    return dot ? dot + 1 : "";
}

/* JOB may name an array's task, "7_2", or a component, "7+1". */
static bool id_is_valid(const char *id)
{
    size_t length = strspn(id, "0123456789_+");
    int step = 0;

    return id[0] >= '1' && id[0] <= '9' &&
           (!id[length] ||
            (id[length] == '.' &&
             (strcmp(id_step(id), BATCH_STEP) == 0 ||
              text_to_int(id_step(id), 0, INT_MAX, &step) == 0)));
}

/* Run COMMAND about the job in ID, and append the fields of its first line.
 * Return the number of lines, or -1. */
static int job_read_words(struct found_job *job, const char *const command[3],
                          const char *id, double seconds, struct strv *words)
{
    char *jobs = xasprintf("--jobs=%.*s", (int)strcspn(id, "."), id);
    const char *argv[] = {command[0],   command[1], command[2],
                          "--noheader", jobs,       NULL};
    struct buf text = {0};
    struct strv lines = {0};
    int rc = found_job_run(job, argv, seconds, &text);

    if (rc == 0) {
        strv_split(&lines, buf_text(&text), "\n");
        rc = (int)lines.count;
    }
    if (lines.count > 0)
        strv_split(words, lines.items[0], "|");
    strv_release(&lines);
    buf_release(&text);
    free(jobs);
    return rc;
}

static bool state_is_final(const char *state)
{
    static const char *const states[] = {
        "COMPLETED", "CANCELLED",     "FAILED",    "TIMEOUT",  "NODE_FAIL",
        "PREEMPTED", "OUT_OF_MEMORY", "BOOT_FAIL", "DEADLINE", "COMPLETING"};

    for (size_t i = 0; i < COUNT_OF(states); i++) {
        if (text_starts_with(state, states[i]))
            return true;
    }
    return false;
}

static void job_judge(struct found_job *job, const char *id,
                      const struct strv *words)
{
    const char *state = words->items[WORD_STATE];
    const char *reason =
        words->count > WORD_REASON ? words->items[WORD_REASON] : "None";
    bool is_held = strstr(reason, "Held") || strstr(reason, "held");

    if (strtoul(words->items[WORD_UID], NULL, 10) != geteuid()) {
        found_job_refuse(job, MATCH_FOREIGN, "unknown",
                         "Slurm job %s belongs to %s, and only its owner can "
                         "look inside it",
                         id, words->items[WORD_USER]);
    } else if (state_is_final(state)) {
        found_job_refuse(job, MATCH_ENDED, "finished",
                         "Slurm job %s has finished (%s)", id, state);
    } else if (strcmp(state, "PENDING") == 0) {
        found_job_refuse(job, MATCH_LIVE, is_held ? "held" : "idle",
                         "Slurm job %s is %s (%s)", id,
                         is_held ? "held" : "pending", reason);
    } else if (strcmp(state, "RUNNING") != 0) {
        found_job_refuse(job, MATCH_LIVE,
                         strcmp(state, "SUSPENDED") == 0 ? "suspended" : "idle",
                         "Slurm job %s is not running (%s)", id, state);
    } else {
        job->match = MATCH_LIVE;
        job->address = xasprintf("%s %s", words->items[WORD_JOB],
                                 words->items[WORD_NODES]);
    }
}

static void slurm_find(const char *id, double seconds, struct found_job *job)
{
    struct strv words = {0};

    if (!id_is_valid(id)) {
        found_job_refuse(job, MATCH_NONE, "unknown",
                         "'%.80s' is not a Slurm job id", id);
        return;
    }
    int line_count = job_read_words(
        job, (const char *[]){"squeue", "--states=all", SQUEUE_FORMAT}, id,
        seconds, &words);
    if (words.count > WORD_NODES)
        job_judge(job, id, &words);
    else if (line_count >= 0 || strstr(job->error.text, "Invalid job id"))
        found_job_refuse(job, MATCH_UNKNOWN, "unknown", "Slurm has no job %s",
                         id);
    if (job->match == MATCH_LIVE && line_count > 1 && words.count > WORD_TASK &&
        strcmp(words.items[WORD_TASK], "N/A") != 0)
        found_job_refuse(job, MATCH_LIVE, "unknown",
                         "Slurm job %s is an array; give one of the tasks that "
                         "squeue lists, as JOB_TASK",
                         id);
    strv_release(&words);
}

/* A cluster need not keep accounts, so a failure adds nothing. */
static void slurm_find_ended(const char *id, struct found_job *job)
{
    struct found_job ignored;
    struct strv words = {0};

    job_read_words(&ignored,
                   (const char *[]){"sacct", "--parsable2",
                                    "--format=JobIDRaw,UID,User,State,NNodes"},
                   id, COMMAND_SECONDS, &words);
    if (words.count > WORD_NODES && state_is_final(words.items[WORD_STATE]))
        job_judge(job, id, &words);
    strv_release(&words);
}

/* srun would take the variables of a job that the user is in for options. */
static void relay_make_environment(struct strv *env, const char *id,
                                   const struct query_request *request)
{
    struct buf line = {0};

    for (char **each = environ; *each; each++) {
        if (!text_starts_with(*each, "PCL_") &&
            !text_starts_with(*each, "SRUN_") &&
            (!text_starts_with(*each, "SLURM_") ||
             text_starts_with(*each, "SLURM_CONF")))
            strv_append(env, *each);
    }
    query_request_pack(request, &line);
    strv_setenv(env, RELAY_REQUEST, line.data);
    strv_setenv(env, RELAY_STEP, id_step(id));
    buf_release(&line);
}

/* Run relays on the first NODES nodes of the job JOB_ID. */
static int relay_run(const struct strv *env, const char *job_id,
                     const char *nodes, struct buf *out, struct buf *errors)
{
    char *self = realpath("/proc/self/exe", NULL);
    char *options = xasprintf(
        "srun --jobid=%s --nodes=%s --ntasks=%s --ntasks-per-node=1 "
        "--relative=0 --cpus-per-task=1 --overlap --gres=none --mpi=none "
        "--cpu-bind=none --export=ALL --input=none --chdir=/ --quiet "
        "--job-name=pcl-query",
        job_id, nodes, nodes);
    struct strv argv = {0};

    strv_split(&argv, options, " ");
    strv_append(&argv, self ? self : PACKAGE_NAME);
    strv_append(&argv, "--status");
    strv_append(&argv, job_id);
    int rc = capture_command(&(struct capture_request){argv.items, env->items,
                                                       SRUN_SECONDS,
                                                       QUERY_ANSWER_MAX},
                             out, errors);
    strv_release(&argv);
    free(options);
    free(self);
    return rc;
}

static void job_explain_silence(struct found_job *job, const char *id,
                                bool has_srun_failed, const char *errors)
{
    struct found_job now = {0};

    slurm_find(id, COMMAND_SECONDS, &now);
    if (now.error.status)
        found_job_refuse(job, now.match, now.phase, "%s", now.error.text);
    else if (has_srun_failed)
        found_job_refuse(job, MATCH_LIVE, "unknown",
                         "srun could not run " PACKAGE_NAME
                         " in Slurm job %s (%.*s)",
                         id, (int)strcspn(errors, "\n"),
                         *errors ? errors : "it did not end in time");
    else
        found_job_refuse(job, MATCH_LIVE, "unknown",
                         "Slurm job %s is running, but no " PACKAGE_NAME
                         " listens in it",
                         id);
    free(now.address);
}

/* A site's prolog may print before the answer, and its epilog after it. */
static void job_take_answer(struct found_job *job, const char *id,
                            struct buf *out, const char *request_id,
                            struct query_answer *answer)
{
    buf_consume(out, (size_t)(strstr(out->data, request_id) - out->data));
    if (strstr(out->data + 1, request_id))
        found_job_refuse(job, MATCH_LIVE, "unknown",
                         "Slurm job %s has several launches; give one of the "
                         "steps that 'squeue --steps' lists, as JOB.STEP",
                         id);
    else if (!query_answer_unpack(out, request_id, answer))
        found_job_refuse(job, MATCH_LIVE, "unknown",
                         "the answer of Slurm job %s was cut short", id);
}

/* Slot 0 is nearly always on the first node, which spares the others a step. */
static void slurm_ask(const char *id, struct found_job *job,
                      const struct query_request *request,
                      struct query_answer *answer)
{
    struct strv address = {0};
    struct strv env = {0};
    struct buf out = {0};
    struct buf errors = {0};

    strv_split(&address, job->address, " ");
    relay_make_environment(&env, id, request);
    int rc = relay_run(&env, address.items[0], "1", &out, &errors);
    if (rc == 0 && !strstr(buf_text(&out), request->id) &&
        strcmp(address.items[1], "1") != 0)
        rc = relay_run(&env, address.items[0], address.items[1], &out, &errors);
    if (strstr(buf_text(&out), request->id))
        job_take_answer(job, id, &out, request->id, answer);
    else
        job_explain_silence(job, id, rc < 0, buf_text(&errors));
    buf_release(&errors);
    buf_release(&out);
    strv_release(&env);
    strv_release(&address);
}

const struct job_finder slurm_finder = {"slurm", slurm_find, slurm_find_ended,
                                        slurm_ask};

/* A launcher that a rank has started does not stand for the job. */
static bool launcher_is_wanted(pid_t pid)
{
    const char *own_job = getenv("SLURM_JOB_ID");
    const char *wanted_step = getenv(RELAY_STEP);
    struct strv env = {0};

    process_read_environment(pid, &env);
    const char *job = strv_getenv(&env, "SLURM_JOB_ID");
    const char *step = strv_getenv(&env, "SLURM_STEP_ID");
    bool is_wanted = job && own_job && strcmp(job, own_job) == 0 &&
                     !strv_getenv(&env, "PCL_RANK") &&
                     (!wanted_step || !*wanted_step ||
                      strcmp(step ? step : BATCH_STEP, wanted_step) == 0);
    strv_release(&env);
    return is_wanted;
}

static void relay_ask(pid_t pid, const struct query_request *request)
{
    struct query_answer answer = {0};
    struct buf bytes = {0};
    struct error error;
    int fd = query_socket_connect(pid);

    if (fd < 0)
        return;
    if (query_socket_ask(fd, request, &answer, &error) < 0) {
        answer.status = error.status;
        buf_printf(&answer.text, "%s", error.text);
    }
    query_answer_pack(&answer, request->id, &bytes);
    file_write_all(STDOUT_FILENO, bytes.data, bytes.length);
    buf_release(&bytes);
    buf_release(&answer.text);
    file_close(&fd);
}

bool slurm_finder_relay(void)
{
    const char *line = getenv(RELAY_REQUEST);
    struct query_request request;
    struct pids launchers = {0};

    if (!line || !query_request_unpack(line, &request))
        return false;
    query_socket_list(&launchers);
    for (size_t i = 0; i < launchers.count; i++) {
        if (launcher_is_wanted(launchers.items[i]))
            relay_ask(launchers.items[i], &request);
    }
    pids_release(&launchers);
    return true;
}
