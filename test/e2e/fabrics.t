#!/bin/bash
# The choice of fabric and network (--fabric, --network, --ports), the memlock
# limit, --check, and ranks in containers.  The HCAs here are only entries in a
# fake /sys; test/pool/verbs.t uses a real device.
# shellcheck source=test/lib/hcas.sh disable=SC2016
. "$(dirname "$0")/../lib/hcas.sh"

shopt -s extglob
TWO_NODES=(--slots 2 -n 2 --separate-slots)

# pruning_variables 'HCA...' [OPTION...]: prints the variables that disable Open
# MPI and UCX components in slot 0.
pruning_variables() {
    start_hosts "$1" --ignore-memlock -x OMPI_MCA_mca_base_param_files=site.conf "${@:2}" \
        sh -c 'env >env.$PCL_SLOT' ./mpi_check
    finish 0
    grep -E '^(OMPI_MCA_(pml|btl)|UCX_(MODULES|MEM_EVENTS))=' env.0 | sort | xargs
}

test_components_for_devices_that_no_host_has_are_disabled() {
    local ucx='UCX_MEM_EVENTS=n UCX_MODULES=^ib,rdmacm,cuda,rocm,ze'
    need_namespaces
    ! compgen -G '/dev/@(nvidiactl|kfd|dxg|accel|dri|xpmem|knem)' || skip "this host has devices"
    build_mpi openmpi mpi_check
    echo 'btl = ^tcp' >site.conf
    expect_equal "$(pruning_variables 'none none')" \
        "OMPI_MCA_btl=^tcp,ofi,usnic,openib,uct OMPI_MCA_pml=^cm,ucx $ucx"
    expect_equal "$(pruning_variables 'none down')" ''
    expect_equal "$(pruning_variables none -x FI_PROVIDER=tcp -x UCX_MODULES=all -x UCX_MEM_EVENTS=y)" \
        'OMPI_MCA_btl=^tcp,openib UCX_MEM_EVENTS=y UCX_MODULES=all'
    printf '%s\n' 'pml = ucx' 'btl = self,ofi' >site.conf
    expect_equal "$(pruning_variables none)" "$ucx"
    launch 0 -n 1 env
    expect_lines 0 '^(OMPI_MCA_pml|UCX_|HWLOC_)' out
    launch 0 -n 1 sh -c 'env; export OMPI_MCA_mtl=ofi' ./mpi_check
    expect_lines 0 '^(OMPI_MCA_pml|UCX_MODULES)' out
}

test_the_soft_memlock_limit_is_raised() {
    LAUNCHER=(prlimit --memlock=4096:65536 "${LAUNCHER[@]}")
    launch 0 -n 1 bash -c 'ulimit -Sl'
    expect_sorted out 64
}

test_a_low_hard_memlock_limit_stops_a_job_that_would_use_rdma() {
    build_mpi mpich mpi_check
    start_hosts 'up up' sh -c 'touch started' ./mpi_check
    finish 125
    expect_message 'on h0,h1: the hard memlock limit is 64 KiB.*LimitMEMLOCK=infinity.*drop-in' err.0
    [[ ! -e started ]]
    start_hosts 'up up' --ignore-memlock sh -c 'touch started' ./mpi_check
    finish 0
    expect_lines 1 'memlock limit is 64 KiB' err.0
    [[ -e started ]]
}

test_a_job_that_needs_no_rdma_is_not_refused() {
    local setting
    build_mpi mpich mpi_check
    for setting in --fabric=tcp -x=UCX_TLS={tcp,^rc\,ud\,dc} -x=UCX_NET_DEVICES=lo -n=1; do
        start_hosts 'up up' "$setting" true ./mpi_check
        finish 0
        expect_lines 0 memlock err.0
    done
    start_hosts 'none none' true ./mpi_check
    finish 0
    expect_lines 0 memlock err.0
    start_hosts 'up up' true
    finish 0
    expect_message 'memlock limit is 64 KiB' err.0
}

test_the_memlock_check_depends_on_the_transport_in_use() {
    local settings
    build_mpi openmpi mpi_check
    for settings in '0 -x OMPI_MCA_pml=^ucx,cm' '0 --fabric ofi -x FI_PROVIDER=tcp' \
        '0 --fabric ofi -x FI_PROVIDER=verbs -x UCX_TLS=tcp' '125 --fabric ucx -x FI_PROVIDER=tcp'; do
        read -ra settings <<<"$settings"
        start_hosts 'up up' "${settings[@]:1}" true ./mpi_check
        finish "${settings[0]}"
    done
    start_hosts up --per-slot 2 -x UCX_TLS=rc,self true
    finish 125
    start_hosts 'up none' --fabric ucx sh -c 'echo $OMPI_MCA_pml $UCX_NET_DEVICES'
    finish 0
    expect_sorted out.0 'ucx lo' 'ucx lo'
}

test_a_fallback_to_tcp_is_explained_once() {
    start_hosts 'up none none' sh -c 'echo $OMPI_MCA_btl $FI_PROVIDER'
    finish 0
    expect_lines 3 '^\^.*openib.* tcp$' out.0
    expect_message 'on h1,h2: there is no HCA, unlike on other hosts' err.0
    start_hosts 'down down' true
    finish 0
    expect_message 'on h0,h1: no HCA port is active.*ibstat' err.0
    start_hosts 'up denied' true
    finish 0
    expect_message 'on h1: the job may not open /dev/infiniband/uverbs' err.0
}

test_open_mpi_uses_the_requested_fabric() {
    local fabric
    build_mpi openmpi mpi_check
    for fabric in ucx:ucx ofi:cm tcp:ob1; do
        [[ $fabric != ofi:* ]] || open_mpi_has mtl:ofi || continue
        check_mpi ./mpi_check --fabric ${fabric%:*} -x OMPI_MCA_pml_base_verbose=10
        expect_lines 5 "select: component ${fabric#*:} selected" err
    done
}

test_mpich_runs_under_any_fabric() {
    local fabric
    build_mpi mpich mpi_check
    for fabric in ucx tcp ofi; do
        launch 0 "${TWO_NODES[@]}" --fabric $fabric ./mpi_check
        expect_lines 2 . out
    done
    launch 0 -n 1 --fabric ucx sh -c 'echo $MPIR_CVAR_CH4_NETMOD' ./mpi_check
    ldd mpi_check >libraries
    expect_sorted out "$(grep -q libucp libraries && echo ucx)"
}

# Open MPI aborts if it is given both a list of interfaces to include and a list
# to exclude.
test_network_does_not_conflict_with_an_interface_exclude_list() {
    build_mpi openmpi mpi_check
    printf '#!/bin/sh\nOMPI_MCA_btl_tcp_if_exclude=docker0 exec "$@"\n' >wrapper
    chmod +x wrapper
    launch 0 "${TWO_NODES[@]}" --network lo ./wrapper ./mpi_check
    expect_lines 2 'ok$' out
    mkdir .openmpi
    echo 'btl_tcp_if_exclude = lo,docker0' >.openmpi/mca-params.conf
    HOME=$PWD launch 0 "${TWO_NODES[@]}" --network lo ./mpi_check
    expect_lines 2 'ok$' out
}

test_user_and_site_settings_override_fabric_and_network() {
    local show=(sh -c 'echo $OMPI_MCA_pml/$OMPI_MCA_btl/$(env | sed -n "s/.*_if_include=//p")/$FI_TCP_IFACE')
    build_mpi openmpi mpi_check
    export OPAL_SYSCONFDIR=$PWD
    printf '%s\n' '# pml = cm' 'pml = ^ucx' 'btl = ^usnic' >openmpi-mca-params.conf
    launch 0 -n 1 --fabric ucx --network lo "${show[@]}"
    expect_sorted out 'ucx/^usnic,openib,ofi,uct/lo/lo'
    printf '%s\n' 'pml=ob1' 'btl = "self,tcp"' 'btl_tcp_if_include = eth7' >openmpi-mca-params.conf
    FI_TCP_IFACE=eth8 launch 0 -n 1 --fabric ucx --network lo "${show[@]}" ./mpi_check
    expect_sorted out ///eth8
    expect_message '--fabric is overridden by the pml setting'
}

test_network_and_ports_are_passed_to_every_library() {
    local name
    launch 0 -n 1 --network 127.0.0.0/8 --ports 40000-40009 env
    for name in OMPI_MCA_btl_tcp_if_include UCX_NET_DEVICES FI_TCP_IFACE GLOO_SOCKET_IFNAME \
        MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE NCCL_SOCKET_IFNAME=; do
        expect_lines 1 "^$name=(.*,)?lo$" out
    done
    expect_lines 4 '^(OMPI_MCA_btl_tcp_port_min_v4|UCX_TCP_PORT_RANGE|MPIR_CVAR_CH3_PORT_RANGE|OMPI_MCA_btl_tcp_port_min_v6)=40000' out
    expect_lines 3 '^FI_(OPX|PSM2|PSM3)_UUID=[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' out
    launch 125 --slots 2 --network nonesuch0 true
    expect_message '--network nonesuch0 names no interface'
    launch 125 --network 10.0.0.0/33 true
    expect_message '--network needs interfaces or subnets'
}

test_no_two_ranks_of_a_host_share_a_port_for_libfabric() {
    local show=(--slots 2 -n 3 --separate-slots sh -c 'echo $FI_TCP_PORT_LOW_RANGE-$FI_TCP_PORT_HIGH_RANGE')
    launch 0 --ports 40000-40029 "${show[@]}"
    expect_sorted out 40025-40029 40020-40024 40015-40019
    launch 0 --ports 40000-40008 "${show[@]}"
    expect_sorted out 40007-40008 40005-40006 40003-40004
    launch 0 --ports 40000-40003 "${show[@]}"
    expect_sorted out 40003-40003 40002-40002 40001-40001
    launch 0 --ports 40000-40001 "${show[@]}"
    expect_lines 3 '^40000-40001$' out
    expect_message 'TCP port range 40000-40001 has fewer ports than the host has ranks'
    FI_TCP_PORT_LOW_RANGE=5000 launch 0 --ports 40000-40029 "${show[@]}"
    expect_lines 3 '^5000-$' out
}

test_check_passes_on_a_healthy_host_and_starts_no_rank() {
    launch 0 --check --slots 3 touch started
    expect_lines 1 "^  islands +ok +$HOST +the host's ranks form one island and can share memory$" out
    expect_lines 1 "^  ucx +ok +$HOST +UCX [0-9.]+ opens .*connects to a peer worker$" out
    [[ ! -e started ]]
    expect_no_message err
}

test_check_names_missing_libraries_and_programs() {
    echo 'void f(void) {}' | cc -shared -fPIC -x c -o libgone.so -
    echo 'void f(void); int main(void) { f(); }' | cc -x c -o app - -L. -lgone
    launch 125 --check --json ./app
    expect_lines 1 "^failure $HOST .*missing: libgone.so; .*LD_LIBRARY_PATH" <(finding program)
    expect_equal "$(jq .ok out)" false
    expect_message '--check found that the job could not run'
    launch 0 --check -x LD_LIBRARY_PATH=. ./app
    launch 0 --check env LD_LIBRARY_PATH=. ./app
    echo 'V2 { f; };' >versions
    echo 'void f(void) {}' | cc -shared -fPIC -x c -o libgone.so - -Wl,--version-script=versions
    echo 'void f(void); int main(void) { f(); }' | cc -x c -o app - -L. -lgone
    echo 'V1 { f; };' >versions
    echo 'void f(void) {}' | cc -shared -fPIC -x c -o libgone.so - -Wl,--version-script=versions
    launch 125 --check -x LD_LIBRARY_PATH=. ./app
    expect_lines 1 'missing: libgone.so with V2' out
    launch 125 --check --json ./nonesuch
    expect_lines 1 '^failure .*cannot find the program.*; check its name' <(finding program)
}

test_check_groups_hosts_with_equal_findings() {
    start_hosts 'up down up denied' --check --json
    finish 0
    finding hcas out.0 | grep -v 'IP address' | cut -d ';' -f 1 >found
    expect_sorted found 'ok h0,h2 mlx5_0:1 active and accessible' 'warning h1 mlx5_0:1 is down' \
        'warning h3 mlx5_0:1 cannot be opened'
    start_hosts 'up up' --check --json --fabric ucx
    finish 125
    expect_lines 1 '^failure h0,h1 .*64 KiB.*LimitMEMLOCK' <(finding memlock out.0)
}

test_check_reports_ucx_failures() {
    launch 125 --check --json --fabric ucx -x UCX_TLS=nonesuch
    expect_lines 1 '^failure .*UCX [0-9.]+ failed in starting: .*ucx_info' <(finding ucx)
    echo 'void _exit(int); __attribute__((constructor)) void f(void) { _exit(1); }' |
        cc -shared -fPIC -x c -o libucp.so.0 -
    launch 125 --check --json --fabric ucx -x LD_LIBRARY_PATH=.
    expect_lines 1 '^failure .*crashed or hung' <(finding ucx)
}

test_the_launcher_neither_needs_nor_loads_ucx() {
    : >libucp.so.0
    LD_LIBRARY_PATH=$PWD launch 0 --check --json
    expect_lines 1 '^ok .* no UCX library was found' <(finding ucx)
    launch 0 -n 1 sh -c 'cat /proc/$PPID/maps'
    expect_lines 0 libuc out
    grep -q libpmix out
}

test_ranks_run_in_their_own_user_namespaces() {
    local family
    need_namespaces
    for family in openmpi mpich; do
        build_mpi $family mpi_check
        launch 0 --slots 2 -n 4 unshare -r ./mpi_check
        expect_lines 4 . out
        expect_lines 4 'node-size 2 ok$' out
        expect_message 'their ranks run in containers'
    done
}

test_ranks_run_in_containers_that_share_only_the_network() {
    local family
    need_namespaces
    cat >contained <<'END'
#!/bin/sh
exec unshare -rmipf sh -ec 'mount -t tmpfs tmpfs /dev/shm; exec ./mpi_check no-window'
END
    chmod +x contained
    for family in openmpi mpich; do
        # Before 4.2, MPICH's MPI_Finalize can hang over TCP; see docs/testing.md.
        [[ $family != mpich ]] || pkg-config --atleast-version=4.2 mpich || continue
        build_mpi $family mpi_check
        launch 0 -n 3 ./contained
        expect_lines 3 'of 3 .* ok$' out
        expect_message "containers share no memory.*leave out -C"
    done
    launch 0 -n 1 unshare -r --net true
    expect_message "container with its own network"
}

tap_main "$@"
