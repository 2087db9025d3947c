/* The scenarios of pmix_services in which a rank is signalled or killed. */
#include "pmix_services.h"

#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

static sem_t signal_arrived;

pmix_status_t control_job(pmix_proc_t target, pmix_info_t order)
{
    pmix_info_t *results = NULL;
    size_t count = 0;

    return PMIx_Job_control(&target, 1, &order, 1, &results, &count);
}

static void count_signal(int signo)
{
    sem_post(&signal_arrived);
}

static void signal_catch(int signo)
{
    sem_init(&signal_arrived, 0, 0);
    signal(signo, count_signal);
}

static void signal_await(void)
{
    while (sem_wait(&signal_arrived) < 0)
        continue;
}

void scenario_signal(void)
{
    signal_catch(SIGUSR1);
    barrier();
    if (self.rank == 0)
        CHECK_PMIX(control_job(
            proc_of(last_rank),
            info_of(PMIX_JOB_CTRL_SIGNAL, &(int){SIGUSR1}, PMIX_INT)));
    if (self.rank == last_rank)
        signal_await();
    barrier();
    CHECK(sem_trywait(&signal_arrived) < 0);
}

void scenario_kill(void)
{
    event_subscribe(PMIX_ERR_PROC_ABORTED_BY_SIG);
    if (self.rank == 0)
        CHECK_PMIX(
            control_job(proc_of(last_rank), flag_of(PMIX_JOB_CTRL_KILL)));
    while (self.rank == last_rank)
        pause();
    event_expect_about_last_rank();
}

/* A fence of all ranks does not wait for a rank that has died. */
void scenario_survive(void)
{
    event_subscribe(PMIX_ERR_PROC_ABORTED_BY_SIG);
    if (self.rank == last_rank)
        raise(SIGKILL);
    event_expect_about_last_rank();

    pmix_status_t status = PMIx_Fence(NULL, 0, NULL, 0);
    CHECK(status == PMIX_SUCCESS || status == PMIX_ERR_PARTIAL_SUCCESS);
}

/* The last rank is asked to terminate, and dies of another signal instead. */
void scenario_other_signal(void)
{
    signal_catch(SIGTERM);
    barrier();
    if (self.rank == 0)
        CHECK_PMIX(
            control_job(proc_of(last_rank), flag_of(PMIX_JOB_CTRL_TERMINATE)));
    if (self.rank == last_rank) {
        signal_await();
        raise(SIGUSR2);
    }
}
