#!/bin/bash
# The exit status and the culprit when a rank of a real MPI program fails.
#
# By default only the cases that are most likely to fail are run.  With
# PCL_TEST_MATRIX=1, every fault is run in every setting: both MPI families, one
# island and separate slots, with and without --keep-going.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"
# shellcheck source=test/lib/culprit.sh
. "$TEST_DIR/lib/culprit.sh"

# build_faults FAMILY: compiles mpi_faults as ./FAMILY.
build_faults() {
    [[ ! -e $1 ]] || return 0
    build_mpi "$1" mpi_faults
    mv mpi_faults "$1"
}

# check_case SETTING STATUS ARGUMENT...: runs three slots, whose last rank fails.
# SETTING is an MPI family and options, separated by commas.  A wrong result is
# noted in err.wrong, so that the other cases still run.
check_case() {
    local words status=0 log=log.$BASHPID culprit=2
    IFS=, read -ra words <<<"$1"
    [[ $1 != *--per-slot=2* ]] || culprit=5
    launcher --slots 3 --per-slot 1 "${words[@]:1}" "./${words[0]}" "${@:3}" >"$log" 2>&1 || status=$?
    cat "$log" >>err
    [[ $status == "$2" ]] && names_culprit $culprit "$log" && return
    echo "$*: status $status: $(sed -n 's/.*pmix_condor_launch: //p' "$log" | paste -sd '|')" >>err.wrong
}

# The cases mostly wait, so several run at once.
test_the_first_cause_gives_the_status_and_is_named() {
    local entry words count=0 cases=(
        'openmpi,--keep-going 139 fault=segv'{,' answer=0'}
        'openmpi,--keep-going 1 fault=exit code=0'
        'mpich,--keep-going 139 fault=segv'
        'mpich,--keep-going 137 at=init fault=kill step=1'
        'openmpi,--keep-going,--separate-slots,--per-slot=2,--oversubscribe 134 fault=assert answer=5'
        'openmpi,--keep-going 139 at=before fault=segv'
        'mpich,--separate-slots 1 at=init fault=exit code=0 step=2'
        'mpich,--separate-slots 134 fault=assert'
        {openmpi,mpich}' 6 fault=badrank'
        'mpich 139 at=finalized fault=segv others=finalize'
    )
    for entry in ${PCL_TEST_MATRIX:+"${RANK_FAULTS[@]}"}; do
        cases+=({openmpi,mpich}{,',--separate-slots'}{,',--keep-going'}" $entry")
    done
    build_faults openmpi
    build_faults mpich
    for entry in "${cases[@]}"; do
        ((++count <= 6)) || wait -n
        read -ra words <<<"$entry"
        check_case "${words[@]}" &
    done
    wait
    [[ ! -e err.wrong ]]
}

# The ranks work for longer than the first stall probe would need to end the
# job.  All kinds of work run at once, each as a job of its own.  In the matrix
# the ranks then call MPI_Finalize, where a later probe may have to end them.
test_survivors_that_work_are_never_killed() {
    local settings=(mpich) kinds=(compute sleep thread pingpong) last=exit setting words i
    if [[ -n ${PCL_TEST_MATRIX:-} ]]; then
        settings=({openmpi,mpich}{,',--separate-slots'})
        kinds+=(nap write poll reduce)
        last=finalize
    fi
    for setting in "${settings[@]}"; do
        IFS=, read -ra words <<<"$setting"
        build_faults "${words[0]}"
        for i in "${!kinds[@]}"; do
            start "$i" --slots 3 --per-slot 1 --keep-going "${words[@]:1}" "./${words[0]}" \
                fault=kill delay=200 "others=${kinds[i]}" seconds=5 "then=$last"
        done
        finish 137
        for i in "${!kinds[@]}"; do
            has_lines 2 '^finished' "out.$i" || echo "$setting ${kinds[i]}" >>err.wrong
        done
    done
    [[ ! -e err.wrong ]]
}

tap_main "$@"
