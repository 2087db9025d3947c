# shellcheck shell=bash
# Helpers for tests of placement on generated hwloc topologies.
# test/programs/machine.h describes the SPEC strings that define them.

# shellcheck source=test/lib/e2e.sh
. "$(dirname "${BASH_SOURCE[0]}")/e2e.sh"

unset "${!ZE_@}"

# dry_run SPEC [OPTION...]: writes the JSON plan for that machine to "out".
dry_run() {
    machine_xml "$1" >machine.xml
    launch 0 --dry-run --json --topology machine.xml "${@:2}"
}

# expect_each FILTER VALUE...: the jq filter must give these values, one for
# each rank.  Several results for one rank are joined by commas, and "-" means
# none.
expect_each() {
    expect_equal "$(jq -r ".ranks[] | [$1] | map(values | tostring) | join(\",\") |
        if . == \"\" then \"-\" else . end" out | paste -sd ' ')" "${*:2}"
}

# use_condor_slot ATTRIBUTE...: imitates an HTCondor slot with that machine ad.
use_condor_slot() {
    printf '%s\n' "$@" >machine.ad
    export _CONDOR_MACHINE_AD=$PWD/machine.ad _CONDOR_SCRATCH_DIR=$PWD
}
