#!/bin/bash
# The MPI libraries of conda-forge, which 'test/run conda' installs in
# $PCL_CONDA.
# shellcheck source=test/lib/e2e.sh
. "$(dirname "$0")/../lib/e2e.sh"

# build_against ENVIRONMENT [HEADERS]: compiles mpi_check with the MPI library
# of that conda environment.  HEADERS names another environment to take mpi.h
# from.
build_against() {
    local prefix=${PCL_CONDA:?}/$1
    cc -o mpi_check "$TEST_DIR/programs/mpi_check.c" -I"$PCL_CONDA/${2:-$1}/include" \
        -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lmpi
    expect_lines 1 "$prefix/lib/libmpi.so" <(ldd mpi_check)
}

test_open_mpi_5_runs_over_each_transport() {
    build_against openmpi
    check_mpi ./mpi_check
    check_island ./mpi_check
    check_open_mpi_tcp ./mpi_check
    check_open_mpi_ucx ./mpi_check
    check_open_mpi_ofi ./mpi_check
}

test_mpich_5_runs_with_no_settings() {
    build_against mpich
    check_mpi ./mpi_check
    check_island ./mpi_check
}

test_mvapich_runs_with_no_settings() {
    build_against mvapich
    check_mpi ./mpi_check
    check_island ./mpi_check
}

# conda-forge has only Intel MPI's runtime, which has MPICH's ABI, so this uses
# MPICH's headers.  The variables are those that 'conda activate' would set.
test_intel_mpi_runs_with_no_settings() {
    build_against impi_rt mpich
    export I_MPI_ROOT=$PCL_CONDA/impi_rt LD_LIBRARY_PATH=$PCL_CONDA/impi_rt/lib \
        FI_PROVIDER_PATH=$PCL_CONDA/impi_rt/lib
    check_mpi ./mpi_check
    check_island ./mpi_check
}

tap_main "$@"
