# 'make check' runs the unit and end-to-end tests as the calling user.
# test/run also runs them under the sanitizers, and runs the pool tests.

AM_CPPFLAGS += -iquote $(srcdir)/launcher $(CMOCKA_CFLAGS)

unit_tests = \
	test/bin/unit_base test/bin/unit_batch test/bin/unit_job \
	test/bin/unit_line_merge test/bin/unit_mesh test/bin/unit_network \
	test/bin/unit_fabric test/bin/unit_traffic test/bin/unit_parsers \
	test/bin/unit_placement test/bin/unit_plan test/bin/unit_option_value \
	test/bin/unit_protocol test/bin/unit_simulation test/bin/unit_sync \
	test/bin/unit_step_lines test/bin/unit_step_options \
	test/bin/unit_step_share test/bin/unit_pmix test/bin/unit_status

end_to_end_tests = \
	test/e2e/options.t test/e2e/ranks.t test/e2e/rendezvous.t \
	test/e2e/output.t test/e2e/pmix.t test/e2e/pmi.t test/e2e/mpi.t \
	test/e2e/faults.t test/e2e/signals.t test/e2e/security.t \
	test/e2e/islands.t test/e2e/placement.t test/e2e/fabrics.t test/e2e/hcas.t \
	test/e2e/large_jobs.t \
	test/e2e/clients.t test/e2e/joining.t test/e2e/shm_files.t test/e2e/statuses.t \
	test/e2e/pmix_services.t test/e2e/dynamic.t test/e2e/compat_options.t \
	test/e2e/interface.t test/e2e/inherited_signals.t test/e2e/life_cycle.t \
	test/e2e/inherited_env.t test/e2e/status.t test/e2e/restarts.t \
	test/e2e/sync.t test/e2e/steps.t test/e2e/step_files.t test/e2e/gpus.t \
	test/e2e/rules.t test/e2e/buffering.t test/e2e/stacks.t test/e2e/usage.t \
	test/e2e/submit.t

check_PROGRAMS = test/bin/pmix_dead_rank \
	test/bin/pmix_client test/bin/machine_xml test/bin/where \
	test/bin/pmix_bench test/bin/pmix_services test/bin/delay_line \
	test/bin/rules_table test/bin/pmix_floor test/bin/cpu_share
TESTS = $(end_to_end_tests)
if HAVE_CMOCKA
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)
LDADD += $(CMOCKA_LIBS)
endif

test_bin_unit_base_SOURCES = test/unit/base.c test/unit/unit.h
test_bin_unit_batch_SOURCES = test/unit/batch.c
test_bin_unit_fabric_SOURCES = test/unit/fabric.c
test_bin_unit_traffic_SOURCES = test/unit/traffic.c
test_bin_unit_job_SOURCES = test/unit/job.c
test_bin_unit_line_merge_SOURCES = test/unit/line_merge.c
test_bin_unit_mesh_SOURCES = test/unit/mesh.c test/fuzz/wire.h
test_bin_unit_network_SOURCES = test/unit/network.c
test_bin_unit_parsers_SOURCES = test/unit/parsers.c $(fuzz_targets)
fuzz_targets = test/fuzz/targets.c test/fuzz/targets.h \
	test/fuzz/query_target.c test/fuzz/query_target.h \
	test/fuzz/step_target.c test/fuzz/step_target.h \
	test/fuzz/archive_target.c test/fuzz/archive_target.h $(sample_messages)
sample_messages = test/fuzz/sample_messages.c test/fuzz/sample_messages.h
test_bin_unit_protocol_SOURCES = test/unit/protocol.c $(sample_messages)
test_bin_unit_simulation_SOURCES = test/unit/simulation.c \
	test/simulation/scenario.c test/simulation/sim.c test/simulation/sim.h \
	test/simulation/sim_leader.c test/simulation/sim_rank.c \
	test/simulation/sim_slot.c
test_bin_unit_placement_SOURCES = test/unit/placement.c \
	test/programs/machine.c test/programs/machine.h
step_site = test/programs/step_site.c test/programs/step_site.h \
	test/programs/machine.c
test_bin_unit_step_lines_SOURCES = test/unit/step_lines.c $(step_site)
test_bin_unit_step_options_SOURCES = test/unit/step_options.c $(step_site)
test_bin_unit_step_share_SOURCES = test/unit/step_share.c $(step_site)
test_bin_unit_status_SOURCES = test/unit/status.c
test_bin_unit_sync_SOURCES = test/unit/sync.c
test_bin_unit_pmix_SOURCES = test/unit/pmix.c
test_bin_unit_plan_SOURCES = test/unit/plan.c
test_bin_unit_option_value_SOURCES = test/unit/option_value.c
pmix_helpers = test/programs/pmix_helpers.c test/programs/pmix_helpers.h
test_bin_pmix_client_SOURCES = test/programs/pmix_client.c $(pmix_helpers)
test_bin_pmix_services_SOURCES = test/programs/pmix_services.c $(pmix_helpers) \
	test/programs/pmix_services.h \
	test/programs/pmix_services_control.c \
	test/programs/pmix_services_events.c \
	test/programs/pmix_services_groups.c \
	test/programs/pmix_services_names.c \
	test/programs/pmix_services_queries.c \
	test/programs/pmix_services_spawn.c \
	test/programs/pmix_services_unsupported.c
test_bin_pmix_dead_rank_SOURCES = test/programs/pmix_dead_rank.c $(pmix_helpers)
test_bin_pmix_bench_SOURCES = test/programs/pmix_bench.c $(pmix_helpers)
test_bin_pmix_floor_SOURCES = test/programs/pmix_floor.c $(pmix_helpers)
test_bin_cpu_share_SOURCES = test/programs/cpu_share.c
test_bin_delay_line_SOURCES = test/programs/delay_line.c
test_bin_machine_xml_SOURCES = test/programs/machine_xml.c \
	test/programs/machine.c
test_bin_rules_table_SOURCES = test/programs/rules_table.c
test_bin_where_SOURCES = examples/where.c

EXTRA_PROGRAMS = test/bin/fuzzer
test_bin_fuzzer_SOURCES = test/fuzz/fuzzer.c $(fuzz_targets)
test_bin_fuzzer_LDFLAGS = -fsanitize=fuzzer

TEST_EXTENSIONS = .t
LOG_DRIVER = $(SHELL) $(srcdir)/build-aux/tap-driver.sh
T_LOG_DRIVER = $(LOG_DRIVER)
# Start the unit tests with default signal dispositions.  The .t scripts reset
# their own.
LOG_COMPILER = $(srcdir)/test/lib/default-signals
AM_TESTS_ENVIRONMENT = AM_TAP_AWK='$(AWK)' PCL_BUILD='$(abs_builddir)'; \
	export AM_TAP_AWK PCL_BUILD;

EXTRA_DIST += $(end_to_end_tests) test/e2e/slow_notices.t test/e2e/conda.t \
	test/e2e/releases.t \
	test/applications test/bench test/compat test/lib test/pool test/fuzz/run test/run test/soak \
	test/programs/mpi_check.c test/programs/mpi_fault.c \
	test/programs/mpi_faults.c test/programs/mpi_deadlock.c \
	test/programs/stack_cases.c \
	test/programs/mpi_latency.c test/programs/mpi_start.c test/programs/mpi_window.c \
	test/programs/mpi_dynamic.c test/programs/shmem_ring.c \
	test/programs/mpi_resume.c \
	test/programs/mpi_print.c test/programs/mpi_print.f90 \
	test/programs/use_memory.py \
	test/programs/futures.py test/programs/fake_nvml.c \
	test/programs/die_at_unlink.c test/programs/mpi_client.c \
	test/programs/header_keys.c test/programs/pmi_limits.c
