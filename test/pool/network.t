#!/bin/bash
# Tests of network selection with bridges, several networks, firewalls and IPv6, on
# a pool with static slots.  No job sets an MPI parameter itself.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

# on_each COMMAND...: run COMMAND in each execute host's network namespace, with %N
# replaced by the host's number
on_each() {
    local i
    for i in 1 2 3; do pool net n$i "${@//%N/$i}"; done
}

# configure LINE...: add to the execute hosts' HTCondor configuration for this
# test.  HTCondor's tools see the change without a condor_reconfig.
configure() {
    local node
    for node in "${NODES[@]}"; do
        UNDO+=("pool sh $node rm /etc/condor/config.d/90-test")
        printf '%s\n' "$@" | pool sh "$node" tee /etc/condor/config.d/90-test >/dev/null
    done
}

# add_network NAME ADDRESS: add an interface on eth0's link to each execute host
add_network() {
    UNDO+=("on_each ip link del $1")
    on_each ip link add "$1" link eth0 up type macvlan mode bridge
    on_each ip address add "$2" dev "$1"
}

# firewall_between_nodes RULE...: apply an nftables rule to new TCP connections
# between execute hosts
firewall_between_nodes() {
    local node
    for node in "${NODES[@]}"; do
        firewall "$node" "iif != lo ip saddr != 10.213.0.1 tcp flags == syn $*"
    done
}

write_steps() {
    script steps <<'END'
set -e
launch="/share/bin/pmix_condor_launch --per-slot 2 $*"
$launch sh -c 'echo using $GLOO_SOCKET_IFNAME'
for fabric in auto ucx ofi; do $launch --fabric $fabric /share/bin/mpi_check.openmpi; done
$launch /share/bin/mpi_check.mpich
END
}

# expect_steps INTERFACE: every launch of the script succeeded and used INTERFACE
expect_steps() {
    expect_lines 6 "^using $1$" out.0
    expect_lines 24 '^rank [0-5] of 6 .* ok$' out.0
    expect_lines 30 . out.0
    expect_equal "$(cat err.*)" ''
}

# check_every_mpi INTERFACE [OPTIONS]: run Open MPI over each fabric, and MPICH, on
# three hosts.  The launcher must select INTERFACE.
check_every_mpi() {
    write_steps
    submit 3 "${2:-}" 'executable = steps' 'request_cpus = 4'
    expect_exit 0
    expect_steps "$1"
}

test_a_docker0_address_that_every_host_has_is_not_used() {
    configure 'OPENMPI_EXCLUDE_NETWORK_INTERFACES = none'
    UNDO+=("on_each ip link del docker0" "on_each ip link del veth0")
    on_each ip link add docker0 up type bridge
    on_each ip link add veth0 up master docker0 type veth peer name veth1
    on_each ip link set veth1 up
    on_each ip address add 172.17.0.1/16 dev docker0
    check_every_mpi eth0
}

test_a_second_network_is_used_if_htcondors_is_blocked_or_excluded() {
    add_network fast0 10.214.0.%N/24
    check_every_mpi eth0
    firewall_between_nodes 'ip daddr 10.213.0.0/24 drop'
    check_every_mpi fast0
    on_each nft flush ruleset
    configure 'OPENMPI_EXCLUDE_NETWORK_INTERFACES = docker0, eth0'
    submit 3 "--per-slot 1 sh -c 'echo \$GLOO_SOCKET_IFNAME'" 'request_cpus = 4'
    expect_exit 0
    expect_lines 3 '^fast0$' out.0
    submit 3 "--per-slot 1 --network 10.213.0.0/16 sh -c 'echo \$GLOO_SOCKET_IFNAME'" 'request_cpus = 4'
    expect_exit 0
    expect_lines 3 '^eth0$' out.0
}

test_a_bridge_is_used_when_it_is_asked_for() {
    UNDO+=("on_each ip link del br0")
    add_network port0 10.215.0.%N/24
    on_each ip link add br0 up type bridge
    on_each ip address flush dev port0
    on_each ip link set port0 master br0
    on_each ip address add 10.215.0.%N/24 dev br0
    check_every_mpi br0 '--network br0'
}

test_mpi_runs_when_a_firewall_opens_only_the_pools_port_range() {
    configure 'IN_LOWPORT = 9700' 'IN_HIGHPORT = 9739' 'OUT_LOWPORT = 20000' 'OUT_HIGHPORT = 29999'
    firewall_between_nodes 'tcp dport != 9700-9739 drop'
    check_every_mpi eth0
}

has_been_probed() {
    pool net "$1" nft list ruleset | grep -q 'counter packets [1-9]'
}

pmix_port() {
    pool net "$1" ss -Hltnp src 127.0.0.1 | awk '/pmix_condor/ { sub(/.*:/, "", $4); print $4 }'
}

has_pmix_server() {
    [[ -n $(pmix_port "$1") ]]
}

# hwloc blocks slot 1's inspection of its host, until the FIFO has been written.  A peer
# that connects to an early server and sends nothing must not stall it.
test_the_network_test_and_the_servers_do_not_wait_for_a_slow_host() {
    script steps <<'END'
uname -n >$HERE/host.$_CONDOR_PROCNO
[[ $_CONDOR_PROCNO != 1 ]] || export HWLOC_XMLFILE=$HERE/fifo
exec /share/bin/pmix_condor_launch --per-slot 2 env -u HWLOC_XMLFILE /share/bin/mpi_check.openmpi
END
    mkfifo fifo
    firewall_between_nodes counter
    submit 3 '' 'executable = steps' 'request_cpus = 4'
    await test -s host.1 -a -s host.2
    await has_been_probed "$(<host.1)"
    await has_pmix_server "$(<host.2)"
    if has_pmix_server "$(<host.1)"; then fail "slot 1 is not blocked"; fi
    UNDO+=("touch finished")
    user "$(<host.2)" bash -ec 'exec 3<>/dev/tcp/127.0.0.1/$0; touch connected
        until [[ -e finished ]]; do sleep 0.1; done' "$(pmix_port "$(<host.2)")" &
    await test -e connected
    user n1 timeout "$WAIT_LIMIT" sh -c 'lstopo-no-graphics --of xml - >fifo'
    expect_exit 0
    touch finished
    wait $!
    expect_lines 6 '^rank [0-5] of 6 .* node-size 2 ok$' out.0
    expect_equal "$(cat err.*)" ''
}

test_check_names_the_host_that_cannot_be_reached() {
    script steps <<'END'
[[ $_CONDOR_PROCNO != 1 ]] || uname -n >$HERE/blocked_host
until [[ -e $HERE/go ]]; do sleep 0.05; done
exec /share/bin/pmix_condor_launch --check /share/bin/mpi_check.openmpi
END
    submit 3 '' 'executable = steps' 'request_cpus = 4'
    await test -s blocked_host
    firewall "$(<blocked_host)" 'iif eth0 ip saddr != 10.213.0.1 tcp flags == syn reject'
    touch go
    expect_exit 125
    expect_lines 1 "^  network +failure +n. +cannot connect to $(<blocked_host) at 10.213.0" out.0
    expect_lines 1 '^  program +ok +n1,n2,n3 ' out.0
}

# The pool's HTCondor needs IPv4, so this test starts the launchers with --slot.
test_mpi_runs_on_hosts_with_only_ipv6() {
    local i pids=()
    mkdir rendezvous
    write_steps
    for i in 1 2 3; do
        UNDO+=("pool net n$i ip address add 10.213.0.$((i + 1))/24 dev eth0"
            "pool net n$i ip -6 address flush dev eth0 scope global")
    done
    on_each ip address add fd00::%N/64 dev eth0 nodad
    on_each ip -4 address flush dev eth0
    for i in 0 1 2; do
        user "${NODES[i]}" timeout "$WAIT_LIMIT" ./steps --slot $i/3 --rendezvous rendezvous >out.$i 2>err.$i &
        pids+=($!)
    done
    for i in "${pids[@]}"; do wait "$i"; done
    expect_steps eth0
}

tap_main "$@"
