#!/bin/bash
# The table of what each library is told (src/env/rules.c), and the precedence
# of the user's and the site's settings.  GPUs and HCAs here are only names and
# entries in a made-up /sys and /dev.
# shellcheck source=test/lib/hcas.sh disable=SC2016
. "$(dirname "$0")/../lib/hcas.sh"

NETWORK=(-n 1 --network lo --ports 40000-40009)

# on_host SCRIPT: runs each later launcher in a mount namespace of its own,
# after the shell commands of SCRIPT.
on_host() {
    need_namespaces
    LAUNCHER=(unshare -m sh -ec "$1"'; exec "$@"' - "${LAUNCHER[@]}")
}

# Prints commands for on_host that make /etc, or another directory, writable.
writable() {
    echo "mkdir -p real\$\$; mount --rbind $1 real\$\$; mount -t tmpfs tmpfs $1; ln -s \$PWD/real\$\$/* $1"
}

# expect_values NAME VALUE...: the ranks, which printed their environments to
# "out" or "out.0", must have had these values, in any order.
expect_values() {
    expect_equal "$1: $(cat out* | sed -n "s/^$1=//p" | sort | xargs)" "$1: $(printf '%s\n' "${@:2}" | sort | xargs)"
}

# run_two_slots ARGUMENT...: runs env in two launchers of their own.
run_two_slots() {
    start_slots 2 "$@" env
    finish 0
}

test_the_manual_has_the_table() {
    # To update the manual, paste the output of rules_table into it.
    diff <(rules_table) <(sed -n '/^| When, and why /,/^$/p' "$TEST_DIR/../docs/fabrics.md" | grep .)
}

test_verbose_gives_the_tables_reasons_and_every_variable_is_the_users_to_set() {
    local name why options=(--slots 2 --separate-slots -x 'CUDA_VISIBLE_DEVICES=0,1' --keep-going --fabric ucx "${NETWORK[@]:2}")
    rules_table >table
    launch 0 -v "${options[@]}" true
    sed -nE 's/.* slot 0 sets ((OMPI|UCX|FI|NCCL|GLOO|MPIR|MV[2P]|PSM3)_[A-Za-z0-9_]+)=[^ ]*( for rank 0)?: /\1 /p' err >settings
    (($(wc -l <settings) > 30))
    while read -r name why; do
        grep -qF "\`$name\`" table || fail "the table lacks $name"
        grep -qF "*$why*" table || fail "the table lacks '$why'"
        options+=(-x "$name=mine")
    done <settings
    launch 0 "${options[@]}" env
    while read -r name why; do expect_values "$name" mine mine; done <settings
}

test_a_setting_counts_under_any_spelling() {
    local pair
    for pair in OMPI_MCA_pml:OMPI_MCA_ompi_pml \
        OMPI_MCA_btl_tcp_if_include:OMPI_MCA_opal_btl_tcp_if_{in,ex}clude \
        OMPI_MCA_pml_ucx_tls:OMPI_MCA_opal_common_ucx_tls \
        MPIR_CVAR_PMI_VERSION:{MPICH,MPIR_PARAM}_PMI_VERSION \
        MPIR_CVAR_CH3_PORT_RANGE:MPICH_PORT_RANGE \
        MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE:MPICH_{NETWORK_IFACE,INTERFACE_HOSTNAME} \
        UCX_NET_DEVICES:MPI_UCX_NET_DEVICES NCCL_SOCKET_FAMILY:NCCL_SOCKET_IFNAME \
        MV2_ENABLE_AFFINITY:MV2_CPU_MAPPING; do
        launch 0 "${NETWORK[@]}" --fabric ucx env
        expect_lines 1 "^${pair%:*}=" out
        launch 0 "${NETWORK[@]}" --fabric ucx -x "${pair#*:}=1" env
        expect_values "${pair%:*}"
    done
    launch 0 -n 1 --fabric ucx -x OMPI_MCA_opal_btl=^usnic env
    expect_values OMPI_MCA_opal_btl ^usnic,openib,ofi,uct
}

test_open_mpi_reads_the_same_files_as_the_launcher() {
    local show=(ompi_info --parsable --param btl tcp --level 9)
    command -v ompi_info >/dev/null || skip "no ompi_info"
    export OPAL_SYSCONFDIR=$PWD
    printf '%s\n' '// btl_tcp_port_range_v4 = 1' 'opal_btl_tcp_port_min_v4 = 5000' >openmpi-mca-params.conf
    echo 'btl_tcp_if_include = eth7' >openmpi-mca-params-override.conf
    printf '%s\n' '--mca btl ^usnic --mca btl_tcp_disable_family 4 -x A=b' '/* Not now:' 'btl_tcp_port_range_v4 = 1 */' >tuned
    launch 0 "${NETWORK[@]}" "${show[@]}"
    expect_lines 3 ':btl_tcp_(port_min_v4:value:5000|port_range_v4:value:10|if_include:value:eth7)$' out
    expect_equal "$(cat err)" ''
    rm openmpi-mca-params-override.conf
    launch 0 -v "${NETWORK[@]}" -x OMPI_MCA_opal_mca_base_envar_file_prefix=tuned "${show[@]}"
    expect_lines 2 ':btl_tcp_(disable_family:value:4|port_range_v4:value:10)$' out
    expect_lines 1 "slot 0 leaves OMPI_MCA_btl_tcp_disable_family to $PWD/tuned$" err
}

# Open MPI would ignore the variable, with a warning from every rank.
test_no_option_changes_what_the_override_file_sets() {
    echo 'btl = ^usnic' >openmpi-mca-params-override.conf
    OPAL_SYSCONFDIR=$PWD launch 0 -n 1 --fabric ucx env
    expect_values OMPI_MCA_btl
}

test_a_files_backing_directory_stands_unless_slots_share_the_host() {
    export OPAL_SYSCONFDIR=$PWD
    echo 'osc_sm_backing_directory = /scratch' >openmpi-mca-params.conf
    launch 0 -n 1 env
    expect_values OMPI_MCA_osc_sm_backing_directory
    launch 0 --slots 2 env
    expect_lines 2 '^OMPI_MCA_osc_sm_backing_directory=.*/pcl\.' out
}

# library PATH [OPTION...]: builds an empty shared library.
library() {
    mkdir -p "${1%/*}"
    echo 'void f(void) {}' | cc -shared -fPIC -x c -o "$1" - "${@:2}"
}

test_the_files_in_a_librarys_prefix_are_read() {
    local file
    library site/lib/libucs.so.0
    library site/lib/libfabric.so.1
    library mpi/lib/libmpi.so.40
    library mpi/lib/openmpi/mca_pml_ucx.so '-Wl,-rpath,$ORIGIN/../../../site/lib'
    mkdir -p site/etc/ucx mpi/etc
    printf 'FI_TCP_IFACE=eth7\r\n' >site/etc/libfabric.conf
    echo 'btl_tcp_if_include = eth7' >mpi/etc/openmpi-mca-params.conf
    for file in site/etc/{,ucx/}ucx.conf; do
        printf '%s\r\n' '; UCX_TCP_PORT_RANGE=1-2' '[site]' 'UCX_NET_DEVICES : eth7 ; fast' >"$file"
        launch 0 "${NETWORK[@]}" -x LD_LIBRARY_PATH="$PWD/site/lib" env
        expect_values UCX_NET_DEVICES
        expect_values FI_TCP_IFACE
        expect_values UCX_TCP_PORT_RANGE 40000-40009
        # Only the component's own search path leads to UCX.
        launch 0 "${NETWORK[@]}" -x LD_LIBRARY_PATH="$PWD/mpi/lib" env
        expect_values UCX_NET_DEVICES
        expect_values OMPI_MCA_btl_tcp_if_include
        expect_values FI_TCP_IFACE lo
        launch 0 "${NETWORK[@]}" env
        expect_values UCX_NET_DEVICES lo
        rm "$file"
    done
}

test_the_files_in_etc_are_read() {
    local name names=(NCCL_SOCKET_IFNAME PSM3_DEVICES FI_PSM3_UUID FI_TCP_IFACE MV2_ENABLE_AFFINITY MVP_ENABLE_AFFINITY)
    on_host 'mount -t tmpfs tmpfs /dev/shm'
    run_two_slots --per-slot 1 --network lo
    for name in "${names[@]}"; do expect_lines 2 "^$name=" out.0; done
    mkdir etc
    echo NCCL_SOCKET_IFNAME=eth7 >etc/nccl.conf
    printf '%s\n' PSM3_DEVICES=self,shm,nic FI_PSM3_UUID=1 >etc/psm3.conf
    echo FI_TCP_IFACE=eth7 >etc/libfabric.conf
    echo 'MV2_ENABLE_AFFINITY = 1' >etc/mvapich2.conf
    echo 'MVP_CPU_MAPPING = 0:1' >etc/mvapich.conf
    on_host "$(writable /etc); cp --remove-destination etc/* /etc"
    run_two_slots --per-slot 1 --network lo
    for name in "${names[@]}"; do expect_values "$name"; done
    echo NCCL_SOCKET_IFNAME=eth7 >mine
    rm etc/nccl.conf
    run_two_slots --per-slot 1 --network lo -x NCCL_CONF_FILE=mine -x MV2_IGNORE_SYSTEM_CONFIG=1
    expect_values NCCL_SOCKET_IFNAME
    expect_values MV2_ENABLE_AFFINITY 0 0
}

test_a_sites_file_also_prevails_over_the_nics_nearest_a_rank() {
    local options=(-n 2 --bind-to core)
    [[ $(taskset -c 0,1 nproc) == 2 ]] || skip "no CPUs 0 and 1"
    LAUNCHER=(taskset -c '0,1' "${LAUNCHER[@]}")
    machine_xml '2x1x1x1 ib@0.0 ib@1.0' >machine.xml
    export HWLOC_XMLFILE=$PWD/machine.xml
    launch 0 "${options[@]}" env
    expect_lines 4 '^(UCX_NET_DEVICES|FI_VERBS_DEVICE_NAME)=mlx5_' out
    library site/lib/libucs.so.0
    library site/lib/libfabric.so.1
    mkdir -p site/etc/ucx
    echo UCX_NET_DEVICES=mlx5_1:1 >site/etc/ucx/ucx.conf
    echo FI_VERBS_IFACE=ib1 >site/etc/libfabric.conf
    # The program's own search path leads to the libraries, as in conda's Python.
    echo 'int execvp(const char *, char **); int main(int n, char **v) { return execvp(v[1], v + 1); }' |
        cc -x c -o python - '-Wl,-rpath,$ORIGIN/site/lib'
    launch 0 "${options[@]}" ./python env
    expect_lines 0 '^(UCX_NET_DEVICES|FI_VERBS_)' out
}

test_cuda_ipc_is_off_if_an_islands_ranks_see_different_gpus() {
    local name=OMPI_MCA_btl_smcuda_use_cuda_ipc
    export CUDA_VISIBLE_DEVICES=0,1
    launch 0 -n 2 --oversubscribe --gpu-bind own env
    expect_values $name 0 0
    launch 0 --slots 2 --per-gpu 1 env
    expect_values $name 0 0
    launch 0 -n 2 --oversubscribe env
    expect_values CUDA_VISIBLE_DEVICES 0,1 0,1
    expect_values $name
    launch 0 --slots 2 --per-gpu 1 --separate-slots env
    expect_values $name
    CUDA_VISIBLE_DEVICES=0,1,2,3 launch 0 -n 2 --oversubscribe env
    expect_equal "$(grep ^CUDA_VISIBLE out | sort -u | wc -l)" 2
    expect_values $name 0 0
}

test_nccl_sees_a_host_for_each_slot_that_is_apart() {
    export CUDA_VISIBLE_DEVICES=0,1
    launch 0 --slots 2 --separate-slots env
    expect_values NCCL_HOSTID
    launch 0 --slots 2 env
    expect_values NCCL_HOSTID
    on_host 'mount -t tmpfs tmpfs /dev/shm'
    rm out
    run_two_slots
    expect_values NCCL_HOSTID "$HOST"-slot{0,1}
}

# A read-only file stands for a device that the slot's cgroup denies.
test_nccl_sees_a_host_for_each_slot_that_is_denied_the_others_gpus() {
    on_host "$(writable /dev); touch /dev/nvidia0 /dev/nvidia1 /dev/nvidia2"'
        for i in $DENIED; do mount --bind -o ro /dev/nvidia$i /dev/nvidia$i; done'
    export CUDA_VISIBLE_DEVICES=0,1
    DENIED=2 launch 0 --slots 2 env
    expect_values NCCL_HOSTID
    DENIED='1 2' launch 0 --slots 2 env
    expect_values NCCL_HOSTID "$HOST"-slot{0,1}
}

# run_on_devices DEVICES ARGUMENT...: runs env in two slots of one host, which
# has the devices that made-up-host describes, and a /dev/shm for each slot
# unless SHM is ":".
run_on_devices() {
    need_namespaces
    local LAUNCHER=(unshare -mu "$TEST_DIR/lib/made-up-host" h "$1"
        sh -ec "${SHM:-mount -t tmpfs tmpfs /dev/shm}"'; exec "$@"' - "${LAUNCHER[@]}")
    run_two_slots --ignore-memlock "${@:2}"
}

test_providers_use_the_nic_between_slots_with_their_own_dev_shm() {
    run_on_devices opa:name=opap1s0
    expect_values PSM2_DEVICES self,hfi self,hfi
    expect_values PSM2_HFI_LOOPBACK 1 1
    expect_values PSM3_DEVICES self,nic self,nic
    expect_values PSM3_NIC_LOOPBACK 1 1
    expect_values FI_EFA_ENABLE_SHM_TRANSFER
    expect_lines 1 "MPI fails if it uses libfabric's opx provider.*FI_PROVIDER=psm2" err.0
    run_on_devices opa -x FI_PROVIDER=psm2 -x OMPI_MCA_mtl_psm2_devices=self,shm
    expect_values PSM2_DEVICES
    expect_lines 0 opx err.0
    run_on_devices efa:name=rdmap0s6
    expect_values FI_EFA_ENABLE_SHM_TRANSFER 0 0
    expect_values PSM2_DEVICES
    SHM=: run_on_devices opa,efa
    expect_lines 0 '^(PSM[23]_DEVICES|FI_EFA_)' out.0
    expect_lines 0 opx err.0
}

test_psm2_counts_the_ranks_of_the_whole_host() {
    SHM=: run_on_devices opa
    expect_values OMPI_COMM_WORLD_LOCAL_RANK 0 0
    expect_values MPI_LOCALRANKID 0 1
    expect_values MPI_LOCALNRANKS 2 2
    SHM=: run_on_devices ib
    expect_values MPI_LOCALRANKID
}

test_ucx_is_told_only_of_ports_that_it_has() {
    local pair
    # Without a UCX to ask, the launcher judges the ports by what they are.
    : >libucp.so.0
    for pair in ib:name=ibp59s0,smi,iwarp/ibp59s0:1,lo iwarp/lo efa/; do
        LD_LIBRARY_PATH=$PWD SHM=: run_on_devices "${pair%/*}" --network lo --nic-bind none
        expect_values UCX_NET_DEVICES "${pair#*/}" "${pair#*/}"
    done
}

test_hcoll_is_off_when_the_job_falls_back_to_tcp() {
    start_hosts 'ib none' env
    finish 0
    expect_values OMPI_MCA_coll_hcoll_enable 0 0
    start_hosts 'ib ib' env
    finish 0
    expect_values OMPI_MCA_coll_hcoll_enable
}

test_ucx_keeps_cuda_before_the_device_files_exist() {
    build_mpi openmpi mpi_check
    on_host 'mount -t tmpfs tmpfs /sys/class; mount -t tmpfs tmpfs /sys/module; mkdir /sys/module/nvidia'
    launch 0 -n 1 sh -c env ./mpi_check
    expect_values UCX_MODULES ^ib,rdmacm
}

# Debian's site file would turn osc ucx off.
test_windows_work_with_threads_on_tcp_and_libfabric() {
    local fabric fabrics=(tcp ofi)
    # conda-forge's Open MPI 4 has no libfabric.
    [[ -z ${PCL_TEST_MPIS:-} ]] || fabrics=(tcp)
    build_mpi openmpi mpi_window
    [[ $(ompi_info) == *'osc: ucx'* ]] || skip "this Open MPI has no UCX"
    for fabric in "${fabrics[@]}"; do
        launch 0 --slots 2 --separate-slots --fabric "$fabric" -x OMPI_MCA_mca_base_param_files=none ./mpi_window
        expect_sorted out 'rank 0 received 1' 'rank 1 received 0'
    done
}

test_a_sites_ucx_file_refuses_no_program_without_ucx() {
    echo 'UCX_TLS=rc,self' >ucx.conf
    start_hosts 'ib ib' --network lo true
    finish 0
    expect_message 'limit is 64 KiB, which may be too little' err.0
}

test_a_word_in_a_script_refuses_no_job() {
    build_mpi openmpi mpi_check
    printf '%s\n' '#!/bin/sh' 'if [ -e image.sif ]; then' '    apptainer exec --net image.sif prepare' 'fi' \
        'exec ./mpi_check' >wrapper
    chmod +x wrapper
    launch 0 -n 2 --oversubscribe ./wrapper
    expect_lines 2 'node-size 2 ok$' out
    expect_message 'seems to start a container with its own network.*leave out --net'
    launch 0 --check ./wrapper
    sed -i 's/^exec/mpirun -n 1/' wrapper
    launch 0 --script ./wrapper
    expect_lines 1 'ok$' out
    expect_no_message err
}

tap_main "$@"
