/* Finds the function and the source line of an address.  The processes of a
 * slot mostly run the same files, so each file is read and each address looked
 * up only once.  This runs in the unwinder process. */
#ifndef PCL_STACK_SYMBOLS_H
#define PCL_STACK_SYMBOLS_H

#include "stack/frames.h"
#include "stack/libdw.h"

/* A zeroed struct is empty.  It is kept until the process exits. */
struct symbols {
    bool reads_dwarf;
    struct symbol_file *files;
    size_t file_count;
};

/* Return the location of ADDRESS in the process that DWFL describes, whose
 * executable is PROGRAM.  If this adds to FILE_COUNT, DWFL must be kept. */
const struct code_location *symbols_locate(struct symbols *symbols, Dwfl *dwfl,
                                           const char *program,
                                           uint64_t address);

#endif
