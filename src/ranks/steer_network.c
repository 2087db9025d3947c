#include "ranks/steer_network.h"

#include <stdlib.h>

#define INCLUDE "OMPI_MCA_btl_tcp_if_include"
#define EXCLUDE "OMPI_MCA_btl_tcp_if_exclude"

static const char why[] = "the job's network";

/* Open MPI refuses to have both lists. */
static void steer_open_mpi(const struct tuner *tuner,
                           const struct address *address, bool is_asked)
{
    if (is_asked && tuner_is_from_file(tuner, EXCLUDE))
        environment_set(tuner->environment, EXCLUDE, "", "--network");
    if (tuner_get(tuner, EXCLUDE)[0] || tuner_get(tuner, INCLUDE)[0])
        return;
    tuner_default(tuner, INCLUDE, address->interface, why);
    tuner_default(tuner, "OMPI_MCA_btl_tcp_disable_family",
                  address_is_v6(address) ? "4" : "6", why);
    if (address_is_v6(address))
        tuner_exclude(tuner, "OMPI_MCA_reachable", "netlink",
                      "it finds no IPv6 route within a host");
}

/* The variable filters RDMA's ports too, so they are all listed.  A rank's
 * place may have a shorter list. */
static void steer_ucx(const struct tuner *tuner, const struct address *address,
                      const struct rdma *rdma)
{
    struct strv devices = {0};

    if (rdma->state == RDMA_USABLE)
        strv_extend(&devices, rdma->ports.items);
    strv_append(&devices, address->interface);
    char *list = strv_join(&devices);
    /* The ranks' UCX may have a use for ports that ours has not. */
    if (rdma->state != RDMA_SPURNED)
        tuner_default(tuner, "UCX_NET_DEVICES", list, why);
    if (address_is_v6(address))
        tuner_default(tuner, "UCX_TCP_AF_PRIO", "inet6", why);
    free(list);
    strv_release(&devices);
}

static void steer_interface(const struct tuner *tuner,
                            const struct steer_config *config)
{
    static const char *const names[] = {
        "FI_TCP_IFACE", "FI_NET_IFACE", "FI_SOCKETS_IFACE",
        "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", "GLOO_SOCKET_IFNAME"};
    const struct address *address = &config->wiring->network.items[0];
    char *exactly = xasprintf("=%s", address->interface);

    steer_open_mpi(tuner, address, config->is_network_asked);
    steer_ucx(tuner, address, config->rdma);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        tuner_default(tuner, names[i], address->interface, why);
    tuner_default(tuner, "NCCL_SOCKET_IFNAME", exactly, why);
    tuner_default(tuner, "NCCL_SOCKET_FAMILY",
                  address_is_v6(address) ? "AF_INET6" : "AF_INET", why);
    free(exactly);
}

static void steer_ports(const struct tuner *tuner, int low, int high)
{
    char *first = xasprintf("%d", low);
    char *last = xasprintf("%d", high);
    char *count = xasprintf("%d", high - low + 1);
    char *dashed = xasprintf("%d-%d", low, high);
    char *coloned = xasprintf("%d:%d", low, high);
    const char *const settings[][2] = {
        {"OMPI_MCA_btl_tcp_port_min_v4", first},
        {"OMPI_MCA_btl_tcp_port_range_v4", count},
        {"OMPI_MCA_btl_tcp_port_min_v6", first},
        {"OMPI_MCA_btl_tcp_port_range_v6", count},
        {"UCX_TCP_PORT_RANGE", dashed},
        {"FI_TCP_PORT_LOW_RANGE", first},
        {"FI_TCP_PORT_HIGH_RANGE", last},
        {"MPIR_CVAR_CH3_PORT_RANGE", coloned},
    };

    for (size_t i = 0; i < COUNT_OF(settings); i++)
        tuner_default(tuner, settings[i][0], settings[i][1], "the job's ports");
    free(coloned);
    free(dashed);
    free(count);
    free(last);
    free(first);
}

void steer_network(const struct tuner *tuner, const struct steer_config *config)
{
    if (config->wiring->network.count > 0)
        steer_interface(tuner, config);
    if (config->low_port)
        steer_ports(tuner, config->low_port, config->high_port);
}
