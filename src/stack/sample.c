#include "stack/sample.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/timer.h"
#include "host/procfs.h"

enum {
    THREADS_MAX = 256,
    /* The unwinder reads older frames from the running process. */
    STACK_COPY_SIZE = 32 << 10,
    POLL_MICROSECONDS = 500,
};

struct tracer {
    struct thread_sample **awaited; /* they have been told to stop */
    size_t awaited_count;
    struct process_sample *samples;
    size_t sample_count;
    double seconds;
};

static bool registers_read(pid_t id, uint64_t *registers)
{
#if defined(__x86_64__) || defined(__aarch64__)
    struct user_regs_struct r;
    struct iovec vector = {&r, sizeof(r)};

    if (ptrace(PTRACE_GETREGSET, id, (long)NT_PRSTATUS, &vector) < 0 ||
        vector.iov_len != sizeof(r))
        return false;
#if defined(__x86_64__)
    const uint64_t ordered[] = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi,
                                r.rbp, r.rsp, r.r8,  r.r9,  r.r10, r.r11,
                                r.r12, r.r13, r.r14, r.r15, r.rip};
    memcpy(registers, ordered, sizeof(ordered));
#else
    memcpy(registers, &r, (REGISTER_PC + 1) * sizeof(uint64_t));
#endif
    return true;
#else
    return false;
#endif
}

static void thread_copy_stack(struct thread_sample *thread)
{
    char bytes[STACK_COPY_SIZE];
    int fd = process_open(thread->id, "mem");
    ssize_t got =
        pread(fd, bytes, sizeof(bytes),
              (off_t)(thread->registers[REGISTER_SP] - RED_ZONE_SIZE));

    if (got > 0)
        buf_append(&thread->stack, bytes, (size_t)got);
    file_close(&fd);
}

static bool descriptor_is_socket(pid_t id, int fd)
{
    char *link = xasprintf("/proc/%d/fd/%d", id, fd);
    char target[sizeof("socket:")] = "";
    bool is_socket = readlink(link, target, sizeof(target) - 1) > 0 &&
                     text_starts_with(target, "socket:");

    free(link);
    return is_socket;
}

/* Return whether the kernel resumes a thread's system call unnoticed after a
 * stop.  Other calls, such as epoll_wait() or a write to a full pipe, would
 * fail with EINTR or do only part of their work. */
static bool call_survives_stop(pid_t id, const struct thread_state *state)
{
    static const long calls[] = {
        SYS_futex,       SYS_nanosleep,     SYS_clock_nanosleep,
        SYS_ppoll,       SYS_pselect6,      SYS_wait4,
        SYS_waitid,      SYS_rt_sigsuspend, SYS_restart_syscall,
        SYS_flock,       SYS_fcntl,         SYS_openat,
        SYS_sched_yield,
#ifdef SYS_poll
        SYS_poll,        SYS_select,        SYS_pause,
#endif
    };

    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (state->call == calls[i])
            return true;
    }
    if (state->call == SYS_read)
        return !descriptor_is_socket(id, (int)state->arguments[0]);
    return state->call < 0;
}

/* Take what /proc has of a blocked thread.  Return whether it may be stopped
 * for the rest. */
static bool thread_peek(struct thread_sample *thread)
{
    struct thread_state state;
    struct process process;

    if (thread_describe(thread->id, &state) < 0 || state.is_running)
        return true;
    thread->extent = SAMPLE_SP_AND_PC;
    thread->registers[REGISTER_SP] = state.sp;
    thread->registers[REGISTER_PC] = state.pc;
    thread_copy_stack(thread);
    return call_survives_stop(thread->id, &state) ||
           (process_describe(thread->id, &process) == 0 &&
            process.state == 'T');
}

/* If THREAD has stopped, sample it, let it go on and return true.  This does
 * not use waitpid(), in which the launcher's main thread could take the report
 * first.  A thread that was stopped by a signal stays stopped. */
static bool thread_finish(struct thread_sample *thread)
{
    siginfo_t stop;
    struct process process;

    if (ptrace(PTRACE_GETSIGINFO, thread->id, NULL, &stop) < 0)
        return process_describe(thread->id, &process) < 0 || process.is_exiting;
    if (registers_read(thread->id, thread->registers)) {
        thread->extent = SAMPLE_ALL_REGISTERS;
        buf_release(&thread->stack);
        thread_copy_stack(thread);
    }
    /* The thread may have stopped to receive a signal, which it must get. */
    long signo = stop.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : stop.si_signo;
    ptrace(PTRACE_DETACH, thread->id, NULL, signo);
    return true;
}

static void tracer_poll(struct tracer *tracer)
{
    for (size_t i = tracer->awaited_count; i-- > 0;) {
        if (thread_finish(tracer->awaited[i]))
            tracer->awaited[i] = tracer->awaited[--tracer->awaited_count];
    }
}

static void tracer_interrupt(struct tracer *tracer,
                             struct thread_sample *thread)
{
    if (ptrace(PTRACE_SEIZE, thread->id, NULL, NULL) < 0) {
        thread->errnum = errno;
        return;
    }
    ptrace(PTRACE_INTERRUPT, thread->id, NULL, NULL);
    tracer->awaited = xrealloc(tracer->awaited, tracer->awaited_count + 1,
                               sizeof(struct thread_sample *));
    tracer->awaited[tracer->awaited_count++] = thread;
}

/* A seccomp filter may answer ptrace() by killing the caller. */
static bool ptrace_is_fatal(void)
{
    int status = 0;

    if (prctl(PR_GET_SECCOMP) <= 0)
        return false;
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        ptrace(PTRACE_SEIZE, 0, NULL, NULL);
        _exit(EXIT_SUCCESS);
    }
    return pid < 0 || waitpid(pid, &status, 0) < 0 || status != 0;
}

/* The threads stop in parallel, because each must first be given a CPU.  One in
 * an uninterruptible sleep does not stop, and so cannot be detached.  The
 * kernel detaches it when this thread exits. */
static void *tracer_main(void *arg)
{
    struct tracer *tracer = arg;
    bool is_forbidden = ptrace_is_fatal();

    for (size_t i = 0; i < tracer->sample_count; i++) {
        for (size_t k = 0; k < tracer->samples[i].thread_count; k++) {
            struct thread_sample *thread = &tracer->samples[i].threads[k];
            bool may_stop = thread_peek(thread);

            if (is_forbidden)
                thread->errnum = EPERM;
            else if (may_stop)
                tracer_interrupt(tracer, thread);
        }
        tracer_poll(tracer);
    }
    double deadline = timer_now() + tracer->seconds;
    while (tracer->awaited_count > 0 && timer_now() < deadline) {
        usleep(POLL_MICROSECONDS);
        tracer_poll(tracer);
    }
    return NULL;
}

static void sample_list_threads(struct process_sample *sample)
{
    struct pids ids = {0};

    process_list_threads(sample->pid, &ids);
    pids_remove(&ids, sample->pid);
    sample->thread_count =
        ids.count < THREADS_MAX ? ids.count + 1 : THREADS_MAX;
    sample->threads = xcalloc(sample->thread_count, sizeof(*sample->threads));
    for (size_t i = 0; i < sample->thread_count; i++)
        sample->threads[i].id = i == 0 ? sample->pid : ids.items[i - 1];
    pids_release(&ids);
}

void samples_take(struct process_sample *samples, size_t count, double seconds)
{
    struct tracer tracer = {
        .samples = samples, .sample_count = count, .seconds = seconds};
    pthread_t thread;

    for (size_t i = 0; i < count; i++)
        sample_list_threads(&samples[i]);
    int errnum = pthread_create(&thread, NULL, tracer_main, &tracer);
    if (errnum == 0)
        pthread_join(thread, NULL);
    for (size_t i = 0; errnum && i < count; i++)
        samples[i].threads[0].errnum = errnum;
    free(tracer.awaited);
}

void sample_release(struct process_sample *sample)
{
    for (size_t i = 0; i < sample->thread_count; i++)
        buf_release(&sample->threads[i].stack);
    free(sample->threads);
    *sample = (struct process_sample){0};
}

void sample_pack(const struct process_sample *sample, struct buf *out)
{
    buf_pack_int(out, sample->pid);
    buf_pack_int(out, (int)sample->thread_count);
    for (size_t i = 0; i < sample->thread_count; i++) {
        const struct thread_sample *thread = &sample->threads[i];

        buf_pack_int(out, thread->id);
        buf_pack_int(out, (int)thread->extent);
        for (int number = 0; number <= REGISTER_PC; number++)
            buf_pack_int64(out, (int64_t)thread->registers[number]);
        buf_pack_bytes(out, buf_text(&thread->stack), thread->stack.length);
    }
}

void sample_unpack(struct process_sample *sample, struct reader *reader)
{
    sample->pid = reader_int(reader, 1, INT_MAX);
    sample->thread_count = (size_t)reader_int(reader, 1, THREADS_MAX);
    sample->threads = xcalloc(sample->thread_count, sizeof(*sample->threads));
    for (size_t i = 0; i < sample->thread_count; i++) {
        struct thread_sample *thread = &sample->threads[i];
        size_t length = 0;

        thread->id = reader_int(reader, 1, INT_MAX);
        thread->extent = (enum sample_extent)reader_int(reader, SAMPLE_NOTHING,
                                                        SAMPLE_ALL_REGISTERS);
        for (int number = 0; number <= REGISTER_PC; number++)
            thread->registers[number] = (uint64_t)reader_int64(reader);
        const char *bytes = reader_bytes(reader, &length);
        buf_append(&thread->stack, bytes, length);
    }
}
