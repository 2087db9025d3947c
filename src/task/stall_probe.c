/* The probe samples every thread's program counter and stack through /proc.  A
 * process is stalled if all of these hold throughout:
 *
 *   - Its main thread is in MPI's code, or in a system library that MPI called.
 *   - So is every other thread, unless it waits for a lock with no timeout.
 *   - The main thread's stack changes only in the frames of MPI.
 *   - It moves no data, which exposes a loop that repeats the same call.
 *
 * Stacks are scanned for code addresses and not unwound, so an address that an
 * earlier call left behind can be mistaken for a caller.  A loop that only
 * polls, as with MPI_Test, and changes nothing on its stack, counts as progress
 * only if a sample happens to fall between two of its calls. */
#include "task/stall_probe.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timer.h"
#include "host/libraries.h"
#include "host/traffic.h"

enum {
    SAMPLE_MICROSECONDS = 5000,
    STACK_BYTES = 128 << 10, /* to compare, from the first sample's SP */
    STACK_BYTES_MAX = 1 << 20,
    /* The frames of a C library function that waits are smaller than this. */
    NEAR_WORDS = 20,
};

enum code { CODE_NONE, CODE_SYSTEM, CODE_MPI, CODE_USER };
enum sample { SAMPLE_WAITING, SAMPLE_RUNNING, SAMPLE_PROGRESS };

struct thread {
    pid_t id;
    uintptr_t top;    /* where the samples of its stack end */
    uintptr_t *first; /* the first of them */
    size_t count;     /* of the words in first */
};

struct target {
    pid_t pid;
    struct mappings maps;
    struct thread *threads;
    size_t count;
};

static enum code code_at(const struct target *target, uintptr_t address)
{
    const struct mapping *mapping = mappings_find(&target->maps, address);

    if (!mapping || !mapping->is_executable)
        return CODE_NONE;
    const char *slash = strrchr(mapping->path, '/');
    const char *name = slash ? slash + 1 : mapping->path;
    if (library_is_mpi(name))
        return CODE_MPI;
    return library_is_system(name) ? CODE_SYSTEM : CODE_USER;
}

/* Return whether the innermost caller in WORDS, apart from system libraries, is
 * MPI, and none of the first NEAR words could be a caller in the user's code.
 */
static bool caller_is_mpi(const struct target *target, const uintptr_t *words,
                          size_t count, size_t near)
{
    bool found = false;

    for (size_t i = 0; i < count && (!found || i < near); i++) {
        enum code code = code_at(target, words[i]);

        if (code == CODE_USER)
            return false;
        found |= code == CODE_MPI;
    }
    return found;
}

/* Compare STACK, which has COUNT words, with THREAD's first sample.  Return
 * false if the outermost word that has changed is not in a frame of MPI's. */
static bool thread_keeps_callers(const struct target *target,
                                 struct thread *thread, const uintptr_t *stack,
                                 size_t count)
{
    size_t same = 0;

    if (!thread->first) {
        thread->first = xcalloc(count, sizeof(*stack));
        thread->count = count;
        memcpy(thread->first, stack, count * sizeof(*stack));
    }
    while (same < count && same < thread->count &&
           stack[count - same - 1] == thread->first[thread->count - same - 1])
        same++;
    return same == count || same == thread->count ||
           caller_is_mpi(target, stack + count - same - 1, same + 1, 0);
}

static bool thread_is_in_mpi(const struct target *target, struct thread *thread,
                             const struct thread_state *state)
{
    const struct mapping *mapping = mappings_find(&target->maps, state->sp);
    enum code code = code_at(target, state->pc);

    if (!mapping || (code != CODE_MPI && code != CODE_SYSTEM))
        return false;
    if (!thread->top)
        thread->top = MIN(mapping->end, state->sp + STACK_BYTES);
    size_t size = thread->top - state->sp;
    if (size == 0 || size > STACK_BYTES_MAX)
        return false;
    size_t count = size / sizeof(uintptr_t);
    uintptr_t *stack = xcalloc(size, 1);
    int memory = process_open(target->pid, "mem");
    bool is_in_mpi =
        pread(memory, stack, size, (off_t)state->sp) == (ssize_t)size &&
        (code == CODE_MPI || caller_is_mpi(target, stack, count, NEAR_WORDS)) &&
        (thread->id != target->pid ||
         thread_keeps_callers(target, thread, stack, count));

    file_close(&memory);
    free(stack);
    return is_in_mpi;
}

static bool is_socket(pid_t pid, uintptr_t fd)
{
    char *path = xasprintf("/proc/%d/fd/%d", pid, (int)fd);
    struct stat file;
    bool result = stat(path, &file) == 0 && S_ISSOCK(file.st_mode);

    free(path);
    return result;
}

/* Return whether STATE is a system call that waits for a child or a file.  The
 * frames of system() and stdio are too large to tell their caller, and MPI-IO
 * on a slow file system does not wait for another rank. */
static bool call_waits_for_other(pid_t pid, const struct thread_state *state)
{
    switch (state->call) {
    case SYS_read:
    case SYS_write:
        return !is_socket(pid, state->arguments[0]);
    case SYS_close:
    case SYS_fcntl:
    case SYS_fsync:
    case SYS_ftruncate:
    case SYS_openat:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_wait4:
        return true;
    default:
        return false;
    }
}

static enum sample thread_sample(const struct target *target,
                                 struct thread *thread)
{
    struct thread_state state;

    if (thread_describe(thread->id, &state) < 0)
        return SAMPLE_PROGRESS;
    if (state.is_running)
        return SAMPLE_RUNNING;
    /* An idle thread of OpenMP's waits like this; argument 3 is the timeout. */
    if (thread->id != target->pid && state.call == SYS_futex &&
        !state.arguments[3])
        return SAMPLE_WAITING;
    if (call_waits_for_other(target->pid, &state))
        return SAMPLE_PROGRESS;
    return thread_is_in_mpi(target, thread, &state) ? SAMPLE_WAITING
                                                    : SAMPLE_PROGRESS;
}

/* Sample THREAD once a SIGSTOP has taken effect. */
static enum sample thread_sample_stopped(const struct target *target,
                                         struct thread *thread)
{
    double deadline = timer_now() + 2;
    struct process process;

    while (process_describe(thread->id, &process) == 0 &&
           timer_now() < deadline) {
        enum sample sample = process.state == 'T'
                                 ? thread_sample(target, thread)
                                 : SAMPLE_RUNNING;
        if (sample != SAMPLE_RUNNING)
            return sample;
        usleep(100);
    }
    return SAMPLE_PROGRESS;
}

/* The threads that are blocked come first.  A stop makes some system calls fail
 * with EINTR, which the user's code may not expect. */
static bool target_is_waiting(const struct target *target)
{
    struct pids running = {0};
    struct process process;
    /* A process that someone else has stopped must stay so. */
    bool is_waiting = process_describe(target->pid, &process) == 0 &&
                      strchr("RSD", process.state) && target->count > 0;

    for (size_t i = 0; i < target->count && is_waiting; i++) {
        enum sample sample = thread_sample(target, &target->threads[i]);

        if (sample == SAMPLE_RUNNING)
            pids_add(&running, target->threads[i].id);
        is_waiting = sample != SAMPLE_PROGRESS;
    }
    if (is_waiting && running.count) {
        is_waiting = kill(target->pid, SIGSTOP) == 0;
        for (size_t i = 0; i < target->count && is_waiting; i++) {
            if (pids_contains(&running, target->threads[i].id))
                is_waiting = thread_sample_stopped(
                                 target, &target->threads[i]) == SAMPLE_WAITING;
        }
        kill(target->pid, SIGCONT);
    }
    pids_release(&running);
    return is_waiting;
}

static void target_init(struct target *target, pid_t pid)
{
    struct pids ids = {0};

    process_list_threads(pid, &ids);
    *target = (struct target){pid, process_list_mappings(pid),
                              xcalloc(ids.count + 1, sizeof(struct thread)),
                              ids.count};
    for (size_t i = 0; i < ids.count; i++)
        target->threads[i].id = ids.items[i];
    pids_release(&ids);
}

static void target_release(struct target *target)
{
    for (size_t i = 0; i < target->count; i++)
        free(target->threads[i].first);
    free(target->threads);
    mappings_release(&target->maps);
}

/* Traffic costs more to read than a sample, so it is read ever less often. */
static bool targets_are_stalled(const struct target *targets, size_t count,
                                double seconds)
{
    double deadline = 0;
    uint64_t first = 0;

    for (unsigned round = 0;; round++) {
        bool is_last = round > 0 && timer_now() >= deadline;
        bool reads_traffic = is_last || (round & (round - 1)) == 0;
        uint64_t digest = 0;

        for (size_t i = 0; i < count; i++) {
            if (!target_is_waiting(&targets[i]) ||
                (reads_traffic && traffic_digest(targets[i].pid, &digest) < 0))
                return false;
        }
        if (round == 0) {
            first = digest;
            deadline = timer_now() + seconds;
        }
        if (reads_traffic && digest != first)
            return false;
        if (is_last)
            return true;
        usleep(SAMPLE_MICROSECONDS);
    }
}

/* Append RANK's MPI processes to PIDS, and return whether there are any. */
static bool rank_find_mpi(pid_t rank, struct pids *pids)
{
    struct pids tree = {0};
    size_t before = pids->count;

    pids_add(&tree, rank);
    process_add_descendants(&tree);
    for (size_t i = 0; i < tree.count; i++) {
        if (process_has_mapped(tree.items[i], "/libmpi") ||
            process_has_mapped(tree.items[i], "/libpmix.so"))
            pids_add(pids, tree.items[i]);
    }
    pids_release(&tree);
    return pids->count > before;
}

bool ranks_are_stalled(const struct pids *ranks, double seconds)
{
    struct pids pids = {0};
    bool are_stalled = true;

    for (size_t i = 0; i < ranks->count && are_stalled; i++)
        are_stalled = rank_find_mpi(ranks->items[i], &pids);
    if (are_stalled && pids.count) {
        struct target *targets = xcalloc(pids.count, sizeof(*targets));

        for (size_t i = 0; i < pids.count; i++)
            target_init(&targets[i], pids.items[i]);
        are_stalled = targets_are_stalled(targets, pids.count, seconds);
        for (size_t i = 0; i < pids.count; i++)
            target_release(&targets[i]);
        free(targets);
    }
    pids_release(&pids);
    return are_stalled;
}
