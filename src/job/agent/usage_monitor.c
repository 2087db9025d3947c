#include "job/agent/usage_monitor.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/timer.h"
#include "host/host.h"
#include "host/process_usage.h"

enum { NEAR_PERCENT = 90, CHANGE_MIB_MIN = 4 };

static const double poll_seconds = 1;
static const double growth_poll_seconds = 0.1;

/* A kill is noticed some time after the memory has been freed.  The time for
 * which a slot still counts as near its limit doubles whenever it is used. */
static const double first_hold_seconds = 2;

/* The share of a core that measuring may take, and the CPU seconds that can be
 * saved up for times of change. */
static const double budget_rate = 0.0003;
static const double first_budget = 0.02;
static const double budget_max = 0.1;

/* A measurement of the slot's processes, which the worker makes. */
struct sample {
    int memory;
    double cost; /* in CPU seconds */
};

/* Memory is in MiB. */
struct usage_monitor {
    const struct agent_context *context;
    struct timer *timer; /* NULL unless the monitor is running */
    struct slot_usage usage;
    struct slot_usage reported;
    int group_limit;
    bool owns_group;

    int total;         /* of the group or the host, at the last poll */
    int sampled_total; /* the same when the sample was taken */
    int growth;        /* of the total, between the last two polls */
    struct sample sample;
    double budget;
    double budget_time;

    double earlier_cpu_seconds; /* of a wrapper that became the launcher */
    uint64_t oom_kills;
    double near_time; /* when the slot was last seen near its limit */
    double hold_seconds;
};

static int bytes_to_mib(uint64_t bytes)
{
    return (int)howmany(bytes, 1 << 20);
}

/* Return the usage of the descendants that have ended. */
static struct rusage ended_usage(void)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_CHILDREN, &usage);
    return usage;
}

static double ended_cpu_seconds(void)
{
    const struct rusage usage = ended_usage();

    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static double thread_cpu_seconds(void)
{
    struct timespec time = {0};

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void monitor_send(struct usage_monitor *monitor)
{
    monitor->reported = monitor->usage;
    protocol_send_to_leader(
        monitor->context->mesh,
        &(struct job_msg){.kind = JOB_USAGE, .usage = monitor->usage});
}

static void monitor_report_change(struct usage_monitor *monitor)
{
    const struct slot_usage *now = &monitor->usage;
    const struct slot_usage *old = &monitor->reported;

    if (now->peak > old->peak + MAX(old->peak / 10, CHANGE_MIB_MIN) ||
        !now->near_limit != !old->near_limit ||
        now->near_used > old->near_used + old->near_used / 50)
        monitor_send(monitor);
}

/* Note that USED is in use of LIMIT, which may be 0 for none.  Memory that is
 * growing by GROWTH for each poll may pass the limit before the next one. */
static void monitor_compare(struct usage_monitor *monitor, int used, int growth,
                            int limit)
{
    struct slot_usage *usage = &monitor->usage;

    if (limit == 0 ||
        (int64_t)(used + growth) * 100 < (int64_t)limit * NEAR_PERCENT)
        return;
    monitor->near_time = timer_now();
    if ((int64_t)used * usage->near_limit >=
        (int64_t)usage->near_used * limit) {
        usage->near_limit = limit;
        usage->near_used = used;
    }
}

static void monitor_note_memory(struct usage_monitor *monitor, int memory,
                                int growth)
{
    monitor->usage.peak = MAX(monitor->usage.peak, memory);
    monitor_compare(monitor, memory, growth, monitor->usage.granted);
}

static void monitor_note_group(struct usage_monitor *monitor, int used,
                               int growth)
{
    monitor_compare(monitor, used, growth, monitor->group_limit);
    if (monitor->owns_group)
        monitor_note_memory(monitor, used, growth);
}

/* The kernel's count of kills shows a rise that was too quick for the polls. */
static void monitor_check_oom_kills(struct usage_monitor *monitor)
{
    uint64_t count = cgroup_count_oom_kills(&monitor->context->slot->cgroup);

    if (count > monitor->oom_kills)
        monitor_note_group(monitor, monitor->group_limit, 0);
    monitor->oom_kills = count;
}

/* So does the peak of a process that has ended. */
static void monitor_check_ended(struct usage_monitor *monitor)
{
    int peak = bytes_to_mib((uint64_t)ended_usage().ru_maxrss << 10);

    if (peak > monitor->usage.peak)
        monitor_note_memory(monitor, peak, 0);
}

static bool monitor_is_change(const struct usage_monitor *monitor, int change)
{
    return change >= MAX(monitor->usage.peak / 100, CHANGE_MIB_MIN);
}

/* Simulated slots all poll the same total, and may be thousands. */
static void monitor_start_timer(const struct usage_monitor *monitor,
                                double seconds)
{
    const struct agent_context *context = monitor->context;

    timer_start(monitor->timer,
                seconds *
                    (context->slot->is_simulated ? context->poll_factor : 1));
}

static void monitor_end_poll(struct usage_monitor *monitor, double seconds)
{
    struct slot_usage *usage = &monitor->usage;

    if (usage->near_limit &&
        timer_now() - monitor->near_time > monitor->hold_seconds) {
        usage->near_limit = 0;
        usage->near_used = 0;
        monitor->hold_seconds *= 2;
    }
    monitor_report_change(monitor);
    monitor_start_timer(monitor, seconds);
}

/* The launcher adopts orphans, so its descendants are all of the slot. */
static void measure_cb(void *arg)
{
    struct sample *sample = &((struct usage_monitor *)arg)->sample;
    double start = thread_cpu_seconds();
    struct pids roots = {0};
    struct process_usage usage;

    pids_add(&roots, getpid());
    process_usage_measure(&roots, &usage);
    pids_release(&roots);
    sample->memory = bytes_to_mib(usage.memory_bytes);
    sample->cost = thread_cpu_seconds() - start;
}

/* A sample that finds the peak well exceeded is free, and is soon followed by
 * another, so that the budget cannot run out halfway up a rise.  Such samples
 * are few, because each multiplies the peak. */
static void measured_cb(void *arg)
{
    struct usage_monitor *monitor = arg;
    int peak = monitor->usage.peak;
    bool is_rising =
        monitor->sample.memory > peak + MAX(peak / 20, CHANGE_MIB_MIN);

    if (!monitor->timer)
        return;
    if (!is_rising)
        monitor->budget -= monitor->sample.cost;
    monitor_note_memory(monitor, monitor->sample.memory, 0);
    monitor_end_poll(monitor, is_rising ? growth_poll_seconds : poll_seconds);
}

/* A poll that comes early is paid for from the budget too. */
static void poll_cb(void *arg)
{
    struct usage_monitor *monitor = arg;
    const struct cgroup *group = &monitor->context->slot->cgroup;
    double start = thread_cpu_seconds();
    double elapsed = timer_now() - monitor->budget_time;
    bool is_early = elapsed < poll_seconds / 2;
    int total = bytes_to_mib(group->path ? cgroup_read_memory(group)
                                         : host_used_memory());

    monitor->growth = total - monitor->total;
    monitor->total = total;
    monitor_note_group(monitor, total,
                       is_early && monitor->owns_group ? MAX(monitor->growth, 0)
                                                       : 0);
    monitor_check_oom_kills(monitor);
    monitor_note_memory(monitor, monitor->sample.memory, 0);
    monitor->budget_time += elapsed;
    monitor->budget = MIN(monitor->budget + elapsed * budget_rate, budget_max) -
                      (is_early ? thread_cpu_seconds() - start : 0);

    bool has_budget = monitor->budget > 0;
    if (has_budget && !monitor->owns_group &&
        monitor_is_change(monitor, abs(total - monitor->sampled_total))) {
        monitor->sampled_total = total;
        worker_submit(monitor->context->worker, measure_cb, measured_cb,
                      monitor);
        return;
    }
    monitor_end_poll(monitor,
                     has_budget && monitor_is_change(monitor, monitor->growth)
                         ? growth_poll_seconds
                         : poll_seconds);
}

struct usage_monitor *usage_monitor_create(const struct agent_context *context)
{
    const struct slot *slot = context->slot;
    struct usage_monitor *monitor = xcalloc(1, sizeof(*monitor));
    int granted =
        slot->memory_is_granted ? bytes_to_mib(slot->memory_limit) : 0;
    int group_limit = bytes_to_mib(slot->cgroup.limit);

    *monitor = (struct usage_monitor){
        .context = context,
        .usage.granted = granted,
        .group_limit = group_limit,
        /* A group with the limit that the slot was granted was made for it. */
        .owns_group = granted && group_limit == granted && !slot->is_simulated,
        .budget = first_budget,
        .budget_time = timer_now(),
        .earlier_cpu_seconds = ended_cpu_seconds(),
        .oom_kills = cgroup_count_oom_kills(&slot->cgroup),
        .hold_seconds = first_hold_seconds,
    };
    /* Simulated slots may be thousands, which share one host's cores. */
    if (slot->is_simulated && !context->job->options.usage)
        monitor->budget -= slot->count / 2000.0;
    if (slot->memory_limit || context->job->options.usage) {
        monitor->timer = timer_create_oneshot(context->loop, poll_cb, monitor);
        monitor_start_timer(monitor, growth_poll_seconds);
    }
    return monitor;
}

void usage_monitor_destroy(struct usage_monitor *monitor)
{
    if (monitor)
        timer_destroy(monitor->timer);
    free(monitor);
}

/* Users and time limits send SIGTERM too, so that signal is put down to memory
 * only if the slot is beyond its limit, where a pool's policy sends it. */
void usage_monitor_explain(struct usage_monitor *monitor, struct error *error)
{
    const struct batch_ops *batch = monitor->context->slot->batch;
    const struct slot_usage *usage = &monitor->usage;

    if (error->status == STATUS_SIGNALLED + SIGTERM &&
        usage->near_used > usage->near_limit)
        slot_usage_explain(usage, batch, error);
    if (error->status != STATUS_SIGNALLED + SIGKILL)
        return;
    monitor_check_oom_kills(monitor);
    if (!monitor->owns_group)
        monitor_check_ended(monitor);
    if (!slot_usage_explain(usage, batch, error))
        error_reword(error, "%s (if it ran out of memory, %s)", error->text,
                     batch->memory_hint);
}

void usage_monitor_finish(struct usage_monitor *monitor)
{
    if (!monitor || !monitor->timer)
        return;
    timer_destroy(monitor->timer);
    monitor->timer = NULL;
    int64_t milliseconds =
        (int64_t)((ended_cpu_seconds() - monitor->earlier_cpu_seconds) * 1000);
    monitor->usage.is_final = true;
    monitor->usage.cpu_seconds = (int)MIN(milliseconds / 1000, INT_MAX);
    monitor->usage.cpu_milliseconds = (int)(milliseconds % 1000);
    monitor_check_oom_kills(monitor);
    monitor_check_ended(monitor);
    monitor_send(monitor);
}
