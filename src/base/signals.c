#include "base/signals.h"

#include <stddef.h>

#include "base/alloc.h"

static const int always_handled[] = {SIGCHLD, SIGTERM, SIGINT, SIGUSR1,
                                     SIGUSR2};
static const int ignored[] = {SIGPIPE, SIGXFSZ, SIGTTOU};

static void signals_set_action(const int *signals, size_t count,
                               void (*action)(int))
{
    for (size_t i = 0; i < count; i++)
        signal(signals[i], action);
}

void signals_handled(sigset_t *set)
{
    struct sigaction hangup;

    sigemptyset(set);
    for (size_t i = 0; i < COUNT_OF(always_handled); i++)
        sigaddset(set, always_handled[i]);
    /* Leave SIGHUP ignored if the launcher was started under nohup. */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(set, SIGHUP);
}

void signals_block(void)
{
    sigset_t set;

    signals_handled(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signals_set_action(always_handled, COUNT_OF(always_handled), SIG_DFL);
    signals_set_action(ignored, COUNT_OF(ignored), SIG_IGN);
}

void signals_restore(void)
{
    sigset_t none;

    signals_set_action(ignored, COUNT_OF(ignored), SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

bool signals_is_terminating(int signo)
{
    return signo == SIGTERM || signo == SIGINT || signo == SIGHUP;
}
