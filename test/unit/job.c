/* Tests of src/job: the choice of the fault that sets the job's exit status,
 * and the filter that drops duplicate signals. */
#include <signal.h>
#include <sys/wait.h>

#include "base/exit_status.h"
#include "job/leader/job_result.h"
#include "job/leader/signal_filter.h"
#include "job/proto/fault.h"
#include "unit.h"

static const struct client absent = {.state = CLIENT_ABSENT};
static const struct client active = {.state = CLIENT_ACTIVE};
static const struct client finalized = {.state = CLIENT_FINALIZED,
                                        .finalize_count = 1};

static const struct job_event blocked = {.kind = JOB_EVENT_BLOCKED};
static const struct job_event continued = {.kind = JOB_EVENT_CONTINUED};
static const struct job_event ended = {.kind = JOB_EVENT_WORLD_ENDED};
static const struct job_event stopped = {.kind = JOB_EVENT_STOPPED};

/* WHO, a letter, also gives the rank's number. */
static struct job_event event_of(const char *who, struct fault fault)
{
    fault.rank = who[0] - 'a';
    return (struct job_event){.kind = JOB_EVENT_FAULT, .fault = fault};
}

static struct job_event exited_as(const char *who, int code,
                                  const struct client *client)
{
    return event_of(who, fault_of_exit(who, W_EXITCODE(code, 0), client));
}

static struct job_event exited(const char *who, int code)
{
    return exited_as(who, code, &active);
}

static struct job_event killed(const char *who, int signo)
{
    return event_of(who, fault_of_exit(who, signo, &active));
}

static struct job_event aborted(const char *who, int code, const char *text)
{
    return event_of(who, fault_of_abort(who, code, text));
}

static void check_events(int world, int status, const char *text,
                         const struct job_event *events, size_t count)
{
    struct job_history history = {0};

    for (size_t i = 0; i < count; i++)
        job_history_add(&history, &events[i]);
    const struct fault result = job_result_decide(&history, world);
    job_history_release(&history);
    assert_int_equal(result.error.status, status);
    assert_string_equal(result.error.text, text);
}

/* The events that follow TEXT must give WORLD this status and message. */
#define check_world(world, status, text, ...)                                  \
    check_events(world, status, text, (struct job_event[]){__VA_ARGS__},       \
                 sizeof((struct job_event[]){__VA_ARGS__}) /                   \
                     sizeof(struct job_event))
#define check_job(...) check_world(ALL_WORLDS, __VA_ARGS__)

static void the_root_cause_is_reported_over_secondary_faults(void **state)
{
    check_job(139, "b was killed by SIGSEGV", exited("a", 14),
              killed("b", SIGSEGV));
    check_job(3, "b exited with status 3",
              aborted("a", 15, "Fatal error in MPI_Recv"), exited("b", 3));
    check_job(134, "b was killed by SIGABRT", aborted("a", 75, ""),
              killed("b", SIGABRT));
    check_job(
        1, "b exited 0 without calling MPI_Finalize, while other ranks need it",
        exited("a", 14), exited("b", 0));
    check_job(134, "b was killed by SIGABRT", exited("a", 15),
              killed("b", SIGABRT));
    check_job(
        1, "b exited 0 without calling MPI_Finalize, while other ranks need it",
        exited("a", 15), exited("b", 0));
    check_job(14, "a exited with status 14", exited("a", 14), exited("b", 14));
}

static void a_later_failure_does_not_replace_the_first(void **state)
{
    check_job(3, "a exited with status 3", exited("a", 3), stopped,
              killed("b", SIGSEGV));
    check_job(3, "a exited with status 3", exited("a", 3), continued,
              killed("b", SIGSEGV));
    check_job(139, "a was killed by SIGSEGV", killed("a", SIGSEGV), continued,
              aborted("b", 0, "MPI_Abort"));
    check_job(4, "a exited with status 4 after MPI_Finalize",
              exited_as("a", 4, &finalized), killed("b", SIGSEGV));
}

/* Return the status of a job that stops for EVENT in slot 1, and then loses
 * LOST_SLOT. */
static int status_after_loss(struct job_event event, int lost_slot)
{
    const struct fault loss = {.kind = FAULT_SLOT_LOST,
                               .error.status = STATUS_SLOT_LOST};
    const bool is_lost[] = {false, lost_slot == 1, lost_slot == 2};
    struct job_history history = {0};

    fault_note_sender(&event.fault, 1);
    job_history_add(&history, &event);
    job_history_add(&history, &stopped);
    job_history_note_loss(&history, is_lost, &loss);
    int status = job_result_decide(&history, ALL_WORLDS).error.status;
    job_history_release(&history);
    return status;
}

static void a_late_loss_replaces_only_a_sigkill_in_its_own_slot(void **state)
{
    assert_int_equal(status_after_loss(killed("a", SIGKILL), 1), 75);
    assert_int_equal(status_after_loss(exited("a", 137), 1), 75);
    assert_int_equal(status_after_loss(exited_as("a", 137, &finalized), 1), 75);
    assert_int_equal(status_after_loss(killed("a", SIGKILL), 2), 137);
    assert_int_equal(status_after_loss(killed("a", SIGSEGV), 1), 139);
    assert_int_equal(status_after_loss(exited("a", 3), 1), 3);
    assert_int_equal(status_after_loss(aborted("a", 137, "MPI_Abort"), 1), 137);
}

static void an_exit_with_status_0_fails_only_if_others_need_it(void **state)
{
    check_job(0, "", exited("a", 0), exited("b", 0), ended);
    check_job(0, "", exited_as("a", 0, &absent), exited_as("b", 0, &finalized),
              ended);
    check_job(1,
              "a exited 0 without calling MPI_Init (it never used PMIx or "
              "PMI), while other ranks need it",
              exited_as("a", 0, &absent), blocked);
    check_job(
        1, "a exited 0 without calling MPI_Finalize, while other ranks need it",
        exited("a", 0), exited_as("b", 0, &finalized), ended);
}

static void each_world_has_its_own_status(void **state)
{
    struct job_event child = exited("b", 5);

    child.fault.world = 1;
    check_world(0, 0, "", child, continued);
    check_world(0, 3, "a exited with status 3", child, continued,
                exited("a", 3));
    check_world(1, 5, "b exited with status 5", exited("a", 3), continued,
                child);
}

static void the_history_does_not_grow_with_the_ranks(void **state)
{
    struct job_history history = {0};
    struct job_event event = exited("a", 3);

    for (event.fault.rank = 0; event.fault.rank < 10000; event.fault.rank++) {
        job_history_add(&history, &event);
        job_history_add(&history, &continued);
    }
    assert_in_range(history.count, 2, 4);
    job_history_release(&history);
}

static void a_failing_abort_never_gives_status_0(void **state)
{
    assert_int_equal(fault_of_abort("a", 0, "").error.status, 0);
    assert_int_equal(fault_of_abort("a", 256, "").error.status, 1);
    assert_int_equal(fault_of_abort("a", -256, "").error.status, 1);
    assert_int_equal(fault_of_abort("a", -1, "").error.status, 255);
    assert_int_equal(fault_of_abort("a", 263, "").error.status, 7);
}

static void a_signal_sent_to_many_slots_is_forwarded_once(void **state)
{
    struct signal_filter *filter = signal_filter_create(3);

    assert_true(signal_filter_is_new(filter, 1, SIGUSR1, 0));
    assert_false(signal_filter_is_new(filter, 0, SIGUSR1, 0.1));
    assert_true(signal_filter_is_new(filter, 0, SIGUSR1, 0.2));
    assert_true(signal_filter_is_new(filter, 2, SIGUSR1, 60));
    assert_true(signal_filter_is_new(filter, 0, SIGTERM, 60));
    assert_false(signal_filter_is_new(filter, 0, SIGTERM, 60));
    assert_false(signal_filter_is_new(filter, 1, SIGTERM, 80));
    assert_true(signal_filter_is_new(filter, 0, SIGINT, 80));
    assert_false(signal_filter_is_new(filter, 1, SIGINT, 90));
    assert_true(signal_filter_is_new(filter, 0, SIGINT, 91));
    assert_false(signal_filter_is_new(filter, 0, SIGINT, 91.01));
    signal_filter_destroy(filter);
}

UNIT_MAIN(TEST(the_root_cause_is_reported_over_secondary_faults),
          TEST(a_later_failure_does_not_replace_the_first),
          TEST(a_late_loss_replaces_only_a_sigkill_in_its_own_slot),
          TEST(an_exit_with_status_0_fails_only_if_others_need_it),
          TEST(each_world_has_its_own_status),
          TEST(the_history_does_not_grow_with_the_ranks),
          TEST(a_failing_abort_never_gives_status_0),
          TEST(a_signal_sent_to_many_slots_is_forwarded_once))
