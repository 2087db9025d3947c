#include "stack/rank_process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "host/procfs.h"

/* Return the first line of /proc/PID/NAME.  The caller frees it. */
static char *process_read_line(pid_t pid, const char *name)
{
    struct buf text = {0};

    process_read(pid, name, &text);
    char *line = xstrndup(buf_text(&text), strcspn(buf_text(&text), "\n"));
    buf_release(&text);
    return line;
}

bool rank_process_is_launcher(pid_t pid)
{
    char *own = process_executable(getpid());
    char *other = process_executable(pid);
    bool is_same = own && other && strcmp(own, other) == 0;

    free(own);
    free(other);
    return is_same;
}

/* A shell may wait for a child by reading its output. */
static bool process_awaits_child(pid_t pid)
{
    char *function = process_read_line(pid, "wchan");
    char *path = process_executable(pid);
    size_t length = path ? strlen(path) : 0;
    bool awaits = strstr(function, "do_wait") ||
                  strstr(function, "sigsuspend") ||
                  strstr(function, "sigtimedwait") ||
                  (length > 2 && strstr(path, "/bin/") &&
                   strcmp(path + length - 2, "sh") == 0);

    free(function);
    free(path);
    return awaits;
}

/* Return PID's oldest child, which in a pipeline is the first command, or 0. */
static pid_t process_first_child(pid_t pid)
{
    struct pids children = {0};
    struct process process;
    pid_t found = 0;

    process_list_children(pid, &children);
    for (size_t i = 0; i < children.count && !found; i++) {
        if (process_describe(children.items[i], &process) == 0 &&
            !process.is_exiting)
            found = children.items[i];
    }
    pids_release(&children);
    return found;
}

pid_t rank_process_find(pid_t pid)
{
    struct pids tree = {0};
    pid_t found = 0;

    pids_add(&tree, pid);
    process_add_descendants(&tree);
    for (size_t i = 0; tree.count > 1 && i < tree.count && !found; i++) {
        if (process_has_mapped(tree.items[i], "/libmpi"))
            found = tree.items[i];
    }
    pids_release(&tree);
    if (found)
        return found;
    for (pid_t child;
         (child = process_first_child(pid)) && process_awaits_child(pid);)
        pid = child;
    return pid;
}

static char process_state(pid_t pid)
{
    struct process process = {.state = 'Z'};

    process_describe(pid, &process);
    return process.state;
}

/* Append the kernel function in which PID sleeps, if the kernel tells. */
static void process_print_wchan(pid_t pid, struct buf *out)
{
    char *function = process_read_line(pid, "wchan");

    if (*function && strcmp(function, "0") != 0)
        buf_printf(out, " in the kernel's %s", function);
    free(function);
}

/* Running and sleeping are left out, since ranks that wait alike do both. */
void rank_process_print_title(pid_t pid, struct buf *out)
{
    char *path = process_executable(pid);
    char *name =
        path ? xstrdup(basename(path)) : process_read_line(pid, "comm");
    char *printable = text_printable(name);
    char state = process_state(pid);

    buf_printf(out, "%s", printable);
    if (state == 'T') {
        buf_printf(out, ", stopped by a signal");
    } else if (state == 't') {
        buf_printf(out, ", stopped by a debugger");
    } else if (state == 'D') {
        buf_printf(out, ", in uninterruptible sleep");
        process_print_wchan(pid, out);
    }
    buf_printf(out, "\n");
    free(printable);
    free(name);
    free(path);
}

static const char *process_explain_refusal(pid_t pid)
{
    struct buf status = {0};
    struct buf scope = {0};

    process_read(pid, "status", &status);
    file_read("/proc/sys/kernel/yama/ptrace_scope", 16, &scope);
    const char *tracer = strstr(buf_text(&status), "\nTracerPid:\t");
    bool is_traced = tracer && !text_starts_with(tracer, "\nTracerPid:\t0");
    bool is_yama = buf_text(&scope)[0] > '1';
    buf_release(&status);
    buf_release(&scope);
    if (is_traced)
        return "a debugger is attached to the process";
    return is_yama ? "ptrace is forbidden by kernel.yama.ptrace_scope"
                   : "ptrace is forbidden for this process";
}

void rank_process_print_no_stack(const struct process_sample *sample,
                                 const char *failure, struct buf *out)
{
    const struct thread_sample *thread = &sample->threads[0];
    char state = process_state(sample->pid);

    if (state == 'Z')
        failure = "the main thread has exited";
    else if (thread->errnum == EPERM || thread->errnum == EACCES ||
             thread->errnum == ENOSYS)
        failure = process_explain_refusal(sample->pid);
    else if (thread->errnum)
        failure = strerror(thread->errnum);
    else if (thread->extent == SAMPLE_NOTHING)
        failure = "the registers could not be read in time";
    buf_printf(out, "    no stack: %s\n", failure);
    if (state == 'R' || state == 'S') {
        buf_printf(out, "    the process is %s",
                   state == 'R' ? "running" : "sleeping");
        process_print_wchan(sample->pid, out);
        buf_printf(out, "\n");
    }
}
