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

# The launcher loads that Open MPI's own OpenPMIx, as groups require.  If the second
# launch ever succeeds, correct docs/compatibility.md.
test_open_mpi_5_has_sessions_except_over_ucx() {
    PCL_TEST_MPIS=$PCL_CONDA build_mpi openmpi mpi_dynamic
    LAUNCHER=(env LD_LIBRARY_PATH="$PCL_CONDA/openmpi/lib" "${LAUNCHER[@]}" --slots 3 --separate-slots -n 5)
    launch 0 ./mpi_dynamic sessions
    expect_lines 1 '^sessions ok$' out
    ! launcher --fabric ucx ./mpi_dynamic sessions >out 2>err || fail "sessions work over UCX"
    grep -q MPI_Comm_create_from_group err
}

test_open_mpi_5_behind_a_wrapper_has_windows_in_silence() {
    local fabric
    PCL_TEST_MPIS=$PCL_CONDA build_mpi openmpi mpi_window
    printf '#!/bin/sh\nexec ./mpi_window\n' >wrapper
    chmod +x wrapper
    for fabric in tcp ofi; do
        launch 0 --slots 2 --separate-slots --fabric $fabric ./wrapper
        expect_sorted out 'rank 0 received 1' 'rank 1 received 0'
        expect_equal "$(<err)" ''
    done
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

# PSM3 runs over sockets on any Ethernet interface but loopback.
test_psm3_runs_between_slots_with_their_own_dev_shm() {
    unshare -rnm ip link add v0 type veth peer name v1 || skip "no network namespaces"
    build_against impi_rt mpich
    export I_MPI_ROOT=$PCL_CONDA/impi_rt LD_LIBRARY_PATH=$PCL_CONDA/impi_rt/lib \
        FI_PROVIDER_PATH=$PCL_CONDA/impi_rt/lib FI_PROVIDER=psm3 PSM3_HAL=sockets PSM3_NIC=v0 I_MPI_DEBUG=1
    cat >two_slots <<'END'
ip link add v0 type veth peer name v1
ip address add 10.9.0.1/24 dev v0
for name in lo v0 v1; do ip link set $name up; done
mount -t sysfs sysfs /sys
slot() {
    unshare -m sh -ec 'mount -t tmpfs tmpfs /dev/shm; exec "$@"' - pmix_condor_launch \
        --rendezvous rendezvous --per-slot 2 --oversubscribe "$@"
}
slot --slot 1/2 "$@" &
slot --slot 0/2 "$@"
wait
END
    LAUNCHER=(unshare -rnm sh -e two_slots)
    launch 0 ./mpi_check
    expect_lines 1 'libfabric provider: psm3' out
    expect_lines 4 'node-size 2 ok$' out
}

tap_main "$@"
