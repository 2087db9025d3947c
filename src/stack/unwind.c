#include "stack/unwind.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "host/libraries.h"
#include "host/procfs.h"

/* The first limit counts recursive frames, and the second does not. */
enum { STEPS_MAX = 250000, FRAMES_MAX = 4096, BLOCK_SIZE = 4096 };

struct unwinding {
    const struct process_sample *sample;
    int memory_fd;
    char *program;
    Dwfl *dwfl;
    Dwarf_Addr block_address; /* of the last read from MEMORY_FD, or 0 */
    char block[BLOCK_SIZE];

    const struct thread_sample *thread;
    struct frames frames;
    int step_count;
};

static Elf *vdso_read(Dwfl_Module *module, int memory_fd)
{
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;

    DW(dwfl_module_info)(module, NULL, &start, &end, NULL, NULL, NULL, NULL);
    char *image = xcalloc(end - start, 1);
    if (pread(memory_fd, image, end - start, (off_t)start) > 0)
        return DW(elf_memory)(image, end - start);
    free(image);
    return NULL;
}

/* Open files as the process sees them, since it may be in a container, and its
 * executable may have been replaced. */
static int find_elf_cb(Dwfl_Module *module, void **userdata, const char *name,
                       Dwarf_Addr base, char **path, Elf **elf)
{
    const struct unwinding *unwinding = *userdata;

    if (text_starts_with(name, "[vdso")) {
        *elf = vdso_read(module, unwinding->memory_fd);
        return -1;
    }
    char *link =
        strcmp(name, unwinding->program) == 0
            ? xasprintf("/proc/%d/exe", unwinding->sample->pid)
            : xasprintf("/proc/%d/root%s", unwinding->sample->pid, name);
    const char *source = file_is_regular(link) ? link : name;
    int fd = file_is_regular(source) ? open(source, O_RDONLY | O_CLOEXEC) : -1;

    if (fd >= 0)
        *path = xstrdup(name);
    free(link);
    return fd;
}

static int find_debuginfo_cb(Dwfl_Module *module, void **userdata,
                             const char *name, Dwarf_Addr base,
                             const char *path, const char *link, GElf_Word crc,
                             char **found)
{
    if (module_is_runtime(basename(name)))
        return -1;
    return DW(dwfl_standard_find_debuginfo)(module, userdata, name, base, path,
                                            link, crc, found);
}

static int adopt_module_cb(Dwfl_Module *module, void **userdata,
                           const char *name, Dwarf_Addr base, void *unwinding)
{
    *userdata = unwinding;
    return DWARF_CB_OK;
}

static pid_t next_thread_cb(Dwfl *dwfl, void *arg, void **thread_arg)
{
    const struct unwinding *unwinding = arg;
    bool is_first = *thread_arg == NULL;

    *thread_arg = arg;
    return is_first ? unwinding->thread->id : 0;
}

static bool read_word_cb(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word,
                         void *arg)
{
    struct unwinding *unwinding = arg;
    const struct buf *stack = &unwinding->thread->stack;
    Dwarf_Addr offset =
        address - (unwinding->thread->registers[REGISTER_SP] - RED_ZONE_SIZE);
    Dwarf_Addr block = address - address % BLOCK_SIZE;

    if (offset < stack->length && stack->length - offset >= sizeof(*word)) {
        memcpy(word, stack->data + offset, sizeof(*word));
        return true;
    }
    if (block != unwinding->block_address)
        unwinding->block_address = pread(unwinding->memory_fd, unwinding->block,
                                         BLOCK_SIZE, (off_t)block) == BLOCK_SIZE
                                       ? block
                                       : 0;
    if (!unwinding->block_address || address % sizeof(*word) != 0)
        return false;
    memcpy(word, unwinding->block + (address - block), sizeof(*word));
    return true;
}

/* The program counter is given as a register too, because the unwind rules of
 * x86-64's procedure linkage table read it. */
static bool set_registers_cb(Dwfl_Thread *thread, void *arg)
{
    const struct thread_sample *sample = ((struct unwinding *)arg)->thread;
    bool has_all = sample->extent == SAMPLE_ALL_REGISTERS;
    int first = has_all ? 0 : REGISTER_SP;

    DW(dwfl_thread_state_register_pc)(thread, sample->registers[REGISTER_PC]);
    return DW(dwfl_thread_state_registers)(thread, first,
                                           has_all ? REGISTER_PC + 1 : 1,
                                           &sample->registers[first]);
}

/* A return address may belong to the line after the call. */
static int frame_cb(Dwfl_Frame *frame, void *arg)
{
    struct unwinding *unwinding = arg;
    Dwarf_Addr address = 0;
    bool is_exact = false;

    if (!DW(dwfl_frame_pc)(frame, &address, &is_exact))
        return DWARF_CB_ABORT;
    frames_add(&unwinding->frames, is_exact ? address : address - 1);
    return ++unwinding->step_count < STEPS_MAX &&
                   unwinding->frames.count < FRAMES_MAX
               ? DWARF_CB_OK
               : DWARF_CB_ABORT;
}

static bool frame_is_in(const struct frame *frame, const char *function)
{
    return frame->location->function &&
           strcmp(frame->location->function, function) == 0;
}

/* libdw also reports success when it lacks a register.  _start has no symbol in
 * a stripped program. */
static bool frames_reach_start(const struct frames *frames, bool is_main_thread)
{
    const struct frame *last = &frames->items[frames->count - 1];

    if (frames->count < 2)
        return false;
    if (is_main_thread)
        return frame_is_in(last, "_start") ||
               frame_is_in(last - 1, "__libc_start_main");
    return library_is_system(last->location->module);
}

/* Append THREAD's stack to OUT.  Return whether it has the user's code. */
static bool unwind_thread(struct unwinding *unwinding,
                          const struct thread_sample *thread,
                          struct symbols *symbols, struct buf *out)
{
    struct frames *frames = &unwinding->frames;
    bool has_user_code = false;

    if (thread->extent == SAMPLE_NOTHING)
        return false;
    unwinding->thread = thread;
    unwinding->step_count = 0;
    int rc = DW(dwfl_getthread_frames)(unwinding->dwfl, thread->id, frame_cb,
                                       unwinding);
    for (size_t i = 0; i < frames->count; i++)
        frames->items[i].location =
            symbols_locate(symbols, unwinding->dwfl, unwinding->program,
                           frames->items[i].address);
    if (frames->count > 0) {
        frames->is_complete =
            rc == 0 &&
            frames_reach_start(frames, thread->id == unwinding->sample->pid);
        has_user_code = frames_print(frames, out);
    }
    free(frames->items);
    *frames = (struct frames){0};
    return has_user_code;
}

/* Threads that are in the same place are shown once. */
static void unwind_other_threads(struct unwinding *unwinding,
                                 struct symbols *symbols, struct buf *out)
{
    const struct process_sample *sample = unwinding->sample;
    struct strv stacks = {0};

    for (size_t i = 1; i < sample->thread_count; i++) {
        struct buf stack = {0};

        if (unwind_thread(unwinding, &sample->threads[i], symbols, &stack))
            strv_append(&stacks, buf_text(&stack));
        buf_release(&stack);
    }
    strv_sort(&stacks);
    for (size_t i = 0, first = 0; i < stacks.count; i++) {
        int count = (int)(i + 1 - first);

        if (i + 1 < stacks.count &&
            strcmp(stacks.items[i], stacks.items[i + 1]) == 0)
            continue;
        buf_printf(out, "  %d other thread%s:\n%s", count, text_plural(count),
                   stacks.items[i]);
        first = i + 1;
    }
    strv_release(&stacks);
}

void unwind_process(const struct process_sample *sample, int memory_fd,
                    struct symbols *symbols, struct buf *out)
{
    static const Dwfl_Callbacks file_callbacks = {
        .find_elf = find_elf_cb, .find_debuginfo = find_debuginfo_cb};
    static const Dwfl_Thread_Callbacks thread_callbacks = {
        .next_thread = next_thread_cb,
        .memory_read = read_word_cb,
        .set_initial_registers = set_registers_cb};
    struct unwinding unwinding = {.sample = sample,
                                  .memory_fd = memory_fd,
                                  .program = process_executable(sample->pid),
                                  .dwfl = DW(dwfl_begin)(&file_callbacks)};
    size_t file_count = symbols->file_count;
    Dwfl *dwfl = xcheck(unwinding.dwfl);

    if (unwinding.program &&
        DW(dwfl_linux_proc_report)(dwfl, sample->pid) == 0 &&
        DW(dwfl_report_end)(dwfl, NULL, NULL) == 0 &&
        DW(dwfl_getmodules)(dwfl, adopt_module_cb, &unwinding, 0) == 0 &&
        DW(dwfl_attach_state)(dwfl, NULL, sample->pid, &thread_callbacks,
                              &unwinding)) {
        unwind_thread(&unwinding, &sample->threads[0], symbols, out);
        unwind_other_threads(&unwinding, symbols, out);
    }
    /* SYMBOLS has opened the files that it keeps, so libdw will not call
     * find_elf_cb() for them again. */
    if (symbols->file_count == file_count)
        DW(dwfl_end)(dwfl);
    free(unwinding.program);
}
