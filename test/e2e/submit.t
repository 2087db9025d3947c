#!/bin/bash
# The submit files that --submit writes, and what it refuses.  These tests need no
# pool; test/pool/submit.t runs such jobs.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# --submit has a notice for each of these.
unset "${!OMP@}" "${!MPI@}" "${!MV2_@}" "${!I_MPI_@}" "${!UCX_@}" "${!FI_@}" "${!NCCL_@}" \
    LD_LIBRARY_PATH LD_PRELOAD PYTHONPATH

PARALLEL=(--submit-line 'universe = parallel')

# compose ARGUMENT...: prints a gang's submit file for two slots into "out".
compose() {
    launch 0 --submit --dry-run --gang --slots 2 "$@"
}

expect_line() {
    grep -qxF -- "$1" out || fail "the submit file lacks the line: $1"
}

# expect_refusal MESSAGE ARGUMENT...
expect_refusal() {
    launch 125 --submit --dry-run --slots 2 "${@:2}"
    expect_message "$1"
    [[ ! -s out ]]
}

make_program() {
    mkdir -p "$(dirname "$1")"
    printf '#!/bin/sh\n%s\n' "${2:-}" >"$1"
    chmod +x "$1"
}

# expect_requests CPUS GPUS ARGUMENT...
expect_requests() {
    compose "${@:3}"
    expect_equal "$(sed -n 's/^request_.pus = //p' out | xargs)" "$1${2:+ $2}"
}

test_the_options_size_the_slots() {
    expect_requests 1 '' true
    expect_requests 6 '' --per-slot 3 -c 2 true
    expect_requests 3 '' -n 5 true
    expect_requests 4 '' --map-by ppr:2:node:PE=2 true
    expect_requests 3 '' -n 1 true : -n 4 true
    expect_requests 2 '' -n 2 true : true
    expect_requests 2 1 --per-gpu 2 true
    expect_requests 8 2 --per-gpu 2 -n 7 -c 2 true
    expect_requests 4 4 --per-gpu 1 --submit-line 'request_gpus = 4' true
    expect_refusal '-n 7 is more than --per-slot 2 gives' -n 7 --per-slot 2 true
    expect_refusal 'has 1 CPU, too few for 2 ranks' --per-slot 2 --submit-line 'RequestCpus=1' true
    expect_refusal 'would need 1073741824 CPUs' --per-slot 16384 -c 65536 true
}

test_the_lines_choose_the_universe() {
    compose true
    expect_line 'universe = vanilla'
    expect_line '+WantIOProxy = true'
    expect_line 'queue 2'
    launch 0 --submit --dry-run --slots 2 "${PARALLEL[@]}" true
    expect_lines 1 '^universe = parallel$' out
    expect_line 'machine_count = 2'
    expect_line queue
    launch 0 --submit --dry-run --slots 2 --submit-line 'container_image = a.sif' \
        --submit-line 'WantParallelScheduling = True' only_in_the_image
    expect_line 'universe = container'
    expect_line '+WantIOProxy = true'
    expect_line '+JobRequiresSandbox = true'
    expect_line 'machine_count = 2'
    launch 0 --submit --dry-run --slots 2 --submit-line 'container_image = a.sif' true
    expect_line 'transfer_executable = true'
    expect_line 'queue 2'
    expect_no_message err
    expect_refusal 'ignores a container' "${PARALLEL[@]}" --submit-line 'container_image = a.sif' true
    expect_refusal contradict "${PARALLEL[@]}" --gang true
}

test_options_reach_the_job_from_variables_and_other_spellings() {
    PCL_OPT_TIMEOUT=5m PCL_OPT_LABEL=yes PCL_OPT_WAIT=1 FOO='a b' compose -x FOO -x UNSET -np 2 --mca a b \
        --restarts=3 -v true x : -n 1 -x A=1 true
    expect_line "arguments = \"--label --timeout 5m --gang --np 2 --restarts 3 -v -x 'FOO=a b' -x OMPI_MCA_a=b true x : -n 1 -x A=1 true\""
    expect_line '+StreamOut = ProcId == 0'
    PCL_OPT_WAIT=1 launch 0 true
}

test_the_files_that_a_command_names_are_inputs() {
    mkdir -p home/{sub,dir,results,case} far
    touch home/{sub/in,dir/f,a\,b,big,named,commented,case/c} far/mesh
    make_program home/app '# commented
cat named'
    make_program bin/tool
    make_program venv/bin/python
    touch venv/pyvenv.cfg
    local top=$PWD
    cd home
    compose --broadcast big ./app sub/in dir/f dir --x=a,b big results/new ../far/mesh "$PWD/sub/in" /etc/passwd
    expect_line "transfer_input_files = app, sub/in, $top/far/mesh, named, dir, results"
    expect_line 'arguments = "--per-slot 1 --gang --broadcast big --broadcast a,b ./app sub/in dir/f dir --x=a,b big results/new mesh sub/in /etc/passwd"'
    PATH=$top/bin:$PATH compose --wdir "$PWD/case" tool c ../named
    expect_line "transfer_input_files = $top/bin/tool, named, case"
    expect_line 'arguments = "--per-slot 1 --gang --wdir case .././tool c ../named"'
    compose --wdir sub -n 1 cat in : -n 1 cat "$PWD/named" : -n 1 --wdir "$PWD/case" cat c
    expect_line 'arguments = "--gang --np 1 --wdir sub cat in : -n 1 cat ../named : -n 1 --wdir ../case cat c"'
    expect_line 'transfer_input_files = named, sub, case'
    PATH=$top/venv/bin:$PATH compose python
    expect_line "arguments = \"--per-slot 1 --gang $top/venv/bin/python\""
    expect_message 'part of a Python or conda environment'
    make_program "$top/.pyenv/shims/python"
    PATH=$top/.pyenv/shims:$PATH compose python
    expect_line "arguments = \"--per-slot 1 --gang $top/.pyenv/shims/python\""
    expect_inputs
    expect_message 'shim of a version manager'
    make_program shims/app
    compose shims/app
    expect_inputs shims/app
    compose --submit-line 'should_transfer_files = NO' ./app ../far/mesh
    expect_lines 0 '^transfer_' out
    expect_lines 1 ' \.\./far/mesh"$' out
    expect_refusal 'would both be named mesh' ./app ../far/mesh mesh
    expect_refusal 'cannot read nothing, which --transfer names' --transfer nothing ./app
    ln -s nothing dir/dangling
    expect_refusal 'cannot read the input dir/dangling' ./app dir
    launch 127 --submit --slots 2 ./missing
}

expect_inputs() {
    expect_equal "$(sed -n 's/^transfer_input_files = //p' out | tr -d , | xargs -n 1 | sort | xargs)" "$*"
}

test_the_files_that_scripts_name_or_import_are_inputs() {
    mkdir -p data logs unused large broken src/pkg/sub
    touch data/1 a.dat b.dat c.txt mesh commented unused/f src/{other,third,unused}.py
    truncate -s 2G large/f
    ln -s nothing broken/link
    printf '%s\r\n' 'cat data/$i *.dat >logs/new # commented' 'echo $((2 * 3)) unused ./new' '. ./inner.sh' >job.sh
    echo 'cat mesh; . ./job.sh' >inner.sh
    compose bash job.sh
    expect_inputs a.dat b.dat data inner.sh job.sh logs mesh
    expect_no_message err
    printf '%s\n' 'import os, other as o' 'from pkg.sub import unused' 'open("c.txt")' >src/main.py
    echo '    import third' >src/pkg/sub/deep.py
    compose python3 -u src/main.py
    expect_inputs c.txt src/main.py src/other.py src/pkg src/third.py
    touch solver.py
    compose python3 -m solver
    expect_inputs solver.py
    expect_lines 1 ' --sync-exclude __pycache__ python3 ' out
    compose sh -c 'cat mesh large/$1'
    expect_inputs mesh
    expect_message 'a script names large, which is not sent because it is large'
    compose sh -c 'cat mesh large/f'
    expect_inputs mesh
    expect_message 'a script names large/f, which is not sent because it is large; .* add --transfer'
    compose sh -c 'cat large/f' large/f
    expect_inputs large/f
    expect_no_message err
    compose sh -c 'cat mesh broken/$1'
    expect_message 'a script names broken, which is not sent because it is not all readable'
    compose sh -c 'cat ./*.dat'
    expect_inputs a.dat b.dat
    mkdir .keys
    touch .keys/1 data/.token
    compose sh -c 'cat mesh data/.token'
    expect_inputs mesh
    compose sh -c 'cat mesh .keys/$1'
    expect_inputs mesh
    expect_message 'a script names .keys, which is not sent because it is hidden'
    compose --transfer .keys sh -c 'cat .keys/$1'
    expect_inputs .keys
    expect_no_message err
}

test_a_pipe_and_variables_that_the_job_lacks_are_named() {
    mkfifo pipe
    compose true <>pipe
    expect_message 'does not get this standard input'
    OMP_NUM_THREADS=2 UCX_TLS=tcp NCCL_DEBUG=INFO compose -x UCX_TLS true
    expect_message "does not inherit NCCL_DEBUG,OMP_NUM_THREADS; add '-x NAME'"
    OMP_NUM_THREADS=2 compose --submit-line 'getenv = true' true
    expect_no_message err
}

test_existing_files_keep_their_names() {
    touch true.7.out true-2.1.log true-3.c
    compose true
    expect_line 'output = true-3.$(Cluster).out'
    compose --submit-line $' Output=mine\r\n' true
    expect_equal "$(grep -i ^output out)" Output=mine
}

test_text_never_becomes_a_submit_command() {
    expect_refusal 'a line break' --gang echo $'a\nqueue 100'
    expect_refusal 'a line break' --gang -x $'A=a\rb' true
    expect_refusal 'expands when the job starts' --gang echo '$$(Name)'
    touch $'a\nqueue'
    expect_refusal 'a line break' --gang --transfer $'a\nqueue' true
    local line
    for line in queue 'Queue 5' $'a = 1\nqueue' "a = b\\" 'include : file' 'a @=end' 'executable = x' \
        'ARGUMENTS=x' '+Args = "x"' 'MY.WantIOProxy = false' 'machine_count = 9' 'universe = local' \
        'transfer_input_files = x' 'initialdir = x' 'should_transfer_files = if_needed'; do
        expect_refusal '--submit-line cannot be .*; .' --submit-line "$line" true
    done
}

test_options_that_do_not_go_with_submit_are_refused() {
    expect_refusal '--local does not go with --submit' --local true
    expect_refusal '--status and --stacks do not go' --status 1
    expect_refusal '--json needs --report or --check' --json true
    expect_refusal '--wait cannot show' --wait --output local true
    expect_refusal 'no program to run'
    launch 125 --submit true
    expect_message 'needs the number of slots; add --slots N'
    launch 125 --wait true
    expect_message '--wait applies only to a submitted job; add --submit'
}

test_missing_htcondor_commands_are_named() {
    LAUNCHER=(env "PATH=$PCL_BUILD" "$(command -v "${LAUNCHER[0]}")" "${LAUNCHER[@]:1}")
    launch 125 --submit --slots 2 /bin/true
    expect_message 'condor_status is not on PATH; use --submit on an HTCondor access point'
    launch 125 --submit --gang --slots 2 /bin/true
    expect_message 'condor_submit is not on PATH'
    launch 0 --submit --dry-run --slots 2 /bin/true
    expect_message 'this submit file is for a gang'
    expect_line 'queue 2'
}

tap_main "$@"
