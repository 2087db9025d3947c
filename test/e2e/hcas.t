#!/bin/bash
# How RDMA devices are recognized, which fabric and port a job gets, and when a
# low memlock limit matters.  The devices are those of test/lib/made-up-host and
# of generated hwloc topologies, which test/programs/machine.h describes.
# shellcheck source=test/lib/hcas.sh disable=SC2016
. "$(dirname "$0")/../lib/hcas.sh"

# on_hosts STATUS 'DEVICES...' VARIABLES [OPTION...]: runs a job whose ranks
# print their number and those variables to out.0.
on_hosts() {
    start_hosts "$2" --network lo "${@:4}" sh -c "echo \$PCL_RANK $3"
    finish "$1"
}

# expect_ports 'DEVICES...' LIST...: each host's rank must get that list in
# UCX_NET_DEVICES, if memory can be locked.
expect_ports() {
    on_hosts 0 "$1" '${UCX_NET_DEVICES-unset}' --ignore-memlock --nic-bind none
    expect_equal "$(sort out.0 | cut -d ' ' -f 2 | xargs)" "${*:2}"
}

# expect_plan FILTER VALUE...: in a plan for machine.xml with a rank for each
# GPU, the jq filter must give these values.
expect_plan() {
    launch 0 --dry-run --json --topology machine.xml --per-gpu 1
    expect_each "$@"
}

# expect_plan_on DEVICES FILTER VALUE...: the same, on a host that has the
# topology machine.xml and these devices.
expect_plan_on() {
    HWLOC_XMLFILE=$PWD/machine.xml start_hosts "$1" --dry-run --json --ignore-memlock \
        --network lo --per-slot $(($# - 2)) --gpu-bind own
    finish 0
    cp out.0 out
    expect_each "${@:2}"
}

expect_each() {
    expect_equal "$(jq -r ".ranks[] | [$1] | map(. // \"-\") | join(\"/\")" out | xargs)" "${*:2}"
}

test_check_says_what_each_port_is_whatever_its_name() {
    local devices=(ib:name=ibp59s0:rate=400 smi opa:name=opap1s0:noip roce:name=rocep1s0 bnxt:noip
        iwarp:name=mlx5_9 efa:name=rdmap0s6 usnic qib rxe)
    start_hosts "$(IFS=, && echo "${devices[*]}")" --check --json
    finish 0
    finding hcas out.0 | grep 'IP address' | sed 's/^ok h0 \(.*\);.*/\1/' >found
    expect_sorted found \
        'ibp59s0:1 is InfiniBand at 400 Gb/s, driver mlx5_core, with an IP address' \
        'opap1s0:1 is Omni-Path at 100 Gb/s, driver hfi1, with no IP address' \
        'rocep1s0:1 is RoCE at 25 Gb/s, driver mlx5_core, with an IP address' \
        'bnxt_re4:1 is RoCE at 25 Gb/s, driver bnxt_en, with no IP address' \
        'mlx5_9:1 is iWARP at 25 Gb/s, driver ice, with an IP address' \
        'rdmap0s6:1 is EFA at 100 Gb/s, driver efa, with no IP address' \
        'usnic_7:1 is usNIC at 40 Gb/s, driver enic, with an IP address' \
        'qib8:1 is True Scale at 40 Gb/s, driver ib_qib, with an IP address' \
        'rxe9:1 is RoCE at 2.5 Gb/s, with an IP address'
}

test_check_warns_only_of_ports_that_a_job_would_want() {
    start_hosts 'ib,smi:denied bnxt:denied,iwarp:down ib:down,bnxt' --check --json
    finish 0
    finding hcas out.0 | grep -v 'IP address' | sed 's/; [^;]*$//' >found
    expect_sorted found 'ok h0 mlx5_0:1 active and accessible' \
        'ok h1 bnxt_re0:1 cannot be opened,irdma1:1 is down' \
        'warning h2 bnxt_re1:1 active and accessible; mlx5_0:1 is down'
}

test_open_mpi_is_expected_to_select_ucx_by_the_driver() {
    local devices
    build_mpi openmpi mpi_check
    for devices in 0/ib:name=ibp59s0 0/opa:name=opap1s0,bnxt 0/bnxt:name=mlx5_0 1/rxe:name=mlx5_0; do
        start_hosts "${devices#*/} ${devices#*/}" --ignore-memlock -x OMPI_MCA_pml=^cm true ./mpi_check
        finish 0
        expect_lines "${devices%/*}" 'only on Mellanox' err.0
    done
}

test_an_idle_ethernet_card_leaves_a_job_on_tcp_in_silence() {
    local hosts
    for hosts in 'bnxt bnxt' 'iwarp iwarp' 'roce:noip roce:noip' 'bnxt none' 'iwarp bnxt'; do
        on_hosts 0 "$hosts" '$UCX_NET_DEVICES $FI_PROVIDER'
        expect_sorted out.0 {0,1}' lo tcp'
        expect_no_message err.0
    done
    on_hosts 0 'roce:down iwarp:denied' ''
    expect_no_message err.0
    on_hosts 0 'iwarp iwarp' '' --fabric ucx
    expect_no_message err.0
}

test_roce_with_too_little_locked_memory_falls_back_to_tcp_unless_demanded() {
    local setting
    on_hosts 0 'roce roce' '$UCX_NET_DEVICES $FI_PROVIDER'
    expect_sorted out.0 {0,1}' lo tcp'
    expect_message 'on h0,h1: the hard memlock limit is 64 KiB, so the job uses TCP instead of RoCE' err.0
    for setting in --fabric=ucx -x=UCX_TLS=rc,self; do
        on_hosts 125 'bnxt bnxt' '' $setting
        expect_message 'limit is 64 KiB, too little for RDMA' err.0
    done
}

test_mpich_runs_beside_an_idle_ethernet_card_under_a_low_memlock_limit() {
    build_mpi mpich mpi_check
    start_hosts 'bnxt,iwarp bnxt,iwarp' --network lo ./mpi_check
    finish 0
    expect_lines 2 'of 2 .* ok$' out.0
    expect_no_message err.0
}

test_a_users_own_list_of_ports_demands_rdma() {
    build_mpi mpich mpi_check
    start_hosts 'roce roce' --network lo -x UCX_NET_DEVICES=mlx5_0:1 ./mpi_check
    finish 125
    expect_message 'limit is 64 KiB, too little for RDMA' err.0
}

test_an_open_mpi_without_ucx_is_not_refused_for_memlock() {
    build_mpi openmpi mpi_check
    start_hosts 'ib ib' --network lo -x OMPI_MCA_pml=^ucx -x OMPI_MCA_mtl=^portals4 true ./mpi_check
    finish 0
    expect_lines 1 'limit is 64 KiB, which may be too little' err.0
}

test_a_memlock_limit_that_might_suffice_only_causes_a_warning() {
    on_hosts 0 'opa opa' '${FI_PROVIDER-any}' --fabric ofi
    expect_sorted out.0 {0,1}' any'
    expect_message 'limit is 64 KiB, which may be too little' err.0
}

test_the_job_gets_the_fastest_fabric_that_all_hosts_have() {
    expect_ports 'roce,ib,ib roce,ib' mlx5_1:1,mlx5_2:1,lo mlx5_1:1,lo
    expect_ports 'roce:rate=100,ib ib,roce:rate=100' mlx5_1:1,lo mlx5_0:1,lo
    expect_ports 'roce:rate=400,ib roce:rate=200,ib' mlx5_0:1,lo mlx5_0:1,lo
    expect_ports 'roce:rate=400,ib roce:rate=25,ib' mlx5_1:1,lo mlx5_1:1,lo
    expect_ports 'bnxt:rate=400,ib bnxt:rate=400,ib' mlx5_1:1,lo mlx5_1:1,lo
    expect_ports 'roce,opa opa' hfi1_1:1,lo hfi1_0:1,lo
    expect_lines 0 'whole job' err.0
    expect_ports 'roce,ib roce,ib:down' mlx5_0:1,lo mlx5_0:1,lo
    expect_lines 1 'on h0: other hosts cannot match this InfiniBand HCA, so the whole job uses RoCE' err.0
}

test_hosts_without_a_common_fabric_use_tcp() {
    local hosts
    for hosts in 'ib opa' 'ib roce' 'ib,iwarp ib:down,iwarp'; do
        on_hosts 0 "$hosts" '$UCX_NET_DEVICES $FI_PROVIDER' --ignore-memlock
        expect_sorted out.0 {0,1}' lo tcp'
        expect_message 'TCP' err.0
    done
}

test_roce_cards_of_different_makers_are_one_fabric_except_for_open_mpis_ucx() {
    local hosts
    for hosts in 'roce bnxt' 'roce rxe'; do
        on_hosts 0 "$hosts" '$OMPI_MCA_pml ${UCX_NET_DEVICES#*:}' --ignore-memlock
        expect_sorted out.0 {0,1}' ^ucx 1,lo'
        expect_lines 0 TCP err.0
    done
    expect_ports 'ib:down,bnxt ib:down,bnxt' bnxt_re1:1,lo bnxt_re1:1,lo
    expect_lines 1 'the HCA is down, so the job uses RoCE' err.0
    expect_ports 'roce,bnxt roce:down,bnxt' bnxt_re1:1,mlx5_0:1,lo bnxt_re1:1,lo
    expect_lines 1 'on h1: the HCA is down' err.0
    on_hosts 0 'ib:down,bnxt ib:down,bnxt' ''
    expect_message 'falls back to TCP' err.0
}

test_nccl_keeps_a_named_hca_unless_rdma_is_ruled_out() {
    on_hosts 0 'roce roce' '${NCCL_IB_DISABLE-unset}' -x NCCL_IB_HCA=mlx5_0
    expect_sorted out.0 {0,1}' unset'
    on_hosts 0 'roce roce' '${NCCL_IB_DISABLE-unset}' -x NCCL_IB_HCA=mlx5_0 --fabric tcp
    expect_sorted out.0 {0,1}' 1'
}

test_ucx_is_told_only_of_ports_that_it_has() {
    expect_ports 'iwarp,ib,smi ib:down,ib,usnic,ib:denied' mlx5_1:1,lo mlx5_1:1,lo
    expect_ports 'iwarp iwarp' lo lo
    expect_ports 'efa efa' unset unset
    machine_xml '1x1x1x1 cuda@0.0 planes@0.0' >machine.xml
    expect_plan '.nics[],.env.UCX_NET_DEVICES' mlx5_0:1/mlx5_0:1
    machine_xml '1x1x1x1 cuda@0.0 iwarp@0.0' >machine.xml
    expect_plan '.env.UCX_NET_DEVICES,.env.FI_VERBS_DEVICE_NAME' -/irdma0
    machine_xml '1x1x1x1 cuda@0.0 efa@0.0' >machine.xml
    expect_plan '.nics[],.env.UCX_NET_DEVICES,.env.FI_VERBS_DEVICE_NAME' efa_0:1/-/-
}

test_a_near_port_does_not_beat_a_faster_one() {
    machine_xml '2x1x4x1 cuda@0.0 roce@0.1 ib@1.0' >machine.xml
    expect_plan '.nics[]' mlx5_1:1
    expect_plan_on roce,ib '.nics[],.env.UCX_NET_DEVICES' mlx5_1:1/mlx5_1:1,lo
    expect_plan_on roce:rate=400,ib '.nics[]' mlx5_0:1
    machine_xml '2x1x4x1 cuda@0.0 cuda@1.0 ib@0.0 ib@1.0' >machine.xml
    expect_plan_on ib,ib '.nics[]' mlx5_0:1 mlx5_1:1
    expect_plan_on ib,ib:rate=400 '.nics[]' mlx5_1:1 mlx5_1:1
    expect_plan_on ib,ib:denied '.nics[]' mlx5_0:1 mlx5_0:1
}

test_a_renamed_omni_path_device_is_not_taken_for_infiniband() {
    machine_xml '2x1x1x1 cuda@0.0 opa@0.0 ib@1.0' | sed 's/hfi1_0/opap1s0/; s/mlx5_1/ibp59s0/' >machine.xml
    expect_plan '.nics[]' ibp59s0:1
    machine_xml '1x1x1x1 cuda@0.0 opa@0.0' | sed 's/hfi1_0/fabric_3/' >machine.xml
    expect_plan '.nics[],.env.HFI_UNIT' fabric_3:1/-
}

test_libfabric_gets_only_a_device_with_an_ip_address() {
    local variables=.env.UCX_NET_DEVICES,.env.FI_VERBS_DEVICE_NAME
    machine_xml '2x1x4x1 cuda@0.0 cuda@1.0 ib@0.0 ib@1.0' >machine.xml
    expect_plan_on ib,ib:noip $variables mlx5_0:1,lo/mlx5_0 mlx5_1:1,lo/mlx5_0
    expect_plan_on ib:noip,ib:noip $variables mlx5_0:1,lo/- mlx5_1:1,lo/-
}

test_libfabric_gets_an_interface_if_the_name_admits_another_device() {
    local variables=.env.FI_VERBS_DEVICE_NAME,.env.FI_VERBS_IFACE
    machine_xml '2x1x1x1 cuda@0.0 cuda@1.0 ipoib@0.0 ipoib@1.0' | sed s/mlx5_0/mlx5_10/ >machine.xml
    expect_plan $variables mlx5_10/- mlx5_1/ib1
    machine_xml '2x1x1x1 cuda@0.0 cuda@1.0 ib@0.0 ib@1.0' | sed s/mlx5_0/mlx5_10/ >machine.xml
    expect_plan $variables mlx5_10/- mlx5_10/-
    expect_plan_on ib:name=mlx5_10,ib $variables mlx5_10/- mlx5_1/lo
}

test_libfabric_keeps_an_unbound_rank_on_the_jobs_fabric() {
    machine_xml '2x1x1x1 roce@0.0 ib@1.0' >machine.xml
    launch 0 --dry-run --json --topology machine.xml --bind-to none
    expect_each .env.FI_VERBS_DEVICE_NAME mlx5_1 mlx5_1
}

tap_main "$@"
