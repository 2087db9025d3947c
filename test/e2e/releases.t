#!/bin/bash
# Launchers and ranks with different releases of their libraries.  'test/run
# pmix6' installs OpenPMIx 5 and 6 in $PCL_CONDA.  All releases have one ABI, so
# the programs of an ordinary build can load either.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

RELEASES=(5 6)
! pkg-config --max-version=4.2.2 pmix || RELEASES+=(4)

# Prints the setting that makes a program load that release.
library() {
    if [[ $1 == 4 ]]; then echo LD_LIBRARY_PATH=; else echo "LD_LIBRARY_PATH=${PCL_CONDA:?}/pmix$1/lib"; fi
}

# each_pair COMMAND: runs it with the release of the launcher and that of the
# ranks.  $RANK is the option that gives a program the latter.
each_pair() {
    local server client
    for server in "${RELEASES[@]}"; do
        LAUNCHER=(env "$(library "$server")" pmix_condor_launch --slots 3 --separate-slots)
        for client in "${RELEASES[@]}"; do
            echo "the launcher has OpenPMIx $server, and the ranks have $client"
            RANK=(-x "$(library "$client")")
            "$1" "$server" "$client"
        done
    done
}

check_scenarios() {
    local scenario
    for scenario in 'pmix_client '{fence,modex} 'pmix_services '{names,events,log,signal,table,spawn}; do
        launch 0 -n 5 "${RANK[@]}" "${scenario% *}" "${scenario#* }"
        expect_lines 1 '^4 ok$' out
        expect_no_message err
    done
}

test_ranks_of_any_release_can_use_all_but_groups() {
    each_pair check_scenarios
}

check_group_without_context() {
    if (($2 <= $1)); then
        launch 0 -n 5 "${RANK[@]}" pmix_services group-without-context
        expect_lines 5 ' ok$' out
    else
        launch 99 -n 5 "${RANK[@]}" pmix_services group-without-context
        grep -q 'cannot construct a group' err
    fi
}

test_a_group_without_a_context_forms_wherever_the_ranks_can_read_the_reply() {
    each_pair check_group_without_context
}

# Only the last rank has the second release.
check_group() {
    local scenario=group-refused
    [[ $1 != "$2" ]] || scenario=group-info
    launch 0 -n 4 pmix_services $scenario : -n 1 "${RANK[@]}" pmix_services $scenario
    expect_lines 5 ' ok$' out
    if [[ $1 == "$2" ]]; then
        expect_no_message err
    else
        expect_message "rank 4 has OpenPMIx $2\.[0-9.]+, which cannot construct a group with the launcher's OpenPMIx $1\."
    fi
}

test_a_group_with_a_rank_of_another_release_fails_for_all_its_members() {
    each_pair check_group
}

check_failed_fence() {
    [[ $1 == "$2" ]] || return 0
    if [[ $1 == 4 ]]; then
        launch 0 -n 6 "${RANK[@]}" pmix_client required
        expect_no_message err
    else
        launch 99 -n 6 "${RANK[@]}" pmix_client required
        grep -q 'a fence failed .* tells only one' err
    fi
}

test_a_failed_fence_reaches_each_rank_of_an_island_or_is_reported() {
    each_pair check_failed_fence
}

test_each_listed_workaround_names_a_test_that_exists() {
    local script name
    sed -nE 's/.*\| `([^`]*)`: ([a-z0-9 ]*[a-z0-9])[^|]*\|$/\1 \2/p' "$TEST_DIR/../docs/openpmix.md" >tests
    [[ -s tests ]]
    while read -r script name; do
        expect_lines 1 "^test_${name// /_}\(" "$TEST_DIR/e2e/$script"
    done <tests
}

# These slots' mapping has 998 bytes, which fit a value of 1,024 bytes but not
# MPICH 4.0's line.
test_mpich_4_0_reads_the_mapping_of_many_unequal_slots() {
    local i
    build_pmi_limits
    for i in {0..109}; do
        echo "Cpus = $((1 + i % 2))" >"machine.$i"
        _CONDOR_MACHINE_AD=$PWD/machine.$i start_slot "$i" 110 --separate-slots ./pmi_limits
    done
    finish 0
    expect_lines 165 '^866 \(vector,\(0,165,1\)\)$' out.0
}

test_mpich_shares_memory_under_a_long_cyclic_placement() {
    build_pmi_limits
    printf '%s\n' '#!/bin/sh' 'mpirun --oversubscribe --map-by node -n 216 ./pmi_limits' >job
    launch 0 --slots 2 --separate-slots --script job
    expect_lines 216 '^866 \(vector,\(0,2,1\)\)$' out
}

tap_main "$@"
