/* Tests of src/job: the choice of the fault that sets the job's exit status,
 * and the filter that drops duplicate signals. */
#include <signal.h>
#include <sys/wait.h>

#include "job/leader/job_result.h"
#include "job/leader/signal_filter.h"
#include "job/proto/fault.h"
#include "unit.h"

static const struct client active = {.state = CLIENT_ACTIVE};
static const struct client finalized = {.state = CLIENT_FINALIZED,
                                        .finalize_count = 1};

static struct fault exited(const char *who, int code)
{
    return fault_of_exit(who, W_EXITCODE(code, 0), &active);
}

/* Report two faults in order, and check the job's status and message. */
static void check_result(struct fault first, struct fault second, int status,
                         const char *text)
{
    struct job_result result = {0};

    job_result_add(&result, &first);
    job_result_add(&result, &second);
    assert_int_equal(result.blamed.error.status, status);
    assert_string_equal(result.blamed.error.text, text);
}

static void the_root_cause_is_reported_over_secondary_faults(void **state)
{
    struct fault crash = fault_of_exit("b", SIGSEGV, &active);

    check_result(exited("a", 14), crash, 139, "b was killed by SIGSEGV");
    check_result(fault_of_abort("a", 15, "Fatal error in MPI_Recv"),
                 exited("b", 3), 3, "b exited with status 3");
    check_result(
        exited("a", 14), exited("b", 0), 1,
        "b exited 0 without calling MPI_Finalize, while other ranks need it");
    check_result(exited("a", 14), exited("b", 14), 14,
                 "a exited with status 14");
    check_result(exited("a", 3), crash, 3, "a exited with status 3");
    check_result(exited("a", 0), exited("b", 0), 0, "");
    check_result(fault_of_exit("a", W_EXITCODE(4, 0), &finalized), crash, 4,
                 "a exited with status 4 after MPI_Finalize");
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
          TEST(a_failing_abort_never_gives_status_0),
          TEST(a_signal_sent_to_many_slots_is_forwarded_once))
