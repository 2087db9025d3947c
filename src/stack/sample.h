/* Samples running processes: copies each thread's registers and the top of its
 * stack, from which another process can unwind the stack later.  A thread is
 * stopped only while that copy is made.
 *
 * The launcher itself must do this, because under Yama's ptrace_scope 1 only an
 * ancestor may trace a process. */
#ifndef PCL_STACK_SAMPLE_H
#define PCL_STACK_SAMPLE_H

#include <stdint.h>
#include <sys/types.h>

#include "base/buf.h"

/* Registers have their DWARF numbers, and the program counter follows them.  On
 * other processors no thread is sampled. */
#if defined(__x86_64__)
enum { REGISTER_SP = 7, REGISTER_PC = 16 };
#else
enum { REGISTER_SP = 31, REGISTER_PC = 32 };
#endif

/* The copy of a stack starts this far below the stack pointer.  A leaf function
 * may save registers there, and an epilogue's unwind rules still refer to those
 * that it has popped. */
enum { RED_ZONE_SIZE = 128 };

enum sample_extent {
    SAMPLE_NOTHING,
    SAMPLE_SP_AND_PC, /* the thread was blocked, and has not been stopped */
    SAMPLE_ALL_REGISTERS,
};

struct thread_sample {
    pid_t id;
    enum sample_extent extent;
    int errnum; /* why the thread could not be traced, or 0 */
    uint64_t registers[REGISTER_PC + 1];
    struct buf stack; /* the memory from the red zone upward */
};

struct process_sample {
    pid_t pid;
    struct thread_sample *threads; /* the main thread is the first */
    size_t thread_count;
};

/* Fill in the COUNT SAMPLES, which are zeroed except for their PIDs.  This
 * blocks, and gives up on a thread that has not stopped after SECONDS.
 * Meanwhile waitpid() may report the stops of this process's children. */
void samples_take(struct process_sample *samples, size_t count, double seconds);

void sample_release(struct process_sample *sample);

/* The packed form is only for another process of the same executable. */
void sample_pack(const struct process_sample *sample, struct buf *out);
void sample_unpack(struct process_sample *sample, struct reader *reader);

#endif
