#!/bin/bash
# GPUs that share a PCI address: AMD partitions, Intel tiles and MIG instances.
# The hosts are generated hwloc topologies, with made-up driver files in /sys
# and /dev, or a fake NVML library.
# shellcheck source=test/lib/placement.sh disable=SC2016
. "$(dirname "$0")/../lib/placement.sh"

ROCR=.env.ROCR_VISIBLE_DEVICES
ZE=.env.ZE_AFFINITY_MASK,.env.ZE_FLAT_DEVICE_HIERARCHY
NUMA='.gpus[].pci[3:4]'
# The runtime's first AMD GPU is the second in PCI order.
AMD='2x1x3x1 amd3@1.0 amd3@0.0'
INTEL='2x1x2x1 intel2@0.0 intel2@1.0'

# use_host SPEC: makes the launcher take that machine for its own host.  The
# directories ./kfd, ./pci and ./dev stand for the drivers' files.
use_host() {
    unshare -rm true 2>/dev/null || skip "no user namespaces"
    machine_xml "$1" >machine.xml
    export HWLOC_XMLFILE=$PWD/machine.xml HWLOC_THISSYSTEM=1
    mkdir -p kfd/kfd/topology/nodes dev/dri real_dev
    sed -n 's|.*"PCIDev" pci_busid="\([^"]*\)".*|pci/\1|p' machine.xml | xargs mkdir -p
    cat >host <<'END'
mount -t tmpfs tmpfs /sys/devices/virtual
mount -t tmpfs tmpfs /sys/bus
mkdir /sys/bus/pci
ln -s "$PWD/kfd" /sys/devices/virtual
ln -s "$PWD/pci" /sys/bus/pci/devices
mount --rbind /dev real_dev
mount -t tmpfs tmpfs /dev
ln -s "$PWD"/real_dev/{null,zero,urandom,shm,fd} "$PWD"/dev/* /dev
exec "$@"
END
    LAUNCHER=(unshare -rm bash -e host "${LAUNCHER[@]}")
}

# add_kfd_node NODE SIMDS [DOMAIN LOCATION UNIQUE_ID]: a CPU has no SIMDs.
add_kfd_node() {
    mkdir "kfd/kfd/topology/nodes/$1"
    printf '%s %u\n' simd_count "$2" simd_id_base 7 location_id "${4:-0}" domain "${3:-0}" \
        drm_render_minor $((128 + $1)) unique_id "${5:-0}" >"kfd/kfd/topology/nodes/$1/properties"
    touch dev/kfd "dev/dri/renderD$((128 + $1))"
}

# use_amd_host: the machine $AMD, with KFD nodes 8 to 13 for its partitions.
# Those of the first GPU have ids of their own, and the others share one.
use_amd_host() {
    local i
    use_host "${AMD//amd3/amd}"
    for i in {0..7}; do add_kfd_node "$i" 0; done
    for i in 0 1 2; do
        add_kfd_node $((8 + i)) 304 1 $((0x100 + i)) 0xb0c0cb9338716a1$i
        add_kfd_node $((11 + i)) 304 0 $((0x108 + i)) 0x1111111111111111
    done
}

# use_intel_host: the machine $INTEL, with one GPU under the xe driver and one
# under i915.
use_intel_host() {
    use_host "${INTEL//intel2/intel}"
    sed -i 's|"PCIDev" pci_busid="000\(.\).*|&<object type="OSDev" name="renderD13\1" osdev_type="1"/>|' \
        machine.xml
    mkdir -p pci/0000:01:00.0/tile{0,1} pci/0001:01:01.0/drm/card1/gt/gt{0,1}
    touch dev/dri/renderD13{0,1}
}

use_fake_nvml() {
    cc -shared -fPIC -o libnvidia-ml.so.1 "$TEST_DIR/programs/fake_nvml.c"
    machine_xml "2x1x1x1 bare@0.0 bare@1.0" >machine.xml
    export LD_LIBRARY_PATH=$PWD HWLOC_XMLFILE=$PWD/machine.xml
}

# plan OPTION...: writes the JSON plan for this host to "out".
plan() {
    launch 0 --dry-run --json "$@"
}

test_each_amd_partition_is_a_gpu() {
    dry_run "$AMD" --per-gpu 1
    expect_each "$ROCR,$NUMA,.cpus" 0,1,3 1,1,4 2,1,5 3,0,0 4,0,1 5,0,2
    dry_run "$AMD" -n 2
    expect_each "$ROCR" 0,1,2,3,4,5 2,3,4,5,0,1
    dry_run "$AMD" -n 2 --gpu-bind own
    expect_each "$ROCR,.cpus" 0,1,2,3-5 3,4,5,0-2
    dry_run "$AMD" --slots 3 --per-gpu 1
    expect_each ".slot,$ROCR" 0,0 0,1 1,2 1,3 2,4 2,5
    dry_run "$AMD" --per-gpu 1 --gpus 1,OCL2,GPU4
    expect_each "$ROCR,$NUMA" 1,1 2,1 4,0
    expect_no_message err
    launch 0 --dry-run --topology machine.xml --per-gpu 1
    expect_lines 2 ' GPU 000[01]:01:0[01].0 \(3 parts\)$' out
}

test_partitions_that_hwloc_put_beside_their_gpu_are_found() {
    # Close each PCI device after its first partition, and not after its last.
    machine_xml "$AMD" | sed '/"rsmi[03]"/s|$|</object>|; /"rsmi[25]"/{n;d}' >old.xml
    plan --topology old.xml --per-gpu 1
    expect_each "$ROCR,$NUMA" {0,1,2},1 {3,4,5},0
}

test_amd_gpus_of_this_host_are_numbered_as_rocr_numbers_them() {
    use_amd_host
    plan --per-gpu 1
    expect_each "$ROCR,$NUMA" {0,1,2},1 {3,4,5},0
    ROCR_VISIBLE_DEVICES=4,GPU-b0c0cb9338716a12,0 HIP_VISIBLE_DEVICES=1,0 plan --per-gpu 1
    expect_each "$ROCR,.env.HIP_VISIBLE_DEVICES,$NUMA" GPU-b0c0cb9338716a12,0,1 4,0,0
    expect_no_message err
    # A container has only some of the render nodes.
    rm dev/dri/renderD13{6,7,9}
    launch 0 --dry-run --per-gpu 1
    expect_lines 1 'GPUs of ranks 0-2: found through the amdgpu driver' out
    plan --per-gpu 1
    expect_each "$ROCR,$NUMA" 0,1 1,0 2,0
}

test_htcondors_numbered_hip_gpus_are_told_apart() {
    use_amd_host
    use_condor_slot 'Cpus = 3' 'AssignedGPUs = "GPU1,GPU2,GPU4"' \
        'GPUs_GPU'{1,2}' = [ DevicePciBusId = "0001:01:00.0" ]' \
        'GPUs_GPU4 = [ DevicePciBusId = "0000:01:01.0" ]'
    CUDA_VISIBLE_DEVICES=GPU1,GPU2,GPU4 launch 0 --per-gpu 1 \
        sh -c 'echo $PCL_RANK $ROCR_VISIBLE_DEVICES $CUDA_VISIBLE_DEVICES'
    expect_sorted out '0 1 0' '1 2 0' '2 4 0'
    expect_no_message err
    plan --per-gpu 1 -x ROCR_VISIBLE_DEVICES=GPU-b0c0cb9338716a12
    expect_each "$ROCR,.gpus[].id" 2,GPU2
    # Partition 0 has the same address as two of the slot's, but is not one.
    plan --per-gpu 1 -x ROCR_VISIBLE_DEVICES=0
    expect_message 'names GPUs that slot 0 .* was not assigned'
}

test_htcondors_amd_uuids_select_a_partition_only_if_they_can() {
    use_amd_host
    use_condor_slot 'Cpus = 2' 'AssignedGPUs = "GPU-b0ff74a0"' \
        'GPUs_GPU_b0ff74a0 = [ DevicePciBusId = "0001:01:00.0"; DeviceUuid = "b0ff74a0-0000-1000-80c0-cb9338716a11" ]'
    plan --per-gpu 1
    expect_each "$ROCR" GPU-b0c0cb9338716a11
    expect_no_message err
    use_condor_slot 'Cpus = 2' 'AssignedGPUs = "GPU-11ff74a0"' \
        'GPUs_GPU_11ff74a0 = [ DevicePciBusId = "0000:01:01.0"; DeviceUuid = "11ff74a0-0000-1000-8011-111111111111" ]'
    plan --per-gpu 1
    expect_each "$ROCR" -
    expect_message "cannot identify the device for GPU 'GPU-11ff74a0'"
}

test_a_plain_number_means_an_nvidia_gpu_on_a_host_with_two_vendors() {
    dry_run '2x1x1x1 amd3@0.0 cuda@1.0' --per-gpu 1 --gpus 1
    expect_each ".env.CUDA_VISIBLE_DEVICES,$ROCR,$NUMA" 1,1
}

test_steps_that_run_together_get_different_partitions() {
    use_amd_host
    cat >job.sh <<'END'
#!/bin/sh
for step in a b; do
    srun -n 1 -c 1 --gpus 2 sh -c "echo \$ROCR_VISIBLE_DEVICES >$step
        until [ -s a ] && [ -s b ]; do sleep 0.01; done" &
done
wait
END
    chmod +x job.sh
    use_condor_slot 'Cpus = 2' 'AssignedGPUs = "GPU0,GPU1,GPU2,GPU3"'
    launch 0 --script ./job.sh
    expect_equal "$(sort a b | xargs)" '0,1 2,3'
}

test_each_intel_tile_is_a_gpu_unless_the_job_asks_for_whole_ones() {
    dry_run "$INTEL" --per-gpu 1
    expect_each "$ZE,.cpus" 0,FLAT,0 1,FLAT,1 2,FLAT,2 3,FLAT,3
    dry_run "$INTEL" -n 2
    expect_each .env.ZE_AFFINITY_MASK 0,1,2,3 0,1,2,3
    dry_run "$INTEL" --per-gpu 1 -x ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE
    expect_each .env.ZE_AFFINITY_MASK,.cpus 0,0-1 1,2-3
    dry_run "$INTEL" --per-gpu 1 --gpus 1.0,0.1
    expect_each "$ZE,$NUMA" 1.0,COMPOSITE,1 0.1,COMPOSITE,0
    # This is what lstopo writes if Level Zero shows it tiles.
    sed -i 's|<object[^>]*"ze."[^>]*>\(.*\)</object>|\1|; s|"ze\(.\)\.|"ze\1|g' machine.xml
    plan --topology machine.xml --per-gpu 1
    expect_each "$ZE,$NUMA" {0,1},FLAT,0 {2,3},FLAT,1
}

test_the_users_intel_mask_is_read_as_level_zero_reads_it() {
    use_intel_host
    plan --per-gpu 1
    expect_each "$ZE,$NUMA" {0,1},FLAT,0 {2,3},FLAT,1
    ZE_AFFINITY_MASK=1,2 plan --per-gpu 1
    expect_each ".env.ZE_AFFINITY_MASK,$NUMA" 1,0 2,1
    ZE_AFFINITY_MASK=1,0.1 ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE plan --per-gpu 1
    expect_each ".env.ZE_AFFINITY_MASK,$NUMA" 1,1 0.1,0
    rm dev/dri/renderD130
    ZE_AFFINITY_MASK=1 plan --per-gpu 1
    expect_each ".env.ZE_AFFINITY_MASK,$NUMA" 1,1
    expect_no_message err
}

test_htcondors_opencl_ids_count_intel_tiles() {
    use_intel_host
    use_condor_slot 'Cpus = 2' 'AssignedGPUs = "OCL1,OCL3"'
    plan --per-gpu 1
    expect_each "$ZE,$NUMA" 1,FLAT,0 3,FLAT,1
    export ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE
    plan --per-gpu 1
    expect_each .env.ZE_AFFINITY_MASK 0.1 1.1
    ZE_AFFINITY_MASK=1.1 plan --per-gpu 1
    expect_each '.env.ZE_AFFINITY_MASK,.gpus[].id' 1.1,OCL3
    expect_no_message err
    ZE_AFFINITY_MASK=1.0 plan --per-gpu 1
    expect_message 'names GPUs that slot 0 .* was not assigned'
}

test_a_mig_instance_is_visible_only_to_its_own_rank() {
    use_fake_nvml
    plan -n 3
    expect_each .env.CUDA_VISIBLE_DEVICES MIG-cccc MIG-dddd GPU-bbbb0000-1
    use_condor_slot 'Cpus = 2' 'AssignedGPUs = "MIG-cccc,MIG-dddd"' \
        'GPUs_MIG_'{cccc,dddd}' = [ DevicePciBusId = "0000:01:00.0" ]'
    CUDA_VISIBLE_DEVICES=MIG-dddd plan --per-gpu 1
    expect_each .env.CUDA_VISIBLE_DEVICES MIG-dddd
}

test_a_gpu_in_mig_mode_without_instances_is_unusable() {
    use_fake_nvml
    FAKE_NVML_NO_INSTANCES=1 plan --per-gpu 1
    expect_each '.gpus[].id' GPU-bbbb0000-1
    use_condor_slot 'Cpus = 2' 'AssignedGPUs = "MIG-dddd"' \
        'GPUs_MIG_dddd = [ DevicePciBusId = "0000:01:00.0" ]'
    launcher --check >out 2>err || :
    expect_lines 1 'GPUs per slot: 1, confirmed' out
    FAKE_NVML_NO_INSTANCES=1 launcher --check >out 2>err || :
    expect_lines 1 "does not list 1 of a slot's 1 GPUs" out
}

tap_main "$@"
