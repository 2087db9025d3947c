/* Tests of the choice of fabric that a made-up device tree cannot make: they
 * need a high memlock limit, or a UCX that finds devices. */
#include "plan/fabric.h"

#include <stdio.h>

#include "host/ucx_probe.h"
#include "unit.h"

enum { HOSTS = 2, MIB = 1024 };

/* Return a host with COUNT usable Mellanox ports, which the caller releases. */
static struct rdma host_create(enum rdma_transport transport, int count,
                               int memlock_kib)
{
    struct rdma rdma = {.memlock_kib = memlock_kib};

    for (int i = 0; i < count; i++) {
        struct rdma_port port = {.driver = "mlx5_core",
                                 .transport = transport,
                                 .state = RDMA_USABLE,
                                 .has_ip_address = true};

        snprintf(port.name, sizeof(port.name), "hca%d:1", i);
        rdma_add_port(&rdma, &port);
    }
    return rdma;
}

/* Check an MPI job on two equal hosts. */
static void check_job(enum rdma_transport transport, int memlock_kib,
                      enum rdma_transport chosen, enum severity severity)
{
    static char names[HOSTS][2] = {"a", "b"};
    struct rdma rdma = host_create(transport, 1, memlock_kib);
    struct inventory slots[HOSTS];
    struct findings findings = {0};

    for (int i = 0; i < HOSTS; i++)
        slots[i] = (struct inventory){
            .host = names[i], .host_cpus = 1, .cpus = 1, .server = i};
    struct plan *plan = plan_create(&(struct plan_request){0}, slots, HOSTS,
                                    &(struct error){0});
    const struct fabric_input input = {
        .plan = plan, .rdma = (const struct rdma *[]){&rdma, &rdma}};
    struct net_config net_config = fabric_choose(&input);
    fabric_check(&input,
                 net_config.disable_rdma ? RDMA_USE_NONE
                                         : RDMA_USE_BETWEEN_NODES,
                 &findings);
    assert_int_equal(net_config.transport, chosen);
    assert_int_equal(findings_worst(&findings, CHECK_COUNT), severity);
    findings_release(&findings);
    plan_destroy(plan);
    rdma_release(&rdma);
}

static void only_a_limit_that_is_sure_to_fail_refuses_a_job(void **state)
{
    check_job(RDMA_INFINIBAND, 32 * MIB - 1, RDMA_INFINIBAND, SEVERITY_FAILURE);
    check_job(RDMA_INFINIBAND, 32 * MIB, RDMA_INFINIBAND, SEVERITY_WARNING);
    check_job(RDMA_INFINIBAND, 64 * MIB - 1, RDMA_INFINIBAND, SEVERITY_WARNING);
    check_job(RDMA_INFINIBAND, 64 * MIB, RDMA_INFINIBAND, SEVERITY_OK);
    check_job(RDMA_OMNI_PATH, 8 * MIB, RDMA_OMNI_PATH, SEVERITY_WARNING);
    check_job(RDMA_EFA, 8 * MIB, RDMA_EFA, SEVERITY_WARNING);
    check_job(RDMA_USNIC, 8 * MIB, RDMA_USNIC, SEVERITY_WARNING);
}

static void ethernet_rdma_is_kept_if_memory_can_be_locked(void **state)
{
    check_job(RDMA_ROCE, 64 * MIB - 1, RDMA_TRANSPORT_NONE, SEVERITY_WARNING);
    check_job(RDMA_ROCE, 64 * MIB, RDMA_ROCE, SEVERITY_OK);
    check_job(RDMA_IWARP, 8 * MIB, RDMA_TRANSPORT_NONE, SEVERITY_OK);
    check_job(RDMA_IWARP, MEMLOCK_UNLIMITED, RDMA_IWARP, SEVERITY_OK);
}

/* Check what UCX_NET_DEVICES would name after a probe has found TRANSPORTS. */
static void check_probe(const char *transports, const char *expected)
{
    struct rdma rdma = host_create(RDMA_INFINIBAND, 3, MEMLOCK_UNLIMITED);
    struct ucx_result result = {.is_absent = !transports[0],
                                .is_listed = transports[0]};
    struct strv names = {0};

    strv_split(&result.transports, transports, " ");
    ucx_result_apply(&result, &rdma);
    assert_string_and_free(rdma_list_ucx_ports(&rdma, RDMA_INFINIBAND, &names)
                               ? strv_join(&names)
                               : xstrdup("unset"),
                           expected);
    strv_release(&names);
    strv_release(&result.transports);
    rdma_release(&rdma);
}

static void ports_that_the_hosts_ucx_refuses_are_not_named(void **state)
{
    check_probe("tcp/eth0 rc_verbs/hca0:1 ud_mlx5/hca2:1", "hca0:1,hca2:1");
    check_probe("tcp/eth0", "unset");
    check_probe("", "hca0:1,hca1:1,hca2:1");
}

UNIT_MAIN(TEST(only_a_limit_that_is_sure_to_fail_refuses_a_job),
          TEST(ethernet_rdma_is_kept_if_memory_can_be_locked),
          TEST(ports_that_the_hosts_ucx_refuses_are_not_named))
