#include "host/libraries.h"

#include <fnmatch.h>

bool library_is_mpi(const char *name)
{
    return fnmatch("@(lib@(mpi|mpich|mpi_mpifh|mpi_usempi*|mpifort|mpichfort|"
                   "oshmem|open-pal|open-rte|pmix|pmi|uc[cmpst]|uct_*|fabric|"
                   "*-fi|ibverbs|mlx[45]|psm2)|?(lib)mca_*).so*",
                   name, FNM_EXTMATCH) == 0;
}

bool library_is_system(const char *name)
{
    return fnmatch("@(@(lib@(c|pthread|rt|event*)|ld)[-.]*so*|?vdso?)", name,
                   FNM_EXTMATCH) == 0;
}
