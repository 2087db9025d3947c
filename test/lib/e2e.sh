# shellcheck shell=bash
# Helpers for tests that run the launcher from $PCL_BUILD on this machine.
# Every test also checks that no process or temporary file is left behind.

# shellcheck source=test/lib/tap.sh
. "$(dirname "${BASH_SOURCE[0]}")/tap.sh"

PATH=${PCL_BUILD:?name the build directory}:$PCL_BUILD/test/bin:$PATH
unset "${!PCL_OPT_@}" "${!_CONDOR_@}" "${!SLURM_@}" OMP_NUM_THREADS {CUDA,HIP,ROCR}_VISIBLE_DEVICES
export LC_ALL=C
export LSAN_OPTIONS=suppressions=$TEST_DIR/lib/lsan.supp:print_suppressions=0
export TSAN_OPTIONS=exitcode=66
# Symbolizing the stacks of OpenPMIx's suppressed leaks is slow.  To see function
# names in a report, set ASAN_OPTIONS=symbolize=1.
export ASAN_OPTIONS=exitcode=66:symbolize=0:${ASAN_OPTIONS:-}
export UBSAN_OPTIONS=exitcode=66
# shellcheck disable=SC2034 # used by the test scripts
HOST=$(uname -n)
read -rd '' -a LAUNCHER <<<"${PCL_TEST_WRAPPER:-} pmix_condor_launch"

case_begin() {
    export TMPDIR=$CASE/tmp
    mkdir "$TMPDIR" rendezvous
    PIDS=()
}

# Lists the processes that this test started, which all inherit PCL_TEST_MARK.
case_processes() {
    grep -lsxzF "PCL_TEST_MARK=$CASE" /proc/[0-9]*/environ | cut -d / -f 3 || :
}

case_files() {
    find "$TMPDIR" -mindepth 1
    [[ -z ${PCL_TEST_OWN_SHM:-} ]] || find /dev/shm -maxdepth 1 -name 'pcl.*'
}

case_is_clean() {
    { case_processes && case_files; } >err.leftovers
    [[ ! -s err.leftovers ]]
}

case_check() {
    WAIT_LIMIT=10 await case_is_clean
    ! grep -asE 'Sanitizer|runtime error|^==[0-9]+==' err* || fail "see above"
}

case_end() {
    local pid
    for pid in $(case_processes); do kill -KILL "$pid" || :; done
    case_files | xargs -r rm -rf
}

# launcher ARGUMENT...: runs the launcher with the caller's standard streams.
launcher() {
    PCL_TEST_MARK=$CASE timeout -s KILL "$WAIT_LIMIT" "${LAUNCHER[@]}" "$@"
}

# launch STATUS ARGUMENT...: runs the launcher, which must exit with STATUS.
# Its output goes to the files "out" and "err".
launch() {
    local status=0
    launcher "${@:2}" >out 2>err || status=$?
    expect_equal "status $status" "status $1"
}

# start I ARGUMENT...: starts a launcher in the background as PIDS[I].  Its
# output goes to the files out.I and err.I.
start() {
    PCL_TEST_MARK=$CASE "${LAUNCHER[@]}" "${@:2}" >"out.$1" 2>"err.$1" &
    PIDS[$1]=$!
}

# start_slot I N ARGUMENT...: starts the launcher of slot I of N.
start_slot() {
    start "$1" --slot "$1/$2" --rendezvous rendezvous "${@:3}"
}

# start_slots N ARGUMENT...: starts N slots with one rank each.
start_slots() {
    local i
    for ((i = 0; i < $1; i++)); do start_slot $i "$1" --per-slot 1 "${@:2}"; done
}

has_exited() {
    ! kill -0 "$1" 2>/dev/null
}

# finish STATUS [I...]: waits for the given background launchers, or for all of
# them.  Each must exit with STATUS.
finish() {
    local chosen=("${@:2}") i status
    ((${#chosen[@]})) || chosen=("${!PIDS[@]}")
    for i in "${chosen[@]}"; do
        status=0
        await has_exited "${PIDS[i]}"
        wait "${PIDS[i]}" || status=$?
        expect_equal "launcher $i: $status" "launcher $i: $1"
        unset 'PIDS[i]'
    done
}

# has_links COUNT I: succeeds if launcher I has exactly COUNT TCP connections.
has_links() {
    [[ $(ss -Htnp state established | grep -c "pid=${PIDS[$2]},") == "$1" ]]
}

# has_read_all PORT: succeeds if no data waits in a connection to PORT, and no
# connection waits to be accepted.
has_read_all() {
    ss -Htn state established state listening "sport = :$1" | awk '$2 != 0 { exit 1 }'
}

# block_pmix_server PORT: sends an incomplete handshake, which blocks OpenPMIx's
# thread until descriptor 7 is closed.
block_pmix_server() {
    exec 7<>"/dev/tcp/127.0.0.1/$1"
    printf '\0\0\0\0\0\0\0\0\350\3\0\0%040d' 0 >&7
    await has_read_all "$1"
}

# build_mpi openmpi|mpich PROGRAM: compiles test/programs/PROGRAM.c into the
# current directory.  The MPI is the one in the directory of that name in
# $PCL_TEST_MPIS, if there is one, and otherwise the system's.
build_mpi() {
    local compiler=(mpicc."$1") libraries=() built=$SUITE/$2.$1 prefix=${PCL_TEST_MPIS:-}/$1
    [[ -x /usr/lib64/$1/bin/mpicc ]] && compiler=("/usr/lib64/$1/bin/mpicc")
    if [[ -n ${PCL_TEST_MPIS:-} && -d $prefix ]]; then
        compiler=(cc -pthread -I"$prefix/include")
        libraries=(-L"$prefix/lib" "-Wl,-rpath,$prefix/lib" -lmpi)
    fi
    command -v "${compiler[0]}" >/dev/null || skip "no ${compiler[0]}"
    [[ -e $built ]] || "${compiler[@]}" -g -o "$built" "$TEST_DIR/programs/$2.c" "${libraries[@]}"
    cp "$built" "$2"
}

# Links test/programs/pmi_limits.c with MPICH's own PMI client, which only the
# static library of MPICH 4.0 exports.
build_pmi_limits() {
    local library
    library=$(cc -print-file-name=libmpich.a)
    pkg-config --max-version=4.0.99 mpich || skip "no MPICH 4.0"
    [[ -e $library ]] || skip "no static MPICH"
    cc -o pmi_limits "$TEST_DIR/programs/pmi_limits.c" "$library" -lpthread
}

# open_mpi_has FRAMEWORK:COMPONENT: succeeds if the Open MPI that build_mpi uses
# was built with that component.
open_mpi_has() {
    local PATH=${PCL_TEST_MPIS:+$PCL_TEST_MPIS/openmpi/bin:}/usr/lib64/openmpi/bin:$PATH
    [[ -e $SUITE/components ]] || ompi_info --parsable >"$SUITE/components"
    grep -q "^mca:$1:" "$SUITE/components"
}

# Skips a test in which Open MPI fetches a rank's data from another island on
# demand, if it has its bundled PMIx 3; see the known limits in
# docs/compatibility.md.
need_direct_modex() {
    ! open_mpi_has pmix:pmix3x || skip "PMIx 3 cannot read the reply to a direct modex"
}

# Writes ./sleeper, a rank for tests of faults and signals.  It saves its own
# and its launcher's PIDs in files, starts two children (one in a new session),
# prints "ready RANK", and waits for a file named "go".
write_sleeper() {
    cat >sleeper <<'END'
#!/bin/bash
echo $$ >"rank.$PCL_RANK"
echo $PPID >"launcher.$PCL_SLOT"
sleep 1000 >/dev/null 2>&1 &
(setsid sleep 1000 >/dev/null 2>&1 &)
echo "ready $PCL_RANK"
until [[ -e go ]]; do sleep 0.05; done
END
    chmod +x sleeper
}

# check_island PROGRAM: MPI must see five ranks in three slots as one node.
check_island() {
    launch 0 --slots 3 -n 5 "$1"
    expect_lines 5 '^rank [0-4] of 5 app 0 slot [0-2] node-size 5 ok$' out
    expect_no_message err
}

# check_mpi PROGRAM [OPTION...]: with --separate-slots, MPI must see five ranks
# in three slots as one world of three nodes.
check_mpi() {
    launch 0 --slots 3 -n 5 --separate-slots "${@:2}" "$1"
    grep '^rank' out >ranks
    expect_sorted ranks 'rank '{0,1}' of 5 app 0 slot 0 node-size 2 ok' \
        'rank '{2,3}' of 5 app 0 slot 1 node-size 2 ok' \
        'rank 4 of 5 app 0 slot 2 node-size 1 ok'
    expect_no_message err
}

# The next three functions each run one of Open MPI's transports, and confirm
# from Open MPI's log that it was used.  The UCX and OFI runs allow only the
# self BTL, so that they cannot fall back to TCP.
check_open_mpi_tcp() {
    check_mpi "$1" -x OMPI_MCA_pml=ob1 -x OMPI_MCA_btl=self,tcp \
        -x OMPI_MCA_btl_base_verbose=100
    grep -q 'btl: *tcp: attempting to connect' err
}

check_open_mpi_ucx() {
    check_mpi "$1" -x OMPI_MCA_pml=ucx -x OMPI_MCA_btl=self \
        -x OMPI_MCA_pml_ucx_tls=any -x OMPI_MCA_pml_ucx_devices=any \
        -x OMPI_MCA_pml_base_verbose=10
    expect_lines 5 'select: component ucx selected' err
}

check_open_mpi_ofi() {
    check_mpi "$1" -x OMPI_MCA_pml=cm -x OMPI_MCA_mtl=ofi -x OMPI_MCA_btl=self \
        -x 'OMPI_MCA_mtl_ofi_provider_include=tcp;ofi_rxm' -x FI_PROVIDER=tcp \
        -x OMPI_MCA_mtl_base_verbose=10
    expect_lines 5 'select: component ofi selected' err
}

# use_memory_group MIB: an ordinary user cannot make a control group, so the launchers
# are shown the files of one with that limit, which are in the directory "group".
use_memory_group() {
    unshare -rm mount --bind . /sys/fs/cgroup || skip "no mount namespaces"
    mkdir group
    ln -s . group/memory
    echo $(($1 << 20)) | tee group/memory.{limit_in_bytes,max}
    LAUNCHER=(unshare -rm sh -ec 'mount --bind group /sys/fs/cgroup; exec "$@"' - "${LAUNCHER[@]}")
}
