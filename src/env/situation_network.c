/* Finds the situations that depend on the job's TCP interface and ports. */
#include <stdlib.h>
#include <string.h>

#include "env/situation.h"
#include "task/script.h"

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

/* An exclude list that names the job's interface stands, unless --network asks
 * for that interface. */
static void situations_find_btl_lists(struct situations *situations,
                                      const struct mpi_env_config *config,
                                      struct params *params)
{
    const struct address *address = &config->net_config->network.items[0];
    struct strv old = {0};
    struct strv names = {0};

    strv_split(&old, params_get(params, "OMPI_MCA_btl_tcp_if_exclude"), ",");
    for (size_t i = 0; i < old.count; i++) {
        if (strcmp(old.items[i], address->interface) != 0)
            strv_append(&names, old.items[i]);
    }
    situations->holds[NEEDS_INTERFACES_EXCLUDED] =
        old.count > 0 &&
        (names.count == old.count || config->has_network_option);
    names_add_other_interfaces(&names, address);
    char *others = strv_join(&names);
    situations->holds[NEEDS_INTERFACE_INCLUDED] =
        (config->has_network_option || strcmp(others, "lo") != 0) &&
        !command_chooses_interfaces(config->argv);
    situations_take_value(situations, "other interfaces", others);
    strv_release(&names);
    strv_release(&old);
}

static void situations_find_ucx_devices(struct situations *situations,
                                        const struct mpi_env_config *config,
                                        const char *interface)
{
    struct strv devices = {0};

    situations->holds[UCX_DEVICES_ARE_KNOWN] = rdma_list_ucx_ports(
        config->rdma, config->net_config->transport, &devices);
    strv_append(&devices, interface);
    situations_take_value(situations, "UCX's ports and the interface",
                          strv_join(&devices));
    strv_release(&devices);
}

static void situations_find_interface(struct situations *situations,
                                      const struct mpi_env_config *config,
                                      struct params *params)
{
    const struct address *address = &config->net_config->network.items[0];
    bool is_v6 = address_is_v6(address);
    struct strv *values = &situations->values;
    bool *holds = situations->holds;

    holds[HAS_NETWORK] = true;
    holds[MAY_USE_IPV6] = is_v6;
    holds[UCX_ON_IPV6] = is_v6 && params_allows(params, "UCX_TLS", "tcp");
    holds[ON_BRIDGE] = address->is_bridge;
    strv_setenv(values, "interface", address->interface);
    strv_setenv(values, "other IP version", is_v6 ? "4" : "6");
    strv_setenv(values, "address family", is_v6 ? "AF_INET6" : "AF_INET");
    situations_find_btl_lists(situations, config, params);
    situations_find_ucx_devices(situations, config, address->interface);
}

/* Each rank on a host gets its own share of the range, with at least two ports
 * if possible.  The shares are taken from the top of the range, since the other
 * libraries allocate from the bottom. */
static void situations_find_ports(struct situations *situations,
                                  const struct mpi_env_config *config,
                                  struct params *params)
{
    const struct plan_slot *slot = config->slot;
    int count = config->high_port - config->low_port + 1;
    int each = count / config->plan->hosts[slot->host].rank_count;
    int share = each > 4 ? each / 2 : each > 2 ? 2 : each;

    situations->holds[HAS_PORTS] = true;
    situations->holds[UCX_HAS_PORTS] = params_allows(params, "UCX_TLS", "tcp");
    strv_setenv_int(&situations->values, "low", config->low_port);
    strv_setenv_int(&situations->values, "high", config->high_port);
    strv_setenv_int(&situations->values, "count", count);
    for (int i = 0; i < slot->rank_count; i++) {
        int high = config->high_port - share * (slot->first_host_rank + i);

        strv_setenv_int(&situations->rank_values[i], "rank's low",
                        share ? high - share + 1 : config->low_port);
        strv_setenv_int(&situations->rank_values[i], "rank's high", high);
    }
}

void situations_find_network(struct situations *situations,
                             const struct mpi_env_config *config,
                             struct params *params)
{
    if (config->net_config->network.count > 0) {
        situations_find_interface(situations, config, params);
    } else {
        situations->holds[MAY_USE_IPV6] = true;
        situations->holds[NEEDS_INTERFACE_INCLUDED] =
            config->needs_loopback && !command_chooses_interfaces(config->argv);
        strv_setenv(&situations->values, "interface", "lo");
    }
    if (config->low_port)
        situations_find_ports(situations, config, params);
}
