#!/bin/bash
# Real verbs, on Soft-RoCE.  'test/run verbs' runs this as root in the guest.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# UCX's datagram transport times out on Soft-RoCE, so wire-up goes over TCP.
export UCX_TLS=rc_verbs,tcp:aux,self UCX_IB_GID_INDEX=1
APART=(--slots 2 -n 2 --separate-slots)

# as_user LIMITS: root may lock any amount
as_user() {
    chmod 777 "$TMPDIR"
    LAUNCHER=(prlimit --memlock="$1" setpriv --reuid 4000 --regid 4000 --clear-groups
        pmix_condor_launch)
}

packets() {
    rdma statistic show link rxe0/1 | grep -oP 'sent_pkts \K[0-9]+'
}

# over_verbs ARGUMENT...
over_verbs() {
    local before
    before=$(packets)
    launch 0 "$@"
    expect_lines 2 'of 2 .* ok$' out
    (($(packets) > before)) || fail "rxe0 sent nothing"
    expect_no_message err
}

test_open_mpi_over_ucx_with_a_low_soft_limit() {
    as_user 65536:unlimited
    over_verbs "${APART[@]}" --fabric ucx /share/bin/mpi_check.openmpi
}

test_mpich_over_ucx_at_the_lowest_limit_that_is_accepted() {
    as_user $((64 << 20))
    over_verbs "${APART[@]}" /share/bin/mpi_check.mpich
}

test_a_low_hard_limit_gives_our_message_and_not_ucxs() {
    local apart
    as_user 65536
    for apart in 0 1; do
        PCL_OPT_SEPARATE_SLOTS=$apart launch 125 --slots 2 -n 2 --fabric ucx /share/bin/mpi_check.openmpi
        expect_message 'on guest: the hard memlock limit is 64 KiB.*LimitMEMLOCK=infinity'
        expect_equal "$(cat out err | wc -l)" 1
    done
}

test_a_low_hard_limit_does_not_stop_a_job_on_one_node_or_over_tcp() {
    local before
    unset UCX_TLS
    as_user 65536
    before=$(packets)
    launch 0 --slots 2 -n 2 /share/bin/mpi_check.mpich
    expect_equal "$(cat out err | grep -c .) $(grep -c 'ok$' out)" '2 2'
    launch 0 "${APART[@]}" --fabric tcp /share/bin/mpi_check.mpich
    expect_equal "$(cat out err | grep -c .) $(grep -c 'ok$' out)" '2 2'
    expect_equal "$(packets)" "$before"
}

test_check_sends_over_the_device() {
    local before
    as_user unlimited
    before=$(packets)
    launch 0 --check "${APART[@]}" --fabric ucx
    expect_lines 1 '^  hcas +ok +guest +rxe0:1 active and open$' out
    expect_lines 1 '^  ucx +ok +guest .*rc_verbs/rxe0:1.*reaches the next worker$' out
    (($(packets) > before)) || fail "rxe0 sent nothing"
}

test_check_quotes_ucx_when_memory_cannot_be_registered() {
    as_user 65536
    launch 125 --check "${APART[@]}" --fabric ucx
    expect_lines 1 '^  memlock +failure ' out
    expect_lines 1 '^  ucx +failure .*Cannot allocate memory' out
}

test_a_device_that_may_not_be_opened_is_named() {
    unset UCX_TLS
    as_user unlimited
    chmod 600 /dev/infiniband/uverbs0
    launcher "${APART[@]}" true >out 2>err || :
    chmod 666 /dev/infiniband/uverbs0
    expect_message 'may not open /dev/infiniband/uverbs'
}

test_a_device_that_ucx_cannot_use_is_named() {
    as_user unlimited
    LAUNCHER=(unshare -m sh -c 'mount -t tmpfs tmpfs /etc/libibverbs.d && exec "$@"' - "${LAUNCHER[@]}")
    launch 0 "${APART[@]}" true
    expect_message 'the installed UCX can open no RDMA transport'
}

tap_main "$@"
