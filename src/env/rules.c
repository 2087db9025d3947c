/* Each group opens with its situation, that situation in words, and the reason
 * that -v prints.  Each of its rules has an action, the settings of the user's
 * that cancel it, and the library and function that read the variable. */
#include "env/rules.h"

#include "base/alloc.h"
#include "plan/placement.h"

#define RULE(kind, names, text)                                                \
    .action = (kind), .variables = (names), .value = (text)
#define SET(names, text) RULE(RULE_SET, names, text)
#define SET_FOR_RANK(names, text) RULE(RULE_SET_FOR_RANK, names, text)
#define SELECT(names, text) RULE(RULE_SELECT, names, text)
#define INSIST(names, text) RULE(RULE_INSIST, names, text)
#define EXCLUDE(names, text) RULE(RULE_EXCLUDE, names, text)
#define AMEND(names, text) RULE(RULE_AMEND, names, text)
#define PLACE(names, text) RULE(RULE_PLACE, names, text)
#define UNLESS(names) .unless = (names)
#define FOR(library, function) .versions = (library), .reader = (function)

#define FOR_COMPONENTS_OF(library) FOR(library, "mca_base_component_find")
/* Intel MPI's source is not published. */
#define FOR_INTEL_MPI FOR("Intel MPI", "")

#define BACKING_DIRECTORIES                                                    \
    "OMPI_MCA_btl_vader_backing_directory OMPI_MCA_btl_sm_backing_directory "  \
    "OMPI_MCA_osc_sm_backing_directory OMPI_MCA_osc_rdma_backing_directory "   \
    "OMPI_MCA_osc_ucx_backing_directory"
#define BACKING_READERS "mca_btl_sm_component_register allocate_state_shared"

/* clang-format off */
const struct rule_group rule_groups[] = {

/* Starting the ranks. */

{ALWAYS, "Always",
 "otherwise Open MPI 4 runs each rank as a singleton", {
    {SET("OMPI_MCA_schizo", "ompi"),
        FOR("Open MPI 4", "pmi_component_query")},
}},
{ALWAYS, "Always",
 "otherwise MPICH 5 mistakes the PMIx server for its own", {
    {SET("MPIR_CVAR_PMI_VERSION", "1"),
        FOR("MPICH 5", "check_MPIR_CVAR_PMI_VERSION")},
}},
{ALWAYS, "Always",
 "otherwise MVAPICH moves each slot's ranks to the host's first cores", {
    {SET("MV2_ENABLE_AFFINITY", "0"),
        UNLESS("MV2_CPU_MAPPING MV2_CPU_BINDING_POLICY MV2_CPU_BINDING_LEVEL "
               "MV2_HYBRID_BINDING_POLICY"),
        FOR("MVAPICH2", "MPIDI_CH3I_set_affinity")},
    {SET("MVP_ENABLE_AFFINITY", "0"),
        UNLESS("MVP_CPU_MAPPING MVP_CPU_BINDING_POLICY MVP_CPU_BINDING_LEVEL "
               "MVP_HYBRID_BINDING_POLICY"),
        FOR("MVAPICH 3", "MPIDI_MVP_CH4_set_affinity")},
}},
{ALWAYS, "Always",
 "Omni-Path needs a key for the job", {
    {SET("OMPI_MCA_orte_precondition_transports", "{job key}"),
        FOR("Open MPI", "ompi_mtl_psm2_module_init")},
    {SET("FI_OPX_UUID FI_PSM2_UUID FI_PSM3_UUID", "{job UUID}"),
        FOR("libfabric", "fi_opx_domain psmx2_init_env psmx3_init_env")},
}},
/* Even from true values, it derives a wrong map of ranks to nodes unless the
 * nodes have equal blocks of ranks.  MPI_Init then finds no shared memory. */
{SEES_SLURM_TASKS, "The ranks see `SLURM_TASKS_PER_NODE`",
 "otherwise Intel MPI guesses the ranks' nodes from Slurm's variables", {
    {SET("I_MPI_NODEMAP_ALGORITHM", "pmi_process_mapping"), FOR_INTEL_MPI},
}},
{OVERSUBSCRIBED, "The host has more ranks than CPUs",
 "a waiting rank must yield its CPU", {
    {SET("OMPI_MCA_mpi_oversubscribe", "1"),
        FOR("Open MPI 4", "ompi_mpi_register_params")},
}},
{KEEPS_GOING, "`--keep-going`",
 "so that Open MPI 5 survives a failed rank", {
    {SET("OMPI_MCA_mpi_ft_enable", "1"),
        FOR("Open MPI 5", "ompi_mpi_register_params")},
}},
{KEEPS_GOING, "`--keep-going`",
 "Open MPI's han collectives crash after a rank fails", {
    {SET("OMPI_MCA_coll_han_priority", "0"),
        FOR("Open MPI 5", "mca_coll_han_comm_query")},
}},

/* Skipping the search for hardware that no host has. */

{NO_GPU, "An MPI program, and no host has a GPU",
 "hwloc's plugins are slow to load", {
    {SET("HWLOC_PLUGINS_BLACKLIST", "{unused plugins}"),
        FOR("hwloc", "hwloc_plugins_init")},
}},
{NO_OFI_WANTED, "The program links Open MPI, no host has a fabric, and no "
                "option or setting asks for libfabric, PSM or an MTL",
 "the search for an absent fabric is slow", {
    {EXCLUDE("OMPI_MCA_pml", "cm"), FOR_COMPONENTS_OF("Open MPI")},
    {EXCLUDE("OMPI_MCA_btl", "ofi,usnic"), FOR_COMPONENTS_OF("Open MPI")},
}},
{NO_OPENIB_WANTED, "The same, for `openib`",
 "the search for an absent fabric is slow", {
    {EXCLUDE("OMPI_MCA_btl", "openib"), FOR_COMPONENTS_OF("Open MPI 4")},
}},
{NO_UCX_WANTED, "The same, for UCX, if no host has a GPU either",
 "the search for an absent fabric is slow", {
    {EXCLUDE("OMPI_MCA_pml", "ucx"), FOR_COMPONENTS_OF("Open MPI")},
    {EXCLUDE("OMPI_MCA_btl", "uct"), FOR_COMPONENTS_OF("Open MPI")},
}},
{UCX_WITHOUT_FABRIC, "The MPI may load UCX, and no host has a fabric",
 "the search for an absent fabric is slow", {
    {SET("UCX_MODULES", "^{modules without a device}"),
        FOR("UCX", "ucs_module_is_enabled")},
}},
{UCX_WITHOUT_DEVICES, "The MPI may load UCX, and no host has a fabric, a GPU, "
                      "XPMEM or KNEM",
 "no device registers memory, and hooking the allocator takes 40 ms", {
    {SET("UCX_MEM_EVENTS", "n"), FOR("UCX", "ucm_set_event_handler")},
}},

/* Choosing the fabric. */

/* With only UCX_TLS=^ib, UCX would still connect through the HCA. */
{RDMA_DISABLED, "A host has an HCA that the job must not use",
 "RDMA is disabled for this job", {
    {SET("UCX_NET_DEVICES", "{interface}"),
        FOR("UCX", "ucp_is_resource_enabled")},
    {SET("NCCL_IB_DISABLE", "1"), UNLESS("NCCL_NET NCCL_IB_HCA"),
        FOR("NCCL", "ncclIbInit")},
    {SET("OMPI_MCA_coll_hcoll_enable", "0"),
        FOR("Open MPI 4 and 5 with HCOLL", "mca_coll_hcoll_comm_query")},
}},
{RDMA_RULED_OUT, "The same, for a reason other than the memlock limit",
 "RDMA is disabled for this job", {
    {SET("NCCL_IB_DISABLE", "1"), UNLESS("NCCL_NET"),
        FOR("NCCL", "ncclIbInit")},
}},
{MIXED_DRIVERS, "Only some hosts have Mellanox cards on the job's fabric",
 "Open MPI would choose UCX on only those hosts, and abort", {
    {EXCLUDE("OMPI_MCA_pml", "ucx"), UNLESS("OMPI_MCA_pml_ucx_devices"),
        FOR("Open MPI", "mca_pml_base_pml_check_selected")},
}},
{ASKS_FOR_TCP, "`--fabric tcp`",
 "the job uses TCP", {
    {SELECT("OMPI_MCA_pml", "ob1"), FOR_COMPONENTS_OF("Open MPI")},
}},
{USES_TCP, "`--fabric tcp`, or the job falls back to TCP",
 "the job uses TCP", {
    {SET("OMPI_MCA_pml", "ob1"), FOR_COMPONENTS_OF("Open MPI")},
    {EXCLUDE("OMPI_MCA_pml", "ucx,cm"), FOR_COMPONENTS_OF("Open MPI")},
    {EXCLUDE("OMPI_MCA_btl", "openib,ofi,uct,usnic"),
        FOR_COMPONENTS_OF("Open MPI")},
    {SET("FI_PROVIDER", "tcp"), UNLESS("I_MPI_OFI_PROVIDER"),
        FOR("libfabric", "fi_ini")},
}},
/* Once a rank has a connection, it polls its sockets all the time anyway. */
{OPEN_MPI_ON_TCP_BETWEEN_HOSTS, "The program links Open MPI, and the job has a "
                                "network and no fabric in use",
 "otherwise a rank takes up to 10 ms to notice its first TCP connection", {
    {SET("OMPI_MCA_mpi_event_tick_rate", "100"),
        FOR("Open MPI", "ompi_mpi_register_params")},
}},
{ASKS_FOR_UCX, "`--fabric ucx`",
 "the job uses UCX, on any device", {
    {SELECT("OMPI_MCA_pml", "ucx"), FOR_COMPONENTS_OF("Open MPI")},
    {SET("OMPI_MCA_pml_ucx_tls OMPI_MCA_pml_ucx_devices", "any"),
        FOR("Open MPI 4.0.6, 4.1.1 and later", "opal_common_ucx_support_level")},
}},
{ASKS_FOR_UCX_WITH_RDMA, "`--fabric ucx`, with RDMA",
 "the job uses UCX", {
    {SET("I_MPI_OFI_PROVIDER", "mlx"), UNLESS("FI_PROVIDER"), FOR_INTEL_MPI},
}},
/* MPICH aborts if it is told a netmod that it was built without. */
{ASKS_FOR_UCX_IT_LINKS, "`--fabric ucx`, and the program links UCX",
 "the job uses UCX", {
    {SET("MPIR_CVAR_CH4_NETMOD", "ucx"),
        FOR("MPICH's ch4, MVAPICH 4", "choose_netmod")},
}},
{UCX_HAS_THE_HCA, "`--fabric ucx`, or Open MPI can drive the HCA through UCX",
 "these BTLs would compete with UCX for the device", {
    {EXCLUDE("OMPI_MCA_btl", "openib,ofi,uct"), FOR_COMPONENTS_OF("Open MPI")},
}},
{ASKS_FOR_OFI, "`--fabric ofi`",
 "the job uses libfabric", {
    {SELECT("OMPI_MCA_pml", "cm"), FOR_COMPONENTS_OF("Open MPI")},
    {SELECT("OMPI_MCA_mtl", "ofi"), FOR_COMPONENTS_OF("Open MPI")},
    {EXCLUDE("OMPI_MCA_btl", "openib,uct"), FOR_COMPONENTS_OF("Open MPI")},
}},
{ASKS_FOR_OFI_IT_LINKS, "`--fabric ofi`, and the program links libfabric",
 "the job uses libfabric", {
    {SET("MPIR_CVAR_CH4_NETMOD", "ofi"),
        FOR("MPICH's ch4, MVAPICH 4", "choose_netmod")},
}},
{ASKS_FOR_OFI_WITHOUT_RDMA, "`--fabric ofi`, without RDMA or Slingshot",
 "the job uses libfabric without RDMA", {
    {SET("FI_PROVIDER", "tcp"),
        UNLESS("I_MPI_OFI_PROVIDER OMPI_MCA_mtl_ofi_provider_include "
               "OMPI_MCA_mtl_ofi_provider_exclude"),
        FOR("libfabric", "fi_ini")},
    {SET("OMPI_MCA_mtl_ofi_provider_include", "tcp;ofi_rxm"),
        UNLESS("FI_PROVIDER OMPI_MCA_mtl_ofi_provider_exclude"),
        FOR("Open MPI", "ompi_mtl_ofi_component_init")},
}},
{OPEN_MPI_4_ON_TCP, "The program links Open MPI 4, and the job uses TCP",
 "osc ucx serves the windows, since osc pt2pt refuses threads", {
    {SET("OMPI_MCA_osc_ucx_tls OMPI_MCA_osc_ucx_devices", "any"),
        FOR("Open MPI 4.1.5 and later", "opal_common_ucx_support_level")},
}},
{OPEN_MPI_5_WITHOUT_UCX, "The program links Open MPI 5 or no MPI, and the job "
                         "uses TCP, libfabric with RDMA, or no UCX",
 "osc rdma serves the windows, and osc ucx would print an error", {
    {EXCLUDE("OMPI_MCA_osc", "ucx"), UNLESS("OMPI_MCA_osc_ucx_tls"),
        FOR_COMPONENTS_OF("Open MPI 5")},
}},
{OPEN_MPI_5_ON_OFI_SOCKETS, "The program links Open MPI 5 or no MPI, and the "
                            "job uses libfabric without RDMA",
 "osc ucx is the last resort for windows, since btl ofi may refuse TCP", {
    {SET("OMPI_MCA_osc_ucx_tls", "any"),
        FOR("Open MPI 5", "opal_common_ucx_support_level")},
}},
{NICS_ARE_PLACED, "[Placement](placement.md#nics) gives the rank its NICs",
 "the NICs nearest the rank", {
    {PLACE("UCX_NET_DEVICES", "{nearest ports},{interfaces}"),
        FOR("UCX", "ucp_is_resource_enabled")},
    {PLACE("FI_VERBS_DEVICE_NAME", "{nearest device}"), UNLESS(LIBFABRIC_NICS),
        FOR("libfabric", "vrb_init_info")},
    {PLACE("FI_VERBS_IFACE", "{its interface}"), UNLESS(LIBFABRIC_NICS),
        FOR("libfabric", "vrb_read_params")},
    {PLACE("FI_CXI_DEVICE_NAME", "{nearest device}"), UNLESS(LIBFABRIC_NICS),
        FOR("libfabric", "cxip_query_if_list")},
    {PLACE("FI_OPX_HFI_SELECT HFI_UNIT", "{nearest unit}"),
        UNLESS(LIBFABRIC_NICS),
        FOR("libfabric, PSM2", "fi_opx_hfi1_context_open __psm2_ep_open")},
}},

/* Choosing the TCP network and ports. */

/* Open MPI aborts if it has both lists of interfaces. */
{NEEDS_INTERFACE_INCLUDED, "The host has several interfaces or only loopback, "
                           "or `--network` is given, and the command and its "
                           "script do not mention `btl_tcp_if_`",
 "the job's network", {
    {SET("OMPI_MCA_btl_tcp_if_include", "{interface}"),
        UNLESS("OMPI_MCA_btl_tcp_if_exclude"),
        FOR("Open MPI", "mca_btl_tcp_component_create_instances")},
}},
{NEEDS_INTERFACES_EXCLUDED, "The job has a network, and `btl_tcp_if_exclude` "
                            "is set",
 "the job's network", {
    {AMEND("OMPI_MCA_btl_tcp_if_exclude", "{other interfaces}"),
        UNLESS("OMPI_MCA_btl_tcp_if_include"),
        FOR("Open MPI", "mca_btl_tcp_component_create_instances")},
}},
{HAS_NETWORK, "The job has a [network](#the-network)",
 "the job's network", {
    {SET("OMPI_MCA_btl_tcp_disable_family", "{other IP version}"),
        UNLESS("OMPI_MCA_btl_tcp_if_include"),
        FOR("Open MPI", "mca_btl_tcp_create")},
    {SET("FI_TCP_IFACE FI_NET_IFACE FI_SOCKETS_IFACE", "{interface}"),
        FOR("libfabric", "ofi_get_list_of_addr")},
    {SET("MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", "{interface}"),
        UNLESS("MPIR_CVAR_CH3_INTERFACE_HOSTNAME"),
        FOR("MPICH's ch3", "GetSockInterfaceAddr")},
    {SET("NCCL_SOCKET_IFNAME", "={interface}"),
        FOR("NCCL", "ncclFindInterfaces")},
    {SET("NCCL_SOCKET_FAMILY", "{address family}"),
        UNLESS("NCCL_SOCKET_IFNAME"), FOR("NCCL", "envSocketFamily")},
    {SET("GLOO_SOCKET_IFNAME", "{interface}"),
        FOR("PyTorch's Gloo backend", "ProcessGroupGloo")},
}},
/* The variable filters HCA ports too, and UCX warns of a name that it lacks. */
{UCX_DEVICES_ARE_KNOWN, "The job has a network, and the launcher can tell "
                        "which HCA ports UCX has",
 "the job's network, and the HCA ports that UCX drives", {
    {SET("UCX_NET_DEVICES", "{UCX's ports and the interface}"),
        FOR("UCX", "ucp_is_resource_enabled")},
}},
{UCX_ON_IPV6, "The network is IPv6, and `UCX_TLS` allows TCP",
 "the job's network", {
    {SET("UCX_TCP_AF_PRIO", "inet6"), FOR("UCX", "uct_tcp_md_open")},
}},
{ON_BRIDGE, "The network's interface is a bridge",
 "UCX skips bridges, and older releases warn of the setting that admits them", {
    {SET("UCX_TCP_BRIDGE_ENABLE", "y"),
        FOR("UCX 1.16 and later", "uct_tcp_query_devices")},
    {SET("UCX_WARN_UNUSED_ENV_VARS", "n"),
        FOR("UCX up to 1.15", "ucs_config_parser_print_env_vars")},
}},
{MAY_USE_IPV6, "The network is IPv6, or none was chosen",
 "netlink finds no IPv6 route within a host", {
    {EXCLUDE("OMPI_MCA_reachable", "netlink"), FOR_COMPONENTS_OF("Open MPI")},
}},
{HAS_PORTS, "`--ports`, or the pool has a port range",
 "the job's ports", {
    {SET("OMPI_MCA_btl_tcp_port_min_v4 OMPI_MCA_btl_tcp_port_min_v6", "{low}"),
        FOR("Open MPI", "mca_btl_tcp_component_create_listen")},
    {SET("OMPI_MCA_btl_tcp_port_range_v4 OMPI_MCA_btl_tcp_port_range_v6",
         "{count}"),
        FOR("Open MPI", "mca_btl_tcp_component_create_listen")},
    {SET("MPIR_CVAR_CH3_PORT_RANGE", "{low}:{high}"),
        FOR("MPICH's ch3", "MPID_nem_tcp_listen")},
}},
{HAS_PORTS, "`--ports`, or the pool has a port range",
 "the rank's share of the job's ports, since libfabric crashes if two ranks "
 "pick the same", {
    {SET_FOR_RANK("FI_TCP_PORT_LOW_RANGE", "{rank's low}"),
        UNLESS("FI_TCP_PORT_HIGH_RANGE"), FOR("libfabric", "xnet_init_env")},
    {SET_FOR_RANK("FI_TCP_PORT_HIGH_RANGE", "{rank's high}"),
        UNLESS("FI_TCP_PORT_LOW_RANGE"), FOR("libfabric", "xnet_init_env")},
}},
/* UCX warns of a setting for a transport that it has not loaded. */
{UCX_HAS_PORTS, "There is a port range, and `UCX_TLS` allows TCP",
 "the job's ports", {
    {SET("UCX_TCP_PORT_RANGE", "{low}-{high}"),
        FOR("UCX", "uct_tcp_iface_server_init")},
}},

/* Keeping a library from treating another slot's ranks as its neighbours. */

{ONE_SLOT_ON_HOST, "The host has ranks in one slot",
 "the launcher removes this directory when the job ends", {
    {SET(BACKING_DIRECTORIES, "{island's directory}"),
        FOR("Open MPI", BACKING_READERS)},
}},
{SLOTS_SHARE_HOST, "The host has ranks in several slots",
 "only slots that share memory use this directory", {
    {INSIST(BACKING_DIRECTORIES, "{island's directory}"),
        FOR("Open MPI", BACKING_READERS)},
}},
{UCX_SHM_FAILS, "Ranks on one kernel have different users or namespaces, or "
                "cannot reach each other's memory",
 "otherwise UCX fails between the ranks of this host", {
    {AMEND("UCX_TLS", "{transports that work}"),
        FOR("UCX", "ucp_is_resource_enabled")},
}},
/* PSM3 also runs on plain Ethernet.  Without loopback, PSM refuses a peer that
 * has the same NIC. */
{DEV_SHM_DIFFERS, "The host's ranks do not all share one `/dev/shm`",
 "the provider would look for a peer's memory in the wrong /dev/shm", {
    {SET("PSM3_DEVICES", "self,nic"),
        FOR("libfabric's PSM3", "psm3_parse_devices")},
    {SET("PSM3_NIC_LOOPBACK", "1"), UNLESS("PSM3_DEVICES"),
        FOR("libfabric's PSM3", "psm3_ips_proto_init")},
}},
{DEV_SHM_DIFFERS_ON_OMNI_PATH, "The same, on Omni-Path",
 "the provider would look for a peer's memory in the wrong /dev/shm", {
    {SET("PSM2_DEVICES", "self,hfi"), FOR("PSM2", "__psm2_ep_open")},
    {SET("PSM2_HFI_LOOPBACK", "1"), UNLESS("PSM2_DEVICES"),
        FOR("PSM2", "ips_proto_init")},
}},
{DEV_SHM_DIFFERS_ON_EFA, "The same, on EFA",
 "the provider would look for a peer's memory in the wrong /dev/shm", {
    {SET("FI_EFA_ENABLE_SHM_TRANSFER", "0"),
        FOR("libfabric", "efa_env_param_get")},
}},
{SLOTS_SHARE_OMNI_PATH, "An Omni-Path host has ranks in several slots",
 "PSM2 divides the adapter's contexts among all ranks of the host", {
    {SET_FOR_RANK("MPI_LOCALRANKID", "{rank on the host}"),
        FOR("PSM2", "psmi_sharedcontext_params")},
    {SET("MPI_LOCALNRANKS", "{ranks on the host}"),
        FOR("PSM2", "psmi_sharedcontext_params")},
}},
{GPU_LISTS_DIFFER, "The ranks of an island see different GPUs, or see them in "
                   "different orders",
 "Open MPI would take GPUs with the same index for the same GPU", {
    {SET("OMPI_MCA_btl_smcuda_use_cuda_ipc", "0"),
        FOR("Open MPI with CUDA, under `pml ob1`", "mca_btl_smcuda_send")},
}},
{GPU_SLOTS_ARE_APART, "A host's slots with GPUs have different `/dev/shm`, or "
                      "may not open each other's GPUs",
 "otherwise NCCL asks the driver about another slot's GPUs", {
    {SET("NCCL_HOSTID", "{host}-slot{slot}"),
        FOR("NCCL up to 2.21", "getHostHash")},
}},

/* Running each rank in a container. */

{IN_CONTAINERS, "Each rank is in a [container](#a-container-for-each-rank)",
 "a rank may not read the memory of another container", {
    {SET("OMPI_MCA_btl_vader_single_copy_mechanism", "none"),
        FOR("Open MPI 4", "mca_btl_vader_component_register")},
    {EXCLUDE("OMPI_MCA_smsc", "cma"), FOR_COMPONENTS_OF("Open MPI 5")},
    {SET("MPIR_CVAR_CH4_CMA_ENABLE", "0"),
        FOR("MPICH 4.3 and later", "MPIDI_CMA_get_ipc_attr")},
    {SET("MPIR_CVAR_CH4_XPMEM_ENABLE", "0"),
        FOR("MPICH's ch4", "MPIDI_XPMEM_get_ipc_attr")},
}},
{CONTAINERS_SHARE_MEMORY, "The containers share `/dev/shm`, PIDs and IPC",
 "a rank may not read the memory or descriptors of another container", {
    {SET("UCX_POSIX_USE_PROC_LINK", "n"), FOR("UCX", "uct_posix_mem_alloc")},
    {EXCLUDE("UCX_TLS", "cma"), FOR("UCX", "ucp_is_resource_enabled")},
}},
{CONTAINERS_ISOLATE_MEMORY, "The containers have their own",
 "the ranks' containers share no memory", {
    {EXCLUDE("OMPI_MCA_btl", "sm,vader,smcuda"), FOR_COMPONENTS_OF("Open MPI")},
    {EXCLUDE("OMPI_MCA_osc", "sm"), FOR_COMPONENTS_OF("Open MPI")},
    {SET("MPIR_CVAR_NOLOCAL", "1"), FOR("MPICH", "get_option_no_local")},
}},

};
/* clang-format on */

const size_t rule_group_count = COUNT_OF(rule_groups);
