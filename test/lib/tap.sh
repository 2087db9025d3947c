# shellcheck shell=bash
# Runs a script's test_ functions and reports in TAP.  Each runs under 'set -e'
# in a subshell and an empty directory.  Arguments select tests by name.

# shellcheck disable=SC2034 # used by the test scripts
TEST_DIR=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Start the script again, once, with default signals.  A script must therefore
# source this file before it changes its directory or its arguments.
if [[ -z ${PCL_TEST_SIGNALS_ARE_RESET:-} ]]; then
    restart=("$BASH")
    [[ $- != *x* ]] || restart+=(-x)
    PCL_TEST_SIGNALS_ARE_RESET=1 exec "$TEST_DIR/lib/default-signals" "${restart[@]}" "$0" "$@"
fi
unset PCL_TEST_SIGNALS_ARE_RESET

# The longest that any wait may take, in seconds.  Tests wait for events rather
# than for a fixed time, so only a failing test reaches this limit.
WAIT_LIMIT=${PCL_TEST_WAIT_LIMIT:-90}
SKIPPED=77

fail() {
    echo "failed: $*" >&2
    exit 1
}

skip() {
    echo "$*" >"$CASE/skip"
    exit $SKIPPED
}

# await COMMAND...: repeats the command until it succeeds.
await() {
    local deadline=$((SECONDS + WAIT_LIMIT))
    until "$@"; do
        ((SECONDS < deadline)) || fail "timed out waiting for: $*"
        sleep 0.02
    done
}

# has_lines COUNT PATTERN FILE: succeeds if exactly COUNT lines match.
has_lines() {
    [[ -e $3 && $(grep -acE -- "$2" "$3") == "$1" ]]
}

expect_equal() {
    [[ $1 == "$2" ]] || fail "got '$1', expected '$2'"
}

expect_lines() {
    has_lines "$@" || fail "$3 does not have $1 lines like '$2'"
}

# expect_sorted FILE LINE...: the file must have these lines, in any order.
expect_sorted() {
    expect_equal "$(sort "$1")" "$(printf '%s\n' "${@:2}" | sort)"
}

# expect_message PATTERN [FILE]: the launcher must have printed exactly one
# message, and it must match.  FILE is "err" by default.
expect_message() {
    expect_lines 1 '^pmix_condor_launch: ' "${2:-err}"
    expect_lines 1 "^pmix_condor_launch: .*$1" "${2:-err}"
}

# expect_timeout_message PATTERN [FILE]: like expect_message, but the stacks at a
# --timeout must be there too.
expect_timeout_message() {
    expect_lines 1 '^pmix_condor_launch: the stacks at the --timeout' "${2:-err}"
    grep -vE '^pmix_condor_launch: (the stacks at|  )' "${2:-err}" >err.rest
    expect_message "$1" err.rest
}

expect_no_message() {
    expect_lines 0 '^pmix_condor_launch: ' "$1"
}

# Prints the end of a failed test's log and output files as TAP comments.
tap_explain() {
    local file
    for file in "$CASE/log" "$CASE"/work/{out,err}*; do
        [[ -f $file && -s $file ]] || continue
        echo "# ${file##*/}:"
        tail -c 3000 "$file" | tail -n 15 | cut -c 1-300 | cat -v | awk '{ print "#   " $0 }'
    done
}

# tap_case COMMAND...: runs one test.  The library that the script sources
# (e2e.sh or pool.sh) defines case_begin, case_check and case_end.
tap_case() {
    (
        set -eE -o pipefail
        trap 'echo "failed: line $LINENO: $BASH_COMMAND" >&2' ERR
        trap case_end EXIT
        cd "$CASE/work"
        case_begin
        "$@"
        case_check
    ) </dev/null >"$CASE/log" 2>&1
}

# tap_report NUMBER TITLE COMMAND...: runs one test and prints its result.
tap_report() {
    CASE=$SUITE/$1
    mkdir -p "$CASE/work"
    tap_case "${@:3}"
    case $? in
    0) echo "ok $1 - $2" ;;
    "$SKIPPED") echo "ok $1 - $2 # SKIP $(<"$CASE/skip")" ;;
    *)
        echo "not ok $1 - $2"
        tap_explain
        TAP_STATUS=1
        ;;
    esac
    rm -rf "$CASE"
}

tap_begin() {
    SUITE=$(mktemp -d "${SUITE_PARENT:-${TMPDIR:-/tmp}}/pcl-test.XXXXXX")
    SUITE=$(realpath "$SUITE")
    chmod 755 "$SUITE"
    trap 'rm -rf "$SUITE"' EXIT
    TAP_STATUS=0
}

# Lists the test functions that the script defines, in order.
tap_list() {
    sed -n 's/^\(test_[a-z0-9_]*\)() {$/\1/p' "$0"
}

tap_main() {
    local names=("$@") number=0 name title
    ((${#names[@]})) || mapfile -t names < <(tap_list)
    tap_begin
    echo "1..${#names[@]}"
    for name in "${names[@]}"; do
        title=${name#test_}
        tap_report $((++number)) "${title//_/ }" "$name"
    done
    return "$TAP_STATUS"
}
