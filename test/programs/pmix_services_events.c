/* The scenarios of pmix_services that send events and log lines, and the event
 * handler that the job control scenarios also use. */
#include "pmix_services.h"

#include <semaphore.h>
#include <stdio.h>
#include <string.h>

enum { EVENT_CODE = PMIX_EXTERNAL_ERR_BASE - 1, EVENTS_MAX = 16 };

/* The PMIx library's thread appends each event and then posts the semaphore. */
static struct {
    pmix_status_t code;
    pmix_proc_t about; /* the affected rank, or else the source */
    char text[16];
} events[EVENTS_MAX];
static size_t event_count;
static sem_t event_arrived;

static void event_cb(size_t id, pmix_status_t code, const pmix_proc_t *source,
                     pmix_info_t info[], size_t count, pmix_info_t results[],
                     size_t result_count,
                     pmix_event_notification_cbfunc_fn_t done, void *arg)
{
    CHECK(event_count < EVENTS_MAX);
    events[event_count].code = code;
    events[event_count].about = *source;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(info[i].key, PMIX_EVENT_AFFECTED_PROC) == 0)
            events[event_count].about = *info[i].value.data.proc;
        if (strcmp(info[i].key, "text") == 0)
            snprintf(events[event_count].text, sizeof(events[0].text), "%s",
                     info[i].value.data.string);
    }
    event_count++;
    done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, arg);
    sem_post(&event_arrived);
}

void event_subscribe(pmix_status_t code)
{
    sem_init(&event_arrived, 0, 0);
    CHECK(PMIx_Register_event_handler(&code, 1, NULL, 0, event_cb, NULL,
                                      NULL) >= 0);
    barrier();
}

/* Waits for the next event, and returns its index in the array. */
static size_t event_await(void)
{
    static size_t taken;

    while (sem_wait(&event_arrived) < 0)
        continue;
    return taken++;
}

void event_expect_about_last_rank(void)
{
    size_t index = event_await();

    CHECK(events[index].about.rank == last_rank &&
          strcmp(events[index].about.nspace, self.nspace) == 0);
}

static void raised_cb(pmix_status_t status, void *raised)
{
    sem_post(raised);
}

static void event_raise(const char *text, pmix_data_range_t range,
                        pmix_proc_t target)
{
    pmix_info_t info[] = {info_of("text", text, PMIX_STRING),
                          info_of(PMIX_EVENT_CUSTOM_RANGE, &target, PMIX_PROC)};
    sem_t raised;

    sem_init(&raised, 0, 0);
    CHECK_PMIX(PMIx_Notify_event(EVENT_CODE, &self, range, info,
                                 range == PMIX_RANGE_CUSTOM ? 2 : 1, raised_cb,
                                 &raised));
    sem_wait(&raised);
    PMIx_Value_destruct(&info[0].value);
    PMIx_Value_destruct(&info[1].value);
}

static void event_expect(const char *text)
{
    size_t index = event_await();

    CHECK(events[index].code == EVENT_CODE && events[index].about.rank == 0);
    CHECK(strcmp(events[index].text, text) == 0);
}

/* Events arrive in order, so the final event, which goes to every rank, shows
 * that no earlier one went beyond its range. */
void scenario_events(void)
{
    pmix_value_t *node = get_value(self, PMIX_NODEID);

    event_subscribe(EVENT_CODE);
    if (self.rank == 0) {
        event_raise("node", PMIX_RANGE_LOCAL, self);
        event_raise("last", PMIX_RANGE_CUSTOM, proc_of(last_rank));
        event_raise("world", PMIX_RANGE_NAMESPACE, self);
    } else {
        if (node->data.uint32 == 0)
            event_expect("node");
        if (self.rank == last_rank)
            event_expect("last");
        event_expect("world");
    }
    barrier();
    PMIX_VALUE_RELEASE(node);
}

void scenario_log(void)
{
    pmix_info_t lines[] = {
        info_of(PMIX_LOG_STDOUT, "logged out\n", PMIX_STRING),
        info_of(PMIX_LOG_STDERR, "logged err\n", PMIX_STRING)};

    for (int i = 0; i < 2; i++) {
        if (self.rank == last_rank)
            CHECK_PMIX(PMIx_Log(&lines[i], 1, NULL, 0));
        PMIx_Value_destruct(&lines[i].value);
    }
    barrier();
}
