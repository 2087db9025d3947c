#!/bin/bash
# Tests of --sync, --sync-exclude, --broadcast and --strict, on slots that have
# private directories.  test/pool/files.t tests what HTCondor does afterwards.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# sync STATUS SCRIPT [OPTION...]: runs SCRIPT in each of three slots, with the
# slot's number in $s.
sync() {
    launch "$1" --slots 3 --per-slot 1 --sync on "${@:3}" bash -ec "s=\$PCL_SLOT; $2"
}

# start_apart I N ARGUMENT...: starts slot I of N in the directory slot.I.
start_apart() {
    mkdir -p "slot.$1"
    LAUNCHER=(env -C "slot.$1" "${LAUNCHER[@]}")
    start "$1" --slot "$1/$2" --rendezvous "$PWD/rendezvous" --per-slot 1 --sync on "${@:3}"
    LAUNCHER=("${LAUNCHER[@]:3}")
}

# tree_describe DIRECTORY: prints all that a faithful copy must preserve.
tree_describe() {
    (cd "$1" && find . -printf '%y %m %T@ %p %l\0' | sort -z | cksum &&
        find . -type f -print0 | sort -z | xargs -0 sha256sum)
}

write_tree_maker() {
    cat >make_tree <<'END'
#!/bin/bash
set -e
mkdir -p "$1"/{a/b/c,empty,locked}
cd "$1"
seq 700000 >a/b/c/large
: >a/empty
for name in 'two words' $'new\nline' -dash $'\377\001' '*' ... "$(printf 'n%.0s' {1..255})"; do
    echo "$name" >"./$name"
done
truncate -s 3M holes && echo end >>holes && truncate -s 5M holes
echo secret >locked/file
ln -s a/b/c/large link
ln -s a directory-link
ln -s /nowhere dangling
ln -s ../../outside climbing
chmod 751 a/empty && chmod 400 locked/file && chmod 500 locked && chmod 2770 a/b
find . -exec touch -h -d '2001-02-03 04:05:06.789' {} +
END
    chmod +x make_tree
}

expect_no_temporary_file() {
    expect_equal "$(find . -name '.pcl.*')" ''
}

is_receiving() {
    [[ -n $(find slot.0 -path '*/.pcl.*' -size +1M) ]]
}

# Slot 1 offers the file $HUGE, which would take minutes to send.
start_endless_transfer() {
    local i
    for i in 0 1 2; do
        start_apart $i 3 "$@" sh -c 'echo $PCL_SLOT >a.$PCL_SLOT
            [ $PCL_SLOT != 1 ] || { mkdir d; touch d/a; truncate -s 1T $0; }' "${HUGE:-huge}"
    done
    await is_receiving
}

test_a_tree_arrives_with_its_modes_times_links_and_names() {
    write_tree_maker
    ./make_tree expected
    sync 0 './make_tree tree.$s'
    for slot in 0 1 2; do expect_equal "$(tree_describe tree.$slot)" "$(tree_describe expected)"; done
    (($(stat -c %b tree.1/holes) < 2048)) || fail "the holes were filled"
    expect_no_message err
    expect_no_temporary_file
    chmod -R u+w .
}

test_each_slot_starts_with_a_private_copy_of_the_directory() {
    mkdir case
    echo input >case/input
    sync 0 'echo "$(cat case/input) $(pwd -P)"'
    expect_lines 3 '^input /' out
    expect_lines 1 " $PWD$" out
    expect_equal "$(sort -u out | wc -l)" 3
}

test_directories_merge_and_equal_copies_are_one_file() {
    sync 0 'mkdir -p res/all; echo $s >res/part.$s; echo same >res/all/same; ln -s "$PWD/res" link' --strict
    expect_equal "$(find res link* | sort | xargs)" 'link res res/all res/all/same res/part.0 res/part.1 res/part.2'
    expect_equal "$(cat link/part.* | xargs)" '0 1 2'
    expect_no_message err
}

test_different_files_of_one_name_are_all_kept_and_named_once() {
    sync 0 'echo $s >trace; mkdir d; ((s == 0)) || echo $s >d/late; echo $((s > 0)) >pair'
    expect_equal "$(cat trace trace.slot1 trace.slot2 d/late d/late.slot2 pair pair.slot1 | xargs)" '0 1 2 1 2 0 1'
    [[ ! -e pair.slot2 ]]
    expect_message 'different files named pair, trace, d/late; .* pair.slot1, trace.slot1, d/late.slot2, trace.slot2$'
}

test_a_conflict_replaces_nothing_that_a_rank_made() {
    sync 0 'case $s in
        0) echo zero >x; echo mine >x.slot1; mkdir y ;;
        1) echo one >x; echo file >y ;;
        2) mkdir x; echo two >x/inner ;;
        esac'
    expect_equal "$(cat x x.slot1 x.slot1.2 x.slot2/inner y.slot1 | xargs)" 'zero mine one two file'
    [[ -d y ]]
}

test_a_changed_input_replaces_the_unchanged_copies() {
    echo old | tee same-size twice touched removed contested >/dev/null
    sync 0 'case $s in
        1) echo one >twice; chmod 700 touched; rm removed contested ;;
        2) touch -r same-size time; echo new >same-size; touch -r time same-size
           echo two >twice; echo kept >contested ;;
        esac'
    expect_equal "$(cat same-size twice twice.slot2 touched contested | xargs)" 'new one two old kept'
    expect_equal "$(stat -c %a touched)" 700
    [[ ! -e removed ]]
    expect_message 'named twice; .* are twice.slot2$'
}

test_a_link_in_slot_0_does_not_lead_another_slots_file_outside() {
    mkdir "$CASE/outside"
    sync 0 "if ((s == 0)); then ln -s $CASE/outside d; ln -s $CASE/outside/f f
        else mkdir d; echo \$s | tee f >d/file; fi"
    expect_equal "$(ls "$CASE/outside")" ''
    expect_equal "$(cat d.slot1/file d.slot2/file f.slot1 | xargs)" '1 2 1'
}

test_files_arrive_when_a_rank_fails_or_the_job_times_out() {
    local all_ready="touch $CASE/ready.\$s; until [[ -e $CASE/ready.0 && -e $CASE/ready.1 && -e $CASE/ready.2 ]]
        do sleep 0.02; done"
    sync 139 "seq 500000 >crash.\$s; $all_ready; ((s != 1)) || kill -SEGV \$\$; sleep 1000"
    expect_equal "$(cat crash.{0,1,2} | wc -l)" 1500000
    expect_message 'rank 1 .* SIGSEGV'
    sync 124 'echo $s | tee late.$s; sleep 1000' --timeout 2
    expect_equal "$(cat late.?)" "$(sort out)"
}

test_files_arrive_when_the_job_is_terminated() {
    local i
    for i in 0 1; do start_apart $i 2 sh -c 'echo x >made.$PCL_SLOT; echo ready; exec sleep 1000'; done
    await has_lines 2 ready out.0
    kill "${PIDS[0]}"
    finish 143
    expect_equal "$(cd slot.0 && echo *)" 'made.0 made.1'
}

test_mpi_programs_of_both_families_return_their_files() {
    local mpi
    for mpi in openmpi mpich; do
        build_mpi $mpi mpi_check
        sync 0 "./mpi_check >$mpi.\$s" --strict
        expect_equal "$(cat $mpi.{0,1,2} | grep -c 'of 3 .* ok$')" 3
    done
}

test_excluded_files_stay_where_they_are() {
    touch input.tmp
    sync 0 '[[ $s == 0 || ! -e input.tmp ]]; mkdir -p cache d/cache d/e
        ((s == 0)) || touch cache/x d/cache/x d/a.tmp d/e/kept d/e/x d/x' \
        --sync-exclude '*.tmp' --sync-exclude cache/ --sync-exclude './d/*/x'
    expect_equal "$(find cache d | sort | xargs)" 'cache d d/cache d/e d/e/kept d/x'
}

test_nothing_moves_unless_sync_is_on() {
    local i
    for i in 0 1; do start_apart $i 2 --sync=off sh -c 'touch made.$PCL_SLOT'; done
    finish 0
    for i in 0 1; do start_apart $i 2 --sync=AUTO sh -c 'touch made.$PCL_SLOT'; done
    finish 0
    expect_equal "$(echo slot.?/*)" 'slot.0/made.0 slot.1/made.1'
}

test_a_slot_keeps_its_own_files() {
    local i
    for i in 0 1; do start_apart $i 2 sh -c 'touch made.$PCL_SLOT'; done
    finish 0
    expect_equal "$(echo slot.?/*)" 'slot.0/made.0 slot.0/made.1 slot.1/made.1'
}

# If the unreadable file were read, the job would fail.
test_nothing_is_copied_within_a_shared_directory() {
    start_slots 3 --sync on --strict sh -c 'echo $PCL_SLOT >>shared; (umask 777; touch unreadable.$PCL_SLOT)'
    finish 0
    expect_sorted shared 0 1 2
    expect_equal "$(echo shared*)" shared
    expect_no_message err.0
    expect_no_temporary_file
}

test_an_unreadable_file_fails_the_job_and_the_others_arrive() {
    ((EUID != 0)) || skip "root can read every file"
    sync 125 'echo $s | tee a.$s m.$s >z.$s; ((s != 1)) || chmod 0 m.1'
    expect_message "slot 1 on $HOST: cannot read 'm.1': Permission denied"
    expect_equal "$(echo [amz].?)" 'a.0 a.1 a.2 m.0 m.2 z.0 z.1 z.2'
    sync 3 '((s != 1)) || { mkdir -m 0 closed; exit 3; }'
    expect_lines 1 'rank 1 .* exited with status 3' err
    expect_lines 1 "slot 1 on $HOST: cannot list 'closed': Permission denied" err
    chmod -R u+rwx .
}

test_a_full_disk_fails_the_job_and_leaves_no_short_file() {
    unshare -Urm true || skip "no user namespaces"
    mkdir small
    LAUNCHER=(unshare -Urm sh -c 'mount -t tmpfs -o size=1m tmpfs small && cd small && "$@"
        status=$?; ls -A; exit $status' - "${LAUNCHER[@]}")
    sync 125 '((s == 0)) || { seq 1000000 >big.$s; echo $s >small.$s; }'
    expect_message "slot 0 on $HOST: cannot write 'big.1': No space left on device.*request_disk"
    expect_sorted out small.1 small.2
}

test_a_limit_on_file_sizes_fails_the_job_and_leaves_no_short_file() {
    ulimit -S -f 20000
    sync 125 '((s != 1)) || { ulimit -S -f hard; head -c 30M /dev/urandom >big; }'
    expect_message "slot 0 on $HOST: cannot write 'big': File too large"
    [[ ! -e big ]]
    expect_no_temporary_file
}

test_a_slot_lost_during_the_transfer_fails_the_job_and_leaves_no_short_file() {
    HUGE=d/huge start_endless_transfer
    kill -KILL "${PIDS[1]}"
    finish 137 1
    finish 75
    expect_message "slot 1 on $HOST was lost before its files had been transferred" err.0
    expect_equal "$(find slot.0 -mindepth 1 -printf '%P\n' | sort | xargs)" 'a.0 a.1 a.2 d d/a'
}

test_a_signal_ends_a_transfer_and_leaves_no_short_file() {
    start_endless_transfer --grace 0.1
    kill "${PIDS[0]}"
    finish 137
    expect_message "terminated before all of the slots' files had reached slot 0" err.0
    expect_equal "$(cd slot.0 && shopt -s dotglob && echo *)" 'a.0 a.1 d'
}

# Heartbeats that waited behind the chunks would get a slot declared lost.
test_a_stopped_slot_is_lost_and_a_busy_one_is_not() {
    start_endless_transfer --peer-timeout 4
    kill -STOP "${PIDS[2]}"
    await has_links 1 0
    is_receiving
    kill -KILL "${PIDS[@]:1}"
    finish 137 1 2
    finish 75
    expect_message 'the transfer failed in slots 1-2' err.0
}

test_a_tree_beyond_the_depth_limit_is_refused() {
    local deep
    deep=$(printf 'd/%.0s' {1..99})
    sync 0 "((s != 1)) || { mkdir -p $deep; echo x >${deep}file; }"
    expect_equal "$(cat "${deep}file")" x
    sync 125 "((s != 1)) || { mkdir ${deep}d; touch ${deep}d/file; }"
    expect_message 'more than 100 directories deep.*--sync-exclude'
}

test_strict_turns_a_notice_into_status_125() {
    sync 125 'echo $s >trace' --strict
    expect_lines 1 'different files named trace' err
    expect_lines 1 '--strict fails the job' err
    [[ -e trace.slot2 ]]
    sync 3 'echo x$s >trace; exit 3' --strict --keep-going
    expect_lines 1 'different files named trace' err
    expect_lines 0 --strict err
}

test_strict_fails_a_job_whose_ranks_ran_as_singletons() {
    build_mpi mpich mpi_start
    launch 0 -n 2 env -i ./mpi_start
    expect_message singleton
    launch 125 --strict -n 2 env -i ./mpi_start
    expect_lines 1 '--strict fails the job' err
}

test_broadcast_gives_each_slot_its_own_copy() {
    local i
    write_tree_maker
    mkdir -p slot.0/inputs elsewhere
    ./make_tree slot.0/inputs/tree
    find slot.0 -type l -delete
    seq 900000 >elsewhere/mesh
    for i in {0..11}; do
        start_apart "$i" 12 --sync=off --broadcast inputs/tree/ --broadcast "$PWD/elsewhere/mesh" \
            sh -c 'echo $PCL_SLOT >>mesh'
    done
    finish 0
    for i in {0..11}; do
        expect_equal "$(tree_describe "slot.$i/inputs/tree")" "$(tree_describe slot.0/inputs/tree)"
        cmp "slot.$i/mesh" <(seq 900000 && echo "$i")
    done
    expect_no_message err.0
    chmod -R u+w .
}

bytes_sent() {
    sed -n 's/.*slot 0 sent [0-9]* messages (\([0-9]*\) bytes.*/\1/p' "$1"
}

# In the second job, slot 0's directory exists only in its own mount namespace.
test_the_slots_of_a_host_copy_a_broadcast_from_the_first_if_they_can() {
    local i job=(--timing --broadcast ../input cksum input)
    head -c 35000000 /dev/urandom >input
    truncate -s 20M sparse
    for i in 0 1 2; do start_apart $i 3 --broadcast ../sparse "${job[@]}"; done
    finish 0
    expect_lines 3 "^$(cksum input)$" out.0
    cmp sparse slot.2/sparse
    (($(stat -c %b slot.2/sparse) < 1000))
    (($(bytes_sent err.0) < 100000))

    unshare -Urm true || skip "no user namespaces"
    rm slot.?/input
    truncate -s 1000000 input
    for i in 1 2; do start_apart $i 3 "${job[@]}"; done
    LAUNCHER=(unshare -Ucm --keep-caps sh -ec 'mount -t tmpfs tmpfs "$PWD"; cd "$PWD"; exec "$@"' - "${LAUNCHER[@]}")
    start_apart 0 3 "${job[@]}"
    finish 0
    expect_lines 3 "^$(cksum input)$" out.0
    (($(bytes_sent err.0) > 2000000))
}

test_a_broadcast_input_comes_back_only_if_it_was_changed() {
    mkdir ../inputs
    echo old | tee ../inputs/{changed,same} >/dev/null
    sync 0 '((s != 2)) || echo new >changed; cat same' --strict --broadcast ../inputs/changed --broadcast ../inputs/same
    expect_lines 3 old out
    expect_equal "$(cat changed same ../inputs/changed | xargs)" 'new old old'
}

test_a_bad_broadcast_is_refused_before_any_rank_starts() {
    sync 125 'touch ran' --broadcast missing
    expect_message "--broadcast missing: cannot read 'missing': No such file"
    echo theirs >../input
    echo mine >input
    sync 125 'touch ran' --broadcast ../input
    expect_message "--broadcast would replace a different file 'input'"
    expect_equal "$(cat input)" mine
    launch 125 --broadcast . touch ran
    expect_message 'the name of a file or directory'
    launch 125 --sync yes touch ran
    expect_message "'auto', 'on' or 'off'"
    [[ ! -e ran ]]
}

test_timing_shows_the_transfers() {
    sync 0 'touch $s' --timing
    expect_lines 2 'stage-(in|out)' err
}

tap_main "$@"
