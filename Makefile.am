AM_CPPFLAGS = -D_GNU_SOURCE -iquote $(srcdir)/src -I$(srcdir)/include \
	$(DEPS_CFLAGS)
AM_CFLAGS = -std=c11 -pthread $(WARNING_CFLAGS) $(SANITIZER_FLAGS)
ARFLAGS = cr
LDADD = liblaunch.a $(DEPS_LIBS)

bin_PROGRAMS = pmix_condor_launch
pmix_condor_launch_SOURCES = launcher/main.c
# The tests add their libraries to LDADD.
pmix_condor_launch_LDADD = liblaunch.a $(DEPS_LIBS)
include_HEADERS = include/pmix_condor_launch.h

# All but main(), so that the tests can link it.  Lower parts come first.
noinst_LIBRARIES = liblaunch.a
liblaunch_a_SOURCES = \
	src/base/alloc.c src/base/alloc.h \
	src/base/bitset.c src/base/bitset.h \
	src/base/buf.c src/base/buf.h \
	src/base/capture.c src/base/capture.h \
	src/base/coprocess.c src/base/coprocess.h \
	src/base/error.c src/base/error.h \
	src/base/exit_status.h \
	src/base/file.c src/base/file.h \
	src/base/fsm.c src/base/fsm.h \
	src/base/job_limits.h \
	src/base/json.c src/base/json.h \
	src/base/log.c src/base/log.h \
	src/base/mailbox.c src/base/mailbox.h \
	src/base/openssl.c src/base/openssl.h \
	src/base/signals.c src/base/signals.h \
	src/base/strv.c src/base/strv.h \
	src/base/text.c src/base/text.h \
	src/base/text_table.c src/base/text_table.h \
	src/base/timer.c src/base/timer.h \
	src/base/worker.c src/base/worker.h \
	src/host/address.c src/host/address.h \
	src/host/cgroup.c src/host/cgroup.h \
	src/host/devices.c src/host/devices.h \
	src/host/gpu_devices.c src/host/gpu_devices.h \
	src/host/gpus.c src/host/gpus.h \
	src/host/gpus_private.h \
	src/host/gpus_resolve.c \
	src/host/hardware.c src/host/hardware.h \
	src/host/hardware_scan.c src/host/hardware_scan.h \
	src/host/hardware_scan_gpu.c \
	src/host/hardware_scan_nic.c \
	src/host/host.c src/host/host.h \
	src/host/kfd.c src/host/kfd.h \
	src/host/libraries.c src/host/libraries.h \
	src/host/namespaces.c src/host/namespaces.h \
	src/host/network.c src/host/network.h \
	src/host/nvml.c src/host/nvml.h \
	src/host/process_usage.c src/host/process_usage.h \
	src/host/procfs.c src/host/procfs.h \
	src/host/rdma.c src/host/rdma.h \
	src/host/rdma_port.c src/host/rdma_port.h \
	src/host/rdma_sysfs.c src/host/rdma_sysfs.h \
	src/host/tcp_port.c src/host/tcp_port.h \
	src/host/topology.c src/host/topology.h \
	src/host/traffic.c src/host/traffic.h \
	src/host/ucx_probe.c src/host/ucx_probe.h \
	src/host/ucx_probe_main.c src/host/ucx_probe_main.h \
	src/batch/batch_command.c src/batch/batch_command.h \
	src/batch/batch_ops.h \
	src/batch/condor.c src/batch/condor.h \
	src/batch/condor_chirp.c src/batch/condor_chirp.h \
	src/batch/condor_classad.c src/batch/condor_classad.h \
	src/batch/condor_gang.c src/batch/condor_gang.h \
	src/batch/condor_job_attrs.c src/batch/condor_job_attrs.h \
	src/batch/condor_parallel.c src/batch/condor_parallel.h \
	src/batch/condor_sandbox.c \
	src/batch/condor_transfer.c src/batch/condor_transfer.h \
	src/batch/condor_transfer_private.h \
	src/batch/condor_user_log.c src/batch/condor_user_log.h \
	src/batch/failure_notes.c src/batch/failure_notes.h \
	src/batch/launch_key.c src/batch/launch_key.h \
	src/batch/launch_order.c src/batch/launch_order.h \
	src/batch/lineage.c src/batch/lineage.h \
	src/batch/local_slots.c src/batch/local_slots.h \
	src/batch/query.c src/batch/query.h \
	src/batch/query_files.c src/batch/query_files.h \
	src/batch/query_files_client.c \
	src/batch/query_socket.c src/batch/query_socket.h \
	src/batch/job_finder.c src/batch/job_finder.h \
	src/batch/condor_config.c src/batch/condor_config.h \
	src/batch/condor_config_scan.c src/batch/condor_config_scan.h \
	src/batch/condor_finder.c src/batch/slurm_finder.c \
	src/batch/rendezvous.c src/batch/rendezvous.h \
	src/batch/rendezvous_client.c src/batch/rendezvous_client.h \
	src/batch/rendezvous_dir.c \
	src/batch/rendezvous_gang.c \
	src/batch/rendezvous_memfd.c \
	src/batch/rendezvous_spool.c \
	src/batch/rendezvous_srun.c \
	src/batch/slot.c src/batch/slot.h \
	src/batch/slurm.c src/batch/slurm.h \
	src/batch/slurm_env.c src/batch/slurm_env.h \
	src/batch/slurm_frontend.c src/batch/slurm_frontend.h \
	src/batch/slurm_srun.c src/batch/slurm_srun.h \
	src/plan/app.c src/plan/app.h \
	src/plan/binding.c src/plan/binding.h \
	src/plan/display.h \
	src/plan/display_json.c \
	src/plan/display_text.c \
	src/plan/fabric.c src/plan/fabric.h \
	src/plan/findings.c src/plan/findings.h \
	src/plan/free_cpus.c src/plan/free_cpus.h \
	src/plan/inventory.c src/plan/inventory.h \
	src/plan/inventory_runs.c src/plan/inventory_runs.h \
	src/plan/locality.c src/plan/locality.h \
	src/plan/net_candidates.c src/plan/net_candidates.h \
	src/plan/net_config.c src/plan/net_config.h \
	src/plan/nic_filter.c src/plan/nic_filter.h \
	src/plan/placement.c src/plan/placement.h \
	src/plan/placement_cores.c src/plan/placement_cores.h \
	src/plan/placement_cpus.c \
	src/plan/placement_gpus.c \
	src/plan/placement_nics.c \
	src/plan/plan.c src/plan/plan.h \
	src/plan/plan_names.c \
	src/plan/rank_counts.c src/plan/rank_counts.h \
	src/plan/rank_map.c src/plan/rank_map.h \
	src/plan/resources.c src/plan/resources.h \
	src/plan/step_cost.c src/plan/step_cost.h \
	src/plan/step_deal.c src/plan/step_deal.h \
	src/plan/step_hosts.c src/plan/step_hosts.h \
	src/plan/step_layout.h \
	src/plan/step_map.c src/plan/step_map.h \
	src/plan/step_share.c src/plan/step_share.h \
	src/plan/ucx_shm.c src/plan/ucx_shm.h \
	src/mesh/bundle.c src/mesh/bundle.h \
	src/mesh/contact.c src/mesh/contact.h \
	src/mesh/dial.c src/mesh/dial.h \
	src/mesh/frame.c src/mesh/frame.h \
	src/mesh/link.c src/mesh/link.h \
	src/mesh/listener.c src/mesh/listener.h \
	src/mesh/mesh.c src/mesh/mesh.h \
	src/mesh/mesh_accept.c \
	src/mesh/mesh_admit.c \
	src/mesh/mesh_combine.c \
	src/mesh/mesh_join.c \
	src/mesh/mesh_private.h \
	src/mesh/message.c src/mesh/message.h \
	src/mesh/net_probe.c src/mesh/net_probe.h \
	src/mesh/successor.c src/mesh/successor.h \
	src/mesh/tls.c src/mesh/tls.h \
	src/mesh/tls_stream.c src/mesh/tls_stream.h \
	src/mesh/tree.c src/mesh/tree.h \
	src/exchange/fence.c src/exchange/fence.h \
	src/exchange/names_client.c src/exchange/names_client.h \
	src/exchange/names_server.c src/exchange/names_server.h \
	src/exchange/rpc.c src/exchange/rpc.h \
	src/sync/archive.h \
	src/sync/archiver.c src/sync/archiver.h \
	src/sync/checksum.c src/sync/checksum.h \
	src/sync/extractor.c src/sync/extractor.h \
	src/sync/file_source.h \
	src/sync/file_source_chirp.c \
	src/sync/file_source_local.c \
	src/sync/file_sync.c src/sync/file_sync.h \
	src/sync/gather.c \
	src/sync/host_copy.c \
	src/sync/manifest.c src/sync/manifest.h \
	src/sync/merge.c src/sync/merge.h \
	src/sync/outbox.c src/sync/outbox.h \
	src/sync/restart.c \
	src/sync/scatter.c \
	src/sync/stage.c \
	src/sync/stage_in.c \
	src/sync/stage_out.c \
	src/sync/stage_private.h \
	src/sync/step_sync.c \
	src/sync/stream.c src/sync/stream.h \
	src/sync/sync_notices.c src/sync/sync_notices.h \
	src/sync/sync_options.c src/sync/sync_options.h \
	src/sync/sync_private.h \
	src/sync/tracker.c src/sync/tracker.h \
	src/sync/tracker_open.c \
	src/sync/tracker_peers.c \
	src/sync/tracker_private.h \
	src/sync/tracker_watch.c \
	src/sync/update.c \
	src/world/collective.c src/world/collective.h \
	src/world/nested_client.c src/world/nested_client.h \
	src/world/proc_control.c src/world/proc_control.h \
	src/world/world.c src/world/world.h \
	src/world/world_table.c src/world/world_table.h \
	src/pmi/pmi.c src/pmi/pmi.h \
	src/pmi/pmi_barrier.c \
	src/pmi/pmi_kvs.c src/pmi/pmi_kvs.h \
	src/pmi/pmi_private.h \
	src/pmi/pmi_services.c \
	src/pmi/pmi_spawn.c src/pmi/pmi_spawn.h \
	src/pmi/pmi_wire.c src/pmi/pmi_wire.h \
	src/pmix/accept_filter.c src/pmix/accept_filter.h \
	src/pmix/client_sync.c \
	src/pmix/dead_clients.c src/pmix/dead_clients.h \
	src/pmix/eof_filter.c src/pmix/eof_filter.h \
	src/pmix/dmodex_server.c \
	src/pmix/group_info.c src/pmix/group_info.h \
	src/pmix/handshake.c src/pmix/handshake.h \
	src/pmix/info.c src/pmix/info.h \
	src/pmix/infolist.c src/pmix/infolist.h \
	src/pmix/nspace.c \
	src/pmix/nspace_binding.c \
	src/pmix/psets.c src/pmix/psets.h \
	src/pmix/query_keys.c src/pmix/query_keys.h \
	src/pmix/registration.c \
	src/pmix/release.c src/pmix/release.h \
	src/pmix/reply.c \
	src/pmix/server.c src/pmix/server.h \
	src/pmix/server_private.h \
	src/pmix/upcall_client.c \
	src/pmix/upcall_control.c \
	src/pmix/upcall_dmodex.c \
	src/pmix/upcall_event.c \
	src/pmix/upcall_fence.c \
	src/pmix/upcall_group.c \
	src/pmix/upcall_log.c \
	src/pmix/upcall_publish.c \
	src/pmix/upcall_query.c \
	src/pmix/upcall_spawn.c \
	src/pmix/upcall_unsupported.c \
	src/task/buffering.c src/task/buffering.h \
	src/task/children.c src/task/children.h \
	src/task/container.c src/task/container.h \
	src/task/island_dirs.c src/task/island_dirs.h \
	src/task/ldd.c src/task/ldd.h \
	src/task/process_limits.c src/task/process_limits.h \
	src/task/program.c src/task/program.h \
	src/task/script.c src/task/script.h \
	src/task/session_dir.c src/task/session_dir.h \
	src/task/shm_files.c src/task/shm_files.h \
	src/task/stall_probe.c src/task/stall_probe.h \
	src/task/watchdog.c src/task/watchdog.h \
	src/task/wrapper_monitor.c src/task/wrapper_monitor.h \
	src/stack/collector.c src/stack/collector.h \
	src/stack/frames.c src/stack/frames.h \
	src/stack/libdw.h \
	src/stack/rank_process.c src/stack/rank_process.h \
	src/stack/sample.c src/stack/sample.h \
	src/stack/stack_set.c src/stack/stack_set.h \
	src/stack/symbols.c src/stack/symbols.h \
	src/stack/unwind.c src/stack/unwind.h \
	src/stack/unwinder.c src/stack/unwinder.h \
	src/env/conf_files.c src/env/conf_files.h \
	src/env/environment.c src/env/environment.h \
	src/env/foreign.c src/env/foreign.h \
	src/env/inherited.c src/env/inherited.h \
	src/env/library_path.c src/env/library_path.h \
	src/env/mpi_env.c src/env/mpi_env.h \
	src/env/mpi_env_rdma.c src/env/mpi_env_rdma.h \
	src/env/params.c src/env/params.h \
	src/env/rules.c src/env/rules.h \
	src/env/rules_apply.c src/env/rules_apply.h \
	src/env/script_env.c src/env/script_env.h \
	src/env/gpu_selection.c src/env/gpu_selection.h \
	src/env/situation.c src/env/situation.h \
	src/env/situation_fabric.c src/env/situation_neighbors.c \
	src/env/situation_network.c \
	src/env/srun_env.c src/env/srun_env.h \
	src/env/torch.c src/env/torch.h \
	src/io/input_pipe.c src/io/input_pipe.h \
	src/io/line_merge.c src/io/line_merge.h \
	src/io/output_tail.c src/io/output_tail.h \
	src/io/rank_pipe.c src/io/rank_pipe.h \
	src/io/sink.c src/io/sink.h \
	src/io/stream_id.c src/io/stream_id.h \
	src/io/writer.c src/io/writer.h \
	src/job/proto/config.c src/job/proto/config.h \
	src/job/proto/fault.c src/job/proto/fault.h \
	src/job/proto/job_spec.c src/job/proto/job_spec.h \
	src/job/proto/protocol.c src/job/proto/protocol.h \
	src/job/proto/protocol_private.h \
	src/job/proto/protocol_world.c \
	src/job/proto/rank_status.c src/job/proto/rank_status.h \
	src/job/proto/slot_usage.c src/job/proto/slot_usage.h \
	src/job/proto/slot_status.c src/job/proto/slot_status.h \
	src/job/proto/step_request.c src/job/proto/step_request.h \
	src/job/proto/step_socket.c src/job/proto/step_socket.h \
	src/job/proto/world_spec.c src/job/proto/world_spec.h \
	src/job/agent/agent.c src/job/agent/agent.h \
	src/job/agent/agent_logic.c src/job/agent/agent_logic.h \
	src/job/agent/agent_logic_private.h \
	src/job/agent/agent_logic_world.c \
	src/job/agent/app_exec.c src/job/agent/app_exec.h \
	src/job/agent/check.c src/job/agent/check.h \
	src/job/agent/check_host.c src/job/agent/check_host.h \
	src/job/agent/context.h \
	src/job/agent/descriptors.c src/job/agent/descriptors.h \
	src/job/agent/discovery.c src/job/agent/discovery.h \
	src/job/agent/discovery_gpus.c src/job/agent/discovery_gpus.h \
	src/job/agent/exit_monitor.c src/job/agent/exit_monitor.h \
	src/job/agent/hang_monitor.c src/job/agent/hang_monitor.h \
	src/job/agent/island_link.c src/job/agent/island_link.h \
	src/job/agent/local_world.c src/job/agent/local_world.h \
	src/job/agent/output.c src/job/agent/output.h \
	src/job/agent/script_runner.c src/job/agent/script_runner.h \
	src/job/agent/slot_intro.c src/job/agent/slot_intro.h \
	src/job/agent/slot_queries.c src/job/agent/slot_queries.h \
	src/job/agent/slot_step.c src/job/agent/slot_step.h \
	src/job/agent/stack_service.c src/job/agent/stack_service.h \
	src/job/agent/status_service.c src/job/agent/status_service.h \
	src/job/agent/supervisor.c src/job/agent/supervisor.h \
	src/job/agent/transfer_check.c src/job/agent/transfer_check.h \
	src/job/agent/usage_monitor.c src/job/agent/usage_monitor.h \
	src/job/leader/allocation.c src/job/leader/allocation.h \
	src/job/leader/hang_report.c src/job/leader/hang_report.h \
	src/job/leader/job_result.c src/job/leader/job_result.h \
	src/job/leader/leader.c src/job/leader/leader.h \
	src/job/leader/leader_events.c \
	src/job/leader/leader_files.c \
	src/job/leader/leader_logic.c src/job/leader/leader_logic.h \
	src/job/leader/leader_logic_faults.c \
	src/job/leader/leader_logic_restart.c \
	src/job/leader/leader_logic_private.h \
	src/job/leader/leader_logic_worlds.c \
	src/job/leader/leader_output.h \
	src/job/leader/leader_private.h \
	src/job/leader/leader_queries.c src/job/leader/leader_queries.h \
	src/job/leader/net_select.c src/job/leader/net_select.h \
	src/job/leader/pending.c src/job/leader/pending.h \
	src/job/leader/planner.c src/job/leader/planner.h \
	src/job/leader/quorum.c src/job/leader/quorum.h \
	src/job/leader/report.c src/job/leader/report.h \
	src/job/leader/script_step.c src/job/leader/script_step.h \
	src/job/leader/signal_filter.c src/job/leader/signal_filter.h \
	src/job/leader/spawn_queue.c src/job/leader/spawn_queue.h \
	src/job/leader/stack_queries.c src/job/leader/stack_queries.h \
	src/job/leader/stack_report.c src/job/leader/stack_report.h \
	src/job/leader/status_queries.c src/job/leader/status_queries.h \
	src/job/leader/status_table.c src/job/leader/status_table.h \
	src/job/leader/job_status.c src/job/leader/job_status.h \
	src/job/leader/job_status_json.c src/job/leader/job_status_text.c \
	src/job/leader/step.c src/job/leader/step.h \
	src/job/leader/step_connection.c src/job/leader/step_connection.h \
	src/job/leader/step_events.c \
	src/job/leader/step_server.c src/job/leader/step_server.h \
	src/job/leader/timing.c src/job/leader/timing.h \
	src/job/leader/usage_table.c src/job/leader/usage_table.h \
	src/job/job.c src/job/job.h \
	src/job/job_events.c src/job/job_private.h \
	src/job/query_client.c src/job/query_client.h \
	src/job/job_start.c src/job/job_slot.h \
	src/job/rejoin.c src/job/rejoin.h \
	src/job/step_client.c src/job/step_client.h \
	src/submit/follower.c src/submit/follower.h \
	src/submit/idle_reason.c src/submit/idle_reason.h \
	src/submit/inputs.c src/submit/inputs.h \
	src/submit/job_command.c src/submit/job_command.h \
	src/submit/job_shape.c src/submit/job_shape.h \
	src/submit/pool.c src/submit/pool.h \
	src/submit/progress.c src/submit/progress.h \
	src/submit/quoting.c src/submit/quoting.h \
	src/submit/request.h \
	src/submit/script_inputs.c src/submit/script_inputs.h \
	src/submit/submit.c src/submit/submit.h \
	src/submit/submit_file.c src/submit/submit_file.h \
	src/submit/submit_lines.c src/submit/submit_lines.h \
	src/submit/tree_survey.c src/submit/tree_survey.h \
	src/submit/waiter.c src/submit/waiter.h \
	launcher/option_compat.c launcher/option_compat.h \
	launcher/option_table.c launcher/option_table.h \
	launcher/option_value.c launcher/option_value.h \
	launcher/options.c launcher/options.h \
	launcher/step_host_list.c launcher/step_host_list.h \
	launcher/step_hydra.c \
	launcher/step_line.c launcher/step_line.h \
	launcher/step_mpirun.c \
	launcher/step_native.c \
	launcher/step_options.c launcher/step_options.h \
	launcher/step_srun.c \
	launcher/step_syntax.c

exampledir = $(docdir)/examples
dist_example_DATA = examples/memlock.conf

dist_man_MANS = docs/pmix_condor_launch.1

EXTRA_DIST = CONTRIBUTING.md LICENSE README.md \
	build-aux/build build-aux/install-deps docs \
	examples/run examples/hello.c examples/hello.sub examples/slurm.sh \
	examples/allreduce.py examples/torch.sub examples/checkpoint.c \
	examples/checkpoint.sub examples/gang.sh examples/gang.sub examples/gpu.c \
	examples/gpu.sub examples/manager.c examples/worker.c examples/openmp.c \
	examples/openmp.sub examples/programs.sub examples/channel \
	examples/openfoam.sh examples/openfoam.sub examples/sweep.c examples/sweep.sh \
	examples/sweep.sub examples/vanilla.sub examples/workflow.py \
	examples/workflow.sub examples/resume.py

include test/Makefile.inc
include packaging/Makefile.inc
