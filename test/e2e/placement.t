#!/bin/bash
# The assignment of CPUs, GPUs and NICs to ranks, on generated hwloc topologies.
# test/programs/machine.h describes the SPEC strings that define them.
# shellcheck source=test/lib/placement.sh disable=SC2016
. "$(dirname "$0")/../lib/placement.sh"

# This machine's GPUs are not numbered in the order of their NUMA nodes.
FOUR_GPUS='2x2x2x2 vga@0.3 eth@0.3 cuda@1.0 cuda@0.0 cuda@3.0 cuda@2.0 ib@0.0 down@1.0 ib@2.1 ib@2.1'

# uuids N...: prints the UUIDs of those generated GPUs, joined by commas.
uuids() {
    printf 'GPU-%08d-aaaa-bbbb\n' "$@" | paste -sd ,
}

test_each_gpu_gets_a_rank_with_the_nearest_cpus_and_nics() {
    dry_run "$FOUR_GPUS" --per-gpu 1
    expect_each .rank,.slot,.island,.host {0,1,2,3},0,0,machine.xml
    expect_each .cpus 2-3,10-11 0-1,8-9 6-7,14-15 4-5,12-13
    expect_each '.gpus[].pci' 0001:01:02.0 0000:01:03.0 0003:01:04.0 0002:01:05.0
    expect_each .env.CUDA_VISIBLE_DEVICES "$(uuids 0 1 2 3 | tr , ' ')"
    expect_each '.nics[]' mlx5_0:1 mlx5_0:1 mlx5_2:1,mlx5_3:1 mlx5_3:1,mlx5_2:1
    expect_each .env.UCX_NET_DEVICES mlx5_0:1,eth0 mlx5_0:1,eth0 \
        mlx5_2:1,mlx5_3:1,eth0 mlx5_3:1,mlx5_2:1,eth0
    expect_each .env.FI_VERBS_DEVICE_NAME mlx5_0 mlx5_0 mlx5_2 mlx5_3
    expect_no_message err
}

test_slots_on_one_host_get_different_cpus_gpus_and_nics() {
    dry_run '1x1x4x1 cuda@0.0 cuda@0.0 ib@0.0 ib@0.0' --slots 2 --per-gpu 1
    expect_each .slot,.island,.cpus,.nics[0] 0,0,0-1,mlx5_0:1 1,0,2-3,mlx5_1:1
    expect_each '.gpus[].id' "$(uuids 0) $(uuids 1)"
}

test_cpus_far_from_the_gpus_are_used_only_on_request() {
    dry_run '1x2x2x1 cuda@1.0' --per-gpu 1
    expect_each .cpus,.env.OMP_NUM_THREADS 2-3,2
    dry_run '1x2x2x1 cuda@1.0' --per-gpu 1 -c 3
    expect_each .cpus,.env.OMP_NUM_THREADS 0,2-3,3
    dry_run '2x1x2x1 cuda@1.0' -n 1
    expect_each .cpus 0-3
}

test_each_gpu_binding_mode_sets_the_visible_gpus() {
    local machine='2x1x4x1 bare@0.0 bare@0.0 bare@1.0 bare@1.0' seen=.env.CUDA_VISIBLE_DEVICES
    dry_run "$machine" --per-gpu 2
    expect_each $seen 0 0 1 1 2 2 3 3
    dry_run "$machine" --per-gpu 2 -n 3
    expect_each $seen 0 0 1
    dry_run "$machine" -n 2 --gpu-bind own
    expect_each $seen 0,1 2,3
    expect_each .cpus 0-3 4-7
    dry_run "$machine" -n 2
    expect_each $seen 0,1,2,3 1,2,3,0
    dry_run "$machine" -n 6
    expect_each "$seen,.gpus[].id" 0,1,2,3,CUDA{0,1,2,3,0,1}
    dry_run "$machine" -n 4 --gpus 0,0,1,1
    expect_each $seen 0,1 1,0 1,0 0,1
    dry_run "$machine" --per-gpu 1 --gpu-bind none
    expect_each "$seen,.gpus[].id" CUDA{0,1,2,3}
}

test_each_vendors_gpus_and_nics_get_their_own_variables() {
    dry_run '1x1x2x1 vga@0.0 bare@0.2 bare@0.1' --per-gpu 1
    expect_each '.env.CUDA_VISIBLE_DEVICES,.env.CUDA_DEVICE_ORDER,.gpus[].pci' \
        0,PCI_BUS_ID,0000:02:02.0 1,PCI_BUS_ID,0000:03:01.0
    HIP_VISIBLE_DEVICES=7 dry_run '1x1x2x1 amd@0.0 amd@0.1' --per-gpu 1
    expect_each .env.ROCR_VISIBLE_DEVICES,.env.HIP_VISIBLE_DEVICES,.env.CUDA_VISIBLE_DEVICES 0,0 1,0
    dry_run '1x1x2x1 intel@0.0 intel@0.1' --per-gpu 1
    expect_each .env.ZE_AFFINITY_MASK,.env.ZE_FLAT_DEVICE_HIERARCHY {0,1},COMPOSITE
    dry_run '2x1x1x1 amd@0.0 amd@1.0 cxi@0.1 cxi@1.1' --per-gpu 1
    expect_each '.nics[],.env.FI_CXI_DEVICE_NAME,.env.UCX_NET_DEVICES' hsn0,cxi0 hsn1,cxi1
    dry_run '2x1x1x1 opa@1.0 opa@0.0'
    expect_each '.nics[],.env.HFI_UNIT,.env.FI_OPX_HFI_SELECT' hfi1_1:1,1,1 hfi1_0:1,0,0
}

test_every_form_of_gpu_id_is_resolved() {
    dry_run "$FOUR_GPUS" --per-gpu 1 \
        --gpus "CUDA2, GPU-00000001,OCL3,$(uuids 0),MIG-$(uuids 1)/1/0,3"
    expect_each '.gpus[].pci[:4]' 0003 0000 0002 0001 0000 0002
    expect_each .env.CUDA_VISIBLE_DEVICES 2 "$(uuids 1)" 3 "$(uuids 0)" "MIG-$(uuids 1)/1/0" 3
    expect_no_message err
    dry_run "$FOUR_GPUS" -n 1 --gpus 10000
    expect_each '.gpus[],.env.CUDA_VISIBLE_DEVICES' -
}

test_an_unknown_gpu_is_passed_on_with_a_warning() {
    dry_run "$FOUR_GPUS" --per-gpu 1 --gpus GPU-deadbeef,CUDA4,GPU-0000,MIG-1234,$'\xff"'
    expect_each '.gpus[].pci' - - - - -
    expect_each .env.CUDA_VISIBLE_DEVICES GPU-deadbeef 4 GPU-0000 MIG-1234 '?"'
    expect_message "cannot identify the device for GPU 'GPU-deadbeef' of slot 0 .*unchanged"
}

test_nics_are_bound_only_for_bound_ranks_without_user_settings() {
    local variables=.env.UCX_NET_DEVICES,.env.FI_VERBS_DEVICE_NAME machine='2x1x1x1 ib@0.0 ib@1.0'
    dry_run "$machine"
    expect_each "$variables" mlx5_0:1,mlx5_0 mlx5_1:1,mlx5_1
    dry_run "$machine" --nic-bind none
    expect_each "$variables,.nics[]" mlx5_0:1 mlx5_1:1
    dry_run "$machine" -n 1
    expect_each "$variables,.nics[]" mlx5_0:1,mlx5_1:1
    dry_run "$machine" --bind-to none
    expect_each "$variables,.cpus" - -
    FI_VERBS_IFACE=ib0 dry_run "$machine" -x UCX_NET_DEVICES=all
    expect_each "$variables" - -
}

test_the_dry_run_table_shows_the_machine_the_ranks_and_the_reasons() {
    machine_xml '1x2x2x1 cuda@1.0 ib@1.0 down@0.0' >machine.xml
    launch 0 --dry-run --topology <(cat machine.xml) --per-gpu 2 touch started
    expect_lines 1 '^  0 +0 +0-1 +\.\. +mlx5_1:1 \(down\)$' out
    expect_lines 1 '^  0 +1 +2-3 +01 +GPU 0001:01:00.0, mlx5_0:1$' out
    expect_lines 1 '^  1 +0 +0 +3 +1 +GPU-00000000 at 0001:01:00.0 +mlx5_0:1$' out
    expect_lines 1 '^  CPUs of ranks 0-1: only the CPUs next to the rank.s GPUs' out
    [[ ! -e started ]]
}

test_bad_placement_options_are_refused() {
    machine_xml 1x1x2x1 >machine.xml
    launch 125 --dry-run --topology machine.xml --per-gpu 1
    expect_message "--per-gpu needs a GPU in slot 0.*request_gpus"
    launch 125 --topology machine.xml true
    expect_message "--topology .* add --dry-run"
    launch 125 --dry-run --topology missing.xml
    expect_message "cannot read --topology missing.xml: No such file"
    launch 125 --dry-run --topology /dev/zero
    expect_message "larger than 64 MiB"
    launch 125 --dry-run --topology <(head -c 400 machine.xml)
    expect_message "not XML that hwloc .* can read"
    launch 125 --dry-run --gpus "$(printf %0100d 1)"
    expect_message "--gpus must list at most"
    launch 125 --json true
    expect_message "--json needs --dry-run, --report, --check or --status"
    launch 125 --per-gpu 1 --per-slot 1 true
    expect_message "give only one"
    launch 125 --bind-to socket true
    expect_message "--bind-to needs 'auto', 'core', 'numa' or 'none'"
}

# The tests from here on start real ranks.
#
# use_machine SPEC: makes hwloc report that machine, and confines the launcher
# to the real CPUs 0 and 1.
use_machine() {
    [[ $(taskset -c 0,1 nproc) == 2 ]] || skip "no CPUs 0 and 1"
    machine_xml "$1" >machine.xml
    export HWLOC_XMLFILE=$PWD/machine.xml
    LAUNCHER=(taskset -c '0,1' "${LAUNCHER[@]}")
}

# print_bindings VARIABLES OPTION...: runs a job in which each rank prints its
# rank, its CPU list and those variables.
print_bindings() {
    launch 0 "${@:2}" sh -c \
        "echo \$PCL_RANK \$(sed -n 's/^Cpus_allowed_list://p' /proc/self/status) $1"
}

test_ranks_are_bound_and_get_their_gpu_and_nic_variables() {
    use_machine '2x1x1x1 cuda@1.0 cuda@0.0 ib@0.0 ib@1.0'
    print_bindings '$CUDA_VISIBLE_DEVICES ${UCX_NET_DEVICES%%,*}' --slots 2 --per-gpu 1 --bind-to core
    expect_sorted out "0 1 $(uuids 0) mlx5_1:1" "1 0 $(uuids 1) mlx5_0:1"
    CUDA_VISIBLE_DEVICES=GPU-00000001 print_bindings '$CUDA_VISIBLE_DEVICES' --per-gpu 2
    expect_sorted out {0,1}" 0-1 $(uuids 1)"
    CUDA_VISIBLE_DEVICES='' print_bindings '[$CUDA_VISIBLE_DEVICES]' -n 1
    expect_sorted out '0 0-1 []'
    mkdir there
    echo 'UCX_NET_DEVICES = lo' >there/ucx.conf
    print_bindings '$UCX_NET_DEVICES' --per-gpu 1 --wdir there
    expect_sorted out {0,1}' 0-1'
}

test_ranks_stay_within_the_launchers_cpu_mask() {
    use_machine '2x1x1x1 cuda@0.0'
    LAUNCHER=(taskset -c 1 "${LAUNCHER[@]:3}")
    print_bindings '' --per-gpu 2 --bind-to numa
    expect_sorted out {0,1}' 1'
}

test_a_batch_slot_has_only_its_assigned_gpus() {
    use_machine '2x1x1x1 amd@0.0 amd@1.0'
    use_condor_slot 'Cpus = 2' 'TotalCpus = 2.0' 'AssignedGPUs = "GPU-12345678"' \
        'GPUs_GPU_12345678 = [ Name = "a;b"; DevicePciBusId = "0001:01:01.0"; DeviceUuid = "12345678-9" ]'
    OMP_NUM_THREADS=2 CUDA_VISIBLE_DEVICES=GPU-12345678 \
        print_bindings '$ROCR_VISIBLE_DEVICES $CUDA_VISIBLE_DEVICES $OMP_NUM_THREADS' --per-gpu 1
    expect_sorted out '0 1 1 0 1'
    expect_no_message err
    use_condor_slot 'Cpus = 2' 'TotalCpus = 4.0'
    CUDA_VISIBLE_DEVICES=10000 print_bindings '$ROCR_VISIBLE_DEVICES $CUDA_VISIBLE_DEVICES'
    expect_sorted out {0,1}' 0-1 10000'
}

test_old_style_gpu_ads_and_the_users_gpu_list_are_respected() {
    use_machine '2x1x1x1 bare@0.0 bare@1.0'
    use_condor_slot 'Cpus = 2' 'AssignedGPUs = "CUDA0,CUDA1"' \
        'CUDA0DevicePciBusId = "0001:01:01.0"' 'CUDA0DeviceUuid = "aa-0"' \
        'CUDA1DevicePciBusId = "0000:01:00.0"' 'CUDA1DeviceUuid = "aa-1"'
    CUDA_VISIBLE_DEVICES=0,1 print_bindings '$CUDA_VISIBLE_DEVICES' --per-gpu 1
    expect_sorted out '0 1 GPU-aa-0' '1 0 GPU-aa-1'
    CUDA_VISIBLE_DEVICES=1 print_bindings '$CUDA_VISIBLE_DEVICES' --per-gpu 1
    expect_sorted out '0 0 GPU-aa-1'
    print_bindings '$CUDA_VISIBLE_DEVICES' --per-gpu 1 -x CUDA_VISIBLE_DEVICES=7
    expect_sorted out '0 1 7' '1 0 7'
    expect_message 'names GPUs that slot 0 .* was not assigned'
    ROCR_VISIBLE_DEVICES=0 ZE_AFFINITY_MASK='' print_bindings '$CUDA_VISIBLE_DEVICES' --per-gpu 1
    expect_sorted out '0 1 GPU-aa-0' '1 0 GPU-aa-1'
}

test_the_users_gpu_list_may_name_assigned_gpus_by_index() {
    use_machine '2x1x1x1 cuda@0.0 cuda@0.0 cuda@1.0'
    use_condor_slot 'Cpus = 2' 'AssignedGPUs = "GPU-00000001,GPU-00000002"'
    print_bindings '$CUDA_VISIBLE_DEVICES' --per-gpu 1 -x CUDA_VISIBLE_DEVICES=2,1
    expect_sorted out "0 1 $(uuids 2)" "1 0 $(uuids 1)"
    expect_no_message err
}

test_nvml_identifies_gpus_that_hwloc_cannot() {
    cc -shared -fPIC -o libnvidia-ml.so.1 "$TEST_DIR/programs/fake_nvml.c"
    use_machine '2x1x1x1 bare@0.0 bare@1.0'
    export LD_LIBRARY_PATH=$PWD
    launch 0 --dry-run --json --per-gpu 1 --gpus GPU-bbbb,MIG-dddd,CUDA1,GPU-aaaa,CUDA2
    expect_each '.env.CUDA_VISIBLE_DEVICES,.gpus[].pci[:4]' \
        GPU-bbbb0000-1,0001 MIG-dddd,0000 1,0001 GPU-aaaa0000-1,0000 2,
    launch 0 --dry-run --json -n 3
    expect_each '.gpus[].id' MIG-cccc MIG-dddd GPU-bbbb0000-1
}

test_any_rank_can_query_the_placement_of_any_other() {
    local separate
    use_machine '2x1x1x1 cuda@1.0 cuda@0.0 ib@0.0 ib@1.0'
    for separate in 0 1; do
        PCL_OPT_SEPARATE_SLOTS=$separate launch 0 --slots 2 --per-gpu 1 --bind-to core where
        expect_sorted out \
            "rank 0 pcl.host=$HOST pcl.slot=0 pcl.cpus=1 pcl.gpus=$(uuids 0) pcl.nics=mlx5_1:1" \
            "rank 1 pcl.host=$HOST pcl.slot=1 pcl.cpus=0 pcl.gpus=$(uuids 1) pcl.nics=mlx5_0:1"
    done
    launch 0 --slots 3 -n 3 --separate-slots pmix_client queries
    expect_sorted out {0,1,2}' ok'
}

test_ranks_get_the_standard_binding_keys_of_their_island() {
    use_machine '2x1x1x1 ib@0.0 ib@1.0'
    launch 0 --slots 2 --bind-to core pmix_client place
    sed -i 's/pmix\.//g' out
    expect_lines 2 ' sees 0 cpuset=hwloc:0 locstr=.*SK0.* pkgrank=0 pcl.cpus=0 nearest=mlx5_0$' out
    expect_lines 2 ' sees 1 cpuset=hwloc:1 locstr=.*SK1.* pkgrank=0 pcl.cpus=1 nearest=mlx5_1$' out
    launch 0 --slots 2 pmix_client place
    expect_lines 4 'cpuset=MISSING .*locstr=.*SK0-1' out
}

test_ranks_get_the_launchers_topology() {
    use_machine 3x1x1x1
    launch 0 --slots 2 env -u HWLOC_XMLFILE pmix_client topology
    expect_lines 2 '^3 packages$' out
}

# The generated HCA port does not exist, so UCX prints a warning and uses the
# TCP interface that is also in UCX_NET_DEVICES.
test_ucx_can_still_use_tcp_when_bound_to_a_nic() {
    build_mpi openmpi mpi_check
    use_machine '1x1x2x1 ib@0.0'
    launch 0 --slots 2 --separate-slots --bind-to core --fabric ucx -x UCX_TLS=tcp,self sh -c \
        'echo $UCX_NET_DEVICES; exec env -u HWLOC_XMLFILE ./mpi_check'
    expect_lines 2 '^mlx5_0:1,' out
    expect_lines 2 'of 2 .* ok$' out
}

test_report_prints_the_plan_before_the_ranks_output() {
    launch 0 --slots 2 -n 2 --report echo ran
    expect_equal "$(head -n 1 out)" '2 ranks in 2 slots on 1 host, as 1 island'
    expect_equal "$(tail -n 2 out | xargs)" 'ran ran'
}

tap_main "$@"
