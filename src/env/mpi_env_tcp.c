#include "env/mpi_env_tcp.h"

#include <stdlib.h>
#include <string.h>

#include "task/script.h"

#define INCLUDE "OMPI_MCA_btl_tcp_if_include"
#define EXCLUDE "OMPI_MCA_btl_tcp_if_exclude"

static const char why[] = "the job's network";

/* Append the host's interfaces to NAMES, except ADDRESS's and duplicates. */
static void names_add_other_interfaces(struct strv *names,
                                       const struct address *address)
{
    struct addresses all =
        addresses_list(&(struct address_filter){.wanted = "*"});

    for (int i = 0; i < all.count; i++) {
        const char *name = all.items[i].interface;

        if (strcmp(name, address->interface) != 0 &&
            !strv_contains(names, name))
            strv_append(names, name);
    }
}

static bool command_chooses_interfaces(char *const *argv)
{
    struct buf text = {0};

    script_read(argv, &text);
    bool chooses = strstr(buf_text(&text), "btl_tcp_if_") != NULL;
    buf_release(&text);
    return chooses;
}

/* Open MPI aborts if it has both an include and an exclude list of interfaces,
 * wherever they come from.  So extend an existing exclude list, and set an
 * include list only if the host has several interfaces or --network was given,
 * and the command or its script sets neither list. */
static void mpi_env_open_mpi_interface(const struct params *params,
                                       const struct mpi_env_config *config)
{
    const struct address *address = &config->net_config->network.items[0];
    struct strv old = {0};
    struct strv names = {0};

    strv_split(&old, params_get(params, EXCLUDE), ",");
    for (size_t i = 0; i < old.count; i++) {
        if (strcmp(old.items[i], address->interface) != 0)
            strv_append(&names, old.items[i]);
    }
    bool is_overridden = names.count < old.count && !config->has_network_option;
    names_add_other_interfaces(&names, address);
    char *list = strv_join(&names);
    if (old.count > 0 && !is_overridden)
        environment_set(params->environment, EXCLUDE, list, why);
    else if (old.count == 0 &&
             (config->has_network_option || strcmp(list, "lo") != 0) &&
             !command_chooses_interfaces(config->argv))
        params_default(params, INCLUDE, address->interface, why);
    free(list);
    strv_release(&names);
    strv_release(&old);
}

static void mpi_env_exclude_netlink(const struct params *params)
{
    params_exclude(params, "OMPI_MCA_reachable", "netlink",
                   "netlink finds no IPv6 route within a host");
}

static void mpi_env_open_mpi(const struct params *params,
                             const struct mpi_env_config *config)
{
    const struct address *address = &config->net_config->network.items[0];

    if (params_get(params, INCLUDE)[0])
        return;
    mpi_env_open_mpi_interface(params, config);
    params_default(params, "OMPI_MCA_btl_tcp_disable_family",
                   address_is_v6(address) ? "4" : "6", why);
    if (address_is_v6(address))
        mpi_env_exclude_netlink(params);
}

/* UCX_NET_DEVICES also filters HCA ports, so those of the job's fabric are
 * listed.  A rank's binding may override it with a shorter list. */
static void mpi_env_ucx(const struct params *params,
                        const struct address *address,
                        const struct mpi_env_config *config)
{
    struct strv devices = {0};
    bool is_known = rdma_list_ucx_ports(
        config->rdma, config->net_config->transport, &devices);

    strv_append(&devices, address->interface);
    char *list = strv_join(&devices);
    if (is_known)
        params_default(params, "UCX_NET_DEVICES", list, why);
    if (address_is_v6(address) && params_allows(params, "UCX_TLS", "tcp"))
        params_default(params, "UCX_TCP_AF_PRIO", "inet6", why);
    if (address->is_bridge) {
        params_default(params, "UCX_TCP_BRIDGE_ENABLE", "y", why);
        params_default(params, "UCX_WARN_UNUSED_ENV_VARS", "n",
                       "older UCX releases lack UCX_TCP_BRIDGE_ENABLE");
    }
    free(list);
    strv_release(&devices);
}

static void mpi_env_interface(const struct params *params,
                              const struct mpi_env_config *config)
{
    static const char *const names[] = {
        "FI_TCP_IFACE", "FI_NET_IFACE", "FI_SOCKETS_IFACE",
        "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", "GLOO_SOCKET_IFNAME"};
    const struct address *address = &config->net_config->network.items[0];
    char *exact_name = xasprintf("=%s", address->interface);

    mpi_env_open_mpi(params, config);
    mpi_env_ucx(params, address, config);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        params_default(params, names[i], address->interface, why);
    params_default(params, "NCCL_SOCKET_IFNAME", exact_name, why);
    params_default(params, "NCCL_SOCKET_FAMILY",
                   address_is_v6(address) ? "AF_INET6" : "AF_INET", why);
    free(exact_name);
}

/* libfabric lets two processes bind the same port, and the second to listen
 * crashes.  So each rank on a host gets its own share of the range, with at
 * least two ports if possible.  The shares are taken from the top of the range,
 * since the other libraries allocate from the bottom. */
static void mpi_env_ofi_ports(const struct params *params,
                              const struct mpi_env_config *config)
{
    static const char *const names[] = {"FI_TCP_PORT_LOW_RANGE",
                                        "FI_TCP_PORT_HIGH_RANGE"};
    const struct plan_slot *slot = config->slot;
    int each =
        (config->high_port - config->low_port + 1) / slot->host_rank_count;
    int share = each > 4 ? each / 2 : each > 2 ? 2 : each;

    if (params_get(params, names[0])[0] || params_get(params, names[1])[0])
        return;
    for (int i = 0; i < slot->rank_count; i++) {
        int high = config->high_port - share * (slot->first_host_rank + i);

        environment_set_for_rank(params->environment, i, names[0],
                                 share ? high - share + 1 : config->low_port,
                                 "the rank's share of the job's ports");
        environment_set_for_rank(params->environment, i, names[1], high,
                                 "the rank's share of the job's ports");
    }
}

static void mpi_env_ports(const struct params *params, int low, int high)
{
    char *first = xasprintf("%d", low);
    char *count = xasprintf("%d", high - low + 1);
    char *dash_range = xasprintf("%d-%d", low, high);
    char *colon_range = xasprintf("%d:%d", low, high);
    const char *const settings[][2] = {
        {"OMPI_MCA_btl_tcp_port_min_v4", first},
        {"OMPI_MCA_btl_tcp_port_range_v4", count},
        {"OMPI_MCA_btl_tcp_port_min_v6", first},
        {"OMPI_MCA_btl_tcp_port_range_v6", count},
        {"MPIR_CVAR_CH3_PORT_RANGE", colon_range},
    };

    for (size_t i = 0; i < COUNT_OF(settings); i++)
        params_default(params, settings[i][0], settings[i][1],
                       "the job's ports");
    /* UCX warns of a setting for a transport that it has not loaded. */
    if (params_allows(params, "UCX_TLS", "tcp"))
        params_default(params, "UCX_TCP_PORT_RANGE", dash_range,
                       "the job's ports");
    free(colon_range);
    free(dash_range);
    free(count);
    free(first);
}

bool mpi_env_tcp_has_ipv6(void)
{
    struct addresses all = addresses_list(&(struct address_filter){0});

    for (int i = 0; i < all.count; i++) {
        if (address_is_v6(&all.items[i]))
            return true;
    }
    return false;
}

void mpi_env_tcp_apply(const struct params *params,
                       const struct mpi_env_config *config)
{
    if (config->net_config->network.count > 0)
        mpi_env_interface(params, config);
    else if (config->needs_loopback && !params_get(params, EXCLUDE)[0] &&
             !command_chooses_interfaces(config->argv))
        params_default(params, INCLUDE, "lo",
                       "the host has no other interface");
    /* Do this for any program, since we cannot detect the MPI that a script or
     * Python loads. */
    if (config->net_config->network.count == 0)
        mpi_env_exclude_netlink(params);
    if (config->low_port) {
        mpi_env_ports(params, config->low_port, config->high_port);
        mpi_env_ofi_ports(params, config);
    }
}
