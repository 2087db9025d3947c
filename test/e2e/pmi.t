#!/bin/bash
# The PMI-1 server, tested by ranks that write requests directly to PMI_FD.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# run_pmi_script STATUS RANKS SCRIPT: each rank runs the bash script between
# PMI's init and finalize.  In the script, 'request' sends a request and prints
# the reply.
run_pmi_script() {
    launch "$1" --slots 3 -n "$2" bash -c '
        request() { printf "%s\n" "$@" >&"$PMI_FD"; read -r reply <&"$PMI_FD"; echo "$reply"; }
        request "cmd=init pmi_version=1 pmi_subversion=1" >/dev/null
        '"$3"'
        request cmd=finalize >/dev/null'
}

test_puts_are_visible_to_all_ranks_after_a_barrier() {
    run_pmi_script 0 5 'for round in a b; do
            request "cmd=put kvsname=k key=k$PMI_RANK value=$round $PMI_RANK" >/dev/null
            request cmd=barrier_in >/dev/null
            request "cmd=get kvsname=k key=k$(((PMI_RANK + 2) % PMI_SIZE))"
            request cmd=barrier_in >/dev/null
        done'
    expect_sorted out 'cmd=get_result rc=0 msg=success value='{a,b}' '{0..4}
}

test_ranks_get_the_process_mapping_appnum_limits_and_kvs_name() {
    run_pmi_script 0 5 'request "cmd=get kvsname=k key=PMI_process_mapping"
        request cmd=get_appnum; request cmd=get_my_kvsname; request cmd=get_maxes'
    expect_lines 5 'value=\(vector,\(0,1,5\)\)$' out
    expect_lines 5 'appnum=0$' out
    expect_lines 5 'kvsname_max=64 keylen_max=64 vallen_max=866$' out
    expect_equal "$(grep my_kvsname out | sort -u | wc -l)" 1
}

test_mpich_programs_get_the_hwloc_topology() {
    build_mpi mpich mpi_check
    launch 0 --slots 2 -n 2 bash -c 'echo "cmd=get kvsname=k key=PMI_hwloc_xmlfile" >&"$PMI_FD"
        read -r reply <&"$PMI_FD"; grep -c "type=.PU" "${reply#*value=}"' ./mpi_check
    expect_lines 2 "^$(getconf _NPROCESSORS_ONLN)$" out
}

test_published_names_are_visible_in_all_slots() {
    run_pmi_script 0 3 '((PMI_RANK != 2)) || for _ in 1 2; do request "cmd=publish_name service=s port=p$#"; done
        request cmd=barrier_in >/dev/null; request "cmd=lookup_name service=s"; request cmd=barrier_in >/dev/null
        ((PMI_RANK != 2)) || { request "cmd=unpublish_name service=s"; request "cmd=lookup_name service=s"; }'
    expect_sorted out 'cmd=publish_result rc='{'0 info=ok','1 msg=key_already_present'} \
        'cmd=lookup_result port=p0 rc=0 info=ok'{,,} 'cmd=unpublish_result rc=0 info=ok' \
        'cmd=lookup_result rc=1 msg=service_not_found'
}

test_a_group_barrier_waits_for_its_members_and_exchanges_their_puts() {
    run_pmi_script 0 5 'request "cmd=put kvsname=k key=k$PMI_RANK value=v$PMI_RANK" >/dev/null
        if ((PMI_RANK % 4 == 0)); then
            request "cmd=barrier_in group=0,4:12"; request "cmd=get kvsname=k key=k$((4 - PMI_RANK))"
        fi
        request "cmd=barrier_in group=NODE:3" >/dev/null; request "cmd=barrier_in group=WORLD:0" >/dev/null
        ((PMI_RANK != 2)) || request "cmd=get kvsname=k key=k4"'
    expect_sorted out 'cmd=barrier_out tag=12 rc=0'{,} 'cmd=get_result rc=0 msg=success value=v'{0,4,4}
    run_pmi_script 125 2 'request "cmd=barrier_in group=1,9:0"'
    expect_message 'a group that is malformed'
}

test_a_spawned_world_gets_its_arguments_and_preput_keys() {
    cat >child <<'END'
#!/bin/bash
request() { echo "$1" >&"$PMI_FD"; read -r reply <&"$PMI_FD"; echo "${reply##*=}"; }
echo "$PMI_RANK/$PMI_SIZE $PMI_SPAWNED $(request cmd=get_appnum) $1 $(request "cmd=get kvsname=k key=preput")"
END
    chmod +x child
    run_pmi_script 0 1 'request mcmd=spawn nprocs=1 execname=./child totspawns=2 spawnssofar=1 "arg1=a b" argcnt=1 \
        preput_num=1 preput_key_0=preput preput_val_0=given endcmd \
        mcmd=spawn nprocs=2 execname=child totspawns=2 spawnssofar=2 arg1=c argcnt=1 \
        info_num=1 info_key_0=path info_val_0=. endcmd'
    expect_sorted out 'cmd=spawn_result rc=0' '0/3 1 0 a b given' {1,2}'/3 1 1 c given'
}

test_a_request_that_cannot_be_served_gets_an_error_reply() {
    run_pmi_script 0 1 'request "cmd=get kvsname=k key=absent"
        request "cmd=put kvsname=k key=k value=$(printf %01025d 0)"
        request "cmd=lookup_name service=s"
        request mcmd=spawn totspawns=1 spawnssofar=1 endcmd
        request cmd=novel'
    expect_equal "$(cut -d ' ' -f 1,2 out | xargs)" \
        'cmd=get_result rc=-1 cmd=put_result rc=-1 cmd=lookup_result rc=1 cmd=spawn_result rc=-1 cmd=novel_result rc=-1'
}

# MPICH up to 4.1 reads at most 1,023 bytes of a reply, the newline included.
test_no_reply_is_longer_than_the_line_of_an_old_mpich() {
    run_pmi_script 0 1 'for size in 984 985; do
            value=$(printf %0${size}d 0)
            request "cmd=put kvsname=k key=k$size value=$value"
            request cmd=barrier_in >/dev/null
            request "cmd=get kvsname=k key=k$size"
            request "cmd=publish_name service=s$size port=$value"
            request "cmd=lookup_name service=s$size"
            request mcmd=spawn nprocs=1 execname=true totspawns=1 spawnssofar=1 \
                preput_num=1 preput_key_0=k "preput_val_0=$value" endcmd
        done
        request "cmd=$value$value"'
    expect_equal "$(grep -o 'rc=[-0-9]*' out | xargs)" \
        'rc=0 rc=0 rc=0 rc=0 rc=0 rc=-1 rc=-1 rc=1 rc=1 rc=-1 rc=-1'
    expect_lines 2 '=0{984}( |$)' out
    expect_equal "$(wc -L <out)" 1022
}

# MPICH 4.0 takes a smaller size than the announced one if that does not fit.
test_mpichs_client_can_put_and_get_the_longest_announced_value() {
    build_pmi_limits
    launch 0 --slots 2 -n 2 ./pmi_limits
    expect_sorted out '866 (vector,(0,1,2))'{,}
}

test_a_barrier_and_a_spawn_may_have_long_lines() {
    run_pmi_script 0 1 'request "cmd=barrier_in group=$(printf "0,%.0s" {1..5000})0:7"
        request mcmd=spawn nprocs=1 execname=sh totspawns=1 spawnssofar=1 arg1=-c \
            "arg2=echo \${#0}" "arg3=$(printf %09000d 0)" argcnt=3 endcmd'
    expect_sorted out 'cmd=barrier_out tag=7 rc=0' 'cmd=spawn_result rc=0' 9000
}

test_a_port_with_spaces_gets_an_error_reply() {
    run_pmi_script 0 1 'request "cmd=publish_name service=s port=a b"'
    expect_sorted out 'cmd=publish_result rc=1 msg=failed'
}

# Rank 1 shares a slot with rank 0, and rank 4 is alone in its slot.
test_a_barrier_does_not_wait_for_dead_ranks_under_keep_going() {
    LAUNCHER+=(--keep-going)
    run_pmi_script 137 5 'request cmd=barrier_in >/dev/null
        [[ $PMI_RANK != [14] ]] || kill -KILL $$
        request cmd=barrier_in
        request "cmd=barrier_in group=0,1,2,3,4:7"'
    expect_sorted out 'cmd=barrier_out '{,'tag=7 '}rc=0{,,}
}

test_a_malformed_request_ends_the_job() {
    run_pmi_script 125 1 'request "hello there"'
    expect_message "rank 0 .* not a PMI-1 request"
    run_pmi_script 125 1 'request "$(printf %09000d 0)"'
    expect_message "more than 4096 bytes"
}

tap_main "$@"
