#!/bin/bash
# Tests of RDMA through real verbs, on a Soft-RoCE device.  'test/run verbs' runs
# this script as root in a QEMU guest.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# UCX's datagram transport times out on Soft-RoCE, so wire-up goes over TCP.
export UCX_TLS=rc_verbs,tcp:aux,self UCX_IB_GID_INDEX=1
SEPARATE=(--slots 2 -n 2 --separate-slots)

# as_user LIMITS: run the launcher as an ordinary user with these memlock limits,
# since the limits do not apply to root
as_user() {
    chmod 777 "$TMPDIR"
    LAUNCHER=(prlimit --memlock="$1" setpriv --reuid 4000 --regid 4000 --clear-groups
        pmix_condor_launch)
}

packets_sent() {
    rdma statistic show link rxe0/1 | grep -oP 'sent_pkts \K[0-9]+'
}

# check_over_verbs ARGUMENT...: the job must succeed and send packets through rxe0
check_over_verbs() {
    local before
    before=$(packets_sent)
    launch 0 "$@"
    expect_lines 2 'of 2 .* ok$' out
    (($(packets_sent) > before)) || fail "rxe0 sent nothing"
    expect_no_message err
}

test_open_mpi_runs_over_ucx_with_a_low_soft_memlock_limit() {
    as_user 65536:unlimited
    check_over_verbs "${SEPARATE[@]}" --fabric ucx /share/bin/mpi_check.openmpi
}

test_mpich_runs_over_ucx_at_the_lowest_accepted_memlock_limit() {
    as_user $((64 << 20))
    check_over_verbs "${SEPARATE[@]}" /share/bin/mpi_check.mpich
}

test_a_low_hard_limit_is_reported_by_the_launcher_and_not_by_ucx() {
    local separate
    as_user 65536
    for separate in 0 1; do
        PCL_OPT_SEPARATE_SLOTS=$separate launch 125 --slots 2 -n 2 --fabric ucx /share/bin/mpi_check.openmpi
        expect_message 'on guest: the hard memlock limit is 64 KiB.*LimitMEMLOCK=infinity'
        expect_equal "$(cat out err | wc -l)" 1
    done
}

test_a_low_hard_limit_does_not_stop_a_job_on_one_node_or_over_tcp() {
    local before
    unset UCX_TLS
    as_user 65536
    before=$(packets_sent)
    launch 0 --slots 2 -n 2 /share/bin/mpi_check.mpich
    expect_equal "$(cat out err | grep -c .) $(grep -c 'ok$' out)" '2 2'
    launch 0 "${SEPARATE[@]}" --fabric tcp /share/bin/mpi_check.mpich
    expect_equal "$(cat out err | grep -c .) $(grep -c 'ok$' out)" '2 2'
    expect_equal "$(packets_sent)" "$before"
}

test_a_low_hard_limit_moves_a_job_from_roce_to_tcp() {
    local before
    unset UCX_TLS
    as_user $((8 << 20))
    before=$(packets_sent)
    launch 0 "${SEPARATE[@]}" /share/bin/mpi_check.mpich
    expect_equal "$(cat out err | grep -c .) $(grep -c 'ok$' out)" '3 2'
    expect_message 'limit is 8 MiB, so the job uses TCP instead of RoCE'
    expect_equal "$(packets_sent)" "$before"
}

# The launcher refuses a job below this limit because UCX cannot run.
test_ucx_fails_just_below_the_limit_at_which_jobs_are_refused() {
    local status=0
    as_user $(((32 << 20) - 4096))
    launcher "${SEPARATE[@]}" --ignore-memlock /share/bin/mpi_check.mpich >out 2>err || status=$?
    ((status != 0)) || fail "the job ran"
    grep -q 'Cannot allocate memory' out err
}

test_a_device_is_known_under_any_name() {
    as_user unlimited
    rdma dev set rxe0 name efa_0
    launcher "${SEPARATE[@]}" --network eth0 sh -c 'echo $UCX_NET_DEVICES' >out 2>err || :
    rdma dev set efa_0 name rxe0
    expect_sorted out efa_0:1,eth0 efa_0:1,eth0
    expect_no_message err
}

test_check_sends_over_the_device() {
    local before
    as_user unlimited
    before=$(packets_sent)
    launch 0 --check "${SEPARATE[@]}" --fabric ucx
    expect_lines 1 '^  hcas +ok +guest +rxe0:1 active and accessible$' out
    expect_lines 1 '^  hcas +ok +guest +rxe0:1 is RoCE at [0-9.]+ Gb/s, with an IP address$' out
    expect_lines 1 '^  ucx +ok +guest .*rc_verbs/rxe0:1.*connects to a peer worker$' out
    (($(packets_sent) > before)) || fail "rxe0 sent nothing"
}

test_check_quotes_ucx_when_memory_cannot_be_registered() {
    as_user 65536
    launch 125 --check "${SEPARATE[@]}" --fabric ucx
    expect_lines 1 '^  memlock +failure ' out
    expect_lines 1 '^  ucx +failure .*Cannot allocate memory' out
}

test_a_device_without_access_permission_is_reported() {
    unset UCX_TLS
    as_user unlimited
    chmod 600 /dev/infiniband/uverbs0
    launcher "${SEPARATE[@]}" true >out 2>err || :
    chmod 666 /dev/infiniband/uverbs0
    expect_message 'may not open /dev/infiniband/uverbs'
}

test_a_device_that_ucx_cannot_use_is_reported() {
    as_user unlimited
    LAUNCHER=(unshare -m sh -c 'mount -t tmpfs tmpfs /etc/libibverbs.d && exec "$@"' - "${LAUNCHER[@]}")
    launch 0 "${SEPARATE[@]}" true
    expect_message 'the installed UCX can open no RDMA transport'
}

tap_main "$@"
