# shellcheck shell=bash
# Helpers for tests on hosts with made-up RDMA devices.  A script sources this
# file first, instead of e2e.sh.  It then runs in a user namespace, if it can.

if [[ -z ${PCL_TEST_UNSHARED:-} ]] && unshare -rm true 2>/dev/null; then
    PCL_TEST_UNSHARED=1 exec unshare -r "$0" "$@"
fi
# shellcheck source=test/lib/e2e.sh
. "$(dirname "${BASH_SOURCE[0]}")/e2e.sh"

need_namespaces() {
    [[ -n ${PCL_TEST_UNSHARED:-} ]] || skip "no user namespaces"
}

# start_hosts 'DEVICES...' ARGUMENT...: starts one slot for each word, on hosts
# named h0, h1 and so on.  The word lists the host's devices, as made-up-host
# describes.  The hard memlock limit is MEMLOCK bytes, or else 64 KiB.
start_hosts() {
    local hosts i real=("${LAUNCHER[@]}")
    need_namespaces
    read -ra hosts <<<"$1"
    for i in "${!hosts[@]}"; do
        local LAUNCHER=(unshare -mu "$TEST_DIR/lib/made-up-host" "h$i" "${hosts[i]}"
            prlimit --memlock="${MEMLOCK:-65536}" "${real[@]}")
        start_slot "$i" ${#hosts[@]} --per-slot 1 "${@:2}"
    done
}

# finding CHECK [FILE]: prints "RESULT HOSTS FINDING; FIX" for that check, from
# the output of --check --json.
finding() {
    jq -r --arg check "$1" '.findings[] | select(.check == $check) |
        "\(.result) \(.hosts | sort | join(",")) \(.finding); \(.cure)"' "${2:-out}"
}
