#!/bin/bash
# The released interface: options, variables, exit statuses, JSON fields, job
# attributes and the public header.  Users' scripts and submit files rely on
# every row of these tables, so add rows, but do not change or remove one.
# Nothing here depends on the wording of messages, --help or the text tables.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# Option | its variable | its other spellings
SPELLINGS='
--np             | PCL_OPT_NP             | -np -n --n --ntasks
--per-slot       | PCL_OPT_PER_SLOT       | -per-slot -ppn --ppn
--per-gpu        | PCL_OPT_PER_GPU        | -per-gpu
--cpus-per-rank  | PCL_OPT_CPUS_PER_RANK  | -cpus-per-rank -c --cpus-per-task
--oversubscribe  | PCL_OPT_OVERSUBSCRIBE  | -oversubscribe
--rank-by        | PCL_OPT_RANK_BY        | -rank-by
--separate-slots | PCL_OPT_SEPARATE_SLOTS | -separate-slots
--bind-to        | PCL_OPT_BIND_TO        | -bind-to
--gpu-bind       | PCL_OPT_GPU_BIND       | -gpu-bind
--nic-bind       | PCL_OPT_NIC_BIND       | -nic-bind
--rank-keys      | PCL_OPT_RANK_KEYS      | -rank-keys
--export         | PCL_OPT_EXPORT         | -export -x
--wdir           | PCL_OPT_WDIR           | -wdir -wd --wd --chdir
--output         | PCL_OPT_OUTPUT         | -output
--label          | PCL_OPT_LABEL          | -label -l --tag-output -prepend-rank
--gang           | PCL_OPT_GANG           | -gang
--local          | PCL_OPT_LOCAL          | -local
--slots          | PCL_OPT_SLOTS          | -slots
--slot           | PCL_OPT_SLOT           | -slot
--rendezvous     | PCL_OPT_RENDEZVOUS     | -rendezvous
--fabric         | PCL_OPT_FABRIC         | -fabric
--ignore-memlock | PCL_OPT_IGNORE_MEMLOCK | -ignore-memlock
--network        | PCL_OPT_NETWORK        | -network
--ports          | PCL_OPT_PORTS          | -ports
--join-timeout   | PCL_OPT_JOIN_TIMEOUT   | -join-timeout
--peer-timeout   | PCL_OPT_PEER_TIMEOUT   | -peer-timeout
--grace          | PCL_OPT_GRACE          | -grace
--timeout        | PCL_OPT_TIMEOUT        | -timeout
--restarts       | PCL_OPT_RESTARTS       | -restarts
--keep-going     | PCL_OPT_KEEP_GOING     | -keep-going
--script         | PCL_OPT_SCRIPT         | -script
--strict         | PCL_OPT_STRICT         | -strict
--sync           | PCL_OPT_SYNC           | -sync
--sync-exclude   | PCL_OPT_SYNC_EXCLUDE   | -sync-exclude
--broadcast      | PCL_OPT_BROADCAST      | -broadcast
--submit         | PCL_OPT_SUBMIT         | -submit
--wait           | PCL_OPT_WAIT           | -wait
--transfer       | PCL_OPT_TRANSFER       | -transfer
--submit-line    | PCL_OPT_SUBMIT_LINE    | -submit-line
--torch          | PCL_OPT_TORCH          | -torch
--dry-run        | PCL_OPT_DRY_RUN        | -dry-run
--report         | PCL_OPT_REPORT         | -report --report-bindings
--check          | PCL_OPT_CHECK          | -check
--json           | PCL_OPT_JSON           | -json
--topology       | PCL_OPT_TOPOLOGY       | -topology
--gpus           | PCL_OPT_GPUS           | -gpus
--timing         | PCL_OPT_TIMING         | -timing
--verbose        | PCL_OPT_VERBOSE        | -verbose -v
--help           | PCL_OPT_HELP           | -help -h
--version        | PCL_OPT_VERSION        | -version -V
'

# Option | value | probe | what the probe prints
#
# A probe is one of the probe_ functions below.  The value "(on)" is a switch
# that is given, and "(absent)" is the default.  An option's first row is tried
# in every spelling, and so it must differ from the default.
EFFECTS='
--np             | 3           | slots         | 0 0 1
--np             | (absent)    | slots         | 0 0 1 1
--per-slot       | 3           | slots         | 0 0 0 1 1 1
--per-slot       | 3           | four_ranks    | 0 0 0 1
--per-gpu        | 3           | gpus          | CUDA0 CUDA0 CUDA0 CUDA1 CUDA1 CUDA1
--cpus-per-rank  | 2           | threads       | 2 2
--cpus-per-rank  | (absent)    | threads       | 1 1 1 1
--oversubscribe  | (on)        | small_slot    | status 0: 0 1
--oversubscribe  | (absent)    | small_slot    | status 125:
--rank-by        | slot        | hosts         | a b a
--rank-by        | host        | hosts         | a a b
--rank-by        | (absent)    | hosts         | a a b
--separate-slots | (on)        | islands       | 0 0 1 1
--separate-slots | (absent)    | islands       | 0 0 0 0
--bind-to        | numa        | cpus          | 0-1 2-3 0-1 2-3, oversubscribed: bound
--bind-to        | core        | cpus          | 0 2 1 3, oversubscribed: bound
--bind-to        | none        | cpus          | - - - -, oversubscribed: unbound
--bind-to        | auto        | cpus          | 0 2 1 3, oversubscribed: unbound
--bind-to        | (absent)    | cpus          | 0 2 1 3, oversubscribed: unbound
--gpu-bind       | own         | visible_gpus  | 0 1, per GPU: 0 1
--gpu-bind       | slot        | visible_gpus  | 0,1 0,1, per GPU: 0,1 0,1
--gpu-bind       | none        | visible_gpus  | - -, per GPU: - -
--gpu-bind       | (absent)    | visible_gpus  | 0,1 0,1, per GPU: 0 1
--nic-bind       | none        | nics          | - -
--nic-bind       | near        | nics          | mlx5_0:1 mlx5_1:1
--nic-bind       | (absent)    | nics          | mlx5_0:1 mlx5_1:1
--rank-keys      | island      | remote_keys   | MISSING 1
--rank-keys      | all         | remote_keys   | 0 1
--rank-keys      | auto        | remote_keys   | 0 1
--rank-keys      | (absent)    | remote_keys   | 0 1
--export         | COLOR=green | color         | green green
--export         | COLOR       | color         | red red
--export         | (absent)    | color         | blue red
--wdir           | rendezvous  | directory     | rendezvous
--wdir           | (absent)    | directory     | work
--output         | local       | output        | slot 0: 0, slot 1: 1
--output         | merged      | output        | slot 0: 0 1, slot 1:
--output         | (absent)    | output        | slot 0: 0 1, slot 1:
--label          | (on)        | lines         | [0] text [1] text
--label          | (absent)    | lines         | text text
--gang           | (on)        | lone_slot     | status 125:
--gang           | (absent)    | lone_slot     | status 0: 0
--local          | (on)        | parallel_node | status 0: 0
--local          | (absent)    | parallel_node | status 125:
--slots          | 4           | one_per_slot  | 0 1 2 3
--slots          | (absent)    | one_per_slot  | 0
--slot           | 1/2         | second_slot   | 0:first 1:second
--rendezvous     | rendezvous  | rendezvous    | 0:first 1:second
--fabric         | ucx         | fabric        | pml=ucx mtl=
--fabric         | ofi         | fabric        | pml=cm mtl=ofi
--fabric         | tcp         | fabric        | pml=ob1 mtl=
--fabric         | auto        | fabric        | pml= mtl=
--fabric         | (absent)    | fabric        | pml= mtl=
--ignore-memlock | (on)        | low_memlock   | status 0: 0 1
--ignore-memlock | (absent)    | low_memlock   | status 125:
--network        | lo          | tcp           | interface=lo ports=
--network        | 127.0.0.0/8 | tcp           | interface=lo ports=
--network        | absent0,l*  | tcp           | interface=lo ports=
--network        | (absent)    | tcp           | interface= ports=
--ports          | 24000-24099 | tcp           | interface= ports=24000-24099
--join-timeout   | 0.1         | missing_slot  | status 75:
--peer-timeout   | 0.5         | stopped_slot  | status 75:
--grace          | 0.1         | ignored_term  | status 137:
--timeout        | 0.1         | endless_rank  | status 124:
--timeout        | 0.1s        | endless_rank  | status 124:
--timeout        | 0.002m      | endless_rank  | status 124:
--timeout        | 0.00003h    | endless_rank  | status 124:
--timeout        | 0.000001d   | endless_rank  | status 124:
--timeout        | 1:30:00     | lines         | text text
--timeout        | 0           | lines         | text text
--restarts       | 2           | attempts      | status 3: 0 1 2
--restarts       | (absent)    | attempts      | status 3: 0
--keep-going     | (on)        | killed_rank   | status 137: 0 ok 1 ok 2 ok
--keep-going     | (absent)    | killed_rank   | status 137:
--script         | (on)        | script        | 2 slots, 2 lines
--script         | (absent)    | script        | slots, 2 lines slots, 2 lines
--strict         | (on)        | conflict      | status 125: file file.slot1
--strict         | (absent)    | conflict      | status 0: file file.slot1
--sync           | on          | slot_files    | status 0: file file.slot1
--sync           | off         | slot_files    | status 0: file
--sync           | auto        | slot_files    | status 0: file
--sync           | (absent)    | slot_files    | status 0: file
--sync-exclude   | fil?        | conflict      | status 0: file
--broadcast      | ../input    | input         | status 0: text
--broadcast      | (absent)    | input         | status 1:
--submit         | (on)        | queue         | queue 2
--submit         | (absent)    | queue         | none
--wait           | (on)        | submit_file   | +StreamOut
--wait           | (absent)    | submit_file   | none
--transfer       | rendezvous  | submit_file   | transfer_input_files
--submit-line    | priority=1  | submit_file   | priority
--torch          | (on)        | torch         | 0/2 1/2
--torch          | (on)        | visible_gpus  | 0,1 0,1, per GPU: 0,1 0,1
--torch          | (absent)    | torch         | / /
--dry-run        | (on)        | json_mode     | status 0: ranks, not started
--report         | (on)        | json_mode     | status 0: ranks, started
--check          | (on)        | json_mode     | status 0: findings ok, not started
--check          | (absent)    | json_mode     | status 125: not started
--json           | (on)        | format        | JSON
--json           | (absent)    | format        | text
--topology       | machine.xml | machine       | machine.xml machine.xml machine.xml machine.xml
--gpus           | CUDA1       | gpus          | CUDA1 CUDA1 CUDA1 CUDA1
--gpus           | (absent)    | gpus          | CUDA0 CUDA1 CUDA0 CUDA1
--timing         | (on)        | stderr        | numbers
--timing         | (absent)    | stderr        | nothing
--verbose        | (on)        | stderr        | variables
--verbose        | (absent)    | stderr        | nothing
--help           | (on)        | stdout        | options, not started
--help           | (absent)    | stdout        | nothing, started
--version        | (on)        | stdout        | version, not started
--version        | (absent)    | stdout        | nothing, started
'

# Options of mpirun, Hydra and srun | their arguments | probe | what it prints
#
# Each is tried with one dash and with two.
TRANSLATED='
mca gmca omca                    | key value          | exported   | OMPI_MCA_key=value
pmixmca                          | key value          | exported   | PMIX_MCA_key=value
genv env                         | key value          | exported   | key=value
genv env                         | key=value          | exported   | key=value
ntasks-per-node npernode perhost | 3                  | slots      | 0 0 0 1 1 1
pernode                          |                    | slots      | 0 1
display-map print-rank-map       |                    | json_mode  | status 0: ranks, started
map-by                           | ppr:3:node         | slots      | 0 0 0 1 1 1
map-by                           | slot               | slots      | 0 0 1 1
map-by                           | core               | slots      | 0 0 1 1
map-by                           | slot:PE=2          | threads    | 2 2
map-by                           | ppr:1:node:pe=3    | threads    | 3
map-by                           | :OVERSUBSCRIBE     | small_slot | status 0: 0 1
'

# Options of other launchers that have no effect | their arguments
IGNORED='
allow-run-as-root genvall envall K kill-on-bad-exit |
mpi                                                 | pmix
'

# Variable | its value in ranks 0, 1 and 2, of which the last is in slot 1
RANK_VARIABLES='
PCL_RANK                   | 0 1 2
PCL_SIZE                   | 3 3 3
PCL_RESTART                | 0 0 0
PCL_SLOT                   | 0 0 1
PCL_LOCAL_RANK             | 0 1 0
OMPI_COMM_WORLD_RANK       | 0 1 2
OMPI_COMM_WORLD_SIZE       | 3 3 3
OMPI_COMM_WORLD_LOCAL_RANK | 0 1 0
OMPI_COMM_WORLD_LOCAL_SIZE | 2 2 1
'

# The same for the variables that --torch adds.
TORCH_VARIABLES='
RANK             | 0 1 2
WORLD_SIZE       | 3 3 3
LOCAL_RANK       | 0 1 0
LOCAL_WORLD_SIZE | 2 2 1
GROUP_RANK       | 0 0 1
NODE_RANK        | 0 0 1
MASTER_ADDR      | 127.0.0.1 127.0.0.1 127.0.0.1
PET_MASTER_ADDR  | 127.0.0.1 127.0.0.1 127.0.0.1
PET_NNODES       | 3 3 3
PET_NODE_RANK    | 0 1 2
'

THREAD_VARIABLES=(CUBACORES GOMAXPROCS JULIA_NUM_THREADS MKL_NUM_THREADS NUMEXPR_NUM_THREADS
    OMP_NUM_THREADS OMP_THREAD_LIMIT OPENBLAS_NUM_THREADS PYTHON_CPU_COUNT ROOT_MAX_THREADS
    TF_LOOP_PARALLEL_ITERATIONS TF_NUM_THREADS)

# Exit status | its cause | the launcher's arguments, in the shell's quoting
STATUSES='
0   | every rank exits 0       | -n 2 true
0   | a rank aborts with 0     | -n 2 pmix_client abort 0
7   | a rank aborts with 7     | -n 2 pmix_client abort 7
1   | a rank aborts with 256   | -n 2 pmix_client abort 256
3   | a rank exits 3           | -n 1 sleep 1000 : -n 1 sh -c "exit 3"
138 | a rank gets SIGUSR1      | -n 1 sh -c "kill -USR1 \$\$"
1   | a needed rank exits 0    | -n 1 pmix_client fence : -n 1 true
75  | a slot is lost           | --slots 2 -n 1 sleep 1000 : -n 1 sh -c "kill -KILL \$PPID"
75  | a slot is evicted        | --slots 2 -n 1 sleep 1000 : -n 1 sh -c "kill \$PPID; sleep 1000"
75  | a slot never arrives     | --slot 0/2 --rendezvous rendezvous --join-timeout 0.1 true
124 | the timeout runs out     | -n 1 --timeout 0.1 sleep 1000
125 | an option is unknown     | --no-such-option true
125 | an option is refused     | -H somewhere true
125 | a value is not a choice  | --bind-to nothing true
125 | the plan is impossible   | --per-slot 1 -n 2 true
125 | --check finds a failure  | --check ./absent
126 | the program cannot run   | -n 1 ./machine.xml
127 | the program is not there | -n 1 ./absent
'

# Field of --dry-run --json and --report --json | type | values in ranks 0 and 1
#
# The values of "why" are words that may change.
PLAN_FIELDS='
.rank                     | number | 0 1
.slot                     | number | 0 1
.host                     | string | machine.xml machine.xml
.island                   | number | 0 0
.cpus                     | string | 0-1 2-3
.gpus                     | array  |
.gpus[].id                | string | CUDA0 CUDA1
.gpus[].pci               | string | 0000:01:00.0 0001:01:01.0
.nics                     | array  |
.nics[]                   | string | mlx5_0:1 mlx5_1:1
.env                      | object |
.env.CUDA_VISIBLE_DEVICES | string | 0 1
.env.UCX_NET_DEVICES      | string | mlx5_0:1 mlx5_1:1
.env.OMP_NUM_THREADS      | string | 2 2
.why                      | object |
.why.cpus                 | string |
.why.gpus                 | string |
.why.nics                 | string |
'

# Field of --check --json | type
CHECK_FIELDS='
.ok                 | boolean
.findings           | array
.findings[].check   | string
.findings[].result  | string
.findings[].hosts   | array
.findings[].hosts[] | string
.findings[].finding | string
.findings[].cure    | string
'

# Value of "check" | the hosts that it must list | "result", where that does not
# depend on this machine.  Host a has an HCA and host b has none.  The value
# "network" has a test of its own, because it needs two network namespaces.
CHECKS='
program   | a,b | ok
memlock   | a,b |
files     | a,b |
shm       | a,b |
islands   | a,b | ok
hcas      | a,b | ok
fabric    | b   | warning
ucx       | a,b |
gpus      | a,b | warning
gpudirect | a   |
'

# The job attributes.  Only HTCondor can show them, so their meanings and the
# values of PclPhase are tested on the real pool, in test/pool/job_attrs.t.
JOB_ATTRIBUTES=(PclPhase PclSlotsJoined PclRanks PclFailure PclPeakMemory)

# Macro of pmix_condor_launch.h | its value | the PMIx calls that serve it |
# the type and value that programs/header_keys.c gets
MACROS="
PCL_KEY_SLOT_COUNT | pcl.slot.count | get       | uint32_t 2
PCL_KEY_SLOT       | pcl.slot       | get query | uint32_t 1
PCL_KEY_HOST       | pcl.host       | get query | string $HOST
PCL_KEY_CPUS       | pcl.cpus       | get query | string 1
PCL_KEY_GPUS       | pcl.gpus       | get query | string CUDA1
PCL_KEY_NICS       | pcl.nics       | get query | string mlx5_1:1
PCL_PSET_APP       | pcl://app/     | query     | ranks 1 2
PCL_PSET_SLOT      | pcl://slot/    | query     | ranks 0 1
PCL_PSET_HOST      | pcl://host/    | query     | ranks 0 1 2
"

# each_row TABLE COMMAND...: runs the command with each row's cells appended.
each_row() {
    local rows row cells
    mapfile -t rows < <(sed -E '/^$/d; s/ *\| */|/g' <<<"$1")
    for row in "${rows[@]}"; do
        IFS='|' read -ra cells <<<"$row|"
        echo "row: $row" >&2
        "${@:2}" "${cells[@]}"
    done
}

# The machine has two packages, each with two cores, a GPU and an HCA.
write_machine() {
    machine_xml '2x1x2x1 bare@0.0 bare@1.0 ib@0.0 ib@1.0' >machine.xml
}

# Ranks can be bound on this smaller machine, whose CPUs 0 and 1 are real.
use_two_cpu_machine() {
    [[ $(taskset -c 0,1 nproc) == 2 ]] || skip "no CPUs 0 and 1"
    machine_xml '2x1x1x1 bare@0.0 bare@1.0 ib@0.0 ib@1.0' >small.xml
    export HWLOC_XMLFILE=$PWD/small.xml
    LAUNCHER=(taskset -c '0,1' "${LAUNCHER[@]}")
}

# use_condor_slot CPUS
use_condor_slot() {
    echo "Cpus = $1" >machine.ad
    export _CONDOR_MACHINE_AD=$PWD/machine.ad _CONDOR_SCRATCH_DIR=$PWD
}

# "unshare -rmu ./host NAME hca|none COMMAND..." runs the command under that
# host name, with a memlock limit too low for RDMA.  The HCA is only in /sys.
write_host_script() {
    unshare -rmu true || skip "no user namespaces"
    cat >host <<'END'
#!/bin/sh -e
hostname "$1"
mount -t tmpfs tmpfs /sys/class
mkdir -p "dev.$1"
mount --rbind /dev "dev.$1"
mount -t tmpfs tmpfs /dev
ln -s "$PWD/dev.$1"/* /dev
rm -f /dev/infiniband
if [ "$2" = hca ]; then
    mkdir -p /sys/class/infiniband/mlx5_0/ports/1 /sys/class/infiniband_verbs/uverbs0 /dev/infiniband
    echo '4: ACTIVE' >/sys/class/infiniband/mlx5_0/ports/1/state
    echo mlx5_0 >/sys/class/infiniband_verbs/uverbs0/ibdev
    touch /dev/infiniband/uverbs0
fi
shift 2
exec prlimit --memlock=65536 "$@"
END
    chmod +x host
}

# start_on_host NAME hca|none I N ARGUMENT...
start_on_host() {
    local LAUNCHER=(unshare -rmu ./host "$1" "$2" "${LAUNCHER[@]}")
    start_slot "${@:3}"
}

# rank_values FILTER [FILE]: prints the value in each rank, or "-" for none.
rank_values() {
    jq -r "[.ranks[] | $1 | if . == null or . == \"\" then \"-\" else tostring end] |
        join(\" \")" "${2:-out}"
}

# planned FILTER OPTION...: prints those values from a dry run.
planned() {
    launch 0 --dry-run --json --topology machine.xml "${@:2}"
    rank_values "$1"
}

sorted_lines() {
    sort "$1" | paste -sd ' '
}

# printed ARGUMENT...: prints the output of a job that must succeed.
printed() {
    launch 0 "$@"
    sorted_lines out
}

# outcome ARGUMENT...: prints the exit status and the output of a job.
outcome() {
    local status=0
    launcher "$@" >out 2>err || status=$?
    echo "status $status: $(sorted_lines out)"
}

# Prints whether the program "touch started" has run since the last call.
was_started() {
    if rm started 2>/dev/null; then echo started; else echo not started; fi
}

# Each probe runs a job with the options that it is given, and prints one line
# about what they did.

probe_slots() { planned .slot --slots 2 "$@"; }
probe_four_ranks() { planned .slot --slots 2 -n 4 "$@"; }
probe_one_per_slot() { planned .slot --per-slot 1 "$@"; }
probe_islands() { planned .island --slots 2 "$@"; }
probe_gpus() { planned '.gpus[].id' "$@"; }
probe_threads() { planned .env.OMP_NUM_THREADS "$@"; }
probe_nics() { planned .env.UCX_NET_DEVICES -n 2 "$@"; }
probe_lines() { printed -n 2 "$@" echo text; }
probe_directory() { printed -n 1 "$@" sh -c 'basename "$(pwd)"'; }
probe_torch() { printed -n 2 "$@" sh -c 'echo $RANK/$WORLD_SIZE'; }
probe_fabric() { printed -n 1 "$@" sh -c 'echo pml=$OMPI_MCA_pml mtl=$OMPI_MCA_mtl'; }
probe_tcp() { printed -n 1 "$@" sh -c 'echo interface=$FI_TCP_IFACE ports=$UCX_TCP_PORT_RANGE'; }
probe_exported() { printed -n 1 "$@" sh -c 'env | grep -E "^(OMPI_MCA_|PMIX_MCA_)?key="'; }
probe_missing_slot() { outcome --slot 0/2 --rendezvous rendezvous "$@" true; }
probe_endless_rank() { outcome -n 1 "$@" sleep 1000; }
probe_attempts() {
    outcome -n 1 "$@" sh -c 'echo $PCL_RESTART; exit 3'
}

probe_killed_rank() { outcome -n 4 "$@" pmix_services survive; }

probe_slot_files() {
    echo "$(outcome --slots 2 -n 2 "$@" sh -c 'echo $PCL_SLOT >file')$(echo file*)"
    rm file*
}

probe_script() {
    printed --slots 2 -n 2 "$@" sh -c 'echo $PCL_SLOTS slots, $(wc -l <$PCL_HOSTFILE | sed s/^${PCL_CPUS-2}$/2/) lines'
}

probe_queue() {
    launcher --dry-run --gang --slots 2 "$@" true 2>/dev/null | grep '^queue' || echo none
}

probe_submit_file() {
    launcher --submit --dry-run --gang --slots 2 "$@" true |
        grep -oE '^(\+StreamOut|transfer_input_files|priority)' || echo none
}

probe_conflict() { probe_slot_files --sync on "$@"; }

probe_input() {
    echo text >../input
    outcome -n 1 "$@" cat input
    rm -f input
}

probe_machine() {
    launch 0 --dry-run --json "$@"
    rank_values .host
}

# The oversubscribed job has more ranks than the machine has CPUs.
probe_cpus() {
    local oversubscribed=bound
    [[ $(planned .cpus -n 5 "$@") != '- - - - -' ]] || oversubscribed=unbound
    echo "$(planned .cpus -n 4 "$@"), oversubscribed: $oversubscribed"
}

probe_visible_gpus() {
    local field=.env.CUDA_VISIBLE_DEVICES
    echo "$(planned $field -n 2 "$@"), per GPU: $(planned $field --per-gpu 1 "$@")"
}

probe_small_slot() {
    use_condor_slot 1
    outcome -n 2 "$@" printenv PCL_RANK
}

# The launcher is node 1 of a parallel job, and has no way to find node 0.
probe_lone_slot() { outcome -n 1 "$@" printenv PCL_SLOT; }

probe_parallel_node() {
    _CONDOR_NPROCS=2 _CONDOR_PROCNO=1 outcome -n 1 "$@" printenv PCL_SLOT
}

probe_hosts() {
    local hosts=(a b a) i
    write_host_script
    for i in 0 1 2; do start_on_host "${hosts[i]}" none $i 3 --per-slot 1 --dry-run --json "$@"; done
    finish 0
    rank_values .host out.0
}

probe_low_memlock() {
    write_host_script
    LAUNCHER=(unshare -rmu ./host a hca "${LAUNCHER[@]}")
    outcome -n 2 -x UCX_TLS=rc,self "$@" printenv PCL_RANK
}

# Prints the slots of ranks 0 and 1, as rank 1 gets them in its own island.
probe_remote_keys() {
    launch 0 --slots 2 -n 2 --separate-slots "$@" pmix_client keys
    sed -n 's/^1 sees .* pcl\.slot=\([^ ]*\).*/\1/p' out | paste -sd ' '
}

probe_color() {
    COLOR=red start_slot 0 2 --per-slot 1 "$@" printenv COLOR
    COLOR=blue start_slot 1 2 printenv COLOR
    finish 0
    sorted_lines out.0
}

probe_output() {
    start_slots 2 "$@" printenv PCL_RANK
    finish 0
    echo "slot 0: $(sorted_lines out.0), slot 1: $(sorted_lines out.1)"
}

# join_as_second OPTION...: the options must make a launcher slot 1 of 2.
join_as_second() {
    start_slot 0 2 --per-slot 1 sh -c 'echo $PCL_SLOT:first'
    launch 0 "$@" sh -c 'echo $PCL_SLOT:second'
    finish 0
    sorted_lines out.0
}

probe_second_slot() { join_as_second --rendezvous rendezvous "$@"; }
probe_rendezvous() { join_as_second --slot 1/2 "$@"; }

# The next two probes stop waiting before the option's default would end the job.
probe_stopped_slot() {
    start_slot 1 2 sh -c 'kill -STOP $PPID; exec sleep 1000'
    WAIT_LIMIT=50 outcome --slot 0/2 --rendezvous rendezvous --per-slot 1 "$@" sleep 1000
    kill -CONT "${PIDS[1]}" || :
    finish 75
}

probe_ignored_term() {
    WAIT_LIMIT=20 outcome -n 1 "$@" sh -c 'trap "" TERM; kill -TERM $PPID; exec sleep 1000'
}

# Prints which of the released top-level fields the JSON has.
probe_json_mode() {
    local result fields
    result=$(outcome -n 1 --json "$@" touch started)
    fields=$(jq -r 'keys | map(select(IN("ranks", "findings", "ok"))) | join(" ")' out)
    echo "${result%%:*}: ${fields:+$fields, }$(was_started)"
}

probe_format() {
    launch 0 --dry-run --topology machine.xml "$@"
    [[ -s out ]]
    if jq -e .ranks out >/dev/null 2>&1; then echo JSON; else echo text; fi
}

probe_stderr() {
    launch 0 -n 1 "$@" true
    case $(<err) in
    '') echo nothing ;;
    *OMP_NUM_THREADS*) echo variables ;;
    *[0-9].[0-9]*) echo numbers ;;
    esac
}

probe_stdout() {
    launch 0 -n 1 "$@" touch started
    case $(<out) in
    '') echo "nothing, $(was_started)" ;;
    *--per-slot*) echo "options, $(was_started)" ;;
    'pmix_condor_launch '[0-9]*) echo "version, $(was_started)" ;;
    esac
}

# expect_probe PROBE EXPECTED OPTION...
expect_probe() {
    echo "options: ${*:3}" >&2
    ("probe_$1" "${@:3}") >probed
    expect_equal "$(sed 's/ *$//' probed)" "$2"
}

# expect_probe_with NAME=VALUE PROBE EXPECTED OPTION...
expect_probe_with() {
    echo "variable: $1" >&2
    local -x "$1"
    expect_probe "${@:2}"
}

# check_effect OPTION VALUE PROBE EXPECTED: checks a row of EFFECTS.  The caller
# sets VARIABLE and OTHER_SPELLINGS, which only the first row uses.
check_effect() {
    local spelling
    case $2 in
    '(absent)')
        expect_probe "$3" "$4"
        [[ $EFFECTS != *$'\n'"$1 "*( )'| (on)'* ]] || expect_probe_with "$VARIABLE=0" "$3" "$4"
        ;;
    '(on)')
        for spelling in "$1" $OTHER_SPELLINGS; do expect_probe "$3" "$4" "$spelling"; done
        expect_probe_with "$VARIABLE=1" "$3" "$4"
        ;;
    *)
        expect_probe "$3" "$4" "$1" "$2"
        [[ -n $OTHER_SPELLINGS ]] || return 0
        expect_probe "$3" "$4" "$1=$2"
        expect_probe_with "$VARIABLE=$2" "$3" "$4"
        for spelling in $OTHER_SPELLINGS; do
            expect_probe "$3" "$4" "$spelling" "$2"
            [[ $spelling == "${1#-}" ]] || expect_probe "$3" "$4" "$spelling=$2"
            [[ $spelling$2 != -[a-z][0-9] ]] || expect_probe "$3" "$4" "$spelling$2"
        done
        ;;
    esac
    OTHER_SPELLINGS=''
}

# check_option OPTION VARIABLE OTHER-SPELLINGS
check_option() {
    local VARIABLE=$2 OTHER_SPELLINGS=$3 rows
    rows=$(grep -e "^$1 " <<<"$EFFECTS")
    write_machine
    each_row "$rows" check_effect
}

test_the_command_line_overrides_a_variable() {
    write_machine
    expect_probe_with PCL_OPT_NP=2 slots '0 0 1' -n 3
}

test_the_variable_of_a_switch_takes_words_for_1_and_0() {
    local word
    write_machine
    for word in yes true on YES; do expect_probe_with PCL_OPT_SEPARATE_SLOTS=$word islands '0 0 1 1'; done
    for word in no false off ''; do expect_probe_with PCL_OPT_SEPARATE_SLOTS=$word islands '0 0 0 0'; done
}

test_options_end_at_the_program_or_at_two_dashes() {
    expect_equal "$(printed -n 1 printf %s --label)" --label
    expect_equal "$(printed -n 1 -- printf %s --label)" --label
}

test_a_program_after_a_colon_has_its_own_ranks_variables_and_directory() {
    local show=(sh -c 'echo $PCL_RANK:$FOR_ALL:$FOR_ONE:$(basename "$(pwd)")')
    launch 0 -n 1 -x FOR_ALL=a "${show[@]}" : -n 2 -x FOR_ONE=b --wdir rendezvous "${show[@]}"
    expect_sorted out 0:a::work {1,2}:a:b:rendezvous
    launch 125 true : --label true
}

check_translated() {
    local name arguments
    read -ra arguments <<<"$2"
    for name in $1; do
        expect_probe "$3" "$4" "-$name" "${arguments[@]}"
        expect_probe "$3" "$4" "--$name" "${arguments[@]}"
        ((${#arguments[@]} != 1)) || expect_probe "$3" "$4" "--$name=$2"
    done
}

test_other_launchers_options_are_translated() {
    write_machine
    each_row "$TRANSLATED" check_translated
}

probe_whole_plan() { planned . "$@"; }

check_ignored() {
    check_translated "$1" "$2" whole_plan "$(planned .)"
}

test_other_launchers_options_without_an_effect_are_ignored() {
    write_machine
    each_row "$IGNORED" check_ignored
}

# Leaves the environment of each of three ranks in a file env.RANK.
save_environments() {
    launch 0 --slots 2 -n 3 "$@" sh -c 'env >env.$PCL_RANK'
}

check_variable() {
    expect_equal "$(sed -n "s/^$1=//p" env.[012] | paste -sd ' ')" "$2"
}

test_ranks_get_their_rank_and_slot_in_variables() {
    save_environments
    each_row "$RANK_VARIABLES" check_variable
}

test_the_hostfile_has_a_line_for_each_rank() {
    launch 0 --slots 2 -n 3 sh -c 'cp "$PCL_HOSTFILE" hosts.$PCL_RANK'
    expect_sorted hosts.0 "$HOST" "$HOST" "$HOST"
    cmp hosts.0 hosts.2
}

test_torch_sets_the_variables_of_pytorch_and_torchrun() {
    local port
    save_environments --torch
    each_row "$TORCH_VARIABLES" check_variable
    port=$(sed -n 's/^MASTER_PORT=//p' env.0)
    ((port > 0))
    check_variable MASTER_PORT "$port $port $port"
    check_variable PET_MASTER_PORT "$port $port $port"
    MASTER_ADDR=mine MASTER_PORT=7 save_environments --torch
    check_variable MASTER_ADDR 'mine mine mine'
    check_variable MASTER_PORT '7 7 7'
}

test_cpus_per_rank_sets_every_thread_count_that_the_user_left_unset() {
    local name
    unset "${THREAD_VARIABLES[@]}"
    save_environments -c 5
    for name in "${THREAD_VARIABLES[@]}"; do check_variable "$name" '5 5 5'; done
    save_environments -c 5 -x OMP_NUM_THREADS=7
    check_variable OMP_NUM_THREADS '7 7 7'
    check_variable OMP_THREAD_LIMIT ''
}

test_an_htcondor_slot_divides_its_thread_counts_and_sets_home() {
    local name
    use_condor_slot 6
    export "${THREAD_VARIABLES[@]/%/=6}"
    unset HOME
    launch 0 -n 3 --bind-to none sh -c 'env >env.$PCL_RANK; test -d "$HOME"'
    for name in "${THREAD_VARIABLES[@]}"; do check_variable "$name" '2 2 2'; done
}

check_status() {
    eval "launch $1 $3"
}

test_each_exit_status_keeps_its_cause() {
    write_machine
    each_row "$STATUSES" check_status
}

test_the_status_is_141_when_the_reader_of_the_output_has_gone() {
    local status=0
    launcher -n 1 yes 2>err | head -n 1 >out || status=${PIPESTATUS[0]}
    expect_equal "$status" 141
}

# check_type FILE FILTER TYPE
check_type() {
    expect_equal "$(jq -r "[$2 | type] | unique | join(\" \")" "$1")" "$3"
}

check_plan_field() {
    check_type out ".ranks[] | $1" "$2"
    [[ -z $3 ]] || expect_equal "$(rank_values "$1")" "$3"
}

test_the_json_of_a_plan_keeps_its_fields() {
    write_machine
    launch 0 --dry-run --json --topology machine.xml --slots 2 --per-gpu 1
    check_type out .ranks array
    each_row "$PLAN_FIELDS" check_plan_field
}

test_the_json_of_a_plan_has_empty_values_for_what_is_unknown() {
    machine_xml 1x1x2x1 >machine.xml
    launch 0 --dry-run --json --topology machine.xml -n 1 --bind-to none --gpus GPU-deadbeef
    expect_equal "$(jq -c '.ranks[] | [.cpus, .gpus[].id, .gpus[].pci, .nics]' out)" \
        '["","GPU-deadbeef","",[]]'
}

test_report_prints_the_same_json_as_a_dry_run() {
    use_two_cpu_machine
    launch 0 --dry-run --json --per-gpu 1 --bind-to core true
    mv out planned
    launch 0 --report --json --per-gpu 1 --bind-to core true
    expect_equal "$(rank_values .cpus)" '0 1'
    cmp out planned
}

# findings_of CHECK FILTER: prints the distinct values in that check's findings.
findings_of() {
    jq -r "[.findings[] | select(.check == \"$1\") | $2] | unique | join(\",\")" out
}

test_the_json_of_a_check_keeps_its_fields() {
    launch 0 --check --json true
    each_row "$CHECK_FIELDS" check_type out
    expect_equal "$(jq .ok out) $(findings_of program '.result, .hosts[]')" \
        "true $(printf '%s\n' ok "$HOST" | sort | paste -sd ,)"
    expect_equal "$(findings_of program '.finding != ""') $(findings_of program '.cure != ""')" 'true false'
    launch 125 --check --json ./absent
    each_row "$CHECK_FIELDS" check_type out
    expect_equal "$(jq .ok out) $(findings_of program .result)" 'false failure'
    expect_equal "$(findings_of program '.finding != ""') $(findings_of program '.cure != ""')" 'true true'
}

check_finding() {
    expect_equal "$(findings_of "$1" '.hosts[]')" "$2"
    [[ -z $3 ]] || expect_equal "$(findings_of "$1" .result)" "$3"
}

test_each_check_keeps_its_name() {
    write_host_script
    use_two_cpu_machine
    start_on_host a hca 0 2 --per-slot 1 --check --json true
    start_on_host b none 1 2 true
    finish 0
    cp out.0 out
    each_row "$CHECKS" check_finding
    expect_equal "$(jq -c '[.ok, ([.findings[].result] | unique)]' out)" '[true,["ok","warning"]]'
}

test_the_check_named_network_connects_two_hosts() {
    unshare -rn ip link add veth0 type veth peer name veth1 || skip "no virtual Ethernet devices"
    cat >two_hosts <<'END'
mount -t tmpfs tmpfs /run
ip netns add other
ip link add veth0 up type veth peer name veth1 netns other
ip address add 10.0.0.1/24 dev veth0
ip -n other address add 10.0.0.2/24 dev veth1
ip -n other link set veth1 up
is_up() {
    ip "$@" >link_state
    grep -q 'state UP' link_state
}
until is_up link show veth0 && is_up -n other link show veth1; do
    sleep 0.02
done
ip netns exec other "$@" --slot 1/2 &
"$@" --slot 0/2
wait $!
END
    LAUNCHER=(unshare -rmn sh -e two_hosts "${LAUNCHER[@]}")
    launch 0 --rendezvous rendezvous --per-slot 1 --check --json
    check_finding network "$HOST" ok
}

# The linker may store a string as the end of a longer one.
test_the_launcher_contains_the_names_of_the_job_attributes() {
    local name
    tr '\0' '\n' <"$PCL_BUILD/pmix_condor_launch" >binary.txt
    for name in "${JOB_ATTRIBUTES[@]}"; do
        grep -aq "$name\$" binary.txt || fail "the launcher does not contain $name"
    done
}

check_macro() {
    local call
    expect_lines 1 "^#define $1 \"$2\"\$" macros
    for call in $3; do expect_equal "$(grep "^$call $1 " out)" "$call $1 $4"; done
}

test_each_macro_of_the_header_keeps_its_value_type_and_meaning() {
    local flags
    read -ra flags < <(pkg-config --cflags --libs pmix)
    cc -E -dM "$TEST_DIR/../include/pmix_condor_launch.h" >macros
    cc -o header_keys -I "$TEST_DIR/../include" "$TEST_DIR/programs/header_keys.c" "${flags[@]}"
    use_two_cpu_machine
    launch 0 --slots 2 --per-slot 2 --bind-to core -n 1 ./header_keys "$HOST" : -n 2 ./header_keys
    each_row "$MACROS" check_macro
}

# Each row of SPELLINGS becomes a test of its own.
define_option_test() {
    TESTS+=("test_the_option_$1_keeps_its_spellings_and_meaning")
    eval "${TESTS[-1]}() { check_option ${*@Q}; }"
}

TESTS=()
each_row "$SPELLINGS" define_option_test 2>/dev/null
mapfile -t -O ${#TESTS[@]} TESTS < <(tap_list)
tap_main "${@:-${TESTS[@]}}"
