/* Calls elfutils' libdw, which only the unwinder process loads, so that a
 * launch neither needs it nor spends time on it. */
#ifndef PCL_STACK_LIBDW_H
#define PCL_STACK_LIBDW_H

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

/* The function NAME of the loaded library, with the type from its header. */
#define DW(name) (__extension__(__typeof__(&(name))) dlsym(RTLD_DEFAULT, #name))

#endif
