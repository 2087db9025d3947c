#!/bin/bash
# How ranks are started and cleaned up: their arguments, environment, working
# directory, signal mask and file descriptors.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

test_each_rank_gets_its_rank_slot_and_hostfile() {
    launch 0 --slots 2 -n 3 sh -c 'echo $PCL_RANK/$PCL_SIZE $PCL_SLOT \
        $PCL_LOCAL_RANK $OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE \
        $OMPI_COMM_WORLD_LOCAL_RANK/$OMPI_COMM_WORLD_LOCAL_SIZE $(cat $PCL_HOSTFILE)'
    expect_sorted out {'0/3 0 0 0/3 0/2','1/3 0 1 1/3 1/2','2/3 1 0 2/3 0/1'}" $HOST $HOST $HOST"
}

test_the_default_is_a_rank_for_each_cpu() {
    launch 0 echo x
    expect_lines "$(nproc)" x out
}

test_arguments_arrive_byte_for_byte() {
    local arguments=('' ' a  b ' '$HOME `x` *' $'new\nline' $'\xff\x01' -n "'\"\\" '::')
    launch 0 --slots 2 -n 2 sh -c 'printf "%s\0" "$@" >got.$PCL_RANK' - "${arguments[@]}"
    printf '%s\0' "${arguments[@]}" >expected
    cmp expected got.0
    cmp expected got.1
}

# The launcher asks the dynamic loader for a program's libraries.
test_a_static_program_runs_only_as_a_rank() {
    local linking
    printf '%s\n' '#include <fcntl.h>' '#include <unistd.h>' \
        'int main(void) { return write(open("runs", O_WRONLY | O_APPEND), "x\n", 2) != 2; }' >count.c
    for linking in -static -static-pie; do
        cc "$linking" -fPIE -o count count.c || skip "no static C library"
        : >runs
        launch 0 -n 2 ./count
        expect_lines 2 x runs
    done
}

test_the_options_of_slot_0_apply_to_all_slots() {
    mkdir sub
    FROM=zero start_slot 0 2 -n 2 -x FROM -x 'SET=a b=c' --wdir sub \
        sh -c 'echo "$FROM $SET ${PWD##*/}"'
    FROM=one start_slot 1 2 -n 9 -x SET=other sh -c 'echo "$FROM $SET ${PWD##*/}"'
    finish 0
    expect_lines 2 '^zero a b=c sub$' out.0
}

test_a_relative_program_is_found_despite_wdir() {
    mkdir sub
    printf '#!/bin/sh\npwd\n' >where
    chmod +x where
    launch 0 -n 1 --wdir sub ./where
    expect_sorted out "$PWD/sub"
}

test_thread_counts_follow_cpus_per_rank_unless_the_user_set_them() {
    local show=(sh -c 'echo $OMP_NUM_THREADS ${OMP_THREAD_LIMIT:-none} ${MKL_NUM_THREADS:-none}')
    launch 0 -n 1 -c 3 "${show[@]}"
    expect_sorted out '3 3 3'
    OMP_NUM_THREADS=5 launch 0 -n 1 -c 3 "${show[@]}"
    expect_sorted out '5 none 3'
    launch 0 -n 1 "${show[@]}"
    expect_sorted out "$(nproc) none none"
}

test_user_variables_are_kept_and_verbose_explains_the_launchers() {
    MPIR_CVAR_PMI_VERSION=2 launch 0 -v -n 1 printenv MPIR_CVAR_PMI_VERSION
    expect_sorted out 2
    expect_lines 1 'slot 0 sets OMPI_MCA_schizo=ompi: ' err
    expect_lines 0 MPIR_CVAR err
}

test_variables_of_an_outer_launcher_are_removed() {
    PMIX_RANK=9 PMIX_SERVER_URI4=stale PMI_PORT=stale OMPI_MCA_ess=stale \
        launch 0 -n 1 env
    expect_lines 0 =stale out
    expect_lines 1 '^PMIX_RANK=0$' out
    PCL_OPT_SLOTS=2 launch 0 -n 2 pmix_condor_launch -n 3 pmix_client fence
    expect_sorted out {0,1,2}' ok' {0,1,2}' ok'
    expect_no_message err
}

test_a_rank_is_a_child_of_its_launcher_and_has_default_signals() {
    start_slots 2 sh -c 'echo $PCL_SLOT $PPID $(grep SigBlk /proc/self/status); yes | head -n 0'
    local expected=("0 ${PIDS[0]}" "1 ${PIDS[1]}")
    finish 0
    expect_sorted out.0 "${expected[@]/%/ SigBlk: 0000000000000000}"
    [[ ! -s err.0 ]]
}

test_processes_that_ranks_leave_behind_are_killed() {
    write_sleeper
    touch go
    launch 0 --slots 2 -n 2 ./sleeper
    expect_equal "$(case_processes)" ''
    launch 0 -n 1 sh -c 'sleep 1000 & echo holds the pipe'
    expect_equal "$(case_processes)" ''
}

test_closed_standard_descriptors_do_no_harm() {
    launcher --slots 2 -n 2 sh -c 'cat; echo x; touch ran.$PCL_RANK' <&- >&- 2>&-
    [[ -e ran.0 && -e ran.1 ]]
}

test_the_launcher_needs_no_file_beside_it() {
    cp "$PCL_BUILD/pmix_condor_launch" alone
    LAUNCHER[-1]=./alone
    launch 0 --slots 2 -n 2 pmix_client fence
    expect_sorted out {0,1}' ok'
}

tap_main "$@"
