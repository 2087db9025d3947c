#include "host/process_usage.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"

/* Dividing shared memory makes the kernel walk all of a process's pages.  It is
 * not worth that if the process has this many times more private memory. */
enum { NEGLIGIBLE_SHARED_RATIO = 64 };

/* The parent of every process, for kernels that do not list children. */
struct parent_table {
    struct pids pids;
    struct pids parents; /* in the order of PIDS */
};

static struct parent_table parent_table_read(void)
{
    struct parent_table table = {0};
    struct process process;

    process_list_all(&table.pids);
    for (size_t i = 0; i < table.pids.count; i++) {
        bool exists = process_describe(table.pids.items[i], &process) == 0;

        pids_add(&table.parents, exists ? process.parent : -1);
    }
    return table;
}

static void add_children(const struct parent_table *table, pid_t parent,
                         struct pids *family)
{
    if (table->pids.count == 0)
        process_list_all_children(parent, family);
    for (size_t i = 0; i < table->pids.count; i++) {
        if (table->parents.items[i] == parent &&
            !pids_contains(family, table->pids.items[i]))
            pids_add(family, table->pids.items[i]);
    }
}

static uint64_t process_memory(pid_t pid, const struct process *process)
{
    struct buf text = {0};

    process_read(pid, "status", &text);
    uint64_t own = text_find_number(buf_text(&text), "RssAnon:", 0);
    uint64_t shared = text_find_number(buf_text(&text), "RssShmem:", 0);
    if (process->is_only_forked || shared > own / NEGLIGIBLE_SHARED_RATIO) {
        buf_release(&text);
        process_read(pid, "smaps_rollup", &text);
        const char *totals = buf_text(&text);
        /* Linux before 5.3 does not break Pss down. */
        uint64_t all = text_find_number(totals, "Pss:", own + shared);
        shared = text_find_number(
            totals, "Pss_Shmem:", MIN(shared, all - MIN(all, own)));
        /* The parent counts the pages that it still shares with this copy. */
        if (process->is_only_forked)
            own = MIN(own, text_find_number(totals, "Private_Dirty:", own));
    }
    buf_release(&text);
    return (own + shared) * 1024;
}

static struct process_usage family_measure(const struct parent_table *table,
                                           pid_t root)
{
    struct process_usage usage = {0};
    struct pids family = {0};
    struct process process;

    pids_add(&family, root);
    for (size_t i = 0; i < family.count; i++) {
        pid_t pid = family.items[i];

        if (process_describe(pid, &process) < 0)
            continue;
        usage.cpu_seconds +=
            (double)process.cpu_ticks / (double)sysconf(_SC_CLK_TCK);
        usage.memory_bytes += process_memory(pid, &process);
        usage.is_runnable |= process.state == 'R';
        usage.is_blocked |= process.state == 'D';
        usage.is_stopped |= process.state == 'T' || process.state == 't';
        add_children(table, pid, &family);
    }
    pids_release(&family);
    return usage;
}

void process_usage_measure(const struct pids *roots,
                           struct process_usage *usages)
{
    struct parent_table table = {0};

    if (access("/proc/thread-self/children", R_OK) < 0)
        table = parent_table_read();
    for (size_t i = 0; i < roots->count; i++)
        usages[i] = family_measure(&table, roots->items[i]);
    pids_release(&table.pids);
    pids_release(&table.parents);
}
